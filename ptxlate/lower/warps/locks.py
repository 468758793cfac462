"""Spin locks that the threads of one warp compete for.

A lane that leaves a loop waits there for the rest of its wave, so one that took a lock would never get
to release it. The code after such a loop is therefore drawn into it, up to where lanes next meet: each
round, those that hold a lock run on, and only then do the others try again.
"""

from __future__ import annotations

from ptxlate.ir.flow import natural_loop, reachable
from ptxlate.ir.model import Block, Function, Instruction, Operand, Register, constant_of, leaves
from ptxlate.lower.callgraph import CallGraph
from ptxlate.lower.warps.funnel import Funnel, Stops

_RETRY, _FIRST_TRY = 0, 1


def _swaps(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    return opcode.startswith("atom") and (".cas" in opcode or ".exch" in opcode)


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
        self._stops = Stops(function, meetings)

    def run(self) -> None:
        locks = {head: swap for head in self._function.blocks if (swap := self._examine(head))}
        if locks:
            self._stops.isolate()
        for head, swap in reversed(locks.items()):
            start = self._first_try(head)
            latches, region = head.latches(), self._stops.region(start)
            if latches and region > natural_loop(head, latches):
                self._draw_in(start, head, region, swap)

    def _examine(self, head: Block) -> Instruction | None:
        """The instruction by which the loop at `head`, if there is one, takes a lock."""
        latches = head.latches()
        inside = natural_loop(head, latches) if latches else set()
        swaps = [
            i
            for block in sorted(inside, key=lambda b: b.order)
            for i in block.instructions
            if i in self._swaps
        ]
        if swaps and len(inside) > 1:  # it may release a lock too, and LLVM would move that out of the loop
            for latch in latches:
                latch.pinned = True
        if not swaps or any(map(self._stops.are_in, inside)):
            return None
        loop = {instruction for block in inside for instruction in block.instructions}
        return next((swap for swap in swaps if _takes_lock(swap, loop)), None)

    def _first_try(self, head: Block) -> Block:
        """Where the lock is first tried: nvcc puts a copy before a loop that has a body."""
        above = [block for block in head.predecessors if not head.dominates(block)]
        while len(above) == 1 and not self._stops.are_in(above[0]):
            if len(above[0].successors) > 1:
                return head if self._swaps.isdisjoint(above[0].instructions) else above[0]
            above = above[0].predecessors
        return head

    def _draw_in(self, start: Block, head: Block, region: set[Block], swap: Instruction) -> None:
        funnel = Funnel(self._function, head.name, swap.statement)
        top, end = funnel.junction(), funnel.junction()
        funnel.detour(head.latches(), head, end, _RETRY)
        funnel.detour(list(start.predecessors), start, top, _FIRST_TRY)
        funnel.fan_out(top, [head, start])
        funnel.close(region, end, [top])
