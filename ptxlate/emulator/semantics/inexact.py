"""The errors of hardware's arithmetic, which strict mode reproduces."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.semantics.rounding import bits, flush, fma, wide
from ptxlate.emulator.waves import FloatMode

_ULPS = {2: 0.51, 4: 1.0, 8: 2.0**29}  # the manuals' accuracy of v_rcp and its like, by size in bytes
_ABSENT = -1024  # the exponent of a term that is zero
_SMALLEST_EXPONENTS = {"f16": -14, "bf16": -126}


def roughly(function: Callable[[Array], Array], seed: int, value: Array) -> Array:
    """Nearly as far from the true result as the manuals allow, on a side that seed and input choose.

    A result that the type holds exactly stays so, as in the manuals' examples.
    """
    exact = function(wide(value))
    nearest = exact.astype(value.dtype)
    # Nothing wider than f64 shows whether that is exact, so there a short significand stands for it.
    is_exact = bits(exact) & (1 << 29) - 1 == 0 if value.itemsize == 8 else nearest == exact
    info = np.finfo(value.dtype)
    ulp = np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant)
    mixed = (bits(value).astype(np.uint64) ^ np.uint64(seed * 0x9E3779B1 % 2**64)) * np.uint64(
        0xD6E8FEB86659FD93
    )
    side = np.where(mixed >> 63, 0.999, -0.999)
    result = (exact + side * (_ULPS[value.itemsize] - 0.5) * ulp).astype(value.dtype)
    return np.where(is_exact | ~np.isfinite(nearest) | (nearest == 0) | np.isinf(result), nearest, result)


def rough_reciprocal(seed: int, value: Array) -> Array:
    """Of v_rcp_f32 the manuals also promise that one Newton-Raphson step gives the nearest value."""
    estimate, nearest = roughly(np.reciprocal, seed, value), 1 / value
    error = fma(FloatMode(), -value, estimate, np.ones_like(value))
    return np.where(fma(FloatMode(), error, estimate, estimate) == nearest, estimate, nearest)


def _exponent(value: Array) -> Array:
    return np.where(value == 0, _ABSENT, np.frexp(value)[1] - 1)


def truncating_dot(a0: Array, b0: Array, a1: Array, b1: Array, c: Array, element: str, result: str) -> Array:
    """RDNA3's a0 * b0 + a1 * b1 + c, on f64 arrays, as measured in ROCm/rocm-systems issue 12056.

    The three terms are cut to one grid, 24 bits below the larger sum of two factors' exponents or 26
    below the largest term. A term of the other sign than c is then negated by inverting its bits, so it
    counts one step too much, even if it is zero.
    """
    if element == "bf16":
        a0, b0, a1, b1 = (wide(flush(factor.astype(np.float32))) for factor in (a0, b0, a1, b1))
    c = wide(flush(c.astype(np.float32)))
    terms, least = (a0 * b0, a1 * b1, c), _SMALLEST_EXPONENTS[element]
    first, second = (
        np.where(a * b == 0, _ABSENT, np.maximum(_exponent(a), least) + np.maximum(_exponent(b), least))
        for a, b in ((a0, b0), (a1, b1))
    )
    largest = _exponent(np.maximum(np.maximum(abs(terms[0]), abs(terms[1])), abs(c)))
    top = np.maximum(largest, least) if result == "f16" else largest
    grid = np.maximum(np.maximum(first, second) - 24, top - 26)
    steps = 0
    for term in terms:
        size = np.floor(np.ldexp(abs(term), -grid))
        steps = steps + np.where(np.signbit(term) == np.signbit(c), size, -size - 1)
    total = np.ldexp(np.where(np.signbit(c), -1, 1) * steps, grid) * (largest > _ABSENT)
    plain = terms[0] + terms[1] + c
    total = np.where(np.isfinite(plain), total + 0, plain)
    if result == "f16":
        return wide(total.astype(np.float16))
    single = flush(total.astype(np.float32)) + 0
    return wide((bits(single) & 0xFFFF0000).view(np.float32) if result == "bf16" else single)
