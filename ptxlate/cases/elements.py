"""The types of a buffer's elements. Elements are held as unsigned bits, so that no NaN is ever altered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlate.errors import PtxlateError

Bits = NDArray[Any]


@dataclass(frozen=True)
class Element:
    name: str
    size: int
    numpy: str | None  # NumPy's own type for it, if there is one
    mantissa_bits: int = 0  # of a float

    @property
    def storage(self) -> np.dtype[Any]:
        return np.dtype(f"<u{self.size}")

    @property
    def is_float(self) -> bool:
        return self.mantissa_bits > 0

    def bits_of(self, data: NDArray[Any]) -> Bits:
        """The memory of any array, as elements of this type."""
        if data.nbytes % self.size:
            raise PtxlateError(f"{data.nbytes} bytes are no whole number of {self.name} elements")
        return np.frombuffer(data.tobytes(), self.storage)

    def typed(self, bits: Bits) -> NDArray[Any]:
        """The same memory as NumPy's type for these elements, where it has one."""
        return bits.view(self.numpy or self.storage)

    def values(self, bits: Bits) -> NDArray[Any]:
        """The numbers that `bits` stand for: integers, or float64."""
        if not self.is_float:
            return self.typed(bits)
        with np.errstate(invalid="ignore"):
            if self.numpy:
                return self.typed(bits).astype(np.float64)
            return self._narrow_float_values(bits.astype(np.int64))

    def _narrow_float_values(self, bits: NDArray[np.int64]) -> NDArray[np.float64]:
        sign_bit = 8 * self.size - 1
        one, top = 1 << self.mantissa_bits, (1 << (sign_bit - self.mantissa_bits)) - 1
        exponent, mantissa = (bits >> self.mantissa_bits) & top, bits % one
        size = (mantissa / one + (exponent > 0)) * np.exp2(np.maximum(exponent, 1) - top // 2)
        if self.name == "e4m3":  # it has no infinity, and a NaN only with all bits set
            size = np.where((exponent == top) & (mantissa == one - 1), np.nan, size)
        else:
            size = np.where(exponent == top, np.where(mantissa, np.nan, np.inf), size)
        return np.where(bits >> sign_bit, -size, size)

    def encode(self, items: Sequence[object]) -> Bits:
        """Numbers are values, rounded to the nearest; a string such as "0x7fc00000" is bits."""
        return np.array([self._encode(item) for item in items], self.storage)

    def _encode(self, item: object) -> int:
        modulus = 1 << (8 * self.size)
        if isinstance(item, str) and item[:2].lower() == "0x":
            try:
                if (bits := int(item, 16)) < modulus:
                    return bits
            except ValueError:
                pass
        elif isinstance(item, int | float) and self.is_float:
            if (rounded := self._round(item)) is not None:
                return rounded
        elif isinstance(item, int) and -modulus // 2 <= item < modulus:
            return item % modulus
        raise PtxlateError(f"{item!r} is no {self.name}")

    def _round(self, value: float) -> int | None:
        """The bits of the nearest float, ties to even; None if `value` is too large."""
        if self.numpy:
            try:
                with np.errstate(over="raise"):
                    return int(np.array(value, self.numpy).view(self.storage))
            except (FloatingPointError, OverflowError):
                return None
        sign = 1 << (8 * self.size - 1)
        table = self.values(np.arange(sign, dtype=self.storage))
        if value != value:
            return sign - 1
        if abs(value) > table[np.isfinite(table)][-1] and abs(value) not in table:
            return None
        above = int(np.searchsorted(table, abs(value)))
        nearest = above
        if table[above] != abs(value):
            nearest = min(above - 1, above, key=lambda bits: (abs(table[bits] - abs(value)), bits % 2))
        return nearest | (sign if math.copysign(1, value) < 0 else 0)

    def hexadecimal(self, bits: int) -> str:
        return f"{int(bits):#0{2 + 2 * self.size}x}"

    def text(self, bits: int) -> str:
        """The shortest decimal that gives these bits back."""
        element = np.array([bits], self.storage)
        return str(self.typed(element)[0] if self.numpy else self.values(element)[0])


ELEMENTS = {
    element.name: element
    for element in (
        *(Element(f"u{8 * size}", size, f"<u{size}") for size in (1, 2, 4, 8)),
        *(Element(f"s{8 * size}", size, f"<i{size}") for size in (1, 2, 4, 8)),
        Element("e4m3", 1, None, 3),
        Element("e5m2", 1, None, 2),
        Element("bf16", 2, None, 7),
        Element("f16", 2, "<f2", 10),
        Element("f32", 4, "<f4", 23),
        Element("f64", 8, "<f8", 52),
    )
}


def find_element(name: object) -> Element:
    if not isinstance(name, str) or name not in ELEMENTS:
        raise PtxlateError(f"unknown type {name!r}; expected one of {', '.join(ELEMENTS)}")
    return ELEMENTS[name]


def element_of(dtype: np.dtype[Any]) -> Element:
    """The type for an array's elements. Complex numbers are pairs, and anything else is bytes."""
    wanted = np.dtype(f"<f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype
    return next((e for e in ELEMENTS.values() if e.numpy and np.dtype(e.numpy) == wanted), ELEMENTS["u8"])
