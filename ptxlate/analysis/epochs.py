"""The stretches of a block within which a load finds the same wherever it stands."""

from __future__ import annotations

from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction
from ptxlate.isa.forms import Trait

_DISTURBS = Trait.WRITES | Trait.POLLS | Trait.FENCE | Trait.PUBLISHES | Trait.CALLS


def memory_epochs(kernel: Kernel, block: Block) -> dict[Instruction, Instruction]:
    """For each instruction that leaves memory alone, the first of its stretch."""
    epochs: dict[Instruction, Instruction] = {}
    first = None
    for instruction in block.instructions:
        if instruction.form.has(_DISTURBS):
            first = None
        else:
            first = epochs[instruction] = first or instruction
    return epochs
