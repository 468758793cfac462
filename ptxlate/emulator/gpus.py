"""The GPUs that can be emulated, and how their behaviour differs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from ptxlate.emulator.encoding import families
from ptxlate.emulator.encoding.families import Family


@dataclass(frozen=True, eq=False)
class Gpu:
    family: Family
    generation: str  # "rdna3", "cdna2": the key to its wait counters and hazards
    wave_size: int
    matrix_layouts: str | None  # a key in layouts.py
    scalar_registers: int = 106
    unified_registers: bool = False  # accumulation registers follow the vector ones in one file
    fp8: tuple[str, str] = ("e4m3", "e5m2")  # what the mnemonics call fp8 and bf8
    ieee_mode_bits: bool = True  # without them, clamp zeroes NaN and output modifiers always apply
    block_ids_in_ttmp: bool = False
    packed_thread_ids: bool = True  # all in v0; else in v0, v1 and v2
    scratch_through_buffers: bool = False  # the kernel is handed a buffer resource and its wave's offset
    half_loads_preserve: bool = True  # with ECC, a 16-bit load zeroes the register's other half
    global_float_add_flushes: bool = True
    short_results_preserve: bool = True  # else a 16-bit VOP1 or VOP2 result zeroes the upper half
    dot2_flushes: bool = False
    dot2_truncates: bool = False  # it and WMMA cut their terms to one grid before they add them
    dpp_reverses_shifts: bool = False  # DPP on a `rev` shift moves the value, not the count
    clock_bits: int = 20  # of SHADER_CYCLES
    realtime_megahertz: int = 100  # of the constant-rate clock. An instruction takes a tick of 100 MHz


_RDNA2 = Gpu(
    families.RDNA2,
    "rdna2",
    32,
    None,
    packed_thread_ids=False,
    scratch_through_buffers=True,
    dot2_flushes=True,
    dpp_reverses_shifts=True,
)
_RDNA3 = Gpu(families.RDNA3, "rdna3", 32, "rdna3", dot2_truncates=True)
_RDNA3_5 = replace(_RDNA3, family=families.RDNA3_5, generation="rdna3.5")
_RDNA4 = Gpu(
    families.RDNA4,
    "rdna4",
    32,
    "rdna4",
    ieee_mode_bits=False,
    block_ids_in_ttmp=True,
    global_float_add_flushes=False,
    clock_bits=32,
)
_CDNA = Gpu(
    families.CDNA3,
    "cdna3",
    64,
    "cdna",
    scalar_registers=102,
    unified_registers=True,
    half_loads_preserve=False,
    short_results_preserve=False,
    dot2_flushes=True,
    dpp_reverses_shifts=True,
)

GPUS = {
    **dict.fromkeys(("gfx1030", "gfx1031", "gfx1032", "gfx1034", "gfx1035"), _RDNA2),
    **dict.fromkeys(("gfx1100", "gfx1101", "gfx1102", "gfx1103"), _RDNA3),
    **dict.fromkeys(("gfx1150", "gfx1151", "gfx1152"), _RDNA3_5),
    **dict.fromkeys(("gfx1200", "gfx1201"), _RDNA4),
    "gfx90a": replace(
        _CDNA, family=families.CDNA2, generation="cdna2", scratch_through_buffers=True, realtime_megahertz=25
    ),
    "gfx942": replace(_CDNA, fp8=("e4m3fnuz", "e5m2fnuz")),
    "gfx950": replace(_CDNA, family=families.CDNA4, generation="cdna4"),
}


@cache
def in_waves_of(gpu: Gpu, lanes: int) -> Gpu:
    """RDNA also runs waves of 64 lanes, for which WMMA has other layouts."""
    return gpu if lanes <= gpu.wave_size else replace(gpu, wave_size=lanes, matrix_layouts=None)
