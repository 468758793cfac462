"""An AMD GPU, through HIP's module API."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ptxlate.interface import Dim3
from ptxlate.runtime.drivers.base import (
    AmdDriver,
    ArgumentList,
    Handle,
    LaunchExtra,
    MemoryKind,
    Properties,
    Region,
)
from ptxlate.runtime.drivers.hip_library import Hip
from ptxlate.targets import find_target

if TYPE_CHECKING:
    from ptxlate.blas.calls import Library


class HipDriver(AmdDriver):
    memory_kind = MemoryKind.ROCM

    def __init__(self, index: int) -> None:
        self._hip = Hip(index)
        self._api = self._hip.api
        self._call = self._hip.call
        found = self._hip.properties()
        self.index = index
        self.name = f"hip:{index}"
        self.target = find_target(found.gcnArchName)
        self.properties = Properties(
            found.name,
            self.target.name,
            False,
            found.warpSize,
            min(found.sharedMemPerBlock, self.target.shared_bytes),
            found.totalGlobalMem,
            found.multiProcessorCount,
        )

    def allocate(self, size: int) -> int:
        return int(self._call(self._api.hipMalloc, size)[0])

    def free(self, address: int) -> None:
        self._call(self._api.hipFree, address)

    def allocate_pinned(self, size: int) -> int:
        # Coherent, so that what a kernel wrote before it trapped is not left in the GPU's cache.
        flags = self._api.hipHostMallocMapped | self._api.hipHostMallocCoherent
        return int(self._call(self._api.hipHostMalloc, size, flags)[0])

    def free_pinned(self, address: int) -> None:
        self._call(self._api.hipHostFree, address)

    def copy(self, to: Region, source: Region, stream: int) -> None:
        kind = self._api.hipMemcpyKind.hipMemcpyDefault
        self._call(self._api.hipMemcpyAsync, to.address, source.address, to.nbytes, kind, stream)

    def copy_2d(
        self, to: Region, to_pitch: int, source: Region, source_pitch: int, width: int, rows: int, stream: int
    ) -> None:
        kind = self._api.hipMemcpyKind.hipMemcpyDefault
        ends = to.address, to_pitch, source.address, source_pitch
        self._call(self._api.hipMemcpy2DAsync, *ends, width, rows, kind, stream)

    def memset(self, to: Region, value: int, stream: int) -> None:
        self._call(self._api.hipMemsetAsync, to.address, value, to.nbytes, stream)

    def load(self, code: bytes) -> Handle:
        # HIP does not copy the image, and may read it again until the module is unloaded.
        return self._call(self._api.hipModuleLoadData, code)[0], code

    def unload(self, image: Handle) -> None:
        self.synchronize()  # hipModuleUnload does not wait for the module's kernels
        self._call(self._api.hipModuleUnload, image[0])

    def function(self, image: Handle, name: str) -> Handle:
        return self._call(self._api.hipModuleGetFunction, image[0], name.encode())[0]

    def variable(self, image: Handle, name: str) -> Region:
        address, size = self._call(self._api.hipModuleGetGlobal, image[0], name.encode())
        return Region(int(address), size)

    def launch(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: bytes, shared: int, stream: int
    ) -> None:
        extra = LaunchExtra.holding(arguments) if arguments else None
        self._call(self._api.hipModuleLaunchKernel, function, *grid, *block, shared, stream, None, extra)

    def launch_cooperative(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: ArgumentList, shared: int, stream: int
    ) -> None:
        launch, pointers = self._api.hipModuleLaunchCooperativeKernel, ctypes.addressof(arguments.pointers)
        self._call(launch, function, *grid, *block, shared, stream, pointers)

    def resident_blocks(self, function: Handle, threads: int, shared: int) -> int:
        occupancy = self._api.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor
        return int(self._call(occupancy, function, threads, shared)[0]) * (self.properties.compute_units or 0)

    def synchronize(self) -> None:
        self._call(self._api.hipDeviceSynchronize)

    def create_stream(self) -> int:
        return int(self._call(self._api.hipStreamCreate)[0])

    def destroy_stream(self, stream: int) -> None:
        self._call(self._api.hipStreamDestroy, stream)

    def synchronize_stream(self, stream: int) -> None:
        self._call(self._api.hipStreamSynchronize, stream)

    def record_event(self, stream: int) -> int:
        event = int(self._call(self._api.hipEventCreate)[0])
        self._call(self._api.hipEventRecord, event, stream)
        return event

    def destroy_event(self, event: int) -> None:
        self._call(self._api.hipEventDestroy, event)

    def wait_event(self, stream: int, event: int) -> None:
        self._call(self._api.hipStreamWaitEvent, stream, event, 0)

    def synchronize_event(self, event: int) -> None:
        self._call(self._api.hipEventSynchronize, event)

    def event_done(self, event: int) -> bool:
        return not self._call(self._api.hipEventQuery, event, tolerate=self._api.hipError_t.hipErrorNotReady)

    def elapsed_ms(self, start: int, end: int) -> float:
        return float(self._call(self._api.hipEventElapsedTime, start, end)[0])

    def open_blas(self) -> Library:
        from ptxlate.runtime.drivers.hipblas import HipBlas

        return HipBlas(self._hip)
