"""Collects what kernels write with `printf` and `assert`.

`ptx/builtins.ptx` appends records to pinned host memory, which can still be read after a trap.
The count of bytes taken lives in device memory, since not every bus carries atomics to the host.
"""

from __future__ import annotations

import ctypes
import struct
import sys
import threading
from contextlib import suppress

from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, Driver, Region
from ptxlate.runtime.printf import RECORD_HEADER, format_record, split_records

CAPACITY = 8 << 20

_DESCRIPTOR = struct.Struct("<QQQ")  # a module's variable: address of the records, capacity, counter
_OVERFLOW_FLAG = 8  # bytes before the first record; set by a thread that found no room
_PRINTF, _ASSERTION = 1, 2  # a record whose kind is still 0 was cut short by a trap
_SHOWN_ASSERTIONS = 4


class Output:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._records = 0
        self._counter = 0
        self.lock = threading.RLock()  # held to launch, so that no kernel starts while the records are read

    def descriptor(self) -> bytes:
        """The contents for the variable by which a module's code finds the records."""
        with self.lock:
            if not self._records:
                self._counter = self._driver.allocate(8)
                self._records = self._driver.allocate_pinned(CAPACITY)
                self._reset()
            return _DESCRIPTOR.pack(self._records, CAPACITY, self._counter)

    def flush(self) -> None:
        """If anything was printed, wait for all kernels and show it."""
        if self._pending():
            with self.lock:
                self._driver.synchronize()
                self.salvage()

    def salvage(self) -> str:
        """Print what is there, even if a kernel has failed, and return the failed assertions."""
        with self.lock:
            if not self._pending():
                return ""
            with suppress(PtxlateError):
                self._driver.synchronize()
            data = ctypes.string_at(self._records, CAPACITY)
            with suppress(PtxlateError):
                self._reset()
        records = list(split_records(data[_OVERFLOW_FLAG:]))
        sys.stdout.write("".join(format_record(body) for kind, body in records if kind == _PRINTF))
        sys.stdout.flush()
        if any(data[:_OVERFLOW_FLAG]):
            limit = f"{CAPACITY >> 20} MiB"
            print(f"ptxlate: device output was lost: over {limit} between two waits", file=sys.stderr)
        failed = [body for kind, body in records if kind == _ASSERTION]
        more = len(failed) - _SHOWN_ASSERTIONS
        text = "".join(map(format_record, failed[:_SHOWN_ASSERTIONS]))
        return f"{text}and in {more} more threads\n" if more > 0 else text

    def close(self) -> None:
        records, self._records = self._records, 0
        if records:
            with suppress(PtxlateError):
                self._driver.free_pinned(records)
                self._driver.free(self._counter)

    def _pending(self) -> bool:
        return bool(self._records) and any(
            ctypes.string_at(self._records, _OVERFLOW_FLAG + RECORD_HEADER.size)
        )

    def _reset(self) -> None:
        ctypes.memset(self._records, 0, CAPACITY)
        self._driver.memset(Region(self._counter, 8), 0, DEFAULT_STREAM)
        self._driver.synchronize_stream(DEFAULT_STREAM)
