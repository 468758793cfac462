"""bitsandbytes' C entry points through ctypes: with_bitsandbytes.py LIBRARY CUDA_RELEASE"""

import ctypes
import sys
from ctypes import c_float, c_longlong, c_size_t, c_void_p

import numpy as np

library = ctypes.CDLL(sys.argv[1])
library.cget_managed_ptr.restype = library.get_context.restype = c_void_p
runtime = ctypes.CDLL(f"libcudart.so.{sys.argv[2]}")
random = np.random.RandomState(1)


def managed(array):
    address = library.cget_managed_ptr(c_size_t(array.nbytes))
    copy = np.frombuffer((ctypes.c_char * array.nbytes).from_address(address), array.dtype).reshape(
        array.shape
    )
    copy[...] = array
    return copy


def call(name, *arguments):
    getattr(library, name)(*(c_void_p(a.ctypes.data) if isinstance(a, np.ndarray) else a for a in arguments))
    assert runtime.cudaDeviceSynchronize() == 0


# Block-wise quantisation to 4 bits and back, beside the library's own code for the CPU.
weights = managed(random.standard_normal((8, 128)).astype(np.float32))
scales, packed, restored = managed(np.zeros(16, "f4")), managed(np.zeros(512, "u1")), managed(0 * weights)
call("cquantize_blockwise_fp32_nf4", None, weights, scales, packed, 64, weights.size)
call("cdequantize_blockwise_fp32_nf4", None, packed, scales, restored, 64, weights.size, None)
on_cpu = np.zeros_like(weights)
call("cdequantize_blockwise_cpu_nf4_fp32", packed, scales, on_cpu, *map(c_longlong, (64, *weights.shape)))
np.testing.assert_array_equal(scales, abs(weights.reshape(16, 64)).max(1))
np.testing.assert_allclose(restored, on_cpu, rtol=1e-6)
levels = np.unique((on_cpu.reshape(16, 64) / scales[:, None]).round(5))
nearest = levels[abs((weights.reshape(16, 64) / scales[:, None])[..., None] - levels).argmin(-1)]
np.testing.assert_allclose(restored.reshape(16, 64), nearest * scales[:, None], atol=1e-4)

# Products with those weights. The library picks a kernel by the shape and the compute capability.
for count in (1, 64):
    inputs = managed(random.standard_normal((count, 128)).astype(np.float16))
    outputs = managed(np.zeros((count, 8), np.float16))
    call(
        "cgemm_4bit_fp16", inputs, packed, scales, None, None, None, outputs, None, count, 8, 128, 64, 2, None
    )
    np.testing.assert_allclose(outputs, inputs @ on_cpu.T, atol=0.05)

# LLM.int8(): rows are quantised by a kernel, and multiplied by cuBLASLt.
rows = managed(random.standard_normal((4, 32)).astype(np.float16))
quantised, largest = managed(np.zeros((4, 32), "i1")), managed(np.zeros(4, "f4"))
call("cint8_vector_quant", rows, quantised, largest, c_float(0), 4, 32, None)
np.testing.assert_array_equal(
    quantised, np.rint(rows.astype("f4") * (127 / abs(rows.astype("f4")).max(1))[:, None])
)
other, product = managed(random.randint(-127, 128, (8, 32)).astype("i1")), managed(np.zeros((4, 8), "i4"))
call(
    "cigemmlt_32", c_void_p(library.get_context()), 32, 4, 8, other, quantised, product, None, 32, 32, 8, None
)
np.testing.assert_array_equal(product, quantised.astype("i4") @ other.T)
print("the same")
