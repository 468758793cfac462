"""Small trees of branches as selects.

A branch that lanes take differently costs several scalar instructions, and the wave runs both sides
anyway. ptxas predicates such code, so nvcc leaves it as branches; LLVM folds only the simplest.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ptxlate.ir.model import Block, Instruction, Register
from ptxlate.isa.forms import find_form
from ptxlate.isa.types import PRED
from ptxlate.lower.builder import Value
from ptxlate.lower.op import Op

if TYPE_CHECKING:
    from ptxlate.lower.function import FunctionLowering

_WORTH_OF_A_BRANCH = 6  # in cheap instructions
_DEEPEST = 16
_FREE = {"mov", "bra"}
_CHEAP = {"abs", "add", "and", "fma", "mad", "max", "min", "mul", "neg", "not", "or", "prmt", "selp"}
_CHEAP |= {"setp", "shl", "shr", "sub", "xor"}


class _Tree(NamedTuple):
    """The blocks without effects that hang from a block, all of whose paths lead to `join`."""

    join: Block
    gain: int
    depth: int


def _branch(block: Block) -> Instruction | None:
    last = block.instructions[-1] if block.instructions else None
    return last if last and last.keyword == "bra" else None


def _cost(block: Block) -> int | None:
    """None if the block must not run where it is not reached, or is not worth it."""
    keywords = [instruction.keyword for instruction in block.instructions if instruction.keyword not in _FREE]
    return len(keywords) if _CHEAP.issuperset(keywords) and not block.pinned else None


class Flattening:
    def __init__(self, blocks: list[Block]) -> None:
        self._trees: dict[Block, _Tree] = {}
        self._arms: dict[Block, _Tree] = {}  # the trees that can be part of a larger one
        self.absorbed: set[Block] = set()
        # Unreachable code is lowered too, and needs the labels that it names.
        named = {successor for block in blocks if block.order < 0 for successor in block.successors}
        for block in reversed(blocks):
            if block.order >= 0 and (tree := self._tree_from(block)):
                self._trees[block] = tree
                only_from_above = [other.order < block.order for other in block.predecessors] == [True]
                if only_from_above and block not in named and (cost := _cost(block)) is not None:
                    self._arms[block] = tree._replace(gain=tree.gain - cost)

    def _tree_from(self, block: Block) -> _Tree | None:
        forks = len(block.successors) == 2 and len(set(block.successors)) == 2 and _branch(block) is not None
        if not forks and len(block.successors) != 1:
            return None
        parts = [self._arms.get(successor, _Tree(successor, 0, 0)) for successor in block.successors]
        gain = sum(part.gain for part in parts) + _WORTH_OF_A_BRANCH * forks
        depth = 1 + max(part.depth for part in parts)
        if parts[0].join is not parts[-1].join or (forks and gain < 0) or depth > _DEEPEST:
            return None
        return _Tree(parts[0].join, gain, depth)

    def join_of(self, block: Block) -> Block | None:
        """Where control goes after `lower`, if the branch that ends `block` is to become selects."""
        return self._trees[block].join if block in self._trees and len(block.successors) == 2 else None

    def lower(self, function: FunctionLowering, block: Block) -> None:
        """In place of the branch that ends `block`: all that hangs from it, and a choice of the results."""
        registers, branch = function.registers, _branch(block)
        sides = [self._side(function, successor) for successor in _taken_first(block, branch)]
        function.block = block
        if len(sides) == 1:
            for register, value in sides[0].items():
                registers.write(register, value)
            return
        assert branch and branch.guard
        op = Op(function, branch, find_form(branch.opcode))
        condition = op.read(branch.guard, PRED)
        yes, no = sides[::-1] if branch.negated else sides
        for register in yes | no:
            function.builder.hint = register.name
            taken, other = (side.get(register) or registers.read(register) for side in (yes, no))
            registers.write(register, op.choose(condition, taken, other, register.type))

    def _side(self, function: FunctionLowering, block: Block) -> dict[Register, Value]:
        """What the registers would receive on the way through `block`."""
        if block not in self._arms:
            return {}
        self.absorbed.add(block)
        with function.registers.supposing(block) as written:
            function.block = block
            function.lower_instructions(block.instructions[: -1 if _branch(block) else None])
            self.lower(function, block)
        return written


def _taken_first(block: Block, branch: Instruction | None) -> list[Block]:
    return sorted(block.successors, key=lambda successor: bool(branch) and successor is block.next)
