"""Compares a buffer with the expected one, and describes how they differ."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ptxlate.cases.case import Tolerance
from ptxlate.cases.elements import Bits, Element
from ptxlate.quantities import counted

_SHOWN = 8


def differences(element: Element, got: Bits, expected: Bits, tolerance: Tolerance) -> list[str]:
    """A count of the differing elements and a line for each of the first; nothing if they agree."""
    if tolerance.sorted:
        got, expected = (bits[np.lexsort((bits, element.values(bits)))] for bits in (got, expected))
    wrong = np.flatnonzero(~_agree(element, got, expected, tolerance))
    if not wrong.size:
        return []
    lines = [f"{wrong.size} of {got.size} {element.name} elements differ{' once sorted' * tolerance.sorted}"]
    for index in wrong[:_SHOWN]:
        pair = got[index : index + 1], expected[index : index + 1]
        mine, theirs = (f"{element.text(bits[0])} ({element.hexadecimal(bits[0])})" for bits in pair)
        lines.append(f"  [{index}] is {mine}, expected {theirs}{_distance_text(element, *pair)}")
    return lines


def ulp_distance(a: Bits, b: Bits) -> NDArray[np.uint64]:
    """How many representable floats apart two sets of bits are. The two zeros are 0 apart."""
    sign = np.uint64(1 << (8 * a.itemsize - 1))
    a, b = a.astype(np.uint64), b.astype(np.uint64)
    low, high = np.minimum(a & ~sign, b & ~sign), np.maximum(a & ~sign, b & ~sign)
    distance: NDArray[np.uint64] = np.where((a ^ b) & sign, high + low, high - low)
    return distance


def _agree(element: Element, got: Bits, expected: Bits, tolerance: Tolerance) -> NDArray[np.bool_]:
    agree: NDArray[np.bool_] = got == expected
    if not element.is_float:
        return agree
    x, y = element.values(got), element.values(expected)
    agree |= np.isnan(x) & np.isnan(y)
    if tolerance.ulp:
        agree |= ~np.isnan(x) & ~np.isnan(y) & (ulp_distance(got, expected) <= tolerance.ulp)
    if tolerance.atol or tolerance.rtol:
        with np.errstate(all="ignore"):
            agree |= np.isfinite(y) & (np.abs(x - y) <= tolerance.atol + tolerance.rtol * np.abs(y))
    return agree


def _distance_text(element: Element, got: Bits, expected: Bits) -> str:
    if not element.is_float or np.isnan(element.values(np.concatenate([got, expected]))).any():
        return ""
    ulps = int(ulp_distance(got, expected)[0])
    return f": {counted(ulps, 'ulp')} apart"
