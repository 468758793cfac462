"""BLAS calls on seeded inputs. Running this file on a machine with an NVIDIA GPU records cuBLAS's results:

python -m tests.runtime.blas_cases
"""

import itertools
from functools import partial
from pathlib import Path

import numpy as np

import ptxlate
from ptxlate.blas.calls import DATA_TYPES, GEMM_TYPES

RECORDED = Path(__file__).parent / "data" / "cublas.npz"
M, N, K, LEADING, BATCH = 8, 5, 12, 16, 3
STRIDE = LEADING * K + 16


def stored(kind, values):
    if kind == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(DATA_TYPES[kind].storage)


def matrix(kind, seed, count=STRIDE):
    """Sixteenths, or whole numbers. Products and sums are exact, bar the rounding of a 16-bit result."""
    real, imaginary = np.random.RandomState(seed).randint(-16, 17, (2, count))
    return stored(
        kind, real * 7 if kind[0] == "s" else (real + 1j * imaginary if kind[0] == "c" else real) / 16
    )


def nans(kind):
    return stored(kind, np.full(STRIDE, np.nan))


def gemm_ex(device, types, transa, transb, alpha=2, beta=-1, k=K, poisoned=""):
    ab, c, compute = types
    a, b, out = (
        device.to_device(nans(kind) if name in poisoned else matrix(kind, seed))
        for seed, (name, kind) in enumerate(zip("abc", (ab, ab, c), strict=True))
    )
    arguments = alpha, a, ab, LEADING, b, ab, LEADING, beta, out, c, LEADING, compute
    device.blas.gemm_ex(transa, transb, M, N, k, *arguments)
    return out


def sgemm(device, transa, transb):
    a, b, c = (device.to_device(matrix("f32", seed)) for seed in range(3))
    stream = device.stream()
    device.blas.sgemm(transa, transb, M, N, K, 0.5, a, 13, b.view(4), 14, 0.25, c, 9, stream=stream)
    return c


def strided(device, kind, stride_b):
    a, b, c = (device.to_device(matrix(kind, seed, BATCH * STRIDE)) for seed in range(3))
    inputs = a, kind, LEADING, STRIDE, b, kind, LEADING, stride_b
    device.blas.gemm_strided_batched_ex(
        "T", "N", M, N, K, 1, *inputs, 0.5, c, kind, M, M * N + 8, BATCH, "f32"
    )
    return c


def batched(device, kind):
    buffers = [device.to_device(matrix(kind, seed, BATCH * STRIDE)) for seed in range(3)]
    a, b, c = (
        device.to_device(np.uint64([buffer.view(i * STRIDE * buffer.dtype.itemsize).address for i in order]))
        for buffer, order in zip(buffers, [(2, 0, 1), (1, 1, 0), (0, 2, 1)], strict=True)
    )
    inputs = a, kind, LEADING, b, kind, LEADING
    device.blas.gemm_batched_ex("N", "T", M, N, K, -1, *inputs, 2, c, kind, LEADING, BATCH, "f32")
    device.synchronize()
    return buffers[2]


def syrk(device, kind, uplo, trans, beta):
    a, c = device.to_device(matrix(kind, 0)), device.to_device(matrix(kind, 1) if beta else nans(kind))
    routine = device.blas.ssyrk if kind == "f32" else device.blas.dsyrk
    routine(uplo, trans, M, K, -1.5, a, LEADING, beta, c, 9)
    return c


def trsm(device, kind, side, uplo, trans, diag, alpha=2):
    """All of A that the routine must not read is NaN."""
    rows, columns = np.arange(STRIDE) % LEADING, np.arange(STRIDE) // LEADING
    a = np.where(rows > columns if uplo == "L" else rows < columns, matrix(kind, 0), nans(kind))
    if diag == "N":
        a[rows == columns] = 2 + matrix(kind, 2)[rows == columns]
    b = device.to_device(matrix(kind, 1) if alpha else nans(kind))
    routine = device.blas.strsm if kind == "f32" else device.blas.dtrsm
    routine(side, uplo, trans, diag, M, N, alpha, device.to_device(a), LEADING, b, 9)
    return b


def _cases():
    single, complex_single = ("f32", "f32", "f32"), ("c32", "c32", "f32")
    for types in GEMM_TYPES:
        yield partial(gemm_ex, types=types, transa="T", transb="N")
        if types[0] != "s8":
            yield partial(gemm_ex, types=types, transa="N", transb="N", beta=0, poisoned="c")
    for transa, transb in itertools.product("NTC", repeat=2):
        yield partial(sgemm, transa=transa, transb=transb)
        yield partial(gemm_ex, types=complex_single, transa=transa, transb=transb, alpha=1 - 2j)
    yield partial(gemm_ex, types=single, transa="N", transb="N", alpha=0, poisoned="ab")
    yield partial(gemm_ex, types=single, transa="N", transb="N", k=0)
    for kind in ("f16", "f32"):
        yield partial(batched, kind=kind)
        yield from (partial(strided, kind=kind, stride_b=stride) for stride in (STRIDE, 0))
    for kind in ("f32", "f64"):
        for uplo, trans, beta in itertools.product("LU", "NT", (0, 0.5)):
            yield partial(syrk, kind=kind, uplo=uplo, trans=trans, beta=beta)
        for side, uplo, trans, diag in itertools.product("LR", "LU", "NT", "NU"):
            yield partial(trsm, kind=kind, side=side, uplo=uplo, trans=trans, diag=diag)
        yield partial(trsm, kind=kind, side="L", uplo="L", trans="N", diag="N", alpha=0)


def _name(case):
    words = (".".join(value) if isinstance(value, tuple) else str(value) for value in case.keywords.values())
    return "-".join([case.func.__name__, *words])


CASES = {_name(case): case for case in _cases()}

if __name__ == "__main__":
    with ptxlate.open_device("cuda") as gpu:
        np.savez_compressed(RECORDED, **{name: case(gpu).to_numpy() for name, case in CASES.items()})
