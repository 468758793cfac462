"""Data-parallel primitives: one source of an instruction comes from another lane."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import Dpp, Instruction
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.gpus import Gpu
from ptxlate.emulator.semantics.operands import Reader
from ptxlate.emulator.waves import Waves

_NONE = -1  # no source lane
_REVERSED_SUBTRACTION = re.compile(r"v_subb?rev_\w*u\d\d")
_REVERSED_SHIFT = re.compile(r"v_[al]sh[lr]rev_")

# By the control's upper bits: the source's place in the row of 16, from the lane's and the lower bits.
_WITHIN_ROW: dict[int, Callable[[int, int], int]] = {
    0x100: lambda place, n: place + n,
    0x110: lambda place, n: place - n,
    0x120: lambda place, n: (place - n) % 16,
    0x150: lambda place, n: n,
    0x160: lambda place, n: place ^ n,
}
_FIXED: dict[int, Callable[[int], int]] = {
    0x130: lambda lane: lane + 1 if lane < 63 else _NONE,
    0x134: lambda lane: (lane + 1) % 64,
    0x138: lambda lane: lane - 1,
    0x13C: lambda lane: (lane - 1) % 64,
    0x140: lambda lane: lane ^ 15,
    0x141: lambda lane: lane ^ 7,
    0x142: lambda lane: (lane & 48) - 1,
    0x143: lambda lane: 31 if lane >= 32 else _NONE,
}


def moved_source(instruction: Instruction, gpu: Gpu) -> int:
    """Which source comes from another lane.

    The manuals say the first. Silicon swaps the sources of a reversed integer operation before DPP
    (llvm/llvm-project pull request 216835).
    """
    name = instruction.mnemonic
    return int(
        bool(_REVERSED_SUBTRACTION.match(name) or (gpu.dpp_reverses_shifts and _REVERSED_SHIFT.match(name)))
    )


def _source_lane(dpp: Dpp, lane: int) -> int:
    control = dpp.control
    if dpp.eight:
        return lane & ~7 | control >> 3 * (lane & 7) & 7
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    if control in _FIXED:
        return _FIXED[control](lane)
    if control & ~15 not in _WITHIN_ROW:
        raise Fault(f"unknown DPP control {control:#x}")
    place = _WITHIN_ROW[control & ~15](lane & 15, control & 15)
    return lane & ~15 | place if 0 <= place < 16 else _NONE


@cache
def _pattern(dpp: Dpp, wave_size: int) -> tuple[Array, Array | None]:
    """Each lane's source, and which lanes have one (None if all do)."""
    sources = np.array([_source_lane(dpp, lane) for lane in range(wave_size)])
    if sources.max() >= wave_size:
        raise Fault(f"DPP control {dpp.control:#x} needs 64 lanes")
    return sources, None if sources.min() >= 0 else sources >= 0


def _valid(w: Waves, dpp: Dpp, sources: Array, present: Array | None) -> Array | None:
    if w.active is None or dpp.fetch_inactive:
        return present
    return _both(w.active.take(sources, 1), present)


def _both(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a & b


def permuted(read: Reader, dpp: Dpp, wave_size: int) -> Reader:
    sources, present = _pattern(dpp, wave_size)

    def read_other_lanes(w: Waves) -> Array:
        value, valid = w.spread(read(w)).take(sources, 1), _valid(w, dpp, sources, present)
        return value if valid is None else value * valid

    return read_other_lanes


def written_lanes(dpp: Dpp, wave_size: int) -> Callable[[Waves], Array | None]:
    sources, present = _pattern(dpp, wave_size)
    lane = np.arange(wave_size)
    chosen = (dpp.row_mask >> lane // 16 & dpp.bank_mask >> lane // 4 % 4 & 1).astype(bool)
    enabled = None if chosen.all() else chosen

    def lanes(w: Waves) -> Array | None:
        written = _both(w.active, enabled)
        return written if dpp.zero_invalid else _both(written, _valid(w, dpp, sources, present))

    return lanes
