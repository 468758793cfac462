"""Record random warp programs on an NVIDIA GPU, or check a device against the recording."""

import os
import sys
import threading

import click

from tests.random_warps import results
from tests.random_warps.generator import generate

_PATIENCE = 4  # seconds


def _go_on_after(line, seed, end):
    """Only the end of the process stops a kernel that hangs."""
    click.echo(f"{line} hangs")
    rest = ["record", "--first", str(seed + 1), "--count", str(end - seed - 1)]
    os.execv(sys.executable, [sys.executable, "-m", __package__, *rest])


@click.group(help=__doc__)
def main():
    pass


@main.command(help="Print a program.")
@click.argument("seed", type=int)
def show(seed):
    program = generate(seed)
    click.echo(f"// block {program.block}\n{program.source}")


@main.command(help="Print a line for each program, from three runs unoptimised and three optimised.")
@click.option("--first", default=0)
@click.option("--count", default=2000)
def record(first, count):
    from tests.random_warps.nvidia import Gpu

    gpu = Gpu()
    for seed in range(first, first + count):
        program = generate(seed)
        line = f"{seed} {results.digest(program.source.encode())}"
        for level in (0, 4):
            kernel = gpu.load(program, level)
            watchdog = threading.Timer(_PATIENCE, _go_on_after, (line, seed, first + count))
            watchdog.start()
            result, *others = {results.digest(gpu.run(kernel, program.block)) for _ in range(3)}
            watchdog.cancel()
            if not line.endswith(result):
                line += f" {'varies' if others else result}"
        click.echo(line)


@main.command(help="Run the recorded programs, and compare.")
@click.option("--device", "device_name", default="emu:gfx1100")
@click.option("--first", default=0)
@click.option("--count", default=10_000)
def check(device_name, first, count):
    lines, failed = results.RECORDED.read_text().splitlines()[first : first + count], 0
    for line in lines:
        if problem := results.problem(device_name, line):
            failed += 1
            click.echo(f"FAILED {line.split()[0]}: {problem}")
    click.echo(f"{device_name}: {len(lines) - failed} of {len(lines)} programs agree")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
