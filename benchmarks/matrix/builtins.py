"""Jobs whose native side is written with AMD's matrix builtins, with the same tiles. Needs clang-22."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.matrix.subject import Subject
from benchmarks.native import clang
from benchmarks.native.measure import Job, Launch, against
from ptxlate.targets import WARP_SIZE, find_target
from tests.conformance.suite import CASES

KERNELS = Path(__file__).with_name("kernels")
TILE = 64  # rows and columns of C for each block of the GEMMs
HEAD = 64  # the length of a query
GEMMS = {
    "f16 GEMM": ("gemm_f16", np.float16, False),
    "f16 GEMM, B by ldmatrix.trans": ("gemm_f16_across", np.float16, True),
    "s8 GEMM": ("gemm_s8", np.int8, False),
}


def native_build(name: str, arch: str) -> bytes:
    return clang.build((KERNELS / "tiles_amd.h").read_text() + (KERNELS / name).read_text(), arch)


def launches(grid, warps: int, arch: str) -> tuple[Launch, Launch]:
    """CUDA's launch, and the native one, which has a wave for each warp."""
    sizes = WARP_SIZE, find_target(arch).wave_size
    ours, native = (Launch(grid, (warps * lanes, 1, 1)) for lanes in sizes)
    return ours, native


def gemm(label: str, arch: str, k: int) -> Job:
    kernel, type, across = GEMMS[label]
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-8, 9, shape).astype(type) for shape in ((TILE, k), (k, TILE)))
    sums = "float32" if type is np.float16 else "int32"
    expected = a.astype(sums) @ b.astype(sums)
    arguments = a, b if across else b.T.copy(), np.zeros_like(expected), np.int32(TILE), np.int32(a[0].nbytes)
    code = native_build("gemm.cu", arch)
    both = launches((1, 1, 1), 4, arch)
    return Job(label, KERNELS / "gemm.ptx", kernel, code, *both, arguments, {2: sums}, against(2, expected))


def attention(arch: str, tokens: int) -> Job:
    q, k, v = np.random.default_rng(0).normal(size=(3, tokens, HEAD)).astype(np.float16)
    scale = np.float32(HEAD**-0.5)
    weights = np.exp(q.astype(np.float64) @ k.T * scale)
    expected = (weights @ v / weights.sum(axis=1, keepdims=True)).astype(np.float16)
    return Job(
        "f16 attention",
        CASES / "workloads/tensor/attention_f16.ptx",
        "flash_attention",
        native_build("attention.hip", arch),
        *launches((tokens // 32, 1, 1), 2, arch),
        (q, k, v, np.zeros_like(q), np.int32(tokens), scale, np.int32(0)),
        {3: "float16"},
        against(3, expected),
    )


def subjects() -> Iterator[Subject]:
    for label in GEMMS:
        yield Subject(f"CUDA {label}", partial(gemm, label), 1024)
    yield Subject("CUDA f16 attention", attention, 256)
