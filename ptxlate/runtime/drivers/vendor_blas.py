"""What hipBLAS and cuBLAS share: the names of their functions and the order of the arguments."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ptxlate.blas.calls import DATA_TYPES, Call, Gemm, Matrix, Syrk, Trsm
from ptxlate.runtime.drivers.base import DEFAULT_STREAM


class Constant(NamedTuple):
    """A value of one of the library's enumerations, named without the library's prefix."""

    name: str


class Wide(NamedTuple):
    """An address or a stride. Plain numbers are C's `int`."""

    value: int


Argument = Constant | Wide | int | np.generic  # a NumPy scalar is passed by its address

_TRIANGLES = {"L": Constant("FILL_MODE_LOWER"), "U": Constant("FILL_MODE_UPPER")}
_SIDES = {"L": Constant("SIDE_LEFT"), "R": Constant("SIDE_RIGHT")}
_DIAGONALS = {"N": Constant("DIAG_NON_UNIT"), "U": Constant("DIAG_UNIT")}
_COMPUTE = {"f16": "16F", "f32": "32F", "tf32": "32F_FAST_TF32", "f64": "64F", "s32": "32I"}
_PRECISIONS = {"f32": "S", "f64": "D"}


class VendorBlas(ABC):
    """Each stream gets its own handle, since a handle's workspace cannot serve two streams at once."""

    def __init__(self) -> None:
        self._handles: dict[int, int] = {}

    @abstractmethod
    def _create(self) -> int: ...

    @abstractmethod
    def _call(self, function: str, *arguments: Argument) -> None: ...

    def run(self, call: Call, stream: int) -> None:
        if stream not in self._handles:
            self._handles[stream] = self._create()
        handle = Wide(self._handles[stream])
        function, arguments = _spelt(call)
        self._call("SetStream", handle, Wide(stream))
        try:
            self._call(function, handle, *arguments)
        finally:  # the stream may be destroyed before the handle is
            self._call("SetStream", handle, Wide(DEFAULT_STREAM))

    def close(self) -> None:
        while self._handles:
            self._call("Destroy", Wide(self._handles.popitem()[1]))


def c_argument(argument: Argument, constants: Mapping[str, int]) -> object:
    """`argument` as ctypes takes it."""
    if isinstance(argument, Constant):
        return int(constants[argument.name])
    if isinstance(argument, Wide):
        return ctypes.c_uint64(argument.value)
    return argument.tobytes() if isinstance(argument, np.generic) else argument


def _spelt(call: Call) -> tuple[str, list[Argument]]:
    """The function's name without the library's prefix, and its arguments after the handle."""
    if isinstance(call, Gemm):
        return _gemm(call)
    return _syrk(call) if isinstance(call, Syrk) else _trsm(call)


def _operation(letter: str) -> Constant:
    return Constant(f"OP_{letter}")


def _plain(matrix: Matrix) -> list[Argument]:
    return [Wide(matrix.address), matrix.leading]


def _gemm(call: Gemm) -> tuple[str, list[Argument]]:
    strided = call.batch > 1 and not call.tables
    function = "GemmBatchedEx" if call.tables else "GemmStridedBatchedEx" if strided else "GemmEx"

    def typed(matrix: Matrix) -> list[Argument]:
        kind = Constant(DATA_TYPES[matrix.type].suffix)
        return [Wide(matrix.address), kind, matrix.leading, *[Wide(matrix.stride)] * strided]

    k = call.a.columns if call.transa == "N" else call.a.rows
    return function, [
        *(_operation(call.transa), _operation(call.transb), call.c.rows, call.c.columns, k),
        *(call.alpha, *typed(call.a), *typed(call.b), call.beta, *typed(call.c)),
        *[call.batch] * (function != "GemmEx"),
        *(Constant(f"COMPUTE_{_COMPUTE[call.compute]}"), Constant("GEMM_DEFAULT")),
    ]


def _syrk(call: Syrk) -> tuple[str, list[Argument]]:
    k = call.a.columns if call.trans == "N" else call.a.rows
    return f"{_PRECISIONS[call.c.type]}syrk", [
        *(_TRIANGLES[call.uplo], _operation(call.trans), call.c.rows, k),
        *(call.alpha, *_plain(call.a), call.beta, *_plain(call.c)),
    ]


def _trsm(call: Trsm) -> tuple[str, list[Argument]]:
    return f"{_PRECISIONS[call.b.type]}trsm", [
        *(_SIDES[call.side], _TRIANGLES[call.uplo], _operation(call.trans), _DIAGONALS[call.diag]),
        *(call.b.rows, call.b.columns, call.alpha, *_plain(call.a), *_plain(call.b)),
    ]
