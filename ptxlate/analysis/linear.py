"""The low 32 bits of integers, which are all that an address in shared memory has, as sums of terms."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register
from ptxlate.ir.values import copied
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import TYPES
from ptxlate.ptx.tree import Integer

_MOST_TERMS = 8
_DEEPEST = 12


class Linear(NamedTuple):
    terms: frozenset[tuple[Register, int]] = frozenset()  # each with its weight
    constant: int = 0

    def plus(self, other: Linear, times: int = 1) -> Linear:
        weights = Counter(dict(self.terms))
        weights.update({register: weight * times for register, weight in other.terms})
        return Linear(frozenset(weights.items()), self.constant + other.constant * times)


class LinearForms:
    def __init__(self, kernel: Kernel) -> None:
        self._known: dict[Register, Linear] = {}

    def of(self, register: Register, depth: int = 0) -> Linear:
        if register not in self._known:
            made = register.definition
            found = self._compute(made, depth + 1) if made and depth < _DEEPEST else None
            is_short = found and len(found.terms) <= _MOST_TERMS
            self._known[register] = found if found and is_short else Linear(frozenset([(register, 1)]))
        return self._known[register]

    def _operand(self, operand: Operand, depth: int) -> Linear | None:
        if isinstance(operand, Integer):
            return Linear(constant=operand.value)
        return self.of(operand, depth) if isinstance(operand, Register) and operand.type.bits >= 32 else None

    def _compute(self, instruction: Instruction, depth: int) -> Linear | None:
        form = instruction.form
        if source := copied(instruction):
            return self._operand(source, depth)
        if form.has(Trait.CASTS_ADDRESS) and form.space == "shared":
            return self._operand(instruction.sources[0], depth)
        if not form.operation or form.words.get("half") == "hi":
            return None
        if min(form.type.bits, TYPES[form.words.get("dtype", "u32")].bits) < 32:
            return None
        match form.operation, [self._operand(source, depth) for source in instruction.sources]:
            case "cvt", [Linear() as x]:
                return x
            case "add" | "sub", [Linear() as x, Linear() as y]:
                return x.plus(y, 1 if form.operation == "add" else -1)
            case "shl", [Linear() as x, Linear() as y] if not y.terms and 0 <= y.constant < 32:
                return Linear().plus(x, 1 << y.constant)
            case "mul", [Linear() as x, Linear() as y] if not y.terms:
                return Linear().plus(x, y.constant)
            case "mad", [Linear() as x, Linear() as y, Linear() as z] if not y.terms:
                return z.plus(x, y.constant)
        return None
