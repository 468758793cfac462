"""The numbers in case files, and how buffers are compared."""

import math

import numpy as np
import pytest

from ptxlate import PtxlateError
from ptxlate.cases.case import Tolerance
from ptxlate.cases.compare import differences
from ptxlate.cases.elements import ELEMENTS


@pytest.mark.parametrize(
    ("kind", "value", "bits"),
    [
        ("e4m3", 448, 0x7E),
        ("e4m3", -(2.0**-9), 0x81),
        ("e4m3", 17, 0x58),  # a tie, to even
        ("e4m3", 19, 0x5A),
        ("e5m2", -math.inf, 0xFC),
        ("e5m2", 57344, 0x7B),
        ("bf16", -0.0, 0x8000),
        ("bf16", 3.14159, 0x4049),
        ("f16", 65504, 0x7BFF),
        ("s8", -1, 0xFF),
        ("u64", "0xffffffffffffffff", 2**64 - 1),
    ],
)
def test_encoding(kind, value, bits):
    assert ELEMENTS[kind].encode([value]).tolist() == [bits]


@pytest.mark.parametrize(
    ("kind", "value"),
    [("e4m3", 500), ("e4m3", math.inf), ("f16", 1e5), ("u8", -129), ("u8", 1.0), ("u8", "0x100")],
)
def test_what_does_not_fit_is_refused(kind, value):
    with pytest.raises(PtxlateError, match=f"is no {kind}"):
        ELEMENTS[kind].encode([value])


def test_narrow_floats_are_the_top_bits_of_wider_ones():
    for narrow, wide, shift in (("bf16", "f32", 16), ("e5m2", "f16", 8)):
        bits = np.arange(1 << shift).astype(ELEMENTS[narrow].storage)
        widened = bits.astype(ELEMENTS[wide].storage) << shift
        np.testing.assert_array_equal(ELEMENTS[narrow].values(bits), ELEMENTS[wide].values(widened))


@pytest.mark.parametrize(
    ("got", "expected", "tolerance", "agrees"),
    [
        (["0x7fc00001"], ["0xffffffff"], {}, True),
        ([0.0], [-0.0], {}, False),
        ([1e-45], [-1e-45], {"ulp": 2}, True),
        ([1e-45], [-1e-45], {"ulp": 1}, False),
        (["0x7f800001"], [math.inf], {"ulp": 9, "atol": 9}, False),
        ([1.0], [math.inf], {"rtol": 1}, False),
        ([101], [100], {"rtol": 0.005, "atol": 0.5}, True),
        ([101], [100], {"rtol": 0.005}, False),
        ([2, -1], [-1, 2], {"sorted": True}, True),
        ([2, -1], [-1, 2], {}, False),
    ],
)
def test_tolerances(got, expected, tolerance, agrees):
    f32 = ELEMENTS["f32"]
    assert (differences(f32, f32.encode(got), f32.encode(expected), Tolerance(**tolerance)) == []) == agrees
