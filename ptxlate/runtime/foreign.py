"""Finds the memory of other people's arrays, through DLPack and `__cuda_array_interface__`."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.base import MemoryKind

# DLPack's other device types that name the same memory: pinned for CUDA and ROCm, and CUDA's managed.
_SAME_KIND = {3: MemoryKind.CPU, 11: MemoryKind.CPU, 13: MemoryKind.CUDA}
_EXPORT_ERRORS = (AssertionError, BufferError, RuntimeError, TypeError, ValueError)


class Exported(NamedTuple):
    address: int
    nbytes: int
    writable: bool
    c_order: bool
    keep: object  # the memory stays valid while this lives


class _Tensor(ctypes.Structure):
    """DLPack's `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def dlpack_device(array: Any) -> tuple[int, int]:
    """The kind of memory that holds `array`, and the number of its device."""
    kind, index = array.__dlpack_device__()
    return _SAME_KIND.get(kind, int(kind)), int(index)


def from_dlpack(array: Any, stream: int | None) -> Exported:
    """The producer makes `stream` wait for its own work. An unconsumed capsule frees itself."""
    try:
        capsule = array.__dlpack__() if stream is None else array.__dlpack__(stream=stream)
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    except _EXPORT_ERRORS as error:
        raise PtxlateError(f"the array cannot be shared through DLPack: {error}") from None
    itemsize = (tensor.bits * tensor.lanes + 7) // 8
    strides = [stride * itemsize for stride in tensor.strides[: tensor.ndim]] if tensor.strides else None
    nbytes, c_order = _dense(tensor.shape[: tensor.ndim], strides, itemsize)
    return Exported(tensor.data + tensor.byte_offset, nbytes, True, c_order, capsule)


def from_interface(array: object, interface: dict[str, Any]) -> Exported:
    """`interface` is NumPy's `__array_interface__` or its twin for GPUs."""
    if interface.get("mask") is not None or "O" in interface["typestr"]:
        raise PtxlateError("a masked array or an array of Python objects cannot be used on a device")
    address, read_only = interface["data"]
    element = np.dtype(interface["typestr"])
    if not element.isnative:
        raise PtxlateError(f"the array's type {element} is big-endian, and a device would misread it")
    nbytes, c_order = _dense(interface["shape"], interface.get("strides"), element.itemsize)
    return Exported(address, nbytes, not read_only, c_order, array)


def current_stream(array: Any) -> object:
    """The stream on which the owner of a GPU array is queueing work, or None if it does not say."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        return torch.cuda.current_stream(array.device)  # PyTorch's interface leaves the stream out
    cupy = sys.modules.get("cupy")
    if cupy is not None and isinstance(array, cupy.ndarray):
        return cupy.cuda.get_current_stream()  # on ROCm, CuPy has no such interface at all
    return getattr(array, "__cuda_array_interface__", {}).get("stream")


def _dense(shape: Sequence[int], strides: Sequence[int] | None, itemsize: int) -> tuple[int, bool]:
    """The size in bytes of an array without gaps, and whether its axes are in C order."""
    if strides is None or 0 in shape:
        return int(np.prod(shape, dtype=np.int64)) * itemsize, True
    axes = [(stride, length) for stride, length in zip(strides, shape, strict=True) if length > 1]
    nbytes = itemsize
    for stride, length in sorted(axes):
        if stride != nbytes:
            raise PtxlateError("the array is not contiguous; make it so, or pass its address as a number")
        nbytes *= length
    return nbytes, axes == sorted(axes, reverse=True)
