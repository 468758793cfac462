"""A stand-in for hipBLAS, which computes with NumPy in the mock GPU's memory, in the order of its stream.

The numbers of the enumerations are those of hipBLAS's header.
"""

import ctypes
import itertools
import os
import traceback
from functools import partialmethod
from types import SimpleNamespace

import numpy as np

from ptxlate.blas.calls import DATA_TYPES, GEMM_TYPES, Gemm, Matrix, Syrk, Trsm
from ptxlate.blas.reference import NumpyBlas
from tests.mock_driver.gpu import gpu

OPERATIONS = {111: "N", 112: "T", 113: "C"}
TRIANGLES, DIAGONALS, SIDES = {121: "U", 122: "L"}, {131: "N", 132: "U"}, {141: "L", 142: "R"}
TYPES = {0: "f32", 1: "f64", 2: "f16", 3: "s8", 4: "c32", 5: "c64", 10: "s32", 14: "bf16"}
COMPUTE_TYPES = {0: "f16", 2: "f32", 7: "f64", 9: "s32"}
GEMM_DEFAULT = 160


def scalar(address, kind):
    dtype = np.dtype(DATA_TYPES[kind].storage)
    return np.frombuffer(ctypes.string_at(address, dtype.itemsize), dtype)[0]


def matrix(address, kind, rows, columns, leading, operation="N", stride=0):
    return Matrix(address, kind, *((rows, columns) if operation == "N" else (columns, rows)), leading, stride)


class BlasCalls:
    def __init__(self):
        self.hip = ctypes.CDLL("libamdhip64.so")
        self.handles = {}
        self.numbers = itertools.count(0x1000)

    def hipblasCreate(self, call):
        handle, device = next(self.numbers), ctypes.c_int()
        assert not self.hip.hipGetDevice(ctypes.byref(device))
        self.handles[handle] = SimpleNamespace(gpu=gpu(device.value), stream=0)
        ctypes.c_void_p.from_address(call.handle).value = handle

    def hipblasDestroy(self, call):
        stream = self.handles.pop(call.handle).stream
        assert not self.hip.hipStreamSynchronize(ctypes.c_void_p(stream)), "its stream is gone"

    def hipblasSetStream(self, call):
        self.handles[call.handle].stream = call.streamId

    def submit(self, call, work):
        handle = self.handles[call.handle]
        assert not self.hip.hipStreamSynchronize(ctypes.c_void_p(handle.stream))
        with handle.gpu.lock:
            NumpyBlas(handle.gpu.memory().view).run(work, 0)

    def gemm(self, call, tables=False):
        assert call.algo == GEMM_DEFAULT
        transa, transb, compute = (
            OPERATIONS[call.transA],
            OPERATIONS[call.transB],
            COMPUTE_TYPES[call.computeType],
        )
        strides = [getattr(call, f"stride{name}", 0) for name in "ABC"]
        a = matrix(call.A, TYPES[call.aType], call.m, call.k, call.lda, transa, strides[0])
        b = matrix(call.B, TYPES[call.bType], call.k, call.n, call.ldb, transb, strides[1])
        c = matrix(call.C, TYPES[call.cType], call.m, call.n, call.ldc, "N", strides[2])
        alpha, beta = (scalar(at, GEMM_TYPES[a.type, c.type, compute]) for at in (call.alpha, call.beta))
        batch = getattr(call, "batchCount", 1)
        self.submit(call, Gemm(transa, transb, alpha, a, b, beta, c, compute, batch, tables))

    def syrk(self, kind, call):
        trans, alpha, beta = OPERATIONS[call.transA], scalar(call.alpha, kind), scalar(call.beta, kind)
        a = matrix(call.AP, kind, call.n, call.k, call.lda, trans)
        c = matrix(call.CP, kind, call.n, call.n, call.ldc)
        self.submit(call, Syrk(TRIANGLES[call.uplo], trans, alpha, a, beta, c))

    def trsm(self, kind, call):
        form = SIDES[call.side], TRIANGLES[call.uplo], OPERATIONS[call.transA], DIAGONALS[call.diag]
        order = call.m if form[0] == "L" else call.n
        a, b = matrix(call.AP, kind, order, order, call.lda), matrix(call.BP, kind, call.m, call.n, call.ldb)
        self.submit(call, Trsm(*form, scalar(call.alpha, kind), a, b))

    hipblasGemmEx = hipblasGemmStridedBatchedEx = gemm
    hipblasGemmBatchedEx = partialmethod(gemm, tables=True)
    hipblasSsyrk, hipblasDsyrk = partialmethod(syrk, "f32"), partialmethod(syrk, "f64")
    hipblasStrsm, hipblasDtrsm = partialmethod(trsm, "f32"), partialmethod(trsm, "f64")


CALLS = BlasCalls()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int64))
def _serve(function, names, values):
    call = SimpleNamespace(**{name.strip(): values[i] for i, name in enumerate(names.decode().split(","))})
    try:
        getattr(CALLS, function.decode().removesuffix("_v2"))(call)
    except BaseException:  # ctypes would swallow it, and report success
        traceback.print_exc()
        os.abort()
    return 0


_LIBRARY = ctypes.CDLL("libhipblas.so")
ctypes.c_void_p.in_dll(_LIBRARY, "mock_hipblas").value = ctypes.cast(_serve, ctypes.c_void_p).value
