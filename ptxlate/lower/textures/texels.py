"""Texels of any format as the 32-bit channels that instructions give and take.

The format is known only when the kernel runs, so these branch on it, and all lanes with one object agree.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ptxlate.lower.builder import Builder, Value, const, i32, real, vector_of
from ptxlate.lower.floating.floats import fma
from ptxlate.lower.textures.footprint import WEIGHT_BITS, WHOLE
from ptxlate.lower.textures.objects import Object, by_size
from ptxlate.textures import Conversion

_SIZES = (4, 16, 1, 8, 2)  # of texels, the most usual first
_INVARIANT = ", !invariant.load !{}"
_Change = Callable[[Value], Value]


def _words_of(size: int) -> str:
    return vector_of(size // 4, "i32") if size > 4 else f"i{8 * size}"


class Texels:
    """Only the `channels` with these numbers are read. One that the format lacks is zero."""

    def __init__(self, b: Builder, texture: Object, channels: Sequence[int]) -> None:
        self._b = b
        self._texture = texture
        self._channels = channels

    def nearest(self, address: Value) -> list[Value]:
        def normalized(number: Value) -> Value:
            return self._fraction(number, self._texture["bits"])

        return self._read([address], normalized)

    def gathered(self, addresses: Sequence[Value]) -> list[Value]:
        def normalized(number: Value) -> Value:
            return self._filtered_fraction(self._b.shl(number, WEIGHT_BITS))

        return self._read(addresses, normalized)

    def blended(self, texels: Sequence[tuple[Value, Value]]) -> list[Value]:
        """Sums of integers are exact in f32. A texel without weight counts for nothing, be it a NaN."""
        b, count = self._b, len(self._channels)
        values = self._read(
            [address for address, _ in texels], lambda number: b.cast("sitofp", number, "float")
        )
        sums = [real("float", -0.0)] * count
        for index, (_, weight) in enumerate(texels):
            share = b.binary("fmul", b.cast("uitofp", weight, "float"), real("float", 1 / WHOLE))
            for channel, total in enumerate(sums):
                value = b.bitcast(values[index * count + channel], "float")
                more = fma(b, share, value, total)
                sums[channel] = b.select(b.icmp("eq", weight, 0), total, more)

        def as_half(total: Value) -> Value:
            away_from_ties = b.binary("fmul", b.bitcast(total, "float"), real("float", 1 + 2.0**-23))
            return b.cast("fpext", b.cast("fptrunc", away_from_ties, "half"), "float")

        def as_fraction(total: Value) -> Value:
            whole = b.binary("fmul", b.bitcast(total, "float"), real("float", WHOLE))
            return self._filtered_fraction(b.cast("fptosi", whole, "i32"))

        return self._by_conversion([b.as_integer(total) for total in sums], as_half, as_fraction)

    def _read(self, addresses: Sequence[Value], normalized: _Change) -> list[Value]:
        """The channels of each texel in turn."""
        b = self._b

        def wide() -> list[Value]:
            texels = self._words(addresses, 4, 4)
            return [texel[channel] for texel in texels for channel in self._channels]

        def from_half(number: Value) -> Value:
            return b.cast("fpext", b.bitcast(b.resize(number, 16), "half"), "float")

        def narrow() -> list[Value]:
            texels = self._words(addresses, 1, 2)
            numbers = [self._extract(texel, channel) for texel in texels for channel in self._channels]
            return self._by_conversion(numbers, from_half, normalized)

        return b.either(self._texture.has("bits", 32), wide, narrow)

    def _words(self, addresses: Sequence[Value], least: int, most: int) -> list[Sequence[Value]]:
        """The start of each texel, padded with zeros. A channel has from `least` to `most` bytes."""
        b, texture = self._b, self._texture
        reach = 1 << max(self._channels).bit_length()  # channels

        def load(size: int) -> list[Value]:
            words = []
            for address in addresses:
                parts = b.unpack(b.load(_words_of(size), address, size, _INVARIANT))
                words += [b.resize(part, 32) for part in parts] + [i32(0)] * (reach - len(parts))
            return words

        size = b.extreme("umin", texture["texel_bytes"], b.mul(b.lshr(texture["bits"], 3), reach))
        words = by_size(b, size, [one for one in _SIZES if least <= one <= most * reach], load)
        return [words[start : start + reach] for start in range(0, len(words), reach)]

    def _extract(self, words: Sequence[Value], channel: int) -> Value:
        b, bits = self._b, self._texture["bits"]
        word = words[0] if channel < 2 else b.select(b.icmp("eq", bits, 8), words[0], words[1])
        number = b.intrinsic("amdgcn.sbfe", "i32", word, b.and_(b.mul(bits, channel), 31), bits)
        return b.and_(number, b.select(self._texture.has("signed"), -1, b.sub(b.shl(1, bits), 1)))

    def _by_conversion(self, words: Sequence[Value], half: _Change, normalized: _Change) -> list[Value]:
        b, texture = self._b, self._texture

        def changed(change: _Change) -> Callable[[], list[Value]]:
            return lambda: [b.as_integer(change(word)) for word in words]

        return b.either(
            texture.has("conversion", Conversion.NONE),
            lambda: words,
            lambda: b.either(texture.has("conversion", Conversion.HALF), changed(half), changed(normalized)),
        )

    def _fraction(self, number: Value, bits: Value) -> Value:
        """A normalised integer's value. One step of correction makes the quotient exact."""
        b = self._b
        most = b.cast("uitofp", b.sub(b.shl(1, b.sub(bits, self._texture["signed"])), 1), "float")
        x, step = b.cast("sitofp", number, "float"), b.intrinsic("amdgcn.rcp", "float", most)
        near = b.binary("fmul", x, step)
        error = fma(b, b.emit("float", f"fneg {near}"), most, x)
        return b.intrinsic("maxnum", "float", fma(b, error, step, near), real("float", -1))

    def _filtered_fraction(self, total: Value) -> Value:
        """NVIDIA rounds a weighted sum to a normalised integer of 16 bits."""
        b, texture = self._b, self._texture
        is_byte = texture.has("bits", 8)
        rounded = b.ashr(b.add(b.mul(total, b.select(is_byte, i32(257), 1)), WHOLE // 2), WEIGHT_BITS)
        stretched = b.add(total, b.ashr(b.add(b.add(b.ashr(total, 4), b.ashr(total, 12)), 4), 3))
        return self._fraction(b.select(b.and_(is_byte, texture.has("signed")), stretched, rounded), i32(16))


def store_formatted(b: Builder, surface: Object, address: Value, channels: Sequence[Value]) -> None:
    """Four channels. Integers saturate, and halves round towards zero."""
    bits = surface["bits"]

    def narrow() -> list[Value]:
        top = b.sub(b.shl(1, b.sub(bits, surface["signed"])), 1)
        packed = const("i64", 0)
        for index, value in enumerate(channels):
            as_signed = b.and_(
                b.extreme("smin", b.extreme("smax", value, b.not_(top)), top), b.sub(b.shl(1, bits), 1)
            )
            integer = b.select(surface.has("signed"), as_signed, b.extreme("umin", value, top))
            half = b.as_integer(
                b.intrinsic("amdgcn.cvt.pkrtz", "<2 x half>", b.bitcast(value, "float"), real("float", 0))
            )
            part = b.resize(b.select(surface.has("conversion", Conversion.HALF), half, integer), 64)
            packed = b.or_(b.shl(part, b.resize(b.mul(bits, index), 64)), packed)
        return [*b.unpack(b.bitcast(packed, "<2 x i32>")), i32(0), i32(0)]

    def store(size: int) -> list[Value]:
        b.store(b.pack(words[: size // 4]) if size > 4 else b.resize(words[0], 8 * size), address, size)
        return []

    words = b.either(surface.has("bits", 32), lambda: channels, narrow)
    by_size(b, surface["texel_bytes"], _SIZES, store)
