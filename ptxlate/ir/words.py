"""Arithmetic on 32-bit words, for passes that write address calculations: operators that fold or emit."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

from ptxlate.ir.edit import Cursor
from ptxlate.ir.model import Operand, Register, Special
from ptxlate.ptx.tree import Integer

_ALL = (1 << 32) - 1


@dataclass(frozen=True)
class Word:
    """A number or a register. What is computed from it is written at `cursor`."""

    cursor: Cursor
    value: Register | int

    @classmethod
    def of(cls, cursor: Cursor, operand: Operand) -> Word:
        if isinstance(operand, Special):
            cursor.block.function.specials.add(operand.name)
        if isinstance(operand, Integer):
            return cls(cursor, operand.value & _ALL)
        return cls(cursor, cursor.value("word", "mov.b32", operand))

    @property
    def constant(self) -> int | None:
        return self.value if isinstance(self.value, int) else None

    @property
    def operand(self) -> Register | Integer:
        return Integer(self.value) if isinstance(self.value, int) else self.value

    def _word(self, other: Word | int) -> Word:
        return other if isinstance(other, Word) else Word(self.cursor, other & _ALL)

    def _apply(self, opcode: str, fold: Callable[[int, int], int], other: Word | int, neutral: int) -> Word:
        x, y = self.value, self._word(other).value
        if isinstance(x, int) and isinstance(y, int):
            return self._word(fold(x, y))
        if y == neutral:
            return self
        if 0 in (x, y) and fold in (operator.mul, operator.and_):
            return self._word(0)
        return Word(self.cursor, self.cursor.value("word", opcode, x, y))

    def __add__(self, other: Word | int) -> Word:
        return self._word(other) if self.value == 0 else self._apply("add.u32", operator.add, other, 0)

    def __sub__(self, other: Word | int) -> Word:
        return self._apply("sub.u32", operator.sub, other, 0)

    def __mul__(self, other: Word | int) -> Word:
        return self._apply("mul.lo.u32", operator.mul, other, 1)

    def __and__(self, other: Word | int) -> Word:
        return self._apply("and.b32", operator.and_, other, _ALL)

    def __or__(self, other: Word | int) -> Word:
        return self._apply("or.b32", operator.or_, other, 0)

    def __xor__(self, other: Word | int) -> Word:
        return self._apply("xor.b32", operator.xor, other, 0)

    def __lshift__(self, other: Word | int) -> Word:
        return self._apply("shl.b32", operator.lshift, other, 0)

    def __rshift__(self, other: Word | int) -> Word:
        return self._apply("shr.u32", operator.rshift, other, 0)

    def field(self, start: int, bits: int) -> Word:
        return self >> start & (1 << bits) - 1

    def choose(self, yes: Word, no: Word) -> Word:
        """`yes` unless this word is zero."""
        if self.constant is not None:
            return yes if self.constant else no
        holds = self.cursor.value("holds", "setp.ne.u32", self.value, 0)
        return Word(self.cursor, self.cursor.value("word", "selp.b32", yes.value, no.value, holds))
