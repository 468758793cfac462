"""A small client of the driver API, for scripts that the tests run under `exec`."""

import ctypes
from ctypes import byref, c_int, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
HEAD = ".version 8.7\n.target sm_90\n.address_size 64\n"


def made(function, *arguments):
    result = c_void_p()
    assert function(byref(result), *arguments) == 0
    return result


def start():
    assert cuda.cuInit(0) == 0
    context = made(cuda.cuDevicePrimaryCtxRetain, 0)
    assert cuda.cuCtxSetCurrent(context) == 0


def kernel(name, body):
    """PTX for a kernel that stores what `body` leaves in %x."""
    return f""".entry {name}(.param .u64 out) {{ .reg .b32 %x; .reg .b64 %p;
    {body};
    ld.param.u64 %p, [out]; st.global.u32 [%p], %x; }}\n"""


def load(*kernels):
    return made(cuda.cuModuleLoadData, (HEAD + "".join(kernels)).encode())


def launch(module, name):
    """The status, and the word that one thread stored."""
    function, word = made(cuda.cuModuleGetFunction, module, name.encode()), c_int()
    out = made(cuda.cuMemAlloc_v2, 8)
    arguments = (c_void_p * 1)(ctypes.addressof(out))
    status = cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)
    return status or cuda.cuMemcpyDtoH_v2(byref(word), out, 4), word.value
