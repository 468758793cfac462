"""Sparse products, MFMA's blocks and broadcasts, and clamping.

As in test_matrix.py, the layouts are the formulas of AMD's matrix instruction calculator.
"""

import numpy as np
import pytest

from ptxlate.emulator.semantics.matrix import shape_of
from ptxlate.errors import PtxlateError
from ptxlate.verifier import verify
from tests.emulator.disassembly import disagreements
from tests.emulator.support import Gpu, clang
from tests.emulator.test_matrix import SUMS, encoded, in_registers

pytestmark = pytest.mark.tools

KERNEL = """
#include "common.h"
typedef float float32 __attribute__((ext_vector_type(32)));
KERNEL product(global {0} *as, global {1} *bs, global {2} *cs, global int *indices) {{
    {0} a = as[ID];
    {1} b = bs[ID];
    {2} c = cs[ID];
    int index = indices[ID];
    cs[ID] = __builtin_amdgcn_{3};
}}
"""


def in_runs(rows, length):
    return lambda i, k: (rows * (k // length) + i, k % length)


def rdna4_halves(i, k):
    return 16 * (k // 8 % 2) + i, 8 * (k // 16) + k % 8


SWMMAC, SIGNED_BY_UNSIGNED = "_w32(a, b, c, index)", "_w32(true, a, false, b, c, index, false)"
# The instruction, where B lies, the C types, the arguments, and the first bit of the indices.
SPARSE = [
    ("swmmac_f32_16x16x32_f16", rdna4_halves, "half8 half16 float8", SWMMAC, 0),
    (
        "swmmac_f32_16x16x32_bf16",
        rdna4_halves,
        "short8 short16 float8",
        SWMMAC.replace("index", "index >> 16"),
        16,
    ),
    ("swmmac_f16_16x16x32_f16", rdna4_halves, "half8 half16 half8", SWMMAC, 0),
    ("swmmac_f32_16x16x32_fp8_bf8", in_runs(16, 16), "int2 int4 float8", SWMMAC, 0),
    ("swmmac_i32_16x16x32_iu8", in_runs(16, 16), "int2 int4 int8", SIGNED_BY_UNSIGNED, 0),
    ("swmmac_i32_16x16x32_iu4", in_runs(16, 16), "int int2 int8", SIGNED_BY_UNSIGNED, 0),
    ("swmmac_i32_16x16x64_iu4", in_runs(16, 32), "int2 int4 int8", SIGNED_BY_UNSIGNED, 0),
    ("smfmac_f32_16x16x32_f16", in_runs(16, 8), "half4 half8 float4", "(a, b, c, index, 0, 3)", 24),
    ("smfmac_f32_32x32x16_bf16", in_runs(32, 8), "short4 short8 float16", "(a, b, c, index, 1, 3)", 0),
    ("smfmac_i32_32x32x32_i8", in_runs(32, 16), "int2 int4 int16", "(a, b, c, index, 0, 1)", 16),
    ("smfmac_f32_16x16x64_bf8_fp8", in_runs(16, 16), "int2 int4 float4", "(a, b, c, index, 0, 0)", 0),
]


def launch(arch, types, call, a, b, c, indices=None):
    code = clang(KERNEL.format(*types.split(), call), arch)
    gpu = Gpu(arch, code)
    counts = gpu.run(
        "product", 1, gpu.lanes, a, b, c, np.zeros(64, np.uint32) if indices is None else indices
    )
    assert (counts.matrix, disagreements(code)[0], verify(code)) == (1, [], [])
    return c


@pytest.mark.parametrize(
    ("name", "layout", "types", "arguments", "first_bit"), SPARSE, ids=[s[0] for s in SPARSE]
)
def test_sparse_products(name, layout, types, arguments, first_bit):
    arch, shape, rng = (
        "gfx1201" if "swmmac" in name else "gfx942",
        shape_of(f"v_{name}"),
        np.random.default_rng(1),
    )
    kept = rng.permuted(np.tile([True, True, False, False], (1, shape.m, shape.k // 4, 1)), axis=-1)
    kept = kept.reshape(1, shape.m, shape.k)
    a, b = rng.integers(-7, 8, kept.shape) * kept, rng.integers(0, 8, kept.shape)
    c = rng.integers(-7, 8, (1, shape.m, shape.m))
    held = in_registers(kept, layout)[0]
    packed = in_registers(a, layout)[0][held].reshape(len(held), -1)
    places = np.nonzero(held)[1].reshape(packed.shape) % 4
    indices = (places << first_bit + 2 * np.arange(places.shape[1])).sum(1).astype(np.uint32)
    sums = SUMS["rdna4" if arch == "gfx1201" else f"{shape.m}x{shape.m}"]
    before, after = (encoded(in_registers(m, sums), shape.result, arch) for m in (c, a @ b.mT + c))
    inputs = encoded(packed, shape.left, arch), encoded(in_registers(b, layout), shape.right, arch)
    assert (launch(arch, types, name + arguments, *inputs, before, indices) == after).all()


def test_sparse_indices_must_rise():
    name, _, types, arguments, _ = SPARSE[0]
    ones, indices = np.ones((32, 16), np.float16), np.full(32, 0x4444, np.uint32)
    indices[5] = 0x4414
    with pytest.raises(PtxlateError, match=r"sparse indices.*\n.*thread \(5,"):
        launch("gfx1201", types, name + arguments, ones, ones, np.zeros((32, 8), np.float32), indices)


BLOCK_SUMS = {
    32: lambda block, i, j: (32 * (i // 4) % 64 + j, 16 * block + 4 * (i // 8) + i % 4),
    16: lambda block, i, j: (16 * (i // 4) + j, 4 * block + i % 4),
    4: lambda block, i, j: (4 * block + j, i),
}


@pytest.mark.parametrize(
    ("m", "controls", "block_of_a", "block_of_b"),
    [
        (32, "0, 0, 0", [0, 1], [0, 1]),
        (32, "1, 1, 0", [1, 1], [0, 1]),
        (32, "0, 0, 1", [0, 1], [0, 0]),
        (16, "1, 0, 3", [0, 1, 0, 1], [1, 2, 3, 0]),
        (16, "2, 3, 6", [3, 3, 3, 3], [2, 2, 2, 2]),
        (4, "4, 9, 0", [9] * 16, range(16)),
    ],
)
def test_blocks_and_broadcasts(m, controls, block_of_a, block_of_b):
    """A's blocks are chosen by the manual's p_a(l) = l % S + S * ABID, and B's by its table of BLGP."""
    a, b = np.random.default_rng(1).integers(-7, 8, (2, 64 // m, m, 4)).astype(np.float16)
    products, expected = a[block_of_a] @ b[list(block_of_b)].mT, np.zeros((64, m), np.float32)
    expected[BLOCK_SUMS[m](*np.indices(products.shape))] = products
    types, call = f"half4 half4 float{m}", f"mfma_f32_{m}x{m}x4f16(a, b, c, {controls})"
    assert (launch("gfx942", types, call, a, b, np.zeros_like(expected)) == expected).all()


@pytest.mark.parametrize(
    ("arch", "operand", "suffix"), [("gfx1100", "int4", ""), ("gfx1201", "int2", "_gfx12")]
)
@pytest.mark.parametrize(("clamp", "expected"), [("true", 2**31 - 1), ("false", -(2**31) + 10)])
def test_wmma_clamps(arch, operand, suffix, clamp, expected):
    ones, c = np.ones((32, 16), np.int8), np.full((32, 8), 2**31 - 6, np.int32)
    call = f"wmma_i32_16x16x16_iu8_w32{suffix}(true, a, true, b, c, {clamp})"
    assert (launch(arch, f"{operand} {operand} int8", call, ones, ones, c) == expected).all()
