"""The emulator as a device.

Work is done at the moment it is submitted, which honours the order of every stream and event.
"""

from __future__ import annotations

import ctypes
import itertools
import mmap
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ptxlate.emulator import Counts, Machine
from ptxlate.emulator.arrays import Array
from ptxlate.emulator.machine import RESIDENT_THREADS
from ptxlate.errors import PtxlateError
from ptxlate.interface import Dim3
from ptxlate.runtime.drivers.base import AmdDriver, ArgumentList, Handle, MemoryKind, Properties, Region

if TYPE_CHECKING:
    from ptxlate.blas.calls import Library

Work = Callable[[], Counts | None]


class EmulatedDriver(AmdDriver):
    memory_kind = MemoryKind.CPU

    def __init__(self, machine: Machine) -> None:
        self.target = target = machine.target
        self.name = f"emu:{target.name}"
        self.properties = Properties(
            f"{target.name} emulator", target.name, True, target.wave_size, target.shared_bytes, None, None
        )
        self._machine = machine
        self._lock = threading.RLock()
        self._depth = 0
        self._releases: deque[Callable[[], None]] = deque()
        self._pinned: dict[int, mmap.mmap] = {}
        self._handles = itertools.count(1)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                while self._depth == 1 and self._releases:
                    self._releases.popleft()()
                self._depth -= 1

    def _release(self, action: Callable[[], None]) -> None:
        """Garbage collection asks for this at any moment, also amid a launch: wait until that is over."""
        with self._exclusive():
            self._releases.append(action)

    def _submit(self, stream: int, work: Work, at_once: bool = False) -> Counts | None:
        """Work on pageable memory is done `at_once` by every driver."""
        with self._exclusive():
            return work()

    def _view(self, address: int, size: int) -> Array:
        return self._machine.memory.view(address, size)

    def _bytes(self, region: Region) -> Array:
        if region.pageable:
            return np.ctypeslib.as_array((ctypes.c_uint8 * region.nbytes).from_address(region.address))
        return self._machine.memory.view(region.address, region.nbytes)

    def allocate(self, size: int) -> int:
        with self._exclusive():
            return self._machine.memory.allocate(size)

    def free(self, address: int) -> None:
        self._release(partial(self._machine.memory.free, address))

    def allocate_pinned(self, size: int) -> int:
        try:
            pages = mmap.mmap(-1, size)
        except (OSError, OverflowError) as error:
            raise PtxlateError(f"cannot allocate {size} bytes of host memory: {error}") from None
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        with self._exclusive():
            self._machine.memory.attach(address, size)
            self._pinned[address] = pages
        return address

    def free_pinned(self, address: int) -> None:
        def unpin() -> None:
            self._machine.memory.detach(address, len(self._pinned[address]))
            del self._pinned[address]

        self._release(unpin)

    @contextmanager
    def borrowing(self, regions: Sequence[Region]) -> Iterator[None]:
        with self._exclusive(), ExitStack() as attached:
            for address, size, _ in regions:
                self._machine.memory.attach(address, size)
                attached.callback(self._machine.memory.detach, address, size)
            yield

    def copy(self, to: Region, source: Region, stream: int) -> None:
        self._submit(
            stream, lambda: np.copyto(self._bytes(to), self._bytes(source)), to.pageable or source.pageable
        )

    def copy_2d(
        self, to: Region, to_pitch: int, source: Region, source_pitch: int, width: int, rows: int, stream: int
    ) -> None:
        def pitched(region: Region, pitch: int) -> Array:
            return np.ndarray((rows, width), np.uint8, self._bytes(region), strides=(pitch, 1))

        def copy() -> None:
            pitched(to, to_pitch)[:] = pitched(source, source_pitch)

        self._submit(stream, copy, to.pageable or source.pageable)

    def memset(self, to: Region, value: int, stream: int) -> None:
        self._submit(stream, lambda: self._bytes(to).fill(value), to.pageable)

    def load(self, code: bytes) -> Handle:
        with self._exclusive():
            return self._machine.load(code)

    def unload(self, image: Handle) -> None:
        self._release(image.unload)

    def function(self, image: Handle, name: str) -> Handle:
        return image, name

    def variable(self, image: Handle, name: str) -> Region:
        return Region(*image.variable(name))

    def launch(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: bytes, shared: int, stream: int
    ) -> Counts | None:
        image, name = function
        return self._submit(
            stream, partial(self._machine.dispatch, image, name, grid, block, bytes(arguments), shared)
        )

    def launch_cooperative(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: ArgumentList, shared: int, stream: int
    ) -> Counts | None:
        image, name = function
        given = image, name, grid, block, arguments.arguments, shared
        return self._submit(stream, partial(self._machine.dispatch, *given, cooperative=True))

    def resident_blocks(self, function: Handle, threads: int, shared: int) -> int:
        return RESIDENT_THREADS // threads

    def synchronize(self) -> None:
        with self._exclusive():  # another thread's work may be under way
            pass

    def create_stream(self) -> int:
        return next(self._handles)

    def destroy_stream(self, stream: int) -> None:
        pass

    def synchronize_stream(self, stream: int) -> None:
        self.synchronize()

    def record_event(self, stream: int) -> int:
        self.synchronize()
        return next(self._handles)

    def destroy_event(self, event: int) -> None:
        pass

    def wait_event(self, stream: int, event: int) -> None:
        pass

    def synchronize_event(self, event: int) -> None:
        pass

    def event_done(self, event: int) -> bool:
        return True

    def elapsed_ms(self, start: int, end: int) -> None:
        """The emulator has no model of time."""

    def open_blas(self) -> Library:
        from ptxlate.blas.reference import NumpyBlas

        return NumpyBlas(self._view)  # it runs inside `borrowing`
