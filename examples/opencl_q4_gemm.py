"""A 4-bit GEMM written in OpenCL C, which clang compiled to PTX."""

import math

import numpy as np
from common import HERE, check, run

M, N, K = 72, 40, 256
TILE, GROUP = 16, 32  # as in the kernel


def main(device):
    random = np.random.default_rng(0)
    nibbles = random.integers(0, 16, (M, K), np.uint8)
    scales = random.uniform(0.01, 0.1, (M, K // GROUP)).astype(np.float32)
    zeros = random.integers(0, 16, scales.shape, np.uint8)
    x = random.standard_normal((K, N), np.float32)
    packed = nibbles[:, 0::2] | nibbles[:, 1::2] << 4

    kernel = device.load(HERE / "opencl_q4_gemm.ptx")["q4_gemm"]
    inputs = [device.to_device(array) for array in (packed, scales, zeros, x)]
    c = device.empty((M, N), np.float32)
    kernel.launch((math.ceil(N / TILE), math.ceil(M / TILE)), (TILE, TILE), *inputs, c, M, N, K)

    weights = scales.repeat(GROUP, axis=1) * (nibbles.astype(float) - zeros.repeat(GROUP, axis=1))
    check(f"4-bit GEMM, {M} x {N} x {K}", c.to_numpy(), weights @ x, 1e-5)


if __name__ == "__main__":
    run(main, __doc__)
