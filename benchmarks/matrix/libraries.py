"""Kernels out of real libraries: llama.cpp's CUDA build beside its HIP build, and auto-gptq's Marlin."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gguf
import numpy as np

from benchmarks import llama
from benchmarks.matrix.subject import Subject
from benchmarks.native import bundles, measure
from benchmarks.native.measure import Array, Job, Launch
from benchmarks.native.scratch import remembered
from ptxlate.codeobject.reader import Kernel, read_code_object
from ptxlate.interface import Dim3
from ptxlate.targets import WARP_SIZE, find_target

TILE = 128  # rows and tokens, as for a prompt of 512
FLASH_ATTENTION = "18flash_attn_ext_f16ILi128ELi128ELi16ELi4ELb0E"  # heads of 128, 64 columns
FLASH_DECODING = "18flash_attn_ext_f16ILi128ELi128ELi2ELi4ELb0E"
MARLIN = "6MarlinILi256ELi4ELi16ELi4ELi4ELi8E"
_HIP_GPUS = ("gfx90a", "gfx942", "gfx1100")
_STUB_BYTES = 4096
_SHARED_BYTES = 57856
_TYPES = gguf.GGMLQuantizationType


def find(library: Path, part: str) -> str:
    def search() -> str:
        return next(name for name in measure.open_program(library).kernel_names if part in name)

    return remembered((library, part), search)


def native_code(library: Path, part: str, arch: str) -> bytes | None:
    def search() -> bytes:
        return next(code for code in bundles.code_objects(library, arch) if part.encode() in code)

    return remembered((library, part, arch), search) if arch in _HIP_GPUS else None


def twin(library: Path, part: str, arch: str) -> Kernel | None:
    """The HIP build has only a stub of some kernels for some GPUs."""
    code = native_code(library, part, arch)
    kernels = read_code_object(code).kernels.items() if code else ()
    return next(
        (kernel for name, kernel in kernels if part in name and kernel.code_bytes > _STUB_BYTES), None
    )


def translated(library: Path, part: str, block: Dim3, shared: int, arch: str) -> Kernel:
    name, big_shared = find(library, part), shared > find_target(arch).shared_bytes
    return read_code_object(measure.translate(library, name, arch, block, big_shared)).kernels[name]


def _activations(x: Array, with_sums: bool) -> Array:
    """As `quantize_mmq_q8_1` lays them out."""
    steps = (x * 64).reshape(len(x), -1, 4, 32).transpose(1, 0, 2, 3)
    blocks = np.zeros(steps.shape[:2], llama.Q8_1_FOR_MMQ)
    blocks["q"] = steps
    pairs = np.stack([np.full(steps.shape[:3], 1 / 64), steps.sum(axis=3) / 64], axis=-1).astype("<f2")
    blocks["d_sum"] = pairs if with_sums else np.float32([1 / 64]).view("<f2")
    return np.append(blocks.view(np.uint8), np.zeros(1024, np.uint8))


def _mul_mat_q(cuda: Path, hip: Path, kind: gguf.GGMLQuantizationType, arch: str, k: int) -> Job:
    rng = np.random.default_rng(0)
    blocks, weights = llama.random_weights(rng, kind, TILE, k)
    x = llama.exact_activations(rng, TILE, k)
    out = np.zeros((TILE, TILE), np.float32)
    buffers = blocks, _activations(x, kind != _TYPES.Q8_0), llama.NULL, llama.NULL, out, llama.NULL
    sizes = k, TILE, TILE, len(blocks) // TILE, TILE, TILE, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, TILE
    part = f"9mul_mat_qIL9ggml_type{kind.value}ELi{TILE}ELb0E"
    return Job(
        "mul_mat_q",
        cuda,
        find(cuda, part),
        native_code(hip, part, arch),
        Launch((1, 1, 1), (WARP_SIZE, 8, 1), _SHARED_BYTES),
        Launch((1, 1, 1), (find_target(arch).wave_size, 8, 1), _SHARED_BYTES),
        (*buffers, *np.int32(sizes)),
        {4: "float32"},
        partial(_nearly, x @ weights.T),
        find(cuda, part).replace("_Z", "_ZL", 1),
    )


def _nearly(expected: Array, buffers: measure.Buffers) -> list[str]:
    """q4_K's scales are rounded to f16 on the way."""
    error = llama.relative_error(buffers[4], expected.ravel())
    return [] if error < 1e-3 else [f"the product is wrong by {error}"]


def subjects(cuda: Path, hip: Path) -> Iterator[Subject]:
    for kind in (_TYPES.Q4_0, _TYPES.Q4_K, _TYPES.Q8_0):
        yield Subject(f"mul_mat_q {kind.name}", partial(_mul_mat_q, cuda, hip, kind), 1024)
