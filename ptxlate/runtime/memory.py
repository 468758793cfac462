"""Device buffers and pinned host arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import DTypeLike, NDArray

from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.runtime.context import Context, on_collection
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, MemoryKind, Region
from ptxlate.runtime.streams import stream_handle

Shape = int | Sequence[int]
MAX_BYTES = 1 << 48
_MAX_AXES = 64  # NumPy's


def layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The checked shape, element type and size in bytes of an array."""
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise PtxlateError(f"{dtype!r} is no NumPy type: {error}") from None
    if element.hasobject or not element.isnative or not element.itemsize:
        raise PtxlateError(f"a device cannot hold elements of type {element}")
    sizes = shape if isinstance(shape, Sequence) else (shape,)
    whole_number("an array's number of axes", len(sizes), 0, _MAX_AXES)
    checked = tuple(whole_number("an array's length", size, 0, MAX_BYTES) for size in sizes)
    whole_number("an array's size", math.prod(filter(None, checked)) * element.itemsize, 0, MAX_BYTES)
    return checked, element, math.prod(checked) * element.itemsize


def host_region(array: NDArray[Any]) -> Region:
    return Region(array.ctypes.data, array.nbytes, pageable=True)


def upload(context: Context, address: int, data: bytes) -> None:
    """Write `data` to device memory, and wait for it."""
    source = np.frombuffer(data, np.uint8)
    context.driver.copy(Region(address, len(data)), host_region(source), DEFAULT_STREAM)
    context.driver.synchronize_stream(DEFAULT_STREAM)


class Allocation:
    """Device memory, released when the last buffer on it is collected."""

    def __init__(self, context: Context, size: int) -> None:
        context.require_open()
        self.address = context.driver.allocate(size) if size else 0
        self.freed = False
        self._release = context.own(self, context.driver.free, self.address) if size else None

    def free(self) -> None:
        self.freed = True
        if self._release:
            self._release()


class BufferIndexError(PtxlateError, IndexError):
    """Python ends a loop over a buffer's rows at an IndexError."""


class Buffer:
    """An array in a device's memory, in C order."""

    def __init__(
        self, context: Context, holder: object, address: int, shape: Shape, dtype: DTypeLike
    ) -> None:
        self.shape, self.dtype, self.nbytes = layout(shape, dtype)
        self._context = context
        self._holder = holder  # an Allocation, or the module whose variable this is
        self._address = address

    def __repr__(self) -> str:
        return f"<Buffer {self.dtype}{list(self.shape)} on {self._context.driver.name}>"

    @property
    def address(self) -> int:
        """The device's address of the first byte, for pointer tables and structs."""
        self._context.require_open()
        return self._address_on(self._context)

    def _address_on(self, context: Context) -> int:
        context.require_own(self._context, "buffer")
        if isinstance(self._holder, Allocation) and self._holder.freed:
            raise PtxlateError("the buffer has been freed")
        return self._address

    def view(self, offset: int = 0, shape: Shape | None = None, dtype: DTypeLike | None = None) -> Buffer:
        """The same memory from `offset` bytes on; by default all the rest, with the same element type."""
        offset = whole_number("a view's offset", offset, 0, self.nbytes)
        _, element, itemsize = layout((), self.dtype if dtype is None else dtype)
        room = self.nbytes - offset
        shape = room // itemsize if shape is None else shape
        view = Buffer(self._context, self._holder, self.address + offset, shape, element)
        if view.nbytes > room:
            raise PtxlateError(
                f"a view of {view.nbytes} bytes at {offset} overruns a buffer of {self.nbytes}"
            )
        return view

    def __getitem__(self, key: Any) -> Buffer:
        """The same memory, chosen by numbers and slices as in NumPy. It must have no gaps."""
        parts = key if isinstance(key, tuple) else (key,)
        if not all(
            part is None or part is ... or type(part) in (int, slice) or isinstance(part, np.integer)
            for part in parts
        ):
            raise PtxlateError(f"a buffer's index is made of numbers and slices, not {key!r}")
        # NumPy does the arithmetic, on an array that is never read. The ellipsis keeps one element an array.
        strides = [self.dtype.itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        whole = as_strided(np.empty(1, self.dtype), self.shape, strides, writeable=False)
        try:
            part = whole[parts if ... in parts else (*parts, ...)]
        except (IndexError, TypeError, ValueError) as error:
            raise BufferIndexError(f"cannot take {key!r} of {self!r}: {error}") from None
        if not part.flags.c_contiguous:
            raise PtxlateError(
                f"{key!r} of {self!r} has gaps or is reversed, and a kernel gets only an address"
            )
        return self.view(part.ctypes.data - whole.ctypes.data if part.size else 0, part.shape)

    def to_numpy(self, stream: object = None) -> NDArray[Any]:
        """A copy on the host, once the work on `stream` is done; by default, all the device's work."""
        context, source = self._context, Region(self.address, self.nbytes)
        handle = DEFAULT_STREAM if stream is None else stream_handle(context, stream)
        wait = partial(context.driver.synchronize_stream, handle)
        context.wait(context.driver.synchronize if stream is None else wait)
        array = np.empty(self.shape, self.dtype)
        if self.nbytes:
            context.driver.copy(host_region(array), source, handle)
            context.wait(wait)
        return array

    def free(self) -> None:
        """Release the memory now, for this buffer and every view on it."""
        if not isinstance(self._holder, Allocation):
            raise PtxlateError("a module's variable is freed with its module")
        self._holder.free()

    def __array__(self, *_: object, **__: object) -> NoReturn:
        """Without this, NumPy would wrap the buffer as one object, and compare it unequal to anything."""
        raise TypeError("a buffer is in a device's memory; to_numpy() copies it to the host")

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._context.driver.memory_kind is MemoryKind.CPU:
            raise AttributeError("the emulator's memory is no GPU's")
        data = self.address, False
        return {"version": 2, "shape": self.shape, "typestr": self.dtype.str, "data": data, "strides": None}


class PinnedMemory:
    """The base of a pinned NumPy array. It outlives its device, since NumPy cannot be told to let go."""

    def __init__(self, context: Context, size: int) -> None:
        context.require_open()
        self.context = context
        address = context.driver.allocate_pinned(max(size, 1))
        on_collection(self, context.driver.free_pinned, address)
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }


def is_pinned(array: NDArray[Any], context: Context) -> bool:
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    return isinstance(base, PinnedMemory) and base.context is context
