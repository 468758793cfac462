"""An estimate of cycles from AMD's published rates: the time of a compute unit's busiest part.

It leaves out latency, bank conflicts and global memory, and takes the waves to be spread evenly.
"""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from ptxlate.emulator.counts import kind_of
from ptxlate.targets import find_target

_LDS_BYTES = 128  # a cycle
_QUARTER_RATE = re.compile(r"v_(exp|log|rcp|rsq|sqrt|sin|cos|mul_lo_u32|mul_hi_[iu]32|mad_\w*[iu]64)")
_FREE = ("s_wait", "s_delay_alu", "s_nop", "s_clause")
_SHAPE = re.compile(r"_(\d+)x(\d+)x(\d+)_?[a-z]+(\d+)")
_ACCESS = re.compile(r"_[biu](\d+)")


class _Unit(NamedTuple):
    simds: int
    vector_cycles: int  # of a plain instruction
    terms: dict[int, int]  # that a SIMD multiplies and adds in a cycle, by their bits
    overlaps: bool  # whether matrix and vector instructions run side by side


_UNITS = {
    "RDNA3": _Unit(2, 1, {16: 128, 8: 128}, False),
    "RDNA4": _Unit(2, 1, {16: 256, 8: 512}, False),
    "CDNA2": _Unit(4, 4, {16: 128, 8: 128}, True),
    "CDNA3": _Unit(4, 4, {16: 256, 8: 512}, True),
    "CDNA4": _Unit(4, 4, {16: 512, 8: 1024}, True),
}


def estimate(executed: Counter[str], arch: str) -> float:
    """`executed` has the count of each mnemonic."""
    target = find_target(arch)
    unit, busy = _UNITS[target.family], Counter[str]()
    for name, count in executed.items():
        kind = kind_of(name)
        if kind == "matrix" and (shape := _SHAPE.search(name)):
            m, n, k, bits = map(int, shape.groups())
            busy[kind if unit.overlaps else "vector"] += count * m * n * k // unit.terms[bits]
        elif kind == "vector":
            busy[kind] += count * unit.vector_cycles * (4 if _QUARTER_RATE.match(name) else 1)
        elif kind == "shared" and (access := _ACCESS.search(name)):
            size = max(4, int(access[1]) // 8) * (2 if "2" in name[: access.start()] else 1)
            busy[kind] += count * unit.simds * size * target.wave_size // _LDS_BYTES
        elif kind == "scalar" and not name.startswith(_FREE):
            busy[kind] += count * unit.vector_cycles
    return max(busy.values()) / unit.simds
