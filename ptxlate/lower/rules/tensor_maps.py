"""Changing tensor maps, and the fences round that."""

from __future__ import annotations

from typing import Any

from ptxlate import tensor_maps as maps
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.addresses import pointer_to
from ptxlate.lower.builder import Builder, Value, i32
from ptxlate.lower.memory_model import SCOPE_WORDS, fence
from ptxlate.lower.op import Op

_FENCES = Trait.EFFECT | Trait.FENCE
_REPLACE = "tensormap.replace.tile.field{.space}.b1024.type"
_WRITES = Trait.EFFECT | Trait.WRITES
_MAP_SPACES = "global shared shared::cta"
_ARRAYS = {  # each one's offset and length
    "box_dim": (maps.BOX, maps.MAX_RANK),
    "global_dim": (maps.SIZES, maps.MAX_RANK),
    "element_stride": (maps.ELEMENT_STRIDES, maps.MAX_RANK),
    "global_stride": (maps.STRIDES, maps.MAX_RANK - 1),
}
_CHOICES = {  # each one's offset, and what it holds for each value that is translated
    "elemtype": (maps.TYPE, {type.replace_code: number for number, type in enumerate(maps.ELEMENT_TYPES)}),
    "interleave_layout": (maps.INTERLEAVE, {0: 0}),
    "swizzle_atomicity": (maps.INTERLEAVE, {0: 0}),  # the usual one needs no field
    "swizzle_mode": (maps.SWIZZLE, dict(enumerate(range(len(maps.SWIZZLE_BYTES))))),
    "fill_mode": (maps.FILL, {0: 0, 1: 1}),
}


def _set_field(b: Builder, op: Op, map: Operand, offset: int, value: Value) -> None:
    b.store(value, b.offset(pointer_to(op, map, op["space"]), offset), value.bits // 8)


@rule(_REPLACE, "map:raw, value", _WRITES, field="global_address", space=_MAP_SPACES, type="b64")
@rule(_REPLACE, "map:raw, value", _WRITES, field="rank", space=_MAP_SPACES, type="b32")
def replace_number(b: Builder, op: Op, map: Operand, value: Value) -> None:
    _set_field(
        b, op, map, *((maps.RANK, b.add(value, 1)) if op["field"] == "rank" else (maps.ADDRESS, value))
    )


@rule(_REPLACE, "map:raw, axis:u32, value", _WRITES, field="global_stride", space=_MAP_SPACES, type="b64")
@rule(
    _REPLACE,
    "map:raw, axis:u32, value",
    _WRITES,
    field="box_dim global_dim element_stride",
    space=_MAP_SPACES,
    type="b32",
)
def replace_entry(b: Builder, op: Op, map: Operand, axis: Value, value: Value) -> None:
    (offset, length), index = _ARRAYS[op["field"]], op.constant(axis, op.operands[1], "the axis")
    if index < length:
        _set_field(b, op, map, offset + index * op.type.size, value)


@rule(_REPLACE, "map:raw, value", _WRITES, field=" ".join(_CHOICES), space=_MAP_SPACES, type="b32")
def replace_choice(b: Builder, op: Op, map: Operand, value: Value) -> None:
    (offset, held), choice = _CHOICES[op["field"]], op.constant(value, op.operands[1], "the value")
    if choice not in held:
        raise op.error(f"a tensor map with the .{op['field']} {choice} is not supported", op.operands[1])
    _set_field(b, op, map, offset, i32(held[choice]))


@rule("fence.proxy.tensormap::generic.order.scope", "", _FENCES, order="release", scope=SCOPE_WORDS)
@rule(
    "fence.proxy.tensormap::generic.order.scope",
    "a:raw, size:u32",
    _FENCES,
    order="acquire",
    scope=SCOPE_WORDS,
)
@rule(
    "fence.proxy.async::generic.order.restriction.scope",
    "",
    _FENCES,
    order="acquire release",
    restriction="sync_restrict::shared::cta sync_restrict::shared::cluster",
    scope="cluster",
)
def one_way_fence(b: Builder, op: Op, *operands: Any) -> None:
    fence(b, op["order"], op["scope"])
