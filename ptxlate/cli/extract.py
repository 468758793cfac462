"""`ptxlate extract`"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from ptxlate.cli.inputs import input_options, read_inputs
from ptxlate.compiler.files import write_output
from ptxlate.compiler.sources import Named, contents_of, is_cuda_source
from ptxlate.containers import is_container, read_container
from ptxlate.errors import PtxlateError


@click.command("extract")
@input_options
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=".",
    metavar="FOLDER",
    help="Where to write. Default: this folder.",
)
def command(files: tuple[Path, ...], output: Path, **nvcc: Any) -> None:
    """Write out the PTX in fatbins, objects, libraries or programs, or that nvcc makes of .cu files.

    Each module goes to NAME.NUMBER.ARCH.ptx, the name that ptxlate's messages use for it.
    """
    entries: dict[str, Callable[[], bytes]] = {}
    for file, source in zip(files, read_inputs(files, **nvcc), strict=True):
        found = _modules(source, compiled=is_cuda_source(file))
        if not entries.keys().isdisjoint(found):
            raise PtxlateError(f"two inputs are called {file.stem}; extract them into different folders")
        entries |= found
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PtxlateError(f"cannot make the folder {output}: {error.strerror}") from None
    for name, text in entries.items():
        write_output(output / name, text())
        click.echo(output / name)


def _modules(source: Path | Named, compiled: bool) -> dict[str, Callable[[], bytes]]:
    with contents_of(source) as (origin, data):
        if compiled:
            return {Path(origin).name: lambda: data[:]}
        if not is_container(data):
            raise PtxlateError(f"{origin} is not a fatbin, an ELF file or a static library")
        modules = read_container(data, origin).modules
    return {name: partial(entry.text, name) for module in modules for name, entry in module.versions.items()}
