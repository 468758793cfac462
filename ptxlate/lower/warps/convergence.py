"""Loops in which lanes meet, put into the one shape that says where they wait for each other.

NVIDIA's lanes wait at each `.sync` instruction. AMD's wait only where the control flow joins, and a
loop with several ways back to its head does not say where that is: LLVM may make it one loop or nested
ones. So the ways back that pass a meeting are joined in one block, and those that come round before a
meeting of the whole warp become an inner loop. Pinned blocks keep LLVM from undoing either.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from ptxlate.ir.flow import link, natural_loop, redirect
from ptxlate.ir.model import Block, Function, Instruction, constant_of
from ptxlate.lower.callgraph import CallGraph
from ptxlate.lower.warps.leaving import order_leaving
from ptxlate.lower.warps.locks import shape_locks
from ptxlate.lower.warps.twins import join_twins

_MASKED = ("shfl", "vote", "match", "redux", "elect")
_BARRIERS = ("bar", "barrier")


@lru_cache(maxsize=1 << 14)
def _meets(opcode: str) -> bool:
    keyword, *modifiers = opcode.split(".")
    return keyword in (*_MASKED, "activemask", *_BARRIERS) or "aligned" in modifiers


def _is_for_whole_warp(meeting: Instruction) -> bool:
    if meeting.keyword not in (*_MASKED, "activemask") and ".warp" not in meeting.opcode:
        return True
    mask = constant_of(meeting.operands[-1]) if ".sync" in meeting.opcode and meeting.operands else None
    return mask in (-1, 0xFFFFFFFF)


def _meetings(graph: CallGraph) -> list[tuple[Function, Instruction]]:
    return [(f, i) for f in graph.functions for i in f.instructions() if _meets(i.opcode)]


def shape_control_flow(graph: CallGraph) -> None:
    """Loops come last, as the other steps add some."""
    meetings = _meetings(graph)
    some = graph.with_calls(meetings)
    count = len(some)
    for function in graph.functions if count > 1 else ():
        join_twins(function, some)
    if len(some) > count:
        meetings = _meetings(graph)
    whole = graph.with_calls([(f, i) for f, i in meetings if _is_for_whole_warp(i)])
    order_leaving(graph, graph.with_calls([(f, i) for f, i in meetings if i.keyword in _BARRIERS]))
    shape_locks(graph, some)
    for function in graph.functions if some else ():
        _Shaping(function, some, whole).run()


class _Shaping:
    def __init__(self, function: Function, some: set[Instruction], whole: set[Instruction]) -> None:
        self._function = function
        self._meeting = {block for block in function.blocks if not some.isdisjoint(block.instructions)}
        self._whole = {block for block in self._meeting if not whole.isdisjoint(block.instructions)}
        self._added: list[Block] = []

    def run(self) -> None:
        blocks = self._function.blocks if self._meeting else []
        loops = {head: found for head in blocks if (found := head.latches())}
        for head, latches in loops.items():
            inside = natural_loop(head, latches)
            if not inside.isdisjoint(self._meeting):
                # A meeting pins nothing itself, since LLVM drops one whose result is not used.
                head.pinned = len(inside) > 1
                self._shape(head, latches, nests=not inside.isdisjoint(self._whole))
        if self._added:
            self._function.blocks = link(blocks + self._added)

    def _is_free(self, head: Block, end: Block) -> bool:
        return natural_loop(head, [end]).isdisjoint(self._meeting)

    def _shape(self, head: Block, latches: list[Block], nests: bool) -> None:
        inner = [latch for latch in latches if nests and self._is_free(head, latch)]
        outer = [latch for latch in latches if latch not in inner]
        entries = [block for block in head.predecessors if block not in latches]
        copies = [copy for latch in outer if nests and (copy := self._split(head, latch))]
        if inner or copies:
            head = self._insert(
                Block(f"{head.name}.outer", next=head, pinned=True), entries + outer, head, head
            )
        if len(outer) > 1:
            self._insert(Block(f"{head.name}.again", next=head, pinned=True), outer, head, head)
        elif outer[0] is not head:
            outer[0].pinned = True

    def _split(self, head: Block, latch: Block) -> Block | None:
        """A copy of a latch that only moves values, for the paths that reach it without a meeting."""
        if latch is head or len(latch.successors) > 1:
            return None
        free = [block for block in latch.predecessors if self._is_free(head, block)]
        if not free or any(instruction.keyword not in ("mov", "bra") for instruction in latch.instructions):
            return None
        copy = Block(f"{latch.name}.inner", [replace(i) for i in latch.instructions], next=latch.next)
        for instruction in copy.instructions:
            for register in instruction.writes:
                register.writers.append(instruction)
        return self._insert(copy, free, latch, head)

    def _insert(self, block: Block, sources: list[Block], old: Block, head: Block) -> Block:
        """Lead the edges from `sources` to `old` through `block` to `head`."""
        for source in sources:
            redirect(source, old, block)
        block.successors = [head]
        head.predecessors.append(block)
        self._added.append(block)
        return block
