"""Rounding in a chosen direction without help from the hardware's rounding mode.

Besides PTX's directions there is "odd": an inexact result gets its last bit set, so that it can be
rounded again to a shorter format without the error of rounding twice.
"""

from __future__ import annotations

from ptxlate.lower.builder import FALSE, Builder, Value, const, i32, real, splat
from ptxlate.lower.floating import floats
from ptxlate.lower.floating.floats import NORMAL, SUBNORMAL

_CANONICAL_NAN = 0x7FFFFFFF


def _redirect(b: Builder, nearest: Value, too_low: Value, too_high: Value, rounding: str) -> Value:
    """Move a result that was rounded to nearest to its neighbour, where `rounding` would have gone there."""
    word = b.as_integer(nearest)
    negative = b.icmp("slt", word, 0)
    if rounding in ("rm", "rp"):
        wrong, step = (too_low, 1) if rounding == "rp" else (too_high, -1)
        moved = b.select(wrong, b.add(word, b.select(negative, const(word.type, -step), step)), word)
    else:
        moved = b.sub(word, b.resize(b.select(negative, too_low, too_high), word.bits))
        if rounding == "odd":
            moved = b.or_(moved, b.resize(b.or_(too_low, too_high), word.bits))
    return b.bitcast(moved, nearest.type)


def narrow(b: Builder, value: Value, type: str, rounding: str) -> Value:
    """A float or a double as a shorter LLVM type."""
    nearest = b.cast("fptrunc", value, type)
    if rounding == "rn":
        return nearest
    back = b.cast("fpext", nearest, value.type)
    return _redirect(b, nearest, b.fcmp("olt", back, value), b.fcmp("ogt", back, value), rounding)


def _goes_outward(b: Builder, negative: Value, rounding: str) -> Value:
    return negative if rounding == "rm" else b.not_(negative)


def shorten(b: Builder, value: Value, dropped: int, rounding: str) -> Value:
    """The bits of an f32 rounded to `dropped` bits fewer. Those last bits hold rubbish."""
    word, ones = b.as_integer(value), (1 << dropped) - 1
    match rounding:
        case "rn":
            bias = b.add(b.and_(b.lshr(word, dropped), 1), ones >> 1)
        case "rna":
            bias = i32(1 << dropped - 1)
        case "rz":
            bias = i32(0)
        case _:
            bias = b.select(_goes_outward(b, b.icmp("slt", word, 0), rounding), i32(ones), 0)
    return b.select(b.fcmp("uno", value, value), _CANONICAL_NAN, b.add(word, bias))


def to_bf16(b: Builder, value: Value, rounding: str, hardware: bool) -> Value:
    """The bits of one f32 as a bf16, or of two as a pair."""
    if hardware and rounding == "rn":
        return b.as_integer(b.cast("fptrunc", value, value.type.replace("float", "bfloat")))
    return floats.truncate_bf16(b, floats.each(b, lambda part: shorten(b, part, 16, rounding), value))


def from_integer(b: Builder, number: Value, signed: bool, type: str, rounding: str) -> Value:
    """An integer as a float or a double."""
    precision = floats.format_of(const(type, 0)).fraction + 1
    if rounding == "rn" or number.bits <= precision:
        return b.cast("sitofp" if signed else "uitofp", number, type)
    size = b.intrinsic("abs", number.type, number, FALSE) if signed else number
    zeros = b.intrinsic("ctlz", number.type, b.or_(size, 1), FALSE)
    excess = b.and_(size, b.lshr(const(number.type, -1 % (1 << number.bits) >> precision), zeros))
    word = b.as_integer(b.cast("uitofp", b.xor(size, excess), type))
    inexact, negative = b.icmp("ne", excess, 0), b.icmp("slt", number, 0) if signed else FALSE
    if rounding == "odd":
        word = b.or_(word, b.resize(inexact, word.bits))
    elif rounding != "rz":
        word = b.add(word, b.resize(b.and_(inexact, _goes_outward(b, negative, rounding)), word.bits))
    return b.bitcast(b.or_(word, b.shl(b.resize(negative, word.bits), word.bits - 1)), type)


def _split(b: Builder, value: Value) -> tuple[Value, Value]:
    both = b.intrinsic("frexp", f"{{ {value.type}, i32 }}", value)
    return b.field(both, 0, value.type), b.field(both, 1, "i32")


def _scale(b: Builder, value: Value, exponent: Value) -> Value:
    return b.intrinsic("ldexp", value.type, value, exponent)


def _by_residue(b: Builder, nearest: Value, residue: Value, operands: list[Value], rounding: str) -> Value:
    """`residue` has the sign of what `nearest` lacks. Zeros, infinities and NaNs give exact results."""
    zero = splat(residue.type, 0)
    for value in operands:
        residue = b.select(floats.is_class(b, value, NORMAL | SUBNORMAL), residue, zero)
    return _redirect(b, nearest, b.fcmp("ogt", residue, zero), b.fcmp("olt", residue, zero), rounding)


def _past_the_tie(b: Builder, quotient: Value, x: Value, y: Value) -> Value:
    """A power of two over a significand of all ones lies just past a tie, and always rounds to odd.

    With the error that AMD allows v_rcp_f64, Newton's steps come up from below and stop at the tie.
    """
    top, bottom = (floats.magnitude(b, _split(b, value)[0]) for value in (x, y))
    hard = b.and_(b.fcmp("oeq", top, real("double", 0.5)), b.fcmp("oeq", bottom, real("double", 1 - 2**-53)))
    odd = b.resize(b.and_(hard, floats.is_class(b, quotient, NORMAL)), 64)
    return b.bitcast(b.or_(b.as_integer(quotient), odd), "double")


def divide(b: Builder, x: Value, y: Value, rounding: str) -> Value:
    """LLVM's division holds only when rounding to nearest, so other directions correct its result."""
    nearest = b.binary("fdiv", x, y)
    if x.type == "double":
        nearest = _past_the_tie(b, nearest, x, y)
    if rounding == "rn":
        return nearest
    # Scaled to about 1, the residue cannot underflow.
    (top, top_exponent), (bottom, bottom_exponent) = _split(b, x), _split(b, y)
    scaled = _scale(b, nearest, b.sub(bottom_exponent, top_exponent))
    residue = floats.fma(b, floats.negate(b, scaled), bottom, top)
    return _by_residue(b, nearest, b.binary("fmul", residue, bottom), [x, y], rounding)


def square_root(b: Builder, x: Value, rounding: str) -> Value:
    # Seeing the root, LLVM would drop a later choice of one particular NaN for negative x.
    nearest = floats.fence(b, b.intrinsic("sqrt", x.type, x))
    if rounding == "rn":
        return nearest
    shift = b.sub(0, b.ashr(_split(b, x)[1], 1))
    scaled = _scale(b, nearest, shift)
    residue = floats.fma(b, floats.negate(b, scaled), scaled, _scale(b, x, b.shl(shift, 1)))
    return _by_residue(b, nearest, residue, [x], rounding)


def clamp_integer(b: Builder, number: Value, signed: bool, bits: int, to_signed: bool) -> Value:
    """Limit a number to the range of an integer of `bits`. It keeps its own width."""
    low, high = -to_signed << bits - 1, (1 << bits - to_signed) - 1
    if signed and low > -1 << number.bits - 1:
        number = b.extreme("smax", number, low)
    if high < (1 << number.bits - signed) - 1:
        number = b.extreme("smin" if signed else "umin", number, high)
    return number
