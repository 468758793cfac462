"""What the commands that compile have in common."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import click

from ptxlate.compiler.code import chosen_kernels, installed_arch, options_for
from ptxlate.compiler.jobs import Outcome, Schedule, make_all
from ptxlate.compiler.kernels import Product, T
from ptxlate.compiler.program import Program, open_program
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import KernelInfo, Options
from ptxlate.quantities import counted
from ptxlate.targets import DEFAULT_ARCH, MAX_BLOCK_THREADS

_Command = TypeVar("_Command", bound=Callable[..., None])

_OPTIONS = (
    click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)),
    click.option(
        "--arch", metavar="GPU", help=f"The AMD GPU. Default: the installed one, else {DEFAULT_ARCH}."
    ),
    click.option(
        "--kernel",
        "-k",
        "patterns",
        metavar="GLOB",
        multiple=True,
        help="Only kernels whose mangled or demangled name matches. May be repeated.",
    ),
    click.option(
        "--max-threads",
        type=click.IntRange(1, MAX_BLOCK_THREADS),
        metavar="N",
        help="Promise that no launch has a larger block, which lets kernels use more registers.",
    ),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Processes to use. Default: one a core."
    ),
)


@dataclass(frozen=True)
class Request:
    """The values of `request_options`."""

    files: Sequence[Path]
    arch: str | None
    patterns: Sequence[str]
    max_threads: int | None
    jobs: int | None

    @cached_property
    def options(self) -> Options:
        arch = self.arch if self.arch is not None else installed_arch()
        if arch is None:
            note(f"no AMD GPU found, so the target is {DEFAULT_ARCH}; choose another with --arch")
        return options_for(DEFAULT_ARCH if arch is None else arch, self.max_threads)

    @cached_property
    def program(self) -> Program:
        program = open_program(self.files)
        for one in program.inputs:
            if one.without_ptx:
                modules = counted(one.without_ptx, "module")
                note(f"{one.origin} has {modules} of machine code alone, whose kernels are left out")
        return program

    @cached_property
    def symbols(self) -> list[str]:
        return chosen_kernels(self.program, self.patterns or None)

    def make(self, product: Product[T], label: str, keep_going: bool) -> Outcome[T]:
        options, symbols = self.options, self.symbols
        hidden = len(symbols) == 1 or not sys.stderr.isatty()
        with click.progressbar(
            length=len(symbols), label=label, file=sys.stderr, hidden=hidden, show_pos=True
        ) as bar:
            schedule = Schedule(self.jobs, keep_going, lambda: bar.update(1))
            return make_all(product, self.program, symbols, options, schedule)


def request_options(command: _Command) -> _Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def note(text: str) -> None:
    click.echo(f"note: {text}", err=True)


def summary(error: PtxlateError) -> str:
    """The place and the cause, on one line."""
    return " ".join((error.summary if isinstance(error, SourceError) else str(error)).splitlines())


def ranked_causes(failures: Mapping[str, PtxlateError]) -> list[tuple[str, int]]:
    causes = (error.cause if isinstance(error, SourceError) else str(error) for error in failures.values())
    return Counter(" ".join(cause.splitlines()) for cause in causes).most_common()


def special_launch(info: KernelInfo) -> str | None:
    """What a HIP program must do differently from a CUDA one, if anything."""
    if info.warps != "spread":
        return None
    return f"double the block's x, for at most {info.max_threads} CUDA threads (ptxlate's runtime does)"
