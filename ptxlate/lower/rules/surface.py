"""Surface objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, Words, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import Builder, Value, const, i32
from ptxlate.lower.memory_model import atomic_rmw
from ptxlate.lower.op import Op
from ptxlate.lower.rules.memory import load_at, store_at
from ptxlate.lower.textures.objects import Geometry, Object, read_place
from ptxlate.lower.textures.texels import store_formatted

_LOAD, _STORE = (Trait.EFFECT | Trait.MAY_TRAP | access for access in (Trait.READS, Trait.WRITES))
_PLAIN = {"geometry": "1d 2d 3d", "bounds": "trap clamp zero"}
_ANY = _PLAIN | {"geometry": "1d 2d 3d a1d a2d", "vec": "v2 v4", "type": "b8 b16 b32 b64"}
_Access = Callable[[Object, Value], Sequence[Value]]


def _access(b: Builder, op: Op, operand: Operand, size: int | None, access: _Access) -> Sequence[Value]:
    """`access` gets the address of `size` bytes, or of a texel. Where it does not run, a load gives zeros."""
    handle, layer, (x, *others) = read_place(op, operand, TYPES["s32"])
    surface, geometry = Object(b, handle), Geometry.of(op)
    if size and size > 16:
        raise op.error("a surface is accessed in at most 16 bytes at a time")
    width, height, depth = (surface.axis(axis, "size") for axis in range(3))
    tests = []
    if size:
        shift = size.bit_length() - 1
        width = b.lshr(surface.in_bytes(width), shift)
        if "b" in op:  # NVIDIA faults at an offset that is not aligned; PTX may also round it down
            tests += [b.icmp("eq", b.and_(x, size - 1), 0)] * (op["bounds"] == "trap")
            x = b.ashr(x, shift)
    indices = [x, i32(0), layer]
    indices[1 : geometry.axes] = others
    for axis, limit in enumerate((width, height, depth)):
        if op["bounds"] == "clamp":
            is_layer = geometry.layered and axis == 2
            at_least_zero = indices[axis] if is_layer else b.extreme("smax", indices[axis], 0)
            indices[axis] = b.extreme("umin", at_least_zero, b.sub(limit, 1))
        if axis == 0 or (op["bounds"] != "clamp" and indices[axis].const != 0):
            tests.append(b.icmp("ult", indices[axis], limit))
    offset = b.mul(indices[0], size) if size else surface.in_bytes(indices[0])

    def outside() -> list[Value]:
        if op["bounds"] == "trap":
            op.kernel.traps.trap(b)
            b.label(b.name("trapped"))
        return [const(op.type.ir, 0)] * (_count(op) if op.form.results else 0)

    return b.either(
        reduce(b.and_, tests), lambda: access(surface, surface.byte(offset, *indices[1:])), outside
    )


def _count(op: Op) -> int:
    return int(op["vec"][1:] or 1)


def _load_traits(words: Words) -> Trait:
    return _LOAD | Trait.POLLS if words.get("cache") in ("cg", "cv") else _LOAD


@rule(
    "suld.b.geometry{.cache}{.vec}.type.bounds", "d+*vec <- a:raw", _load_traits, cache="ca cg cs cv", **_ANY
)
def load(b: Builder, op: Op, address: Operand) -> Sequence[Value]:
    return _access(b, op, address, op.type.size * _count(op), lambda _, pointer: load_at(b, op, pointer))


@rule("sust.b.geometry{.cache}{.vec}.type.bounds", "a:raw, c+*vec", _STORE, cache="wb cg cs wt", **_ANY)
def store(b: Builder, op: Op, address: Operand, values: list[Value]) -> None:
    def access(_: Object, pointer: Value) -> list[Value]:
        store_at(b, op, pointer, values)
        return []

    _access(b, op, address, op.type.size * _count(op), access)


@rule("sust.p.geometry{.vec}.type.bounds", "a:raw, c*vec", _STORE, vec="v2 v4", type="b32", **_PLAIN)
def store_texel(b: Builder, op: Op, address: Operand, values: list[Value]) -> None:
    def access(surface: Object, pointer: Value) -> list[Value]:
        store_formatted(b, surface, pointer, values + [i32(0)] * (4 - len(values)))
        return []

    _access(b, op, address, None, access)


_REDUCES = _STORE | Trait.ATOMIC


@rule("sured.b.op.geometry.type.bounds", "a:raw, c", _REDUCES, op="add", type="u32 s32 u64", **_PLAIN)
@rule("sured.b.op.geometry.type.bounds", "a:raw, c", _REDUCES, op="min max", type="u32 s32 u64 s64", **_PLAIN)
@rule("sured.b.op.geometry.type.bounds", "a:raw, c", _REDUCES, op="and or", type="b32", **_PLAIN)
@rule("sured.p.op.geometry.type.bounds", "a:raw, c", _REDUCES, op="add min max and or", type="b32", **_PLAIN)
@rule("sured.p.op.geometry.type.bounds", "a:raw, c", _REDUCES, op="min max", type="b64", **_PLAIN)
def reduce_texel(b: Builder, op: Op, address: Operand, value: Value) -> None:
    def access(surface: Object, pointer: Value) -> list[Value]:
        def apply(prefix: str) -> list[Value]:
            with op.function.warp.writing_once(pointer):
                atomic_rmw(b, prefix + op["op"], pointer, value, "relaxed", "gpu")
            return []

        if op["op"] not in ("min", "max"):
            return apply("")
        is_signed = surface.has("signed") if "p" in op else const("i1", op.type.signed)
        return b.either(is_signed, lambda: apply(""), lambda: apply("u"))

    _access(b, op, address, op.type.size, access)
