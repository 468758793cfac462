"""Checks two kernels that ask for more than 64 KiB of shared memory against NumPy.

LLAMA is llama.cpp's libggml-cuda.so (build 7880), and MARLIN auto-gptq 0.7.1's autogptq_marlin_cuda*.so.
"""

import struct
import sys
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

import ptxlate

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
BOUND = 2e-3  # of the error, relative to the largest result: both kernels round to f16 on the way


class Problem(NamedTuple):
    """A launch as the library's host code makes it."""

    prefix: str  # of the kernel's name
    grid: int
    block: tuple[int, int]
    shared: int
    arguments: tuple
    result: int  # its place among the arguments
    expected: np.ndarray


def _divisor(number):
    """ggml's form of one: multiplier, shift, value."""
    shift = (number - 1).bit_length()
    return struct.pack("<3I", (1 << 32) * ((1 << shift) - number) // number + 1, shift, number)


def flash_attention(context=512, tokens=2, heads=8):
    """Decoding with heads of 128, four to a group. With a block for each group, no second kernel follows."""
    rng, size, groups = np.random.default_rng(0), 128, heads // 4
    q = rng.normal(size=(heads, tokens, size)).astype(np.float16).astype(np.float32)
    k, v = rng.normal(size=(2, groups, context, size)).astype(np.float16)
    mask = np.where(np.arange(context) <= context - 9 + np.arange(tokens)[:, None], 0, -np.inf).astype(
        np.float16
    )
    scores = q.astype(float) @ k.repeat(4, 0).transpose(0, 2, 1) * size**-0.5 + mask
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = (weights @ v.repeat(4, 0) / weights.sum(-1, keepdims=True)).transpose(1, 0, 2)

    def strides(array):
        return *array.strides[1::-1], array.nbytes

    out, partial_sums = np.zeros(expected.shape, np.float32), np.zeros(1 << 16, np.float32)
    arguments = (
        *(q, k, v, mask, None, None, out, partial_sums, size**-0.5, 0.0, 1.0, 1.0, heads, 0.0),
        *(size, _divisor(tokens), heads, 1, *strides(q), size, context, groups, 1, *strides(k), *strides(v)),
        *(tokens, 1, 1, mask.strides[0], mask.nbytes, mask.nbytes),
    )
    prefix = "_Z18flash_attn_ext_f16ILi128ELi128ELi2ELi4ELb0E"
    return Problem(prefix, groups, (32, 4), 70176, arguments, 6, expected)


def _as_fragments(weights):
    """Marlin's layout: a lane's word holds its eight values of the two B fragments of a 16 x 16 tile."""
    k, n = weights.shape
    # A row is (tile, half, pair, odd), and a column is (group of four tiles, tile, fragment, column).
    parts = weights.reshape(k // 16, 2, 4, 2, n // 64, 4, 2, 8).transpose(0, 4, 7, 2, 5, 3, 6, 1)
    nibbles = parts.reshape(-1, 8).astype(np.uint32)
    return (nibbles << np.arange(0, 32, 4, np.uint32)).sum(1, np.uint32)


def marlin(k=1024, m=61, n=512, blocks=3):
    """f16 times 4-bit weights in groups of 128. The blocks share columns, so they reduce under locks."""
    rng = np.random.default_rng(0)
    a, weights = rng.normal(size=(m, k)).astype(np.float16), rng.integers(0, 16, (k, n))
    scales = rng.uniform(0.01, 0.05, (k // 128, n)).astype(np.float16)
    expected = a.astype(float) @ ((weights - 8) * scales.repeat(128, 0).astype(float))
    shuffled = scales.reshape(-1, 8, 8).transpose(0, 2, 1).copy()
    out, locks = np.zeros((m, n), np.float16), np.zeros(n // 128 * 16, np.int32)
    arguments = a, _as_fragments(weights), out, shuffled, m, n, k, locks
    return Problem(
        "_Z6MarlinILi256ELi4ELi16ELi4ELi4ELi8E", blocks, (256, 1), 96 << 10, arguments, 2, expected
    )


def solve(device, library, problem):
    """What the launch gave, and the error."""
    module = device.load(library)
    (name,) = (name for name in module.kernel_names if name.startswith(problem.prefix))
    given = [device.to_device(one) if isinstance(one, np.ndarray) else one for one in problem.arguments]
    counts = module[name].launch(problem.grid, problem.block, *given, shared=problem.shared)
    error = np.abs(given[problem.result].to_numpy() - problem.expected).max()
    return counts, float(error / np.abs(problem.expected).max())


@click.command(help=__doc__)
@click.argument("llama", type=FILE)
@click.argument("marlin_library", metavar="MARLIN", type=FILE)
@click.option("--device", "names", multiple=True, default=["emu:gfx1100", "emu:gfx1201", "emu:gfx942"])
def main(llama, marlin_library, names):
    wrong = 0
    for name in names:
        with ptxlate.open_device(name) as device:
            for library, make in ((llama, flash_attention), (marlin_library, marlin)):
                error = solve(device, library, make())[1]
                wrong += not error <= BOUND
                click.echo(
                    f"{name:12} {make.__name__:16} error {error:.1e}  {'ok' if error <= BOUND else 'WRONG'}"
                )
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
