"""Spin locks that the threads of one warp compete for.

A lane that leaves a loop waits there for the rest of its wave, so one that took a lock would never get
to release it. The code after such a loop is therefore drawn into it, up to where lanes next meet: each
round, those that hold a lock run on, and only then do the others try again. Each thread still runs the
same instructions in the same order, so taking another loop for a lock costs only time.
"""

from __future__ import annotations

from ptxlate.lower.callgraph import CallGraph
from ptxlate.ptx.flow import link, natural_loop, reachable, redirect, split
from ptxlate.ptx.model import Block, Function, Instruction, Operand, Register, Targets, constant_of, leaves
from ptxlate.ptx.tree import Integer
from ptxlate.ptx.types import U32

_RETRY, _FIRST_TRY = 0, 1


def _swaps(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return opcode.startswith("atom") and (".cas" in opcode or ".exch" in opcode)


def _latches(head: Block) -> list[Block]:
    return list(filter(head.dominates, head.predecessors))


def _is_invariant(operand: Operand, loop: set[Instruction]) -> bool:
    def sources(value: Operand) -> list[Operand]:
        writers = value.writers if isinstance(value, Register) else []
        return [source for writer in writers if writer in loop for source in writer.reads()]

    registers = [value for value in reachable(leaves(operand), sources) if isinstance(value, Register)]
    return all(len(r.writers) == 1 or loop.isdisjoint(r.writers) for r in registers)


def _takes_lock(swap: Instruction, loop: set[Instruction]) -> bool:
    """Not an update, which compares with what it last saw, nor a hash table's probe, which moves on."""
    if swap.keyword == "call":
        return True
    if len(swap.operands) < 3 or (".cas" in swap.opcode and constant_of(swap.operands[2]) is None):
        return False
    return _is_invariant(swap.operands[1], loop)


def shape_locks(graph: CallGraph, meetings: set[Instruction]) -> None:
    swaps = graph.with_calls([(f, i) for f in graph.functions for i in f.instructions() if _swaps(i)])
    for function in graph.functions if swaps else ():
        _Locks(function, swaps, meetings).run()


class _Locks:
    def __init__(self, function: Function, swaps: set[Instruction], meetings: set[Instruction]) -> None:
        self._function = function
        self._swaps = swaps
        self._stops = meetings | {i for i in function.instructions() if i.keyword in ("ret", "exit")}

    def run(self) -> None:
        locks = {head: swap for head in self._function.blocks if (swap := self._examine(head))}
        if locks:
            self._isolate_stops()
        for head, swap in reversed(locks.items()):
            start = self._first_try(head)
            latches, region = _latches(head), self._region(start)
            if latches and region > natural_loop(head, latches):
                self._draw_in(start, head, region, swap)

    def _examine(self, head: Block) -> Instruction | None:
        """The instruction by which the loop at `head`, if there is one, takes a lock."""
        latches = _latches(head)
        inside = natural_loop(head, latches) if latches else set()
        loop = {instruction for block in inside for instruction in block.instructions}
        swaps = [
            i
            for block in sorted(inside, key=lambda b: b.order)
            for i in block.instructions
            if i in self._swaps
        ]
        if swaps and len(inside) > 1:  # it may release a lock too, and LLVM would move that out of the loop
            for latch in latches:
                latch.pinned = True
        if not loop.isdisjoint(self._stops):
            return None
        return next((swap for swap in swaps if _takes_lock(swap, loop)), None)

    def _isolate_stops(self) -> None:
        """Give each instruction that must stay outside a block of its own, and the function's entry too."""
        blocks = [*self._function.blocks, split(self._function.blocks[0], 0)]
        for block in list(blocks):
            stops = [index for index, i in enumerate(block.instructions) if i in self._stops]
            cuts = {cut for index in stops for cut in (index, index + 1) if 0 < cut < len(block.instructions)}
            blocks += [split(block, cut) for cut in sorted(cuts, reverse=True)]
        self._function.blocks = link(blocks)

    def _first_try(self, head: Block) -> Block:
        """Where the lock is first tried: nvcc puts a copy before a loop that has a body."""
        above = [block for block in head.predecessors if not head.dominates(block)]
        while len(above) == 1 and self._stops.isdisjoint(above[0].instructions):
            if len(above[0].successors) > 1:
                return head if self._swaps.isdisjoint(above[0].instructions) else above[0]
            above = above[0].predecessors
        return head

    def _region(self, start: Block) -> set[Block]:
        """The blocks that can only be reached through `start`, and with no stop on the way."""
        below = {block for block in self._function.blocks if start.dominates(block)}
        stops = [b for b in below if b is self._function.exit or not self._stops.isdisjoint(b.instructions)]
        return below - reachable(stops, lambda b: below.intersection(b.successors) - {start})

    def _draw_in(self, start: Block, head: Block, region: set[Block], swap: Instruction) -> None:
        """Lead every way out of `region`, and every retry, through one block. A register says which."""
        way, added = Register("way", U32), []

        def instruction(opcode: str, *operands: Operand, writes: tuple[Register, ...] = ()) -> Instruction:
            return Instruction(opcode, operands, None, False, writes, swap.statement)

        def choose(block: Block, targets: list[Block]) -> None:
            block.instructions.append(instruction("brx.idx", way, Targets(tuple(targets))))
            block.successors = list(dict.fromkeys(targets))
            added.append(block)

        def detour(sources: list[Block], old: Block, number: int, new: Block) -> None:
            move = instruction("mov.u32", way, Integer(number), writes=(way,))
            way.writers.append(move)
            added.append(Block(f"{head.name}.way{number}", [move], [new], next=new))
            for source in sources:
                redirect(source, old, added[-1])

        top, end = Block(f"{head.name}.round", pinned=True), Block(f"{head.name}.done", pinned=True)
        detour(_latches(head), head, _RETRY, end)
        retry = added[-1]
        detour(list(start.predecessors), start, _FIRST_TRY, top)
        ordered = sorted(region, key=lambda block: block.order)
        exits = {s: None for block in ordered for s in block.successors if s not in region and s is not retry}
        for number, target in enumerate(exits, _RETRY + 1):
            detour([block for block in ordered if target in block.successors], target, number, end)
        choose(top, [head, start])
        choose(end, [top, *exits])
        self._function.blocks = link(self._function.blocks + added)
