"""Control flow that makes a wave finish one part of a function before any of its lanes go on.

Where lanes part, LLVM chooses which side runs first. A funnel takes that choice away: every edge out of
a region sets a register and leads to one pinned block, which then branches by that register. Each thread
still runs the same instructions in the same order, so a funnel that is not needed costs only time.
"""

from __future__ import annotations

from ptxlate.ir.flow import link, reachable, redirect, split
from ptxlate.ir.model import Block, Function, Instruction, Operand, Register, Targets
from ptxlate.isa.types import U32
from ptxlate.ptx.tree import Integer, Statement


class Stops:
    """The instructions that no region may hold: those given, and those that leave the function."""

    def __init__(self, function: Function, instructions: set[Instruction]) -> None:
        self._function = function
        self._stops = {
            i for i in function.instructions() if i in instructions or i.keyword in ("ret", "exit")
        }

    def are_in(self, block: Block) -> bool:
        return block is self._function.exit or not self._stops.isdisjoint(block.instructions)

    def isolate(self) -> None:
        """Give each a block of its own, and the function's entry too."""
        blocks = [*self._function.blocks, split(self._function.blocks[0], 0)]
        for block in list(blocks):
            stops = [index for index, i in enumerate(block.instructions) if i in self._stops]
            cuts = {cut for index in stops for cut in (index, index + 1) if 0 < cut < len(block.instructions)}
            blocks += [split(block, cut) for cut in sorted(cuts, reverse=True)]
        self._function.blocks = link(blocks)

    def region(self, start: Block) -> set[Block]:
        """The blocks that can only be reached through `start`, and with no stop on the way."""
        below = {block for block in self._function.blocks if start.dominates(block)}
        stops = [block for block in below if self.are_in(block)]
        return below - reachable(stops, lambda block: below.intersection(block.successors) - {start})


class Funnel:
    def __init__(self, function: Function, name: str, statement: Statement) -> None:
        """The instructions that it adds are reported as `statement`."""
        self._function = function
        self._name = name
        self._statement = statement
        self._way = Register("way", U32)
        self._added: list[Block] = []

    def _instruction(self, opcode: str, operand: Operand) -> Instruction:
        writes = (self._way,) if opcode == "mov.u32" else ()
        return Instruction(opcode, (self._way, operand), None, False, writes, self._statement)

    def junction(self) -> Block:
        self._added.append(Block(f"{self._name}.junction", pinned=True))
        return self._added[-1]

    def detour(self, sources: list[Block], old: Block, junction: Block, number: int) -> None:
        """Lead the edges from `sources` to `old` to a junction instead, and out of it by way `number`."""
        move = self._instruction("mov.u32", Integer(number))
        self._way.writers.append(move)
        self._added.append(Block(f"{self._name}.way{number}", [move], [junction], next=junction))
        for source in sources:
            redirect(source, old, self._added[-1])

    def fan_out(self, junction: Block, ways: list[Block]) -> None:
        junction.instructions.append(self._instruction("brx.idx", Targets(tuple(ways))))
        junction.successors = list(dict.fromkeys(ways))

    def close(self, region: set[Block], junction: Block, ways: list[Block]) -> None:
        """Lead every other edge out of `region` through `junction`, whose first `ways` are taken."""
        ordered = sorted(region, key=lambda block: block.order)
        inside = region | {block for block in self._added if block.next is junction}
        exits = {other: None for block in ordered for other in block.successors if other not in inside}
        for number, target in enumerate(exits, len(ways)):
            self.detour([block for block in ordered if target in block.successors], target, junction, number)
        self.fan_out(junction, [*ways, *exits])
        self.finish()

    def finish(self) -> None:
        self._function.blocks = link(self._function.blocks + self._added)
