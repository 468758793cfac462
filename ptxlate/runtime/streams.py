"""Streams, which order work, and events, which mark a point in one."""

from __future__ import annotations

from functools import partial
from typing import Any

from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, Driver, MemoryKind

# In the array protocols 1 is CUDA's legacy default stream, and 2 its default stream for a thread.
LEGACY_DEFAULT_STREAM = 1


class Event:
    """The moment at which a stream has done all that it was given before `Stream.record`."""

    def __init__(self, context: Context, stream: int) -> None:
        self._context = context
        self._handle = context.driver.record_event(stream)
        context.own(self, context.driver.destroy_event, self._handle)

    def done(self) -> bool:
        self._context.require_open()
        return self._context.driver.event_done(self._handle)

    def synchronize(self) -> None:
        self._context.wait(partial(self._context.driver.synchronize_event, self._handle))

    def elapsed_ms(self, end: Event) -> float | None:
        """Wait for both events, and give the GPU's time from this one to `end`. The emulator gives None."""
        last = _event_handle(self._context, end)
        self.synchronize()
        end.synchronize()
        return self._context.driver.elapsed_ms(self._handle, last)


class Stream:
    """A queue of work, done in order. The default stream waits for the others, and they for it."""

    def __init__(self, context: Context, handle: int) -> None:
        self._context = context
        self._handle = handle

    @property
    def handle(self) -> int:
        """The `hipStream_t` or `CUstream`."""
        self._context.require_open()
        return self._handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle

    def record(self) -> Event:
        return Event(self._context, self.handle)

    def wait(self, event: Event) -> None:
        """Hold back this stream's later work until `event`. The caller does not wait."""
        self._context.driver.wait_event(self.handle, _event_handle(self._context, event))

    def synchronize(self) -> None:
        self._context.wait_for_stream(self.handle)


def _event_handle(context: Context, event: Event) -> int:
    if not isinstance(event, Event):
        raise PtxlateError(f"expected an event from Stream.record(), not {type(event).__name__}")
    context.require_own(event._context, "event")
    return event._handle


def stream_handle(context: Context, stream: Any) -> int:
    """The handle of one of our streams, of PyTorch's or CuPy's, or given as a number."""
    if isinstance(stream, Stream):
        context.require_own(stream._context, "stream")
        return stream.handle
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise PtxlateError(f"expected a stream or its handle, not {type(stream).__name__}")
    if handle == LEGACY_DEFAULT_STREAM:
        return DEFAULT_STREAM
    return whole_number("a stream's handle", handle, 0, (1 << 64) - 1)


def dlpack_stream(driver: Driver, handle: int) -> int:
    """How DLPack names a stream: the default one is 0 on ROCm and 1 on CUDA."""
    return handle or (LEGACY_DEFAULT_STREAM if driver.memory_kind is MemoryKind.CUDA else DEFAULT_STREAM)
