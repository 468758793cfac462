"""Bulk and tensor copies. `passes/bulk` turns those of PTX into the internal ones here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ptxlate.ir.edit import make
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.addresses import POINTERS, pointer_to
from ptxlate.lower.builder import CONSTANT, GLOBAL, Builder, Cell, Value, i32
from ptxlate.lower.bulk.team import CHUNK, CHUNK_BYTES, Team
from ptxlate.lower.bulk.tiles import Box, Reduction
from ptxlate.lower.memory_model import SCOPE_WORDS
from ptxlate.lower.op import Op
from ptxlate.lower.rules.atomic import combine
from ptxlate.lower.warps.warp import Warp

_MOVES = Trait.EFFECT | Trait.READS | Trait.WRITES
_BULK, _HELPED = _MOVES | Trait.BULK, _MOVES | Trait.HELPED | Trait.INTERNAL
_COUNTED = "mbarrier::complete_tx::bytes"
_SLOTS = {"hint": "L2::cache_hint", "multicast": "multicast::cluster", "dim": "1d 2d 3d 4d 5d"}
_IN = {"to": "shared::cta shared::cluster", "from": "global", "done": _COUNTED, **_SLOTS}
_ACROSS = {"to": "shared::cluster", "from": "shared::cta", "done": _COUNTED}
_OUT = {"to": "global", "from": "shared::cta", "done": "bulk_group", **_SLOTS}
_ROUTES = {"to": "shared global", "from": "shared global", **_SLOTS}
_INTEGERS = "u32 s32 u64 s64"
# The types for each reduction in global memory, then those in shared memory.
_REDUCTIONS = {
    "add": ("u32 s32 u64 f32 f64", "u32 s32 u64"),
    "min max": (f"{_INTEGERS} f16 bf16", "u32 s32"),
    "inc dec": ("u32", "u32"),
    "and or xor": ("b32 b64", "b32"),
}
_OPERATIONS = " ".join(_REDUCTIONS)
_INVALID = -1  # for a number of bytes
_SPAN = "to:raw, from:raw, size:u32"
_VALUES = "b32 b64 u32 u64 s32 s64 f32 f64"


def _reductions(lower: Callable[..., None]) -> Callable[..., None]:
    for op, (far, near) in _REDUCTIONS.items():
        head = "cp.reduce.async.bulk.to.from.done"
        rule(f"{head}{{.hint}}.op.type", f"{_SPAN}, policy:b64?", _BULK, op=op, type=far, **_OUT)(lower)
        rule(f"{head}.op.type", f"{_SPAN}, barrier:raw", _BULK, op=op, type=near, **_ACROSS)(lower)
        slots = {"space": "shared::cluster", "done": _COUNTED, "op": op, "type": near}
        rule("red.async.relaxed.cluster{.space}.done.op.type", "a:raw, b, barrier:raw", _BULK, **slots)(lower)
    return lower


@rule(
    "cp.async.bulk.to.from.done{.multicast}{.hint}",
    f"{_SPAN}, barrier:raw, mask:raw?, policy:raw?",
    _BULK,
    **_IN,
)
@rule("cp.async.bulk.to.from.done", f"{_SPAN}, barrier:raw", _BULK, **_ACROSS)
@rule("cp.async.bulk.to.from.done{.hint}", f"{_SPAN}, policy:b64?", _BULK, **_OUT)
@_reductions
@rule(
    "cp.reduce.async.bulk.to.from.done{.hint}.op.noftz.type",
    f"{_SPAN}, policy:b64?",
    _BULK,
    op="add",
    type="f16 bf16",
    **_OUT,
)
@rule(
    "cp.async.bulk.tensor.dim.to.from{.tile}.done{.multicast}{.cta_group::1}{.hint}",
    "tile:raw, tensor:raw, barrier:raw, mask:raw?, policy:raw?",
    _BULK,
    **_IN,
)
@rule(
    "cp.async.bulk.tensor.dim.to.from{.tile}.done{.hint}",
    "tensor:raw, tile:raw, policy:b64?",
    _BULK,
    **_OUT,
)
@rule(
    "cp.reduce.async.bulk.tensor.dim.to.from.op{.tile}.done{.hint}",
    "tensor:raw, tile:raw, policy:b64?",
    _BULK,
    op=_OPERATIONS,
    **_OUT,
)
@rule(
    "st.async{.strength}{.space}.done{.vec}.type",
    "a:raw, b:raw, barrier:raw",
    _BULK,
    strength="weak cluster",
    space="shared::cluster",
    done=_COUNTED,
    vec="v2 v4",
    type=_VALUES,
)
@rule(
    "st.async{.mmio}.order.scope{.space}.type",
    "a:raw, b:raw",
    _BULK,
    order="release",
    scope="gpu sys",
    space="global",
    type=f"b8 b16 u8 u16 s8 s16 {_VALUES}",
)
@rule(
    "red.async.order.scope{.space}.op.type",
    "a:raw, b",
    _BULK,
    order="release",
    scope="cluster gpu sys",
    space="global",
    op="add",
    type="u32 s32 u64",
)
@rule(
    "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.scope.sync.aligned",
    "to:raw, from:raw, size:u32",
    _BULK,
    scope=SCOPE_WORDS,
)
def expanded(b: Builder, op: Op, *operands: Any) -> None:
    raise op.error("an asynchronous copy is left after the passes")


refuse("cp.im2col cp.im2col_no_offs cp.im2col::w cp.im2col::w::128", "only tiled tensor maps are translated")
refuse(
    "cp.tile::gather4 cp.tile::scatter4 cp.cta_group::2 cp.cp_mask",
    "only Hopper's bulk copies are translated",
)


@rule("cp.async.bulk.commit_group")
@rule("cp.async.bulk.wait_group{.read}", "groups:u32")
@rule("cp.async.bulk.prefetch.L2.global{.hint}", "a:raw, size:u32, policy:b64?", **_SLOTS)
@rule("cp.async.bulk.prefetch.tensor.dim.L2.global{.tile}{.hint}", "tensor:raw, policy:b64?", **_SLOTS)
@rule("prefetch{.space}.tensormap", "a:raw", space="const param")
def wait_or_prefetch(b: Builder, op: Op, *operands: Any) -> None:
    """The copies are done already, and a prefetch is a hint."""


def _reduction(b: Builder, op: Op, type: str) -> Reduction:
    """What `red` does. Halves go in pairs, and only their vector form has every operation."""
    type = f"noftz.v2.{type}x2" if type in ("f16", "bf16") else type
    like = Op(op.function, make(op.instruction, f"red.{op['to']}.{op['op']}.{type}"))

    def apply(target: Value, source: Value) -> None:
        value = b.load(like.type.ir, source, like.type.size)
        combine(b, like, target, value, "relaxed", "gpu" if target.type == GLOBAL else "cta")

    return Reduction(like.type.size, apply)


def _together(
    op: Op, work: Callable[..., Value | None], asks: Value, *operands: Value, inline: bool
) -> Value:
    """Call a function in which the team does `work` for each lane that asks."""
    warp, kernel = op.function.warp, op.kernel
    if warp.layout.mirrored:
        asks = op.b.and_(asks, op.b.not_(warp.in_upper_half()))

    def body(b: Builder, asks: Value, *operands: Value) -> Value:
        team, result = Team(b, Warp(b, kernel.source), kernel.target.wave_size), Cell(b, i32(0))
        with team.serving(asks, operands) as (is_served, theirs):
            if value := work(team, *theirs):
                result.set(b.select(is_served, value, result.get()))
        return result.get()

    return kernel.call_helper(op.b, op.form.opcode, body, [asks, *operands], inline)


@rule(
    "bulk.to.from{.op}{.type}",
    f"{_SPAN}, asks:pred",
    _HELPED,
    op=_OPERATIONS,
    type=f"{_VALUES} f16 bf16",
    **_ROUTES,
)
def copy(b: Builder, op: Op, to: Operand, source: Operand, size: Value, asks: Value) -> None:
    def work(team: Team, to: Value, source: Value, size: Value) -> None:
        b, reduction = team.b, _reduction(team.b, op, op["type"]) if "op" in op else None
        unit = reduction.size if reduction else CHUNK_BYTES
        count = b.lshr(size, unit.bit_length() - 1)
        to, source = b.bitcast(to, POINTERS[op["to"]]), b.bitcast(source, POINTERS[op["from"]])

        def at(pointer: Value, index: Value) -> Value:
            return b.offset(pointer, b.resize(b.mul(index, unit), pointer.bits))

        if reduction:
            with team.each(count) as index:
                reduction.apply(at(to, index), at(source, index))
        else:
            team.move(
                count,
                lambda index: (b.load(CHUNK, at(source, index), unit), at(to, index)),
                lambda loaded: b.store(*loaded, unit),
            )

    ends = pointer_to(op, to, op["to"]), pointer_to(op, source, op["from"])
    _together(op, work, asks, *map(b.as_integer, ends), size, inline=True)


def _tensor_reductions(operation: str) -> dict[str, list[str]]:
    """Each type that the operation has, with the types of element that it serves."""
    types = next(far for names, (far, _) in _REDUCTIONS.items() if operation in names.split()).split()
    served = {"b32": ["u32", "s32"], "b64": ["u64"], "f32": ["f32", "f32.ftz", "tf32", "tf32.ftz"]}
    return {type: served.get(type, [type]) for type in [*types, *["f16", "bf16"] * (operation == "add")]}


_TILE = "bytes:u32 <- tile:raw, map:raw, coordinates:raw, asks:pred"
_TILED = _HELPED | Trait.MAY_TRAP | Trait.SWIZZLES | Trait.USES_FLOATS


@rule("bulk.to.from.dim", _TILE, _TILED, **_ROUTES)
@rule("bulk.to.from.dim.op", _TILE, _TILED | Trait.ATOMIC, op=_OPERATIONS, **_ROUTES)
def copy_tile(b: Builder, op: Op, tile: Operand, map: Operand, coordinates: Operand, asks: Value) -> Value:
    """It traps where NVIDIA's does: without a map, off 16 bytes, or on a type that lacks the reduction.

    A kernel that may have changed a map, or seen it change, cannot read it through the scalar cache.
    """
    may_change = any("tensormap::generic" in form.words for form in op.kernel.source.uses)

    def work(team: Team, tile: Value, map: Value, *coordinates: Value) -> Value:
        b, result = team.b, Cell(team.b, i32(_INVALID))
        box = Box(
            team, tile, b.bitcast(map, GLOBAL if may_change else CONSTANT), coordinates, op["to"] == "global"
        )
        if "op" not in op:
            with b.when(box.is_valid):
                (box.load if op["to"] == "shared" else box.store)()
                result.set(box.bytes)
            return result.get()
        for type, names in _tensor_reductions(op["op"]).items():
            with b.when(b.and_(box.is_valid, box.has_type(names))):
                box.reduce(_reduction(b, op, type))
                result.set(box.bytes)
        return result.get()

    starts = op.read_vector(coordinates, TYPES["s32"], int(op["dim"][0]))
    addresses = b.bitcast(pointer_to(op, tile, "shared"), "i32"), b.bitcast(pointer_to(op, map, ""), "i64")
    moved = _together(op, work, asks, *addresses, *starts, inline=False)
    with b.when(b.icmp("eq", moved, _INVALID)):
        op.kernel.traps.trap(b)
        b.label(b.name("trapped"))
    return moved
