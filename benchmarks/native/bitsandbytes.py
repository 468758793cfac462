"""Jobs for bitsandbytes' kernels, with the launches that its host code makes on CUDA and on ROCm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy import float32, int32

from benchmarks.native.bundles import code_objects
from benchmarks.native.measure import Array, Buffers, Job, Launch, disagreements, open_program
from ptxlate.codeobject.reader import read_code_object
from ptxlate.targets import WARP_SIZE, find_target

CUDA_BUILD, ROCM_BUILD = "libbitsandbytes_cuda126.so", "libbitsandbytes_rocm72.so"

# fmt: off
_NF4_LEVELS = np.array([
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941, 0.7229568362236023,
    1.0,
], float32)
# fmt: on
_SIGNED_LEVELS = np.linspace(-1, 1, 256, dtype=float32) ** 3
_UNSIGNED_LEVELS = np.linspace(0, 1, 256, dtype=float32) ** 3
_FORMATS = {"8bit": 0, "FP4": 1, "NF4": 2}
_OPTIMISERS = {"Adam": 0, "momentum": 1, "RMSprop": 2, "Lion": 5}
_MANGLED = {"f16": "6__half", "f32": "f"}
_DTYPES = {"f16": "float16", "f32": "float32"}
_NULL = np.uint64(0)
_COUNT = 8192  # elements of a tensor
_GROUP = 64  # 4-bit weights that share a scale
_BETAS, _EPSILON, _DECAY, _RATE = (float32(0.9), float32(0.999)), float32(1e-8), float32(0.01), float32(0.01)
_STEP, _ZERO, _ONE, _NO = int32(10), float32(0), float32(1), np.uint8(0)


@cache
def native_kernels(package: Path, arch: str) -> dict[str, bytes]:
    """The code object of each kernel that both builds have."""
    ours = set(open_program(package / CUDA_BUILD).kernel_names)
    built = code_objects(package / ROCM_BUILD, arch)
    return {name: code for code in built for name in read_code_object(code).kernels if name in ours}


def _quantise_nf4(values: Array, group: int) -> tuple[Array, Array]:
    """The nearest levels, two to a byte with the first on top, and each group's scale."""
    groups = values.astype(float32).reshape(-1, group)
    scales = np.abs(groups).max(axis=1)
    middles = (_NF4_LEVELS[1:] + _NF4_LEVELS[:-1]) / 2
    codes = np.searchsorted(middles, groups * (1 / scales[:, None])).astype(np.uint8).ravel()
    return codes[::2] << 4 | codes[1::2], scales


def _dequantise_nf4(packed: Array, scales: Array) -> Array:
    levels = _NF4_LEVELS[np.stack([packed >> 4, packed & 15], axis=1)]
    return (levels.reshape(len(scales), -1) * scales[:, None]).ravel()


def _line(blocks: int, threads: int) -> Launch:
    return Launch((blocks, 1, 1), (threads, 1, 1))


