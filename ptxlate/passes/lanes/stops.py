"""The places where a lane gives up its turn, and the registers that it must keep there."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from ptxlate.analysis.loops import Loop, Loops
from ptxlate.analysis.meetings import EVERY_LANE, MEETS, is_for_whole_warp
from ptxlate.analysis.waits import Waits
from ptxlate.ir.flow import cut, link, merge_edges
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Operand, Register
from ptxlate.isa.forms import Trait
from ptxlate.plan.barriers import BarrierPlan
from ptxlate.ptx.tree import Integer


class State(enum.IntEnum):
    """What a lane waits for. It stands in the upper bits of the lane's place, and so orders places."""

    READY = 0
    POLLING = 1 << 24  # ready too, but it may never get further until another lane does
    LOOSE = 2 << 24  # for as many lanes as can come: at `activemask`, and votes and shuffles without a mask
    MEETING = 3 << 24
    BARRIER = 4 << 24  # the hardware's, so for the whole wave
    DONE = 5 << 24  # it has left the region
    TRAPPED = 6 << 24


@dataclass(eq=False)
class Stop:
    """`block` has only a jump, or a call and a jump. The scheduler takes the jump's place."""

    block: Block
    state: State = State.READY
    members: Operand = Integer(0)  # noqa: RUF009  (it is frozen)
    call: Instruction | None = None
    live: list[Register] = field(default_factory=list)

    @property
    def resume(self) -> Block:
        return self.block.successors[0]


class StopFinder:
    """Everything is asked of the analyses first, since the edits leave them out of date."""

    def __init__(
        self,
        kernel: Kernel,
        function: Function,
        blocks: Iterable[Block],
        is_brought_in: Callable[[Instruction], bool],
    ) -> None:
        self.function = function
        self.blocks = dict.fromkeys(blocks)
        self._barriers = kernel.get(BarrierPlan)
        self._calls = {i for block in self.blocks for i in block.instructions if is_brought_in(i)}
        nest, waits = kernel.get(Loops, function), kernel.get(Waits).loops.get(function, [])
        self._order = sorted(self.blocks, key=nest.position.__getitem__)
        self._gathers = {i for block in self.blocks for i in _needing_lanes(block, self._calls)}
        stopping = {instruction.block for instruction in (*self._calls, *self._gathers)}
        has_stop = stopping | {loop.header for loop in waits}
        self._back = [
            (
                [latch.terminator for latch in loop.latches],
                loop.header,
                State.POLLING if loop in waits else State.READY,
            )
            for loop in nest.all
            if loop.header in self.blocks and not has_stop.isdisjoint(loop.blocks)
            if loop in waits or _can_repeat_without(loop, stopping)
        ]

    def cut(self) -> list[Stop]:
        """Give each stop a block of its own."""
        stops = [stop for block in self._order for stop in self._cut_block(block)]
        for jumps, header, state in self._back:
            stops.append(
                Stop(merge_edges([jump.block for jump in jumps], header, f"{header.name}.yield"), state)
            )
        self.blocks.update(dict.fromkeys(stop.block for stop in stops))
        leaving: dict[Block, list[Block]] = {}
        for block in self.blocks:
            for after in dict.fromkeys(block.successors):
                if after not in self.blocks:
                    leaving.setdefault(after, []).append(block)
        stops += [
            Stop(merge_edges(sources, after, "leave"), State.DONE) for after, sources in leaving.items()
        ]
        link(self.function)
        return stops

    def _cut_block(self, block: Block) -> list[Stop]:
        stops = []
        for index, instruction in reversed(list(enumerate(block.instructions))):
            if instruction in self._calls:
                self.blocks[cut(block, index + 1, "returned")] = None
                stops.append(Stop(cut(block, index, "call"), call=instruction))
            elif instruction in self._gathers:
                self.blocks[cut(block, index, "gathered")] = None
                stops.append(self._gather(cut(block, index, "gather"), instruction))
        return stops[::-1]

    def _gather(self, block: Block, instruction: Instruction) -> Stop:
        form = instruction.form
        if form.has(Trait.MASKED):
            return Stop(block, State.MEETING, instruction.operands[-1])
        is_hardware = form.has(Trait.BARRIER) and not self._barriers.in_software(instruction)
        return Stop(
            block,
            State.BARRIER if is_hardware else State.MEETING if form.has(MEETS) else State.LOOSE,
            Integer(EVERY_LANE),
        )


def _needing_lanes(block: Block, calls: set[Instruction]) -> Iterable[Instruction]:
    """After a meeting of the whole warp, its lanes stay together until the block ends or makes a call."""
    is_whole = False
    for instruction in block.instructions:
        form = instruction.form
        if form.has(Trait.CONVERGENT):
            if not is_whole or form.has(Trait.BARRIER):
                yield instruction
            is_whole |= form.has(MEETS) and is_for_whole_warp(instruction)
        is_whole &= instruction not in calls


def _can_repeat_without(loop: Loop, stopping: set[Block]) -> bool:
    def onward(block: Block) -> list[Block]:
        return [] if block in stopping else [successor for successor in block.successors if successor in loop]

    return loop.header in reachable(onward(loop.header), onward)
