"""`ptxlate record`: turns a launch on an NVIDIA GPU into a test case."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from ptxlate.cases.case import Tolerance
from ptxlate.cases.record import record
from ptxlate.cli.launching import ARGUMENT_HELP, device_option, launch_from, launch_options
from ptxlate.runtime import open_device


@click.command("record", epilog=ARGUMENT_HELP)
@launch_options
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="NAME.toml",
    help="The case to write. Its PTX and large buffers go beside it.",
)
@click.option("--ulp", type=click.IntRange(0), default=0, metavar="N", help="Let floats differ by N ulps.")
@click.option("--rtol", type=click.FloatRange(0), default=0.0, metavar="X", help="Or by this share.")
@click.option("--atol", type=click.FloatRange(0), default=0.0, metavar="X", help="Plus this amount.")
@partial(device_option, default="cuda")
def command(
    output: Path,
    ulp: int,
    rtol: float,
    atol: float,
    device_name: str,
    **fields: Any,
) -> None:
    """Record a launch as a case for `ptxlate test`.

    The original PTX runs on an NVIDIA GPU, and what it leaves in its buffers is what the case expects.
    """
    sources, launch = launch_from(**fields)
    if output.suffix.lower() != ".toml":
        raise click.UsageError("a case's name ends in .toml")
    if not launch.buffers():
        raise click.UsageError("there is nothing to record: no argument is a buffer")
    with open_device(device_name) as device:
        changed = record(device, sources, launch, Tolerance(ulp, rtol, atol), output)
    click.echo(f"recorded {output} on {device}")
    if not changed:
        click.echo("warning: the kernel changed no buffer", err=True)
