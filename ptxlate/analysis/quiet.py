"""The barriers that have no access to global memory to put in order, and so need not wait for one."""

from __future__ import annotations

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.whole import apart_blocks
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction
from ptxlate.isa.forms import Trait
from ptxlate.targets import MAX_BLOCK_THREADS

_ORDERS = Trait.POLLS | Trait.ATOMIC | Trait.FENCE | Trait.CALLS


def quiet_barriers(kernel: Kernel) -> set[Instruction]:
    """Those at which all the block's threads meet, with no such access by any since they last met.

    An asynchronous copy is none: a barrier does not order it, and its wait comes after its end.
    """
    function, apart = kernel.entry, kernel.get(apart_blocks, MAX_BLOCK_THREADS)
    barriers = list(kernel.having(Trait.BARRIER))
    if kernel.cluster.blocks > 1 or any(
        b.block.function is not function or b.block in apart or len(b.operands) != 1 for b in barriers
    ):
        return set()
    notable = {
        block: [i for i in block.instructions if i.form.has(Trait.BARRIER) or is_ordered(kernel, i)]
        for block in function.blocks
    }

    def onward(block: Block) -> list[Block]:
        return [] if notable[block] else block.successors

    loud = [block for block, found in notable.items() if found and not found[-1].form.has(Trait.BARRIER)]
    starts_loud = reachable([successor for block in loud for successor in block.successors], onward)
    quiet = set()
    for block, found in notable.items():
        is_loud = block in starts_loud
        for instruction in found:
            if instruction.form.has(Trait.BARRIER) and not is_loud:
                quiet.add(instruction)
            is_loud = not instruction.form.has(Trait.BARRIER)
    return quiet


def is_ordered(kernel: Kernel, instruction: Instruction) -> bool:
    """Whether it is an access to global memory that barriers order, or may lead to one being seen."""
    form = instruction.form
    if form.has(Trait.INVARIANT | Trait.ASYNC) or form.opcode == "wave.fence":
        return False
    accesses = form.has(Trait.READS | Trait.WRITES)
    return form.has(_ORDERS) or (accesses and "global" in kernel.get(Addresses).spaces(instruction))
