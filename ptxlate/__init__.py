"""Run CUDA-compiled kernels on AMD GPUs."""

from ptxlate.errors import PtxlateError

__all__ = ["PtxlateError"]
__version__ = "0.1.0"
