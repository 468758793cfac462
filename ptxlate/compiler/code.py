"""Compiling a program's kernels into one code object."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import cached_property

from ptxlate.codegen.worker import borrow_worker
from ptxlate.compiler import cache
from ptxlate.compiler.jobs import Outcome, Schedule, make_all
from ptxlate.compiler.kernels import ASSEMBLY, IR, Built, link
from ptxlate.compiler.program import Program
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo, Options, Variable
from ptxlate.quantities import counted, whole_number
from ptxlate.targets import MAX_BLOCK_THREADS, find_target


class Code:
    """Compiled kernels."""

    data: bytes
    """The code object: what a .hsaco file holds."""
    arch: str
    kernels: Mapping[str, KernelInfo]
    failures: Mapping[str, PtxlateError]
    """With `keep_going`, the kernels and variables that were left out."""

    def __init__(
        self, program: Program, options: Options, outcome: Outcome[Built], data: bytes, jobs: int | None
    ) -> None:
        self.data = data
        self.arch = options.target.name
        self.kernels = {symbol: built.info for symbol, built in outcome.made.items()}
        self.failures = outcome.failed
        self._request = (program, list(self.kernels), options, Schedule(jobs))

    @cached_property
    def ir(self) -> str:
        """The LLVM IR before optimisation, as one module."""
        return merged_ir(list(make_all(IR, *self._request).made.values()))

    @cached_property
    def assembly(self) -> str:
        """LLVM's assembly listing of each kernel, one after another."""
        return "\n".join(make_all(ASSEMBLY, *self._request).made.values())

    def __repr__(self) -> str:
        return (
            f"<ptxlate.Code for {self.arch}: {counted(len(self.kernels), 'kernel')}, {len(self.data)} bytes>"
        )


def options_for(arch: str, max_threads: int | None) -> Options:
    if max_threads is not None:
        max_threads = whole_number("max_threads", max_threads, 1, MAX_BLOCK_THREADS)
    return Options(find_target(arch), max_threads)


def chosen_kernels(program: Program, patterns: Sequence[str] | None) -> list[str]:
    symbols = program.select(patterns)
    if not symbols:
        raise PtxlateError(
            f"{program.origin} has no kernels" if patterns is None else "no kernels were chosen"
        )
    return symbols


def link_program(program: Program, outcome: Outcome[Built], *, whole: bool, keep_going: bool) -> bytes:
    """A whole program also gets the variables that no kernel uses, since a host may ask for them.

    With `keep_going`, those that cannot be read join `outcome.failed`.
    """
    builts = outcome.made.values()
    used = {variable.symbol for built in builts for variable in built.variables}
    unused = [symbol for symbol in program.variable_symbols() if symbol not in used] if whole else []
    others: list[Variable] = []
    with borrow_worker() as worker:
        # After parallel jobs the parser is ready in the workers, and would take long to load here.
        parsing_worker = None if "ptxlate.pipeline" in sys.modules else worker
        for symbol in unused:
            try:
                others += program.variable_and_targets(symbol, parsing_worker)
            except PtxlateError as error:
                if not keep_going:
                    raise
                outcome.failed[symbol] = error
    return link(builts, variables=others)


def merged_ir(modules: Sequence[str]) -> str:
    def merge() -> object:
        with borrow_worker() as worker:
            return worker.call("ptxlate.codegen.llvm:merge", modules)

    return modules[0] if len(modules) == 1 else str(cache.cached(cache.key_of("merged", modules), merge))
