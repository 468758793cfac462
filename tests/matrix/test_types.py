"""Every type of product against NumPy: in pairs, round a loop, and on each format's edge values."""

from fractions import Fraction

import numpy as np
import pytest

import ptxlate
from tests.matrix import reference
from tests.matrix.reference import GPUS, NUMPY, braces, encode, size_of

ROUNDS = 3
PORTABLE = "gfx942 without matrix cores"
TOO_MANY_FOR_A_WAVE_EACH = 544


def mma_kernel(opcode, sizes, settings):
    """Two products that share A, `ROUNDS` times over. `sizes` has the bytes of A, B and C in a lane."""
    width = 8 if "f64" in opcode else 4
    lines = [".reg .b64 %at; .reg .b32 %i, %lane; .reg .pred %p; and.b32 %lane, %t, 31;"]
    registers = {}
    for name, size in zip("abc", sizes, strict=True):
        registers[name] = [f"%{name}{i}" for i in range(size // width)]
        lines += [f".reg .b{8 * width} %{name}<16>; mad.wide.u32 %at, %lane, {size}, %{name};"]
        lines += [f"ld.global.b{8 * width} {r}, [%at+{width * i}];" for i, r in enumerate(registers[name])]
    lines += ["mov.u32 %i, 0;", 'again: .pragma "nounroll";']
    for b, c in zip(*(np.split(np.array(registers[name]), 2) for name in "bc"), strict=True):
        lines += [f"{opcode} {braces(c)}, {braces(registers['a'])}, {braces(b)}, {braces(c)};"]
    lines += [f"add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {ROUNDS}; @%p bra again;"]
    lines += [f"mad.wide.u32 %at, %t, {sizes[2]}, %d;"]
    lines += [f"st.global.b{8 * width} [%at+{width * i}], {r};" for i, r in enumerate(registers["c"])]
    return reference.kernel("abcd", "\n".join(lines), settings=settings)


def run_mma(arch, opcode, a, b, c):
    """C + ROUNDS A B^T from encoded matrices with 16 columns, and how many matrix instructions ran."""
    rows, k = a.shape
    places = reference.sum_places(rows)
    fragments = (
        a[reference.factor_places(rows, k, a.itemsize)],
        np.hstack([half[reference.factor_places(8, k, b.itemsize)] for half in np.split(b, 2)]),
        np.hstack([half[places] for half in np.hsplit(c, 2)]),
    )
    threads = TOO_MANY_FOR_A_WAVE_EACH if arch == PORTABLE else 32
    source = mma_kernel(opcode, [fragment[0].nbytes for fragment in fragments], f".reqntid {threads}")
    out = np.zeros((threads, fragments[2].shape[1]), c.dtype)
    out, counts = reference.launch(source, arch.split()[0], threads, *fragments, out)
    d = np.zeros_like(c)
    for half, fragment in zip(np.hsplit(d, 2), np.hsplit(out[-32:], 2), strict=True):
        half[places] = fragment
    return d, counts.matrix


def opcode_of(shape, sums, a, b, more=""):
    return f"mma.sync.aligned.{shape}.row.col{more}.{sums}.{a}.{b}.{sums}"


def numbers(rng, type, *shape):
    """Small enough for every sum to be exact, but bytes have their whole range."""
    low, high = {"s8": (-128, 128), "u8": (0, 256)}.get(type, (-2, 3))
    return rng.integers(low, high, shape).astype(np.float64)


FORMS = [
    ("m16n8k16", "f32", "f16", "f16"),
    ("m16n8k8", "f16", "f16", "f16"),
    ("m16n8k16", "f16", "f16", "f16"),
    ("m16n8k8", "f32", "bf16", "bf16"),
    ("m16n8k4", "f32", "tf32", "tf32"),
    ("m16n8k8", "f32", "tf32", "tf32"),
    ("m16n8k16", "f16", "e4m3", "e4m3"),
    ("m16n8k32", "f32", "e5m2", "e4m3"),
    ("m8n8k4", "f64", "f64", "f64"),
    ("m16n8k16", "f64", "f64", "f64"),
    ("m8n8k16", "s32", "u8", "u8"),
    ("m16n8k16", "s32", "s8", "u8"),
    ("m16n8k32", "s32", "u8", "s8"),
]
OTHER_GPUS = [pytest.param(arch, marks=pytest.mark.slow) for arch in ("gfx1151", "gfx90a", "gfx950")]


@pytest.mark.parametrize("arch", [*GPUS, PORTABLE, *OTHER_GPUS])
@pytest.mark.parametrize("form", FORMS, ids=".".join)
def test_pairs_of_products_round_a_loop(arch, form):
    shape, sums, a_type, b_type = form
    rows, _, k = reference.dimensions(shape)
    rng = np.random.default_rng(1)
    a, b, c = numbers(rng, a_type, rows, k), numbers(rng, b_type, 16, k), numbers(rng, sums, rows, 16)
    d, executed = run_mma(arch, opcode_of(*form), encode(a, a_type), encode(b, b_type), encode(c, sums))
    assert np.array_equal(d, c + ROUNDS * a @ b.T)
    lacks_cores = arch == PORTABLE or (arch.startswith("gfx1") and a_type in ("tf32", "f64"))
    assert (executed == 0) == lacks_cores


@pytest.mark.parametrize("arch", [*GPUS, PORTABLE, pytest.param("gfx950", marks=pytest.mark.slow)])
@pytest.mark.parametrize("type", reference.SMALL_FLOATS)
def test_every_code_of_a_small_float(arch, type):
    values = reference.small_float_values(type)
    exponent_bits, mantissa_bits, shift = reference.SMALL_FLOATS[type]
    codes = np.arange(2 << exponent_bits + mantissa_bits) << shift
    finite, special = codes[np.isfinite(values[codes])], codes[~np.isfinite(values[codes])]
    a = np.zeros((16, 32), np.uint8)
    a[:, :16] = np.resize(finite, (16, 16))
    opcode = opcode_of("m16n8k32", "f32", type, type, ".kind::f8f6f4")
    zeros = np.zeros((16, 16), np.float32)
    d, _ = run_mma(arch, opcode, a, encode(np.eye(16, 32), type), zeros)
    assert np.array_equal(d, ROUNDS * values[a[:, :16]])
    if len(special):  # one to a row, as each spoils its whole row
        a = np.zeros((16, 32), np.uint8)
        a[np.arange(len(special)), 5 * np.arange(len(special)) % 32] = special
        d, _ = run_mma(arch, opcode, a, encode(np.ones((16, 32)), type), zeros)
        assert np.array_equal(d[:, 0], values[a].sum(axis=1), equal_nan=True)


@pytest.mark.parametrize("arch", GPUS)
def test_f16_sums_are_rounded_after_every_product(arch):
    a, c = np.eye(16, dtype=np.float16) * np.float16(0.75), np.full((16, 16), 2048, np.float16)
    d, _ = run_mma(arch, opcode_of("m16n8k16", "f16", "f16", "f16"), a, np.ones_like(a), c)
    assert np.array_equal(d, c)


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("rounding", ["rz", "rm", "rp"])
def test_f64_products_round_as_they_say(arch, rounding):
    a = np.zeros((8, 4))
    a[:, 0] = 2.0**-70
    c = np.resize([1.0, -1.0], (8, 16))
    opcode = opcode_of("m8n8k4", "f64", "f64", "f64", f".{rounding}")
    d, _ = run_mma(arch, opcode, a, np.ones((16, 4)), c)
    up = 1 + ROUNDS * Fraction(1, 2**52), -1 + ROUNDS * Fraction(1, 2**53)
    expected = {"rz": (1, up[1]), "rm": (1, -1), "rp": up}[rounding]
    assert np.array_equal(d, np.resize(np.float64(expected), c.shape))


@pytest.mark.parametrize("arch", GPUS)
def test_saturation_applies_to_each_product_of_a_pair(arch):
    a, b = np.full((16, 32), 100, np.int8), np.resize(np.int8([100, -100]), (32, 16)).T.copy()
    c = np.resize(np.int32([2**31 - 500_000, 500_000 - 2**31, 7, 7]), (16, 16))
    d, _ = run_mma(arch, opcode_of("m16n8k32", "s32", "s8", "s8", ".satfinite"), a, b, c)
    assert np.array_equal(d, np.clip(c + ROUNDS * (a.astype(np.int64) @ b.T), -(2**31), 2**31 - 1))


def wmma_kernel(shape, type, sums, layouts):
    """Two steps along k, from memory in which every row or column is 64 elements from the next."""
    m, n, k = reference.dimensions(shape)
    sizes = size_of(type), size_of(sums)
    counts = [8 if type == "f16" else max(1, lines * k * sizes[0] // 128) for lines in (m, n)]
    a, b, c = (
        braces(f"%{x}{i}" for i in range(count))
        for x, count in zip("abc", [*counts, 2 * sizes[1]], strict=True)
    )
    steps = (
        k * sizes[0] * (1 if layout == along else 64)
        for layout, along in zip(layouts, ("row", "col"), strict=False)
    )
    types = f"{sums}.{sums}" if type == "f16" else f"{sums}.{type}.{type}.{sums}"
    return reference.kernel(
        "abc",
        f""".reg .b32 %a<8>, %b<8>, %c<8>, %i; .reg .pred %p; mov.u32 %i, 0;
        wmma.load.c.sync.aligned.{layouts[2]}.{shape}.{sums} {c}, [%c], 64;
        again: wmma.load.a.sync.aligned.{layouts[0]}.{shape}.{type} {a}, [%a], 64;
        wmma.load.b.sync.aligned.{layouts[1]}.{shape}.global.{type} {b}, [%b], 64;
        wmma.mma.sync.aligned.{layouts[0]}.{layouts[1]}.{shape}.{types} {c}, {a}, {b}, {c};
        add.u64 %a, %a, {next(steps)}; add.u64 %b, %b, {next(steps)};
        add.u32 %i, %i, 1; setp.lt.u32 %p, %i, 2; @%p bra again;
        wmma.store.d.sync.aligned.{layouts[2]}.{shape}.{sums} [%c], {c}, 64;""",
    )


WMMA_FORMS = [
    *(
        (shape, *types)
        for shape in ("m16n16k16", "m8n32k16", "m32n8k16")
        for types in (("f16", "f16"), ("bf16", "f32"), ("u8", "s32"))
    ),
    ("m16n16k8", "tf32", "f32"),
]


@pytest.mark.parametrize("arch", ["gfx1100", *(pytest.param(a, marks=pytest.mark.slow) for a in GPUS[1:])])
@pytest.mark.parametrize("layouts", [("row", "col", "row"), ("col", "row", "col")], ids=".".join)
@pytest.mark.parametrize("form", WMMA_FORMS, ids=".".join)
def test_wmma_round_a_loop(arch, layouts, form):
    shape, type, sums = form
    m, n, k = reference.dimensions(shape)
    rng = np.random.default_rng(2)
    a, b, c = (numbers(rng, kind, 64, 64) for kind in (type, type, sums))
    expected = c.copy()
    expected[:m, :n] += a[:m, : 2 * k] @ b[: 2 * k, :n]
    stored = [
        x if layout == "row" else x.T
        for x, layout in zip((a, b, c, expected), (*layouts, layouts[2]), strict=True)
    ]
    arrays = map(encode, stored, (type, type, sums))
    d, _ = reference.launch(wmma_kernel(*form, layouts), arch, 32, *arrays)
    assert d.dtype == NUMPY[sums]
    assert np.array_equal(d, stored[3])


SUMS, A, B = "{%r0, %r1, %r2, %r3}", "{%r4, %r5, %r6, %r7}", "{%r8, %r9}"
F16 = "sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1100"])
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (f"mma.block_scale.{F16} {SUMS}, {A}, {B}, {SUMS};", "mma.block_scale is not supported"),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8 {%r0, %r1}, [%r2];", "only matrices of .b16"),
        (f"mma.{F16} {SUMS}, {A}, {B};", "takes 4 operands, not 3"),
        (f"mma.{F16} {SUMS}, {B}, {B}, {SUMS};", "needs a vector of 4 here, not 2"),
        (f"mma.{F16} {B}, {A}, {B}, {SUMS};", "needs a vector of 4 here, not 2"),
        (f"mma.{F16} {{%r0, %r1, %r2, %x}}, {A}, {B}, {SUMS};", "wrong type: %x is .b64"),
        (f"mma.{F16} {SUMS}, {A}, {B}, {{%r0, %r1, %r2, [%x]}};", ""),
        (f"mma.{F16.replace('row.col', 'col.row')} {SUMS}, {A}, {B}, {SUMS};", "only the layouts .row.col"),
        ("wmma.load.a.sync.aligned.col.m8n8k32.s4 {%r0}, [%x];", "only the layout .row"),
        ("ldmatrix.sync.aligned.m8n8.x1.b16 {%r0}, %x;", "needs an address in brackets"),
    ],
)
def test_faults_name_their_line_and_cause(arch, statement, cause):
    source = reference.kernel("x", f".reg .b32 %r<10>;\n{statement}")
    with pytest.raises(ptxlate.PtxlateError) as error:
        ptxlate.compile(source, arch=arch)
    assert cause in error.value.cause
    assert error.value.text == statement


