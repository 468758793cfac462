"""Bit counts and bit fields."""

from __future__ import annotations

from ptxlate.isa.forms import rule
from ptxlate.lower.builder import FALSE, Builder, Value, const, i32
from ptxlate.lower.op import Op
from ptxlate.lower.rules.logic import shift_left, shift_right

_BITS = "b32 b64"
_NUMBERS = "u32 u64 s32 s64"


def _low_bits(b: Builder, type: str, count: Value) -> Value:
    return b.not_(shift_left(b, const(type, -1), count))


@rule("popc.type", "d:u32 <- a", type=_BITS)
def popc(b: Builder, op: Op, x: Value) -> Value:
    return b.resize(b.intrinsic("ctpop", x.type, x), 32)


@rule("clz.type", "d:u32 <- a", type=_BITS)
def clz(b: Builder, op: Op, x: Value) -> Value:
    return b.resize(b.intrinsic("ctlz", x.type, x, FALSE), 32)


@rule("brev.type", "d <- a", type=_BITS)
def brev(b: Builder, op: Op, x: Value) -> Value:
    return b.intrinsic("bitreverse", x.type, x)


@rule("bfind{.shiftamt}.type", "d:u32 <- a", type=_NUMBERS)
def bfind(b: Builder, op: Op, x: Value) -> Value:
    if op.type.signed:
        x = b.xor(x, b.ashr(x, x.bits - 1))
    zeros = clz(b, op, x)
    return b.select(b.icmp("eq", x, 0), -1, zeros) if "shiftamt" in op else b.sub(x.bits - 1, zeros)


@rule("fns.type", "d <- mask, base, offset", type="b32")
def fns(b: Builder, op: Op, mask: Value, base: Value, offset: Value) -> Value:
    base = b.and_(base, 31)
    down = b.icmp("slt", offset, 0)
    start = b.select(down, b.xor(base, 31), base)
    bits = b.and_(
        b.select(down, brev(b, op, mask), mask), b.shl(b.select(b.icmp("eq", offset, 0), i32(1), -1), start)
    )
    wanted = b.extreme("umax", b.intrinsic("abs", "i32", offset, FALSE), 1)
    position = i32(0)  # the most low bits that hold fewer than `wanted` ones
    for step in (16, 8, 4, 2, 1):
        further = b.or_(position, step)
        position = b.select(
            b.icmp("ult", popc(b, op, b.and_(bits, b.not_(b.shl(-1, further)))), wanted), further, position
        )
    return b.select(
        b.icmp("ult", popc(b, op, bits), wanted), -1, b.select(down, b.xor(position, 31), position)
    )


def _extend(b: Builder, x: Value, length: Value, signed: bool) -> Value:
    """The low `length` bits of x, extended."""
    if not signed:
        return b.and_(x, _low_bits(b, x.type, length))
    spare = b.sub(x.bits, b.extreme("umin", length, x.bits))
    return shift_right(b, shift_left(b, x, spare), spare, True)


@rule("bfe.type", "d <- a, position:u32, length:u32", type=_NUMBERS)
def bfe(b: Builder, op: Op, x: Value, position: Value, length: Value) -> Value:
    signed = op.type.signed
    return _extend(b, shift_right(b, x, b.and_(position, 0xFF), signed), b.and_(length, 0xFF), signed)


@rule("bfi.type", "d <- a, b, position:u32, length:u32", type=_BITS)
def bfi(b: Builder, op: Op, x: Value, into: Value, position: Value, length: Value) -> Value:
    position = b.and_(position, 0xFF)
    mask = shift_left(b, _low_bits(b, x.type, b.and_(length, 0xFF)), position)
    return b.or_(b.and_(shift_left(b, x, position), mask), b.and_(into, b.not_(mask)))


def _wrapped(b: Builder, op: Op, count: Value) -> Value:
    return b.and_(count, 31) if op["mode"] == "wrap" else count


@rule("szext.mode.type", "d <- a, length:u32", mode="clamp wrap", type="u32 s32")
def szext(b: Builder, op: Op, x: Value, length: Value) -> Value:
    return _extend(b, x, _wrapped(b, op, length), op.type.signed)


@rule("bmsk.mode.type", "d <- position, length", mode="clamp wrap", type="b32")
def bmsk(b: Builder, op: Op, position: Value, length: Value) -> Value:
    return shift_left(b, _low_bits(b, "i32", _wrapped(b, op, length)), _wrapped(b, op, position))