class _Jobs:
    def __init__(self, package: Path, arch: str) -> None:
        self._library = package / CUDA_BUILD
        self._native = native_kernels(package, arch)
        self._wave = find_target(arch).wave_size
        self._random = np.random.default_rng(1)

    def _normal(self, type: str, count: int = _COUNT) -> Array:
        return self._random.standard_normal(count).astype(_DTYPES[type])

    def _positive(self, count: int) -> Array:
        return self._random.uniform(0.5, 2, count).astype(float32)

    def _bytes(self, count: int) -> Array:
        return self._random.integers(0, 256, count, np.uint8)

    def _job(
        self,
        label: str,
        prefix: str,
        launch: Launch,
        arguments: Sequence[Any],
        outputs: Sequence[int],
        expected: Sequence[Array] = (),
        on_rocm: Launch | None = None,
    ) -> Job:
        (kernel,) = (name for name in open_program(self._library).kernel_names if prefix in name)
        types = {number: arguments[number].dtype.name for number in outputs}
        reference: Buffers = dict(zip(outputs, expected, strict=False))
        check = partial(disagreements, expected=reference)
        native = self._native.get(kernel)
        return Job(label, self._library, kernel, native, launch, on_rocm or launch, arguments, types, check)

    def quantise(self, type: str, format: str, group: int) -> Job:
        values = self._normal(type)
        packed = np.zeros(_COUNT if format == "8bit" else _COUNT // 2, np.uint8)
        scales = np.zeros(_COUNT // group, float32)
        arguments = _SIGNED_LEVELS, values, scales, packed, _NULL, int32(0), int32(_COUNT)
        expected = _quantise_nf4(values, group) if format == "NF4" else ()
        label, code = f"quantise {format} {type}, groups of {group}", _FORMATS[format]
        if group <= _GROUP:  # one wave to a block, two values to a lane
            ours, theirs = (_line(_COUNT // (2 * lanes), lanes) for lanes in (WARP_SIZE, self._wave))
            prefix = f"kQuantizeBlockwiseSmallI{_MANGLED[type]}Li{group}ELi{code}E"
            return self._job(label, prefix, ours, arguments, (3, 2), expected, theirs)
        each = 4 if group >= 1024 else 2
        prefix = f"kQuantizeBlockwiseI{_MANGLED[type]}Li{group}ELi{each}ELi0ELi{code}E"
        return self._job(label, prefix, _line(_COUNT // group, group // each), arguments, (3, 2), expected)

    def dequantise(self, type: str, format: str) -> Job:
        per_byte = 1 if format == "8bit" else 2
        packed, scales = self._bytes(_COUNT // per_byte), self._positive(_COUNT // _GROUP)
        values = np.zeros(_COUNT, _DTYPES[type])
        return self._job(
            f"dequantise {format} {type}",
            f"kDequantizeBlockwiseI{_MANGLED[type]}Li512ELi64ELi8ELi{_FORMATS[format]}E",
            _line(len(packed) // 512, 64),
            (_SIGNED_LEVELS, packed, scales, values, int32(_GROUP // per_byte), int32(_COUNT)),
            (3,),
            [_dequantise_nf4(packed, scales)] if format == "NF4" else (),
        )

    def _product(self, type: str, m: int, n: int, k: int) -> tuple[Array, Array, Array, Array, Array]:
        """Activations, NF4 weights, their scales, room for the product, and the product."""
        inputs, packed, scales = (
            self._normal(type, m * k),
            self._bytes(n * k // 2),
            self._positive(n * k // _GROUP),
        )
        product = inputs.reshape(m, k).astype(float) @ _dequantise_nf4(packed, scales).reshape(n, k).T
        return inputs, packed, scales, np.zeros(m * n, _DTYPES[type]), product

    def mat_vec(self, type: str, n: int = 8, k: int = 4096) -> Job:
        inputs, packed, scales, out, product = self._product(type, 1, n, k)
        sizes = [int32(size) for size in (n, 1, k, n, k // 2, n, _GROUP)]
        ours, theirs = (_line(n * lanes // 128, 128) for lanes in (WARP_SIZE, self._wave))  # a wave to a row
        arguments = *sizes[:3], inputs, packed, scales, _NF4_LEVELS, out, *sizes[3:]
        prefix = f"kgemm_4bit_inference_naiveI{_MANGLED[type]}L"
        return self._job(f"NF4 mat-vec {type}", prefix, ours, arguments, (7,), [product], theirs)

    def _gemm(self, label: str, prefix: str, launch: Launch, type: str, m: int, n: int, k: int) -> Job:
        inputs, packed, scales, out, product = self._product(type, m, n, k)
        sizes = map(int32, (m, n, k, _GROUP, _FORMATS["NF4"]))
        arguments = inputs, packed, scales, _NULL, _NULL, _NULL, out, _NULL, *sizes
        return self._job(label, prefix, launch, arguments, (6,), [product])

    def gemm(self, type: str, m: int, n: int = 8, k: int = 4096) -> Job:
        prefix = f"gemm_4bit_simtI{_MANGLED[type]}Li{m}E"
        return self._gemm(f"NF4 GEMM {type}, M = {m}", prefix, _line(n // 4, 128), type, m, n, k)

    def gemm_on_mma(self) -> Job:
        launch = Launch((1, 2, 1), (256, 1, 1), shared=2 * (64 + 64) * (64 + 8) * 2)
        prefix = "gemm_4bit_sm80_m16n8k16I6__halfLi64ELi64ELi64E"
        return self._gemm("NF4 GEMM f16 on mma", prefix, launch, "f16", 64, 128, 256)

    def optimiser(self, type: str, name: str) -> Job:
        states = [self._normal("f32"), self._positive(_COUNT)][: 2 if name == "Adam" else 1]
        settings = *_BETAS, *(_ZERO, _ZERO) * (name == "Adam"), _EPSILON, _DECAY, _STEP, _RATE, _ONE, _NO
        if name == "RMSprop":
            states = [self._positive(_COUNT)]
        return self._job(
            f"{name} {type}, 32-bit state",
            f"21kOptimizer32bit{len(states)}StateI{_MANGLED[type]}Li{_OPTIMISERS[name]}E",
            _line(_COUNT // 4096, 1024),
            (self._normal(type), self._normal(type), *states, _NULL, _ZERO, _ZERO, *settings, int32(_COUNT)),
            range(1, 2 + len(states)),
        )

    def update_norm(self, type: str) -> Job:
        tensors = self._normal(type), self._normal(type), self._normal("f32"), self._positive(_COUNT)
        return self._job(
            f"Adam {type}, norm of the update",
            f"kPreconditionOptimizer32bit2StateI{_MANGLED[type]}Li{_OPTIMISERS['Adam']}E",
            _line(_COUNT // 4096, 512),
            (*tensors, np.zeros(1, float32), *_BETAS, _EPSILON, _DECAY, _STEP, _RATE, _ONE, int32(_COUNT)),
            (4,),
        )

    def small_optimiser(self, type: str, name: str, count: int = 2048) -> Job:
        levels = [_SIGNED_LEVELS, _UNSIGNED_LEVELS][: 2 if name == "Adam" else 1]
        states, scales = [self._bytes(count) for _ in levels], [self._positive(count // 256) for _ in levels]
        tensors = self._normal(type, count), self._normal(type, count), *states
        settings = *_BETAS, *(_ZERO, _ZERO) * (name == "Adam"), _EPSILON, _STEP, _RATE
        return self._job(
            f"{name} {type}, 8-bit state",
            f"kOptimizerStatic8bit{len(states)}StateBlockwiseI{_MANGLED[type]}Li{_OPTIMISERS[name]}E",
            _line(count // 256, 256),
            (*tensors, *settings, *levels, *scales, _DECAY, _ONE, _NO, int32(count)),
            (0, *range(2, len(tensors))),
        )

    def quantise_rows(self, rows: int = 2) -> Job:
        outputs = np.zeros(_COUNT, np.int8), np.zeros(rows, float32)
        arguments = self._normal("f16"), *outputs, _ZERO, int32(rows), int32(_COUNT // rows)
        prefix = "kInt8VectorQuantI6__halfLi1024ELi0E"
        return self._job("quantise int8 rows", prefix, _line(rows, 1024), arguments, (1, 2))

    def dequantise_product(self, rows: int = 32, columns: int = _COUNT // 32) -> Job:
        sums, out = self._random.integers(-30000, 30000, _COUNT, int32), np.zeros(_COUNT, np.float16)
        scales, sizes = (self._positive(rows), self._positive(columns)), map(int32, (rows, columns, _COUNT))
        arguments = sums, *scales, out, self._normal("f16", columns), *sizes
        return self._job(
            "dequantise int32 product", "kdequant_mm", _line(_COUNT // 2048, 512), arguments, (3,)
        )


def jobs(package: Path, arch: str) -> Iterator[Job]:
    make = _Jobs(package, arch)
    yield make.quantise("f16", "NF4", 64)
    yield make.quantise("f32", "NF4", 256)
    yield make.quantise("f16", "FP4", 1024)
    yield make.quantise("f32", "8bit", 4096)
    yield make.quantise_rows()
    yield make.dequantise("f16", "NF4")
    yield make.dequantise("f32", "FP4")
    yield make.dequantise("f32", "8bit")
    yield make.dequantise_product()
    yield make.mat_vec("f16")
    yield make.mat_vec("f32")
    yield make.gemm("f16", 1)
    yield make.gemm("f32", 4)
    yield make.gemm_on_mma()
    yield make.optimiser("f32", "Adam")
    yield make.optimiser("f16", "momentum")
    yield make.optimiser("f32", "RMSprop")
    yield make.update_norm("f16")
    yield make.small_optimiser("f16", "Adam")
    yield make.small_optimiser("f32", "Lion")
