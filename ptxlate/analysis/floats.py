"""What LLVM may come to know of a float, and whether it can be subnormal."""

from __future__ import annotations

from ptxlate.analysis.bits import KnownBits
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register, leaves
from ptxlate.ir.values import choices, named_variable, possible_values
from ptxlate.isa.forms import Trait
from ptxlate.ptx.tree import Real

_SEARCH_DEPTH = 40
_SWAMPING = 0x0D800000  # 2^-100


class Folding:
    def __init__(self, kernel: Kernel) -> None:
        self._bits = kernel.get(KnownBits, False)
        self._known: dict[Register, bool] = {}

    def may_be_constant(self, operand: Operand, depth: int = 0) -> bool:
        """Whether LLVM might come to know an operand's value, on some path."""
        if not isinstance(operand, Register) or not operand.definition:
            return True
        if operand not in self._known:
            if depth > _SEARCH_DEPTH:
                return True
            self._known[operand] = False
            self._known[operand] = self._may_fold(operand.definition, depth + 1)
        return self._known[operand]

    def _may_fold(self, instruction: Instruction, depth: int) -> bool:
        if instruction.form.has(Trait.CALLS):
            return True
        if instruction.form.has(Trait.READS):
            return _is_forwarded(instruction)
        if instruction.form.operation:  # such as `x & 0` or `x - x`
            result = instruction.writes[0]
            cancels = (
                instruction.form.operation in ("sub", "xor")
                and instruction.sources[0] is instruction.sources[1]
            )
            if cancels or self._bits.of(result, result.type.bits).constant is not None:
                return True
        if options := choices(instruction):
            return any(self.may_be_constant(option, depth) for option in options)
        parts = (
            self.may_be_constant(leaf, depth) for source in instruction.sources for leaf in leaves(source)
        )
        return any(parts) if instruction.form.has(Trait.MOVES) else all(parts)


def _is_forwarded(load: Instruction) -> bool:
    """Whether a load is from a space that LLVM may turn into registers."""
    variable = named_variable(load.sources[0])
    return load.form.space not in ("global", "shared", "const") and not (
        variable and variable.space == "kernarg"
    )


def _definitions(operand: Operand) -> list[Instruction | None]:
    return [value.definition if isinstance(value, Register) else None for value in possible_values(operand)]


def swamps_subnormals(instruction: Instruction) -> bool:
    """Whether it is an f32 sum with a constant beside which no subnormal counts, and none can result."""
    if not instruction.form.has(Trait.SUM) or instruction.form.words["type"] != "f32":
        return False
    terms = instruction.sources
    return any(isinstance(t, Real) and t.width == 32 and t.bits & 0x7FFFFFFF >= _SWAMPING for t in terms)


def may_be_subnormal(operand: Operand) -> bool:
    return not all(made and swamps_subnormals(made) for made in _definitions(operand))


def may_be_product(operand: Operand) -> bool:
    return any(made and made.form.has(Trait.PRODUCT | Trait.MOVES) for made in _definitions(operand))


def is_opaque(operand: Operand) -> bool:
    """Whether LLVM cannot see arithmetic behind an operand, which it could merge with the next."""
    return not isinstance(operand, Register) or all(
        made and (made.form.has(Trait.ALIGNED) or (made.form.has(Trait.READS) and not _is_forwarded(made)))
        for made in _definitions(operand)
    )
