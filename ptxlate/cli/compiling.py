"""What the commands that compile have in common."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import click

from ptxlate import runtime
from ptxlate.cli.inputs import Command, input_options, read_inputs
from ptxlate.compiler.code import chosen_kernels, options_for
from ptxlate.compiler.jobs import Outcome, Schedule, make_all
from ptxlate.compiler.kernels import Product, T
from ptxlate.compiler.program import Program, open_program
from ptxlate.compiler.sources import Named
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import KernelInfo, Options
from ptxlate.quantities import counted
from ptxlate.targets import DEFAULT_ARCH, MAX_BLOCK_THREADS

STUBS = {"empty": "it does nothing in this PTX", "trap": "it only traps in this PTX"}

kernel_option = click.option(
    "--kernel",
    "-k",
    "patterns",
    metavar="GLOB",
    multiple=True,
    help="Only kernels whose mangled or demangled name matches. May be repeated.",
)
_OPTIONS = (
    click.option(
        "--arch",
        "archs",
        metavar="GPU",
        multiple=True,
        help=f"The AMD GPU. May be repeated. Default: the installed one, else {DEFAULT_ARCH}.",
    ),
    kernel_option,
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
    include_dirs: Sequence[str]
    defines: Sequence[str]
    archs: Sequence[str]
    patterns: Sequence[str]
    max_threads: int | None
    jobs: int | None

    @cached_property
    def targets(self) -> list[Options]:
        archs = self.archs or list(filter(None, [runtime.installed_arch()]))
        if not archs:
            note(f"no AMD GPU found, so the target is {DEFAULT_ARCH}; choose another with --arch")
        return list(dict.fromkeys(options_for(arch, self.max_threads) for arch in archs or [DEFAULT_ARCH]))

    @cached_property
    def sources(self) -> list[Path | Named]:
        return read_inputs(self.files, self.include_dirs, self.defines)

    @cached_property
    def program(self) -> Program:
        return open_inputs(self.sources)

    @cached_property
    def symbols(self) -> list[str]:
        return chosen_kernels(self.program, self.patterns or None)

    def make(
        self,
        product: Product[T],
        program: Program,
        symbols: Sequence[str],
        options: Options,
        keep_going: bool,
    ) -> Outcome[T]:
        hidden = len(symbols) == 1 or not sys.stderr.isatty()
        label = "Compiling" if product.emitter else "Translating"
        with click.progressbar(
            length=len(symbols), label=label, file=sys.stderr, hidden=hidden, show_pos=True
        ) as bar:
            schedule = Schedule(self.jobs, keep_going, lambda: bar.update(1))
            return make_all(product, program, symbols, options, schedule)


def request_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return input_options(command)


def open_inputs(sources: Sequence[Path | Named]) -> Program:
    program = open_program(sources)
    for one in program.inputs:
        if one.without_ptx:
            modules = counted(one.without_ptx, "module")
            note(f"{one.origin} has {modules} of machine code alone, whose kernels are left out")
    return program


def note(text: str) -> None:
    click.echo(f"note: {text}", err=True)


def summary(error: PtxlateError) -> str:
    """The place and the cause, on one line."""
    return " ".join((error.summary if isinstance(error, SourceError) else str(error)).splitlines())


def special_launch(info: KernelInfo) -> str | None:
    """What a HIP program must do differently from a CUDA one, if anything."""
    steps = [f"double the block's x, for at most {info.max_threads} CUDA threads"] * (info.warps == "spread")
    if (blocks := math.prod(info.cluster)) > 1:
        steps.insert(0, f"launch each cluster of {info.cluster} as one block of (whole warps, {blocks}, 1)")
    if info.hidden:
        steps.append(f"add the hidden arguments {', '.join(argument.name for argument in info.hidden)}")
    if info.takes("overflow_pool"):
        steps.append("ask HIP for no dynamic shared memory")
    notes = [f"{'; '.join(steps)} (ptxlate's runtime does)"] * bool(steps)
    if info.syncs_grid and not info.takes("grid_workspace"):
        notes.append("grid.sync() traps unless it is compiled with --cooperative and launched so")
    return "; ".join(notes) or None
