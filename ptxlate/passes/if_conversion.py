"""Small trees of branches as selects.

A branch that lanes take differently costs several scalar instructions, and the wave runs both sides
anyway. ptxas predicates such code, so nvcc leaves it as branches; LLVM folds only the simplest.
"""

from __future__ import annotations

from typing import NamedTuple

from ptxlate.ir.edit import Cursor, remove, replace_uses
from ptxlate.ir.flow import link
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Register
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import PRED
from ptxlate.passes import pass_

_WORTH_OF_A_BRANCH = 6  # in cheap instructions
_DEEPEST = 16


class _Tree(NamedTuple):
    """The blocks without effects that hang from a block, all of whose paths lead to `join`."""

    join: Block
    gain: int
    depth: int


@pass_("if-convert")
def if_convert(kernel: Kernel) -> bool:
    """Run the cheap blocks below a branch unconditionally, and select among their results."""
    return sum(_Conversion(function).run() for function in kernel.functions) > 0


def _cost(block: Block) -> int | None:
    """None if the block must not run where it is not reached, or is not worth it."""
    forms = [instruction.form for instruction in block.instructions[:-1]]
    if block.pinned or not all(form.has(Trait.CHEAP) for form in forms):
        return None
    return sum(not form.has(Trait.MOVES) for form in forms)


def _forks(block: Block) -> bool:
    reads = block.terminator.reads
    return len(set(block.successors)) == 2 and bool(reads) and reads[0].type is PRED


class _Conversion:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._trees: dict[Block, _Tree] = {}
        self._arms: dict[Block, _Tree] = {}  # the trees that can be part of a larger one
        self._absorbed: set[Block] = set()

    def run(self) -> bool:
        function = self._function
        for block in reversed(function.blocks):
            if tree := self._tree_from(block):
                self._trees[block] = tree
                only_from_above = [other.order < block.order for other in block.predecessors] == [True]
                if only_from_above and not block.phis and (cost := _cost(block)) is not None:
                    self._arms[block] = tree._replace(gain=tree.gain - cost)
        roots = [block for block in function.blocks if block in self._trees and _forks(block)]
        for block in roots:
            if block not in self._absorbed:
                self._convert(block, self._trees[block].join)
        if roots:
            link(function)
            lone = [phi for block in function.blocks for phi in block.phis if len(phi.edges) == 1]
            remove(lone)
            replace_uses(function, {phi.writes[0]: phi.reads[0] for phi in lone})
        return bool(roots)

    def _tree_from(self, block: Block) -> _Tree | None:
        forks = _forks(block)
        if not forks and len(block.successors) != 1:
            return None
        parts = [self._arms.get(successor, _Tree(successor, 0, 0)) for successor in block.successors]
        gain = sum(part.gain for part in parts) + _WORTH_OF_A_BRANCH * forks
        depth = 1 + max(part.depth for part in parts)
        if parts[0].join is not parts[-1].join or (forks and gain < 0) or depth > _DEEPEST:
            return None
        return _Tree(parts[0].join, gain, depth)

    def _convert(self, root: Block, join: Block) -> None:
        branch = root.terminator
        cursor = Cursor(root, branch, len(root.instructions) - 1)
        incoming = [phi.incoming for phi in join.phis]

        def values_below(block: Block) -> list[Register]:
            """What the join's phis get from the lanes that are at the end of `block`."""
            sides = [values_through(block, successor) for successor in block.successors]
            if len(sides) == 1:
                return sides[0]
            condition = block.terminator.reads[0]
            return [
                yes
                if yes is no
                else cursor.value(phi.writes[0].name, "select", yes, no, condition, type=phi.writes[0].type)
                for phi, yes, no in zip(join.phis, *sides, strict=True)
            ]

        def values_through(source: Block, block: Block) -> list[Register]:
            if block is join:
                return [values.pop(source) for values in incoming]
            self._absorbed.add(block)
            cursor.put(*block.instructions[:-1])
            return values_below(block)

        for phi, values, chosen in zip(join.phis, incoming, values_below(root), strict=True):
            phi.set_incoming(values | {root: chosen})
        root.instructions.pop()
        Cursor(root, branch).jump(join)
