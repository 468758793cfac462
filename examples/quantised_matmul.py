"""ggml's quantised matrix product: a fused mat-vec for one column, dequantisation and sgemm for many.

The inputs go up on one stream while the weights are worked on in another, and an event joins the two.
"""

import numpy as np
from common import HERE, check, run

ROWS, COLUMNS = 96, 256
ROWS_PER_BLOCK, THREADS = 4, 256

SCALE, MINIMUM = ("scale", np.float16), ("minimum", np.float16)
TOP_BITS, NIBBLES = ("top_bits", np.uint8, 4), ("nibbles", np.uint8, 16)
FORMATS = {  # the fields of a block of 32 weights, and the stored number that stands for zero
    "q4_0": ([SCALE, NIBBLES], 8),
    "q4_1": ([SCALE, MINIMUM, NIBBLES], 0),
    "q5_0": ([SCALE, TOP_BITS, NIBBLES], 16),
    "q5_1": ([SCALE, MINIMUM, TOP_BITS, NIBBLES], 0),
    "q8_0": ([SCALE, ("values", np.int8, 32)], 0),
    "f16": ([("values", np.float16, 32)], 0),
}


def random_weights(random, fields):
    blocks = np.empty((ROWS, COLUMNS // 32), fields)
    for name in blocks.dtype.names:
        field = blocks[name]
        is_float = field.dtype.kind == "f"
        field[:] = random.uniform(-1, 1, field.shape) if is_float else random.integers(0, 256, field.shape)
    return blocks


def dequantise(blocks, zero):
    names = blocks.dtype.names
    if "nibbles" in names:
        values = np.concatenate([blocks["nibbles"] & 15, blocks["nibbles"] >> 4], axis=-1).astype(float)
    else:
        values = blocks["values"].astype(float)
    if "top_bits" in names:
        values += 16 * np.unpackbits(blocks["top_bits"], axis=-1, bitorder="little")
    values -= zero
    if "scale" in names:
        values *= blocks["scale"][..., None]
    if "minimum" in names:
        values += blocks["minimum"][..., None]
    return values.reshape(ROWS, COLUMNS)


def multiply(device, module, name, weights, x):
    """W x for each row x of `x`, which must be pinned so that its upload need not be waited for."""
    upload, compute = device.stream(), device.stream()
    on_device = device.to_device(x, upload)
    uploaded = upload.record()
    y = device.empty((len(x), ROWS), np.float32)

    if len(x) == 1:
        compute.wait(uploaded)
        grid, block = ROWS // ROWS_PER_BLOCK, (32, ROWS_PER_BLOCK)
        module[f"matvec_{name}"].launch(grid, block, weights, on_device, y, ROWS, COLUMNS, stream=compute)
    else:
        count = ROWS * COLUMNS
        w = device.empty(count, np.float32)
        module[f"dequantise_{name}"].launch(count // THREADS, THREADS, weights, w, count, stream=compute)
        compute.wait(uploaded)
        # BLAS is column-major, so it sees W as its transpose.
        device.blas.sgemm(
            "T", "N", ROWS, len(x), COLUMNS, 1, w, COLUMNS, on_device, COLUMNS, 0, y, ROWS, stream=compute
        )
    return y.to_numpy(compute)


def main(device):
    random = np.random.default_rng(0)
    module = device.load(HERE / "quantised_matmul.ptx")
    for name, (fields, zero) in FORMATS.items():
        blocks = random_weights(random, fields)
        weights = device.to_device(blocks)
        for columns in (1, 24):
            x = device.pinned((columns, COLUMNS), np.float32)
            x[:] = random.standard_normal(x.shape)
            y = multiply(device, module, name, weights, x)
            check(f"{name}, {'sgemm' if columns > 1 else 'mat-vec'}", y, x @ dequantise(blocks, zero).T, 1e-5)


if __name__ == "__main__":
    run(main, __doc__)
