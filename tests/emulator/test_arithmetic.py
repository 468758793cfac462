"""C expressions that clang builds give NumPy's results, in vector and in scalar registers."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.emulator.disassembly import disagreements
from tests.emulator.support import FAMILIES, SIBLINGS, Gpu, assert_same, clang, samples

pytestmark = pytest.mark.tools

TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
TYPES |= {"long": "i8", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"}
INTEGERS, FLOATS = list(TYPES)[:8], list(TYPES)[8:]
COUNT = 512


def exactly(function):
    """Applies a function of Python ints, and wraps its results."""

    def apply(*arrays):
        rows = zip(*(array.tolist() for array in arrays), strict=True)
        return np.array([function(arrays[0].dtype, *row) % 2**64 for row in rows], np.uint64)

    return apply


def saturated(dtype, value):
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


def quotient(dtype, a, b, c):
    return math.trunc(Fraction(a, b)) if b not in (0, -1) else 0


def unsigned(dtype, value):
    return value % 256**dtype.itemsize


def width(array):
    return 8 * array.itemsize


INTEGER_CASES = {
    "a * b + c": lambda a, b, c: a * b + c,
    "a - b - 77": lambda a, b, c: a - b - 77,
    "(a & b) | (~a & c)": lambda a, b, c: a & b | ~a & c,
    "a >> (b & (BITS - 1))": lambda a, b, c: a >> (b & width(a) - 1),
    "((U)a << (b & (BITS - 1))) ^ c": lambda a, b, c: a << (b & width(a) - 1) ^ c,
    "a < b ? c : a": lambda a, b, c: np.where(a < b, c, a),
    "__builtin_elementwise_max(__builtin_elementwise_min(a, b), c)": lambda a, b, c: np.maximum(
        np.minimum(a, b), c
    ),
    "b == 0 || b + (T)1 == 0 && (T)-1 < 0 ? 0 : a / b": exactly(quotient),
    "__builtin_elementwise_add_sat(a, b)": exactly(lambda t, a, b, c: saturated(t, a + b)),
    "__builtin_elementwise_sub_sat(a, b)": exactly(lambda t, a, b, c: saturated(t, a - b)),
    "(__int128)a * b >> BITS": exactly(lambda t, a, b, c: a * b >> 8 * t.itemsize),
    "__builtin_popcountg((U)a) + b": exactly(lambda t, a, b, c: unsigned(t, a).bit_count() + b),
    "__builtin_clzg((U)a, 99)": exactly(
        lambda t, a, b, c: 8 * t.itemsize - unsigned(t, a).bit_length() if a else 99
    ),
    "__builtin_ctzg((U)a, 99)": exactly(lambda t, a, b, c: (a & -a).bit_length() - 1 if a else 99),
    "__builtin_elementwise_bitreverse(a)": exactly(
        lambda t, a, b, c: int(f"{unsigned(t, a):0{8 * t.itemsize}b}"[::-1], 2)
    ),
    "(T)((float)(a >> 2))": lambda a, b, c: (a >> 2).astype(np.float32),
    "(T)((double)(a >> 2))": lambda a, b, c: (a >> 2).astype(np.float64),
}
FLOAT_CASES = {
    "a + b - c": lambda a, b, c: a + b - c,
    "-a * __builtin_elementwise_abs(b) + 0.5h": lambda a, b, c: -a * abs(b) + 0.5,
    "a / b": lambda a, b, c: a / b,
    "__builtin_elementwise_sqrt(a)": lambda a, b, c: np.sqrt(a),
    "__builtin_elementwise_floor(a) + __builtin_elementwise_rint(b)": lambda a, b, c: (
        np.floor(a) + np.rint(b)
    ),
    "__builtin_elementwise_minnum(a, b) + 0": lambda a, b, c: np.fmin(a, b) + 0,
    "__builtin_elementwise_maximum(a, b) + 0": lambda a, b, c: np.maximum(a, b) + 0,
    "__builtin_elementwise_copysign(a, b)": lambda a, b, c: np.copysign(a, b),
    "!(a >= b) ? a : c": lambda a, b, c: np.where(~(a >= b), a, c),
    "__builtin_isinf(a) + 2 * __builtin_isnan(b)": lambda a, b, c: np.isinf(a) + 2 * np.isnan(b),
    "(half)a": lambda a, b, c: a.astype(np.float16),
    "(float)a": lambda a, b, c: a.astype(np.float32),
}
PAIRED_CASES = {
    "a * b + c.yx": lambda a, b, c: a * b + c.reshape(-1, 2)[:, ::-1].ravel(),
    "a - (T)1": lambda a, b, c: a - 1,
}
CASES = [
    *((type, 1, *case) for type in INTEGERS[2:] for case in INTEGER_CASES.items()),
    *((type, 1, *case) for type in FLOATS for case in FLOAT_CASES.items()),
    *((type, 2, *case) for type in ("uchar", "short", "half", "float") for case in PAIRED_CASES.items()),
]
# With the block's number as the index, operands are the same in all lanes, and clang uses the scalar ALU.
KERNEL = """
#define T {type}
#define U u{unsigned}
#define BITS (8 * sizeof(T))
KERNEL {name}(global T *restrict out, global const T *x, global const T *y, global const T *z) {{
    T a = x[{index}], b = y[{index}], c = z[{index}];
    out[{index}] = {expression};
}}
#undef T
#undef U
"""
SOURCE = '#include "common.h"\n' + "".join(
    KERNEL.format(
        name=f"{index.lower()}_{n}",
        index=index,
        type=type + "2" * (length == 2),
        unsigned=type.removeprefix("u"),
        expression=expression,
    )
    for n, (type, length, expression, _) in enumerate(CASES)
    for index in ("ID", "BLOCK")
)
FLAGS = ("-ffp-contract=off", "-fwrapv", "-cl-fp32-correctly-rounded-divide-sqrt")


@pytest.mark.parametrize("arch", FAMILIES + SIBLINGS)
def test_expressions(arch):
    gpu = Gpu(arch, clang(SOURCE, arch, *FLAGS))
    for n, (type, length, expression, reference) in enumerate(CASES):
        inputs = [samples(TYPES[type], COUNT, 3 * n + seed) for seed in range(3)]
        if expression.endswith("? 0 : a / b") and type[0] == "u":
            inputs[1] >>= 1
        with np.errstate(all="ignore"):
            expected = reference(*inputs)
        for kernel, grid, block in ((f"id_{n}", 4, COUNT // 4 // length), (f"block_{n}", 48 // length, 1)):
            out = np.zeros(grid * block * length, TYPES[type])
            gpu.run(kernel, grid, block, out, *inputs)
            try:
                assert_same(out, expected[: len(out)])
            except AssertionError as error:
                pytest.fail(f"{kernel}, {type} {expression}: {error}")


@pytest.mark.parametrize("arch", FAMILIES + SIBLINGS)
def test_decoder_agrees_with_objdump(arch):
    wrong, compared = disagreements(clang(SOURCE, arch, *FLAGS))
    assert wrong == []
    assert compared > 1000
