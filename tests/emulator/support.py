"""Builds kernels with LLVM's own tools and runs them on the emulator."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from ptxlate.emulator import Machine
from ptxlate.targets import find_target

FAMILIES = ["gfx1100", "gfx1201", "gfx942"]
SIBLINGS = ["gfx1030", "gfx1151", "gfx90a", "gfx950"]
KERNELS = Path(__file__).parent / "kernels"


@cache
def clang(source, arch, *flags, language="cl"):
    """A code object from OpenCL C, or from assembly."""
    options = ["-cl-std=CL2.0", "-O2", "-w", "-I", str(KERNELS)] if language == "cl" else []
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "kernel.hsaco"
        command = ["clang-22", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib", *options, *flags]
        subprocess.run([*command, "-x", language, "-", "-o", output], input=source.encode(), check=True)
        return output.read_bytes()


def clang_file(name, arch, *flags):
    return clang((KERNELS / name).read_text(), arch, *flags)


class Gpu:
    """A machine with one code object loaded. Arrays are passed by address, and changed in place."""

    def __init__(self, arch, code):
        self.machine = Machine(find_target(arch))
        self.image = self.machine.load(code)
        self.lanes = max(kernel.wave_size for kernel in self.image.code.kernels.values())

    def run(self, kernel, grid, block, *arguments, shared=0, cooperative=False):
        memory, packed, copies = self.machine.memory, b"", []
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                address = memory.allocate(argument.nbytes)
                copies.append((argument, memory.view(address, argument.nbytes).view(argument.dtype)))
                copies[-1][1][:] = argument.ravel()
                argument = np.uint64(address)
            packed += bytes(-len(packed) % argument.nbytes) + argument.tobytes()
        counts = self.machine.dispatch(
            self.image, kernel, _dim3(grid), _dim3(block), packed, shared, cooperative
        )
        for array, copy in copies:
            array[...] = copy.reshape(array.shape)
        return counts


def _dim3(extent):
    return (extent, 1, 1) if isinstance(extent, int) else extent


def assert_same(actual, expected):
    """Bit for bit, except that any NaN equals any other."""
    expected = np.asarray(expected).astype(actual.dtype)
    wrong = actual.view(f"u{actual.itemsize}") != expected.view(f"u{actual.itemsize}")
    wrong &= (actual == actual) | (expected == expected)
    assert not wrong.any(), (
        f"at {np.argwhere(wrong)[:4].tolist()}: {actual[wrong][:4]} != {expected[wrong][:4]}"
    )


def samples(dtype, count, seed):
    """Edge values, small values and random bits, shuffled."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    values = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        edges = np.array([0, 1, 0.5, 3, np.inf, info.max, info.max / 3, info.tiny, info.tiny / 8], dtype)
        edges = np.concatenate((edges, -edges, np.array([np.nan, info.smallest_subnormal], dtype)))
        values[np.isnan(values)] = np.nan
        values[: count // 3] = rng.normal(0, 10, count // 3)
    else:
        info = np.iinfo(dtype)
        edges = np.array([0, 1, 2, info.max, info.max - 1, info.min, info.max // 2 + 1], dtype)
        values[: count // 3] = rng.integers(-70, 70, count // 3).astype(dtype)
    values[-count // 4 :] = rng.choice(edges, -(-count // 4))
    return rng.permutation(values)
