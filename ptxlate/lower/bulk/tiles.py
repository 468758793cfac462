"""A box of a tensor in global memory, and its tile in shared memory, as a tensor map describes them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from ptxlate import tensor_maps as maps
from ptxlate.lower.builder import CONSTANT, GLOBAL, SHARED, Builder, Cell, Value, i32, real
from ptxlate.lower.bulk.team import CHUNK, CHUNK_BYTES, Team

_NAN = 0x7FF7_7FF7  # for every type
_TF32_SPARE_BITS = 13
_LAST_COORDINATE = (1 << 31) - 1


class Reduction(NamedTuple):
    size: int
    apply: Callable[[Value, Value], None]  # the bytes at the second pointer, to those at the first


class _Divisor:
    """For numbers below 2^18, where single precision is exact enough."""

    def __init__(self, b: Builder, value: Value) -> None:
        self._b, self.value = b, value
        self._reciprocal = b.intrinsic("amdgcn.rcp", "float", b.cast("uitofp", value, "float"))

    def divide(self, number: Value) -> tuple[Value, Value]:
        b = self._b
        middle = b.binary("fadd", b.cast("uitofp", number, "float"), real("float", 0.5))
        quotient = b.cast("fptoui", b.binary("fmul", middle, self._reciprocal), "i32")
        return quotient, b.sub(number, _small_product(b, quotient, self.value))


def _small_product(b: Builder, x: Value, y: Value) -> Value:
    return b.intrinsic("amdgcn.mul.u24", "i32", x, y)


class _Axis(NamedTuple):
    start: Value
    size: Value
    step: Value
    length: _Divisor  # of the tile
    stride: Value


class _Place(NamedTuple):
    in_tile: Value
    in_tensor: Value
    is_inside: Value


class Box:
    """The tile is rows along the innermost axis.

    Where the tensor ends within a row's 16 bytes, NVIDIA's GPUs read only to its end, but write them all.
    """

    def __init__(
        self, team: Team, tile: Value, map: Value, coordinates: Sequence[Value], writes: bool
    ) -> None:
        self._team, self._b, self._tile, self._map = team, team.b, tile, map
        b, self._type = team.b, self._field(maps.TYPE)
        self._axes = [self._axis(index, start) for index, start in enumerate(coordinates) if index]
        self._rows = reduce(b.mul, (axis.length.value for axis in self._axes), i32(1))
        sizes = sum(type.size.bit_length() - 1 << 2 * n for n, type in enumerate(maps.ELEMENT_TYPES))
        shift = b.and_(b.lshr(sizes, b.and_(b.shl(self._type, 1), 31)), 3)
        self._row_bytes = b.shl(self._field(maps.BOX), shift)
        self.bytes = b.mul(self._rows, self._row_bytes)
        swizzle = b.and_(self._field(maps.SWIZZLE), 3)
        self._swizzle = b.sub(b.shl(CHUNK_BYTES, swizzle), CHUNK_BYTES)
        self._pitch = b.extreme("umax", self._row_bytes, b.shl(CHUNK_BYTES, swizzle))
        start = b.shl(b.resize(coordinates[0], 64, signed=True), b.resize(shift, 64))
        length = b.shl(b.resize(self._field(maps.SIZES), 64), b.resize(shift, 64))
        self._begin, self._end = self._in_row(b.sub(0, start)), self._in_row(b.sub(length, start))
        if writes:
            self._end = b.and_(b.add(self._end, CHUNK_BYTES - 1), -CHUNK_BYTES)
        is_aligned = b.icmp("eq", b.and_(start, CHUNK_BYTES - 1), 0)
        self.is_valid = b.and_(is_aligned, b.icmp("ult", b.sub(self._field(maps.RANK), 1), maps.MAX_RANK))
        corner = (b.mul(b.resize(axis.start, 64, signed=True), axis.stride) for axis in self._axes)
        self._corner = reduce(b.add, corner, b.add(self._field(maps.ADDRESS, "i64"), start))

    def _field(self, offset: int, type: str = "i32") -> Value:
        b = self._b
        value = b.load(type, b.offset(self._map, offset), int(type[1:]) // 8)
        return value if self._map.type == CONSTANT else b.intrinsic("amdgcn.readfirstlane", type, value)

    def _axis(self, index: int, start: Value) -> _Axis:
        b = self._b
        step = b.extreme("umax", self._field(maps.ELEMENT_STRIDES + 4 * index), 1)
        count, _ = _Divisor(b, step).divide(b.add(self._field(maps.BOX + 4 * index), b.sub(step, 1)))
        count = b.intrinsic("amdgcn.readfirstlane", "i32", count)
        size = b.extreme("umin", self._field(maps.SIZES + 4 * index), _LAST_COORDINATE + 1)
        return _Axis(
            start, size, step, _Divisor(b, count), self._field(maps.STRIDES + 8 * (index - 1), "i64")
        )

    def _in_row(self, byte: Value) -> Value:
        b = self._b
        return b.resize(b.extreme("smin", b.extreme("smax", byte, 0), b.resize(self._row_bytes, 64)), 32)

    def _units(self, size: int, first: Value, end: Value) -> tuple[Value, Callable[[Value], _Place]]:
        """The number of units of `size` bytes between two bytes of every row, and where each lies."""
        b = self._b
        columns = _Divisor(b, b.lshr(b.sub(end, first), size.bit_length() - 1))

        def place(index: Value) -> _Place:
            row, column = columns.divide(index) if self._axes else (i32(0), index)
            byte = b.add(first, b.mul(column, size))
            address = b.add(self._tile, b.add(_small_product(b, row, self._pitch), byte))
            address = b.xor(address, b.and_(b.lshr(address, 3), self._swizzle))
            inside = b.and_(b.icmp("uge", byte, self._begin), b.icmp("ule", b.add(byte, size), self._end))
            offset = b.resize(byte, 64)
            for axis in self._axes:
                row, steps = (row, row) if axis is self._axes[-1] else axis.length.divide(row)
                along = _small_product(b, steps, axis.step)
                inside = b.and_(inside, b.icmp("ult", b.add(axis.start, along), axis.size))
                offset = b.add(offset, b.mul(b.resize(along, 64), axis.stride))
            return _Place(b.bitcast(address, SHARED), b.bitcast(b.add(self._corner, offset), GLOBAL), inside)

        return b.mul(self._rows, columns.value), place

    def _for_each_inside(self, size: int, first: Value, end: Value, visit: Callable[[_Place], None]) -> None:
        count, place = self._units(size, first, end)
        with self._team.each(count) as index:
            at = place(index)
            with self._b.when(at.is_inside):
                visit(at)

    def load(self) -> None:
        b = self._b
        word = b.select(b.icmp("ne", self._field(maps.FILL), 0), i32(_NAN), 0)
        count, place = self._units(CHUNK_BYTES, i32(0), self._row_bytes)

        def load(index: Value) -> tuple[Value, Value]:
            at, data = place(index), Cell(b, b.pack([word] * 4))
            with b.when(at.is_inside):
                data.set(b.load(CHUNK, at.in_tensor, CHUNK_BYTES))
            return data.get(), at.in_tile

        self._team.move(count, load, lambda loaded: b.store(*loaded, CHUNK_BYTES))
        last = b.and_(self._end, -CHUNK_BYTES)
        with b.when(b.icmp("ne", last, self._end)):  # the tensor ends within a chunk
            self._for_each_inside(
                1, last, self._end, lambda at: b.store(b.load("i8", at.in_tensor), at.in_tile)
            )
        with b.when(self.has_type(["tf32", "tf32.ftz"])):
            self._for_each_inside(4, self._begin, self._end, self._round_to_tf32)

    def _round_to_tf32(self, at: _Place) -> None:
        b, half = self._b, 1 << _TF32_SPARE_BITS - 1
        bits = b.load("i32", at.in_tile, 4)
        rounded = b.add(b.add(bits, half - 1), b.and_(b.lshr(bits, _TF32_SPARE_BITS), 1))
        is_nan = b.icmp("ugt", b.and_(bits, 0x7FFFFFFF), 0x7F800000)
        b.store(b.and_(b.select(is_nan, 0x7FFFFFFF, rounded), -2 * half), at.in_tile, 4)

    def store(self) -> None:
        b = self._b
        count, place = self._units(CHUNK_BYTES, i32(0), self._row_bytes)

        def load(index: Value) -> tuple[Value, _Place]:
            at = place(index)
            return b.load(CHUNK, at.in_tile, CHUNK_BYTES), at

        def store(loaded: tuple[Value, _Place]) -> None:
            data, at = loaded
            with b.when(at.is_inside):
                b.store(data, at.in_tensor, CHUNK_BYTES)

        self._team.move(count, load, store)

    def has_type(self, names: Iterable[str]) -> Value:
        b, mask = self._b, sum(1 << maps.TYPE_NUMBERS[name] for name in names)
        return b.icmp("ne", b.and_(b.lshr(mask, b.and_(self._type, 31)), 1), 0)

    def reduce(self, reduction: Reduction) -> None:
        def visit(at: _Place) -> None:
            reduction.apply(at.in_tensor, at.in_tile)

        self._for_each_inside(reduction.size, self._begin, self._end, visit)
