"""CUDA's arrays, here called images, and the texture and surface objects that kernels reach them by."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.resolve.signature import aligned
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import ALIGNMENT, DEFAULT_STREAM, Region
from ptxlate.runtime.memory import Buffer, Shape, host_region, layout, upload
from ptxlate.runtime.submission import Submission
from ptxlate.textures import ADDRESS_MODES, CUBE_FACES, Kind, Sampling, Texels, descriptor

_KINDS: dict[str, Kind] = {"u": "unsigned", "i": "signed", "f": "float"}
_ROW_ALIGNMENT = 32
_MOST_LINEAR = 1 << 28  # texels; these limits are those of NVIDIA's GPUs
_MOST_EXTENT = (1 << 17, 1 << 16, 1 << 15)


class ImageUnit(Protocol):
    """How a device keeps images and objects. Each method that makes one has `holder` own it."""

    def allocate(self, holder: object, texels: Texels) -> Texels: ...

    def copy(self, texels: Texels, dense: Region, inward: bool, stream: int) -> None: ...

    def make_object(self, holder: object, texels: Texels, sampling: Sampling | None) -> int:
        """A texture's handle, or without `sampling` a surface's."""


class SoftwareImages:
    def __init__(self, context: Context) -> None:
        self._context = context

    def _memory(self, holder: object, size: int) -> int:
        address = self._context.driver.allocate(size)
        self._context.own(holder, self._context.driver.free, address)
        return address

    def allocate(self, holder: object, texels: Texels) -> Texels:
        pitch = aligned(texels.row_bytes, _ROW_ALIGNMENT)
        return replace(texels, address=self._memory(holder, pitch * texels.rows), pitch=pitch)

    def copy(self, texels: Texels, dense: Region, inward: bool, stream: int) -> None:
        ours, theirs = (
            (Region(texels.address, texels.pitch * texels.rows), texels.pitch),
            (dense, texels.row_bytes),
        )
        to, source = (ours, theirs) if inward else (theirs, ours)
        self._context.driver.copy_2d(*to, *source, texels.row_bytes, texels.rows, stream)

    def make_object(self, holder: object, texels: Texels, sampling: Sampling | None) -> int:
        data = descriptor(texels, sampling)
        address = self._memory(holder, len(data))
        upload(self._context, address, data)
        return address


def _texels(shape: tuple[int, ...], dtype: np.dtype[Any], channels: int) -> tuple[Texels, tuple[int, ...]]:
    """The format alone, and the shape without its channels."""
    if dtype.kind not in _KINDS or dtype.itemsize > 4:
        raise PtxlateError(f"a texel holds integers of up to 32 bits, float16 or float32, not {dtype}")
    if channels not in (1, 2, 4):
        raise PtxlateError(f"a texel has 1, 2 or 4 channels, not {channels!r}")
    if channels > 1 and shape[-1:] != (channels,):
        raise PtxlateError(f"the last axis of {shape} is not the {channels} channels")
    texels = Texels(0, _KINDS[dtype.kind], 8 * dtype.itemsize, int(channels), (0, 0, 0), 0)
    return texels, shape[:-1] if channels > 1 else shape


def _extent(axes: tuple[int, ...], layered: bool, cube: bool) -> tuple[int, int, int]:
    """CUDA's width, height and depth, for the axes of a NumPy array."""
    slices, sides = axes[: layered + cube], axes[layered + cube :]
    if cube and (len(sides) != 2 or sides[0] != sides[1] or slices[-1] != CUBE_FACES):
        raise PtxlateError(f"a cube map has the shape ({'layers, ' * layered}6, n, n), not {axes}")
    if not 1 <= len(sides) <= 3 - layered:
        wanted = "a layered image has 2 or 3" if layered else "an image has 1 to 3"
        raise PtxlateError(f"{wanted} axes besides its channels, not {len(axes)}")
    named = dict(zip(("width", "height", "depth"), reversed(sides), strict=False))
    named |= {"depth": math.prod(slices)} if slices else {}
    width, height, depth = (
        whole_number(f"an image's {name}", named[name], 1, most) if name in named else 0
        for name, most in zip(("width", "height", "depth"), _MOST_EXTENT, strict=True)
    )
    return width, height, depth


