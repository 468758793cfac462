"""Which instructions fuse, and what rounding modes and .ftz cost."""

import re

import pytest

import ptxlate
from tests.lower.kernels import GPUS, lowered, module, run

LOAD = "ld.global.v4.b32 {%r1, %r2, %r3, %r4}, [%at];"
STORE = "st.global.b32 [%at], %r0;"
SWITCHES = ("s_setreg", "s_round_mode", "s_denorm_mode")

on_each_gpu = pytest.mark.parametrize("arch", GPUS)


def assembly(body, arch="gfx1100"):
    return ptxlate.compile(module(f"{LOAD} {body} {STORE}"), arch=arch).assembly


def work(body, arch="gfx1100"):
    """The vector instructions and switches of mode that make %r0 of %r1 to %r4."""
    text = re.sub(rf"\b({'|'.join(SWITCHES)})\w*", "switch", assembly(body, arch))
    address, _, rest = text.partition("global_load")
    return re.findall("switch", address) + re.findall(r"^\t(switch|v_\w+?)(?:_e32|_e64)?\s", rest, re.M)


def flushes(body):
    return "preserve-sign" in lowered(body).ir


@pytest.mark.parametrize("type", ["f32", "f16x2"])
@pytest.mark.parametrize(("mul", "add", "fused"), [("", "", True), (".rn", "", False), ("", ".rn", False)])
def test_only_arithmetic_without_a_rounding_modifier_fuses(mul, add, fused, type):
    names = work(f"mul{mul}.{type} %r5, %r1, %r2; add{add}.{type} %r0, %r5, %r3;")
    assert any("fma" in name for name in names) == fused


@on_each_gpu
def test_a_kernel_that_always_flushes_pays_nothing(arch):
    body = "mul.ftz.f32 %r5, %r1, %r2; sub.ftz.f32 %r6, %r5, %r3; ex2.approx.ftz.f32 %r7, %r6;"
    body += "abs.ftz.f32 %r8, %r4; div.approx.ftz.f32 %r0, %r8, %r7;"
    assert work(body, arch) == ["v_fma_f32", "v_exp_f32", "v_rcp_f32", "v_mul_f32"]
    assert ".amdhsa_float_denorm_mode_32 0" in assembly(body, arch)


def test_the_kernel_flushes_only_where_all_its_instructions_can_live_with_that():
    flushing = "mul.ftz.f32 %f1, %f1, %f2; add.ftz.f32 %f1, %f1, %f2;"
    assert flushes(flushing + "cvt.rn.f16.f32 %h1, %f1; tanh.approx.f32 %f1, %f1; add.f64 %d1, %d1, %d1;")
    assert flushes(flushing + "add.f32 %f1, %f1, %f2;")
    assert not flushes(flushing + "setp.eq.f32 %p1, %f1, %f2;")
    assert not flushes(flushing + "atom.shared.add.f32 %f1, [%r1], %f2;")
    assert not flushes("add.f32 %f1, %f1, %f2;")


@pytest.mark.parametrize("usual", [".ftz", ""])
def test_an_instruction_that_differs_from_its_kernel_is_exact(usual):
    unusual = "" if usual else ".ftz"
    body = f"""ld.global.b32 %r1, [%at]; add{usual}.f32 %r2, %r1, %r1; add{unusual}.f32 %r3, %r1, %r1;
        add{usual}.f32 %r4, %r3, %r1; st.global.v4.b32 [%at], {{%r1, %r2, %r3, %r4}};"""
    assert run(body, [1, 0, 0, 0], block=1).tolist() == ([1, 0, 2, 0] if usual else [1, 2, 0, 1])


@on_each_gpu
def test_a_run_of_directed_instructions_shares_one_switch(arch):
    body = "add.rz.f32 %r0, %r1, %r2; mul.rz.f32 %r0, %r0, %r3; add.rn.f32 %r0, %r0, %r4;"
    assert work(body, arch) == ["switch", "v_add_f32", "v_mul_f32", "switch", "v_add_f32"]


