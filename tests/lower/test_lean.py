"""What common PTX costs in AMD instructions."""

import re

import numpy as np
import pytest

import ptxlate
from ptxlate import compiler
from ptxlate.codeobject.reader import read_code_object
from ptxlate.interface import Options
from ptxlate.targets import find_target
from tests.lower.kernels import GPUS, lowered, module, run

SHARED = ".shared .align 16 .b8 s[4096];"
LOAD = "ld.global.v4.b32 {%r1, %r2, %r3, %r4}, [%at];"
STORE = "st.global.b32 [%at], %r0;"
BOOKKEEPING = ("s_wait", "s_delay", "s_nop", "s_clause", "s_endpgm")

on_each_gpu = pytest.mark.parametrize("arch", GPUS)


def listing(body, arch="gfx1100", before=SHARED, settings=""):
    """The kernel's instructions, without waits and scheduling hints."""
    text = ptxlate.compile(module(body, before, settings), arch=arch).assembly
    lines = (re.sub(r"_e(32|64)\b", "", line) for line in re.findall(r"^\t([a-z]+_.*)", text, re.M))
    return [line.strip() for line in lines if not line.startswith(BOOKKEEPING)]


def mnemonics(body, arch="gfx1100", prefix="", **more):
    return [line.split()[0] for line in listing(body, arch, **more) if line.startswith(prefix)]


def cost(body, arch="gfx1100"):
    """The vector and LDS instructions that make %r0 of %r1 to %r4."""
    lines = listing(f"{LOAD} {body} {STORE}", arch)
    start = next(n for n, line in enumerate(lines) if line.startswith("global_load"))
    return [line for line in lines[start:] if line.startswith(("v_", "ds_"))]


def names(lines):
    return [line.split()[0] for line in lines]


def results(body, first, second=None, arch="gfx1100"):
    """%r0 of each thread, given its %r1 and %r2."""
    data = np.stack([first, first if second is None else second], axis=1).ravel()
    load = "mad.wide.u32 %at, %t, 8, %data; ld.global.v2.b32 {%r1, %r2}, [%at];"
    return run(load + body + STORE, data, arch=arch, block=len(first))[::2].copy()


def resources(body, arch="gfx1100", settings="", **options):
    program = compiler.open_program(module(body, SHARED, settings))
    built = compiler.build_kernel(program, "k", Options(find_target(arch), **options))
    return read_code_object(compiler.link([built])).kernels["k"]


@on_each_gpu
@pytest.mark.parametrize("step", [1, 2, 4, 8, 16])
def test_a_butterfly_needs_no_lane_address(arch, step):
    lines = cost(f"shfl.sync.bfly.b32 %r0, %r1, {step}, 31, -1;", arch)
    assert len(lines) == 1
    assert re.match(r"v_mov_b32_dpp|v_permlanex16|ds_swizzle", lines[0])


@on_each_gpu
def test_a_shuffle_merges_into_the_sum_that_uses_it(arch):
    body = "shfl.sync.bfly.b32 %r5, %r1, 1, 31, -1; add.f32 %r0, %r5, %r1;"
    assert names(cost(body, arch)) == ["v_add_f32_dpp"]


@on_each_gpu
@pytest.mark.parametrize(
    "shuffle", ["down.b32 %r0, %r1, 4, 31", "up.b32 %r0, %r1, 3, 0", "down.b32 %r0, %r1, 2, %n"]
)
def test_a_shift_along_the_warp_needs_no_lane_address(arch, shuffle):
    assert mnemonics(f"{LOAD} shfl.sync.{shuffle}, -1; {STORE}", arch, "ds_") == ["ds_swizzle_b32"]


def test_a_broadcast_is_a_lane_read():
    assert "v_readlane_b32" in names(cost("shfl.sync.idx.b32 %r0, %r1, 5, 31, -1;"))


@on_each_gpu
def test_prmt_with_a_constant_selector_is_one_instruction(arch):
    assert names(cost("prmt.b32 %r0, %r1, %r2, 0x5140;", arch)) == ["v_perm_b32"]


