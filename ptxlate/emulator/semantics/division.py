"""The three instructions that, round a Newton-Raphson iteration, make a correctly rounded division.

The manuals' pseudocode contradicts itself in three places. What stands here is the one reading under
which their own sequence divides correctly: div_fmas undoes the very power that div_scale applied, in
either direction; a huge denominator is scaled down; and div_fixup tests the quotient for overflow.
"""

from __future__ import annotations

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.semantics import rounding
from ptxlate.emulator.semantics.floating import quiet
from ptxlate.emulator.semantics.rounding import bits
from ptxlate.emulator.semantics.vector import define
from ptxlate.emulator.waves import FloatMode

# By size in bytes: the power of two to scale by, the gap in exponents at which a quotient is near
# overflow, and the largest exponent field of a tiny numerator.
_SCALING = {4: (64, 96, 23), 8: (128, 768, 53)}


def _exponent(value: Array) -> Array:
    return (bits(np.abs(value)) >> np.finfo(value.dtype).nmant).astype(np.int32)


def _scale(value: Array, denominator: Array, numerator: Array) -> tuple[Array, Array]:
    power, gap, tiny_numerator = _SCALING[value.itemsize]
    info = np.finfo(value.dtype)
    (n, n_exponent), (d, d_exponent) = np.frexp(np.abs(numerator)), np.frexp(np.abs(denominator))
    tiny_quotient = n_exponent - d_exponent - (n < d) < info.minexp
    huge_denominator = np.abs(denominator) > 1 / info.tiny
    is_denominator, is_numerator = value == denominator, value == numerator
    cases = [  # the first that holds gives the power to scale by, and whether the quotient is then scaled
        (_exponent(numerator) - _exponent(denominator) >= gap, is_denominator * power, True),
        (np.abs(denominator) < info.tiny, power, False),
        (huge_denominator & tiny_quotient, is_denominator * -power, True),
        (huge_denominator, -power, False),
        (tiny_quotient, is_numerator * power, True),
        (_exponent(numerator) <= tiny_numerator, power, False),
    ]
    conditions, powers, flags = (list(column) for column in zip(*cases, strict=True))
    zero = (numerator == 0) | (denominator == 0)
    scaled = np.ldexp(value, np.select(conditions, powers, 0).astype(np.int32))
    return np.where(zero, np.nan, scaled), np.select(conditions, flags, False) & ~zero


def _fma_and_unscale(mode: FloatMode, a: Array, b: Array, c: Array, scaled: Array) -> Array:
    power = _SCALING[a.itemsize][0]
    if not scaled.any():
        return rounding.fma(mode, a, b, c)
    return rounding.fma(mode, a, b, c, (np.where(np.abs(c) >= 2, power, -power) * scaled).astype(np.int32))


def _fix_up(mode: FloatMode, quotient: Array, denominator: Array, numerator: Array) -> Array:
    info = np.finfo(quotient.dtype)
    one = np.where(np.signbit(denominator) != np.signbit(numerator), -1, 1).astype(quotient.dtype)
    result = np.copysign(quotient, one)
    special = ~np.isfinite(denominator) | ~np.isfinite(numerator) | (denominator == 0) | (numerator == 0)
    underflow = _exponent(numerator) - _exponent(denominator) < info.minexp - info.nmant - 1
    for condition, size in ((~np.isfinite(quotient), info.max), (underflow, info.tiny)):
        if (condition & ~special).any():
            result = np.where(condition, rounding.multiply(mode, one * size, np.full_like(one, size)), result)
    result = np.where(special, numerator / denominator, result)
    return np.where(np.isnan(numerator), quiet(numerator), result)


for _t in ("f32", "f64"):
    define(f"v_div_scale_{_t}", f"{_t} carry = {_t} {_t} {_t}", _scale)
    define(f"v_div_fmas_{_t}", f"{_t} = {_t} {_t} {_t} mask", _fma_and_unscale, _t, "results")
for _name in ("f16", "legacy_f16", "f32", "f64"):
    _t = _name[-3:]
    define(f"v_div_fixup_{_name}", f"{_t} = {_t} {_t} {_t}", _fix_up, _t)
