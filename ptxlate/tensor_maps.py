"""Tensor maps, whose 128 bytes CUDA leaves opaque. Ours are the arguments of `cuTensorMapEncodeTiled`."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

BYTES = 128
MAX_RANK = 5
# The offset of each field. Libraries clear a bit in bytes 8 to 15 after encoding, so those are not used.
ADDRESS, STRIDES, SIZES, BOX, ELEMENT_STRIDES = 0, 16, 48, 68, 88
RANK, TYPE, INTERLEAVE, SWIZZLE, FILL = 108, 112, 116, 120, 124
_LAYOUT = struct.Struct("<Q8x4Q5I5I5I5I")
_LARGEST_SIZE = (1 << 32) - 1  # stands for 2^32 too, since coordinates have 31 bits


class ElementType(NamedTuple):
    name: str  # PTX's
    size: int
    replace_code: int  # in `tensormap.replace`


# In the order of CUDA's numbers.
ELEMENT_TYPES = (
    ElementType("u8", 1, 0),
    ElementType("u16", 2, 1),
    ElementType("u32", 4, 2),
    ElementType("s32", 4, 3),
    ElementType("u64", 8, 4),
    ElementType("s64", 8, 5),
    ElementType("f16", 2, 6),
    ElementType("f32", 4, 7),
    ElementType("f64", 8, 9),
    ElementType("bf16", 2, 10),
    ElementType("f32.ftz", 4, 8),
    ElementType("tf32", 4, 11),
    ElementType("tf32.ftz", 4, 12),
)
TYPE_NUMBERS = {type.name: number for number, type in enumerate(ELEMENT_TYPES)}
SWIZZLE_BYTES = (0, 32, 64, 128)


@dataclass(frozen=True)
class TensorMap:
    """With CUDA's numbers, and the innermost axis first. That axis has no entry in `strides`."""

    address: int
    type: int
    sizes: Sequence[int]
    strides: Sequence[int]
    box: Sequence[int]
    element_strides: Sequence[int]
    swizzle: int = 0
    fill: int = 0

    def encode(self) -> bytes:
        def padded(values: Sequence[int], count: int = MAX_RANK) -> list[int]:
            return [*values, *[0] * (count - len(values))]

        sizes = [min(size, _LARGEST_SIZE) for size in self.sizes]
        return _LAYOUT.pack(
            self.address,
            *padded(self.strides, MAX_RANK - 1),
            *padded(sizes),
            *padded(self.box),
            *padded(self.element_strides),
            *(len(sizes), self.type, 0, self.swizzle, self.fill),
        )
