"""Drives the compiler: opening programs, caching, parallel jobs and linking."""

from ptxlate.build.code import Code, compile
from ptxlate.build.kernels import Built, build_kernel, check_kernel, link
from ptxlate.build.program import Program, open_program
from ptxlate.build.sources import Source

__all__ = [
    "Built",
    "Code",
    "Program",
    "Source",
    "build_kernel",
    "check_kernel",
    "compile",
    "link",
    "open_program",
]
