"""Correctly rounded float arithmetic in all four directions, from NumPy's round-to-nearest.

f16 and f32 results are computed in f64 and rounded to odd, which keeps enough to round them once more
without error. f64 has nothing wider, so its rare cases use Python's exact integers.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.waves import DOWN, NEAREST, TOWARD_ZERO, UP, FloatMode

_SPLITTER = 2.0**27 + 1
_SAFE = 2.0**450  # products of numbers between this and its reciprocal split without over- or underflow
_BELOW_F32_HALF_ULP = (1 << 28) - 1  # of an f64's significand


def bits(value: Array) -> Array:
    return value.view(f"u{value.itemsize}")


def flush(value: Array) -> Array:
    """Denormals become zeros of the same sign."""
    return np.where(np.abs(value) < np.finfo(value.dtype).tiny, value * 0, value)


def wide(value: Array) -> Array:
    return value.astype(np.float64)


def narrow(mode: FloatMode, value: Array, dtype: Any) -> Array:
    """Rounds f64 values, which are exact or rounded to odd."""
    result = value.astype(dtype)
    if mode.rounding != NEAREST:
        if mode.rounding == TOWARD_ZERO:
            wrong, toward = np.abs(result) > np.abs(value), 0.0
        else:
            wrong, toward = (result < value, np.inf) if mode.rounding == UP else (result > value, -np.inf)
        result = np.where(wrong, np.nextafter(result, result.dtype.type(toward)), result)
    if mode.saturate_halves and result.itemsize == 2:
        largest = np.finfo(dtype).max
        result = np.where(np.isfinite(value), np.clip(result, -largest, largest), result)
    return result


def to_bfloat16(value: Array) -> Array:
    """The bits of f32 values rounded to nearest."""
    word = bits(value)
    rounded = word + 0x7FFF + (word >> 16 & 1) >> 16
    return np.where(np.isnan(value), word >> 16 | 0x40, rounded).astype(np.uint16)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The rounded sum, and exactly what rounding lost."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _sum_to_odd(a: Array, b: Array) -> Array:
    total, error = _two_sum(a, b)
    inexact = np.abs(error) > 0
    too_large = inexact & (np.signbit(error) != np.signbit(total))
    return (total.view(np.int64) - too_large | inexact).view(np.float64)


def _rounded_sum(mode: FloatMode, a: Array, b: Array, dtype: Any) -> Array:
    total = _sum_to_odd(a, b)
    if mode.rounding == DOWN:
        total = np.where(total == 0, -(-a - b), total)
    return narrow(mode, total, dtype)


def _is_plain(mode: FloatMode) -> bool:
    return mode.rounding == NEAREST and not mode.saturate_halves


def add(mode: FloatMode, a: Array, b: Array) -> Array:
    return a + b if _is_plain(mode) else fma(mode, a, np.ones_like(a), b)


def subtract(mode: FloatMode, a: Array, b: Array) -> Array:
    return a - b if _is_plain(mode) else add(mode, a, -b)


def multiply(mode: FloatMode, a: Array, b: Array) -> Array:
    if _is_plain(mode):
        return a * b
    return fma(mode, a, b, np.full_like(a, 0.0 if mode.rounding == DOWN else -0.0))


def fma(mode: FloatMode, a: Array, b: Array, c: Array, scale: Array | None = None) -> Array:
    """(a * b + c) * 2^scale, rounded once."""
    if a.itemsize == 8:
        return _fma_f64(mode, a, b, c, scale)
    product, addend = wide(a) * wide(b), wide(c)
    if scale is not None:
        product, addend = np.ldexp(product, scale), np.ldexp(addend, scale)
    if _is_plain(mode):
        total = product + addend
        result = total.astype(a.dtype)
        # Rounding twice errs only if the first is inexact, and lands just between two results.
        tie = (total.view(np.int64) & _BELOW_F32_HALF_ULP == 0) & (total != result)
        if not (tie.any() and (tie & ((total - product != addend) | (total - addend != product))).any()):
            return result
    return _rounded_sum(mode, product, addend, a.dtype)


def _halves(value: Array) -> tuple[Array, Array]:
    scaled = value * _SPLITTER
    high = scaled - (scaled - value)
    return high, value - high


def _is_moderate(value: Array, limit: float) -> Array:
    size = np.abs(value)
    return (size < limit) & (size > 1 / limit)


def _fma_f64(mode: FloatMode, a: Array, b: Array, c: Array, scale: Array | None) -> Array:
    """Boldo and Melquiond's emulation by rounding to odd, where it holds."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    lost = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    total, error = _two_sum(c, product)
    result = total + _sum_to_odd(error, lost)
    settled = _is_moderate(a, _SAFE) & _is_moderate(b, _SAFE) & (_is_moderate(c, _SAFE**2) | (c == 0))
    settled &= mode.rounding == NEAREST
    if scale is not None:
        settled = settled & (scale == 0)
    if settled.all():
        return result
    a, b, c, scale, result = np.broadcast_arrays(a, b, c, 0 if scale is None else scale, result)
    finite_factors = np.isfinite(a) & np.isfinite(b)
    result = np.where(settled, result, np.where(finite_factors & ~np.isfinite(c), c + 0, product + c))
    only_adds_zero = ((a == 0) | (b == 0)) & (scale == 0) & (mode.rounding != DOWN)
    exact = ~settled & ~only_adds_zero & finite_factors & np.isfinite(c)
    columns = (operand[exact].tolist() for operand in (a, b, c, scale))
    result[exact] = [_exact_fma(mode.rounding, *row) for row in zip(*columns, strict=True)]
    return result


def _exact_fma(rounding: int, a: float, b: float, c: float, scale: int) -> float:
    (p, p_unit), (q, q_unit), (r, r_unit) = (x.as_integer_ratio() for x in (a, b, c))
    numerator = p * q * r_unit + r * p_unit * q_unit
    if numerator == 0:
        product = math.copysign(0.0, a) * math.copysign(1.0, b) if c == 0 else -c
        return -(-product - c) if rounding == DOWN else product + c
    return _round_exactly(rounding, numerator, scale + 1 - (p_unit * q_unit * r_unit).bit_length())


def _round_exactly(rounding: int, significand: int, exponent: int) -> float:
    """The f64 for significand * 2^exponent."""
    sign, size = (-1.0 if significand < 0 else 1.0), abs(significand)
    away = rounding == (DOWN if significand < 0 else UP)
    excess = max(size.bit_length() - 53, -1074 - exponent)
    if excess > 0:
        size, rest = divmod(size, 1 << excess)
        exponent += excess
        size += rest + (size & 1) > 1 << excess - 1 if rounding == NEAREST else away and rest > 0
    if size.bit_length() + exponent > 1024:
        return sign * (math.inf if away or rounding == NEAREST else sys.float_info.max)
    return sign * math.ldexp(size, exponent)


def ldexp(mode: FloatMode, value: Array, exponent: Array) -> Array:
    if value.itemsize < 8:
        return narrow(mode, np.ldexp(wide(value) * 1, np.clip(exponent, -400, 400)), value.dtype)
    exponent = np.clip(exponent, -2200, 2200)
    if mode.rounding == NEAREST:
        return np.ldexp(value, exponent)
    zero = np.full_like(value, 0.0 if mode.rounding == DOWN else -0.0)
    return fma(mode, value, np.ones_like(value), zero, exponent)
