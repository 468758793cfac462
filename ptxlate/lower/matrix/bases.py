"""Which row addresses are a constant apart, so that the lanes need exchange only one of them.

Only registers that are written once, above their use, are followed: such a register cannot change between
the sum that it is a term of and a place that the sum dominates.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ptxlate.ir import model
from ptxlate.ir.model import Function, Instruction, Operand, Register
from ptxlate.ptx.tree import Integer

_MOST_TERMS = 8
_DEEPEST = 12


class _Sum(NamedTuple):
    """The low 32 bits of a value, which are all that an address in shared memory has."""

    terms: Counter[Register]
    constant: int = 0

    def plus(self, other: _Sum, times: int = 1) -> _Sum:
        terms = self.terms.copy()
        terms.update({register: weight * times for register, weight in other.terms.items()})
        return _Sum(terms, self.constant + other.constant * times)


_ZERO = _Sum(Counter())


class _Sums:
    def __init__(self, function: Function) -> None:
        self._places = {i: (block, n) for block in function.blocks for n, i in enumerate(block.instructions)}
        self._known: dict[Register, _Sum] = {}

    def is_above(self, register: Register, reader: Instruction) -> bool:
        writer = register.writers[0] if len(register.writers) == 1 else None
        if writer is None or writer.guard or writer not in self._places or register.type.bits < 32:
            return False
        (home, first), (block, second) = self._places[writer], self._places[reader]
        return first < second if home is block else home.dominates(block)

    def of(self, operand: Operand, reader: Instruction, depth: int = 0) -> _Sum | None:
        if isinstance(operand, Integer):
            return _Sum(Counter(), operand.value)
        if not isinstance(operand, Register) or not self.is_above(operand, reader):
            return None
        if operand not in self._known:
            (writer,) = operand.writers
            found = self._compute(writer, depth + 1) if writer and depth < _DEEPEST else None
            is_short = found and len(found.terms) <= _MOST_TERMS
            self._known[operand] = found if found and is_short else _Sum(Counter([operand]))
        return self._known[operand]

    def _compute(self, instruction: Instruction, depth: int) -> _Sum | None:
        operation, _, type = instruction.opcode.rpartition(".")
        if type[0] not in "bsu" or type[1:] not in ("32", "64"):
            return None
        sums = [self.of(operand, instruction, depth) for operand in instruction.operands[1:]]
        match operation, sums:
            case "mov" | "cvt.u64" | "cvt.s64" | "cvt.u32", [_Sum() as x]:
                return x
            case "add" | "sub", [_Sum() as x, _Sum() as y]:
                return x.plus(y, 1 if operation == "add" else -1)
            case "shl", [_Sum() as x, _Sum() as y] if not y.terms and 0 <= y.constant < 32:
                return _ZERO.plus(x, 1 << y.constant)
            case "mul.lo" | "mul.wide", [_Sum() as x, _Sum() as y] if not y.terms:
                return _ZERO.plus(x, y.constant)
            case "mad.lo" | "mad.wide", [_Sum() as x, _Sum() as y, _Sum() as z] if not y.terms:
                return z.plus(x, y.constant)
        return None


def shared_bases(function: Function) -> dict[Instruction, model.Address]:
    """For `ldmatrix` and `stmatrix`, their addresses in terms of an earlier one's register."""
    found: dict[Instruction, model.Address] = {}
    earlier: dict[object, tuple[Register, int]] = {}
    sums = _Sums(function)
    for instruction in function.instructions():
        if instruction.keyword not in ("ldmatrix", "stmatrix"):
            continue
        match instruction.operands:
            case (_, model.Address(Register() as base, offset)) | (
                model.Address(Register() as base, offset),
                _,
            ):
                if total := sums.of(base, instruction):
                    key = frozenset(total.terms.items()), base.type.bits, ".shared" in instruction.opcode
                    if key not in earlier or not sums.is_above(earlier[key][0], instruction):
                        earlier[key] = base, total.constant
                    first, constant = earlier[key]
                    found[instruction] = model.Address(first, total.constant - constant + offset)
    return found
