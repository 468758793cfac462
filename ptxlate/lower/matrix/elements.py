"""Exact changes of an element's format, on a whole register at a time."""

from __future__ import annotations

from ptxlate.lower.builder import Builder, Value, real

_SIGNS, _MAGNITUDES, _ONES = 0x80808080, 0x7F7F7F7F, 0x01010101
_PAIR, _HALVES = "<2 x i16>", "<2 x half>"
_SPREADS = (0x010C000C, 0x030C020C)  # v_perm_b32 selectors: two bytes, each to the top of a half
# The bits above the sign in its byte, of the exponent, and of the mantissa.
_SMALL_FLOATS = {"e4m3": (0, 4, 3), "e3m2": (2, 3, 2), "e2m3": (2, 2, 3), "e2m1": (2, 2, 1)}
FNUZ_SCALE = 2.0  # an e4m3 value over what the same bits mean as FNUZ


def truncate_tf32(b: Builder, word: Value) -> Value:
    return b.and_(word, 0xFFFFE000)


def widen(b: Builder, word: Value, element: str) -> list[Value]:
    """Four small floats as two words of f16."""
    pairs = [b.intrinsic("amdgcn.perm", "i32", word, word, spread) for spread in _SPREADS]
    return pairs if element == "e5m2" else [_rebias(b, pair, element) for pair in pairs]


def _rebias(b: Builder, pair: Value, element: str) -> Value:
    """Line the fields up with f16's, subnormals too, and multiply by the difference in bias."""
    padding, exponent, mantissa = _SMALL_FLOATS[element]
    magnitude = (1 << exponent + mantissa) - 1 << 10 - mantissa
    bits = b.bitcast(pair, _PAIR)
    bits = b.and_(b.ashr(b.shl(bits, padding) if padding else bits, 5 - exponent), 0x8000 | magnitude)
    if element == "e4m3":  # a magnitude of all ones is NaN, and carries into the exponent's top bit
        bits = b.or_(bits, b.and_(b.add(bits, 1 << 10 - mantissa), 0x4000))
    scale = real(_HALVES, 2.0 ** (16 - (1 << exponent - 1)))
    return b.bitcast(b.binary("fmul", b.bitcast(bits, _HALVES), scale), "i32")


def e4m3_as_fnuz(b: Builder, word: Value) -> Value:
    """Half of each value. Only two codes change: -0 becomes 0, and NaN takes the code of -0."""
    magnitudes = b.and_(word, _MAGNITUDES)
    signs = b.and_(word, b.add(magnitudes, _MAGNITUDES))  # in the top bits; gone where the magnitude is 0
    nans = b.and_(b.add(magnitudes, _ONES), _SIGNS)
    return b.or_(b.and_(signs, _SIGNS), b.add(magnitudes, b.lshr(nans, 7)))
