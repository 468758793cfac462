"""A tiled Cholesky factorisation in f64: POTRF by a translated kernel; TRSM, SYRK and GEMM by BLAS."""

import sys

import numpy as np
from common import HERE, check, run

TILE, TILES = 32, 5
N = TILE * TILES


def factorise(device, potrf, matrix):
    """Replace the lower triangle of a column-major matrix by L, where it was L L^T."""
    blas = device.blas

    def tile(row, column):
        return matrix.view((column * N + row) * TILE * matrix.dtype.itemsize)

    for k in range(TILES):
        potrf.launch(1, (TILE, 4), tile(k, k), N)
        for i in range(k + 1, TILES):
            blas.dtrsm("R", "L", "T", "N", TILE, TILE, 1, tile(k, k), N, tile(i, k), N)
            blas.dsyrk("L", "N", TILE, TILE, -1, tile(i, k), N, 1, tile(i, i), N)
            for j in range(k + 1, i):
                blas.dgemm("N", "T", TILE, TILE, TILE, -1, tile(i, k), N, tile(j, k), N, 1, tile(i, j), N)


def main(device):
    root = np.random.default_rng(0).standard_normal((N, N))
    a = root @ root.T + N * np.eye(N)

    module = device.load(HERE / "cholesky.ptx")
    matrix = device.to_device(a.T)
    factorise(device, module["potrf"], matrix)
    if module.variable("not_positive_definite").to_numpy().any():
        sys.exit("the matrix is not positive definite")

    check(f"Cholesky, {N} x {N}", np.tril(matrix.to_numpy().T), np.linalg.cholesky(a), 1e-13)


if __name__ == "__main__":
    run(main, __doc__)
