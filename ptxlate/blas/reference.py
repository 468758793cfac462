"""BLAS for the emulator, done by NumPy in its memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlate.blas.calls import DATA_TYPES, Call, Gemm, Matrix, Syrk

Array = NDArray[Any]
_POINTER_SIZE = 8


class NumpyBlas:
    def __init__(self, view: Callable[[int, int], NDArray[np.uint8]]) -> None:
        self._view = view

    def run(self, call: Call, stream: int) -> None:
        with np.errstate(all="ignore"):  # infinities and NaNs are results like any other
            if isinstance(call, Gemm):
                for index in range(call.batch):
                    _gemm(call, *(self._member(call, matrix, index) for matrix in (call.a, call.b, call.c)))
            elif isinstance(call, Syrk):
                _syrk(call, self._array(call.a, call.a.address), self._array(call.c, call.c.address))
            else:
                a, b = self._array(call.a, call.a.address), self._array(call.b, call.b.address)
                solve(a, b, call.alpha, call.side, call.uplo, call.trans, call.diag)

    def close(self) -> None:
        pass

    def _member(self, call: Gemm, matrix: Matrix, index: int) -> Array:
        if not call.tables:
            return self._array(matrix, matrix.address + index * matrix.stride * matrix.itemsize)
        pointer = self._view(matrix.address + index * _POINTER_SIZE, _POINTER_SIZE)
        return self._array(matrix, int.from_bytes(pointer.tobytes(), "little"))

    def _array(self, matrix: Matrix, address: int) -> Array:
        shape, storage = (matrix.rows, matrix.columns), DATA_TYPES[matrix.type].storage
        if not matrix.nbytes:
            return np.empty(shape, storage)
        strides = matrix.itemsize, matrix.leading * matrix.itemsize
        return np.ndarray(shape, storage, self._view(address, matrix.nbytes), strides=strides)


def widened(stored: Array) -> Array:
    """The values of a matrix, in a type in which NumPy multiplies them quickly and without loss."""
    if stored.dtype == np.uint16:
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(
        np.float64 if stored.dtype.kind == "i" else np.promote_types(stored.dtype, np.float32)
    )


def narrowed(values: Array, storage: np.dtype[Any]) -> Array:
    if storage != np.uint16:
        return values.astype(storage)
    bits = values.astype(np.float32).view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(values), 0x7FFF, nearest_even).astype(storage)


def operated(matrix: Array, operation: str) -> Array:
    return matrix if operation == "N" else matrix.T if operation == "T" else matrix.conj().T


def updated(alpha: Any, a: Array, b: Array, beta: Any, c: Array) -> Array:
    """alpha A B + beta C, as C stores it. A factor of zero drops its term, NaNs and all."""
    integral = c.dtype.kind == "i"
    total = np.zeros(c.shape, np.int64 if integral else a.dtype)
    if alpha != 0 and a.size:
        total += alpha * (a @ b).astype(total.dtype)
    if beta != 0:
        total += beta * widened(c).astype(total.dtype)
    return narrowed(total, c.dtype)


def _gemm(call: Gemm, a: Array, b: Array, c: Array) -> None:
    a, b = operated(widened(a), call.transa), operated(widened(b), call.transb)
    c[:] = updated(call.alpha, a, b, call.beta, c)


def _syrk(call: Syrk, a: Array, c: Array) -> None:
    a = operated(a, call.trans)
    lower = np.tri(len(c), dtype=bool)
    np.copyto(c, updated(call.alpha, a, a.T, call.beta, c), where=lower if call.uplo == "L" else lower.T)


def solve(a: Array, b: Array, alpha: Any, side: str, uplo: str, trans: str, diag: str) -> None:
    """Overwrites B by substitution, on views that turn every form into a lower triangle on the left."""
    transposed = (trans != "N") != (side == "R")
    a = a.conj() if trans == "C" else a
    a, b = a.T if transposed else a, b.T if side == "R" else b
    if (uplo == "U") != transposed:
        a, b = a[::-1, ::-1], b[::-1]
    for row in range(len(b)):
        b[row] = alpha * b[row] - a[row, :row] @ b[:row]
        if diag == "N":
            b[row] /= a[row, row]
