"""The blocks that all the lanes of a wave run together, so that any lane can do the work of another."""

from __future__ import annotations

import math

from ptxlate.analysis.divergence import Divergence
from ptxlate.analysis.loops import Loops
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block
from ptxlate.isa.forms import Trait
from ptxlate.targets import WARP_SIZE


def whole_blocks(kernel: Kernel, threads: int) -> set[Block]:
    """For waves of so many threads."""
    promising, apart = _promising(kernel, threads), kernel.get(apart_blocks, threads)
    starts_whole = kernel.block is not None and math.prod(kernel.block) % threads == 0
    blocks = [block for function in kernel.functions for block in function.blocks]
    # Otherwise the lanes may be only some of a warp, except where they come from or must go to a promise.
    before = _avoiding([function.blocks[0] for function in kernel.functions], promising, forwards=True)
    after = _avoiding([block for block in blocks if not block.successors], promising, forwards=False)
    return promising | {
        block
        for block in blocks
        if block not in apart
        and ((starts_whole and block.function.is_kernel) or block not in before or block not in after)
    }


def apart_blocks(kernel: Kernel, threads: int) -> set[Block]:
    """Those that some of a group of threads may run while others are elsewhere."""
    apart, promising = set[Block](), _promising(kernel, threads)
    going_on = {b for f in kernel.functions for b in f.blocks if not b.terminator.form.has(Trait.TRAPS)}
    for branch in kernel.get(Uniformity, Group(threads)).branches:
        loops = kernel.get(Loops, branch.function)
        if not _is_promised(branch, loops, promising):
            apart.update(Divergence(branch, loops, going_on).apart)
    return apart


def _promising(kernel: Kernel, threads: int) -> set[Block]:
    """A matrix instruction promises that one warp is whole, but not two."""
    return {instruction.block for instruction in kernel.having(Trait.FRAGMENTS) if threads == WARP_SIZE}


def _avoiding(starts: list[Block], avoided: set[Block], forwards: bool) -> dict[Block, None]:
    def onward(block: Block) -> list[Block]:
        return [
            other for other in (block.successors if forwards else block.predecessors) if other not in avoided
        ]

    return reachable([block for block in starts if block not in avoided], onward)


def _is_promised(branch: Block, loops: Loops, promising: set[Block]) -> bool:
    """Whether lanes that took a branch differently would be sure to reach a promise without the others."""
    loop = loops.innermost.get(branch)
    if loop and loop.is_reducible and [source for source, _ in loop.exits] == [branch]:
        ends = (*loop.latches, branch)
        if any(all(map(block.dominates, ends)) for block in promising if block in loop):
            return True
    if loop:  # the others may catch up in a later round
        return False
    sides = [side for side in branch.successors if side.predecessors == [branch]]
    return len(branch.successors) == 2 and any(_leads_to_own_promise(side, promising) for side in sides)


def _leads_to_own_promise(side: Block, promising: set[Block]) -> bool:
    on_the_way = _avoiding([side], promising, forwards=True)
    return all(block.successors and all(map(side.dominates, block.successors)) for block in on_the_way)
