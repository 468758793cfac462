"""The routines of `Device.blas`. They check their arguments alike for every device."""

from __future__ import annotations

import numbers
import threading
from dataclasses import replace
from functools import partialmethod
from typing import Any

import numpy as np

from ptxlate.blas.calls import DATA_TYPES, GEMM_TYPES, Call, Gemm, Matrix, Syrk, Trsm
from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.runtime.context import Context
from ptxlate.runtime.memory import MAX_BYTES
from ptxlate.runtime.submission import Submission

_MAX_INT = (1 << 31) - 1
_POINTER_SIZE = 8
_OPERATIONS, _TRIANGLES, _SIDES, _DIAGONALS = "NTC", "LU", "LR", "NU"


class Blas:
    """Matrices are column-major, and are buffers or arrays that a kernel could take.

    The order of the arguments is cuBLAS's, without the handle.
    """

    def __init__(self, context: Context) -> None:
        context.require_open()
        self._context = context
        self._library = context.driver.open_blas()
        self._lock = threading.Lock()  # a vendor's handle serves one thread at a time
        context.own(self, self._library.close)

    # fmt: off
    def gemm_ex(
        self, transa: str, transb: str, m: int, n: int, k: int,
        alpha: complex, a: object, a_type: str, lda: int, b: object, b_type: str, ldb: int,
        beta: complex, c: object, c_type: str, ldc: int,
        compute_type: str, *, stream: object = None,
    ) -> None:
        """C = alpha op(A) op(B) + beta C. With beta = 0, C is not read."""
        self.gemm_strided_batched_ex(
            transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
            beta, c, c_type, ldc, 0, 1, compute_type, stream=stream,
        )

    def gemm_strided_batched_ex(
        self, transa: str, transb: str, m: int, n: int, k: int,
        alpha: complex, a: object, a_type: str, lda: int, stride_a: int,
        b: object, b_type: str, ldb: int, stride_b: int,
        beta: complex, c: object, c_type: str, ldc: int, stride_c: int,
        batch_count: int, compute_type: str, *, stream: object = None,
    ) -> None:
        """`gemm_ex` on matrices that lie a stride of elements apart."""
        submission = Submission(self._context, stream)
        types, leading = (a_type, b_type, c_type, compute_type), (lda, ldb, ldc)
        call = _gemm(transa, transb, (m, n, k), alpha, beta, types, leading, batch_count)
        self._run(submission, replace(
            call,
            a=_placed(submission, "A", call.a, a, stride_a, call.batch),
            b=_placed(submission, "B", call.b, b, stride_b, call.batch),
            c=_placed(submission, "C", call.c, c, stride_c, call.batch),
        ))

    def gemm_batched_ex(
        self, transa: str, transb: str, m: int, n: int, k: int,
        alpha: complex, a: object, a_type: str, lda: int, b: object, b_type: str, ldb: int,
        beta: complex, c: object, c_type: str, ldc: int,
        batch_count: int, compute_type: str, *, stream: object = None,
    ) -> None:
        """`gemm_ex` on many matrices: `a`, `b` and `c` are buffers of their 64-bit addresses."""
        submission = Submission(self._context, stream)
        types, leading = (a_type, b_type, c_type, compute_type), (lda, ldb, ldc)
        call = _gemm(transa, transb, (m, n, k), alpha, beta, types, leading, batch_count)
        size = call.batch * _POINTER_SIZE
        self._run(submission, replace(
            call,
            a=replace(call.a, address=_address(submission, "the table for A", a, size, _POINTER_SIZE)),
            b=replace(call.b, address=_address(submission, "the table for B", b, size, _POINTER_SIZE)),
            c=replace(call.c, address=_address(submission, "the table for C", c, size, _POINTER_SIZE)),
            tables=True,
        ))

    def _plain_gemm(
        self, kind: str, transa: str, transb: str, m: int, n: int, k: int,
        alpha: float, a: object, lda: int, b: object, ldb: int, beta: float, c: object, ldc: int,
        *, stream: object = None,
    ) -> None:
        self.gemm_ex(
            transa, transb, m, n, k, alpha, a, kind, lda, b, kind, ldb, beta, c, kind, ldc, kind,
            stream=stream,
        )

    def _syrk(
        self, kind: str, uplo: str, trans: str, n: int, k: int,
        alpha: float, a: object, lda: int, beta: float, c: object, ldc: int, *, stream: object = None,
    ) -> None:
        submission = Submission(self._context, stream)
        n, k = _size("n", n), _size("k", k)
        trans = _letter("trans", trans, _OPERATIONS).replace("C", "T")
        self._run(submission, Syrk(
            _letter("uplo", uplo, _TRIANGLES), trans,
            _scalar("alpha", alpha, kind),
            _placed(submission, "A", _matrix("lda", kind, n, k, lda, trans), a),
            _scalar("beta", beta, kind),
            _placed(submission, "C", _matrix("ldc", kind, n, n, ldc), c),
        ))

    def _trsm(
        self, kind: str, side: str, uplo: str, trans: str, diag: str, m: int, n: int,
        alpha: float, a: object, lda: int, b: object, ldb: int, *, stream: object = None,
    ) -> None:
        submission = Submission(self._context, stream)
        m, n, side = _size("m", m), _size("n", n), _letter("side", side, _SIDES)
        order = m if side == "L" else n
        self._run(submission, Trsm(
            side, _letter("uplo", uplo, _TRIANGLES), _letter("trans", trans, _OPERATIONS),
            _letter("diag", diag, _DIAGONALS), _scalar("alpha", alpha, kind),
            _placed(submission, "A", _matrix("lda", kind, order, order, lda), a),
            _placed(submission, "B", _matrix("ldb", kind, m, n, ldb), b),
        ))
    # fmt: on

    sgemm, dgemm = partialmethod(_plain_gemm, "f32"), partialmethod(_plain_gemm, "f64")
    ssyrk, dsyrk = partialmethod(_syrk, "f32"), partialmethod(_syrk, "f64")
    strsm, dtrsm = partialmethod(_trsm, "f32"), partialmethod(_trsm, "f64")

    def _run(self, submission: Submission, call: Call) -> None:
        result = call.b if isinstance(call, Trsm) else call.c
        if result.nbytes and getattr(call, "batch", 1):
            with self._lock, self._context.driver.borrowing(submission.borrowed):
                self._library.run(call, submission.stream)


