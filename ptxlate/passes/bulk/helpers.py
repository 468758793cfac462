"""Idle lanes as helpers for bulk copies.

One elected lane issues a copy, and alone it would move 16 bytes at a time. So when any lane takes the side
of a branch that has a copy, the wave's other lanes come along: they branch as the first such lane does, skip
all that has an effect but the copies, and at the end go on to their own side.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from ptxlate.analysis.loops import Loops
from ptxlate.analysis.meetings import MEETS
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.ir import ssa
from ptxlate.ir.edit import Cursor
from ptxlate.ir.flow import link, merge_edges, redirect, split
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Register
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import PRED
from ptxlate.passes import pass_

# A side with one of these is no elected lane's, or helpers could not come back from it.
_OF_MANY_LANES = MEETS | Trait.FRAGMENTS | Trait.EXITS | Trait.RETURNS


@pass_("recruit-helpers")
def recruit_helpers(kernel: Kernel) -> bool:
    """Let the lanes that a branch parts from a bulk copy come along to it, and do nothing else there."""
    sides: dict[Block, _Side] = {}
    for block in dict.fromkeys(copy.block for copy in kernel.having(Trait.HELPED)):
        for side in _sides_above(kernel, block):
            sides.setdefault(side.branch, side)
    for function in dict.fromkeys(branch.function for branch in sides):
        _recruit(function, [sides[block] for block in function.blocks if block in sides])
    return bool(sides)


class _Side:
    """The blocks that lanes reach only by one edge of a branch, within a round of the loop round it."""

    def __init__(self, kernel: Kernel, branch: Block, first: Block) -> None:
        loops = kernel.get(Loops, branch.function)
        within = loops.innermost.get(branch) or loops.position
        self.branch = branch
        self.index = branch.successors.index(first)
        self.blocks = {b: None for b in branch.function.blocks if first.dominates(b) and b in within}
        self.is_of_many = any(i.form.has(_OF_MANY_LANES) for b in self.blocks for i in b.instructions)
        self.taken = Register("taken", PRED)  # by this lane, or by the one that it helps
        self.own = Register("own", PRED)  # the lane is here for itself


def _sides_above(kernel: Kernel, block: Block) -> Iterator[_Side]:
    first = block
    while branch := first.dominator:
        is_side = all(source is branch or first.dominates(source) for source in first.predecessors)
        forks = len(set(branch.successors)) == 2 and branch.terminator.reads[0].type is PRED
        if is_side and forks and kernel.get(Uniformity, Group()).is_divergent(branch):
            side = kernel.get(_Side, branch, first)
            if block in side.blocks:
                if side.is_of_many:
                    return
                yield side
        first = branch


def _recruit(function: Function, sides: list[_Side]) -> None:
    """Outer sides come before those within them."""
    owners = {block: side for side in sides for block in side.blocks}
    inner = (instruction for block in owners for instruction in block.instructions[:-1])
    effects = {i for i in inner if i.form.has(Trait.EFFECT) and not i.form.has(Trait.HELPED)}

    def add_beside(side: _Side, block: Block) -> Block:
        for outer in sides:
            if side.branch in outer.blocks:
                outer.blocks[block] = None
        return block

    others = {
        side: add_beside(side, merge_edges([side.branch], side.branch.successors[1 - side.index], "other"))
        for side in sides
    }
    link(function)
    with ssa.variables(function):
        for block, side in owners.items():
            _follow(block.terminator, side.own)
        for side in reversed(sides):
            _enter(side, others[side], owners.get(side.branch))
            for block in side.blocks:
                for after in [after for after in dict.fromkeys(block.successors) if after not in side.blocks]:
                    parting = add_beside(side, Block("helped", pinned=True))
                    Cursor(parting, side.branch.terminator).branch(side.taken, after, others[side])
                    redirect(block, after, parting)
        for block, side in owners.items():
            _guard(block, side.own, effects)


def _follow(terminator: Instruction, own: Register) -> None:
    if terminator.form.has(Trait.JUMPS) and terminator.operands:
        choice = terminator.operands[0]
        type = "u32" if "idx" in terminator.form.words else "pred"
        terminator.set_operands((Cursor.before(terminator).value("led", f"wave.follow.{type}", choice, own),))


def _enter(side: _Side, other: Block, outer: _Side | None) -> None:
    first, branch = side.branch.successors[side.index], side.branch.instructions.pop()
    cursor = Cursor(side.branch, branch)
    cursor.do("not.pred" if side.index else "mov.pred", side.taken, branch.operands[0])
    cursor.do("and.pred", side.own, side.taken, outer.own if outer else 1)
    cursor.branch(cursor.value("needed", "wave.any", side.taken), first, other)


def _guard(block: Block, own: Register, effects: set[Instruction]) -> None:
    """Helpers get zeros: with undefined values LLVM would take a result to be the same in every lane.

    The joins are pinned, or it might send helpers past what they must follow.
    """
    for copy in [instruction for instruction in block.instructions if instruction.form.has(Trait.HELPED)]:
        asked = Cursor.before(copy).value("asked", "and.pred", copy.operands[-1], own)
        copy.set_operands((*copy.operands[:-1], asked))
    runs = [list(run) for is_effect, run in groupby(block.instructions, effects.__contains__) if is_effect]
    for run in runs:
        before = run[0].block
        inside = split(before, before.instructions.index(run[0]), "if_own")
        after = split(inside, len(run), "endif_own")
        after.pinned = True
        cursor = Cursor(before, run[0])
        for result in (register for instruction in run for register in instruction.writes):
            cursor.do("move.pred" if result.type is PRED else f"move.b{result.type.bits}", result, 0)
        cursor.branch(own, inside, after)
        Cursor(inside, run[0]).jump(after)
