"""cuBLAS, through ctypes: cuda-bindings does not wrap it."""

from __future__ import annotations

import ctypes

from cuda.pathfinder import load_nvidia_dynamic_lib

from ptxlate.blas.calls import DATA_TYPES
from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.cuda_library import Cuda
from ptxlate.runtime.drivers.vendor_blas import Argument, VendorBlas, Wide, c_argument

_CONSTANTS = {
    "OP_N": 0,
    "OP_T": 1,
    "OP_C": 2,
    "FILL_MODE_LOWER": 0,
    "FILL_MODE_UPPER": 1,
    "SIDE_LEFT": 0,
    "SIDE_RIGHT": 1,
    "DIAG_NON_UNIT": 0,
    "DIAG_UNIT": 1,
    "GEMM_DEFAULT": -1,
    "COMPUTE_16F": 64,
    "COMPUTE_32F": 68,
    "COMPUTE_64F": 70,
    "COMPUTE_32I": 72,
    "COMPUTE_32F_FAST_TF32": 77,
    **{kind.suffix: kind.number for kind in DATA_TYPES.values()},
}


class CuBlas(VendorBlas):
    def __init__(self, cuda: Cuda) -> None:
        super().__init__()
        try:
            self._library = ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)
        except (OSError, RuntimeError):
            raise PtxlateError("cuBLAS was not found; install CUDA's toolkit or nvidia-cublas") from None
        self._library.cublasGetStatusName.restype = ctypes.c_char_p
        self._cuda = cuda

    def _create(self) -> int:
        handle = ctypes.c_uint64()
        self._call("Create", Wide(ctypes.addressof(handle)))
        return handle.value

    def _call(self, function: str, *arguments: Argument) -> None:
        name = f"cublas{function}{'' if function.endswith('Ex') else '_v2'}"
        with self._cuda.current():
            status = getattr(self._library, name)(*(c_argument(one, _CONSTANTS) for one in arguments))
        if status:
            raise PtxlateError(f"{name} failed with {self._library.cublasGetStatusName(status).decode()}")
