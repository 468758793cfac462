"""Multiply 4-bit weights by a vector with a kernel that nvcc compiled, and check it against NumPy."""

import numpy as np
from common import HERE, check, run

ROWS, COLUMNS = 512, 1024
ROWS_PER_BLOCK = 4
Q4_0 = np.dtype([("scale", np.float16), ("nibbles", np.uint8, 16)])


def dequantise(weights):
    nibbles = np.concatenate([weights["nibbles"] & 15, weights["nibbles"] >> 4], axis=-1)
    return (weights["scale"][..., None] * (nibbles - 8.0)).reshape(len(weights), -1)


def main(device):
    random = np.random.default_rng(0)
    weights = np.empty((ROWS, COLUMNS // 32), Q4_0)
    weights["scale"] = random.uniform(-0.1, 0.1, weights.shape)
    weights["nibbles"] = random.integers(0, 256, weights["nibbles"].shape)
    x = random.standard_normal(COLUMNS, np.float32)

    kernel = device.load(HERE / "q4_0_matvec.ptx")["q4_0_matvec"]
    y = device.empty(ROWS, np.float32)
    grid, block = ROWS // ROWS_PER_BLOCK, (32, ROWS_PER_BLOCK)
    kernel.launch(grid, block, device.to_device(weights), device.to_device(x), y, ROWS, COLUMNS)

    check(f"q4_0 mat-vec, {ROWS} x {COLUMNS}", y.to_numpy(), dequantise(weights) @ x, 1e-5)


if __name__ == "__main__":
    run(main, __doc__)
