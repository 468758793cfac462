"""The public function `compile`: the compiler, with the installed GPU as its default target."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ptxlate import runtime
from ptxlate.compiler.code import Code, chosen_kernels, link_program, options_for
from ptxlate.compiler.jobs import Schedule, make_all
from ptxlate.compiler.kernels import OBJECT
from ptxlate.compiler.nvcc import Folders, Macros, Nvcc
from ptxlate.compiler.program import open_program
from ptxlate.compiler.sources import Source, through_nvcc
from ptxlate.errors import PtxlateError
from ptxlate.quantities import whole_number
from ptxlate.targets import DEFAULT_ARCH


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
    any_launch: bool = False,
) -> Code:
    """Compile PTX for an AMD GPU.

    `source` is PTX text, the bytes or the Path of a .ptx file, fatbin, object, library or program,
    the Path of a .cu file, or a list of those. `arch` is by default the installed GPU, or else gfx1100.
    `kernels` are names or globs, mangled or demangled; by default, all. `max_threads` promises that no
    launch has a larger block, which lets a kernel use more registers. `jobs` is by default one for each
    core. With `keep_going`, kernels that fail are left out and listed in `failures`. `include_dirs` and
    `defines` are nvcc's -I and -D. `cooperative` and `big_shared` prepare the kernels for cooperative
    launches and for more shared memory than the GPU has; both add hidden arguments. `any_launch`
    lets a kernel with matrix products on CDNA ask for another block than twice CUDA's, which is faster.
    """
    options = options_for(arch if arch is not None else runtime.installed_arch() or DEFAULT_ARCH, max_threads)
    options = replace(
        options, cooperative=bool(cooperative), big_shared=bool(big_shared), any_launch=bool(any_launch)
    )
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


def _patterns(kernels: str | Iterable[str] | None) -> list[str] | None:
    if kernels is None:
        return None
    patterns = list(kernels) if isinstance(kernels, Iterable) and not isinstance(kernels, str) else [kernels]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise PtxlateError(f"kernels is {kernels!r}; expected a list of names")
    return patterns
