"""CUDA programs print under `exec` what they printed on an H200."""

import os
import sys
from functools import cache

import pytest

from ptxlate.dropin import build
from ptxlate.dropin.environment import environment
from tests import mock_driver
from tests.dropin import programs
from tests.dropin.running import Sanitized, run, under_exec

pytestmark = pytest.mark.tools

GPUS = ("gfx1100", "gfx1201", "gfx942")
# The mock's stand-in for hipBLAS has only the routines of the Python API.
WITHOUT_BLAS = [name for name in programs.NAMES if not name.startswith("blas")]


def gpu_for(name):
    return GPUS[programs.NAMES.index(name) % len(GPUS)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    return cache(lambda name: programs.build_program(name, folder))


@pytest.mark.parametrize("name", programs.NAMES)
def test_on_the_emulator(built, name):
    assert under_exec(built(name), device=f"emu:{gpu_for(name)}").stdout == programs.recording(name)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_under_a_sanitizer(built, sanitizer, tmp_path):
    libraries = Sanitized(sanitizer, tmp_path)
    for name in programs.NAMES:
        assert libraries.run(built(name), device=f"emu:{gpu_for(name)}").stdout == programs.recording(name)


def test_on_the_real_hip_runtime(built, tmp_path):
    mock = mock_driver.MockDriver(tmp_path)
    for name in WITHOUT_BLAS:
        done = under_exec(built(name), device="hip", env=mock.environment(gpu_for(name)))
        assert done.stdout == programs.recording(name), name


# It runs only the first block of each dispatch: all of them would take the emulator a day.
FIRST_BLOCKS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int hipModuleLaunchKernel(void *kernel, int blocks, int y, int z, int a, int b, int c, int shared,
                          void *stream, void *p, void *q) {
    printf("%u blocks of %u\n", blocks, a);
    __typeof__(hipModuleLaunchKernel) *next = dlsym(dlopen(EMULATED, RTLD_NOW), "hipModuleLaunchKernel");
    return next(kernel, 1, y, z, a, b, c, shared, stream, p, q);
}
"""
VAST_GRID = r"""
#include <cstdio>
__global__ void report() { if (!threadIdx.x) printf("block %u of %u\n", blockIdx.x, gridDim.x); }
int main() { return report<<<10000000, 1024>>>(), cudaDeviceSynchronize(); }
"""


def test_a_launch_of_more_than_2_to_the_32_threads_goes_in_pieces(tmp_path):
    emulated, hip = build.libraries() / build.EMULATED_HIP, tmp_path / "hip.so"
    flags = "-shared", "-fPIC", f'-DEMULATED="{emulated}"', "-Wl,--no-as-needed", emulated
    run("gcc", *flags, "-xc", "-", "-o", hip, input=FIRST_BLOCKS)
    (source := tmp_path / "vast.cu").write_text(VAST_GRID)
    settings = environment(os.environ, "emu") | {"PTXLATE_HIP": str(hip)}
    assert run(programs.nvcc(source, tmp_path / "vast"), env=settings).stdout.splitlines() == [
        *("4194303 blocks of 1024", "4194303 blocks of 1024", "1611394 blocks of 1024"),
        *(f"block {first} of 10000000" for first in (0, 4194303, 8388606)),
    ]


LARGE_HEAP = r"""
#include <cstdio>
__global__ void take(size_t bytes) {
    char *block = (char *)malloc(bytes);
    printf("%d\n", block && (*(volatile char *)(block + bytes - 1) = 1));
}
int main() {
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, 40 << 20);
    for (int i = 0; i < 2; i++) take<<<1, 1>>>(39 << 20);
    return cudaDeviceSynchronize() ?: cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 30);
}
"""


def test_the_heap_has_the_size_that_was_set_before_its_first_use(tmp_path):
    (source := tmp_path / "heap.cu").write_text(LARGE_HEAP)
    assert under_exec(programs.nvcc(source, tmp_path / "heap"), status=1).stdout == "1\n0\n"


HELLO = r"""
#include <cstdio>
__global__ void greet(int n) { printf("hello from thread %d of %d\n", threadIdx.x, n); }
extern "C" int hello() { return greet<<<1, 1>>>(1), cudaDeviceSynchronize(); }
int main() { return hello(); }
"""
GREETING = "hello from thread 0 of 1\n"


@pytest.fixture(scope="module")
def hello(tmp_path_factory):
    """The object file, from nvcc with no flags but those that a library needs."""
    folder = tmp_path_factory.mktemp("hello")
    (folder / "hello.cu").write_text(HELLO)
    run("nvcc", "-c", "-Xcompiler=-fPIC", folder / "hello.cu", "-o", folder / "hello.o")
    return folder / "hello.o"


def test_the_static_runtime_is_redirected_unless_it_is_stripped(hello, tmp_path):
    run("nvcc", hello, "-o", program := tmp_path / "a.out")
    assert under_exec(program).stdout == GREETING
    run("strip", program)
    said = under_exec("sh", "-c", '! "$0"', program).stderr
    assert "static runtime and has been stripped" in said and "-cudart shared" in said


def test_the_static_runtime_in_a_library_that_is_opened_later(hello, tmp_path):
    run("nvcc", "-shared", hello, "-o", library := tmp_path / "libhello.so")
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).hello())"
    assert under_exec(sys.executable, "-c", script, library).stdout == GREETING


RELEASE = """
int cudaRuntimeGetVersion(int *), found;
int main() { return cudaRuntimeGetVersion(&found), found / 1000; }
"""


@pytest.mark.parametrize(
    ("soname", "release"), [("libcudart.so.12", 12), ("libcudart-1a2b3c4d.so.13.0.96", 13)]
)
def test_ours_win_over_the_copy_in_a_programs_rpath(tmp_path, soname, release):
    theirs, program = tmp_path / soname, tmp_path / "program"
    (tmp_path / "versions").write_text(f"libcudart.so.{release} {{ global: *; }};")
    flags = "-shared", f"-Wl,-soname,{soname},--version-script={tmp_path}/versions"
    run(
        "gcc",
        *flags,
        "-xc",
        "-",
        "-o",
        theirs,
        input="void cudaRuntimeGetVersion(int *found) { *found = 99000; }",
    )
    run(
        "gcc",
        "-xc",
        "-",
        "-xnone",
        theirs,
        f"-Wl,--disable-new-dtags,-rpath,{tmp_path}",
        "-o",
        program,
        input=RELEASE,
    )
    run(program, status=99)
    under_exec(program, status=release)
