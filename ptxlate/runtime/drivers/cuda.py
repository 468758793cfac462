"""An NVIDIA GPU: the reference, which runs the original PTX."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from ptxlate import tensor_maps
from ptxlate.interface import Dim3
from ptxlate.runtime.drivers.base import (
    ArgumentList,
    Driver,
    Handle,
    MemoryKind,
    Properties,
    Region,
)
from ptxlate.runtime.drivers.cuda_library import Cuda
from ptxlate.tensor_maps import TensorMap

if TYPE_CHECKING:
    from ptxlate.blas.calls import Library

_NAME_BYTES = 256


class CudaDriver(Driver):
    memory_kind = MemoryKind.CUDA

    def __init__(self, index: int) -> None:
        self._cuda = cuda = Cuda(index)
        self._api = cuda.api
        self._call = cuda.call
        self.index = index
        self.name = f"cuda:{index}"
        self.properties = Properties(
            cuda.call(cuda.api.cuDeviceGetName, _NAME_BYTES, cuda.device)[0].partition(b"\0")[0].decode(),
            f"sm_{cuda.attribute('COMPUTE_CAPABILITY_MAJOR')}{cuda.attribute('COMPUTE_CAPABILITY_MINOR')}",
            False,
            cuda.attribute("WARP_SIZE"),
            cuda.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            cuda.call(cuda.api.cuDeviceTotalMem, cuda.device)[0],
            cuda.attribute("MULTIPROCESSOR_COUNT"),
        )

    def allocate(self, size: int) -> int:
        return int(self._call(self._api.cuMemAlloc, size)[0])

    def free(self, address: int) -> None:
        self._call(self._api.cuMemFree, address)

    def allocate_pinned(self, size: int) -> int:
        return int(self._call(self._api.cuMemHostAlloc, size, self._api.CU_MEMHOSTALLOC_DEVICEMAP)[0])

    def free_pinned(self, address: int) -> None:
        self._call(self._api.cuMemFreeHost, address)

    def copy(self, to: Region, source: Region, stream: int) -> None:
        self._call(self._api.cuMemcpyAsync, to.address, source.address, to.nbytes, stream)

    def copy_2d(
        self, to: Region, to_pitch: int, source: Region, source_pitch: int, width: int, rows: int, stream: int
    ) -> None:
        copy = self._api.CUDA_MEMCPY2D()
        copy.srcMemoryType = copy.dstMemoryType = self._api.CUmemorytype.CU_MEMORYTYPE_UNIFIED
        copy.srcDevice, copy.srcPitch = source.address, source_pitch
        copy.dstDevice, copy.dstPitch = to.address, to_pitch
        copy.WidthInBytes, copy.Height = width, rows
        self._call(self._api.cuMemcpy2DAsync, copy, stream)

    def memset(self, to: Region, value: int, stream: int) -> None:
        self._call(self._api.cuMemsetD8Async, to.address, value, to.nbytes, stream)

    def launch(
        self,
        function: Handle,
        grid: Dim3,
        block: Dim3,
        arguments: ArgumentList,
        shared: int,
        stream: int,
        cooperative: bool,
        cluster: Dim3 | None,
    ) -> None:
        """The driver places the arguments: one aligned to over 16 bytes is not where the PTX suggests."""
        api, names = self._api, self._api.CUlaunchAttributeID
        config, joint, sized = api.CUlaunchConfig(), api.CUlaunchAttribute(), api.CUlaunchAttribute()
        joint.id = names.CU_LAUNCH_ATTRIBUTE_COOPERATIVE
        joint.value.cooperative = 1
        sized.id = names.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        shape = sized.value.clusterDim
        shape.x, shape.y, shape.z = cluster or (1, 1, 1)
        attributes = [joint] * cooperative + [sized] * bool(cluster)
        config.gridDimX, config.gridDimY, config.gridDimZ = grid
        config.blockDimX, config.blockDimY, config.blockDimZ = block
        config.sharedMemBytes, config.hStream = shared, stream
        config.attrs, config.numAttrs = attributes, len(attributes)
        self._call(api.cuLaunchKernelEx, config, function, ctypes.addressof(arguments.pointers), 0)

    def encode_tensor_map(self, map: TensorMap) -> bytes:
        api = self._api
        (encoded,) = self._call(
            api.cuTensorMapEncodeTiled,
            api.CUtensorMapDataType(map.type),
            len(map.sizes),
            map.address,
            *([api.cuuint64_t(n) for n in numbers] for numbers in (map.sizes, map.strides or [0])),
            *([api.cuuint32_t(n) for n in numbers] for numbers in (map.box, map.element_strides)),
            api.CUtensorMapInterleave(0),
            api.CUtensorMapSwizzle(map.swizzle),
            api.CUtensorMapL2promotion(0),
            api.CUtensorMapFloatOOBfill(map.fill),
        )
        return ctypes.string_at(encoded.getPtr(), tensor_maps.BYTES)

    def resident_blocks(self, function: Handle, threads: int, shared: int) -> int:
        occupancy = self._api.cuOccupancyMaxActiveBlocksPerMultiprocessor
        return int(self._call(occupancy, function, threads, shared)[0]) * (self.properties.compute_units or 0)

    def synchronize(self) -> None:
        self._call(self._api.cuCtxSynchronize)

    def create_stream(self) -> int:
        return int(self._call(self._api.cuStreamCreate, 0)[0])

    def destroy_stream(self, stream: int) -> None:
        self._call(self._api.cuStreamDestroy, stream)

    def synchronize_stream(self, stream: int) -> None:
        self._call(self._api.cuStreamSynchronize, stream)

    def record_event(self, stream: int) -> int:
        event = int(self._call(self._api.cuEventCreate, 0)[0])
        self._call(self._api.cuEventRecord, event, stream)
        return event

    def destroy_event(self, event: int) -> None:
        self._call(self._api.cuEventDestroy, event)

    def wait_event(self, stream: int, event: int) -> None:
        self._call(self._api.cuStreamWaitEvent, stream, event, 0)

    def synchronize_event(self, event: int) -> None:
        self._call(self._api.cuEventSynchronize, event)

    def event_done(self, event: int) -> bool:
        return not self._call(self._api.cuEventQuery, event, tolerate=self._api.CUresult.CUDA_ERROR_NOT_READY)

    def elapsed_ms(self, start: int, end: int) -> float:
        return float(self._call(self._api.cuEventElapsedTime, start, end)[0])

    def open_blas(self) -> Library:
        from ptxlate.runtime.drivers.cublas import CuBlas

        return CuBlas(self._cuda)
