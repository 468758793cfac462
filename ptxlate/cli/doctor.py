"""`ptxlate doctor`: reports on the machine, and tries a few kernels."""

from __future__ import annotations

from pathlib import Path

import click

import ptxlate.cases
from ptxlate.cases.reader import find_cases
from ptxlate.cli.launching import device_option
from ptxlate.cli.test import run_cases
from ptxlate.runtime.diagnosis import diagnose

_SELF_TEST = Path(ptxlate.cases.__file__).with_name("self_test")


@click.command("doctor")
@device_option
def command(device_name: str | None) -> None:
    """Report on the GPU, ROCm and permissions, and run a self-test.

    Only a failed self-test makes the exit status 1.
    """
    for subject, found, fix in diagnose():
        click.echo(f"{subject:13}{found}")
        if fix:
            click.echo(f"{'':13}to fix: {fix}")
    click.echo("\nself-test, against results recorded on an NVIDIA GPU:")
    run_cases({file: file.stem for file in find_cases(_SELF_TEST)}, device_name)
