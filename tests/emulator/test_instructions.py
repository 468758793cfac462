"""Single instructions that C does not reach, with results worked out from AMD's manuals.

Each case runs with v1, v2 and v3 set to its three inputs and v0 to 0xAAAA5555, and must leave its result
in v0. An input or a result is one value for all lanes, or a function of the lane's number.
"""

import numpy as np
import pytest

from tests.emulator.disassembly import disagreements
from tests.emulator.support import Gpu, clang

pytestmark = pytest.mark.tools

OLD = 0xAAAA5555
ONE, TWO, THREE, HALF, TINY = 0x3F800000, 0x40000000, 0x40400000, 0x3F000000, 0x30800000
NAN, MINUS = 0x7FC00000, 0x80000000
H1, H2, H3, H4 = 0x3C00, 0x4000, 0x4200, 0x4400  # in f16


def pair(high, low):
    return high << 16 | low


def lane(n):
    return n


RDNA = [
    ("v_add_f16_e32 v0.h, v1.l, v2.h", pair(H4, H1), pair(H2, H4), 0, pair(H3, 0x5555)),
    ("v_fma_f16 v0.l, -v1.h, |v2.l|, v3.h", pair(H1, 0), 0xC000, pair(H4, 0), pair(0xAAAA, H2)),
    ("v_mov_b16 v0.l, v1.l\n v_fmac_f16_e64 v0.l, v1.h, 2.0", pair(H1, H2), 0, 0, pair(0xAAAA, H4)),
    ("v_swap_b16 v0.h, v1.l", 0x1234, 0, 0, 0x12345555),
    ("v_mov_b32 v0, v2\n v_dual_mov_b32 v1, v0 :: v_dual_add_nc_u32 v0, v1, v3", 5, 100, 2, 7),
    ("v_mov_b32 v0, v1\n v_dual_fmac_f32 v0, v1, v2 :: v_dual_fmaak_f32 v1, v2, v3, 2.5", ONE, TWO, 0, THREE),
    ("s_round_mode 1\n v_add_f32 v0, v1, v2", ONE, TINY, 0, ONE + 1),
    ("s_round_mode 2\n v_sub_f32 v0, v1, v1", ONE, 0, 0, MINUS),
    ("s_round_mode 1\n v_cvt_f16_f32 v0.l, v1", ONE + 1, 0, 0, pair(0xAAAA, H1)),
    ("s_round_mode 4\n v_cvt_f16_f32 v0.l, v1", ONE + 1, 0, 0, pair(0xAAAA, H1 + 1)),
    ("s_denorm_mode 13\n v_add_f32 v0, v1, v1", 0x400000, 0, 0, 0x800000),
    ("s_denorm_mode 14\n v_add_f32 v0, v1, v1", 0x400000, 0, 0, 0),
    ("s_denorm_mode 13\n v_mul_f32 v0, -0.5, v1", 0x800000, 0, 0, MINUS),
    ("v_dot4_i32_iu8 v0, v1, v2, v3 neg_lo:[1,0,0]", 0xFF02, 0xFF03, 1000, 1000 - 255 + 6),
    ("v_dot8_u32_u4 v0, v1, v2, v3", 0xF0000021, 0xF0000043, 1, 225 + 8 + 3 + 1),
    ("v_dot2_f32_bf16 v0, v1, v2, v3", 0x3F804000, 0x3F803F00, ONE, THREE),
    ("v_dot2_f32_f16 v0, v1, v2, v3 clamp", pair(H1, H1), pair(H1, H1), ONE, THREE),
    ("v_dot2_f16_f16 v0.h, v1, v2, v3.h", pair(H1, H2), pair(H1, H1), pair(H1, 0), pair(H4, 0x5555)),
    ("v_mov_b32_dpp v0, v1 dpp8:[7,6,5,4,3,2,1,0]", lane, 0, 0, lambda n: n ^ 7),
    ("v_add3_u32_e64_dpp v0, v1, v2, v3 row_xmask:9", lane, 100, 1000, lambda n: 1100 + (n ^ 9)),
    ("v_mov_b32_dpp v0, v1 row_share:3", lane, 0, 0, lambda n: n & 16 | 3),
    ("s_mov_b32 s20, 0x76543210\n v_permlanex16_b32 v0, v1, s20, 0xfedcba98", lane, 0, 0, lambda n: n ^ 16),
    ("v_cmpx_gt_u32 8, v1\n v_mov_b32_dpp v0, v1 row_shl:1", lane, 0, 0, lambda n: n + 1 if n < 7 else OLD),
    (
        "v_subrev_nc_u32_dpp v0, v1, v2 row_xmask:1",
        lane,
        lambda n: 100 * n + 50,
        0,
        lambda n: 100 * (n ^ 1) + 50 - n,
    ),
    ("v_lshlrev_b32_dpp v0, v1, v2 row_xmask:1", lane, 1, 0, lambda n: 1 << (n ^ 1)),
    (
        "v_subrev_f32_dpp v0, v1, v2 row_xmask:1",
        lambda n: (ONE, TWO)[n % 2],
        THREE,
        0,
        lambda n: (ONE, TWO)[n % 2],
    ),
    ("v_add_nc_u32 v0, v1, v2 clamp", 0xFFFFFFF0, 0x20, 0, 0xFFFFFFFF),
    (
        "v_add_co_u32 v1, s20, v1, v2\n v_add_co_ci_u32 v0, null, 0, v3, s20",
        lane,
        0xFFFFFFF0,
        7,
        lambda n: 7 + n // 16,
    ),
]
RDNA2 = [
    ("v_add_f16 v0, v1, v2", H1, H2, 0, pair(0xAAAA, H3)),
    ("v_add_nc_u32_sdwa v0, sext(v1), v2 src0_sel:BYTE_1 src1_sel:WORD_1", 0xFE00, 0x50000, 0, 3),
    ("v_cmpx_gt_u32 8, v1\n v_mov_b32 v0, 1", lane, 0, 0, lambda n: 1 if n < 8 else OLD),
    ("s_mov_b32 m0, 5\n v_add_co_u32 v0, null, m0, v1\n v_add_nc_u32 v0, m0, v0", 2, 0, 0, 12),
    ("v_fma_legacy_f32 v0, v1, v2, v3", 0, NAN, TWO, TWO),
    ("v_lshlrev_b32_dpp v0, v1, v2 row_xmask:1", 4, lane, 0, lambda n: (n ^ 1) << 4),
]
RDNA3 = [
    ("v_mul_f32_e64 v0, v1, v2 mul:2", ONE, ONE, 0, ONE),  # IEEE mode ignores output modifiers
    ("v_mov_b32 v0, v3\n v_dot2acc_f32_f16 v0, 1.0, v2", 0, pair(H1, H1), ONE, THREE),
    ("v_med3_f32 v0, v1, v2, v3", NAN, THREE, TWO, TWO),
]
RDNA4 = [
    ("v_cvt_pk_fp8_f32 v0.h, v1, -v2", 0x43E00000, ONE, 0, 0xB87E5555),
    ("v_cvt_f32_fp8_e64 v0, v1 byte_sel:1", 0x00403800, 0, 0, ONE),
    ("v_cvt_pk_f32_bf8_e64 v[1:2], v3.h\n v_mov_b32 v0, v2", 0, 0, 0x423C0000, THREE),
    ("s_mov_b32 s20, 2.0\n s_fmaak_f32 s20, s20, 0.5, 2.0\n v_mov_b32 v0, s20", 0, 0, 0, THREE),
    ("s_mov_b32 s20, 2.0\n v_s_rcp_f32 s20, s20\n v_mov_b32 v0, s20", 0, 0, 0, HALF),
    ("s_cmp_nlt_f32 2.0, 1.0\n s_cselect_b32 s20, 5, 6\n v_mov_b32 v0, s20", 0, 0, 0, 5),
    ("v_dot4_f32_fp8_fp8 v0, v1, v2, v3", 0x3838, 0x3838, ONE, THREE),
    ("v_maximum_f32 v0, v1, v2", ONE, NAN, 0, NAN),
]
CDNA = [
    ("v_add_f16 v0, v1, v2", H1, H2, 0, H3),
    ("v_fma_f16 v0, v1, v2, v3", H1, H2, H1, pair(0xAAAA, H3)),
    ("v_add_u32_sdwa v0, sext(v1), v2 src0_sel:BYTE_1 src1_sel:WORD_1", 0xFE00, 0x50000, 0, 3),
    ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE", 0x1234, 0, 0, 0xAA345555),
    ("v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", 0x80, 0, 0, 0xFFFF8000),
    (
        "v_mul_f16_sdwa v0, -v1, 2.0 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1",
        H2 << 16,
        0,
        0,
        0xC4000000,
    ),
    (
        "v_cmp_eq_u32_sdwa s[20:21], v1, v2 src0_sel:BYTE_3\n v_cndmask_b32 v0, 1, 2, s[20:21]",
        7 << 24,
        7,
        0,
        2,
    ),
    ("v_accvgpr_write_b32 a0, v1\n v_accvgpr_mov_b32 a1, a0\n v_accvgpr_read_b32 v0, a1", lane, 0, 0, lane),
    ("v_pk_add_f32 v[0:1], v[2:3], 1.0 op_sel:[1,0] op_sel_hi:[0,0]", 0, 0, TWO, THREE),
    (
        "v_pk_mul_f32 v[0:1], v[2:3], v[2:3] op_sel_hi:[0,1] neg_hi:[1,0]\n v_mov_b32 v0, v1",
        0,
        ONE,
        TWO,
        MINUS | TWO,
    ),
    ("v_pk_mov_b32 v[0:1], v[2:3], v[2:3] op_sel:[1,0]", 0, 5, 6, 6),
    ("v_mov_b32_dpp v0, v1 row_bcast:15 row_mask:0xa", lane, 0, 0, lambda n: (n & 48) - 1 if n & 16 else OLD),
    ("v_subrev_u32_dpp v0, v1, v2 quad_perm:[1,0,3,2]", 1, lambda n: n + 1, 0, lambda n: n ^ 1),
    ("v_lshrrev_b32_dpp v0, v1, v2 quad_perm:[1,0,3,2]", 4, lambda n: n << 4, 0, lambda n: n ^ 1),
    ("v_mov_b32_dpp v0, v1 wave_shr:1 bound_ctrl:1", lambda n: n + 1, 0, 0, lane),
    ("v_mov_b32 v0, v3\n v_dot4c_i32_i8 v0, v1, v2", 0xFF02, 0xFF03, 1000, 1007),
    ("v_cvt_pk_fp8_f32 v0, v1, v2", 0x43700000, 0x43E00000, 0, 0xAAAA807F),  # 240, and 448, which is NaN
    ("v_cvt_f32_fp8_sdwa v0, v1 src0_sel:BYTE_2", 0x00400000, 0, 0, ONE),
    ("v_mbcnt_lo_u32_b32 v0, -1, 0\n v_mbcnt_hi_u32_b32 v0, -1, v0", 0, 0, 0, lane),
]
EVERYWHERE = [
    (
        "v_pk_add_f16 v0, v1, v2 op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[1,0]",
        pair(H2, H1),
        pair(H4, H2),
        0,
        pair(H3, H4),
    ),
    ("v_pk_add_f16 v0, v1, 1.0", pair(H2, H2), 0, 0, pair(H2, H3)),
    ("v_pk_sub_i16 v0, v1, v2 clamp", 0x80000005, 0x00010007, 0, 0x8000FFFE),
    ("v_fma_mix_f32 v0, v1, v2, -|v3| op_sel:[1,0,0] op_sel_hi:[1,0,1]", pair(H2, 0), TWO, 0xBC00, THREE),
    ("v_fma_mixhi_f16 v0, v1, v2, v3", ONE, TWO, ONE, pair(H3, 0x5555)),
    ("v_dot2_f32_f16 v0, v1, v2, v3 neg_hi:[1,0,0]", pair(H1, H3), pair(H1, H1), ONE, THREE),
    ("v_add_f32_e64 v0, v1, v2 clamp", NAN, ONE, 0, 0),
    ("v_add_f32_e64 v0, v1, v2 clamp", HALF, ONE, 0, ONE),
    ("v_min_f32 v0, v1, v2", 0, MINUS, 0, MINUS),
    ("v_rcp_f32 v0, v1", 1, 0, 0, 0x7F800000),
    ("v_sin_f32 v0, v1", 0x3E800000, 0, 0, ONE),
    ("v_cvt_i32_f32 v0, v1", NAN, 0, 0, 0),
    ("v_cvt_u32_f32 v0, v1", 0x7F000000, 0, 0, 0xFFFFFFFF),
    ("v_fract_f32 v0, v1", MINUS | TINY, 0, 0, ONE - 1),
    ("v_perm_b32 v0, v1, v2, v3", 0x80112233, 0x44556677, 0x0B0C0400, 0xFF003377),
    (
        "v_perm_b32 v0, v1, v2, v3",
        0x80112233,
        0x44556677,
        lambda n: 0x0D0C0C0C if n else 0x0C0C0C09,
        lambda n: 0xFF000000 if n else 0,
    ),
    ("v_bfe_i32 v0, v1, v2, v3", 0x00000F00, 8, 4, 0xFFFFFFFF),
    ("v_bfe_i32 v0, v1, v2, v3", 0xFFFFFFFF, 8, 32, 0),
    ("v_mad_i32_i24 v0, v1, v2, v3", 0x12FFFFFF, 5, 7, 2),
    ("v_sad_u8 v0, v1, v2, v3", 0x01FF, 0x0A01, 1, 9 + 254 + 1),
    ("v_writelane_b32 v0, 9, 5", 0, 0, 0, lambda n: 9 if n == 5 else OLD),
    ("s_setreg_imm32_b32 hwreg(1, 0, 2), 3\n v_cvt_f32_u32 v0, v1", 0xFFFFFFFF, 0, 0, 0x4F7FFFFF),
    (
        "s_setreg_imm32_b32 hwreg(1, 2, 2), 2\n s_getreg_b32 s20, hwreg(1, 0, 8)\n v_mov_b32 v0, s20",
        0,
        0,
        0,
        0xF8,
    ),
    ("s_mov_b32 s20, 0xF00\n s_bfe_i32 s20, s20, 0x40008\n v_mov_b32 v0, s20", 0, 0, 0, 0xFFFFFFFF),
]
CASES = {
    "gfx1030": EVERYWHERE + RDNA2,
    "gfx1100": EVERYWHERE + RDNA + RDNA3,
    "gfx1201": EVERYWHERE + RDNA + RDNA4,
    "gfx942": EVERYWHERE + CDNA,
}
KERNEL = r"""
KERNEL case{n}(global uint4 *registers) {{
    uint4 v = registers[THREAD];
    __asm__ volatile("{code}\n s_mov_b{lanes} {exec}, -1" : "+{{v[0:3]}}"(v) : : "s20", "s21"{more});
    registers[THREAD] = v;
}}
"""
WAVES = {
    32: {"lanes": 32, "exec": "exec_lo", "more": ""},
    64: {"lanes": 64, "exec": "exec", "more": ', "a0", "a1"'},
}


