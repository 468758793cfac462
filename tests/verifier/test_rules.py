"""Each rule on a few instructions. A line with `?` is the remedy: with it nothing is found, and without
it the rule's finding is the only one. A `?` before s_nop takes just one wait state away.
"""

import re

import pytest

from ptxlate.verifier import verify
from tests.emulator.support import clang
from tests.verifier.assembler import Encodings

pytestmark = pytest.mark.tools

LOAD, STORE = "global_load_b32 v{}, v[20:21], off", "global_store_b32 v[20:21], v9, off"
OLD_LOAD, OLD_STORE = (text.replace("b32", "dword") for text in (LOAD, STORE))
USE = "v_mov_b32 v9, v1"
MFMA = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[8:11]"
WMMA = "v_wmma_f32_16x16x16_f16 v[{}], v[{}], v[16:23], v[24:31]"
EXP = ".long 0x7e02b101"  # v_exp_f16 v1.l, v1.l. With bits 24 and 7 set, it is of v1.h
SETREG = "s_setreg_imm32_b32 hwreg(1, 0, 2), 1"
CASES = {
    "gfx1100": [
        ("wait", f"{LOAD.format(1)}; {LOAD.format(2)}; ?s_waitcnt vmcnt(1); {USE}"),
        ("wait", f"{LOAD.format(2)}; {LOAD.format(1)}; s_waitcnt vmcnt(1); ?s_waitcnt vmcnt(0); {USE}"),
        ("wait", f"{LOAD.format(1)}; {STORE}; s_waitcnt vmcnt(1); ?s_waitcnt vmcnt(0); {USE}"),
        ("wait", f"{LOAD.format(1)}; {LOAD.format(1)}; ?s_waitcnt vmcnt(0); v_mov_b32 v1, 0"),
        ("wait", f"1: ?s_waitcnt lgkmcnt(0); {USE}; ds_load_b32 v1, v2; s_cbranch_scc0 1b"),
        ("wait", f"{LOAD.format(1)}; s_cbranch_scc0 1f; s_waitcnt vmcnt(0); 1: ?s_waitcnt vmcnt(0); {USE}"),
        ("wait", f"flat_load_b32 v1, v[20:21]; s_waitcnt vmcnt(0); ?s_waitcnt lgkmcnt(0); {USE}"),
        (
            "wait",
            "s_load_b32 s20, s[40:41]; s_load_b32 s21, s[40:41]; s_waitcnt lgkmcnt(1); ?s_waitcnt lgkmcnt(0);"
            "s_mov_b32 s22, s20",
        ),
        (
            "wait",
            f"{LOAD.format(1)}; s_getpc_b64 s[20:21]; 1: s_add_u32 s20, s20, 2f-1b; s_addc_u32 s21, s21, 0;"
            f"s_setpc_b64 s[20:21]; s_waitcnt vmcnt(0); 2: ?s_waitcnt vmcnt(0); {USE}",
        ),
        ("barrier", "1: ?s_waitcnt lgkmcnt(0); s_barrier; ds_store_b32 v1, v2; s_cbranch_scc0 1b"),
        ("barrier", "ds_load_b32 v1, v2; ?s_waitcnt lgkmcnt(0); s_barrier"),
        ("barrier", f"{STORE}; scratch_store_b32 off, v1, s20; ?s_waitcnt_vscnt null, 1; s_barrier"),
        ("release", f"{STORE}; s_waitcnt vmcnt(0); ?s_waitcnt_vscnt null, 0; buffer_gl1_inv; buffer_gl0_inv"),
        ("acquire", f"{STORE}; {LOAD.format(1)} glc; ?s_waitcnt vmcnt(0); buffer_gl1_inv; buffer_gl0_inv"),
        ("scalar-load", "buffer_gl1_inv; ?s_dcache_inv; s_load_b32 s20, s[40:41]"),
        ("hazard", "v_rcp_f32 v1, v2; v_nop; v_nop; v_nop; v_nop; v_nop; ?v_nop; v_add_f32 v3, v1, v1"),
        ("hazard", f"{EXP}; .long 0x7f02b181; ?s_waitcnt_depctr 0xfff; {EXP}"),
        ("hazard", "v_rcp_f32 v1, v2; ?s_waitcnt_depctr 0xfff; v_add_f32 v3, v1, v1"),
        ("hazard", f"{WMMA.format('0:7', '8:15')}; s_nop 7; ?v_nop; {WMMA.format('32:39', '0:7')}"),
        ("hazard", "v_cmpx_eq_u32 v1, v2; v_nop; ?v_mov_b32 v3, v3; v_permlane16_b32 v1, v2, s20, s20"),
    ],
    "gfx1030": [
        ("wait", f"{OLD_LOAD.format(1)}; {OLD_LOAD.format(2)}; ?s_waitcnt vmcnt(1); {USE}"),
        ("hazard", f"{SETREG}; ?s_nop 0; {SETREG}"),
    ],
    "gfx1201": [
        ("wait", f"{LOAD.format(1)}; ds_load_b32 v2, v3; ?s_wait_loadcnt_dscnt 0x1; {USE}"),
        ("wait", f"{LOAD.format(1)}; ?s_wait_loadcnt 0; {LOAD.format(1)}"),
        ("barrier", f"{STORE}; ?s_wait_storecnt 0; s_barrier_signal -1; s_barrier_wait -1"),
        ("release", f"global_wb scope:SCOPE_SYS; ?s_wait_storecnt 0; {STORE}"),
        ("scalar-load", "global_inv scope:SCOPE_DEV; ?s_dcache_inv; s_load_b32 s20, s[40:41]"),
        ("hazard", "v_mov_b32 v0, s21; s_mov_b32 s20, 1; ?s_wait_alu 0xfffe; s_mov_b32 s22, s20"),
        ("hazard", f"v_mov_b32 v0, s21; s_mov_b32 s20, 1; {STORE}; ?s_wait_alu 0xfffe; v_mov_b32 v0, s20"),
        ("hazard", "v_mov_b32 v0, s21; v_readfirstlane_b32 s20, v1; ?s_wait_alu 0xf1ff; v_mov_b32 v0, s20"),
        ("hazard", "v_mov_b32 v0, s21; v_readfirstlane_b32 s20, v1; ?s_mov_b32 s24, s26; v_mov_b32 v0, s20"),
        (
            "hazard",
            "v_mov_b32 v0, vcc_lo; s_mov_b32 vcc_lo, 1; s_cbranch_scc0 1f; 1: v_cmp_eq_u32 vcc_lo, v1, v2; "
            "?s_wait_alu 0xfffd; v_mov_b32 v0, vcc_lo",
        ),
    ],
    "gfx942": [
        ("wait", f"{OLD_LOAD.format(1)}; {OLD_STORE}; ?s_waitcnt vmcnt(1); {USE}"),
        ("barrier", f"{OLD_STORE}; ds_write_b32 v1, v2; ?s_waitcnt lgkmcnt(0); s_barrier"),
        ("release", "buffer_wbl2 sc1; ?s_waitcnt vmcnt(0); global_atomic_add v[20:21], v1, off"),
        ("scalar-load", "buffer_inv sc1; ?s_dcache_inv; s_load_dword s20, s[40:41]"),
        ("hazard", f"{SETREG}; ?s_nop 1; {SETREG}"),
        ("hazard", f"1: ?s_nop 0; s_getreg_b32 s20, hwreg(1); {SETREG}; s_cbranch_scc0 1b"),
        ("hazard", "v_cmp_eq_u32 vcc, v1, v2; ?s_nop 3; v_div_fmas_f32 v0, v1, v2, v3"),
        ("hazard", "v_readfirstlane_b32 s20, v1; ?s_nop 3; v_readlane_b32 s22, v2, s20"),
        ("hazard", "v_readfirstlane_b32 s20, v1; ?s_nop 4; global_load_dword v1, v2, s[20:21]"),
        ("hazard", "v_readfirstlane_b32 s20, v1; ?s_nop 1; v_mov_b32 v2, s20"),
        ("hazard", "v_mov_b32 v1, 0; ?s_nop 1; v_mov_b32_dpp v2, v1 row_shl:1"),
        ("hazard", "v_cmpx_eq_u32 vcc, v1, v2; ?s_nop 4; v_mov_b32_dpp v2, v1 row_shl:1"),
        ("hazard", "global_store_dwordx4 v[20:21], v[0:3], off; ?s_nop 1; v_mov_b32 v2, 0"),
        ("hazard", f"v_rcp_f32 v1, v2; ?s_nop 0; {USE}"),
        ("hazard", f"v_mov_b32_sdwa v1, v2 dst_sel:WORD_1; ?s_nop 0; {USE}"),
        ("hazard", f"v_dot4c_i32_i8 v1, v2, v3; v_dot4c_i32_i8 v1, v2, v3; ?s_nop 2; {USE}"),
        ("hazard", f"v_mov_b32 v4, 0; ?s_nop 1; {MFMA}"),
        ("hazard", f"{MFMA}; ?s_nop 6; {USE}"),
        ("hazard", f"{MFMA}; ?s_nop 2; v_mov_b32 v8, 0"),
        ("hazard", f"{MFMA}; ?s_nop 4; v_mfma_f32_16x16x16_f16 v[12:15], v[6:7], v[6:7], v[2:5]"),
        (
            "hazard",
            f"{MFMA}; ?v_mfma_f32_16x16x16_f16 v[2:5], v[6:7], v[6:7], v[0:3]; "
            "v_mfma_f32_16x16x16_f16 v[12:15], v[6:7], v[6:7], v[2:5]",
        ),
        ("hazard", f"v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], 0; ?s_nop 10; {OLD_STORE}"),
        (
            "hazard",
            "v_mfma_f64_16x16x4_f64 v[0:7], v[16:17], v[18:19], 0; s_nop 7; ?s_nop 9; ds_write_b32 v20, v1",
        ),
    ],
    "gfx90a": [("hazard", f"{MFMA.replace('x16_f16', 'x16f16')}; ?s_nop 10; {USE}")],
    "gfx950": [("hazard", f"{MFMA}; ?s_nop 7; {USE}")],
}
# With whether LLVM's assembler knows that it is wrong. Those that it does can only be written as numbers.
OPERANDS = [
    ("gfx1100", ".long 0xd6550000, 0x040c04fa, 0xff016101", "second source must be a vector", True),
    ("gfx1100", ".long 0xd6130000, 0x000c0401", "3 scalar values, and the limit is 2", True),
    ("gfx1100", ".long 0xc8c60d00, 0x06040b04", "v0 and v4 are in one bank", True),
    ("gfx1201", ".long 0x7e0020fa, 0xff016102", "cannot have DPP", True),
    ("gfx942", ".long 0xd2800000, 0x00020903", "v3 is not a multiple of 2", True),
    ("gfx942", ".long 0xffffffff", "unknown instruction", True),
    ("gfx1100", "v_subrev_nc_u32_dpp v0, v1, v2 row_xmask:1", "other source", False),
    ("gfx942", "v_lshlrev_b32_dpp v0, v1, v2 row_shl:1", "other source", False),
    ("gfx1100", "v_mov_b32 v200, 0", "does not ask for v200", False),
]


