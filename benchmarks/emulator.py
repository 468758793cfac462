"""The emulator's speed, in CPU time. docs/emulator.md has the method."""

from __future__ import annotations

import resource
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import ptxlate
from ptxlate.emulator import Counts

_PTX = Path(__file__).parent.parent / "examples" / "q4_0_matvec.ptx"
_Q4_0 = np.dtype([("scale", np.float16), ("nibbles", np.uint8, 16)])
_ROWS_PER_BLOCK = 4
_REPEATS = 3


def _best_time(launch: Callable[[], Counts]) -> tuple[float, Counts]:
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        counts = launch()
        times.append(time.process_time() - start)
    return min(times), counts


def _product(row: np.ndarray, x: np.ndarray) -> float:
    nibbles = np.concatenate([row["nibbles"] & 15, row["nibbles"] >> 4], axis=-1)
    return float((row["scale"][:, None] * (nibbles - 8.0)).ravel() @ x)


def _measure(arch: str, rows: int, columns: int) -> tuple[float, Counts]:
    random = np.random.default_rng(0)
    weights = np.empty((rows, columns // 32), _Q4_0)
    weights["scale"] = random.uniform(-0.1, 0.1, weights.shape)
    weights["nibbles"] = random.integers(0, 256, weights["nibbles"].shape, np.uint8)
    x = random.standard_normal(columns, np.float32)
    with ptxlate.open_device(f"emu:{arch}") as device:
        kernel, y = device.load(_PTX)["q4_0_matvec"], device.empty(rows, np.float32)
        per_block = min(rows, _ROWS_PER_BLOCK)
        arguments = device.to_device(weights), device.to_device(x), y, rows, columns
        result = _best_time(lambda: kernel.launch(-(-rows // per_block), (32, per_block), *arguments))
        if not np.allclose(y.to_numpy(), [_product(row, x) for row in weights], atol=1e-3):
            raise click.ClickException("the product disagrees with NumPy")
    return result


@click.command()
@click.option("--arch", "arches", multiple=True, default=("gfx1100", "gfx1201", "gfx942"))
@click.option("--size", default=4096, help="Rows and columns; a multiple of 32.")
def main(arches: tuple[str, ...], size: int) -> None:
    """Runs the q4_0 mat-vec on a whole matrix, on one row (a lone wave), and on 32 weights."""
    for arch in arches:
        whole, counts = _measure(arch, size, size)
        lone, lone_counts = _measure(arch, 1, size)
        least, _ = _measure(arch, 1, 32)
        click.echo(
            f"{arch}: {counts.total:,} wave-instructions in {whole:.2f} s, "
            f"{counts.total / whole / 1e6:.1f} million a second; "
            f"a lone wave {lone / lone_counts.total * 1e6:.1f} us an instruction; "
            f"the smallest launch {least * 1e3:.1f} ms"
        )
    click.echo(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB")


if __name__ == "__main__":
    main()
