"""A function's loops, nested, with those that have several entries too."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ptxlate.ir.graphs import components
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: dict[Block, None] = field(repr=False)  # in reverse post-order
    parent: Loop | None = field(repr=False)

    def __contains__(self, block: Block) -> bool:
        return block in self.blocks

    @cached_property
    def latches(self) -> list[Block]:
        return [block for block in self.header.predecessors if block in self]

    @cached_property
    def entries(self) -> list[Block]:
        """The blocks outside that lead to the header."""
        return [block for block in self.header.predecessors if block not in self]

    @cached_property
    def exits(self) -> list[tuple[Block, Block]]:
        return [(b, after) for b in self.blocks for after in dict.fromkeys(b.successors) if after not in self]

    @cached_property
    def is_reducible(self) -> bool:
        return all(map(self.header.dominates, self.blocks))

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions


class Loops:
    def __init__(self, kernel: Kernel, function: Function) -> None:
        self.all: list[Loop] = []  # outer ones first
        self.innermost: dict[Block, Loop] = {}
        # An order in which only edges to a loop's header lead back, and each loop's blocks stand together.
        self.position: dict[Block, int] = {}
        pending = self._parts(function.blocks, None)
        while pending:
            (first, *others), parent = pending.pop()
            self.position[first] = len(self.position)
            if others or first in first.successors:
                self.all.append(parent := Loop(first, dict.fromkeys([first, *others]), parent))
                pending += self._parts(others, parent)
            if parent:
                self.innermost[first] = parent

    @staticmethod
    def _parts(blocks: list[Block], parent: Loop | None) -> list[tuple[list[Block], Loop | None]]:
        return [(part, parent) for part in reversed(components(blocks, lambda block: block.predecessors))]

    def around(self, block: Block) -> Iterator[Loop]:
        """The loops that hold a block, from the innermost out."""
        loop = self.innermost.get(block)
        while loop:
            yield loop
            loop = loop.parent

    def closed_by(self, source: Block, target: Block) -> Loop | None:
        """The loop that an edge goes round again, if it is such an edge."""
        loop = self.innermost.get(target)
        return loop if loop and loop.header is target and source in loop else None
