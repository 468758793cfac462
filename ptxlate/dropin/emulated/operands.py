"""The scalars, vectors and matrices of one BLAS call, as NumPy's views of the emulator's memory."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ptxlate.blas.reference import Array, narrowed, widened
from ptxlate.dropin.emulated.memory import AddressSpace
from ptxlate.dropin.remote import Refusal

INVALID_VALUE, NOT_SUPPORTED = 3, 7  # hipBLAS's statuses
Type = np.dtype[Any]
BF16 = np.dtype("u2")
TYPES: dict[int, Type] = {n: np.dtype(name) for n, name in enumerate(("f4", "f8", "f2", "i1", "c8", "c16"))}
TYPES |= {10: np.dtype("i4"), 14: BF16}
LETTERS = {"S": TYPES[0], "D": TYPES[1], "H": TYPES[2], "C": TYPES[4], "Z": TYPES[5]}


def require(condition: object, status: int = INVALID_VALUE) -> None:
    if not condition:
        raise Refusal(status)


class Stored(NamedTuple):
    """A matrix of which only some elements are kept: a triangle or a band, perhaps packed."""

    shape: tuple[int, int]
    places: tuple[Array, Array]  # the row and the column of each
    memory: Array
    offsets: Array

    def dense(self) -> Array:
        matrix = np.zeros(self.shape, self.memory.dtype)
        matrix[self.places] = self.memory[self.offsets]
        return matrix

    def store(self, matrix: Array) -> None:
        self.memory[self.offsets] = matrix[self.places]


class Operands:
    """Each argument is an attribute, under its name in the table of functions."""

    def __init__(
        self, space: AddressSpace, routine: str, dtype: Type, values: dict[str, Any], on_device: bool
    ) -> None:
        self._space = space
        self._on_device = on_device
        self.routine = routine
        self.dtype = dtype
        self.values = values
        self.real_scalars: set[str] = set()
        self.member = 0  # of a batch
        self.tables = False  # whether a batch is a table of pointers, and not strided

    def __getattr__(self, name: str) -> Any:
        return self.values[name]

    @property
    def real(self) -> Type:
        return np.empty(0, self.dtype).real.dtype

    def type_of(self, name: str, default: Type | None = None) -> Type:
        usual = self.real if name in self.real_scalars else self.dtype
        dtype: Type | None = self.values.get(f"{name}_type", usual if default is None else default)
        if dtype is None:
            raise Refusal(NOT_SUPPORTED)
        return dtype

    def scalars(self, name: str, count: int, dtype: Type | None = None) -> Array:
        """A copy, from the host or from the device as the pointer mode says."""
        dtype, address = self.type_of(name, dtype), self.values[name]
        require(address and (not self._on_device or self._space.find(address)))
        return widened(self._space.read(address, count * dtype.itemsize).view(dtype))

    def scalar(self, name: str, dtype: Type | None = None) -> Any:
        return self.scalars(name, 1, dtype)[0]

    def put(self, name: str, value: Any, dtype: Type | None = None) -> None:
        require(self.values[name])
        data = narrowed(np.atleast_1d(value), self.type_of(name, dtype))
        self._space.write(self.values[name], data.view(np.uint8))

    def flat(self, address: int, count: int, dtype: Type) -> Array:
        try:
            data = self._space.view(address, count * dtype.itemsize) if count > 0 else np.empty(0, dtype)
        except Refusal:
            data = None
        if data is None:
            raise Refusal(INVALID_VALUE)
        return data.view(dtype)

    def _elements(self, name: str, count: int) -> Array:
        address, dtype = self.values[name], self.type_of(name)
        if self.tables:
            address = int(self.flat(address + 8 * self.member, 1, np.dtype("u8"))[0])
        offset = self.member * self.values.get(f"stride_{name}", 0) * dtype.itemsize
        return self.flat(address + offset, count, dtype)

    def vector(self, name: str, count: int) -> Array:
        """With a negative step it runs backwards, from the far end."""
        step, count = self.values[f"inc{name}"], max(count, 0)
        elements = self._elements(name, count and (count - 1) * abs(step) + 1)
        view = np.ndarray((count,), elements.dtype, elements, strides=(abs(step) * elements.itemsize,))
        return view[::-1] if step < 0 else view

    def matrix(self, name: str, rows: int, columns: int, operation: str = "N") -> Array:
        """As it is kept, where `operation` would make it `rows` by `columns`."""
        rows, columns = (rows, columns) if operation == "N" else (columns, rows)
        leading = self.values[f"ld{name}"]
        require(rows >= 0 and columns >= 0 and leading >= rows)
        elements = self._elements(name, rows and columns and (columns - 1) * leading + rows)
        if not elements.size:
            return np.empty((rows, columns), elements.dtype)
        strides = elements.itemsize, leading * elements.itemsize
        return np.ndarray((rows, columns), elements.dtype, elements, strides=strides)

    def stored(self, name: str, rows: int, columns: int) -> Stored:
        """The routine's second letter says how: `b` for a band, `p` for packed, and else in full."""
        layout = self.routine[1]
        if "uplo" in self.values:
            width = self.k if layout == "b" else rows
            below, above = (width, 0) if self.uplo == "L" else (0, width)
        else:
            below, above = self.kl, self.ku
        require(min(rows, columns, below, above) >= 0)
        column, row = np.nonzero(
            np.tri(columns, rows, below, bool) & ~np.tri(columns, rows, -above - 1, bool)
        )
        offsets = np.arange(len(row))
        if layout != "p":
            leading = self.values[f"ld{name}"]
            require(leading >= (below + above + 1 if layout == "b" else rows))
            offsets = column * leading + (above + row - column if layout == "b" else row)
        memory = self._elements(name, int(offsets.max(initial=-1)) + 1)
        return Stored((rows, columns), (row, column), memory, offsets)
