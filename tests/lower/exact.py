"""Float formats in exact rational arithmetic: the reference for the float rules."""

import math
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class Format:
    exponent: int
    fraction: int

    @property
    def sign(self):
        return 1 << self.exponent + self.fraction

    @property
    def infinity(self):
        return self.sign - (1 << self.fraction)

    @property
    def least(self):
        """The least subnormal."""
        return Fraction(2) ** (2 - (1 << self.exponent - 1) - self.fraction)

    def value(self, bits):
        """The number, were there no infinities or NaNs."""
        exponent, fraction = divmod(bits % self.sign, 1 << self.fraction)
        size = fraction if exponent == 0 else fraction + (1 << self.fraction) << exponent - 1
        return (-1 if bits & self.sign else 1) * size * self.least

    def flush(self, bits):
        return bits if bits & self.infinity else bits & self.sign

    def round(self, number, rounding="rn", limit=None):
        """The bits for a number; `limit` is the largest magnitude's, if that is not infinity's."""
        steps = abs(number) / self.least
        binade = max(0, math.floor(steps).bit_length() - self.fraction - 1)
        steps /= 1 << binade
        outward = rounding == ("rm" if number < 0 else "rp")
        whole = round(steps) if rounding == "rn" else math.ceil(steps) if outward else math.floor(steps)
        limit = limit or self.infinity - (rounding != "rn" and not outward)
        return min(whole + (binade << self.fraction), limit) | (self.sign if number < 0 else 0)


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}