class Image:
    """Texels in a layout that the device chooses."""

    def __init__(
        self,
        context: Context,
        unit: ImageUnit,
        shape: Shape,
        dtype: DTypeLike,
        channels: int,
        layered: bool,
        cube: bool,
    ) -> None:
        context.require_open()
        self.shape, self.dtype, self.nbytes = layout(shape, dtype)
        texels, axes = _texels(self.shape, self.dtype, channels)
        texels = replace(texels, extent=_extent(axes, layered, cube), layered=layered, cube=cube)
        self._context, self._unit = context, unit
        self._texels = unit.allocate(self, texels)

    def __repr__(self) -> str:
        return f"<Image {self.dtype}{list(self.shape)} on {self._context.driver.name}>"

    def copy_from(self, source: object, stream: object = None) -> None:
        """Fill it from a buffer or an array of the same size in bytes. This waits as `Device.copy` does."""
        self._copy(source, True, stream)

    def copy_to(self, to: object, stream: object = None) -> None:
        self._copy(to, False, stream)

    def to_numpy(self) -> NDArray[Any]:
        """A copy on the host, once all the device's work is done."""
        self._context.wait(self._context.driver.synchronize)
        array = np.empty(self.shape, self.dtype)
        self._unit.copy(self._texels, host_region(array), False, DEFAULT_STREAM)
        self._context.wait_for_stream()
        return array

    def _copy(self, other: object, inward: bool, stream: object) -> None:
        submission = Submission(self._context, stream)
        region = submission.for_copy(other, written=not inward)
        if region.nbytes != self.nbytes:
            raise PtxlateError(f"the image has {self.nbytes} bytes, not {region.nbytes}")
        self._unit.copy(self._texels, region, inward, submission.stream)
        if stream is None or region.pageable:
            self._context.wait_for_stream(submission.stream)


class ImageObject:
    """A texture or surface object, which a kernel takes as an argument. It keeps its texels alive."""

    def __init__(
        self,
        context: Context,
        unit: ImageUnit,
        source: Image | Buffer,
        channels: int,
        sampling: Sampling | None,
    ) -> None:
        context.require_open()
        if isinstance(source, Image):
            context.require_own(source._context, "image")
            texels = source._texels
        elif isinstance(source, Buffer) and sampling:
            texels = _in_buffer(source, source._address_on(context), channels)
        else:
            wanted = "a texture reads an image or a buffer" if sampling else "a surface needs an image"
            raise PtxlateError(f"{wanted}, not {type(source).__name__}")
        if sampling and sampling.normalized_read and (texels.kind == "float" or texels.bits == 32):
            raise PtxlateError("normalized_read needs integers of 8 or 16 bits")
        if sampling and sampling.linear and texels.kind != "float" and not sampling.normalized_read:
            raise PtxlateError("linear filtering needs floats, or integers with normalized_read")
        self.source = source
        self._context = context
        self.handle = unit.make_object(self, texels, sampling)

    def _address_on(self, context: Context) -> int:
        context.require_own(self._context, "texture or surface")
        if isinstance(self.source, Buffer):
            self.source._address_on(context)  # it may have been freed
        return self.handle


def _in_buffer(buffer: Buffer, address: int, channels: int) -> Texels:
    texels, axes = _texels(buffer.shape, buffer.dtype, channels)
    if len(axes) == 1:
        width = whole_number("a texture's width", axes[0], 1, _MOST_LINEAR)
        texels = replace(texels, extent=(width, 0, 0), resource="linear")
    elif len(axes) == 2:
        texels = replace(texels, extent=_extent(axes, False, False), resource="pitched")
    else:
        raise PtxlateError(f"a texture in a buffer has 1 or 2 axes besides its channels, not {len(axes)}")
    if address % ALIGNMENT or (len(axes) == 2 and texels.row_bytes % _ROW_ALIGNMENT):
        raise PtxlateError(
            f"a texture in a buffer starts at a multiple of {ALIGNMENT} bytes, and its rows are a multiple "
            f"of {_ROW_ALIGNMENT} long; copy it to an image"
        )
    return replace(texels, address=address, pitch=texels.row_bytes)


def sampling_for(
    source: object,
    address_mode: str | Sequence[str],
    filter_mode: str,
    normalized_coords: bool,
    normalized_read: bool,
    border: Sequence[float],
) -> Sampling:
    modes = address_mode if isinstance(address_mode, tuple | list) else (address_mode,) * 3
    if not 1 <= len(modes) <= 3 or not all(mode in ADDRESS_MODES for mode in modes):
        raise PtxlateError(f"an address mode is one of {', '.join(ADDRESS_MODES)}, not {address_mode!r}")
    if filter_mode not in ("point", "linear"):
        raise PtxlateError(f"a filter mode is point or linear, not {filter_mode!r}")
    gives_floats = normalized_read or getattr(source, "dtype", np.dtype("f")).kind == "f"
    try:
        colour = np.array(border, np.float32 if gives_floats else np.int64).reshape(4)
    except (TypeError, ValueError, OverflowError):
        raise PtxlateError(f"a border colour is four numbers, not {border!r}") from None
    return Sampling(
        (*modes, "clamp", "clamp")[:3],
        filter_mode == "linear",
        bool(normalized_coords),
        bool(normalized_read),
        (colour if gives_floats else colour.astype(np.uint32)).tobytes(),
    )
