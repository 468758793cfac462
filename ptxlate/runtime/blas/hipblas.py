"""hipBLAS, through hip-python."""

from __future__ import annotations

import numpy as np

from ptxlate.errors import PtxlateError
from ptxlate.runtime.blas.vendor import Argument, Constant, VendorBlas, Wide
from ptxlate.runtime.drivers.hip_library import Hip, library_path


class HipBlas(VendorBlas):
    def __init__(self, hip: Hip) -> None:
        super().__init__()
        library_path("hipblas")
        from rocm.bindings import hipblas

        # ROCm 6 gives the `Ex` functions other enumerations, and has ROCm 7's under this name.
        if hipblas.has_symbol("hipblasGemmEx_v2"):
            raise PtxlateError("this hipBLAS is ROCm 6's; hip-python's bindings need that of ROCm 7 or later")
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
        self._hip.call(getattr(self._api, f"hipblas{function}"), *map(self._convert, arguments))

    def _convert(self, argument: Argument) -> object:
        if isinstance(argument, Constant):
            return self._constants[argument.name]
        if isinstance(argument, Wide):
            return argument.value
        return argument.tobytes() if isinstance(argument, np.generic) else argument
