"""Global memory: allocations at made-up addresses, and host memory at its own."""

from __future__ import annotations

import ctypes
from bisect import bisect_right, insort
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ptxlate.emulator.arrays import Array, garbage_bytes
from ptxlate.emulator.faults import Fault
from ptxlate.errors import PtxlateError

# Generic addresses with these upper words are in LDS or in scratch.
SHARED_APERTURE = 0x1_0000
PRIVATE_APERTURE = 0x2_0000

CAPACITY = 16 << 30
_ALIGNMENT = 256
_FIRST_ADDRESS = 0x1000_0000_0000  # far below where operating systems put a process's own memory
_GAP = 1 << 20  # addresses are never reused, and an overrun of less than this cannot reach a neighbour
_HOST_ADDRESSES = 1 << 48


class Store:
    """Bytes that lanes read and write at any offset."""

    def __init__(self, data: Array, address: int = 0) -> None:
        self.data = data
        self.address = address
        self._windows: dict[int, Array] = {}

    def window(self, size: int) -> Array:
        """An array whose element n is the `size` bytes at offset n."""
        if size not in self._windows:
            count = max(0, len(self.data) - size + 1)
            self._windows[size] = np.ndarray((count,), f"V{size}", self.data, strides=(1,))
        return self._windows[size]


# Some lanes of a group of waves (their numbers, or None for all), and their offsets in one store.
Part = tuple[Array | None, Store, Array]


@dataclass(eq=False)
class Region:
    address: int
    size: int
    store: Store
    name: str
    writable: bool = True


class Memory:
    def __init__(self, noise: int = 0) -> None:
        self.noise = noise  # chooses the garbage in all that was never written, registers too
        self._starts: list[int] = []
        self._regions: dict[int, Region] = {}
        self._allocations: set[int] = set()
        self._attachments: Counter[tuple[int, int]] = Counter()
        self._host_regions: list[int] = []
        self._next = _FIRST_ADDRESS
        self.used = 0

    def allocate(self, size: int) -> int:
        """The address of `size` new bytes of garbage."""
        if not 0 <= size <= CAPACITY - self.used:
            raise PtxlateError(
                f"cannot allocate {size} bytes: the emulator has {CAPACITY - self.used} of {CAPACITY} left"
            )
        try:
            data = garbage_bytes(size, self.noise)
        except MemoryError:
            raise PtxlateError(f"cannot allocate {size} bytes: the host is out of memory") from None
        address = self.reserve(size)
        self.map(address, data, "an allocation")
        self._allocations.add(address)
        self.used += size
        return address

    def free(self, address: int) -> None:
        if address not in self._allocations:
            raise PtxlateError(f"cannot free {address:#x}: no allocation starts there")
        self._allocations.remove(address)
        self.used -= self._regions[address].size
        self.unmap(address)

    def view(self, address: int, size: int) -> Array:
        """The bytes themselves, not a copy."""
        region = self._before(address)
        if region is None or size < 0 or address + size > region.address + region.size:
            raise PtxlateError(f"{size} bytes at {address:#x} are {self._whereabouts(address)}")
        return region.store.data[address - region.address :][:size]

    def attach(self, address: int, size: int) -> None:
        """Lets kernels use host memory at its own address. The caller keeps it alive until `detach`."""
        if size < 0 or (size and not 0 < address <= _HOST_ADDRESSES - size):
            raise PtxlateError(f"{size} bytes at {address:#x} cannot be host memory")
        if size and address < self._next and address + size > _FIRST_ADDRESS:
            raise PtxlateError(f"cannot attach host memory at {address:#x}: device memory has that address")
        self._attachments[address, size] += 1
        self._map_attachments()

    def detach(self, address: int, size: int) -> None:
        """Undoes one `attach` of the same range."""
        if (address, size) not in self._attachments:
            raise PtxlateError(f"cannot detach {size} bytes at {address:#x}: they are not attached")
        self._attachments -= Counter([(address, size)])
        self._map_attachments()

    def _map_attachments(self) -> None:
        spans: list[list[int]] = []
        for address, size in sorted(self._attachments):
            if spans and address <= spans[-1][1]:
                spans[-1][1] = max(spans[-1][1], address + size)
            elif size:
                spans.append([address, address + size])
        for start in self._host_regions:
            self.unmap(start)
        self._host_regions = [start for start, _ in spans]
        for start, end in spans:
            pointer = ctypes.cast(start, ctypes.POINTER(ctypes.c_uint8))
            self.map(start, np.ctypeslib.as_array(pointer, (end - start,)), "host memory")

    def reserve(self, size: int) -> int:
        """Addresses that nothing else will have."""
        address = self._next
        self._next += -(-size // _ALIGNMENT) * _ALIGNMENT + _GAP
        return address

    def map(self, address: int, data: Array, name: str, writable: bool = True) -> None:
        self._regions[address] = Region(address, len(data), Store(data, address), name, writable)
        insort(self._starts, address)

    def unmap(self, address: int) -> None:
        del self._starts[bisect_right(self._starts, address) - 1]
        del self._regions[address]

    def resolve(self, addresses: Array, lanes: Array | None, size: int, writes: bool) -> Iterator[Part]:
        """Sorts the lanes of an access of `size` bytes each by the region that they touch."""
        while True:
            region = self._region_for(int(addresses[0]), size, writes, 0 if lanes is None else lanes[0])
            offsets = addresses - np.uint64(region.address)
            if offsets.max() <= region.size - size:
                yield lanes, region.store, offsets.view(np.int64)
                return
            inside = offsets <= region.size - size
            if lanes is None:
                lanes = np.arange(len(addresses))
            yield lanes[inside], region.store, offsets[inside].view(np.int64)
            lanes, addresses = lanes[~inside], addresses[~inside]

    def read_scalar(self, address: int, size: int, lane: int) -> bytes:
        """Compilers widen a scalar load within an aligned block, so its end may lie past the data."""
        block = min(size + -size % 8 if size > 4 else 4, 64)
        within_block = address % block + size <= block
        region = self._region_for(address, 1 if within_block else size, False, lane)
        offset = address - region.address
        return bytes(region.store.data[offset : offset + size]).ljust(size, b"\xa5")

    def _region_for(self, address: int, size: int, writes: bool, lane: int) -> Region:
        region = self._before(address)
        if region is None or address + size > region.address + region.size:
            where = self._whereabouts(address)
        elif writes and not region.writable:
            where = f"in {region.name}, which is read-only"
        else:
            return region
        access = f"{'write' if writes else 'read'} of {size} bytes at {address:#x}"
        raise Fault(f"{access}, {where}", int(lane), "address")

    def _before(self, address: int) -> Region | None:
        position = bisect_right(self._starts, address)
        return self._regions[self._starts[position - 1]] if position else None

    def _whereabouts(self, address: int) -> str:
        for region in (self._before(address), self._before(address + _GAP // 2)):
            if region and -_GAP // 2 <= address - region.address < region.size + _GAP // 2:
                return (
                    f"outside every allocation: at offset {address - region.address} "
                    f"of {region.name} of {region.size} bytes"
                )
        return "outside every allocation"
