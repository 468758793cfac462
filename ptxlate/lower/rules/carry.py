"""Extended-precision integer arithmetic."""

from __future__ import annotations

from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import PRED
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.floating.floats import fence
from ptxlate.lower.op import Op
from ptxlate.lower.rules.integer import product

_TYPES = "u32 s32 u64 s64"
# Analyses do not follow the flag, so what reads it counts as varying.
_READS_CARRY = Trait.VARYING


def _chain(b: Builder, op: Op, operation: str, x: Value, y: Value) -> Value:
    """NVIDIA subtracts by adding the complement, so after a subtraction the flag means "no borrow"."""

    def step(first: Value, second: Value) -> tuple[Value, Value]:
        both = b.intrinsic(f"u{operation}.with.overflow", f"{{ {x.type}, i1 }}", first, second)
        return b.field(both, 0, x.type), b.field(both, 1, "i1")

    def flag(value: Value) -> Value:
        return b.not_(value) if operation == "sub" else value

    if "cc" in op:  # LLVM merges an earlier sum into the addition of a carry, which spoils the carry out
        x, y = (term if term.const is not None else fence(b, term) for term in (x, y))
    result, overflow = step(x, y)
    if op.form.rule.keyword.endswith("c"):
        result, again = step(result, b.resize(flag(op.read(op.function.carry, PRED)), x.bits))
        overflow = b.or_(overflow, again)
    if "cc" in op:
        op.write(op.function.carry, PRED, flag(overflow))
    return result


@rule("add.cc.type", "d <- a, b", type=_TYPES)
@rule("addc{.cc}.type", "d <- a, b", _READS_CARRY, type=_TYPES)
def add(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return _chain(b, op, "add", x, y)


@rule("sub.cc.type", "d <- a, b", type=_TYPES)
@rule("subc{.cc}.type", "d <- a, b", _READS_CARRY, type=_TYPES)
def sub(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return _chain(b, op, "sub", x, y)


@rule("mad.half.cc.type", "d <- a, b, c", half="lo hi", type=_TYPES)
@rule("madc.half{.cc}.type", "d <- a, b, c", _READS_CARRY, half="lo hi", type=_TYPES)
def mad(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    return _chain(b, op, "add", product(b, op["half"], x, y, op.type.signed), z)
