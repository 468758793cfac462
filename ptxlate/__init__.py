"""Run CUDA-compiled kernels on AMD GPUs."""

from importlib import import_module
from typing import TYPE_CHECKING

from ptxlate.errors import PtxlateError, SourceError

if TYPE_CHECKING:
    from ptxlate.api import compile
    from ptxlate.compiler import Code
    from ptxlate.runtime import open_device

__all__ = ["Code", "PtxlateError", "SourceError", "compile", "open_device"]
__version__ = "0.1.0"

# Imported at first use: the compiler starts without NumPy, and a command without what it does not need.
_HOMES = {"Code": "ptxlate.compiler", "compile": "ptxlate.api", "open_device": "ptxlate.runtime"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ptxlate' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
