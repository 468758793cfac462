"""Integer arithmetic."""

from __future__ import annotations

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.addresses import add_address
from ptxlate.lower.builder import FALSE, Builder, Value, const, vector_of
from ptxlate.lower.dot import dot4
from ptxlate.lower.op import Op

INTEGERS = "u16 u32 u64 s16 s32 s64"
_PACKED = "u16x2 s16x2"
_WORDS = "u32 s32"
_PLAIN = Trait.ALGEBRAIC | Trait.CHEAP


def _sign(op: Op) -> str:
    return op["type"][0]


@rule("add.type", "d <- a~, b~", _PLAIN, type=INTEGERS)
def add(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return add_address(op, x, y, op.type)


@rule("add.type", "d <- a, b", Trait.CHEAP, type=_PACKED)
def add_packed(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return b.add(x, y)


@rule("sub.type", "d <- a~, b~", _PLAIN, type=INTEGERS)
def sub(b: Builder, op: Op, x: Value, y: Value) -> Value:
    if x.is_pointer and y.const is not None:
        return add_address(op, x, const(op.type.ir, -y.const), op.type)
    return b.sub(b.bitcast(x, op.type.ir), b.bitcast(y, op.type.ir))


@rule("add.sat.type", "d <- a, b", Trait.CHEAP, type="s32")
@rule("sub.sat.type", "d <- a, b", Trait.CHEAP, type="s32")
def saturating(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return b.intrinsic(f"s{op.form.rule.keyword}.sat", "i32", x, y)


def product(b: Builder, half: str, x: Value, y: Value, signed: bool) -> Value:
    """The "lo" or "hi" half of a product, or all of it for "wide"."""
    if half == "lo":
        return b.mul(x, y)
    bits = x.bits
    whole = b.mul(b.resize(x, 2 * bits, signed), b.resize(y, 2 * bits, signed))
    return whole if half == "wide" else b.resize(b.lshr(whole, bits), bits)


@rule("mul.half.type", "d <- a, b", _PLAIN, half="lo hi", type=INTEGERS)
@rule("mul.half.type", "d:wide <- a, b", _PLAIN, half="wide", type="u16 u32 s16 s32")
def mul(b: Builder, op: Op, x: Value, y: Value) -> Value:
    return product(b, op["half"], x, y, op.type.signed)


@rule("mad.half.type", "d <- a, b, c~", _PLAIN, half="lo hi", type=INTEGERS)
@rule("mad.half.type", "d:wide <- a, b, c:wide~", _PLAIN, half="wide", type="u16 u32 s16 s32")
def mad(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    type = op.type.wide if op["half"] == "wide" else op.type
    return add_address(op, product(b, op["half"], x, y, op.type.signed), z, type)


@rule("mad.hi.sat.type", "d <- a, b, c", Trait.CHEAP, type="s32")
def mad_saturating(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    return b.intrinsic("sadd.sat", "i32", product(b, "hi", x, y, True), z)


@rule("mul24.half.type", "d <- a, b", half="lo hi", type=_WORDS)
def mul24(b: Builder, op: Op, x: Value, y: Value) -> Value:
    signed = op.type.signed
    x, y = (b.resize(b.resize(value, 24), 32, signed) for value in (x, y))
    return b.mul(x, y) if op["half"] == "lo" else b.resize(b.lshr(product(b, "wide", x, y, signed), 16), 32)


@rule("mad24.half.type", "d <- a, b, c", half="lo hi", type=_WORDS)
@rule("mad24.half.sat.type", "d <- a, b, c", half="hi", type="s32")
def mad24(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    part = mul24(b, op, x, y)
    return b.intrinsic("sadd.sat", "i32", part, z) if "sat" in op else b.add(part, z)


@rule("sad.type", "d <- a, b, c", type=INTEGERS)
def sad(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    return b.add(b.sub(b.extreme(f"{_sign(op)}max", x, y), b.extreme(f"{_sign(op)}min", x, y)), z)


@rule("div.type", "d <- a, b", Trait.ALGEBRAIC | Trait.USES_FLOATS, type=INTEGERS)
@rule("rem.type", "d <- a, b", Trait.USES_FLOATS, type=INTEGERS)
def divide(b: Builder, op: Op, x: Value, y: Value) -> Value:
    """To LLVM, division by zero and overflow are undefined behaviour; to PTX, only an unspecified result."""
    keyword, signed = op.form.rule.keyword, op.type.signed
    if y.signed_const not in (None, 0, -1):
        return b.binary(_sign(op) + keyword, x, y)
    if not signed:
        return b.binary(f"u{keyword}", x, b.extreme("umax", y, 1))
    size = b.binary(f"u{keyword}", absolute(b, op, x), b.extreme("umax", absolute(b, op, y), 1))
    negative = b.ashr(b.xor(x, y) if keyword == "div" else x, x.bits - 1)
    return b.sub(b.xor(size, negative), negative)


@rule("abs.type", "d <- a", Trait.CHEAP, type="s16 s32 s64")
def absolute(b: Builder, op: Op, x: Value) -> Value:
    return b.intrinsic("abs", x.type, x, FALSE)


@rule("neg.type", "d <- a", Trait.CHEAP, type="s16 s32 s64")
def neg(b: Builder, op: Op, x: Value) -> Value:
    return b.sub(0, x)


@rule("min.type", "d <- a, b", Trait.CHEAP, type=f"{INTEGERS} {_PACKED}")
@rule("max.type", "d <- a, b", Trait.CHEAP, type=f"{INTEGERS} {_PACKED}")
@rule("min.relu.type", "d <- a, b", Trait.CHEAP, type="s32 s16x2")
@rule("max.relu.type", "d <- a, b", Trait.CHEAP, type="s32 s16x2")
def extreme(b: Builder, op: Op, x: Value, y: Value) -> Value:
    result = b.extreme(_sign(op) + op.form.rule.keyword, x, y)
    return b.extreme("smax", result, 0) if "relu" in op else result


def _parts(b: Builder, word: Value, bits: int, type: str) -> list[Value]:
    return [
        b.resize(part, 32, type == "s32")
        for part in b.unpack(b.bitcast(word, vector_of(32 // bits, f"i{bits}")))
    ]


@rule("dp4a.atype.btype", "d:u32 <- a:atype, b:btype, c:u32", atype=_WORDS, btype=_WORDS)
def dp4a(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    return dot4(b, op, x, op["atype"] == "s32", y, op["btype"] == "s32", z)


@rule("dp2a.half.atype.btype", "d:u32 <- a:atype, b:btype, c:u32", half="lo hi", atype=_WORDS, btype=_WORDS)
def dp2a(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    bytes = _parts(b, y, 8, op["btype"])[2 if op["half"] == "hi" else 0 :]
    for first, second in zip(_parts(b, x, 16, op["atype"]), bytes, strict=False):
        z = b.add(z, b.mul(first, second))
    return z
