"""A copy of the kernel's end for lanes that skip ahead to it, past barriers."""

from __future__ import annotations

from ptxlate.analysis.lockstep import Leaving
from ptxlate.analysis.uniformity import Group
from ptxlate.ir import ssa
from ptxlate.ir.flow import copy_blocks, cut, redirect
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block
from ptxlate.isa.forms import Trait
from ptxlate.passes import pass_

_LEAST_ALLOWANCE = 200  # instructions that may be added to any kernel; otherwise as many as it has


@pass_("duplicate-tails")
def duplicate_tails(kernel: Kernel) -> bool:
    """Give lanes that leave early their own copy of the last writes, so that no region spans a barrier."""
    function, tails = kernel.entry, dict[tuple[Block, Block], list[Block]]()
    allowance = _LEAST_ALLOWANCE + sum(len(block.instructions) for block in function.blocks)
    for fork, start in kernel.get(Leaving, Group()).edges:
        tail = list(reachable([start], lambda block: block.successors))
        forms = [instruction.form for block in tail for instruction in block.instructions]
        is_shared = len(start.predecessors) > 1 or not all(start.dominates(b) or _is_idle(b) for b in tail)
        if (
            is_shared
            and len(forms) <= allowance
            and not any(f.has(Trait.CONVERGENT | Trait.CALLS) for f in forms)
        ):
            tails[fork, start] = tail
            allowance -= len(forms)
    if tails:
        with ssa.variables(function):
            for block in function.blocks:
                if block.terminator.form.has(Trait.RETURNS):  # a function has just one
                    cut(block, len(block.instructions) - 1, "exit")
            for (fork, start), tail in tails.items():
                redirect(fork, start, copy_blocks(tail)[start])
    return bool(tails)


def _is_idle(block: Block) -> bool:
    return len(block.instructions) == 1
