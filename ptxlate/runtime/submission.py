"""One launch, copy or BLAS call on its way to the driver: the stream it goes on and the memory it uses."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.runtime import foreign
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, MemoryKind, Region
from ptxlate.runtime.memory import Buffer, is_pinned
from ptxlate.runtime.streams import Event, Stream, dlpack_stream, stream_handle


def is_array(value: object) -> bool:
    return (
        isinstance(value, Buffer)
        or hasattr(value, "__dlpack__")
        or hasattr(value, "__cuda_array_interface__")
    )


class Submission:
    """With no stream given, the work goes on that of the first foreign GPU array, else the default one."""

    __slots__ = ("_exports", "_stream", "borrowed", "context")

    def __init__(self, context: Context, stream: object) -> None:
        context.require_open()
        self.context = context
        self.borrowed: list[Region] = []  # host arrays that the emulator has to map
        self._stream = None if stream is None else stream_handle(context, stream)
        self._exports: list[foreign.Exported] = []

    @property
    def stream(self) -> int:
        return self._stream or DEFAULT_STREAM

    def on_device(self, array: object) -> Region:
        """The memory of an array that a kernel is to work on in place."""
        if isinstance(array, Buffer):
            return Region(array._address_on(self.context), array.nbytes)
        driver = self.context.driver
        exported, pageable = self._export(array)
        if pageable and driver.memory_kind is not MemoryKind.CPU:
            raise PtxlateError(f"the array is in host memory; copy it to {driver.name} with to_device")
        if pageable and not exported.writable:
            raise PtxlateError("the array is read-only, and a kernel might write to it; use to_device")
        region = Region(exported.address, exported.nbytes)
        if pageable:
            self.borrowed.append(region)
        return region

    def for_copy(self, array: object, written: bool) -> Region:
        """The memory of either end of a copy, which may be on the host."""
        if isinstance(array, Buffer):
            return self.on_device(array)
        if isinstance(array, bytes | bytearray):
            array = np.frombuffer(array, np.uint8)
        exported, pageable = self._export(array)
        if not exported.c_order:
            raise PtxlateError("the array is not in C order; to copy its memory as it lies, transpose it")
        if written and not exported.writable:
            raise PtxlateError("the array to be written is read-only")
        return Region(exported.address, exported.nbytes, pageable)

    def _export(self, array: Any) -> tuple[foreign.Exported, bool]:
        """A foreign array's memory, and whether that is ordinary host memory."""
        if isinstance(array, np.ndarray):
            exported = foreign.from_interface(array, array.__array_interface__)
            pageable = not is_pinned(array, self.context)
        elif hasattr(array, "__dlpack__"):
            kind, index = foreign.dlpack_device(array)
            pageable = kind == MemoryKind.CPU
            exported = foreign.from_dlpack(array, None) if pageable else self._gpu_dlpack(array, kind, index)
        elif hasattr(array, "__cuda_array_interface__"):
            exported, pageable = self._gpu_interface(array), False
        else:
            raise PtxlateError(f"expected a device buffer or an array, not {type(array).__name__}")
        self._exports.append(exported)
        return exported, pageable

    def _gpu_dlpack(self, array: object, kind: int, index: int) -> foreign.Exported:
        driver = self.context.driver
        if (kind, index) != (driver.memory_kind, driver.index):
            vendor = {MemoryKind.CUDA.value: "cuda", MemoryKind.ROCM.value: "hip"}.get(kind, f"type {kind}")
            raise PtxlateError(f"the array is on another device: {vendor}:{index}, not {driver.name}")
        self._follow(array)
        return foreign.from_dlpack(array, dlpack_stream(driver, self.stream))

    def _gpu_interface(self, array: Any) -> foreign.Exported:
        if self.context.driver.memory_kind is MemoryKind.CPU:
            raise PtxlateError("the array is on another device: a GPU, which the emulator cannot reach")
        theirs = self._follow(array)
        if theirs is not None and theirs != self.stream:
            Stream(self.context, self.stream).wait(Event(self.context, theirs))
        return foreign.from_interface(array, array.__cuda_array_interface__)

    def _follow(self, array: object) -> int | None:
        """The stream of the array's owner, which becomes ours if we have none yet."""
        stream = foreign.current_stream(array)
        theirs = None if stream is None else stream_handle(self.context, stream)
        if self._stream is None:
            self._stream = theirs or DEFAULT_STREAM
        return theirs
