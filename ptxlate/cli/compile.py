"""`ptxlate compile`"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import click

from ptxlate.cli.compiling import Request, note, request_options, special_launch, summary
from ptxlate.compiler.code import link_program, merged_ir
from ptxlate.compiler.files import write_output
from ptxlate.compiler.jobs import Outcome
from ptxlate.compiler.kernels import ASSEMBLY, IR, OBJECT, Built, Product
from ptxlate.errors import PtxlateError
from ptxlate.ptx.program import OUTPUT_VARIABLE
from ptxlate.quantities import counted

_FORMS: dict[str, tuple[Product[Any], str]] = {
    "hsaco": (OBJECT, ".hsaco"),
    "ll": (IR, ".ll"),
    "asm": (ASSEMBLY, ".s"),
}
_NOTES_SHOWN = 10


@click.command("compile")
@request_options
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, allow_dash=True, readable=False),
    metavar="FILE",
    help="Where to write; - is standard output. Default: named after the first input, in this folder.",
)
@click.option(
    "--emit",
    type=click.Choice(list(_FORMS)),
    default="hsaco",
    help="A code object (the default), LLVM IR before optimisation, or assembly.",
)
@click.option("--keep-going", is_flag=True, help="Write the kernels that compile, and list the others.")
def command(output: Path | None, emit: str, keep_going: bool, **given: Any) -> None:
    """Compile PTX to an AMD code object.

    FILES are .ptx files, fatbins, objects, libraries or programs, which are linked together.
    """
    request = Request(**given)
    product, suffix = _FORMS[emit]
    output = output or Path(request.files[0].stem + suffix)
    if os.path.isfile(output) and any(
        os.path.exists(file) and output.samefile(file) for file in request.files
    ):
        raise PtxlateError(f"the output would overwrite the input {output}")
    outcome = request.make(product, "Compiling", keep_going)
    data = b""
    if outcome.made and emit == "hsaco":
        data = link_program(request.program, outcome, whole=not request.patterns, keep_going=keep_going)
        _explain(outcome)
    elif outcome.made:
        texts = list(outcome.made.values())
        data = (merged_ir(texts) if emit == "ll" else "\n".join(texts)).encode()
    for symbol, error in outcome.failed.items():
        click.echo(f"skipped {symbol}: {summary(error)}", err=True)
    if not data:
        raise PtxlateError("no kernel compiled, so nothing was written")
    if str(output) == "-":
        click.echo(data, nl=False)
    else:
        write_output(output, data)
    if outcome.failed:
        note(f"wrote {len(outcome.made)} of {counted(len(request.symbols), 'kernel')} to {output}")


def _explain(outcome: Outcome[Built]) -> None:
    """Say which kernels a HIP program cannot just launch by their CUDA name and block."""
    launches = [
        f"{symbol} needs a special launch, with one warp to a wave: {launch}"
        for symbol, built in outcome.made.items()
        if (launch := special_launch(built.info))
    ]
    renamed = [
        f"{symbol.partition('.')[0]} is also the name of a different kernel, so this one is {symbol}"
        for symbol in outcome.made
        if "." in symbol
    ]
    if any(v.symbol == OUTPUT_VARIABLE for built in outcome.made.values() for v in built.variables):
        note("the text of device printf and assert shows only when ptxlate's runtime launches the kernel")
    for notes in (launches, renamed):
        for text in notes[:_NOTES_SHOWN]:
            note(text)
        if len(notes) > _NOTES_SHOWN:
            note(f"the same goes for {len(notes) - _NOTES_SHOWN} more; `ptxlate inspect` shows them all")
