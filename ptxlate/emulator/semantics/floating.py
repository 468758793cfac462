"""The vector ALU's float arithmetic, comparisons and approximations."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.semantics import rounding
from ptxlate.emulator.semantics.inexact import rough_reciprocal, roughly
from ptxlate.emulator.semantics.rounding import bits, flush, wide
from ptxlate.emulator.semantics.vector import Denormals, Function, define
from ptxlate.emulator.waves import FloatMode

_COMPARISONS: dict[str, Function] = {
    "f": lambda a, b: np.zeros(a.shape, bool),
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "lg": lambda a, b: (a < b) | (a > b),
    "ge": operator.ge,
    "o": lambda a, b: (a == a) & (b == b),
}
_NEGATIONS = {"f": "t", "o": "u"}


def _quiet_bit(value: Array) -> int:
    return 1 << int(np.finfo(value.dtype).nmant) - 1


def quiet(value: Array) -> Array:
    """For values that are NaN."""
    return (bits(value) | _quiet_bit(value)).view(value.dtype)


def _is_signalling(value: Array) -> Array:
    return np.isnan(value) & (bits(value) & _quiet_bit(value) == 0)


def _classify(value: Array, classes: Array) -> Array:
    size = np.abs(value)
    distance = (size > 0).astype(np.int8) + (size >= np.finfo(value.dtype).tiny) + np.isinf(value)
    number = np.where(np.signbit(value), 5 - distance, 6 + distance)
    position = np.where(np.isnan(value), ~_is_signalling(value), number)
    return classes >> position.astype(classes.dtype) & 1 != 0


def _ordered(value: Array) -> Array:
    """Integers in the order of the floats, with -0 below +0."""
    word = value.view(f"i{value.itemsize}")
    return word ^ (word >> 8 * value.itemsize - 1 & np.iinfo(word.dtype).max)


def extreme(a: Array, b: Array, largest: bool, nans: str) -> Array:
    """The larger or smaller. `nans` says which NaNs beat a number: "none", "signalling" or "all"."""
    chosen: Array = np.where((_ordered(a) > _ordered(b)) == largest, a, b)
    a_nan, b_nan = np.isnan(a), np.isnan(b)
    if not (a_nan.any() or b_nan.any()):
        return chosen
    if nans == "all":
        chosen = np.where(a_nan, a, np.where(b_nan, b, chosen))
    else:
        chosen = np.where(b_nan, np.where(a_nan, quiet(a), a), np.where(a_nan, b, chosen))
    if nans == "none":
        return chosen
    return np.where(_is_signalling(a), quiet(a), np.where(_is_signalling(b), quiet(b), chosen))


def _define_extremes(
    t: str, smaller: str, larger: str, suffix: str, nans: Callable[[FloatMode], str]
) -> None:
    def low(mode: FloatMode, a: Array, b: Array) -> Array:
        return extreme(a, b, False, nans(mode))

    def high(mode: FloatMode, a: Array, b: Array) -> Array:
        return extreme(a, b, True, nans(mode))

    def median(mode: FloatMode, a: Array, b: Array, c: Array) -> Array:
        top = high(mode, high(mode, a, b), c)
        middle = np.where(top == a, high(mode, b, c), np.where(top == b, high(mode, a, c), high(mode, a, b)))
        return np.where(np.isnan(a) | np.isnan(b) | np.isnan(c), low(mode, low(mode, a, b), c), middle)

    def chain(first: Function, second: Function) -> Function:
        return lambda mode, a, b, c: second(mode, first(mode, a, b), c)

    for name, function in ((smaller, low), (larger, high)):
        define(f"v_{name}{suffix}_{t}", f"{t} = {t} {t}", function, t, "inputs")
    ternary = {
        f"{smaller}3": chain(low, low),
        f"{larger}3": chain(high, high),
        smaller + larger: chain(low, high),
        larger + smaller: chain(high, low),
    } | ({"med3": median} if smaller == "min" else {})
    for name, combined in ternary.items():
        define(f"v_{name}{suffix}_{t}", f"{t} = {t} {t} {t}", combined, t, "inputs")


def _fraction(mode: FloatMode, value: Array) -> Array:
    below_one = np.nextafter(value.dtype.type(1), value.dtype.type(0))
    return np.minimum(rounding.subtract(mode, value, np.floor(value)), below_one)


def _of_turns(value: Array, cosine: bool) -> Array:
    """The sine or cosine of a fraction of a full turn, exact at every quarter."""
    turns = value - np.rint(value)
    size = np.abs(turns)
    if cosine:
        return np.sin(2 * np.pi * (0.25 - size))
    sine = np.sin(2 * np.pi * np.minimum(size, 0.5 - size))
    return np.where(value == 0, value, np.copysign(sine, turns) + 0)


# The manuals promise these only to within an ulp or so. Outside strict mode they are the nearest value.
_APPROXIMATIONS: dict[str, Function] = {
    "rcp": lambda a: 1 / a,
    "rsq": lambda a: 1 / np.sqrt(a),
    "sqrt": np.sqrt,
    "exp": np.exp2,
    "log": np.log2,
    "sin": partial(_of_turns, cosine=False),
    "cos": partial(_of_turns, cosine=True),
}


def _in_f64(function: Function) -> Function:
    return lambda a: function(wide(a)).astype(a.dtype)


def _negated(function: Function) -> Function:
    return lambda a, b: ~function(a, b)


def _unfused(mode: FloatMode, a: Array, b: Array, c: Array) -> Array:
    return rounding.add(mode, flush(rounding.multiply(mode, a, b)), c)


def _define_for_type(t: str) -> None:
    unary, binary, ternary = f"{t} = {t}", f"{t} = {t} {t}", f"{t} = {t} {t} {t}"
    whole = "16" if t == "f16" else "32"
    define(f"v_add_{t}", binary, rounding.add, t)
    define(f"v_sub_{t}", binary, rounding.subtract, t)
    define(f"v_subrev_{t}", binary, lambda mode, a, b: rounding.subtract(mode, b, a), t)
    define(f"v_mul_{t}", binary, rounding.multiply, t)
    for variant in ("", "_legacy") if t == "f16" else ("",):
        define(f"v_fma{variant}_{t}", ternary, rounding.fma, t)
        define(f"v_mad{variant}_{t}", ternary, _unfused, t, "flush")
    define(f"v_ldexp_{t}", f"{t} = {t} i{whole}", rounding.ldexp, t)
    define(f"v_fract_{t}", unary, _fraction, t)
    define(f"v_frexp_mant_{t}", unary, lambda a: np.frexp(a)[0])
    define(
        f"v_frexp_exp_i{whole}_{t}",
        f"i{whole} = {t}",
        lambda a: (np.frexp(a)[1] * np.isfinite(a)).astype(f"int{whole}"),
    )
    for name, function in {"trunc": np.trunc, "ceil": np.ceil, "floor": np.floor, "rndne": np.rint}.items():
        define(f"v_{name}_{t}", unary, function)
    for name, approximation in _APPROXIMATIONS.items():
        denormals: Denormals = "flush" if t == "f32" and name not in ("sin", "cos") else "mode"
        rough: Function = rough_reciprocal if (name, t) == ("rcp", "f32") else partial(roughly, approximation)
        define(f"v_{name}_{t}", unary, _in_f64(approximation), None, denormals, rough)
    for name, comparison in _COMPARISONS.items():
        define(f"v_cmp_{name}_{t}", f"mask = {t} {t}", comparison)
        define(f"v_cmp_{_NEGATIONS.get(name, 'n' + name)}_{t}", f"mask = {t} {t}", _negated(comparison))
    define(f"v_cmp_class_{t}", f"mask = {t} u{whole}", _classify, denormals="keep")
    _define_extremes(t, "min", "max", "", lambda mode: "signalling" if mode.ieee else "none")
    _define_extremes(t, "min", "max", "_num", lambda mode: "none")
    _define_extremes(t, "minimum", "maximum", "", lambda mode: "all")


for _type in ("f16", "f32", "f64"):
    _define_for_type(_type)


def _zero_wins(a: Array, b: Array) -> tuple[Array, Array]:
    """Direct3D 9's rule, that zero times anything is +0."""
    zero = (a == 0) | (b == 0)
    return np.where(zero, 0, a), np.where(zero, 0, b)