@on_each_gpu
@pytest.mark.parametrize(
    ("selector", "most"), [(0x9B31, 1), (0xBA98, 2), (0xFEDC, 2), (0xA280, 2), (0x8C4F, 3)]
)
def test_prmt_with_sign_replication_is_at_most_three(arch, selector, most):
    assert len(cost(f"prmt.b32 %r0, %r1, %r2, {selector};", arch)) <= most


@on_each_gpu
@pytest.mark.parametrize("types", ["s32.s32", "u32.u32"])
def test_dp4a_is_a_dot_instruction(arch, types):
    (name,) = names(cost(f"dp4a.{types} %r0, %r1, %r2, %r3;", arch))
    assert name.startswith("v_dot4")


@pytest.mark.parametrize(
    ("table", "name"),
    [(0xEA, "v_and_or_b32"), (0x96, "v_xor3_b32"), (0xFE, "v_or3_b32"), (0xCA, "v_bfi_b32")],
)
def test_lop3_takes_its_shortest_form(table, name):
    assert names(cost(f"lop3.b32 %r0, %r1, %r2, %r3, {table};")) == [name]


@on_each_gpu
@pytest.mark.parametrize("instruction", ["add.f16x2 %r0, %r1, %r2", "fma.rn.f16x2 %r0, %r1, %r2, %r3"])
def test_half2_is_packed_maths(arch, instruction):
    assert names(cost(f"{instruction};", arch)) == [f"v_pk_{instruction[:3]}_f16"]


@on_each_gpu
def test_a_sum_of_halves_in_f32_needs_no_conversion(arch):
    body = "mov.b32 {%h0, %h1}, %r1; cvt.f32.f16 %f0, %h0; cvt.f32.f16 %f1, %h1; add.f32 %r0, %f0, %f1;"
    assert [name for name in names(cost(body, arch)) if name != "v_mov_b32"] == ["v_fma_mix_f32"]
    pairs = np.array([[-0.0, -0.0], [6e-8, 6e-8], [65504, 6e-3], [1, -1], [np.inf, 1]], np.float16)
    sums = pairs[:, 0].astype(np.float32) + pairs[:, 1]
    assert results(body, pairs.view(np.uint32).ravel(), arch=arch).tolist() == sums.view(np.uint32).tolist()


@on_each_gpu
@pytest.mark.parametrize("keyword", ["add", "sub"])
def test_a_product_of_halves_is_rounded_before_a_sum_in_f32(arch, keyword):
    body = "mov.b32 {%h0, %h1}, %r1; mul.f16 %h2, %h0, %h1; cvt.f32.f16 %f0, %h2; mov.b32 %f1, %r2;"
    body += f"{keyword}.ftz.f32 %r0, %f0, %f1;"
    factors = np.float16([1.001, 1.001])
    product = results(body, factors.view(np.uint32), [0], arch).view(np.float32)
    assert product == factors[0] * factors[1]


def test_a_product_and_a_sum_of_halves_fuse():
    assert names(cost("mul.f16x2 %r5, %r1, %r2; add.f16x2 %r0, %r5, %r3;")) == ["v_pk_fma_f16"]


def test_a_maximum_of_halves_through_f32_is_packed_maths():
    """As CUDA's headers write __hmax2 before sm_80."""
    each = "cvt.f32.f16 %f0, %h{0}; cvt.f32.f16 %f1, %h{1}; max.f32 %f2, %f0, %f1; cvt.rn.f16.f32 %h{0}, %f2;"
    body = "mov.b32 {%h0, %h1}, %r1; mov.b32 {%h2, %h3}, %r2;" + each.format(0, 2) + each.format(1, 3)
    body += "mov.b32 %r0, {%h0, %h1};"
    assert set(names(cost(body))) == {"v_pk_max_f16"}
    x, y = np.array([[1, -0.0, np.nan, 6e-8], [-2, 0.0, 3, 0]], np.float16).view(np.uint32)
    assert results(body, x, y).view(np.uint16).tolist() == [0x3C00, 0, 0x4200, 1]


@pytest.mark.parametrize(("type", "true"), [("f16x2", 0x3C00), ("u32", 0xFFFF)])
def test_comparing_halves_with_a_constant_is_packed_maths(type, true):
    body = f"mov.b32 %r2, 0x1f79c13b; set.eq.{type}.f16x2 %r0, %r1, %r2;"
    assert not [name for name in names(cost(body)) if name.startswith(("v_cmp", "v_cndmask"))]
    given = [0x1F79C13B, 0x1F79413B, 0x7E00C13B, 0xC13B1F79]
    assert results(body, given).tolist() == [true << 16 | true, true << 16, true, 0]


