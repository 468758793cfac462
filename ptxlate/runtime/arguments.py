"""Packs Python values into a kernel's block of argument bytes.

This is most of what a launch costs, so what depends only on the kernel is worked out once.
"""

from __future__ import annotations

import ctypes
import struct
import warnings
from collections.abc import Sequence

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.interface import Parameter
from ptxlate.ptx.names import parameter_types
from ptxlate.quantities import counted, shown
from ptxlate.runtime.images import ImageObject
from ptxlate.runtime.memory import Buffer
from ptxlate.runtime.submission import Submission, is_array

# Newer compilers declare floats as .b32 and .b64. A .b16 might be either kind of half.
_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d", "b32": "<f", "b64": "<d"}
_POINTER_SIZE = 8
_CTYPES = (ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData, ctypes._Pointer)
_CALLER = 4  # frames from a warning up to the call of `launch`


class Packer:
    def __init__(self, kernel: str, parameters: tuple[Parameter, ...]) -> None:
        self.parameters = parameters
        self._kernel = kernel
        self._slots = list(map(_Slot, parameters, parameter_types(kernel, len(parameters))))
        self._size = max((parameter.offset + parameter.size for parameter in parameters), default=0)

    def pack(self, values: Sequence[object], submission: Submission) -> bytes:
        if len(values) != len(self._slots):
            raise PtxlateError(
                f"{self._kernel} takes {counted(len(self._slots), 'argument')}, "
                f"not {len(values)}: ({', '.join(map(str, self._slots))})"
            )
        block = 0
        for slot, value in zip(self._slots, values, strict=True):
            try:
                block |= slot.bits(value, submission) << slot.shift
            except PtxlateError as error:
                raise PtxlateError(f"{self._naming(slot)}: {error}") from None
            if isinstance(value, slot.doubtful) and value:
                advice = f"{value!r} is passed as bits, not as a number; pass a float, or bytes for bits"
                warnings.warn(f"{self._naming(slot)}: {advice}", RuntimeWarning, _CALLER)
        return block.to_bytes(self._size, "little")

    def _naming(self, slot: _Slot) -> str:
        return f"argument {self._slots.index(slot)} of {self._kernel} ({slot})"


class _Slot:
    """One parameter, and the values that it takes."""

    def __init__(self, parameter: Parameter, cpp_type: str | None) -> None:
        self._parameter = parameter
        self._cpp_type = cpp_type
        self.shift = 8 * parameter.offset
        self._is_integer = parameter.count is None and not parameter.type.startswith(("f", "bf"))
        self._is_pointer = parameter.size == _POINTER_SIZE and not parameter.type.startswith("f")
        self._mask = (1 << 8 * parameter.size) - 1
        # Compilers declare C's signed integers as .u or .b, so those take negative numbers too.
        self._low = ~(self._mask >> 1)
        self._high = self._mask >> 1 if parameter.type.startswith("s") else self._mask
        # Integers whose bits would go to a float.
        self.doubtful: tuple[type, ...] = ()
        if cpp_type in ("float", "double") or parameter.type.startswith("f"):
            self.doubtful = (np.integer, int) if self._is_integer else (np.integer,)

    def __str__(self) -> str:
        length = "" if self._parameter.count is None else f"[{self._parameter.count}]"
        declared = f".{self._parameter.type} {self._parameter.name}{length}"
        return f"{declared} ({self._cpp_type})" if self._cpp_type else declared

    def bits(self, value: object, submission: Submission) -> int:
        if isinstance(value, int) and self._is_integer:
            if not self._low <= value <= self._high:
                raise PtxlateError(f"{shown(value)} is out of range; expected {self._low} to {self._high}")
            return value & self._mask
        if isinstance(value, (Buffer, ImageObject)) and self._is_pointer:
            return value._address_on(submission.context)
        if isinstance(value, np.generic):  # before Python's floats: np.float64 is one
            return self._whole(value.tobytes(), value)
        if isinstance(value, (float, int)):
            return self._whole(self._float(value), value)
        if isinstance(value, (bytes, bytearray, *_CTYPES)):
            return self._whole(bytes(value), value)
        if isinstance(value, np.ndarray) and value.dtype.names and self._is_one_struct(value.shape):
            return self._whole(value.tobytes(), value)
        return self._address(value, submission)

    def _is_one_struct(self, shape: tuple[int, ...]) -> bool:
        """Whether a structured array is passed by value, and not as memory to point at."""
        return shape == () or (shape == (1,) and self._parameter.count is not None)

    def _whole(self, data: bytes, value: object) -> int:
        if len(data) != self._parameter.size:
            kind = type(value).__name__
            raise PtxlateError(f"expected {self._parameter.size} bytes, but this {kind} has {len(data)}")
        return int.from_bytes(data, "little")

    def _float(self, value: float) -> bytes:
        kind, size = self._parameter.type, self._parameter.size
        if self._parameter.count is not None:
            raise PtxlateError(f"expected {size} bytes: bytes, or a NumPy or ctypes value of that size")
        if kind[0] in "us":
            raise PtxlateError(f"expected an integer, not {shown(value)}")
        if kind not in _FLOAT_FORMATS:
            raise PtxlateError(
                f"the bits of {shown(value)} are unclear here; pass a NumPy scalar of {size} bytes"
            )
        try:
            return struct.pack(_FLOAT_FORMATS[kind], value)
        except (OverflowError, struct.error):
            raise PtxlateError(f"{shown(value)} is out of range for a {8 * size}-bit float") from None

    def _address(self, value: object, submission: Submission) -> int:
        if value is not None and not is_array(value):
            kind = type(value).__name__
            raise PtxlateError(f"expected a buffer, a number, bytes or a NumPy record, not {kind}")
        if not self._is_pointer:
            raise PtxlateError("it is no pointer, so it takes neither an array nor None")
        return 0 if value is None else submission.on_device(value).address
