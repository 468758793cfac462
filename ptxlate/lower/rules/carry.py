"""Extended-precision integer arithmetic."""

from __future__ import annotations

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.floating.floats import fence
from ptxlate.lower.op import Op
from ptxlate.lower.rules.integer import product

_TYPES = "u32 s32 u64 s64"
_Result = Value | tuple[Value, Value]
_GIVES, _TAKES = Trait.GIVES_CARRY, Trait.TAKES_CARRY


def _chain(b: Builder, op: Op, operation: str, x: Value, y: Value, carry: Value | None) -> _Result:
    """NVIDIA subtracts by adding the complement, so after a subtraction the flag means "no borrow"."""

    def step(first: Value, second: Value) -> tuple[Value, Value]:
        both = b.intrinsic(f"u{operation}.with.overflow", f"{{ {x.type}, i1 }}", first, second)
        return b.field(both, 0, x.type), b.field(both, 1, "i1")

    def flag(value: Value) -> Value:
        return b.not_(value) if operation == "sub" else value

    if "cc" in op:  # LLVM merges an earlier sum into the addition of a carry, which spoils the carry out
        x, y = (term if term.const is not None else fence(b, term) for term in (x, y))
    result, overflow = step(x, y)
    if carry:
        result, again = step(result, b.resize(flag(carry), x.bits))
        overflow = b.or_(overflow, again)
    return (result, flag(overflow)) if "cc" in op else result


@rule("add.cc.type", "d|carry:pred <- a, b", _GIVES, type=_TYPES)
@rule("addc.type", "d <- a, b, carry:pred", _TAKES, type=_TYPES)
@rule("addc.cc.type", "d|carry:pred <- a, b, carry:pred", _TAKES | _GIVES, type=_TYPES)
def add(b: Builder, op: Op, x: Value, y: Value, carry: Value | None = None) -> _Result:
    return _chain(b, op, "add", x, y, carry)


@rule("sub.cc.type", "d|carry:pred <- a, b", _GIVES, type=_TYPES)
@rule("subc.type", "d <- a, b, carry:pred", _TAKES, type=_TYPES)
@rule("subc.cc.type", "d|carry:pred <- a, b, carry:pred", _TAKES | _GIVES, type=_TYPES)
def sub(b: Builder, op: Op, x: Value, y: Value, carry: Value | None = None) -> _Result:
    return _chain(b, op, "sub", x, y, carry)


@rule("mad.half.cc.type", "d|carry:pred <- a, b, c", _GIVES, half="lo hi", type=_TYPES)
@rule("madc.half.type", "d <- a, b, c, carry:pred", _TAKES, half="lo hi", type=_TYPES)
@rule("madc.half.cc.type", "d|carry:pred <- a, b, c, carry:pred", _TAKES | _GIVES, half="lo hi", type=_TYPES)
def mad(b: Builder, op: Op, x: Value, y: Value, z: Value, carry: Value | None = None) -> _Result:
    return _chain(b, op, "add", product(b, op["half"], x, y, op.type.signed), z, carry)
