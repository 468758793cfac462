"""What products cost in AMD instructions."""

import re
from functools import cache

import pytest

import ptxlate
from ptxlate import pipeline
from ptxlate.analysis.loops import Loops
from ptxlate.compiler import open_program
from ptxlate.interface import Options
from ptxlate.isa.forms import any_form
from ptxlate.targets import find_target
from tests.conformance import suite
from tests.matrix import reference
from tests.matrix.reference import GPUS

on_each_gpu = pytest.mark.parametrize("arch", GPUS)
LOW, HIGH = "{%r0, %r1, %r2, %r3}", "{%r4, %r5, %r6, %r7}"
A, B = "{%r8, %r9, %r10, %r11}", "{%r12, %r13, %r14, %r15}"
MMA = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
LDMATRIX = "ldmatrix.sync.aligned.m8n8.x4.shared.b16"
FIRST, SECOND = f"{MMA} {LOW}, {A}, {{%r12, %r13}}, {LOW};", f"{MMA} {HIGH}, {A}, {{%r14, %r15}}, {HIGH};"
LOADS = f"{LDMATRIX} {A}, [%row]; {LDMATRIX} {B}, [%row+512];"
MOVES = ("ds_bpermute", "ds_swizzle", "v_permlane")


def looping(body):
    """A loop round `body`, whose registers come from memory and go back there."""
    return reference.kernel(
        ["data"],
        f""".reg .b32 %r<20>, %i, %tile, %row, %next, %other; .reg .pred %p; mov.u32 %tile, tile;
        ld.global.u32 %i, [%data]; mad.lo.u32 %row, %t, 16, %tile; mad.wide.u32 %data, %t, 80, %data;
        {" ".join(f"ld.global.b32 %r{i}, [%data+{4 * i}];" for i in range(20))}
        st.shared.b32 [%row], %r0;
        again: bar.sync 0; {body}
        sub.u32 %i, %i, 1; setp.ne.u32 %p, %i, 0; @%p bra again;
        {" ".join(f"st.global.b32 [%data+{4 * i}], %r{i};" for i in range(8))}""",
        ".shared .align 16 .b8 tile[4096];",
    )


def moves_in_loops(source, arch):
    kernel = pipeline.resolve(open_program(source).unit("k"), Options(find_target(arch)))
    pipeline.run_passes(kernel)
    looped = kernel.get(Loops, kernel.entry).innermost
    return sum(move.block in looped for move in kernel.uses[any_form("layout.move")])


def loop(body, arch):
    """Its instructions."""
    (text,) = re.findall(
        r"^(?s:\.LBB\w+:(?:(?!\.LBB\w+:).)*?s_barrier.*?s_cbranch)",
        ptxlate.compile(looping(body), arch=arch).assembly,
        re.M,
    )
    return re.findall(r"^\t([a-z]+_.*)", text, re.M)


def count(lines, *prefixes):
    return sum(line.startswith(prefixes) for line in lines)


def products(lines):
    return count(lines, "v_wmma", "v_mfma")


def lane_moves(lines):
    return count(lines, *MOVES) + sum("_dpp" in line for line in lines)


@on_each_gpu
def test_a_gemm_step_is_two_loads_and_one_product(arch):
    lines = loop(LOADS + FIRST + SECOND, arch)
    assert products(lines) == 1
    assert count(lines, "ds_load", "ds_read") <= (4 if arch == "gfx1100" else 2)
    assert lane_moves(lines) == 0


@on_each_gpu
def test_a_product_moves_up_to_a_partner_whose_result_is_used_at_once(arch):
    body = f"{FIRST} add.f32 %r0, %r0, %r1; ld.shared.v2.b32 {{%r14, %r15}}, [%row]; {SECOND}"
    assert products(loop(body, arch)) == 1


@on_each_gpu
def test_a_factor_is_converted_once_however_often_it_is_used(arch):
    once, twice = (loop(rounds * (FIRST + SECOND), arch) for rounds in (1, 2))
    assert products(twice) == 2
    assert lane_moves(twice) == lane_moves(once)


@on_each_gpu
def test_sums_stay_where_they_are_across_guarded_stores(arch):
    step = LOADS + FIRST + SECOND
    source = looping(f"{step} setp.eq.u32 %p, %t, %i; @%p st.global.b32 [%data], %i; {step}")
    assert moves_in_loops(source, arch) == 0


@on_each_gpu
def test_rescaling_moves_no_sum(arch):
    muls = "".join(f"mul.f32 %r{i}, %r{i}, %r{16 + i // 2 % 2};" for i in range(8))
    assert lane_moves(loop(LOADS + muls + FIRST + SECOND, arch)) == 0


@pytest.mark.parametrize(
    ("arch", "instruction"),
    [
        ("gfx1100", "v_wmma_f32_16x16x16_f16"),
        ("gfx1201", "v_wmma_f32_16x16x16_fp8_fp8"),
        ("gfx942", "v_mfma_f32_16x16x32_fp8_fp8"),
    ],
)
def test_fp8_attention_runs_on_the_matrix_cores(arch, instruction):
    assembly = ptxlate.compile(suite.CASES / "workloads/tensor/attention_fp8.ptx", arch=arch).assembly
    assert set(re.findall(r"v_(?:wmma|mfma)\w+", assembly)) == {instruction}


@cache
def workloads():
    """One case for each kernel."""
    return {case.spec["kernel"]: case for case in reversed(suite.load("^tensor/|^triton/.*matmul"))}


@pytest.mark.slow
@on_each_gpu
@pytest.mark.parametrize("name", workloads())
def test_every_workload_executes_matrix_instructions(arch, name):
    case = workloads()[name]
    with ptxlate.open_device(f"emu:{arch}") as device:
        buffers, counts = case.launch(device, device.load(case.source)[name])
    assert counts.matrix > 0
    assert case.mismatches(buffers) == []
