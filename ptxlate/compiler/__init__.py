"""Drives the compiler: opening programs, caching, parallel jobs and linking."""

from ptxlate.compiler.code import Code
from ptxlate.compiler.kernels import Built, build_kernel, check_kernel, link
from ptxlate.compiler.program import Program, open_program
from ptxlate.compiler.sources import Source

__all__ = [
    "Built",
    "Code",
    "Program",
    "Source",
    "build_kernel",
    "check_kernel",
    "link",
    "open_program",
]
