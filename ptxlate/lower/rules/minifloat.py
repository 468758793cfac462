"""Conversions to and from pairs of floats of 8 bits and fewer."""

from __future__ import annotations

from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import FALSE, Builder, Value, const, real, splat
from ptxlate.lower.floating import floats
from ptxlate.lower.floating.floats import FORMATS, Format
from ptxlate.lower.op import Op

_F16, _F32 = FORMATS["f16"], FORMATS["f32"]
# Each format, its largest number, and AMD's name for it. Only the 8-bit ones have NaNs.
_MINIFLOATS = {
    "e4m3x2": (Format(4, 3), 448.0, "fp8"),
    "e5m2x2": (Format(5, 2), 57344.0, "bf8"),
    "e2m3x2": (Format(2, 3), 7.5, ""),
    "e3m2x2": (Format(3, 2), 28.0, ""),
    "e2m1x2": (Format(2, 1), 6.0, ""),
}
_NAMES = " ".join(_MINIFLOATS)
_NAN = 0x7F
_SCALE_NAN = 0xFF


def _floats_of(b: Builder, op: Op, values: tuple[Value, ...]) -> list[Value]:
    """The sources as two floats, the one for the lower half first."""
    if len(values) == 2:
        return [values[1], values[0]]
    parts = b.unpack(floats.operand(b, values[0], op.type))
    return [b.cast("fpext", part, "float") if part.type == "half" else part for part in parts]


def _join(b: Builder, op: Op, low: Value, high: Value) -> Value:
    bits = TYPES[op["dtype"]].bits
    return b.resize(b.or_(b.shl(high, bits // 2), low), bits)


def _encode(b: Builder, x: Value, format: Format, largest: float, has_nan: bool) -> Value:
    """Adding a power of two whose last place is the result's has the hardware do the rounding."""
    dropped, rebias = _F32.fraction - format.fraction, _F32.bias - format.bias
    size = b.intrinsic("minimumnum", "float", floats.magnitude(b, x), real("float", largest))
    binade = b.extreme("umax", b.and_(b.as_integer(size), _F32.infinity), rebias + 1 << _F32.fraction)
    anchor = b.add(binade, dropped << _F32.fraction)
    steps = b.and_(b.as_integer(b.binary("fadd", size, b.bitcast(anchor, "float"))), 0xFF)
    code = b.add(b.sub(b.lshr(binade, dropped), rebias + 1 << format.fraction), steps)
    signed = b.or_(code, b.and_(b.ashr(b.as_integer(x), 31), format.sign))
    return b.select(b.fcmp("uno", x, x), const("i32", _NAN) if has_nan else code, signed)


@rule("cvt.rn.satfinite{.relu}.dtype.type", "d:dtype+ <- a+, b+", Trait.CONVERTS, dtype=_NAMES, type="f32")
@rule(
    "cvt.rn.satfinite{.relu}.dtype.type", "d:dtype+ <- a+", Trait.CONVERTS, dtype=_NAMES, type="f16x2 bf16x2"
)
def to_minifloats(b: Builder, op: Op, *values: Value) -> Value:
    format, largest, native = _MINIFLOATS[op["dtype"]]
    parts = [floats.relu(b, part) if "relu" in op else part for part in _floats_of(b, op, values)]
    if not (native and op.has_feature("fp8_ocp")):
        return _join(b, op, *(_encode(b, part, format, largest, bool(native)) for part in parts))

    def limited(x: Value) -> Value:
        below = b.intrinsic("minimumnum", "float", x, real("float", largest))
        return b.intrinsic("maximumnum", "float", below, real("float", -largest))

    codes = b.intrinsic(f"amdgcn.cvt.pk.{native}.f32", "i32", *map(limited, parts), 0, FALSE)
    nans = (b.select(b.fcmp("uno", part, part), const("i32", _NAN), 0) for part in parts)
    return b.or_(b.resize(codes, 16), _join(b, op, *nans))  # a NaN has become the largest number


def _fields(b: Builder, x: Value) -> Value:
    """The two halves of a pair, each in 16 bits."""
    word, width = b.resize(x, 32), x.bits // 2
    spread = b.and_(b.or_(word, b.shl(word, 16 - width)), 0x10001 * ((1 << width) - 1))
    return b.bitcast(spread, "<2 x i16>")


@rule("cvt.rn{.relu}.dtype.type", "d:dtype+ <- a+", Trait.CONVERTS, dtype="f16x2", type=_NAMES)
def from_minifloats(b: Builder, op: Op, x: Value) -> Value:
    format, codes = _MINIFLOATS[op["type"]][0], _fields(b, x)
    if format.exponent == _F16.exponent:
        result = b.bitcast(b.shl(codes, 8), "<2 x half>")
    else:
        size = b.and_(codes, format.sign - 1)
        sign = b.shl(b.and_(codes, format.sign), 15 - format.exponent - format.fraction)
        unscaled = b.bitcast(b.or_(b.shl(size, _F16.fraction - format.fraction), sign), "<2 x half>")
        result = b.binary("fmul", unscaled, real("<2 x half>", 2.0 ** (_F16.bias - format.bias)))
        if format.sign > _NAN:
            result = b.select(b.icmp("eq", size, _NAN), splat(result.type, _F16.sign - 1), result)
    return floats.relu(b, result) if "relu" in op else result


@rule(
    "cvt.rnd{.satfinite}.dtype.type",
    "d:dtype+ <- a+, b+",
    Trait.CONVERTS,
    rnd="rz rp",
    dtype="ue8m0x2",
    type="f32",
)
@rule(
    "cvt.rnd{.satfinite}.dtype.type",
    "d:dtype+ <- a",
    Trait.CONVERTS,
    rnd="rz rp",
    dtype="ue8m0x2",
    type="bf16x2",
)
def to_scales(b: Builder, op: Op, *values: Value) -> Value:
    """A ue8m0 is an f32's exponent, except that 0 stands for 2^-127."""

    def encode(x: Value) -> Value:
        size = b.and_(b.as_integer(x), _F32.sign - 1)
        if op["rnd"] == "rp":
            above_least = b.icmp("ugt", size, 1 << _F32.fraction - 1)
            size = b.select(above_least, b.add(size, (1 << _F32.fraction) - 1), 0)
        code = b.extreme("umin", b.lshr(size, _F32.fraction), _SCALE_NAN - ("satfinite" in op))
        return b.select(b.fcmp("uno", x, x), _SCALE_NAN, code)

    return _join(b, op, *map(encode, _floats_of(b, op, values)))


@rule("cvt.rn.dtype.type", "d:dtype <- a+", Trait.CONVERTS, dtype="bf16x2", type="ue8m0x2")
def from_scales(b: Builder, op: Op, x: Value) -> Value:
    bf16, codes = FORMATS["bf16"], _fields(b, x)
    number = b.extreme("umax", b.shl(codes, bf16.fraction), 1 << bf16.fraction - 1)
    return b.select(b.icmp("eq", codes, _SCALE_NAN), bf16.sign - 1, number)
