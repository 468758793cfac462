"""An open device: memory, copies, streams and modules."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ptxlate.compiler.nvcc import Folders, Macros, Nvcc
from ptxlate.compiler.sources import code_object_in, through_nvcc
from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.runtime.context import Context
from ptxlate.runtime.cuda_images import CudaImages
from ptxlate.runtime.cuda_loader import CudaLoader
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, AmdDriver, Driver, Region
from ptxlate.runtime.drivers.cuda_library import Cuda
from ptxlate.runtime.hidden import HiddenArguments
from ptxlate.runtime.images import Image, ImageObject, ImageUnit, SoftwareImages, sampling_for
from ptxlate.runtime.loaders import CodeObjectLoader, Loader, TranslatingLoader
from ptxlate.runtime.memory import MAX_BYTES, Allocation, Buffer, PinnedMemory, Shape, layout
from ptxlate.runtime.module import Module
from ptxlate.runtime.streams import Stream
from ptxlate.runtime.submission import Submission
from ptxlate.runtime.tensor_maps import describe

if TYPE_CHECKING:
    from ptxlate import Code
    from ptxlate.compiler import Source
    from ptxlate.runtime.blas import Blas


class Device:
    """A GPU or the emulator, from `open_device`. Several threads may use it at once."""

    def __init__(self, driver: Driver) -> None:
        self._context = Context(driver)
        self._driver = driver
        self._hidden = HiddenArguments(self._context)
        self.name = driver.name
        self.properties = driver.properties
        self.default_stream = Stream(self._context, DEFAULT_STREAM)

    def __repr__(self) -> str:
        return f"<Device {self}>"

    def __str__(self) -> str:
        if self.properties.emulated:
            return f"{self.name} (the emulator, not a GPU)"
        return f"{self.name} ({self.properties.name}, {self.properties.arch})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            with suppress(PtxlateError):  # it would hide the first error
                self.close()

    def close(self) -> None:
        """Wait for all work, then release every buffer, module, stream and event."""
        self._context.close()

    def synchronize(self) -> None:
        """Wait for all work, print the kernels' output, and raise if a kernel failed."""
        self._context.wait(self._driver.synchronize)

    def load(self, source: Source | Code, *, include_dirs: Folders = (), defines: Macros = ()) -> Module:
        """Load what `ptxlate.compile` takes or returns, or any .hsaco for this GPU."""
        self._context.require_open()
        return Module(self._context, self._loader(source, Nvcc(include_dirs, defines)), self._hidden)

    def _loader(self, source: Any, nvcc: Nvcc) -> Loader:
        source = through_nvcc(source, nvcc)
        code = code_object_in(source)
        if isinstance(self._driver, AmdDriver):
            if code is None:
                return TranslatingLoader(self._context, self._driver, source)
            return CodeObjectLoader(self._context, self._driver, code)
        if code is not None:
            raise PtxlateError(f"{self.name} runs the original PTX, not an AMD code object")
        return CudaLoader(self._context, Cuda(self._driver.index), source)

    def tensor_map(
        self,
        buffer: Buffer,
        box: Sequence[int],
        *,
        shape: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        steps: Sequence[int] | None = None,
        type: str | None = None,
        swizzle: int = 0,
        fill_nan: bool = False,
    ) -> bytes:
        """This device's `CUtensorMap` for copying boxes of a buffer, which must outlive its use.

        Axes are in NumPy's order. `strides`, in bytes, and `steps`, in elements, leave out the last.
        """
        if not isinstance(buffer, Buffer):
            raise PtxlateError(f"a tensor map needs a device buffer, not {buffer.__class__.__name__}")
        memory, shape = (
            Submission(self._context, None).on_device(buffer),
            buffer.shape if shape is None else shape,
        )
        described = describe(memory, buffer.dtype, shape, strides, box, steps, type, swizzle, fill_nan)
        return self._driver.encode_tensor_map(described)

    def stream(self) -> Stream:
        self._context.require_open()
        stream = Stream(self._context, self._driver.create_stream())
        self._context.own(stream, self._driver.destroy_stream, stream.handle)
        return stream

    @cached_property
    def blas(self) -> Blas:
        from ptxlate.runtime.blas import Blas

        return Blas(self._context)

    def empty(self, shape: Shape, dtype: DTypeLike = np.uint8) -> Buffer:
        """A buffer with undefined contents."""
        allocation = Allocation(self._context, layout(shape, dtype)[2])
        return Buffer(self._context, allocation, allocation.address, shape, dtype)

    def zeros(self, shape: Shape, dtype: DTypeLike = np.uint8) -> Buffer:
        buffer = self.empty(shape, dtype)
        self.memset(buffer, 0)
        self._context.wait_for_stream()  # so that it is ready for other people's streams too
        return buffer

    def pinned(self, shape: Shape, dtype: DTypeLike = np.uint8) -> NDArray[Any]:
        """A NumPy array that copies need not wait for, and that kernels can use in place."""
        shape, dtype, size = layout(shape, dtype)
        return np.ndarray(shape, dtype, np.asarray(PinnedMemory(self._context, size)))

    def to_device(self, array: ArrayLike, stream: object = None) -> Buffer:
        """A new buffer with a copy of `array`, in C order."""
        try:
            data = (
                np.frombuffer(array, np.uint8) if isinstance(array, bytes) else np.asarray(array, order="C")
            )
        except (RuntimeError, TypeError, ValueError) as error:
            raise PtxlateError(f"expected an array on the host: {error}") from None
        buffer = self.empty(data.shape, data.dtype)
        self.copy(buffer, data, stream)
        return buffer

    @cached_property
    def _images(self) -> ImageUnit:
        if isinstance(self._driver, AmdDriver):
            return SoftwareImages(self._context)
        return CudaImages(self._context, Cuda(self._driver.index))

    def image(
        self, shape: Shape, dtype: DTypeLike, *, channels: int = 1, layered: bool = False, cube: bool = False
    ) -> Image:
        """A CUDA array, not initialised. Its axes are those it has of layer, face, z, y, x, channel."""
        return Image(self._context, self._images, shape, dtype, channels, bool(layered), bool(cube))

    def texture(
        self,
        source: Image | Buffer,
        *,
        address_mode: str | Sequence[str] = "clamp",
        filter_mode: str = "point",
        normalized_coords: bool = False,
        normalized_read: bool = False,
        border: Sequence[float] = (0, 0, 0, 0),
        channels: int = 1,
    ) -> ImageObject:
        """A texture object. `address_mode` is for all axes, or for x, y and z; `channels` are a buffer's."""
        sampling = sampling_for(source, address_mode, filter_mode, normalized_coords, normalized_read, border)
        return ImageObject(self._context, self._images, source, channels, sampling)

    def surface(self, image: Image) -> ImageObject:
        return ImageObject(self._context, self._images, image, 1, None)

    def copy(self, to: object, source: object, stream: object = None) -> None:
        """Copy between buffers and arrays of the same size in bytes.

        The copy is only queued if it has a stream, and any host array in it is pinned.
        """
        submission = Submission(self._context, stream)
        target, origin = submission.for_copy(to, written=True), submission.for_copy(source, written=False)
        if target.nbytes != origin.nbytes:
            raise PtxlateError(f"cannot copy {origin.nbytes} bytes into {target.nbytes}; use a view")
        if target.nbytes:
            self._driver.copy(target, origin, submission.stream)
            self._finish_copy(submission, stream, target, origin)

    def copy_2d(
        self,
        to: object,
        to_pitch: int,
        source: object,
        source_pitch: int,
        width: int,
        height: int,
        stream: object = None,
    ) -> None:
        """Copy `height` rows of `width` bytes, which start a pitch of bytes apart. It waits as `copy`."""
        submission = Submission(self._context, stream)
        width = whole_number("the width", width, 0, MAX_BYTES)
        height = whole_number("the height", height, 0, MAX_BYTES)
        to_pitch = whole_number("the destination's pitch", to_pitch, width, MAX_BYTES)
        source_pitch = whole_number("the source's pitch", source_pitch, width, MAX_BYTES)
        target, origin = submission.for_copy(to, written=True), submission.for_copy(source, written=False)
        if not width or not height:
            return
        for end, region, pitch in (("destination", target, to_pitch), ("source", origin, source_pitch)):
            if (span := (height - 1) * pitch + width) > region.nbytes:
                raise PtxlateError(f"the rows span {span} bytes, but the {end} has {region.nbytes}")
        self._driver.copy_2d(target, to_pitch, origin, source_pitch, width, height, submission.stream)
        self._finish_copy(submission, stream, target, origin)

    def _finish_copy(self, submission: Submission, stream: object, *ends: Region) -> None:
        if stream is None or any(end.pageable for end in ends):  # such an array may be gone once we return
            self._context.wait_for_stream(submission.stream)

    def memset(self, to: object, value: int, stream: object = None) -> None:
        """Queue the setting of every byte of a buffer to `value`."""
        submission = Submission(self._context, stream)
        region = submission.on_device(to)
        value = whole_number("the byte", value, 0, 255)
        if region.nbytes:
            with self._driver.borrowing(submission.borrowed):
                self._driver.memset(region, value, submission.stream)
