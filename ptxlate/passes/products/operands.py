"""What sparse and warpgroup products have in common: their operands, and the `mma` that they become."""

from __future__ import annotations

from collections.abc import Sequence

from ptxlate.ir.model import Instruction, Operand, items_of
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Words
from ptxlate.isa.matrix import ELEMENT_BITS

STEP_BITS = 256  # of a row of A, in the one dense shape that every type has


def vector(instruction: Instruction, operand: Operand, count: int, what: str) -> tuple[Operand, ...]:
    items = items_of(operand)
    if len(items) != count:
        raise instruction.error(
            f"{instruction.form.opcode} takes {count} registers for {what}, not {len(items)}"
        )
    return items


def immediate(instruction: Instruction, operand: Operand, allowed: Sequence[int], what: str) -> int:
    number = constant_of(operand)
    for choice in allowed:
        if number is not None and (number - choice) % (1 << 64) == 0:
            return choice
    raise instruction.error(f"{what} of {instruction.form.opcode} must be {' or '.join(map(str, allowed))}")


def mma_opcode(words: Words, ctype: str, *, sparse: bool = False, saturates: bool = False) -> str:
    """A product of 16 by 8 with the types in `words`: of one step, or two if it is sparse."""
    depth = (STEP_BITS << sparse) // ELEMENT_BITS[words["atype"]]
    modifiers = [word for word in ("kind::f8f6f4", "and", "popc") if word in words]
    modifiers += ["sp"] * sparse + ["satfinite"] * saturates
    types = words["dtype"], words["atype"], words["btype"], ctype
    return ".".join([f"mma.sync.aligned.m16n8k{depth}.row.col", *modifiers, *types])
