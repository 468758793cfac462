"""The hidden arguments of a launch, and the memory that they point to."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ptxlate.errors import PtxlateError
from ptxlate.interface import GRID_WORKSPACE_BYTES, OVERFLOW_SLOT_BYTES, Dim3, KernelInfo
from ptxlate.runtime.clusters import joint_shared
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, Region
from ptxlate.runtime.memory import Allocation

_BLOCKS_PER_UNIT = 2  # that have all the LDS: what HIP calls a unit is a pair of them on RDNA
_EMULATED_UNITS = 64


class HiddenArguments:
    """One for each device."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._pool: Allocation | None = None
        self._workspaces: dict[int, Allocation] = {}
        self.slots = _BLOCKS_PER_UNIT * (context.driver.properties.compute_units or _EMULATED_UNITS)

    def append(
        self,
        packed: bytes,
        info: KernelInfo,
        grid: Dim3,
        block: Dim3,
        shared: int,
        cooperative: bool,
        stream: int,
    ) -> bytes:
        values: dict[str, Callable[[], int]] = {
            "grid_workspace": lambda: self._workspace(stream) if cooperative else 0,
            "overflow_pool": self._overflow_pool,
            "overflow_slots": lambda: self.slots,
            "dynamic_shared": lambda: joint_shared(info.cluster, shared),
            "first_block": lambda: 0,
            "grid_x": lambda: grid[0],
            "block_shared": lambda: shared,
            "block_x": lambda: block[0],
            "block_y": lambda: block[1],
            "block_z": lambda: block[2],
        }
        for argument in info.hidden:
            if argument.name not in values:
                raise PtxlateError(f"{info.name} comes from a newer ptxlate: upgrade, or compile it again")
            value = values[argument.name]().to_bytes(argument.size, "little")
            packed = packed.ljust(argument.offset, b"\0") + value
        return packed

    def forget(self) -> None:
        """After a kernel's failure, whose blocks have not freed their slots."""
        self._pool = None

    def _workspace(self, stream: int) -> int:
        with self._lock:
            if stream not in self._workspaces:
                self._workspaces[stream] = Allocation(self._context, GRID_WORKSPACE_BYTES)
        address = self._workspaces[stream].address
        self._context.driver.memset(Region(address, GRID_WORKSPACE_BYTES), 0, stream)
        return address

    def _overflow_pool(self) -> int:
        driver, size = self._context.driver, self.slots * OVERFLOW_SLOT_BYTES
        with self._lock:
            if self._pool is None:
                pool = Allocation(self._context, size)
                driver.memset(Region(pool.address, size), 0, DEFAULT_STREAM)
                driver.synchronize_stream(DEFAULT_STREAM)  # the launch may go on any stream
                self._pool = pool
            return self._pool.address
