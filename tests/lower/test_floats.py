"""Float instructions against exact arithmetic, with operands in registers and as constants."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

import ptxlate
from tests.lower.exact import FORMATS, Format
from tests.lower.kernels import lowered, run

F16, BF16, F32, F64 = FORMATS.values()
ROUNDINGS = ["rn", "rz", "rm", "rp"]
ROWS = 12
REGISTERS = {16: "%h", 32: "%r", 64: "%d"}
OPERATIONS = {
    "add": operator.add,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
}

on_both_families = pytest.mark.parametrize(
    "arch", ["gfx1100", pytest.param("gfx942", marks=pytest.mark.slow)]
)


def results(opcode, widths, rows, arch="gfx1100"):
    """What an instruction gives for each row of sources. `widths` starts with the destination's.

    It runs on loaded values, on constants, on constants that only LLVM can work out, and under a guard.
    """
    target, *sources = (f"{REGISTERS[width]}{index}" for index, width in enumerate(widths))
    instruction = f"{opcode} {target}, {', '.join(sources)};"
    data = np.zeros((len(rows), 8), np.uint64)
    body = ["setp.ne.u32 %p1, %n, 0;"]
    for index, row in enumerate(rows):
        data[index, 4 : 4 + len(row)] = row
        for way in range(4):
            for column, (register, width, bits) in enumerate(zip(sources, widths[1:], row, strict=True)):
                load = f"ld.global.b{width} {register}, [%data+{64 * index + 32 + 8 * column}];"
                constant = f"mov.b{width} {register}, {bits};"
                folded = f"{load} and.b{width} {register}, {register}, 0;"
                folded += f"or.b{width} {register}, {register}, {bits};"
                body.append([load, constant, folded, constant if column else load][way])
            body.append(
                f"@!%p1 {instruction} @%p1 not.b{widths[0]} {target}, {target};" if way == 3 else instruction
            )
            body.append(f"st.global.b{widths[0]} [%data+{64 * index + 8 * way}], {target};")
    got = (
        run("\n".join(body), data.view(np.uint32).ravel(), arch=arch, block=1).view(np.uint64).reshape(-1, 8)
    )
    for way in range(1, 4):
        assert got[:, way].tolist() == got[:, 0].tolist()
    return got[:, 0].tolist()


def width(format):
    return format.sign.bit_length()


def samples(format, count, seed=0):
    """Rows of finite numbers other than zero: near 1, subnormal, or near overflow."""
    rng = random.Random(seed)
    top = (1 << format.exponent) - 2

    def number():
        exponent = rng.choice([0, 1, top, *range(top // 2 - 2, top // 2 + 3)])
        return (
            rng.choice([0, format.sign])
            | exponent << format.fraction
            | rng.randrange(1, 1 << format.fraction)
        )

    return [[number() for _ in range(count)] for _ in range(ROWS)]


@on_both_families
@pytest.mark.parametrize("type", ["f32", "f64"])
@pytest.mark.parametrize(
    ("keyword", "rounding"), [("add", "rm"), ("mul", "rp"), ("fma", "rz"), ("div", "rp")]
)
def test_directed_rounding(keyword, rounding, type, arch):
    format = FORMATS[type]
    rows = samples(format, 3 if keyword == "fma" else 2)
    expected = [format.round(OPERATIONS[keyword](*map(format.value, row)), rounding) for row in rows]
    assert (
        results(f"{keyword}.{rounding}.{type}", [width(format)] * (1 + len(rows[0])), rows, arch) == expected
    )


@pytest.mark.parametrize(
    ("opcode", "rows", "expected"),
    [
        ("mul.rn.ftz.f32", [(1, 0x3F800000), (0x3F800000, 0x80000001), (1, 0x7F000000)], [0, 1 << 31, 0]),
        ("add.ftz.f32", [(5, 1 << 31), (0x00800001, 0x80800000)], [0, 0]),
        (
            "fma.rn.ftz.f32",
            [(1, 0x7F000000, 0), (5, 0x3F800000, 1 << 31), (1 << 23, 0x3F000000, 0)],
            [0, 0, 0],
        ),
        ("max.ftz.f32", [(5, 5), (5, 0xFF800000), (0x80000001, 0x7FC00000)], [0, 0, 1 << 31]),
        ("cvt.rpi.ftz.s32.f32", [(1,), (1 << 23,)], [0, 1]),
        ("rcp.approx.ftz.f32", [(0x7F000000,), (0x00400000,)], [0, 0x7F800000]),
        ("add.rm.f32", [(0, 1 << 31), (0x3F800000, 0xBF800000)], [1 << 31, 1 << 31]),
        ("min.f32", [(0, 1 << 31), (1 << 31, 0), (0x7F800001, 5)], [1 << 31, 1 << 31, 5]),
        ("cvt.sat.f32.f32", [(1 << 31,), (0x7F800001,), (0x7F800000,)], [0, 0, 0x3F800000]),
        ("cvt.rzi.u32.f32", [(0xBF800000,), (0x7FC00000,), (0x4F800000,)], [0, 0, 0xFFFFFFFF]),
        ("cvt.rzi.s16.f32", [(0xFF800000,), (0x47000000,)], [0xFFFF8000, 0x7FFF]),
        # As an H200 does: of two products that round up to the least normal, the smaller is flushed.
        ("mul.rn.ftz.f16x2", [(0x04010400, 0x3BFE3BFF)], [0x04000000]),
        ("min.abs.f32", [(0xC0000000, 0x40400000, 0xBF800000), (0x7FC00000, 5, 0x80000004)], [0x3F800000, 4]),
        ("max.f32", [(1 << 31, 0x7FC00000, 0)], [0]),
    ],
)
def test_edges_that_llvm_folds_by_other_rules(opcode, rows, expected):
    assert results(opcode, [32] * (1 + len(rows[0])), rows) == expected


def test_a_bf16_fma_rounds_once():
    rows = [*samples(BF16, 3), (0x3F88, 0x3F88, 0x0001), (0x3F88, 0x3F98, 0x8001)]
    expected = [BF16.round(OPERATIONS["fma"](*map(BF16.value, row))) for row in rows]
    assert results("fma.rn.bf16", [16] * 4, rows) == expected


def test_a_product_is_rounded_before_it_becomes_a_half():
    body = """ld.global.f32 %f1, [%at]; mul.f32 %f2, %f1, 0fBF7FFFFF; cvt.rn.f16.f32 %r1, %f2;
        st.global.b32 [%at], %r1;"""
    assert run(body, [0, 0x3F801001]).tolist() == [0x8000, 0xBC00]


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("target", "source"), [("f16", "f32"), ("bf16", "f64")])
def test_narrowing(target, source, rounding):
    narrow, wide = FORMATS[target], FORMATS[source]
    ties = [(narrow.value(bits) + narrow.value(bits + 1)) / 2 for (bits,) in samples(narrow, 1)]
    rows = [(wide.round(tie) + index % 3 - 1,) for index, tie in enumerate(ties)]
    expected = [narrow.round(wide.value(bits), rounding) for (bits,) in rows]
    assert results(f"cvt.{rounding}.{target}.{source}", [16, width(wide)], rows) == expected


@pytest.mark.parametrize(
    ("target", "rounding"), [("bf16", "rn"), ("f32", "rm"), ("f64", "rp"), ("f16", "rz")]
)
def test_integers_to_floats(target, rounding):
    format, numbers = FORMATS[target], [-(2**63), 2**63 - 1, -(2**53) - 1, 2**40 + 2**32 + 1, -2049, 7]
    rows = [(number % 2**64,) for number in numbers]
    expected = [format.round(Fraction(number), rounding) for number in numbers]
    assert results(f"cvt.{rounding}.{target}.s64", [width(format), 64], rows) == expected


def test_pairs_of_f32():
    lows, highs = samples(F32, 3, 1), samples(F32, 3, 2)
    rows = [[h << 32 | low for low, h in zip(*pair, strict=True)] for pair in zip(lows, highs, strict=True)]
    low, high = (
        [F32.round(OPERATIONS["fma"](*map(F32.value, r)), "rm") for r in half] for half in (lows, highs)
    )
    assert results("fma.rm.f32x2", [64] * 4, rows) == [h << 32 | x for x, h in zip(low, high, strict=True)]


@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_mixed_precision(type):
    half = FORMATS[type]
    rows = [(a, b, c) for (a, b), (c,) in zip(samples(half, 2), samples(F32, 1, 3), strict=True)]
    expected = [F32.round(half.value(a) * half.value(b) + F32.value(c), "rp") for a, b, c in rows]
    assert results(f"fma.rp.f32.{type}", [32, 16, 16, 32], rows) == expected


@pytest.mark.parametrize("name", ["e2m1", "e2m3", "e3m2"])
def test_every_code_of_a_small_float(name):
    format = Format(int(name[1]), int(name[3]))
    shift, largest = 4 if name == "e2m1" else 8, format.sign - 1
    values = [format.value(code) for code in range(format.sign + 1)]
    between = [(values[code] + values[code + 1]) / 2 for code in range(largest)]
    inputs = [F32.round(x) + step for x in (*values[1:-1], *between, Fraction(100)) for step in (-1, 0, 1)]
    body = f"""ld.global.b32 %r1, [%at]; neg.f32 %r2, %r1; cvt.rn.satfinite.{name}x2.f32 %h1, %r1, %r2;
        cvt.rn.f16x2.{name}x2 %r3, %h1; st.global.b16 [%at], %h1;
        shr.u32 %r3, %r3, 16; st.global.b16 [%at+2], %r3;"""
    codes = [format.round(F32.value(bits), limit=largest) for bits in inputs]
    expected = [F16.round(values[code]) << 16 | code << shift | format.sign | code for code in codes]
    nan = F16.round(values[largest]) << 16 | largest << shift | largest
    assert run(body, [*inputs, 0xFFC00000]).tolist() == [*expected, nan]


@pytest.mark.parametrize(("rounding", "direction"), [("rz", math.floor), ("rp", math.ceil)])
def test_scale_factors(rounding, direction):
    inputs = [0x00400000, 0x00400001, 0x00800000, 0x3F800000, 0xBF800001, 0x3FFFFFFF, 0x7F7FFFFF]
    codes = [min(direction(math.log2(abs(F32.value(bits)))) + 127, 254) for bits in inputs]
    rows = [(bits, 0x7FC00000) for bits in inputs]
    assert results(f"cvt.{rounding}.satfinite.ue8m0x2.f32", [16, 32, 32], rows) == [
        c << 8 | 255 for c in codes
    ]
    expected = [BF16.round(Fraction(2) ** (code - 127)) << 16 | 0x7FFF for code in codes]
    assert results("cvt.rn.bf16x2.ue8m0x2", [32, 16], [(code << 8 | 255,) for code in codes]) == expected


def test_a_single_precision_constant_in_a_double_is_padded_as_by_ptxas():
    body = "mov.f64 %d1, 0f3FC00000; st.global.f64 [%data], %d1;"
    assert run(body, [1, 1], block=1).tolist() == [0x3FC00000, 0]


@pytest.mark.parametrize(
    ("instruction", "message"),
    [
        ("cvt.f32.s32 %f1, %r1", "needs one of .*rn"),
        ("cvt.rn.s32.f32 %r1, %f1", "does not go with"),
        ("fma.f32 %f1, %f1, %f1, %f1", "needs one of .*rn"),
        ("add.ftz.f64 %d1, %d1, %d1", "does not go with"),
        ("setp.lt.b32 %p1, %r1, %r1", "does not go with"),
        ("cvt.rs.f16x2.f32 %r1, %f1, %f1, %r1", "stochastic rounding"),
        ("vadd4.u32.u32.u32 %r1, %r1.h10, %r1, %r1", "needs a selector such as .b3210"),
        ("vadd.u32.u32.u32 %r1.b1, %r1, %r1", "takes a fourth operand"),
        ("vmad.s32.s32.s32 %r1, -%r1, %r1, -%r1", "only one of these"),
    ],
)
def test_forms_that_ptx_lacks_are_errors(instruction, message):
    with pytest.raises(ptxlate.PtxlateError, match=message):
        lowered(instruction + ";")
