"""Texture objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ptxlate.analysis.dataflow import Users
from ptxlate.ir import model
from ptxlate.ir.model import Operand, Register
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import TRUE, Builder, Value, i32, undefined
from ptxlate.lower.op import Op
from ptxlate.lower.textures.footprint import Footprint, indexed_texel
from ptxlate.lower.textures.objects import (
    QUERIES,
    Geometry,
    Object,
    Place,
    read_handle,
    read_padded,
    read_place,
)
from ptxlate.lower.textures.texels import Texels

_READS = Trait.EFFECT | Trait.READS | Trait.INVARIANT
_FLAT, _CUBES = "1d 2d 3d a1d a2d", "cube acube"
_S32, _F32 = TYPES["s32"], TYPES["f32"]
_Rule = Callable[..., object]
_Sample = Callable[[Builder, Place, Sequence[Value]], list[Value]]

refuse("tex.2dms tex.a2dms", "only graphics interfaces make textures with several samples")
refuse("istypep", "it tests references, which CUDA 12 has replaced by texture and surface objects")
refuse(
    "txq.channel_data_type txq.channel_order txq.array_size txq.num_mipmap_levels txq.num_samples "
    "txq.normalized_coords txq.filter_mode txq.addr_mode_0 txq.addr_mode_1 txq.addr_mode_2 "
    "suq.channel_data_type suq.channel_order suq.array_size suq.memory_layout",
    "CUDA's objects answer only .width, .height and .depth, and NVIDIA's driver refuses the kernel too",
)


def _lookups(lower: _Rule) -> _Rule:
    """A rule for each way to give the level of detail, each type of result and each of coordinates."""
    for level, details in (("{.base}", ""), (".level", "lod:ctype, "), (".grad", "dx:raw, dy:raw, ")):
        for vec, dtype in (("v4", "u32 s32 f16 f32"), ("v2", "f16x2")):
            operands = f"d:dtype*vec|p:pred <- a:raw, {details}e:raw?, f:raw?"
            for geometry, ctype in ((_FLAT, "s32 f32"), (_CUBES, "f32")):
                slots = {"geometry": geometry, "vec": vec, "dtype": dtype, "ctype": ctype}
                rule(f"tex{level}.geometry.vec.dtype.ctype", operands, _READS, **slots)(lower)
    return lower


def _offsets(op: Op, offsets: Operand | None, compared: Operand | None) -> list[Value]:
    geometry = Geometry.of(op)
    if compared is not None or (offsets is not None and not isinstance(offsets, model.Vector)):
        cause = "a depth comparison is not supported: only graphics interfaces make depth textures"
        raise op.error(cause, compared or offsets)
    if offsets is None:
        return []
    if geometry.cube:
        raise op.error("a cube map takes no offset", offsets)
    return read_padded(op, offsets, [_S32] * geometry.axes)


def _used_channels(op: Op) -> list[int]:
    first = op.operands[0]
    results = model.items_of(first.first if isinstance(first, model.Pair) else first)
    users, each = op.kernel.source.get(Users), 4 // int(op["vec"][1:])
    used = [index for index, one in enumerate(results) if isinstance(one, Register) and users.of(one)]
    return [index * each + part for index in used for part in range(each)] or [0]


def _call(op: Op, variant: str, sample: _Sample, place: Place, offsets: list[Value]) -> list[Value]:
    """The code is long, so it is a function, which LLVM inlines as far as that pays."""
    count = len(place.coordinates)

    def body(b: Builder, handle: Value, layer: Value, *rest: Value) -> Value:
        return b.pack(sample(b, Place(handle, layer, [*rest[:count]]), rest[count:] or [i32(0)] * count))

    name = f"{op.form.rule.keyword}.{op['geometry']}.{variant}{'.offset' * bool(offsets)}"
    arguments = [place.handle, place.layer, *place.coordinates, *offsets]
    return op.b.unpack(op.kernel.call_helper(op.b, name, body, arguments))


@_lookups
def look_up(b: Builder, op: Op, address: Operand, *rest: Operand | None) -> tuple[list[Value], Value]:
    """An object has one level of detail, and all of it is resident."""
    geometry, channels = Geometry.of(op), _used_channels(op)
    place = read_place(op, address, TYPES[op["ctype"]])
    for gradient in rest[:2] if "grad" in op else ():
        assert gradient is not None
        read_padded(op, gradient, [_F32] * geometry.axes)

    def filtered(b: Builder, place: Place, offsets: Sequence[Value]) -> list[Value]:
        texture = Object(b, place.handle)
        footprint = Footprint(b, texture, geometry, place.layer, place.coordinates, offsets, False)
        texels = Texels(b, texture, channels)
        return b.either(
            texture.has("linear"),
            lambda: texels.blended(footprint.weighted()),
            lambda: texels.nearest(footprint.texel(0, 0, 0)),
        )

    def indexed(b: Builder, place: Place, offsets: Sequence[Value]) -> list[Value]:
        texture = Object(b, place.handle)
        indices = [i32(0), i32(0), place.layer if geometry.layered else i32(0)]
        indices[: geometry.axes] = map(b.add, place.coordinates, offsets)
        if "level" in op:  # as on an H200
            indices = [texture.clamp(axis, index) for axis, index in enumerate(indices)]
        return Texels(b, texture, channels).nearest(indexed_texel(b, texture, indices))

    sample = indexed if op["ctype"] == "s32" else filtered
    variant = f"{op['ctype']}{op['level']}.{''.join('rgba'[channel] for channel in channels)}"
    found = _call(op, variant, sample, place, _offsets(op, *rest[-2:]))
    if isinstance(level := rest[0], Value) and op["ctype"] == "s32":
        found = [b.select(b.icmp("eq", level, 0), value, 0) for value in found]
    values = [found[channels.index(c)] if c in channels else undefined("i32") for c in range(4)]
    if op["dtype"].startswith("f16"):
        values = [b.cast("fptrunc", b.bitcast(value, "float"), "half") for value in values]
    return ([b.pack(values[:2]), b.pack(values[2:])] if op["dtype"] == "f16x2" else values), TRUE


@rule(
    "tld4.channel.geometry.v4.dtype.ctype",
    "d:dtype*4|p:pred <- a:raw, e:raw?, f:raw?",
    _READS,
    channel="r g b a",
    geometry=f"2d a2d {_CUBES}",
    dtype="u32 s32 f32",
    ctype="f32",
)
def gather(b: Builder, op: Op, address: Operand, *rest: Operand | None) -> tuple[list[Value], Value]:
    def sample(b: Builder, place: Place, offsets: Sequence[Value]) -> list[Value]:
        texture = Object(b, place.handle)
        footprint = Footprint(b, texture, Geometry.of(op), place.layer, place.coordinates, offsets, True)
        corners = [footprint.texel(x, y) for x, y in ((0, 1), (1, 1), (1, 0), (0, 0))]
        return Texels(b, texture, ["rgba".index(op["channel"])]).gathered(corners)

    return _call(op, op["channel"], sample, read_place(op, address, _F32), _offsets(op, *rest)), TRUE


@rule("txq.query.type", "d <- a:raw", _READS, query=" ".join(QUERIES), type="b32")
@rule("txq.level.query.type", "d <- a:raw, lod:s32", _READS, query=" ".join(QUERIES), type="b32")
@rule("suq.query.type", "d <- a:raw", _READS, query=" ".join(QUERIES), type="b32")
def query(b: Builder, op: Op, address: Operand, level: Value | None = None) -> Value:
    answer = Object(b, read_handle(op, address)).answer(op["query"])
    return b.select(b.icmp("eq", level, 0), answer, 0) if level else answer
