"""`ptxlate list`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ptxlate.cli.compiling import kernel_option, open_inputs
from ptxlate.cli.inputs import input_options, name_of, read_inputs
from ptxlate.codeobject.bundle import code_objects
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler.code import chosen_kernels
from ptxlate.compiler.sources import code_object_in
from ptxlate.ptx.names import demangle, selected


@click.command("list")
@input_options
@kernel_option
def command(files: tuple[Path, ...], patterns: tuple[str, ...], **nvcc: Any) -> None:
    """List kernels without compiling them: the symbol, a tab, and the C++ name if it has one.

    FILES are code objects (.hsaco), or anything that `compile` takes.
    """
    sources = read_inputs(files, **nvcc)
    ready = [data for source in sources if (data := code_object_in(source))]
    if len(ready) == len(sources):
        names = (
            name for data in ready for one in code_objects(data) for name in read_code_object(one).kernels
        )
        symbols = selected(dict.fromkeys(names), patterns, ", ".join(map(name_of, sources)))
    else:
        symbols = chosen_kernels(open_inputs(sources), patterns or None)
    for symbol in symbols:
        readable = demangle(symbol)
        click.echo(symbol if readable == symbol else f"{symbol}\t{readable}")
