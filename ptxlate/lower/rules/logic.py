"""Logic and shifts."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value, i32
from ptxlate.lower.op import Op

_BITS = "b16 b32 b64"
_PLAIN = Trait.ALGEBRAIC | Trait.CHEAP


@rule("and.type", "d <- a, b", _PLAIN, type=f"pred {_BITS}")
@rule("or.type", "d <- a, b", _PLAIN, type=f"pred {_BITS}")
@rule("xor.type", "d <- a, b", _PLAIN, type=f"pred {_BITS}")
def bitwise(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return b.binary(op.form.rule.keyword, x, y)


@rule("not.type", "d <- a", _PLAIN, type=f"pred {_BITS}")
def not_(b: Builder, op: Op, x: Value) -> Value:
    return b.not_(x)


@rule("cnot.type", "d <- a", type=_BITS)
def cnot(b: Builder, op: Op, x: Value) -> Value:
    return b.resize(b.icmp("eq", x, 0), x.bits)


def _logical(b: Builder, opcode: str, x: Value, count: Value) -> Value:
    inside = b.icmp("ult", count, x.bits)
    return b.select(inside, b.binary(opcode, x, b.resize(count, x.bits)), 0)


def shift_left(b: Builder, x: Value, count: Value) -> Value:
    """By any unsigned 32-bit count: one past the width gives zero."""
    return _logical(b, "shl", x, count)


def shift_right(b: Builder, x: Value, count: Value, signed: bool) -> Value:
    if signed:
        return b.ashr(x, b.resize(b.extreme("umin", count, x.bits - 1), x.bits))
    return _logical(b, "lshr", x, count)


@rule("shl.type", "d <- a, count:u32", _PLAIN, type=_BITS)
def shl(b: Builder, op: Op, x: Value, count: Value) -> Value:
    return shift_left(b, x, count)


@rule("shr.type", "d <- a, count:u32", _PLAIN, type=f"{_BITS} u16 u32 u64 s16 s32 s64")
def shr(b: Builder, op: Op, x: Value, count: Value) -> Value:
    return shift_right(b, x, count, op.type.signed)


@rule("shf.way.mode.type", "d <- low, high, count", way="l r", mode="clamp wrap", type="b32")
def shf(b: Builder, op: Op, low: Value, high: Value, count: Value) -> Value:
    result = b.intrinsic(f"fsh{op['way']}", "i32", high, low, count)
    if op["mode"] == "wrap":
        return result
    return b.select(b.icmp("ult", count, 32), result, low if op["way"] == "l" else high)


# What AMD GPUs do in one instruction, as formulas over x, y and z.
_Formula: TypeAlias = "str | int | tuple[str, _Formula, _Formula]"
_GATES: tuple[Callable[[Any, Any, Any], _Formula], ...] = (
    lambda x, y, z: ("and", x, y),
    lambda x, y, z: ("or", x, y),
    lambda x, y, z: ("xor", x, y),
    lambda x, y, z: ("xor", x, -1),
    lambda x, y, z: ("xor", ("xor", x, y), -1),
    lambda x, y, z: ("and", ("xor", x, -1), y),
    lambda x, y, z: ("or", ("and", x, y), z),
    lambda x, y, z: ("or", ("or", x, y), z),
    lambda x, y, z: ("xor", ("xor", x, y), z),
    lambda x, y, z: ("or", ("and", x, y), ("and", ("xor", x, -1), z)),
)
_INPUTS = {"a": 0xF0, "b": 0xCC, "c": 0xAA}
_OPERATORS = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def _truth_table(formula: _Formula) -> int:
    if isinstance(formula, tuple):
        return int(_OPERATORS[formula[0]](_truth_table(formula[1]), _truth_table(formula[2])))
    return _INPUTS[formula] if isinstance(formula, str) else formula & 0xFF


@cache
def _formulas(gates: int) -> dict[int, _Formula]:
    """The truth tables whose shortest formula has this many gates."""
    if gates == 0:
        return {table: name for name, table in _INPUTS.items()} | {0: 0, 0xFF: -1}
    known = {table for fewer in range(gates) for table in _formulas(fewer)}
    found: dict[int, _Formula] = {}
    for gate in _GATES:
        for sizes in itertools.product(range(gates), repeat=3):
            if sum(sizes) == gates - 1:
                for parts in itertools.product(*(_formulas(size).items() for size in sizes)):
                    table = _truth_table(gate(*(part[0] for part in parts)))
                    if table not in known and table not in found:
                        found[table] = gate(*(part[1] for part in parts))
                        if len(known) + len(found) == 256:
                            return found
    return found


@rule("lop3.type", "d <- a, b, c, table", type="b32")
def lop3(b: Builder, op: Op, x: Value, y: Value, z: Value, table: Value) -> Value:
    wanted = op.constant(table, op.operands[4], "the truth table") & 0xFF
    inputs = {"a": x, "b": y, "c": z}

    def build(formula: _Formula) -> Value:
        if isinstance(formula, tuple):
            return b.binary(formula[0], build(formula[1]), build(formula[2]))
        return inputs[formula] if isinstance(formula, str) else i32(formula)

    return build(next(found[wanted] for found in map(_formulas, itertools.count()) if wanted in found))


@rule("lop3.combine.type", "d|p:pred <- a, b, c, table, q:pred", combine="and or", type="b32")
def lop3_and_test(
    b: Builder, op: Op, x: Value, y: Value, z: Value, table: Value, q: Value
) -> tuple[Value, Value]:
    result = lop3(b, op, x, y, z, table)
    return result, b.binary(op["combine"], b.icmp("ne", result, 0), q)
