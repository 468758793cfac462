"""`ptxlate run`: launches one kernel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click
import numpy as np

from ptxlate.cases.case import file_name, is_argument, save_array
from ptxlate.cases.elements import Bits, Element
from ptxlate.cli.launching import ARGUMENT_HELP, device_option, launch_from, launch_options
from ptxlate.runtime import open_device

_SHOWN = 256  # elements of a buffer


@click.command("run", epilog=ARGUMENT_HELP)
@launch_options
@device_option
@click.option("--hex", "hexadecimal", is_flag=True, help="Print elements as their bits.")
@click.option(
    "--save",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Write every buffer to FOLDER/argN.npy, and print none.",
)
def command(device_name: str | None, hexadecimal: bool, save: Path | None, **fields: Any) -> None:
    """Launch one kernel, and print the buffers that it changed.

    FILES are PTX, CUDA C++ (.cu), binaries that hold PTX, or a .hsaco. - is standard input.
    """
    sources, launch = launch_from(**fields)
    with open_device(device_name) as device:
        kernel = launch.find_kernel(device.load(sources))
        results, counts = launch.run(device, kernel)
    executed = f": {counts.total:,} wave instructions" if counts else ""
    click.echo(f"{kernel.name} ran on {device}{executed}", err=True)
    for key, argument in launch.buffers().items():
        element, bits = argument.element, results[key]
        name = f"arg{key}" if is_argument(key) else str(key)
        if save:
            path = save / f"{file_name(name)}.npy"
            save_array(path, element.typed(bits))
            click.echo(path)
        elif np.array_equal(bits, argument.initial) and bits.any():
            click.echo(f"{name} {element.name}[{bits.size}]: unchanged")
        else:
            click.echo(f"{name} {element.name}[{bits.size}]: {_text(element, bits.ravel(), hexadecimal)}")


def _text(element: Element, bits: Bits, hexadecimal: bool) -> str:
    shown = " ".join(map(element.hexadecimal if hexadecimal else element.text, bits[:_SHOWN]))
    return shown + (" ... (--save writes them all)" if bits.size > _SHOWN else "")
