"""`ptxlate extract`"""

from __future__ import annotations

from pathlib import Path

import click

from ptxlate.compiler.files import mapped, write_output
from ptxlate.containers import is_container, read_container
from ptxlate.containers.fatbin import Entry
from ptxlate.errors import PtxlateError


@click.command("extract")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    default=".",
    metavar="FOLDER",
    help="Where to write. Default: this folder.",
)
def command(files: tuple[Path, ...], output: Path) -> None:
    """Write out the PTX in fatbins, objects, libraries or programs.

    Each module goes to NAME.NUMBER.ARCH.ptx, the name that ptxlate's messages use for it.
    """
    entries: dict[str, Entry] = {}
    for file in files:
        found = _entries(file)
        if not entries.keys().isdisjoint(found):
            raise PtxlateError(f"two inputs are called {file.stem}; extract them into different folders")
        entries |= found
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PtxlateError(f"cannot make the folder {output}: {error.strerror}") from None
    for name, entry in entries.items():
        write_output(output / name, entry.text(name))
        click.echo(output / name)


def _entries(file: Path) -> dict[str, Entry]:
    with mapped(file) as data:
        if not is_container(data):
            raise PtxlateError(f"{file} is not a fatbin, an ELF file or a static library")
        modules = read_container(data, str(file)).modules
    return {name: entry for module in modules for name, entry in module.versions.items()}