@on_each_gpu
def test_other_arithmetic_stays_out_of_a_switched_mode(arch):
    """The two sums to nearest invite LLVM to pair them, across the one that rounds up."""
    body = (
        LOAD
        + """add.rn.f32 %r5, %r1, %r3; add.rp.f32 %r7, %r1, %r3;
        add.rn.f32 %r6, %r2, %r4; st.global.v2.b32 [%at], {%r5, %r6}; st.global.b32 [%at+12], %r7;"""
    )
    one, tiny = 0x3F800000, 0x30000000
    assert run(body, [one, one, tiny, tiny], arch=arch, block=1).tolist() == [one, one, tiny, one + 1]


@on_each_gpu
def test_a_kernel_that_switches_modes_can_have_float_atomics(arch):
    body = """ld.global.f64 %d1, [%at]; add.rp.f64 %d1, %d1, 0d0000000000000001; st.global.f64 [%at], %d1;
        mov.b16 %h1, 0x3f80; mov.b32 %r1, 0x3f803f80;
        atom.global.add.noftz.bf16 %h2, [%at+8], %h1; atom.global.add.noftz.f16 %h2, [%at+10], %h1;
        atom.global.add.noftz.bf16x2 %r2, [%at+12], %r1; atom.global.add.noftz.f16x2 %r2, [%at+16], %r1;
        atom.global.add.f32 %r2, [%at+20], %r1; atom.global.add.f64 %d2, [%at+24], %d1;"""
    one = 0x3FF00000
    got = run(body, [0, one, 0, 0, 0, 0, 0, 0], arch=arch, block=1)
    assert got.tolist() == [1, one, *[0x3F803F80] * 4, 1, one]


@on_each_gpu
@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("cvt.rzi.s32.f32 %r0, %r1;", ["v_cvt_i32_f32"]),
        ("add.f32 %r0, %r1, %r2; cvt.sat.f32.f32 %r0, %r0;", ["v_add_f32"]),
        ("fma.rn.f16x2 %r0, %r1, %r2, %r3;", ["v_pk_fma_f16"]),
        ("rsqrt.approx.ftz.f32 %r0, %r1;", ["v_rsq_f32"]),
        ("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3;", ["v_sad_u8"]),
        ("vsub2.s32.s32.s32.sat %r0, %r1, %r2, %r3;", ["v_pk_sub_i16"]),
    ],
)
def test_common_forms_are_one_instruction(instruction, expected, arch):
    assert work(instruction, arch) == expected


@pytest.mark.parametrize(
    ("instruction", "most"),
    [
        ("vsub4.s32.s32.s32.sat %r0, %r1, %r2, %r3;", 6),
        ("vset4.u32.u32.ne %r0, %r1, %r2, %r3;", 6),
        ("cvt.rn.bf16x2.f32 %r0, %r1, %r2;", 9),
    ],
)
def test_longer_sequences_stay_short(instruction, most):
    assert len(work(instruction)) <= most


def test_conversions_use_the_hardware_that_has_them():
    assert work("cvt.rn.bf16x2.f32 %r0, %r2, %r1;", "gfx950") == ["v_cvt_pk_bf16_f32"]
    to_fp8 = "cvt.rn.satfinite.e4m3x2.f32 %r0, %r1, %r2;"
    assert "v_cvt_pk_fp8_f32" in work(to_fp8, "gfx1201")
    assert "v_cvt_pk_fp8_f32" not in work(to_fp8, "gfx942")  # which has another kind of FP8


@on_each_gpu
def test_a_kernel_with_one_direction_sets_it_once(arch):
    body = """mov.u32 %r5, 0; mov.b32 %r0, 0f3F800000;
        AGAIN: add.rp.f32 %r0, %r0, 0f30000000; add.u32 %r5, %r5, 1; setp.lt.u32 %p1, %r5, %n; @%p1 bra AGAIN;
        mov.b64 %d1, 0d3FF0000000000000; add.rp.f64 %d1, %d1, 0d3000000000000000; cvt.u32.u64 %r6, %d1;
        add.u32 %r0, %r0, %r6;"""
    assert sum(assembly(body, arch).count(switch) for switch in SWITCHES) == 1
    assert run(f"{body} {STORE}", [0], arch=arch, n=5).tolist() == [0x3F800000 + 5 + 1]  # an ulp for each sum
