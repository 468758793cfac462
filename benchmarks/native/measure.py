"""Runs one job on a translated and on a native build, and counts."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ptxlate
from benchmarks.native.scratch import remembered
from ptxlate import compiler
from ptxlate.codeobject.reader import Kernel, read_code_object
from ptxlate.emulator import Counts
from ptxlate.interface import Dim3, Options
from ptxlate.targets import find_target

Array = np.ndarray[Any, Any]
Buffers = dict[int, Array]  # by argument number

# Of the largest value in a buffer. The two builds fuse, sum and approximate differently.
_TOLERANCES = {"float16": 4e-3, "float32": 1e-4, "float64": 1e-12}
_NEIGHBOURS = 0.002  # the share of quantised values that may therefore fall on the next level


class Launch(NamedTuple):
    grid: Dim3
    block: Dim3
    shared: int = 0


@dataclass(frozen=True)
class Job:
    label: str  # jobs with the same label are counted together
    source: Path
    kernel: str
    native: bytes | None  # the code object, if AMD's compiler has built this kernel
    launch: Launch
    native_launch: Launch
    arguments: Sequence[Any]
    outputs: Mapping[int, str]  # the NumPy type of each
    check: Callable[[Buffers], list[str]] | None = None  # of the translation, against an outside reference
    native_kernel: str = ""  # if its name differs


class Run(NamedTuple):
    kernel: Kernel
    counts: Counts
    buffers: Buffers


open_program = cache(compiler.open_program)


def translate(source: Path, kernel: str, arch: str, block: Dim3 | None, big_shared: bool = False) -> bytes:
    """As the runtime builds a kernel for a launch, or without `block` as `ptxlate compile` does."""
    options = Options(find_target(arch), block=block, any_launch=block is not None, big_shared=big_shared)
    return compiler.link([compiler.build_kernel(open_program(source), kernel, options)])


def run(job: Job, code: bytes, launch: Launch, arch: str) -> Run:
    name = job.native_kernel if job.native_kernel and code is job.native else job.kernel

    def execute() -> Run:
        with ptxlate.open_device(f"emu:{arch}") as device:
            values = [device.to_device(a) if isinstance(a, np.ndarray) else a for a in job.arguments]
            kernel = device.load(code)[name]
            counts = kernel.launch(launch.grid, launch.block, *values, shared=launch.shared)
            assert counts is not None
            buffers = {n: values[n].to_numpy().ravel().view(type) for n, type in job.outputs.items()}
        return Run(read_code_object(code).kernels[name], counts, buffers)

    inputs = hashlib.sha256(code)
    for argument in job.arguments:
        inputs.update(np.asarray(argument).tobytes())
    return remembered((inputs.hexdigest(), job.kernel, launch, job.outputs), execute)


def run_translated(job: Job, arch: str, ahead_of_time: bool = False) -> Run:
    code = translate(job.source, job.kernel, arch, None if ahead_of_time else job.launch.block)
    return run(job, code, job.launch, arch)


def disagreements(got: Buffers, expected: Buffers) -> list[str]:
    return [f"argument {n} differs" for n, values in expected.items() if not _close(got[n], values.ravel())]


def against(number: int, expected: Array) -> Callable[[Buffers], list[str]]:
    """A job's check of one argument."""
    return lambda buffers: disagreements(buffers, {number: expected})


def _close(got: Array, expected: Array) -> bool:
    if got.dtype.kind != "f":
        return bool(np.mean(got != expected) <= (_NEIGHBOURS if got.itemsize == 1 else 0))
    largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return bool(np.allclose(got, expected, 0, _TOLERANCES[got.dtype.name] * largest, equal_nan=True))
