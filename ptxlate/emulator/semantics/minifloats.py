"""The 8-bit float formats: OCP's two, and their FNUZ forms, which have one NaN, no -0 and no infinity."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ptxlate.emulator.arrays import Array

_SIGN = 0x80


@dataclass(frozen=True)
class Minifloat:
    fraction_bits: int
    bias: int
    largest: int  # the code of the largest finite value
    nan: int
    has_infinity: bool = False

    @cached_property
    def _magnitudes(self) -> Array:
        """Of the codes up to the largest, and of the one that would follow it."""
        exponent, fraction = np.divmod(np.arange(self.largest + 2), 1 << self.fraction_bits)
        significand = fraction + (exponent > 0) * (1 << self.fraction_bits)
        return significand * 2.0 ** (np.maximum(exponent, 1) - self.bias - self.fraction_bits)

    @cached_property
    def values(self) -> Array:
        """The f32 value of every code."""
        positive = np.full(_SIGN, np.nan, np.float32)
        positive[: self.largest + 1] = self._magnitudes[:-1]
        if self.has_infinity:
            positive[self.largest + 1] = np.inf
        values = np.concatenate((positive, -positive))
        values[self.nan] = np.nan
        return values

    def encode(self, value: Array, saturate: bool) -> Array:
        """Rounds to nearest. What is too large becomes the largest if `saturate`, else infinity or NaN."""
        midpoints = (self._magnitudes[:-1] + self._magnitudes[1:]) / 2
        below, above = (np.searchsorted(midpoints, np.abs(value), side) for side in ("left", "right"))
        code = np.where(below % 2, above, below)
        if saturate:
            code = np.minimum(code, self.largest)
        negative = np.signbit(value) & ((code > 0) | (self.nan != _SIGN))
        invalid = np.isnan(value) | ((code > self.largest) & (not self.has_infinity))
        return (np.where(invalid, self.nan, code) | negative * _SIGN).astype(np.uint16)


MINIFLOATS = {
    "e4m3": Minifloat(3, 7, 0x7E, nan=0x7F),
    "e5m2": Minifloat(2, 15, 0x7B, nan=0x7E, has_infinity=True),
    "e4m3fnuz": Minifloat(3, 8, 0x7F, nan=_SIGN),
    "e5m2fnuz": Minifloat(2, 16, 0x7F, nan=_SIGN),
}


def minifloat(formats: tuple[str, str], name: str) -> Minifloat:
    """The format that a GPU with `formats` means by "fp8" or "bf8"."""
    return MINIFLOATS[formats[name == "bf8"]]
