"""From coordinates to the addresses of texels and their weights.

A position has nine bits of fraction: the eight of the weights, and one to round by. A texel of the border
is the descriptor's own, so reading never needs to tell the two apart.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

from ptxlate.lower.builder import FALSE, Builder, Value, i32, real
from ptxlate.lower.floating.floats import fma, is_class, magnitude
from ptxlate.lower.textures.objects import Geometry, Object
from ptxlate.textures import ADDRESS_MODES, CUBE_FACES

WEIGHT_BITS = 8
WHOLE = 1 << WEIGHT_BITS
_FRACTION = WEIGHT_BITS + 1
_NAN_OR_SUBNORMAL = 0b0010010011
# Coordinates past these are outside every texture, whatever the offset, and yet their positions fit 31 bits.
_FAR_TEXELS, _FAR_NORMALIZED = 2.0**20, 16.0
_EVEN = 2.0**30  # like all larger floats
_MOST_LAYERS = 1 << 16


class Span(NamedTuple):
    """Along one axis: the nearest texel or the lower of two, the upper, and the upper's weight."""

    low: Value
    high: Value
    weight: Value


def _within(b: Builder, x: Value, limit: float) -> Value:
    return b.intrinsic("amdgcn.fmed3", "float", x, real("float", -limit), real("float", limit))


def _floor(b: Builder, x: Value) -> Value:
    return b.cast("fptosi", b.intrinsic("floor", "float", x), "i32")


