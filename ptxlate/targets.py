"""The AMD GPUs that ptxlate compiles for, and all that differs between them."""

from __future__ import annotations

from dataclasses import dataclass

from ptxlate.errors import PtxlateError

WARP_SIZE = 32
MAX_BLOCK_THREADS = 1024
DEFAULT_ARCH = "gfx1100"


@dataclass(frozen=True)
class Target:
    name: str
    family: str
    products: str
    machine: int  # EF_AMDGPU_MACH in a code object's ELF header
    wave_size: int
    shared_bytes: int  # for one block
    features: frozenset[str]


# The features that rules ask about:
#   bf16_convert v_cvt_pk_bf16_f32
#   dot4_mixed   v_dot4_i32_iu8, whose operands may differ in sign
#   dot4_signed  v_dot4_i32_i8
#   dpp_xor      DPP row_xmask and row_share, and v_permlanex16
#   fp8_fnuz     conversions and matrix cores for the FNUZ kind of FP8
#   fp8_ocp      the same for the OCP kind, which is PTX's
#   packed_f32   v_pk_add_f32, v_pk_mul_f32 and v_pk_fma_f32
#   realtime_message  the constant-rate clock is read with s_sendmsg_rtn, not s_memrealtime
#   simulated_trap  s_trap may do nothing, so LLVM follows it with an interrupt and a halt
_RDNA2 = frozenset({"dot4_signed", "dpp_xor"})
_RDNA3 = frozenset({"dot4_mixed", "dpp_xor", "realtime_message"})
_NAVI3 = _RDNA3 | {"simulated_trap"}
_RDNA4 = _RDNA3 | {"fp8_ocp"}
_CDNA2 = frozenset({"dot4_signed", "packed_f32"})
_CDNA3 = _CDNA2 | {"fp8_fnuz"}
_CDNA4 = _CDNA2 | {"bf16_convert", "fp8_ocp"}
_KIB = 1024

TARGETS = {
    target.name: target
    for target in (
        Target("gfx1030", "RDNA2", "Radeon RX 6800, 6900, PRO W6800", 0x36, 32, 64 * _KIB, _RDNA2),
        Target("gfx1031", "RDNA2", "Radeon RX 6700, 6750 XT", 0x37, 32, 64 * _KIB, _RDNA2),
        Target("gfx1032", "RDNA2", "Radeon RX 6600, 6650 XT, PRO W6600", 0x38, 32, 64 * _KIB, _RDNA2),
        Target("gfx1034", "RDNA2", "Radeon RX 6400, 6500 XT", 0x3E, 32, 64 * _KIB, _RDNA2),
        Target("gfx1035", "RDNA2", "Ryzen 6000 (Radeon 660M, 680M)", 0x3D, 32, 64 * _KIB, _RDNA2),
        Target("gfx1100", "RDNA3", "Radeon RX 7900, PRO W7800, W7900", 0x41, 32, 64 * _KIB, _NAVI3),
        Target("gfx1101", "RDNA3", "Radeon RX 7700 XT, 7800 XT", 0x46, 32, 64 * _KIB, _NAVI3),
        Target("gfx1102", "RDNA3", "Radeon RX 7600", 0x47, 32, 64 * _KIB, _NAVI3),
        Target("gfx1103", "RDNA3", "Ryzen 7040, 8040 (Radeon 760M, 780M)", 0x44, 32, 64 * _KIB, _NAVI3),
        Target("gfx1150", "RDNA3", "Ryzen AI 300 (Radeon 880M, 890M)", 0x43, 32, 64 * _KIB, _RDNA3),
        Target("gfx1151", "RDNA3", "Ryzen AI Max (Radeon 8050S, 8060S)", 0x4A, 32, 64 * _KIB, _RDNA3),
        Target("gfx1152", "RDNA3", "Ryzen AI 300 (Radeon 840M, 860M)", 0x55, 32, 64 * _KIB, _RDNA3),
        Target("gfx1200", "RDNA4", "Radeon RX 9060", 0x48, 32, 64 * _KIB, _RDNA4),
        Target("gfx1201", "RDNA4", "Radeon RX 9070, AI PRO R9700", 0x4E, 32, 64 * _KIB, _RDNA4),
        Target("gfx90a", "CDNA2", "Instinct MI210, MI250", 0x3F, 64, 64 * _KIB, _CDNA2),
        Target("gfx942", "CDNA3", "Instinct MI300, MI325X", 0x4C, 64, 64 * _KIB, _CDNA3),
        Target("gfx950", "CDNA4", "Instinct MI350X, MI355X", 0x4F, 64, 160 * _KIB, _CDNA4),
    )
}


def find_target(name: str) -> Target:
    """The target for a GPU name, plain or as HIP reports it (`gfx942:sramecc+:xnack-`)."""
    base, *settings = str(name).strip().lower().split(":")
    if base not in TARGETS:
        raise PtxlateError(f"unknown GPU {name!r}; ptxlate compiles for {', '.join(TARGETS)}")
    for setting in settings:
        if setting not in ("sramecc+", "sramecc-", "xnack+", "xnack-"):
            raise PtxlateError(f"unknown setting {setting!r} in GPU name {name!r}; expected sramecc or xnack")
    return TARGETS[base]
