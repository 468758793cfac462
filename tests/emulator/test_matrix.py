"""WMMA and MFMA, built by clang from its builtins, multiply matrices laid out as AMD documents.

The layouts here are the formulas that AMD's matrix instruction calculator prints (its option -d),
as (lane, position in the lane's registers). They owe nothing to the emulator's tables.
"""

from typing import NamedTuple

import numpy as np
import pytest

from ptxlate.emulator.semantics.layouts import accumulator_layout, input_layout, places
from ptxlate.emulator.semantics.matrix import shape_of
from ptxlate.errors import PtxlateError
from tests.emulator.disassembly import disagreements
from tests.emulator.support import Gpu, clang

INPUTS = {
    "rdna3": lambda i, k: (i, k),
    "rdna4 16-bit": lambda i, k: (16 * (k // 4 % 2) + i, 4 * (k // 8) + k % 4),
    "16 rows by 1": lambda i, k: (16 * k + i, 0 * k),
    "16 rows by 2": lambda i, k: (16 * (k // 2) + i, k % 2),
    "16 rows by 4": lambda i, k: (16 * (k // 4) + i, k % 4),
    "16 rows by 8": lambda i, k: (16 * (k // 8) + i, k % 8),
    "16 rows by 16": lambda i, k: (16 * (k // 16) + i, k % 16),
    "32 rows by 4": lambda i, k: (32 * (k // 4) + i, k % 4),
    "32 rows by 8": lambda i, k: (32 * (k // 8) + i, k % 8),
}
SUMS = {
    "rdna3": lambda i, j: (16 * i % 32 + j, i // 2),
    "rdna4": lambda i, j: (16 * (i // 8) + j, i % 8),
    "16x16": lambda i, j: (16 * (i // 4) + j, i % 4),
    "32x32": lambda i, j: (32 * (i // 4) % 64 + j, 4 * (i // 8) + i % 4),
    "f64": lambda i, j: (16 * (i % 4) + j, i // 4),
}
BITS = {"f16": 16, "bf16": 16, "f32": 32, "xf32": 32, "i32": 32, "f64": 64, "iu4": 4}


class Case(NamedTuple):
    arch: str
    mnemonic: str
    inputs: str
    sums: str
    operand: str  # C types
    result: str
    call: str


def wmma3(name, operand, result, arguments="a, b, c"):
    return Case(
        "gfx1100", f"v_wmma_{name}", "rdna3", "rdna3", operand, result, f"wmma_{name}_w32({arguments})"
    )


def wmma4(name, inputs, operand, result, arguments="a, b, c"):
    call = f"wmma_{name}_w32_gfx12({arguments})"
    return Case("gfx1201", f"v_wmma_{name}", inputs, "rdna4", operand, result, call)


def mfma(arch, name, builtin, inputs, sums, operand, result):
    return Case(
        arch, f"v_mfma_{name}", inputs, sums, operand, result, f"mfma_{builtin or name}(a, b, c, 0, 0, 0)"
    )


SIGNED_BY_UNSIGNED = "true, a, false, b, c, false"
CASES = [
    wmma3("f32_16x16x16_f16", "half16", "float8"),
    wmma3("f32_16x16x16_bf16", "short16", "float8"),
    wmma3("f16_16x16x16_f16", "half16", "half16", "a, b, c, true"),
    wmma3("bf16_16x16x16_bf16", "short16", "short16", "a, b, c, true"),
    wmma3("i32_16x16x16_iu8", "int4", "int8", SIGNED_BY_UNSIGNED),
    wmma3("i32_16x16x16_iu4", "int2", "int8", SIGNED_BY_UNSIGNED),
    wmma4("f32_16x16x16_f16", "rdna4 16-bit", "half8", "float8"),
    wmma4("f32_16x16x16_bf16", "rdna4 16-bit", "short8", "float8"),
    wmma4("f16_16x16x16_f16", "rdna4 16-bit", "half8", "half8"),
    wmma4("i32_16x16x16_iu8", "16 rows by 8", "int2", "int8", SIGNED_BY_UNSIGNED),
    wmma4("i32_16x16x32_iu4", "16 rows by 16", "int2", "int8", SIGNED_BY_UNSIGNED),
    wmma4("f32_16x16x16_fp8_bf8", "16 rows by 8", "int2", "float8"),
    mfma("gfx942", "f32_16x16x16_f16", "f32_16x16x16f16", "16 rows by 4", "16x16", "half4", "float4"),
    mfma("gfx942", "f32_32x32x8_f16", "f32_32x32x8f16", "32 rows by 4", "32x32", "half4", "float16"),
    mfma("gfx942", "f32_16x16x16_bf16", "f32_16x16x16bf16_1k", "16 rows by 4", "16x16", "short4", "float4"),
    mfma("gfx942", "f32_16x16x4_f32", "f32_16x16x4f32", "16 rows by 1", "16x16", "float", "float4"),
    mfma("gfx942", "f32_16x16x8_xf32", None, "16 rows by 2", "16x16", "float2", "float4"),
    mfma("gfx942", "f64_16x16x4_f64", "f64_16x16x4f64", "16 rows by 1", "f64", "double", "double4"),
    mfma("gfx942", "i32_16x16x32_i8", None, "16 rows by 8", "16x16", "long", "int4"),
    mfma("gfx942", "f32_16x16x32_fp8_fp8", None, "16 rows by 8", "16x16", "long", "float4"),
    mfma("gfx942", "f32_32x32x16_bf8_fp8", None, "32 rows by 8", "32x32", "long", "float16"),
    mfma("gfx90a", "i32_16x16x16i8", None, "16 rows by 4", "16x16", "int", "int4"),
    mfma("gfx90a", "f32_16x16x16bf16_1k", None, "16 rows by 4", "16x16", "short4", "float4"),
    mfma("gfx950", "f32_16x16x32_f16", None, "16 rows by 8", "16x16", "half8", "float4"),
    mfma("gfx950", "f32_16x16x32_fp8_bf8", None, "16 rows by 8", "16x16", "long", "float4"),
]
KERNEL = """
KERNEL product{n}(global {operand} *as, global {operand} *bs, global {result} *cs) {{
    {operand} a = as[ID], b = bs[ID];
    {result} c = cs[ID];
    cs[ID] = __builtin_amdgcn_{call};
}}
"""
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.arch} {case.mnemonic}")


def build(arch):
    kernels = [KERNEL.format(n=n, **case._asdict()) for n, case in enumerate(CASES) if case.arch == arch]
    return clang('#include "common.h"\n' + "".join(kernels), arch)


def encoded(values, type, arch):
    """For whole numbers from -7 to 7, which every format holds exactly."""
    if type in ("fp8", "bf8"):
        fraction_bits, bias = (3, 7) if type == "fp8" else (2, 15)
        fraction, exponent = np.frexp(abs(values))
        code = (exponent - 2 + bias + (arch == "gfx942") + 2 * fraction) * 2**fraction_bits
        return np.where(values == 0, 0, code + 128 * (values < 0)).astype(np.uint8)
    if type == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    if type == "iu4":
        return (values[..., ::2] & 15 | (values[..., 1::2] & 15) << 4).astype(np.uint8)
    return values.astype(f"{'i' if type[0] == 'i' else 'f'}{BITS.get(type, 8) // 8}")


def in_registers(matrices, formula):
    lanes, positions = formula(*np.indices(matrices.shape[1:]))
    registers = np.zeros((len(matrices), lanes.max() + 1, positions.max() + 1), matrices.dtype)
    registers[:, lanes, positions] = matrices
    return registers


def operands(case):
    """A, B, C and the expected D for two waves, as their registers hold them."""
    shape, rng = shape_of(case.mnemonic), np.random.default_rng(1)
    largest = 3 if shape.result == "bf16" else 7
    a = rng.integers(-largest, largest + 1, (2, shape.m, shape.k))
    b = rng.integers(0 if shape.right.startswith("iu") else -largest, largest + 1, a.shape)
    c = rng.integers(-7, 8, (2, shape.m, shape.m))
    copies = 2 if case.inputs == "rdna3" else 1
    inputs = [
        np.tile(encoded(in_registers(matrix, INPUTS[case.inputs]), type, case.arch), (1, copies, 1))
        for matrix, type in ((a, shape.left), (b, shape.right))
    ]
    sums = [encoded(in_registers(m, SUMS[case.sums]), shape.result, case.arch) for m in (c, a @ b.mT + c)]
    if case.sums == "rdna3" and BITS[shape.result] == 16:
        sums = [np.stack((np.ones_like(upper), upper), -1) for upper in sums]
    return *inputs, *sums


@every_case
def test_layouts_agree_with_amds_formulas(case):
    shape = shape_of(case.mnemonic)
    family = {"gfx1100": "rdna3", "gfx1201": "rdna4"}.get(case.arch, "cdna")
    for layout, indices, formula, columns in (
        (
            input_layout(family, shape.m, shape.k, 1, BITS.get(shape.left, 8)),
            "bik",
            INPUTS[case.inputs],
            shape.k,
        ),
        (accumulator_layout(family, shape.m, 1, BITS[shape.result]), "bij", SUMS[case.sums], shape.m),
    ):
        lanes, positions = formula(*np.indices((shape.m, columns)))
        assert (places(layout, indices)[0] == lanes * layout.elements + positions).all()


@pytest.mark.tools
@every_case
def test_products(case):
    gpu = Gpu(case.arch, build(case.arch))
    a, b, c, expected = operands(case)
    counts = gpu.run(f"product{CASES.index(case)}", 1, 2 * gpu.lanes, a, b, c)
    assert counts.by_mnemonic[case.mnemonic] == counts.matrix == 2
    upper_halves = (..., 1) if c.ndim == 4 else ...
    assert (c[upper_halves] == expected[upper_halves]).all()


@pytest.mark.tools
def test_rdna3_wants_its_inputs_twice():
    a, b, c, _ = operands(CASES[0])
    b[1, 20, 3] += 1
    with pytest.raises(PtxlateError, match=r"copy of matrix B.*\n.*thread \(52,"):
        Gpu("gfx1100", build("gfx1100")).run("product0", 1, 64, a, b, c)


@pytest.mark.tools
@pytest.mark.parametrize("arch", sorted({case.arch for case in CASES}))
def test_decoder_agrees_with_objdump(arch):
    assert disagreements(build(arch))[0] == []
