"""Look for miscompiles: run random programs on the emulator, and compare with an independent oracle."""

import os
import sys
from importlib import import_module

import click

from tests.fuzz.batch import failures


@click.command(help=__doc__)
@click.argument("kind", type=click.Choice(["chains", "flows", "cuda"]))
@click.option("--first", default=0, help="The first seed, as when going on from an earlier run.")
@click.option("--count", default=1000)
@click.option("--arch", "arches", multiple=True, default=("gfx1100", "gfx1201", "gfx942"))
@click.option("--shrink/--no-shrink", default=True)
def main(kind, first, count, arches, shrink):
    os.environ["PTXLATE_CACHE_SIZE"] = "0"
    fuzzer = import_module(f"tests.fuzz.{kind}")
    failed = 0
    for start in range(first, first + count, fuzzer.BATCH):
        seeds = range(start, min(start + fuzzer.BATCH, first + count))
        for report in failures(fuzzer, seeds, arches, shrink):
            failed += 1
            click.echo(report)
        click.echo(f"{failed} failures below seed {seeds.stop}", err=True)
    click.echo(f"{kind} {first} to {first + count - 1} on {', '.join(arches)}: {failed} failures")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