def from_c(source, arch):
    return clang(source, arch, "-O2", "-DKERNEL=__attribute__((amdgpu_kernel)) void", language="c")


def build(arch, programs):
    kernel = 'KERNEL k{}(void) {{ __asm__ volatile("{}" ::: "v63", "s63"); }}\n'
    return from_c("".join(kernel.format(n, p.replace(";", r"\n")) for n, p in enumerate(programs)), arch)


def without_remedy(program):
    shorter = re.sub(r"\?s_nop ([1-9]\d*)", lambda found: f"s_nop {int(found[1]) - 1}", program)
    return re.sub(r"\?[^;]*", "", shorter)


@pytest.mark.parametrize("arch", CASES)
def test_a_fault_is_found_and_its_remedy_passes(arch):
    assert verify(build(arch, [program.replace("?", "") for _, program in CASES[arch]])) == []
    findings = verify(build(arch, [without_remedy(program) for _, program in CASES[arch]]))
    found = [[f.rule for f in findings if f.function == f"k{n}"] for n in range(len(CASES[arch]))]
    assert [(case, rules) for case, rules in zip(CASES[arch], found, strict=True) if rules != [case[0]]] == []


@pytest.mark.parametrize(("arch", "code", "cause", "assembler_knows"), OPERANDS)
def test_illegal_operands(arch, code, cause, assembler_knows):
    data, encodings = build(arch, [code]), Encodings()
    (finding,) = verify(data)
    assert finding.rule == "operand"
    assert cause in finding.cause
    encodings.add(data)
    assert bool(encodings.rejected()) == assembler_knows


def test_a_function_waits_for_its_caller():
    source = """
    __attribute__((noinline)) int twice(int *p) { return 2 * *p; }
    KERNEL k(int *p) { p[1] = twice(p); }
    """
    data = from_c(source, "gfx1100")
    assert verify(data) == []
    wait_for_all, no_operation = (word.to_bytes(4, "little") for word in (0xBF890000, 0xBF800000))
    assert {(f.function, f.rule) for f in verify(data.replace(wait_for_all, no_operation))} == {
        ("twice", "wait")
    }