@pytest.mark.parametrize("arch", GPUS)
def test_many_products_in_a_device_function(arch):
    """On RDNA, tf32 is portable, and so many products share one copy of the code."""
    rng, rounds = np.random.default_rng(3), 17
    a, b = numbers(rng, "tf32", 16, 4), numbers(rng, "tf32", 8, 4)
    sums = "{%d0, %d1, %d2, %d3}"
    function = f""".func (.reg .f32 %d0) product(.reg .b64 %at) {{
        .reg .b32 %a<2>, %b; .reg .f32 %d1, %d2, %d3;
        ld.global.v2.b32 {{%a0, %a1}}, [%at]; ld.global.b32 %b, [%at+8];
        {" ".join(f"mov.f32 %d{i}, 0.0;" for i in range(4))}
        {rounds * f"{opcode_of('m16n8k4', 'f32', 'tf32', 'tf32')} {sums}, {{%a0, %a1}}, {{%b}}, {sums};"}
        ret; }}"""
    body = """.reg .f32 %first; mad.wide.u32 %data, %t, 16, %data;
        call (%first), product, (%data); st.global.f32 [%data+12], %first;"""
    parts = a[reference.factor_places(16, 4, 4)], b[reference.factor_places(8, 4, 4)], np.zeros((32, 1))
    got, _ = reference.launch(
        reference.kernel(["data"], body, function), arch, 32, np.float32(np.hstack(parts))
    )
    assert np.array_equal(got[:, 3], (rounds * a @ b.T)[reference.sum_places(16)][:, 0])


