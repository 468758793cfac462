"""Record random programs on an NVIDIA GPU, or check a device against a recording."""

import sys

import click
import numpy as np

import ptxlate
from tests.random_programs import results
from tests.random_programs.generator import generate

_trace = click.option("--trace", is_flag=True, help="Store every result, to find the first that is wrong.")


@click.group(help=__doc__)
def main():
    pass


@main.command(help="Print a program.")
@click.argument("seed", type=int)
@_trace
def show(seed, trace):
    click.echo(generate(seed, trace).source)


@main.command(help="Run programs and write their results to FILE, an .npz.")
@click.argument("file", type=click.Path())
@click.option("--first", default=0, help="The first seed.")
@click.option("--count", default=2000)
@click.option("--device", "device_name", default="cuda")
@_trace
def record(file, first, count, device_name, trace):
    tables = {}
    with ptxlate.open_device(device_name) as device:
        for seed in range(first, first + count):
            program = generate(seed, trace)
            # NVIDIA's compiler now and then folds or merges instructions to other results than they give.
            table = results.run(device, generate(seed, trace, isolated=True))
            if problem := results.difference(device, program, table):
                click.echo(f"{seed}: differs from its isolated form: {problem}")
            tables[results.key(seed, program)] = table
    np.savez_compressed(file, **tables)


@main.command(help="Run the programs that FILES have results for, and compare.")
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True))
@click.option("--device", "device_name", default="emu:gfx1100")
@click.option("--every", default=1, help="Only every Nth program.")
@_trace
def check(files, device_name, every, trace):
    recorded = [(key, archive) for archive in map(np.load, files) for key in archive][::every]
    failed = 0
    for key, archive in recorded:
        seed = int(key.partition("-")[0])
        program = generate(seed, trace)
        if key != results.key(seed, program):
            raise click.ClickException(f"seed {seed} was recorded from another program")
        with ptxlate.open_device(device_name) as device:
            if problem := results.difference(device, program, archive[key]):
                failed += 1
                click.echo(f"FAILED {seed}: {problem}")
    click.echo(f"{device_name}: {len(recorded) - failed} of {len(recorded)} programs agree")
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
