"""Texture and surface objects, which are sampled in software. A handle is the address of a descriptor."""

from __future__ import annotations

import enum
import math
import struct
from ctypes import Structure, c_float, c_uint8, c_uint32, c_uint64
from dataclasses import dataclass
from typing import Literal

from ptxlate.errors import PtxlateError

Kind = Literal["unsigned", "signed", "float"]
ADDRESS_MODES = ("wrap", "clamp", "mirror", "border")  # in the order of CUDA's enumeration
CUBE_FACES = 6

_LARGEST_HALF = 65504.0


@dataclass(frozen=True)
class Texels:
    """What an object reads or writes. Rows lie `pitch` bytes apart, and slices follow each other."""

    address: int
    kind: Kind
    bits: int  # of a channel
    channels: int
    extent: tuple[int, int, int]  # as CUDA's: 0 for a missing axis, and the depth counts layers and faces
    pitch: int
    resource: Literal["array", "linear", "pitched"] = "array"
    layered: bool = False
    cube: bool = False

    @property
    def row_bytes(self) -> int:
        return self.extent[0] * self.channels * self.bits // 8

    @property
    def rows(self) -> int:
        return (self.extent[1] or 1) * (self.extent[2] or 1)


@dataclass(frozen=True)
class Sampling:
    address_modes: tuple[str, ...] = ("clamp", "clamp", "clamp")
    linear: bool = False
    normalized_coords: bool = False
    normalized_read: bool = False  # integers of 8 or 16 bits come as floats
    border: bytes = bytes(16)  # four floats, or four integers for a texture that gives integers


class Conversion(enum.IntEnum):
    NONE = 0
    HALF = 1
    NORMALIZED = 2


class Axis(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("mode", c_uint32),  # its index in ADDRESS_MODES
        ("precision", c_uint32),
        ("period", c_uint32),  # in texels, or 0 if it does not repeat
        ("per_period", c_float),
    )


class Descriptor(Structure):
    """Stored code objects read this, so a field may be added but not moved."""

    _fields_ = (
        ("address", c_uint64),
        ("pitch", c_uint32),
        ("texel_bytes", c_uint32),
        ("bits", c_uint32),
        ("signed", c_uint32),
        ("conversion", c_uint32),
        ("linear", c_uint32),
        ("normalized", c_uint32),
        ("axes", Axis * 3),  # the last has the layers and faces too
        ("border", c_uint8 * 16),  # a texel, like the next
        ("zero", c_uint8 * 16),
        ("answers", c_uint32 * 3),  # to queries for the width, the height and the depth
    )


def descriptor(texels: Texels, sampling: Sampling | None = None) -> bytes:
    """For a texture, or without `sampling` for a surface. It must lie at a multiple of 16 bytes."""
    answers = _answers(texels, sampling is None)
    if sampling is None or texels.resource == "linear":
        sampling = Sampling(normalized_read=bool(sampling and sampling.normalized_read))
    conversion = Conversion.NONE
    if texels.bits < 32 and (texels.kind == "float" or sampling.normalized_read):
        conversion = Conversion.HALF if texels.kind == "float" else Conversion.NORMALIZED
    if sampling.linear and texels.kind != "float" and conversion is Conversion.NONE:
        raise PtxlateError("linear filtering needs floats, or integers that are read as normalised floats")
    normalized = sampling.normalized_coords or texels.cube
    width, height, depth = texels.extent
    across = _precision(max(width, height, 0 if texels.layered else depth))
    axes = zip(texels.extent, sampling.address_modes, (across, across, _precision(depth)), strict=True)
    return bytes(
        Descriptor(
            address=texels.address,
            pitch=texels.pitch,
            texel_bytes=texels.channels * texels.bits // 8,
            bits=texels.bits,
            signed=texels.kind == "signed",
            conversion=conversion,
            linear=sampling.linear,
            normalized=normalized,
            axes=tuple(_axis(size or 1, mode, precision, normalized) for size, mode, precision in axes),
            border=tuple(_border(texels, sampling.border, conversion)),
            answers=answers,
        )
    )


def _precision(size: int) -> int:
    """How many bits of a normalised coordinate's fraction an H200 keeps."""
    return 21 + (size > 1 << 13) + (size > 1 << 16)


def _axis(size: int, mode: str, precision: int, normalized: bool) -> Axis:
    period = {"wrap": size, "mirror": 2 * size}.get(mode, 0)
    if period and not normalized:
        mode, period = "clamp", 0
    return Axis(size, ADDRESS_MODES.index(mode), precision, period, period and 1 / period)


def _answers(texels: Texels, is_surface: bool) -> tuple[int, int, int]:
    """As an H200 gives them."""
    width, height, depth = texels.extent
    if texels.layered and not height:
        return width, depth, 0
    if is_surface or texels.resource == "linear":
        return texels.extent
    return width, height or 1, depth // CUBE_FACES * texels.layered if texels.cube else depth


def _border(texels: Texels, colour: bytes, conversion: Conversion) -> bytes:
    """The colour as a texel of the format, rounded as NVIDIA rounds it."""
    size = texels.bits // 8
    channels = [colour[start : start + 4] for start in range(0, 4 * texels.channels, 4)]
    if conversion is Conversion.NONE:
        return b"".join(channel[:size] for channel in channels)
    numbers = [struct.unpack("<f", channel)[0] for channel in channels]
    if conversion is Conversion.HALF:
        return b"".join(struct.pack("<e", _truncated_half(number)) for number in numbers)
    return b"".join(
        _fixed_point(number, texels).to_bytes(4, "little", signed=True)[:size] for number in numbers
    )


def _truncated_half(number: float) -> float:
    if not math.isfinite(number):
        return number
    step = 2.0 ** max(math.frexp(number)[1] - 11, -24)
    return math.copysign(min(abs(number) // step * step, _LARGEST_HALF), number)


def _fixed_point(number: float, texels: Texels) -> int:
    signed = texels.kind == "signed"
    number = 0.0 if math.isnan(number) else min(max(number, -1.0 * signed), 1.0)
    bits = texels.bits - signed
    kept = math.floor(abs(number) * (16 << bits)) / (16 << bits)
    return int(math.copysign(math.ceil(kept * ((1 << bits) - 1) - 0.5), number))