@on_each_gpu
def test_a_sigmoid_pays_nothing_for_subnormals(arch):
    body = "ex2.approx.f32 %f0, %r1; add.f32 %f1, %f0, 0f3F800000; div.approx.f32 %r0, %r2, %f1;"
    assert names(cost(body, arch)) == ["v_exp_f32", "v_add_f32", "v_rcp_f32", "v_mul_f32"]


@pytest.mark.parametrize(
    ("sum", "expected"),
    [("add.f32 %r0, %f0, 0f00000001", 0x201), ("add.rp.f32 %r0, %f0, 0f3F800000", 0x3F800001)],
)
def test_a_subnormal_power_is_kept_where_a_sum_can_show_it(sum, expected):
    assert results(f"ex2.approx.f32 %f0, %r1; {sum};", np.float32([-140]).view(np.uint32)) == [expected]


TREE = """
    mov.b32 %r0, 9; setp.lt.u32 %p0, %r1, 4; @!%p0 bra high;
    setp.lt.u32 %p1, %r1, 2; @%p1 bra lowest; add.u32 %r0, %r1, 10; bra done;
    lowest: setp.eq.u32 %p2, %r1, 0; selp.b32 %r0, 20, 30, %p2; bra done;
    high: setp.eq.u32 %p3, %r1, 5; @%p3 bra done; mul.lo.u32 %r5, %r1, %r1; add.u32 %r0, %r0, %r5;
    done:
"""


@on_each_gpu
def test_a_small_tree_of_branches_is_selects(arch):
    assert not [line for line in listing(LOAD + TREE + STORE, arch) if "exec" in line]
    assert results(TREE, range(7), arch=arch).tolist() == [20, 30, 12, 13, 25, 9, 45]


def test_a_register_that_a_flattened_branch_skips_keeps_its_value_from_the_last_round():
    body = """
        mov.b32 %r0, 0; mov.b32 %r6, 0;
        round: setp.gt.u32 %p0, %r6, %r1; @%p0 bra skipped; add.u32 %r7, %r6, 100;
        skipped: add.u32 %r0, %r0, %r7; add.u32 %r6, %r6, 1; setp.lt.u32 %p1, %r6, 3; @%p1 bra round;
    """
    assert results(body, range(3)).tolist() == [300, 302, 303]


def test_a_branch_round_a_load_stays():
    body = "mov.b32 %r0, 7; setp.eq.u32 %p0, %r1, 0; @%p0 bra done; ld.global.u32 %r0, [0]; done:"
    assert results(body, [0]) == [7]


def test_a_loop_over_the_warp_size_is_unrolled():
    body = """mov.u32 %r5, WARP_SZ; mov.b32 %r0, %r1;
        step: shr.u32 %r5, %r5, 1; shfl.sync.bfly.b32 %r6, %r0, %r5, 31, -1; add.u32 %r0, %r0, %r6;
        setp.gt.u32 %p0, %r5, 1; @%p0 bra step;"""
    assert not mnemonics(LOAD + body + STORE, prefix="s_cbranch")


@on_each_gpu
def test_a_small_local_array_with_a_variable_index_stays_in_registers(arch):
    body = """.local .align 16 .b8 a[16]; mov.u64 %d0, a; st.local.v4.u32 [%d0], {10, 11, 12, 13};
        sub.s32 %r5, %r1, 2; mul.wide.s32 %d1, %r5, 4; add.s64 %d2, %d0, %d1; ld.local.u32 %r0, [%d2+8];"""
    assert resources(LOAD + body + STORE, arch).scratch_bytes == 0
    assert results(body, range(4), arch=arch).tolist() == [10, 11, 12, 13]


def test_a_local_array_indexed_by_bytes_is_read_right():
    body = """.local .align 4 .b8 a[8]; mov.u64 %d0, a;
        st.local.u32 [a], 0x03020100; st.local.u32 [a+4], 0x07060504;
        sub.s32 %r5, %r1, 3; cvt.s64.s32 %d1, %r5; add.s64 %d2, %d0, %d1; ld.local.u8 %r0, [%d2+3];"""
    assert results(body, range(8)).tolist() == list(range(8))


