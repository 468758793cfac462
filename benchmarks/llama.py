"""Runs kernels straight out of llama.cpp's libggml-cuda.so (build 7880) and checks them against NumPy."""

import struct
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
import gguf
import numpy as np

import ptxlate

Type = gguf.GGMLQuantizationType
ONE = struct.pack("<3I", 1, 0, 1)  # ggml's form of a divisor: multiplier, shift, value
NULL = np.uint64(0)
MAT_MAT_ROWS = 256
Q8_1 = np.dtype([("d", "<f2"), ("sum", "<f2"), ("q", "i1", 32)])
Q8_1_FOR_MMQ = np.dtype([("d_sum", "<f2", (4, 2)), ("q", "i1", (4, 32))])
# Where a block has its f16 fields.
SCALES_AT = {Type.Q4_0: [0], Type.Q8_0: [0], Type.IQ4_NL: [0], Type.Q4_K: [0, 2], Type.Q6_K: [208]}


def find(module, prefix):
    (name,) = (name for name in module.kernel_names if name.startswith(prefix))
    return module[name]


def random_weights(rng, kind, rows, columns):
    """Random blocks with moderate scales, and their values by the gguf package."""
    values, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (rows * columns // values, size), np.uint8)
    for offset in SCALES_AT[kind]:
        blocks[:, offset : offset + 2] = (
            rng.uniform(0.01, 0.05, (len(blocks), 1)).astype("<f2").view(np.uint8)
        )
    return blocks, gguf.dequantize(blocks.reshape(rows, -1), kind).astype(np.float64)


def exact_activations(rng, *shape):
    """Values that q8_1 holds exactly, sums too, so that no product depends on how they were rounded."""
    steps = rng.integers(-40, 41, (*shape[:-1], shape[-1] // 32, 32))
    steps[..., 0] = 127
    return (steps / 64).astype(np.float32).reshape(shape)


def relative_error(got, expected):
    return float(np.abs(got - expected).max() / np.abs(expected).max())


def to_q8_1(device, module, x):
    rows, columns = x.shape
    y = device.zeros(rows * columns // 32 * Q8_1.itemsize, np.uint8)
    sizes = columns, columns, x.size, x.size, columns, rows, ONE
    find(module, "_Z13quantize_q8_1").launch((columns // 256, rows), 256, device.to_device(x), y, *sizes)
    return y


def quantise(device, module, rng):
    x = rng.normal(size=(3, 512)).astype(np.float32)
    got, blocks = to_q8_1(device, module, x).to_numpy().view(Q8_1), x.reshape(-1, 32).astype(np.float64)
    scale = np.abs(blocks).max(axis=1) / 127
    steps = np.abs(got["q"] - np.round(blocks / scale[:, None])).max()
    return max(steps, relative_error(got["d"], scale), relative_error(got["sum"], blocks.sum(axis=1)))


def mat_vec(kind, device, module, rng):
    rows, columns = 7, 2560
    blocks, weights = random_weights(rng, kind, rows, columns)
    x, out = exact_activations(rng, 1, columns), device.zeros(rows, np.float32)
    kernel = find(module, f"_Z13mul_mat_vec_qIL9ggml_type{kind.value}ELi1ELb0E")
    no_fusion = bytes(kernel.parameters[3].size)
    buffers = device.to_device(blocks), to_q8_1(device, module, x), NULL, no_fusion, out
    strides = len(blocks) // rows, columns // 32, rows
    kernel.launch(rows, (32, 4), *buffers, columns, ONE, *strides, ONE, 0, 0, 0, ONE, 0, 0, 0)
    return relative_error(out.to_numpy(), weights @ x[0])


def mat_mat(tile, device, module, rng):
    return run_mat_mat(tile, 512, device, module, rng)[1]


def run_mat_mat(tile, columns, device, module, rng):
    """What the launch gave, and the error."""
    rows, tokens = MAT_MAT_ROWS, tile - 3
    blocks, weights = random_weights(rng, Type.Q4_0, rows, columns)
    x, out = exact_activations(rng, tokens, columns), device.zeros((tokens, rows), np.float32)
    y = device.zeros((tokens * columns // 128 + 128) * Q8_1_FOR_MMQ.itemsize, np.uint8)
    sizes = columns, columns, x.size, x.size, columns, tokens, 1
    quantiser = find(module, "_Z17quantize_mmq_q8_1IL18mmq_q8_1_ds_layout1E")
    quantiser.launch((tokens, columns // 512), 128, device.to_device(x), NULL, y, *sizes)
    shared = 4 * tile + 128 * 76 * 4 + -(-tile * Q8_1_FOR_MMQ.itemsize // 1024) * 1024
    buffers = device.to_device(blocks), y, NULL, NULL, out, NULL
    sizes = columns, rows, tokens, columns // 32, tokens, rows, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, tokens
    kernel = find(module, f"_Z9mul_mat_qIL9ggml_type2ELi{tile}ELb0E")
    counts = kernel.launch(rows // 128, (32, 8), *buffers, *sizes, shared=shared)
    return counts, relative_error(out.to_numpy(), x @ weights.T)


def rms_norm(threads, device, module, rng):
    x = rng.normal(size=(3, 2500)).astype(np.float32)
    out = device.zeros(x.shape, np.float32)
    unused = NULL, 0, 0, 0, ONE, ONE, ONE, ONE
    sizes = x.shape[1], x.shape[1], x.size, x.size
    kernel = find(module, f"_Z12rms_norm_f32ILi{threads}ELb0ELb0E")
    kernel.launch(len(x), threads, device.to_device(x), out, *sizes, 1e-5, *unused, *unused, shared=128)
    mean_square = np.mean(x.astype(np.float64) ** 2, axis=1, keepdims=True)
    return relative_error(out.to_numpy(), x / np.sqrt(mean_square + 1e-5))


def checks() -> Iterator[tuple[str, Callable, float]]:
    """Each with the largest error allowed, relative to the largest result."""
    yield "quantize_q8_1", quantise, 2**-10  # its scales are f16
    for kind in SCALES_AT:
        yield f"mul_mat_vec_q {kind.name.lower()}", partial(mat_vec, kind), 1e-5
    for tile in (8, 64):
        yield f"mul_mat_q q4_0, {tile} columns", partial(mat_mat, tile), 1e-5
    for threads in (256, 1024):
        yield f"rms_norm, {threads} threads", partial(rms_norm, threads), 1e-5


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--device", "names", multiple=True, default=["emu:gfx1100", "emu:gfx1201", "emu:gfx942"])
def main(library, names):
    wrong = 0
    for name in names:
        with ptxlate.open_device(name) as device:
            module = device.load(library)
            for title, check, bound in checks():
                error = check(device, module, np.random.default_rng(0))
                wrong += not error <= bound
                click.echo(f"{name:12} {title:28} error {error:.1e}  {'ok' if error <= bound else 'WRONG'}")
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