define("v_mul_dx9_zero_f32", "f32 = f32 f32", lambda m, a, b: rounding.multiply(m, *_zero_wins(a, b)), "f32")
define(
    "v_fma_dx9_zero_f32", "f32 = f32 f32 f32", lambda m, a, b, c: rounding.fma(m, *_zero_wins(a, b), c), "f32"
)

_TWO_OVER_PI_BITS = 1201


@cache
def _two_over_pi() -> int:
    """Its first bits after the point, from Machin's formula."""
    one = 1 << _TWO_OVER_PI_BITS + 64

    def arctan_of_reciprocal(x: int) -> int:
        terms = range(1, _TWO_OVER_PI_BITS, 2)
        return sum((one // x**n // n) * (1 if n % 4 == 1 else -1) for n in terms)

    return (2 * one << _TWO_OVER_PI_BITS) // (16 * arctan_of_reciprocal(5) - 4 * arctan_of_reciprocal(239))


@cache
def _segment_of_two_over_pi(exponent: int, segment: int) -> float:
    skipped = 53 * segment + max(0, exponent - 1077)
    significand = (_two_over_pi() << skipped + 53 >> _TWO_OVER_PI_BITS) % (1 << 53)
    scale = -53 - skipped + (128 if exponent >= 1968 else 0)
    lost = max(0, -1074 - scale)
    return float(np.ldexp(float(significand >> lost), scale + lost))


def _trig_preop(value: Array, segment: Array) -> Array:
    look_up = np.frompyfunc(_segment_of_two_over_pi, 2, 1)
    return np.asarray(look_up(bits(value) >> 52 & 2047, segment & 31), np.float64)


define("v_trig_preop_f64", "f64 = f64 u32", _trig_preop)
