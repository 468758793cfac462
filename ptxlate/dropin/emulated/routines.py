"""The BLAS routines, by NumPy. The first two letters of a routine's name say what kind its matrix is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ptxlate.blas.reference import Array, narrowed, operated, solve, updated, widened
from ptxlate.dropin.emulated.operands import BF16, NOT_SUPPORTED, Operands, Type, require

Routine = Callable[[Operands], None]
ROUTINES: dict[str, Routine] = {}
_INT = np.dtype("i4")
_ROTMG_SCALE = 4096.0


def routine(names: str) -> Callable[[Routine], Routine]:
    def register(function: Routine) -> Routine:
        ROUTINES.update(dict.fromkeys(names.split(), function))
        return function

    return register


# Level 1


def _x_forwards(o: Operands) -> Array:
    """For the routines that take a step that is not positive for an empty vector."""
    return o.vector("x", o.n if o.incx > 0 else 0)


def _pair(o: Operands) -> tuple[Array, Array]:
    return o.vector("x", o.n), o.vector("y", o.n)


@routine("amax amin asum")
def _magnitudes(o: Operands) -> None:
    sizes = abs(_x_forwards(o).real) + abs(_x_forwards(o).imag)
    if o.routine == "asum":
        o.put("result", sizes.sum(), o.real)
    else:
        find = sizes.argmax if o.routine == "amax" else sizes.argmin
        o.put("result", sizes.size and 1 + find(), o.index_type)


@routine("nrm2")
def _nrm2(o: Operands) -> None:
    x = widened(_x_forwards(o))
    o.put("result", np.linalg.norm(x.astype(np.promote_types(x.dtype, np.float64))), o.real)


@routine("scal")
def _scal(o: Operands) -> None:
    x = _x_forwards(o)
    x[:] = narrowed(o.scalar("alpha") * widened(x), x.dtype)


@routine("axpy")
def _axpy(o: Operands) -> None:
    x, y = _pair(o)
    if alpha := o.scalar("alpha"):
        y[:] = narrowed(alpha * widened(x) + widened(y), y.dtype)


@routine("copy swap")
def _copy(o: Operands) -> None:
    x, y = _pair(o)
    old, y[:] = y.copy(), x
    if o.routine == "swap":
        x[:] = old


@routine("dot dotu dotc")
def _dot(o: Operands) -> None:
    x, y = map(widened, _pair(o))
    o.put("result", (x.conj() if o.routine == "dotc" else x) @ y)


@routine("rot")
def _rot(o: Operands) -> None:
    (x, y), c, s = _pair(o), o.scalar("c"), o.scalar("s")
    x[:], y[:] = c * x + s * y, c * y - np.conj(s) * x


@routine("rotg")
def _rotg(o: Operands) -> None:
    a, b = o.scalar("a"), o.scalar("b")
    norm = np.hypot(abs(a), abs(b))
    if o.dtype.kind == "c":
        r, c, s = (a / abs(a) * norm, abs(a) / norm, a / abs(a) * np.conj(b) / norm) if a else (b, 0, 1)
    else:
        r = np.copysign(norm, a if abs(a) > abs(b) else b)
        c, s = (a / r, b / r) if r else (1, 0)
        o.put("b", s if abs(a) > abs(b) or not r else 1 / c if c else 1)
    o.put("a", r)
    o.put("c", c, o.real)
    o.put("s", s)


@routine("rotm")
def _rotm(o: Operands) -> None:
    flag, a, c, b, d = o.scalars("parameters", 5)
    a, b, c, d = {-1: (a, b, c, d), 0: (1, b, c, 1), 1: (a, 1, -1, d)}.get(flag, (1, 0, 0, 1))
    x, y = _pair(o)
    x[:], y[:] = a * x + b * y, c * x + d * y


@routine("rotmg")
def _rotmg(o: Operands) -> None:
    """The h that takes (x1, y1) to (x, 0). The flag says which of its elements are implied."""
    d1, d2, x1, y1 = (float(o.scalar(name)) for name in ("d1", "d2", "x1", "y1"))
    q1, q2 = d1 * x1 * x1, d2 * y1 * y1
    if d1 >= 0 and not d2 * y1:
        o.put("parameters", -2)
        return
    if d1 >= 0 and abs(q1) > abs(q2):
        flag, growth, h = 0, 1 + q2 / q1, np.array([[1, d2 * y1 / (d1 * x1)], [-y1 / x1, 1]])
        d, x = [d1 / growth, d2 / growth], x1 * growth
    elif d1 >= 0 and q2 > 0:
        flag, growth, h = 1, 1 + q1 / q2, np.array([[d1 * x1 / (d2 * y1), 1], [-1, x1 / y1]])
        d, x = [d2 / growth, d1 / growth], y1 * growth
    else:
        flag, h, d, x = -1, np.zeros((2, 2)), [0, 0], 0
    for row in (0, 1):
        while 0 < abs(d[row]) < np.inf and not _ROTMG_SCALE**-2 < abs(d[row]) < _ROTMG_SCALE**2:
            flag, factor = -1, _ROTMG_SCALE if abs(d[row]) > 1 else 1 / _ROTMG_SCALE
            d[row] /= factor**2
            h[row] *= factor
            x *= 1 if row else factor
    for name, value in (("d1", d[0]), ("d2", d[1]), ("x1", x), ("parameters", [flag, *h.T.flat])):
        o.put(name, value)


# Levels 2 and 3


def _mirrored(o: Operands, matrix: Array) -> Array:
    return matrix.conj().T if o.routine.startswith("h") else matrix.T


def _square(o: Operands, name: str, size: int) -> Array:
    """All of a symmetric, Hermitian or triangular matrix."""
    part = o.stored(name, size, size).dense()
    if o.routine.startswith("t"):
        if o.diag == "U":
            np.fill_diagonal(part, 1)
        return part
    whole: Array = part + _mirrored(o, part)
    np.fill_diagonal(whole, part.diagonal().real if o.routine.startswith("h") else part.diagonal())
    return whole


def _add_to_triangle(o: Operands, name: str, product: Array, beta: Any) -> None:
    stored = o.stored(name, o.n, o.n)
    result = product + beta * stored.dense() if beta else product
    if o.routine.startswith("h"):
        np.fill_diagonal(result, result.diagonal().real)
    stored.store(result)


@routine("gemv gbmv symv sbmv spmv hemv hbmv hpmv")
def _matrix_vector(o: Operands) -> None:
    if o.routine.startswith("g"):
        a = o.matrix("a", o.m, o.n) if o.routine == "gemv" else o.stored("a", o.m, o.n).dense()
        a = operated(a, o.trans)
    else:
        a = _square(o, "a", o.n)
    require(o.incx and o.incy)
    if a.size:
        y = o.vector("y", a.shape[0])
        y[:] = updated(o.scalar("alpha"), a, o.vector("x", a.shape[1]), o.scalar("beta"), y)


@routine("trmv tbmv tpmv trsv tbsv tpsv")
def _triangle_vector(o: Operands) -> None:
    require(o.incx)
    a, x = _square(o, "a", o.n), o.vector("x", o.n)
    if o.routine.endswith("mv"):
        x[:] = operated(a, o.trans) @ x
    else:
        solve(a, x, 1, "L", o.uplo, o.trans, o.diag)


@routine("ger geru gerc")
def _ger(o: Operands) -> None:
    require(o.incx and o.incy)
    a, y = o.matrix("a", o.m, o.n), o.vector("y", o.n)
    a += o.scalar("alpha") * np.outer(o.vector("x", o.m), y.conj() if o.routine == "gerc" else y)


@routine("syr spr her hpr syr2 spr2 her2 hpr2")
def _rank_one_or_two(o: Operands) -> None:
    require(o.incx and o.values.get("incy", 1))
    x, y = o.vector("x", o.n), o.vector("y" if "y" in o.values else "x", o.n)
    product = o.scalar("alpha") * x[:, None] @ _mirrored(o, y[:, None])
    _add_to_triangle(o, "a", product + _mirrored(o, product) if "y" in o.values else product, 1)


def _scalar_type(o: Operands) -> Type:
    """It also refuses the mixtures of types that rocBLAS lacks."""
    if "compute" not in o.values:
        return o.dtype
    a, c, compute = o.type_of("a"), o.type_of("c"), o.compute
    narrow = a in (np.dtype("f2"), BF16) and c in (a, np.dtype("f4")) and compute == np.float32
    plain = a == c and a.kind in "fc" and np.empty(0, a).real.dtype == compute
    require(
        a == o.type_of("b") and (narrow or plain or (a == np.int8 and c == compute == _INT)), NOT_SUPPORTED
    )
    return c if c.kind == "c" else np.dtype(compute)


@routine("gemm")
def _gemm(o: Operands) -> None:
    dtype = _scalar_type(o)
    a = operated(widened(o.matrix("a", o.m, o.k, o.transa)), o.transa)
    b = operated(widened(o.matrix("b", o.k, o.n, o.transb)), o.transb)
    c = o.matrix("c", o.m, o.n)
    alpha, beta = o.scalar("alpha", dtype), o.scalar("beta", dtype)
    c[:] = updated(int(alpha), a, b, int(beta), c) if dtype == _INT else updated(alpha, a, b, beta, c)


@routine("symm hemm trmm")
def _square_matrix(o: Operands) -> None:
    a = operated(_square(o, "a", o.m if o.side == "L" else o.n), o.values.get("trans", "N"))
    b, c = o.matrix("b", o.m, o.n), o.matrix("c", o.m, o.n)
    left, right = (a, b) if o.side == "L" else (b, a)
    c[:] = updated(o.scalar("alpha"), left, right, o.scalar("beta") if "beta" in o.values else 0, c)


@routine("syrk herk syr2k her2k syrkx herkx")
def _rank_k(o: Operands) -> None:
    names = "a", "b" if "b" in o.values else "a"
    a, b = (operated(o.matrix(name, o.n, o.k, o.trans), o.trans) for name in names)
    product = o.scalar("alpha") * a @ _mirrored(o, b)
    _add_to_triangle(
        o, "c", product + _mirrored(o, product) if "2" in o.routine else product, o.scalar("beta")
    )


@routine("trsm")
def _trsm(o: Operands) -> None:
    size = o.m if o.side == "L" else o.n
    a, b = o.matrix("a", size, size), o.matrix("b", o.m, o.n)
    solve(a, b, o.scalar("alpha"), o.side, o.uplo, o.trans, o.diag)


# Extensions


@routine("geam")
def _geam(o: Operands) -> None:
    c = o.matrix("c", o.m, o.n)
    terms = (o.scalar("alpha"), "a", o.transa), (o.scalar("beta"), "b", o.transb)
    c[:] = sum(factor * operated(o.matrix(name, o.m, o.n, how), how) for factor, name, how in terms if factor)


@routine("dgmm")
def _dgmm(o: Operands) -> None:
    x = o.vector("x", o.m)[:, None] if o.side == "L" else o.vector("x", o.n)
    o.matrix("c", o.m, o.n)[:] = x * o.matrix("a", o.m, o.n)


def _pivots(o: Operands) -> Array:
    """Row numbers, from 1. Without room for them, no rows change places."""
    return o.flat(o.pivots + 4 * o.n * o.member, o.n, _INT) if o.pivots else np.arange(1, o.n + 1)


def _report_singularity(o: Operands, factors: Array) -> None:
    o.flat(o.info + 4 * o.member, 1, _INT)[0] = next(iter(np.flatnonzero(factors.diagonal() == 0) + 1), 0)


@routine("getrf")
def _getrf(o: Operands) -> None:
    a, pivots = o.matrix("a", o.n, o.n), _pivots(o)
    for k in range(o.n):
        if o.pivots:
            pivots[k] = k + 1 + (abs(a[k:, k].real) + abs(a[k:, k].imag)).argmax()
        a[[k, pivots[k] - 1]] = a[[pivots[k] - 1, k]]
        if a[k, k]:
            a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    _report_singularity(o, a)


def _solve_factored(o: Operands, b: Array, trans: str) -> None:
    a, order = o.matrix("a", o.n, o.n), np.arange(o.n)
    for k, pivot in enumerate(_pivots(o) - 1):
        order[[k, pivot]] = order[[pivot, k]]
    if trans == "N":
        b[:] = b[order]
    for uplo, diag in (("L", "U"), ("U", "N"))[:: 1 if trans == "N" else -1]:
        solve(a, b, 1, "L", uplo, trans, diag)
    if trans != "N":
        b[order] = b.copy()


@routine("getrs")
def _getrs(o: Operands) -> None:
    _solve_factored(o, o.matrix("b", o.n, o.nrhs), o.trans)
    o.put("info", 0, _INT)


@routine("getri")
def _getri(o: Operands) -> None:
    c = o.matrix("c", o.n, o.n)
    c[:] = np.eye(o.n)
    _solve_factored(o, c, "N")
    _report_singularity(o, o.matrix("a", o.n, o.n))
