"""Running a program on an NVIDIA GPU, at a chosen level of the driver's optimiser."""

import numpy as np
from cuda.bindings import driver

from tests.random_warps.steps import RESULT_WORDS


def _checked(status, value=None):
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(status)
    return value


class Gpu:
    def __init__(self):
        _checked(*driver.cuInit(0))
        _checked(*driver.cuCtxSetCurrent(_checked(*driver.cuDevicePrimaryCtxRetain(0))))
        self._results = _checked(*driver.cuMemAlloc(4 * RESULT_WORDS))

    def load(self, program, level):
        option = driver.CUjit_option.CU_JIT_OPTIMIZATION_LEVEL
        module = _checked(*driver.cuModuleLoadDataEx(program.source.encode() + b"\0", 1, [option], [level]))
        return _checked(*driver.cuModuleGetFunction(module, b"test"))

    def run(self, kernel, block):
        argument, results = np.array([int(self._results)], np.uint64), np.zeros(RESULT_WORDS, np.uint32)
        arguments = np.array([argument.ctypes.data], np.uint64)
        _checked(*driver.cuMemsetD8(self._results, 0, results.nbytes))
        _checked(*driver.cuLaunchKernel(kernel, 1, 1, 1, *block, 0, 0, arguments.ctypes.data, 0))
        _checked(*driver.cuMemcpyDtoH(results.ctypes.data, self._results, results.nbytes))
        return results.tobytes()