def test_quad_pairs_take_f16_sums_and_give_f32():
    """The two kinds of sums lie in different lanes."""
    rng, lane, i = np.random.default_rng(4), reference.LANE[:, None], np.arange(8)
    a, b, c = (numbers(rng, "f16", 4, 8, width) for width in (4, 4, 8))
    pair, line = lane // 4 % 4, lane % 4 + lane // 16 * 4
    data = np.hstack([x[pair, line, i[: x.shape[2]]] for x in (a, b, c)]).astype(np.float16)
    d = braces(f"%r{n}" for n in range(8))
    body = f""".reg .b32 %r<8>; mad.wide.u32 %data, %t, 32, %data;
        ld.global.v4.b32 {SUMS}, [%data]; ld.global.v4.b32 {A}, [%data+16];
        mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f16 {d}, {{%r0, %r1}}, {{%r2, %r3}}, {A};
        st.global.v4.b32 [%data], {SUMS}; st.global.v4.b32 [%data+16], {A};"""
    got, _ = reference.launch(reference.kernel(["data"], body), "gfx1100", 32, data)
    row, column = (lane & 1) + (i & 2) + lane // 16 * 4, (i & 5) + (lane & 2)
    assert np.array_equal(got.view(np.float32), (a @ b.transpose(0, 2, 1) + c)[pair, row, column])