def _gemm(
    transa: str,
    transb: str,
    sizes: tuple[int, int, int],
    alpha: complex,
    beta: complex,
    types: tuple[str, str, str, str],
    leading: tuple[int, int, int],
    batch: int,
) -> Gemm:
    """A call whose matrices have no addresses yet."""
    a_type, b_type, c_type, compute = map(str, types)
    scalar = GEMM_TYPES.get((a_type, c_type, compute))
    if scalar is None or a_type != b_type:
        known = "; ".join(f"{ab}, {ab}, {c}, {how}" for ab, c, how in GEMM_TYPES)
        raise PtxlateError(f"the types of A, B, C and the computation cannot be {types}; expected {known}")
    m, n, k = map(_size, "mnk", sizes)
    transa, transb = _letter("transa", transa, _OPERATIONS), _letter("transb", transb, _OPERATIONS)
    return Gemm(
        transa,
        transb,
        _scalar("alpha", alpha, scalar),
        _matrix("lda", a_type, m, k, leading[0], transa),
        _matrix("ldb", b_type, k, n, leading[1], transb),
        _scalar("beta", beta, scalar),
        _matrix("ldc", c_type, m, n, leading[2]),
        compute,
        _size("batch_count", batch),
    )


def _size(name: str, value: int) -> int:
    return whole_number(name, value, 0, _MAX_INT)


def _letter(name: str, value: object, allowed: str) -> str:
    if not isinstance(value, str) or len(value) != 1 or value.upper() not in allowed:
        raise PtxlateError(f"{name} must be {' or '.join(map(repr, allowed))}, not {value!r}")
    return value.upper()


def _scalar(name: str, value: Any, kind: str) -> np.generic:
    dtype = np.dtype(DATA_TYPES[kind].storage)
    if dtype.kind == "i":
        return np.int32(whole_number(name, value, -_MAX_INT - 1, _MAX_INT))
    if isinstance(value, numbers.Complex if dtype.kind == "c" else numbers.Real):
        try:
            with np.errstate(over="raise"):
                scalar: np.generic = dtype.type(value)
                return scalar
        except (FloatingPointError, OverflowError):
            pass
    raise PtxlateError(f"{name} must be a number that fits {kind}, not {value!r}")


def _matrix(name: str, kind: str, rows: int, columns: int, leading: int, operation: str = "N") -> Matrix:
    """The matrix as it is stored, for one that has `rows` and `columns` after `operation`."""
    if operation != "N":
        rows, columns = columns, rows
    return Matrix(0, kind, rows, columns, whole_number(name, leading, max(1, rows), _MAX_INT))


def _placed(
    submission: Submission, name: str, matrix: Matrix, array: object, stride: int = 0, batch: int = 1
) -> Matrix:
    stride = whole_number(f"the stride of {name}", stride, 0, MAX_BYTES)
    span = matrix.nbytes + (batch - 1) * stride * matrix.itemsize if matrix.nbytes and batch else 0
    return replace(matrix, address=_address(submission, name, array, span, matrix.itemsize), stride=stride)


def _address(submission: Submission, name: str, array: object, span: int, alignment: int) -> int:
    try:
        address, nbytes, _ = submission.on_device(array)
    except PtxlateError as error:
        raise PtxlateError(f"{name}: {error}") from None
    if span > nbytes:
        raise PtxlateError(f"{name} spans {span} bytes, but its buffer has {nbytes}")
    if address % alignment:
        raise PtxlateError(f"{name} is not aligned to its elements of {alignment} bytes")
    return address
