"""What other threads can notice of each instruction, with a call standing for all that it may do."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.meetings import MEETS, kind_of, members_of
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction
from ptxlate.isa.forms import Trait

_SHARED_SPACES = {"global", "shared"}
_NOTABLE = MEETS | Trait.READS | Trait.WRITES | Trait.TRAPS | Trait.EXITS | Trait.CALLS


@dataclass(eq=False)
class Effect:
    meetings: dict[object, Instruction] = field(default_factory=dict)  # one of each kind and mask
    reads: set[str] = field(default_factory=set)  # spaces that threads share
    writes: set[str] = field(default_factory=set)
    traits: Trait = Trait.NONE

    def include(self, other: Effect) -> None:
        self.meetings |= other.meetings
        self.reads |= other.reads
        self.writes |= other.writes
        self.traits |= other.traits

    @property
    def can_end_a_wait(self) -> bool:
        return bool(self.writes or self.traits & Trait.TRAPS)


class Ahead(NamedTuple):
    found: list[Instruction]
    passed: set[Block]  # to their ends

    @property
    def returns(self) -> bool:
        """Whether the lane can go on in a caller."""
        return any(b.terminator.form.has(Trait.RETURNS) and not b.function.is_kernel for b in self.passed)

    def way_to(self, goals: list[Instruction]) -> list[Instruction]:
        """These instructions, and the terminators of the blocks that the lane can pass on its way to them."""

        def earlier(block: Block) -> list[Block]:
            return [source for source in block.predecessors if source in self.passed]

        blocks = reachable((source for goal in goals for source in earlier(goal.block)), earlier)
        return goals + [block.terminator for block in blocks]


class Effects:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._own: dict[Instruction, Effect] = {}
        self._in_block: dict[Block, list[Instruction]] = {}
        self.of_function: dict[Function, Effect] = {}
        graph = kernel.get(CallGraph)
        for group in reversed(graph.groups[1:]):
            total = Effect()
            self.of_function.update(dict.fromkeys(group, total))
            total.include(self.of_blocks(block for function in group for block in function.blocks))

    def of(self, instruction: Instruction) -> Effect:
        form = instruction.form
        if form.has(Trait.CALLS):
            return self.of_function[instruction.detail[0]]
        if instruction not in self._own:
            effect = self._own[instruction] = Effect(traits=form.traits)
            if form.has(MEETS):
                effect.meetings[kind_of(instruction), members_of(instruction)] = instruction
            if form.has(Trait.READS | Trait.WRITES) and not form.has(Trait.INVARIANT):
                spaces = self._kernel.get(Addresses).spaces(instruction) & _SHARED_SPACES
                effect.reads = spaces if form.has(Trait.READS) else set()
                effect.writes = spaces if form.has(Trait.WRITES) else set()
        return self._own[instruction]

    def notable(self, block: Block) -> list[Instruction]:
        if block not in self._in_block:
            self._in_block[block] = [i for i in block.instructions if i.form.has(_NOTABLE)]
        return self._in_block[block]

    def of_blocks(self, blocks: Iterable[Block]) -> Effect:
        total = Effect()
        for block in blocks:
            for instruction in self.notable(block):
                total.include(self.of(instruction))
        return total

    def ahead(self, start: Block, stops: Callable[[Instruction], bool], fence: Block | None = None) -> Ahead:
        """What a lane can get to from `start`, as far as an instruction that stops it, or `fence`."""
        ahead = Ahead([], set())

        def onward(block: Block) -> list[Block]:
            if block is fence:
                return []
            for instruction in self.notable(block):
                ahead.found.append(instruction)
                if stops(instruction):
                    return []
            ahead.passed.add(block)
            return block.successors

        reachable([start], onward)
        return ahead
