"""Images, textures and surfaces on NVIDIA's texture units."""

from __future__ import annotations

import struct
from dataclasses import replace
from typing import Any

from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import Region
from ptxlate.runtime.drivers.cuda_library import Cuda
from ptxlate.textures import Sampling, Texels

_WIDEST_1D_SURFACE = 1 << 15
_FLOATS = {16: "HALF", 32: "FLOAT"}


class CudaImages:
    """The address of an image's texels is its CUarray."""

    def __init__(self, context: Context, cuda: Cuda) -> None:
        self._context = context
        self._api = cuda.api
        self._call = cuda.call

    def _format(self, texels: Texels) -> Any:
        name = _FLOATS[texels.bits] if texels.kind == "float" else f"{texels.kind.upper()}_INT{texels.bits}"
        return getattr(self._api.CUarray_format, f"CU_AD_FORMAT_{name}")

    def allocate(self, holder: object, texels: Texels) -> Texels:
        api, shape = self._api, self._api.CUDA_ARRAY3D_DESCRIPTOR()
        shape.Width, shape.Height, shape.Depth = texels.extent
        shape.Format, shape.NumChannels = self._format(texels), texels.channels
        shape.Flags = (
            api.CUDA_ARRAY3D_SURFACE_LDST * (shape.Height > 0 or shape.Width <= _WIDEST_1D_SURFACE)
            | api.CUDA_ARRAY3D_LAYERED * texels.layered
            | api.CUDA_ARRAY3D_CUBEMAP * texels.cube
        )
        (array,) = self._call(api.cuArray3DCreate, shape)
        self._context.own(holder, self._call, api.cuArrayDestroy, array)
        return replace(texels, address=int(array))

    def copy(self, texels: Texels, dense: Region, inward: bool, stream: int) -> None:
        api, copy = self._api, self._api.CUDA_MEMCPY3D()
        copy.WidthInBytes = texels.row_bytes
        copy.Height, copy.Depth = (size or 1 for size in texels.extent[1:])
        image = {"MemoryType": api.CUmemorytype.CU_MEMORYTYPE_ARRAY, "Array": texels.address}
        other = {
            "MemoryType": api.CUmemorytype.CU_MEMORYTYPE_UNIFIED,
            "Device": dense.address,
            "Pitch": texels.row_bytes,
            "Height": copy.Height,
        }
        for end, fields in zip(("dst", "src"), (image, other) if inward else (other, image), strict=True):
            for name, value in fields.items():
                setattr(copy, end + name, value)
        self._call(api.cuMemcpy3DAsync, copy, stream)

    def make_object(self, holder: object, texels: Texels, sampling: Sampling | None) -> int:
        api, resource = self._api, self._resource(texels)
        if sampling:
            (handle,) = self._call(api.cuTexObjectCreate, resource, self._sampler(sampling), None)
        else:
            (handle,) = self._call(api.cuSurfObjectCreate, resource)
        self._context.own(
            holder, self._destroy, api.cuTexObjectDestroy if sampling else api.cuSurfObjectDestroy, handle
        )
        return int(handle)

    def _destroy(self, destroy: Any, handle: Any) -> None:
        """Unlike freeing memory, this would not wait for the kernels that are queued."""
        self._context.driver.synchronize()
        self._call(destroy, handle)

    def _resource(self, texels: Texels) -> Any:
        kinds, resource = self._api.CUresourcetype, self._api.CUDA_RESOURCE_DESC()
        if texels.resource == "array":
            resource.resType, resource.res.array.hArray = kinds.CU_RESOURCE_TYPE_ARRAY, texels.address
            return resource
        if texels.resource == "linear":
            resource.resType, memory = kinds.CU_RESOURCE_TYPE_LINEAR, resource.res.linear
            memory.sizeInBytes = texels.row_bytes
        else:
            resource.resType, memory = kinds.CU_RESOURCE_TYPE_PITCH2D, resource.res.pitch2D
            memory.width, memory.height, memory.pitchInBytes = *texels.extent[:2], texels.pitch
        memory.devPtr, memory.format, memory.numChannels = (
            texels.address,
            self._format(texels),
            texels.channels,
        )
        return resource

    def _sampler(self, sampling: Sampling) -> Any:
        api, sampler = self._api, self._api.CUDA_TEXTURE_DESC()
        modes = [f"CU_TR_ADDRESS_MODE_{mode.upper()}" for mode in sampling.address_modes]
        sampler.addressMode = [getattr(api.CUaddress_mode, mode) for mode in modes]
        sampler.filterMode = getattr(
            api.CUfilter_mode, f"CU_TR_FILTER_MODE_{'LINEAR' if sampling.linear else 'POINT'}"
        )
        sampler.flags = (
            api.CU_TRSF_NORMALIZED_COORDINATES * sampling.normalized_coords
            | api.CU_TRSF_READ_AS_INTEGER * (not sampling.normalized_read)
        )
        sampler.borderColor = list(struct.unpack("<4f", sampling.border))
        return sampler
