"""The files that commands take, with the options for those that are CUDA C++."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import click

from ptxlate.compiler.nvcc import Nvcc
from ptxlate.compiler.sources import Named, through_nvcc
from ptxlate.limits import MAX_MODULE_BYTES

Command = TypeVar("Command", bound=Callable[..., Any])

STANDARD_INPUT = Path("-")


def input_options(command: Command) -> Command:
    """Adds the arguments of `read_inputs`."""
    for option in (
        click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]", help="A macro for .cu files."),
        click.option("-I", "include_dirs", multiple=True, metavar="FOLDER", help="Headers for .cu files."),
        click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)),
    ):
        command = option(command)
    return command


def read_inputs(
    files: Sequence[Path], include_dirs: Sequence[str], defines: Sequence[str]
) -> list[Path | Named]:
    """Standard input and the PTX of .cu files can be had only once, so they are held."""
    sources = [
        Named("stdin", sys.stdin.buffer.read(MAX_MODULE_BYTES + 1)) if file == STANDARD_INPUT else file
        for file in files
    ]
    return cast(list[Path | Named], through_nvcc(sources, Nvcc(include_dirs, defines)))


def name_of(source: Path | Named) -> str:
    return source.origin if isinstance(source, Named) else str(source)
