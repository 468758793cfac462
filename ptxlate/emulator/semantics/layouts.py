"""Where WMMA and MFMA keep each element of their matrices.

A layout spells out a lane's number and an element's position in that lane's registers, from the lowest
bit up, as bits of the indices in D[b][i][j] += A[b][i][k] * B[b][k][j]. `-` is a lane bit that
holds a copy. B lies as A does, with j for i. A sparse A lies so once each lane has spread its elements.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

import numpy as np

from ptxlate.emulator.arrays import Array


@dataclass(frozen=True)
class Layout:
    lane: str
    position: str

    @property
    def elements(self) -> int:
        """In one lane."""
        return 1 << len(self.position.split())


def _bits(index: str, start: int, stop: int) -> str:
    return " ".join(f"{index}{bit}" for bit in range(start, stop))


def _log2(number: int) -> int:
    return number.bit_length() - 1


def input_layout(family: str, m: int, k: int, blocks: int, element_bits: int) -> Layout:
    rows, depth = _bits("i", 0, _log2(m)), _log2(k)
    if family == "rdna3":
        return Layout(f"{rows} -", _bits("k", 0, depth))
    if family == "rdna4" and element_bits == 16:
        return Layout(f"{rows} k2", "k0 k1 k3") if k == 16 else Layout(f"{rows} k3", "k0 k1 k2 k4")
    in_lane = _log2(m * k * blocks // (32 if family == "rdna4" else 64))
    return Layout(
        f"{rows} {_bits('b', 0, _log2(blocks))} {_bits('k', in_lane, depth)}", _bits("k", 0, in_lane)
    )


# By family, rows, and whether the elements are f64. MFMA's blocks follow in the position's upper bits.
_ACCUMULATORS = {
    ("rdna3", 16, False): Layout("j0 j1 j2 j3 i0", "i1 i2 i3"),
    ("rdna4", 16, False): Layout("j0 j1 j2 j3 i3", "i0 i1 i2"),
    ("cdna", 4, False): Layout("j0 j1 b0 b1 b2 b3", "i0 i1"),
    ("cdna", 16, False): Layout("j0 j1 j2 j3 i2 i3", "i0 i1"),
    ("cdna", 32, False): Layout("j0 j1 j2 j3 j4 i2", "i0 i1 i3 i4"),
    ("cdna", 4, True): Layout("j0 j1 b0 b1 i0 i1", ""),
    ("cdna", 16, True): Layout("j0 j1 j2 j3 i0 i1", "i2 i3"),
}


def accumulator_layout(family: str, m: int, blocks: int, element_bits: int) -> Layout:
    layout = _ACCUMULATORS[family, m, element_bits == 64]
    if "b0" in layout.lane:
        return layout
    return Layout(layout.lane, f"{layout.position} {_bits('b', 0, _log2(blocks))}")


@cache
def places(layout: Layout, indices: str) -> Array:
    """For each element, by the three `indices`, its lane times `layout.elements` plus its position."""
    weights = {name: 1 << n for n, name in enumerate(f"{layout.position} {layout.lane}".split())}
    axes = []
    for index in indices:
        own = [weights[name] for name in sorted(weights) if name[0] == index]
        axes.append(
            [sum(w for bit, w in enumerate(own) if value >> bit & 1) for value in range(1 << len(own))]
        )
    first, second, third = np.ix_(*axes)
    return first + second + third
