"""Calling kernels as in CuPy, and what a fault or a wrong argument says."""

import ctypes
import re
import warnings

import numpy as np
import pytest

import ptxlate
from tests.toolchain.samples import module as ptx

AXPY = ptx("""
.entry _Z4axpy4Viewf(.param .align 8 .b8 view[16], .param .b32 factor) {
    .reg .b64 %rd<2>; .reg .b32 %r; .reg .f32 %f<2>;
    ld.param.u64 %rd0, [view]; ld.param.u32 %r, [view+8]; ld.param.f32 %f1, [factor];
    mad.wide.u32 %rd0, %r, 4, %rd0;
    ld.f32 %f0, [%rd0]; mul.f32 %f0, %f0, %f1; st.f32 [%rd0], %f0;
}""")
FAULTY = ptx("""
.func (.reg .b32 y) fetch(.reg .b64 p) {
    .loc 2 7 3
    ld.global.u32 y, [p];
}
.entry k(.param .u64 from, .param .u64 to) {
    .reg .b64 %rd<2>; .reg .b32 %r; .reg .pred %p;
    .loc 1 20 1
    ld.param.u64 %rd0, [from];
    ld.param.u64 %rd1, [to];
    call (%r), fetch, (%rd0);
    setp.ge.u32 %p, %r, 2;
    @%p bra out;
    cases: .branchtargets store, out;
    brx.idx %r, cases;
store:
    .loc 1 21 5
    atom.global.add.u32 %r, [%rd1], 1;
out:
    ret;
}
.file 1 "/src/k.cu"
.file 2 "/src" "fetch.h"
""")


class View(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("index", ctypes.c_int))


def test_calling_with_a_tuple_ctypes_values_and_a_slice(device):
    kernel, x = device.load(AXPY)["axpy"], device.to_device(np.float32([[1, 2], [3, 4]]))
    kernel((1,), (1,), (View(x[1].address, 1), ctypes.c_float(2.5)), shared_mem=0)
    assert x.to_numpy().tolist() == [[1, 2], [3, 10]]
    with pytest.raises(ptxlate.PtxlateError, match="go in a tuple"):
        kernel(1, 1, x)
    with pytest.raises(
        ptxlate.PtxlateError, match=r"factor \(float\)\): expected 4 bytes, but this c_double has 8"
    ):
        kernel(1, 1, (View(), ctypes.c_double(1)))


@pytest.mark.parametrize(
    "key",
    [1, -1, np.int64(2), np.s_[1:], np.s_[2, 1:3], np.s_[1, 2, 3], np.s_[3:1], np.s_[1:2, 1:], ..., None],
    ids=str,
)
def test_slices_are_numpy_s(device, key):
    array = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    np.testing.assert_array_equal(device.to_device(array)[key].to_numpy(), array[key], strict=True)


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        (np.s_[::2], "gaps"),
        (np.s_[:, 1], "gaps"),
        (np.s_[::-1], "reversed"),
        (3, "out of bounds"),
        ([0], "numbers and slices"),
        (True, "numbers and slices"),
    ],
    ids=str,
)
def test_slices_that_are_no_address_are_refused(emulator, key, cause):
    with pytest.raises(ptxlate.PtxlateError, match=cause):
        emulator.zeros((3, 4))[key]


def test_an_integer_for_a_float_is_warned_of(device, module):
    x = device.to_device(np.float32([3]))
    with pytest.warns(RuntimeWarning, match=r"argument 1 of .*int32\(2\) is passed as bits") as caught:
        module["scale"](1, 1, (x, np.int32(2)))
    assert caught[0].filename == __file__
    with pytest.warns(RuntimeWarning, match=r"\(float\)\): 2 is passed as bits"):  # only its C++ name tells
        device.load(AXPY)["axpy"].launch(1, 1, View(x.address, 0), 2)
    with warnings.catch_warnings(action="error"):
        module["scale"].launch(1, 1, x, 2)


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_a_fault_names_its_ptx_and_cuda_lines(arch):
    with ptxlate.open_device(f"emu:{arch}") as device:
        kernel, good = device.load(FAULTY)["k"], device.zeros(1, np.uint32)
        for arguments, lines in (
            ((8, good), "from <source>:7: ld.global.u32 y, [p];\n  from /src/fetch.h:7"),
            ((good, 8), "from <source>:21: atom.global.add.u32 %r, [%rd1], 1;\n  from /src/k.cu:21"),
        ):
            with pytest.raises(
                ptxlate.PtxlateError, match=f"outside every allocation(?s:.*){re.escape(lines)}$"
            ):
                kernel.launch(1, 1, *arguments)
