"""What lies at each address that the GPU can reach."""

from __future__ import annotations

import threading
from bisect import bisect_right, insort
from dataclasses import dataclass

import numpy as np

from ptxlate.dropin.remote import ProgramMemory, Refusal
from ptxlate.emulator.arrays import Array
from ptxlate.emulator.memory import CAPACITY, Memory

INVALID_VALUE, OUT_OF_MEMORY = 1, 2
_FIRST_ADDRESS = 0x2000_0000_0000  # above the emulator's own, and below the program's
_UNIT = 2 << 20  # addresses are never used again, and at least this much lies between allocations


@dataclass(eq=False)
class Span:
    address: int
    data: Array
    name: str
    mirrored: bool = False  # the program's own pages, copied here while a kernel runs
    readable: bool = True
    writable: bool = True


class AddressSpace:
    """Copies go on while a kernel runs, so this has its own table. The emulator's follows between kernels."""

    def __init__(self, program: ProgramMemory) -> None:
        self.program = program
        self._lock = threading.Lock()
        self._spans: list[Span] = []
        self._added: set[Span] = set()  # since the last kernel
        self._removed: list[int] = []
        self._next = _FIRST_ADDRESS
        self._used = 0

    @property
    def available(self) -> int:
        return CAPACITY - self._used

    def take(self, size: int) -> None:
        """Counts memory as in use, or with a negative size as free."""
        with self._lock:
            if size > self.available:
                raise Refusal(OUT_OF_MEMORY)
            self._used += size

    def reserve(self, size: int, alignment: int = 0) -> int:
        with self._lock:
            address = self._next + -self._next % max(alignment, _UNIT)
            self._next = address + size + _UNIT
            return address

    def add(self, span: Span) -> None:
        with self._lock:
            insort(self._spans, span, key=lambda one: one.address)
            if span.readable:
                self._added.add(span)

    def remove(self, address: int) -> Span:
        span = self.find(address)
        if not span or span.address != address:
            raise Refusal(INVALID_VALUE)
        with self._lock:
            self._spans.remove(span)
            if span.readable and span not in self._added:
                self._removed.append(address)
            self._added.discard(span)
        return span

    def find(self, address: int) -> Span | None:
        with self._lock:
            position = bisect_right(self._spans, address, key=lambda one: one.address)
            span = self._spans[position - 1] if position else None
        return span if span and address < span.address + len(span.data) else None

    def view(self, address: int, size: int) -> Array | None:
        """None for the program's own memory. As in HIP, the bytes must lie in one allocation or mapping."""
        span = self.find(address)
        if not span or span.mirrored:
            return None
        if address + size > span.address + len(span.data) or not span.readable:
            raise Refusal(INVALID_VALUE)
        return span.data[address - span.address :][:size]

    def read(self, address: int, size: int) -> Array:
        data = self.view(address, size)
        if data is None:
            self.program.read_into(address, (data := np.empty(size, np.uint8)).data)
        return data

    def write(self, address: int, data: Array) -> None:
        view = self.view(address, len(data))
        if view is None:
            self.program.write(address, data.data)
        else:
            view[:] = data

    def before_kernel(self, memory: Memory) -> list[tuple[Span, Array]]:
        """Brings the emulator's table up to date. Returns each mirror with its contents."""
        with self._lock:
            while self._removed:
                memory.unmap(self._removed.pop())
            while self._added:
                span = self._added.pop()
                memory.map(span.address, span.data, span.name, span.writable)
            mirrors = [span for span in self._spans if span.mirrored]
        for span in mirrors:
            self.program.read_into(span.address, span.data.data)
        return [(span, span.data.copy()) for span in mirrors]

    def after_kernel(self, mirrors: list[tuple[Span, Array]]) -> None:
        """Writes back only what the kernel changed, since the program may be writing the rest."""
        for span, before in mirrors:
            edges = np.flatnonzero(np.diff(span.data != before, prepend=False, append=False))
            for start, end in edges.reshape(-1, 2).tolist():
                self.program.write(span.address + start, span.data[start:end].data)
