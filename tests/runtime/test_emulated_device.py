"""What only the emulator does: counts, host arrays in place, and 64-lane waves within everyone's reach."""

import gc
import subprocess
import sys

import numpy as np
import pytest

import ptxlate
from ptxlate.runtime import loaders
from tests.runtime.conftest import KERNELS
from tests.runtime.test_device import HEADER, RAMP, refused

# Its two warps wait for each other, so they cannot share a wave.
HANDSHAKE = HEADER + (
    ".entry k(.param .u64 out) { .reg .pred %p; .reg .b32 %t; .reg .b64 %o, %a;"
    "mov.u32 %t, %tid.x; setp.lt.u32 %p, %t, 32; @%p bar.arrive 1, 64; @!%p bar.sync 1, 64;"
    "ld.param.u64 %o, [out]; mad.wide.u32 %a, %t, 4, %o; st.global.u32 [%a], %t; ret; }"
)


class Tensor:
    """An array that is known only through DLPack, as a CPU tensor is."""

    def __init__(self, array, device=(1, 0)):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: device


@pytest.fixture
def kernels(emulator):
    return emulator.load(KERNELS)


def test_a_launch_returns_its_counts(emulator, kernels):
    one, four = (kernels["scale"].launch(grid, 32, emulator.zeros(128, np.float32), 2) for grid in (1, 4))
    assert four.total == 4 * one.total > 0


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_host_arrays_are_used_in_place(kernels, wrap):
    values = RAMP.copy()
    kernels["add"].launch(1, 32, wrap(values), wrap(values[16:]), wrap(values[32:].reshape(4, 8).T))
    assert np.array_equal(values, np.concatenate([RAMP[:32], RAMP[:32] + RAMP[16:48]]))


def test_a_host_array_is_bounded_and_lent_for_one_launch(kernels):
    values = RAMP.copy()
    with refused("outside every allocation"):
        kernels["scale"].launch(1, 33, values[:32], 2)
    with refused("outside every allocation"):
        kernels["scale"].launch(1, 1, values.ctypes.data, 2)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (RAMP.copy()[::2], "not contiguous"),
        (Tensor(RAMP.copy()[::-1]), "not contiguous"),
        (np.frombuffer(bytes(8)), "read-only"),
        (Tensor(np.frombuffer(bytes(8))), "cannot be shared through DLPack"),
        (np.array([None]), "Python objects"),
        (Tensor(RAMP, (10, 1)), "on another device: hip:1, not emu:gfx1100"),
    ],
)
def test_unfit_arrays(kernels, array, cause):
    with refused(cause):
        kernels["scale"].launch(1, 1, array, 2)


def test_buffers_and_modules_free_themselves(emulator):
    memory = emulator._driver._machine.memory
    gc.disable()
    try:
        module = emulator.load(KERNELS)
        module["report"].launch(1, 1, emulator.empty(1 << 20))
        assert 0 < memory.used < 1 << 20
        del module
        assert memory.used == 0
    finally:
        gc.enable()


def test_a_few_blocks_get_their_own_build_and_the_rest_share_one(kernels, monkeypatch):
    blocks, build = [], loaders.compiler.build_kernel
    monkeypatch.setattr(
        loaders.compiler, "build_kernel", lambda *given: blocks.append(given[2].block) or build(*given)
    )
    for threads in (1, 2, 1, 3, 4, 5, 6, 2):
        kernels["nothing"].launch(1, threads)
    assert blocks == [(1, 1, 1), (2, 1, 1), (3, 1, 1), (4, 1, 1), None]


def test_spread_warps_get_a_doubled_block():
    code = ptxlate.compile(HANDSHAKE, arch="gfx942")
    assert code.kernels["k"].warps == "spread"
    with ptxlate.open_device("emu:gfx942") as device:
        for source in (HANDSHAKE, code):
            kernel, out = device.load(source)["k"], device.zeros(128, np.uint32)
            kernel.launch(1, 64, out)
            assert out.to_numpy().tolist() == [*range(64), *[0] * 64]
        with refused(", as each warp needs a 64-lane wave of its own (a barrier"):
            device.load(code)["k"].launch(1, 1024, out)


def test_finding_the_installed_gpu_imports_no_numpy():
    script = "import sys, ptxlate.runtime as r; r.installed_arch(); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
