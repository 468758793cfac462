"""Integers that depend on nothing but a thread's place in its block, as tables of their values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from ptxlate.analysis.bits import low_bits, result_type
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register, Special
from ptxlate.ir.values import copied
from ptxlate.isa.forms import Form
from ptxlate.isa.types import Type
from ptxlate.ptx.tree import Integer
from ptxlate.targets import WARP_SIZE

Table = tuple[int, ...]

_DEEPEST = 48
_INTEGERS = ("pred", "bits", "unsigned", "signed")
_RELATIONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_OPERATIONS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "neg": operator.neg,
    "min": min,
    "max": max,
    "cvt": operator.pos,
    "shl": lambda x, count: x << min(count, 64),
    "shr": lambda x, count: x >> min(count, 64),
    "div": lambda x, y: abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1),
    "rem": lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1),
    "selp": lambda x, y, condition: x if condition else y,
}


class ThreadTables:
    """A table has an entry for each thread, in whole waves. If the block is unknown, it has one wave's."""

    def __init__(self, kernel: Kernel) -> None:
        self._block = kernel.block
        threads, per_wave = math.prod(kernel.block or ()), kernel.layout.threads_per_wave
        self.threads = range(threads + -threads % per_wave)
        self._item_is_thread = kernel.layout.name != "spread"
        self._known: dict[Register, Table | None] = {}

    def of(self, register: Register, depth: int = 0) -> Table | None:
        """As unsigned numbers of the register's width."""
        if register not in self._known:
            made = register.definition
            try:
                found = self._compute(made, depth + 1) if made and depth < _DEEPEST else None
            except ArithmeticError:
                found = None
            mask = low_bits(register.type.bits)
            self._known[register] = found and tuple([value & mask for value in found])
        return self._known[register]

    def _operand(self, operand: Operand, type: Type | None, depth: int) -> Table | None:
        table = None
        match operand:
            case Register():
                table = self.of(operand, depth)
            case Integer(value) if type and type.kind != "pred":
                table = (value,) * len(self.threads)
            case Special("%laneid"):
                table = tuple(thread % WARP_SIZE for thread in self.threads)
            case Special("%tid", int(axis)) if self._block:
                below, size = math.prod(self._block[:axis]), self._block[axis]
                table = tuple(thread // below % size for thread in self.threads)
            case Special("%ntid", int(axis)) if self._block:
                table = (self._block[axis],) * len(self.threads)
        if not table or not type or type.kind not in _INTEGERS:
            return None
        mask, sign = low_bits(type.bits), type.signed << type.bits - 1
        return (
            table
            if min(table) >= 0 and max(table) <= mask >> type.signed
            else tuple((value + sign & mask) - sign for value in table)
        )

    def _compute(self, instruction: Instruction, depth: int) -> Table | None:
        form = instruction.form
        if source := copied(instruction):
            return self._operand(source, form.type, depth)
        if form.opcode == "wave.item":
            return tuple(self.threads) if self._item_is_thread else None
        operation = _operation(form)
        if not operation or instruction.writes != instruction.operands[:1]:
            return None
        tables = []
        for source, spec in zip(instruction.sources, form.sources, strict=False):
            if not (table := self._operand(source, spec.type, depth)):
                return None
            tables.append(table)
        type = result_type(instruction)
        fits = type.kind in _INTEGERS and type.bits == instruction.writes[0].type.bits
        return tuple(map(operation, *tables)) if fits and form.least <= len(instruction.operands) else None


def _operation(form: Form) -> Callable[..., int] | None:
    words, keyword = form.words, form.rule.keyword
    if form.operation in ("mul", "mad"):
        dropped = form.type.bits * (words["half"] == "hi")
        return lambda x, y, z=0: (x * y >> dropped) + z
    if form.operation == "setp" and len(form.sources) == 2:
        return getattr(operator, _RELATIONS.get(words["cmp"], words["cmp"]), None)
    if keyword == "hide":
        return operator.pos
    if keyword == "bfe":
        return lambda x, start, length: _field(x, start & 0xFF, length & 0xFF, form.type.signed)
    return _OPERATIONS.get(keyword) if form.operation or set(words) == {"type"} else None


def _field(number: int, start: int, length: int, signed: bool) -> int:
    sign = signed << length >> 1
    return ((number >> start) + sign & low_bits(length)) - sign
