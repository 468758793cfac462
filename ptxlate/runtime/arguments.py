"""Packs Python values into a kernel's block of argument bytes."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo, Parameter
from ptxlate.runtime.submission import Submission, is_array

_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
_POINTER_SIZE = 8


def describe(parameter: Parameter) -> str:
    length = "" if parameter.count is None else f"[{parameter.count}]"
    return f".{parameter.type} {parameter.name}{length}"


def pack_arguments(kernel: KernelInfo, values: Sequence[object], submission: Submission) -> bytes:
    parameters = kernel.parameters
    if len(values) != len(parameters):
        raise PtxlateError(
            f"{kernel.name} takes {len(parameters)} argument{'s' * (len(parameters) != 1)}, "
            f"not {len(values)}: ({', '.join(map(describe, parameters))})"
        )
    block = b""
    for parameter, value in zip(parameters, values, strict=True):
        try:
            block = block.ljust(parameter.offset, b"\0") + _encode(parameter, value, submission)
        except PtxlateError as error:
            index = parameters.index(parameter)
            raise PtxlateError(
                f"argument {index} of {kernel.name} ({describe(parameter)}): {error}"
            ) from None
    return block


def _encode(parameter: Parameter, value: object, submission: Submission) -> bytes:
    if isinstance(value, np.generic):  # before Python's numbers: np.float64 is a float
        return _bits(parameter, value.tobytes(), value)
    if isinstance(value, int):
        return _integer(parameter, value)
    if isinstance(value, float):
        return _float(parameter, value)
    if isinstance(value, bytes | bytearray):
        return _bits(parameter, bytes(value), value)
    if isinstance(value, np.ndarray) and value.dtype.names and _is_record(parameter, value.shape):
        return _bits(parameter, value.tobytes(), value)
    if value is not None and not is_array(value):
        raise PtxlateError(
            f"expected a buffer, a number, bytes or a NumPy record, not {type(value).__name__}"
        )
    if parameter.size != _POINTER_SIZE or parameter.type.startswith("f"):
        raise PtxlateError("it is no pointer, so it takes neither an array nor None")
    address = 0 if value is None else submission.on_device(value).address
    return address.to_bytes(_POINTER_SIZE, "little")


def _is_record(parameter: Parameter, shape: tuple[int, ...]) -> bool:
    """Whether a structured array is one struct passed by value, and not memory to point at."""
    return shape == () or (shape == (1,) and parameter.count is not None)


def _bits(parameter: Parameter, data: bytes, value: object) -> bytes:
    if len(data) != parameter.size:
        raise PtxlateError(
            f"expected {parameter.size} bytes, but this {type(value).__name__} has {len(data)}"
        )
    return data


def _integer(parameter: Parameter, value: int) -> bytes:
    if parameter.count is not None or parameter.type[0] == "f" or parameter.type.startswith("bf"):
        return _float(parameter, value)
    # Compilers declare C's signed integers as .u or .b, so those take negative numbers too.
    bits = 8 * parameter.size
    low, high = -(1 << (bits - 1)), (1 << (bits - (parameter.type[0] == "s"))) - 1
    if not low <= value <= high:
        raise PtxlateError(f"{value} is out of range; expected {low} to {high}")
    return value.to_bytes(parameter.size, "little", signed=value < 0)


def _float(parameter: Parameter, value: float) -> bytes:
    if parameter.count is not None:
        raise PtxlateError(
            f"expected {parameter.size} bytes: bytes, or a NumPy record or scalar of that size"
        )
    if parameter.type[0] in "us":
        raise PtxlateError(f"expected an integer, not {value!r}")
    # Newer compilers declare floats as .b32 and .b64. A .b16 might be either kind of half.
    if parameter.type not in ("f16", "f32", "f64", "b32", "b64"):
        raise PtxlateError(f"the bits of {value!r} are unclear here; pass a NumPy scalar of the same size")
    try:
        return struct.pack(_FLOAT_FORMATS[parameter.size], value)
    except (OverflowError, struct.error):
        raise PtxlateError(f"{value!r} is out of range for a {8 * parameter.size}-bit float") from None