@pytest.mark.parametrize(("length", "expected"), [(1, True), (400, False)])
def test_only_a_small_kernel_on_cdna_is_scheduled_for_latency(length, expected):
    body = "add.u32 %r0, %r0, %t;" * length + STORE
    assert ("max-ilp" in lowered(body, arch="gfx942").ir) == expected
    assert "max-ilp" not in lowered(body).ir


@pytest.mark.parametrize(("rounds", "packed"), [(4, True), (400, False)])
def test_cdna_packs_f32_only_in_short_blocks(rounds, packed):
    step = "fma.rn.f32 %f0, %f0, %f0, %f0; fma.rn.f32 %f1, %f1, %f1, %f1;"
    body = "ld.global.v2.f32 {%f0, %f1}, [%at];" + step * rounds + "st.global.v2.f32 [%at], {%f0, %f1};"
    assert bool(mnemonics(body, "gfx942", "v_pk_fma_f32")) == packed


def test_a_guard_is_a_select():
    lines = listing(
        f"{LOAD} mov.b32 %r0, %r1; setp.lt.s32 %p0, %r2, %r3; @%p0 add.s32 %r0, %r1, %r4; {STORE}"
    )
    assert not [line for line in lines if "exec" in line]


def test_a_shift_by_a_count_in_range_has_no_clamp():
    assert names(cost("and.b32 %r2, %r2, 31; shl.b32 %r0, %r1, %r2;")) == ["v_lshlrev_b32"]


@on_each_gpu
def test_ftz_throughout_is_the_mode_of_the_kernel(arch):
    lines = listing(f"{LOAD} fma.rn.ftz.f32 %r0, %r1, %r2, %r3; {STORE}", arch)
    assert len(lines) == len(listing(f"{LOAD} fma.rn.f32 %r0, %r1, %r2, %r3; {STORE}", arch))


@on_each_gpu
@pytest.mark.parametrize(
    "body",
    [
        "ld.u32 %r0, [%at]; st.u32 [%at+8], %r0;",
        "cvta.shared.u64 %d0, s; mad.wide.u32 %d1, %t, 4, %d0; ld.u32 %r0, [%d1];" + STORE,
        "cvta.shared.u64 %d0, s; ld.u32 %r0, [%d0]; st.u32 [%at+8], %r0;",
    ],
)
def test_a_generic_address_of_a_known_space_is_no_flat_access(arch, body):
    assert mnemonics(body, arch, "global_store")
    assert not mnemonics(body, arch, "flat_")


def test_neighbouring_loads_merge_and_take_their_offset():
    loads = " ".join(f"ld.global.u32 %r{n}, [%at+{60 + 4 * n}];" for n in range(1, 5))
    sums = "add.u32 %r0, %r1, %r2; add.u32 %r0, %r0, %r3; add.u32 %r0, %r0, %r4;"
    (load,) = [line for line in listing(f"{loads} {sums} {STORE}") if line.startswith("global_load")]
    assert re.fullmatch(r"global_load_b128 .*, s\[\d+:\d+\] offset:64", load)


@pytest.mark.parametrize("load", ["ld.global.nc", "ld.global"])
def test_a_uniform_load_of_unwritten_memory_is_scalar(load):
    assert not mnemonics(f"{load}.u32 %r0, [%data+256]; {STORE}", prefix="global_load")


@pytest.mark.parametrize(
    ("settings", "options", "threads"),
    [
        ("", {}, 1024),
        (".maxntid 64, 2", {}, 128),
        (".reqntid 96", {}, 96),
        ("", {"max_threads": 256}, 256),
        ("", {"block": (32, 2, 1)}, 64),
    ],
)
def test_the_work_group_size_reaches_the_code_object(settings, options, threads):
    assert resources(STORE, settings=settings, **options).max_threads == threads


def test_a_block_of_one_wave_has_no_barrier():
    body = "mov.u32 %r1, s; st.shared.u32 [%r1], %t; bar.sync 0; ld.shared.u32 %r0, [%r1+4];" + STORE
    assert mnemonics(body, prefix="s_barrier")
    assert not mnemonics(body, prefix="s_barrier", settings=".reqntid 32")
