"""Where a value comes from, seen through copies."""

from __future__ import annotations

from ptxlate.ir.graphs import reachable
from ptxlate.ir.model import Instruction, Operand, Phi, Register, Symbol, Vector
from ptxlate.isa.forms import Trait
from ptxlate.ptx.tree import Integer, Real


def copied(instruction: Instruction) -> Operand | None:
    """The operand whose bits an instruction gives unchanged, if it is such a copy."""
    if not instruction.form.has(Trait.MOVES) or len(instruction.operands) != 2:
        return None
    target, source = instruction.operands
    if type(target) is not Register or target.type.bits != instruction.form.type.bits:
        return None
    if isinstance(source, Register):
        return source if source.type.bits == target.type.bits else None
    return None if isinstance(source, Vector) else source


def original(operand: Operand) -> Operand:
    """What an operand is a copy of, or else itself."""
    while type(operand) is Register and operand.definition and (source := copied(operand.definition)):
        operand = source
    return operand


def definition_of(operand: Operand) -> Instruction | None:
    """The instruction that made an operand's value."""
    source = original(operand)
    return source.definition if isinstance(source, Register) else None


def constant_of(operand: Operand) -> int | None:
    source = original(operand)
    return source.value if isinstance(source, Integer) else None


def is_zero(operand: Operand) -> bool:
    source = original(operand)
    return (isinstance(source, Integer) and source.value == 0) or (
        isinstance(source, Real) and not source.bits
    )


def choices(instruction: Instruction) -> tuple[Operand, ...]:
    """The operands of which a phi, a select or a copy gives one; none for another instruction."""
    if isinstance(instruction, Phi):
        return instruction.reads
    if instruction.form.has(Trait.SELECTS):
        return instruction.sources[:2]
    source = copied(instruction)
    return (source,) if source else ()


def possible_values(operand: Operand) -> list[Operand]:
    """All that an operand can be, through phis, selects and copies."""

    def onward(value: Operand) -> tuple[Operand, ...]:
        return choices(value.definition) if isinstance(value, Register) and value.definition else ()

    if not isinstance(operand, Register):
        return [operand]
    registers = reachable([operand], lambda value: [c for c in onward(value) if isinstance(c, Register)])
    others = [c for register in registers for c in onward(register) if not isinstance(c, Register)]
    return [register for register in registers if not onward(register)] + others


def named_variable(operand: Operand) -> Symbol | None:
    """The variable that an address or a displaced operand names outright."""
    base = getattr(operand, "base", None) or getattr(operand, "array", operand)
    return base if isinstance(base, Symbol) else None
