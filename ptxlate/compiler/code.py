"""Compiling a program's kernels into one code object."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ptxlate.codegen.worker import borrow_worker
from ptxlate.compiler import cache
from ptxlate.compiler.jobs import Outcome, Schedule, make_all
from ptxlate.compiler.kernels import ASSEMBLY, IR, OBJECT, Built, link
from ptxlate.compiler.nvcc import Folders, Macros, Nvcc
from ptxlate.compiler.program import Program, open_program
from ptxlate.compiler.sources import Source, through_nvcc
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo, Options, Variable
from ptxlate.quantities import counted, whole_number
from ptxlate.targets import DEFAULT_ARCH, MAX_BLOCK_THREADS, find_target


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


def compile(
    source: Source,
    arch: str | None = None,
    kernels: str | Iterable[str] | None = None,
    *,
    max_threads: int | None = None,
    jobs: int | None = None,
    keep_going: bool = False,
    include_dirs: Folders = (),
    defines: Macros = (),
    cooperative: bool = False,
    big_shared: bool = False,
) -> Code:
    """Compile PTX for an AMD GPU.

    `source` is PTX text, the bytes or the Path of a .ptx file, fatbin, object, library or program,
    the Path of a .cu file, or a list of those. `arch` is by default the installed GPU, or else gfx1100.
    `kernels` are names or globs, mangled or demangled; by default, all. `max_threads` promises that no
    launch has a larger block, which lets a kernel use more registers. `jobs` is by default one for each
    core. With `keep_going`, kernels that fail are left out and listed in `failures`. `include_dirs` and
    `defines` are nvcc's -I and -D. `cooperative` and `big_shared` prepare the kernels for cooperative
    launches and for more shared memory than the GPU has; both add hidden arguments.
    """
    options = options_for(arch if arch is not None else installed_arch() or DEFAULT_ARCH, max_threads)
    options = replace(options, cooperative=bool(cooperative), big_shared=bool(big_shared))
    if jobs is not None:
        jobs = whole_number("jobs", jobs, 1)
    program = open_program(through_nvcc(source, Nvcc(include_dirs, defines)))
    patterns = _patterns(kernels)
    outcome = make_all(
        OBJECT, program, chosen_kernels(program, patterns), options, Schedule(jobs, keep_going)
    )
    if not outcome.made:
        raise next(iter(outcome.failed.values()))
    data = link_program(program, outcome, whole=patterns is None, keep_going=keep_going)
    return Code(program, options, outcome, data, jobs)


def installed_arch() -> str | None:
    from ptxlate import runtime

    return runtime.installed_arch()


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


def _patterns(kernels: str | Iterable[str] | None) -> list[str] | None:
    if kernels is None:
        return None
    patterns = list(kernels) if isinstance(kernels, Iterable) and not isinstance(kernels, str) else [kernels]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise PtxlateError(f"kernels is {kernels!r}; expected a list of names")
    return patterns
