"""A texture or surface object as a kernel sees it: the operand that names it, and its descriptor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from ctypes import sizeof
from typing import NamedTuple

from ptxlate.ir import model
from ptxlate.ir.model import Operand, Register
from ptxlate.isa.types import TYPES, U32, Type
from ptxlate.lower.builder import CONSTANT, GLOBAL, TRUE, Builder, Value, i32
from ptxlate.lower.op import Op
from ptxlate.textures import Axis, Descriptor

QUERIES = ("width", "height", "depth")
_INVARIANT = ", !invariant.load !{}"


class Geometry(NamedTuple):
    layered: bool
    cube: bool
    axes: int  # of its coordinates, besides the layer

    @classmethod
    def of(cls, op: Op) -> Geometry:
        word = op["geometry"]
        return cls(word[0] == "a", "cube" in word, 3 if "cube" in word else int(word[-2]))


class Place(NamedTuple):
    handle: Value
    layer: Value  # 0 without layers
    coordinates: list[Value]


def read_handle(op: Op, operand: Operand) -> Value:
    if not isinstance(operand, model.Address) or not isinstance(operand.base, Register) or operand.offset:
        raise op.error(f"{op.opcode} needs a register in brackets here, which holds the object", operand)
    return op.read(operand.base, TYPES["u64"])


def read_padded(op: Op, operand: Operand, types: Sequence[Type]) -> list[Value]:
    """A vector of which PTX ignores the elements past these."""
    items = model.items_of(operand)
    if not len(types) <= len(items) <= 4:
        raise op.error(f"{op.opcode} needs a vector of {len(types)} here, not {len(items)}", operand)
    return [op.read(item, type) for item, type in zip(items, types, strict=False)]


def read_place(op: Op, operand: Operand, type: Type) -> Place:
    """`[object, {layer, x, y, z}]`."""
    if not isinstance(operand, model.Group):
        raise op.error(f"{op.opcode} needs an object and its coordinates in brackets here", operand)
    if len(operand.items) != 2:
        raise op.error("a separate sampler is not supported: CUDA's texture objects have their own", operand)
    geometry = Geometry.of(op)
    values = read_padded(op, operand.items[1], [U32] * geometry.layered + [type] * geometry.axes)
    return Place(read_handle(op, operand.items[0]), values.pop(0) if geometry.layered else i32(0), values)


class Object:
    """The fields of a `Descriptor`. With the same handle in all lanes, they are scalars."""

    def __init__(self, b: Builder, handle: Value) -> None:
        self._b = b
        self._handle = handle

    def _load(self, type: str, offset: int) -> Value:
        b = self._b
        return b.load(type, b.offset(b.bitcast(self._handle, CONSTANT), offset), 4, _INVARIANT)

    def __getitem__(self, field: str) -> Value:
        return self._load("i64" if field == "address" else "i32", getattr(Descriptor, field).offset)

    def has(self, field: str, value: int = 1) -> Value:
        return self._b.icmp("eq", self[field], value)

    def axis(self, axis: int, field: str) -> Value:
        offset = Descriptor.axes.offset + axis * sizeof(Axis) + getattr(Axis, field).offset
        return self._load("float" if field == "per_period" else "i32", offset)

    def answer(self, query: str) -> Value:
        return self._load("i32", Descriptor.answers.offset + 4 * QUERIES.index(query))

    def own_texel(self, field: str) -> Value:
        """The address of the border's texel, or of one that is zero."""
        return self._b.offset(self._b.bitcast(self._handle, GLOBAL), getattr(Descriptor, field).offset)

    def clamp(self, axis: int, index: Value) -> Value:
        b = self._b
        return b.extreme("smin", b.extreme("smax", index, 0), b.sub(self.axis(axis, "size"), 1))

    def byte(self, x: Value, y: Value, z: Value) -> Value:
        """The address of byte x in a row."""
        b = self._b
        row = b.add(b.mul(z, self.axis(1, "size")), y)
        start = b.add(b.mul(b.resize(row, 64), b.resize(self["pitch"], 64)), self["address"])
        return b.offset(b.bitcast(start, GLOBAL), b.resize(x, 64))

    def in_bytes(self, texels: Value) -> Value:
        return self._b.shl(texels, self._b.intrinsic("cttz", "i32", self["texel_bytes"], TRUE))


def by_size(
    b: Builder, size: Value, sizes: Sequence[int], access: Callable[[int], Sequence[Value]]
) -> Sequence[Value]:
    """Branch to the access for `size`, which is one of `sizes`."""
    first, *rest = sizes
    if not rest:
        return access(first)
    return b.either(b.icmp("eq", size, first), lambda: access(first), lambda: by_size(b, size, rest, access))
