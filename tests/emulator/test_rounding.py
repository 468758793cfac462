"""Float arithmetic in every rounding mode, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

from ptxlate.emulator.semantics import rounding
from ptxlate.emulator.semantics.bind import find_binder
from ptxlate.emulator.semantics.minifloats import MINIFLOATS
from ptxlate.emulator.semantics.vector import OPERATIONS
from ptxlate.emulator.waves import DOWN, NEAREST, TOWARD_ZERO, UP, FloatMode
from tests.emulator.support import assert_same, samples

every_mode = pytest.mark.parametrize("mode", [NEAREST, UP, DOWN, TOWARD_ZERO])
every_type = pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def rounded(exact, dtype, mode):
    info, size = np.finfo(dtype), abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    away = mode == (UP if exact > 0 else DOWN)
    size = (round(size / ulp) if mode == NEAREST else -(-size // ulp) if away else size // ulp) * ulp
    if size > Fraction(float(info.max)):
        size = np.inf if away or mode == NEAREST else info.max
    return float(size) if exact > 0 else -float(size)


def reference_fma(a, b, c, dtype, mode):
    if not (np.isfinite(a) and np.isfinite(b)):
        return a * b + c
    if not np.isfinite(c):
        return c
    if exact := Fraction(a) * Fraction(b) + Fraction(c):
        return rounded(exact, dtype, mode)
    signs = {bool(np.signbit(a) != np.signbit(b)), bool(np.signbit(c))}
    return -0.0 if signs == {True} or (len(signs) == 2 and mode == DOWN) else 0.0


def expected_fma(a, b, c, mode):
    rows = zip(*(array.tolist() for array in np.broadcast_arrays(a, b, c)), strict=True)
    return [reference_fma(*row, a.dtype, mode) for row in rows]


@every_mode
@every_type
def test_fma(dtype, mode):
    a, b, c = (samples(dtype, 1200, seed) for seed in range(3))
    c[::4] = -(a * b)[::4]
    assert_same(rounding.fma(FloatMode(mode), a, b, c), expected_fma(a, b, c, mode))


@every_mode
@every_type
def test_add_and_multiply(dtype, mode):
    a, b = samples(dtype, 600, 3), samples(dtype, 600, 4)
    zero = 0.0 if mode == DOWN else -0.0
    assert_same(rounding.add(FloatMode(mode), a, b), expected_fma(a, 1.0, b, mode))
    assert_same(rounding.multiply(FloatMode(mode), a, b), expected_fma(a, b, zero, mode))


@every_mode
@every_type
def test_ldexp(dtype, mode):
    a = samples(dtype, 600, 5)
    a = a[np.isfinite(a) & (a != 0)]
    span = np.finfo(dtype).maxexp
    powers = np.random.default_rng(6).integers(-2 * span, 2 * span, len(a), np.int32)
    pairs = zip(a.tolist(), powers.tolist(), strict=True)
    expected = [rounded(Fraction(value) * Fraction(2) ** power, dtype, mode) for value, power in pairs]
    assert_same(rounding.ldexp(FloatMode(mode), a, powers), expected)


@pytest.mark.parametrize(
    ("dtype", "a", "b", "c"),
    [
        (np.float32, 1 + 2**-12, 1 + 2**-12, 2**-80),
        (np.float32, 2**-75 * (1 + 2**-23), 2**-75 * (1 - 2**-23), 2**-127 + 2**-149),
        (np.float64, 1 + 2**-26, 1 + 2**-27, 2**-200),
    ],
)
def test_fma_does_not_round_twice(dtype, a, b, c):
    a, b, c = (np.array([value], dtype) for value in (a, b, c))
    twice = (a.astype(float) * b + c).astype(dtype)
    assert_same(rounding.fma(FloatMode(), a, b, c), expected_fma(a, b, c, NEAREST))
    assert twice != expected_fma(a, b, c, NEAREST)


@pytest.mark.parametrize(
    ("name", "largest", "smallest"),
    [("e4m3", 448, 2**-9), ("e5m2", 57344, 2**-16), ("e4m3fnuz", 240, 2**-10), ("e5m2fnuz", 57344, 2**-17)],
)
def test_minifloats(name, largest, smallest):
    format = MINIFLOATS[name]
    codes = np.flatnonzero(np.isfinite(format.values))
    assert (format.values[codes].max(), format.values[1]) == (largest, smallest)
    assert (format.encode(format.values[codes], saturate=False) == codes).all()
    ties = np.array([0.5, 1.5, 2.5], np.float32) * smallest
    assert format.encode(ties, saturate=False).tolist() == [0, 2, 2]
    huge = np.array([-4 * largest, np.nan], np.float32)
    assert_same(format.values[format.encode(huge, saturate=True)], [-largest, np.nan])
    assert not np.isfinite(format.values[format.encode(huge, saturate=False)]).any()


def test_only_ieee_mode_lets_a_signalling_nan_win():
    assert find_binder("v_max_f32")
    signalling, one = np.array([0x7F800001], np.uint32).view(np.float32), np.ones(1, np.float32)
    legacy, number = OPERATIONS["v_max_f32"].function, OPERATIONS["v_max_num_f32"].function
    assert legacy(FloatMode(ieee=True), signalling, one).view(np.uint32) == 0x7FC00001
    assert legacy(FloatMode(ieee=False), signalling, one) == number(FloatMode(), signalling, one) == 1


def test_the_first_segments_of_two_over_pi():
    segments = OPERATIONS["v_trig_preop_f64"].function(np.ones(2), np.arange(2, dtype=np.uint32))
    known = Fraction(0xA2F9836E4E441529FC2757D1F534DDC0, 2**128)
    assert 0 <= known - sum(map(Fraction, segments)) < Fraction(1, 2**106)