def _rounded_share(b: Builder, total: Value, weight: Value) -> Value:
    return b.lshr(b.add(b.mul(total, weight), WHOLE // 2), WEIGHT_BITS)


def project_on_cube(b: Builder, direction: Sequence[Value]) -> tuple[Value, list[Value]]:
    """The face that a direction points at, and normalised coordinates on it."""
    x, y, z = direction
    across, up, deep = (magnitude(b, part) for part in direction)
    is_z = b.and_(b.fcmp("oge", deep, across), b.fcmp("oge", deep, up))
    is_y = b.fcmp("oge", up, across)

    def by_face(of_x: Value, of_y: Value, of_z: Value) -> Value:
        return b.select(is_z, of_z, b.select(is_y, of_y, of_x))

    def negated(value: Value) -> Value:
        return b.emit("float", f"fneg {value}")

    major, half = by_face(x, y, z), real("float", 0.5)
    length = magnitude(b, major)
    s = b.binary("fdiv", by_face(negated(z), x, x), by_face(major, length, major))
    t = b.binary("fdiv", by_face(negated(y), z, negated(y)), by_face(length, major, length))
    face = b.add(by_face(i32(0), i32(2), i32(4)), b.resize(b.fcmp("olt", major, real("float", 0)), 32))
    return face, [fma(b, part, half, half) for part in (s, t)]


class Footprint:
    """With `gathers`, four texels lie round the place whatever the object's filter."""

    def __init__(
        self,
        b: Builder,
        texture: Object,
        geometry: Geometry,
        layer: Value,
        coordinates: Sequence[Value],
        offsets: Sequence[Value],
        gathers: bool,
    ) -> None:
        self._b, self._texture, self._gathers = b, texture, gathers
        self._is_one_row = geometry == Geometry(False, False, 1)
        last = b.sub(texture.axis(2, "size"), 1)
        self._slice = b.extreme("umin", layer, last) if geometry.layered else i32(0)
        if geometry.cube:
            face, coordinates = project_on_cube(b, coordinates)
            first_face = b.mul(b.extreme("umin", layer, _MOST_LAYERS), CUBE_FACES)
            self._slice = b.add(b.extreme("umin", first_face, b.sub(last, CUBE_FACES - 1)), face)
        tame = [b.select(is_class(b, x, _NAN_OR_SUBNORMAL), real("float", 0), x) for x in coordinates]
        axes = list(enumerate(zip(tame, offsets, strict=False)))
        found = b.either(
            texture.has("normalized"),
            lambda: [part for axis, given in axes for part in self._normalized(axis, *given)],
            lambda: [part for axis, given in axes for part in self._in_texels(axis, *given)],
        )
        self._spans = [Span(*found[start : start + 3]) for start in range(0, len(found), 3)]

    def _mode_is(self, axis: int, mode: str) -> Value:
        return self._b.icmp("eq", self._texture.axis(axis, "mode"), ADDRESS_MODES.index(mode))

    def _in_texels(self, axis: int, x: Value, offset: Value) -> Span:
        b = self._b
        scaled = b.binary("fmul", _within(b, x, _FAR_TEXELS), real("float", 1 << _FRACTION))
        return self._span(axis, _floor(b, scaled), offset)

    def _normalized(self, axis: int, x: Value, offset: Value) -> Span:
        b, texture = self._b, self._texture
        size, precision, period = (texture.axis(axis, field) for field in ("size", "precision", "period"))
        repeats = b.icmp("ne", period, 0)
        x = _within(b, x, _EVEN)
        pairs = b.intrinsic("trunc", "float", b.binary("fmul", x, real("float", 0.5)))
        x = fma(b, pairs, b.select(repeats, real("float", -2), real("float", 0)), x)
        fixed = _floor(b, b.intrinsic("ldexp", "float", _within(b, x, _FAR_NORMALIZED), precision))
        scaled = b.mul(b.resize(fixed, 64, True), b.resize(size, 64, True))
        position = b.resize(b.ashr(scaled, b.resize(b.sub(precision, _FRACTION), 64)), 32)
        mirror = b.select(repeats, b.sub(b.shl(size, 1), 1), i32(1 << 30))

        def fold(index: Value) -> Value:
            middle = b.binary("fadd", b.cast("sitofp", index, "float"), real("float", 0.5))
            periods = _floor(b, b.binary("fmul", middle, texture.axis(axis, "per_period")))
            index = b.sub(index, b.intrinsic("amdgcn.mul.i24", "i32", periods, period))
            return b.extreme("smin", index, b.sub(mirror, index))

        low, high, weight = self._span(axis, position, offset)
        return Span(fold(low), fold(high), weight)

    def _span(self, axis: int, position: Value, offset: Value) -> Span:
        b, centre = self._b, i32(WHOLE - 1)  # half a texel, less the half step that rounds
        bias = centre if self._gathers else b.select(self._texture.has("linear"), centre, 0)
        position = b.add(b.sub(position, bias), b.shl(offset, _FRACTION))
        low = b.ashr(position, _FRACTION)
        return Span(low, b.add(low, 1), b.and_(b.lshr(position, 1), WHOLE - 1))

    def texel(self, *upper: int) -> Value:
        """The address of the lower or the upper texel along x, y and z."""
        b, texture = self._b, self._texture
        indices, outside = [i32(0), i32(0), self._slice], FALSE
        for axis, span in enumerate(self._spans):
            index = span[upper[axis]]
            indices[axis] = texture.clamp(axis, index)
            outside = b.or_(
                b.and_(self._mode_is(axis, "border"), b.icmp("ne", indices[axis], index)), outside
            )
        inside = texture.byte(texture.in_bytes(indices[0]), *indices[1:])
        return b.select(outside, texture.own_texel("border"), inside)

    def _weight(self, axis: int) -> Value:
        """NVIDIA clamps the position, so the edge gets its weight whole. Only 3D's rounding shows that."""
        b, (low, _, weight) = self._b, self._spans[axis]
        is_past = b.icmp("uge", low, b.sub(self._texture.axis(axis, "size"), 1))
        return b.select(b.and_(self._mode_is(axis, "clamp"), is_past), 0, weight)

    def weighted(self) -> list[tuple[Value, Value]]:
        """The texels of a linear filter, each with its part of WHOLE."""
        b, spans = self._b, self._spans
        if self._is_one_row:
            return self._one_row()
        if len(spans) == 1:
            weights = [b.sub(WHOLE, spans[0].weight), spans[0].weight]
        elif len(spans) == 2:
            weights = self._square(i32(WHOLE), spans[0].weight, spans[1].weight)
        else:
            across, up, deep = map(self._weight, range(3))
            weights = self._square(b.sub(WHOLE, deep), across, up) + self._square(deep, across, up)
        corners = product((0, 1), repeat=len(spans))
        return [
            (self.texel(*reversed(corner)), weight) for corner, weight in zip(corners, weights, strict=True)
        ]

    def _square(self, total: Value, across: Value, up: Value) -> list[Value]:
        b = self._b
        right = _rounded_share(b, total, across)
        left = b.sub(total, right)
        lower_left, upper_right = _rounded_share(b, left, b.sub(WHOLE, up)), _rounded_share(b, right, up)
        return [lower_left, b.sub(right, upper_right), b.sub(left, lower_left), upper_right]

    def _one_row(self) -> list[tuple[Value, Value]]:
        """NVIDIA samples it in 2D at y = 0, so if y has a border, that gets half of the weight."""
        b, across = self._b, self._spans[0].weight
        has_border = self._mode_is(1, "border")
        total = b.select(has_border, i32(WHOLE // 2), WHOLE)
        right = _rounded_share(b, total, across)
        texels = [self.texel(0), self.texel(1), self._texture.own_texel("border")]
        return list(zip(texels, (b.sub(total, right), right, b.sub(WHOLE, total)), strict=True))


def indexed_texel(b: Builder, texture: Object, indices: Sequence[Value]) -> Value:
    """For integer coordinates x, y and z, which know no address mode and no filter: outside is zero."""
    tests = [
        b.icmp("ult", index, texture.axis(axis, "size"))
        for axis, index in enumerate(indices)
        if index.const != 0
    ]
    inside = texture.byte(texture.in_bytes(indices[0]), *indices[1:])
    return b.select(reduce(b.and_, tests), inside, texture.own_texel("zero"))
