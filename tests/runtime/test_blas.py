"""BLAS on every device, against results recorded from cuBLAS."""

import numpy as np
import pytest

from tests.runtime.blas_cases import CASES, RECORDED
from tests.runtime.test_device import refused


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_of_cublas(device, name):
    with np.load(RECORDED) as recorded:
        expected = recorded[name]
    got = CASES[name](device).to_numpy()
    if name.startswith("trsm"):  # the only routine here whose result depends on the order of its sums
        tolerance = 64 * np.finfo(expected.dtype).eps
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"transa": "X"}, "transa must be 'N' or 'T' or 'C', not 'X'"),
        ({"m": -1}, "m must be from 0"),
        ({"lda": 3}, "lda must be from 4"),
        ({"transb": "T", "n": 5}, "ldb must be from 5"),
        ({"ldc": 5}, "C spans 76 bytes, but its buffer has 64"),
        ({"b_type": "f16"}, "cannot be ('f32', 'f16', 'f32', 'f32'); expected f16, f16, f16, f16; "),
        ({"alpha": 1j}, "alpha must be a number that fits f32"),
        ({"beta": 1e39}, "beta must be a number that fits f32"),
        ({"a": None}, "A: expected a device buffer or an array, not NoneType"),
    ],
)
def test_wrong_arguments(device, change, cause):
    arguments = {"transa": "N", "transb": "N", "m": 4, "n": 4, "k": 4, "alpha": 1, "beta": 0}
    for name in "abc":
        arguments |= {name: device.zeros(16, np.float32), f"{name}_type": "f32", f"ld{name}": 4}
    with refused(cause):
        device.blas.gemm_ex(**arguments | change, compute_type="f32")


def test_the_emulator_takes_numpy_arrays(emulator):
    a, b = np.arange(6, dtype=np.float32).reshape(2, 3), np.arange(12, dtype=np.float32).reshape(3, 4)
    c = np.empty((2, 4), np.float32)
    emulator.blas.sgemm("N", "N", 4, 2, 3, 1, b, 4, a, 3, 0, c, 4)
    assert np.array_equal(c, a @ b)
