"""Tensor maps from arrays, checked as CUDA checks them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.runtime.drivers.base import Region
from ptxlate.tensor_maps import ELEMENT_TYPES, MAX_RANK, SWIZZLE_BYTES, TYPE_NUMBERS, TensorMap

_ALIGNMENT = 16
_LARGEST_SIZE, _LARGEST_STRIDE, _LARGEST_BOX, _LARGEST_STEP = 1 << 32, (1 << 40) - 1, 256, 8


def _numbers(what: str, given: Any, count: int, least: int, most: int) -> list[int]:
    """Innermost first."""
    if not isinstance(given, Sequence) or len(given) != count:
        raise PtxlateError(f"a tensor map's {what} must be a tuple of {count}, not {given!r}")
    return [whole_number(f"each of a tensor map's {what}", number, least, most) for number in reversed(given)]


def _type_number(type: str | None, dtype: np.dtype[Any]) -> int:
    if type is None:
        kind = "f" if dtype.kind == "f" else "s" if dtype.kind == "i" and dtype.itemsize >= 4 else "u"
        type = f"{kind}{8 * dtype.itemsize}"
    if not isinstance(type, str) or type not in TYPE_NUMBERS:
        raise PtxlateError(f"a tensor map's type is one of {', '.join(TYPE_NUMBERS)}, not {type!r}")
    return TYPE_NUMBERS[type]


def describe(
    memory: Region,
    dtype: np.dtype[Any],
    shape: Sequence[int],
    strides: Sequence[int] | None,
    box: Sequence[int],
    steps: Sequence[int] | None,
    type: str | None,
    swizzle: int,
    fill_nan: bool,
) -> TensorMap:
    number = _type_number(type, dtype)
    name, size, _ = ELEMENT_TYPES[number]
    rank = whole_number(
        "a tensor's number of axes", len(shape) if isinstance(shape, Sequence) else 0, 1, MAX_RANK
    )
    sizes = _numbers("shape", shape, rank, 1, _LARGEST_SIZE)
    dense = [size * int(np.prod(shape[axis:], dtype=object)) for axis in range(1, rank)]
    pitches = _numbers("strides", dense if strides is None else strides, rank - 1, 0, _LARGEST_STRIDE)
    boxes = _numbers("box", box, rank, 1, _LARGEST_BOX)
    skips = _numbers("steps", [1] * (rank - 1) if steps is None else steps, rank - 1, 1, _LARGEST_STEP)
    if any(value % _ALIGNMENT for value in (memory.address, boxes[0] * size, *pitches)):
        raise PtxlateError(
            f"a tensor's address, its strides and its box's rows need multiples of {_ALIGNMENT} bytes"
        )
    if swizzle not in SWIZZLE_BYTES or 0 < swizzle < boxes[0] * size:
        raise PtxlateError(
            f"the swizzle is 0, or 32, 64 or 128 bytes and no less than a box's row; not {swizzle!r}"
        )
    if fill_nan and name[0] in "us":
        raise PtxlateError(f"a tensor of {name} cannot be filled with NaN")
    span = sizes[0] * size + sum(
        (length - 1) * pitch for length, pitch in zip(sizes[1:], pitches, strict=True)
    )
    if span > memory.nbytes:
        raise PtxlateError(f"the tensor spans {span} bytes, but its buffer has {memory.nbytes}")
    mode = SWIZZLE_BYTES.index(swizzle)
    return TensorMap(memory.address, number, sizes, pitches, boxes, [1, *skips], mode, int(bool(fill_nan)))
