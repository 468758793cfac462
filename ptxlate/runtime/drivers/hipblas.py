"""hipBLAS, through hip-python."""

from __future__ import annotations

import ctypes

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.hip_library import Hip, library_path
from ptxlate.runtime.drivers.vendor_blas import Argument, Constant, VendorBlas, Wide, c_argument


class HipBlas(VendorBlas):
    def __init__(self, hip: Hip) -> None:
        super().__init__()
        self._library = ctypes.CDLL(library_path("hipblas"))
        try:
            from rocm.bindings import hipblas
        except ImportError:
            raise PtxlateError("BLAS on an AMD GPU needs hip-python[libraries]") from None
        self._hip = hip
        self._api = hipblas
        enumerations = (
            *(hipblas.hipblasOperation_t, hipblas.hipblasFillMode_t, hipblas.hipblasSideMode_t),
            *(hipblas.hipblasDiagType_t, hipblas.hipblasComputeType_t, hipblas.hipblasGemmAlgo_t),
            hip.api.hipDataType,
        )
        self._constants = {value.name.partition("_")[2]: value for values in enumerations for value in values}
        self._constants["COMPUTE_32F_FAST_TF32"] = self._constants["COMPUTE_32F"]  # it has no such mode

    def _create(self) -> int:
        return int(self._hip.call(self._api.hipblasCreate)[0])

    def _call(self, function: str, *arguments: Argument) -> None:
        name = f"hipblas{function}"
        # In ROCm 6 the `Ex` functions take other enumerations than the bindings pass.
        # Today's forms are there under another name, which the bindings do not know.
        if (of_rocm_6 := getattr(self._library, f"{name}_v2", None)) is not None:
            of_rocm_6.restype = lambda status: (self._api.hipblasStatus_t(status),)
            self._hip.call(of_rocm_6, *(c_argument(one, self._constants) for one in arguments))
        else:
            self._hip.call(getattr(self._api, name), *map(self._convert, arguments))

    def _convert(self, argument: Argument) -> object:
        if isinstance(argument, Constant):
            return self._constants[argument.name]
        if isinstance(argument, Wide):
            return argument.value
        return argument.tobytes() if isinstance(argument, np.generic) else argument
