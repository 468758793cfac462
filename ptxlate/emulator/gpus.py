"""The GPUs that can be emulated, and how their behaviour differs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ptxlate.emulator.encoding import families
from ptxlate.emulator.encoding.families import Family


@dataclass(frozen=True, eq=False)
class Gpu:
    family: Family
    wave_size: int
    matrix_layouts: str  # a key in layouts.py
    scalar_registers: int = 106
    unified_registers: bool = False  # accumulation registers follow the vector ones in one file
    fp8: tuple[str, str] = ("e4m3", "e5m2")  # what the mnemonics call fp8 and bf8
    ieee_mode_bits: bool = True  # without them, clamp zeroes NaN and output modifiers always apply
    block_ids_in_ttmp: bool = False
    scratch_through_buffers: bool = False  # the kernel is handed a buffer resource and its wave's offset
    half_loads_preserve: bool = True  # with ECC, a 16-bit load zeroes the register's other half
    global_float_add_flushes: bool = True
    short_results_preserve: bool = True  # else a 16-bit VOP1 or VOP2 result zeroes the upper half
    dot2_flushes: bool = False
    clock_bits: int = 20  # of SHADER_CYCLES


_RDNA3 = Gpu(families.RDNA3, 32, "rdna3")
_RDNA3_5 = replace(_RDNA3, family=families.RDNA3_5)
_RDNA4 = Gpu(
    families.RDNA4,
    32,
    "rdna4",
    ieee_mode_bits=False,
    block_ids_in_ttmp=True,
    global_float_add_flushes=False,
    clock_bits=32,
)
_CDNA = Gpu(
    families.CDNA3,
    64,
    "cdna",
    scalar_registers=102,
    unified_registers=True,
    half_loads_preserve=False,
    short_results_preserve=False,
    dot2_flushes=True,
)

GPUS = {
    "gfx1100": _RDNA3,
    "gfx1101": _RDNA3,
    "gfx1102": _RDNA3,
    "gfx1150": _RDNA3_5,
    "gfx1151": _RDNA3_5,
    "gfx1200": _RDNA4,
    "gfx1201": _RDNA4,
    "gfx90a": replace(_CDNA, family=families.CDNA2, scratch_through_buffers=True),
    "gfx942": replace(_CDNA, fp8=("e4m3fnuz", "e5m2fnuz")),
    "gfx950": replace(_CDNA, family=families.CDNA4),
}