def build(arch):
    wave = WAVES[64 if arch == "gfx942" else 32]
    kernels = [
        KERNEL.format(n=n, code=case[0].replace("\n", r"\n"), **wave) for n, case in enumerate(CASES[arch])
    ]
    true16 = (
        () if arch in ("gfx942", "gfx1030") else ("-Xclang", "-target-feature", "-Xclang", "+real-true16")
    )
    return clang('#include "common.h"\n' + "".join(kernels), arch, *true16)


def for_lanes(value, lanes):
    return [value(n) if callable(value) else value for n in range(lanes)]


@pytest.mark.parametrize("arch", CASES)
def test_results(arch):
    gpu, wrong = Gpu(arch, build(arch)), []
    for n, (code, *inputs, expected) in enumerate(CASES[arch]):
        registers = np.array([for_lanes(value, gpu.lanes) for value in (OLD, *inputs)], np.uint32).T.copy()
        gpu.run(f"case{n}", 1, gpu.lanes, registers)
        if registers[:, 0].tolist() != for_lanes(expected, gpu.lanes):
            wrong.append((code, hex(registers[0, 0])))
    assert not wrong, wrong


@pytest.mark.parametrize("arch", CASES)
def test_decoder_agrees_with_objdump(arch):
    wrong, _ = disagreements(build(arch))
    assert not wrong, wrong
