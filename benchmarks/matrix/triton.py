"""Jobs from Triton, built by its CUDA back end and by its AMD one, with the same tiles and four warps."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.matrix.subject import Subject
from benchmarks.native import measure
from benchmarks.native.measure import Array, Job, Launch
from benchmarks.native.scratch import remembered, stored
from ptxlate.targets import WARP_SIZE, find_target

_SOURCE = Path(__file__).with_name("kernels") / "triton_kernels.py"
_WARPS = 4
_POINTERS = {
    "float16": "fp16",
    "float32": "fp32",
    "uint16": "bf16",
    "int8": "i8",
    "uint8": "u8",
    "int32": "i32",
}


class _Built(NamedTuple):
    code: bytes  # PTX or a code object
    shared: int


def _build(kernel: str, types: Sequence[str], constants: Mapping[str, int], arch: str | None) -> _Built:
    """Pointers and integers are promised to be multiples of 16."""

    def run() -> tuple[bytes, int]:
        import triton
        from triton.backends.compiler import GPUTarget

        from benchmarks.matrix.kernels import triton_kernels

        function = getattr(triton_kernels, kernel)
        signature = dict(zip(function.arg_names, [*types, *["constexpr"] * len(constants)], strict=True))
        aligned = {(i,): [["tt.divisibility", 16]] for i, type in enumerate(types) if type != "fp32"}
        target = GPUTarget("hip", arch, find_target(arch).wave_size) if arch else GPUTarget("cuda", 80, 32)
        source = triton.compiler.ASTSource(function, signature, constants, aligned)
        built = triton.compile(source, target, {"num_warps": _WARPS})
        return built.asm["hsaco"] if arch else built.asm["ptx"].encode(), built.metadata.shared

    return _Built(*remembered((version("triton"), _SOURCE.read_text(), kernel, types, constants, arch), run))


def _job(
    kernel: str, arch: str, arguments: Sequence[Any], output: int, expected: Array, **constants: int
) -> Job:
    """One block. Triton appends two scratch pointers to a kernel's parameters; these use neither."""
    types = [
        f"*{_POINTERS[a.dtype.name]}" if isinstance(a, np.ndarray) else _POINTERS[a.dtype.name]
        for a in arguments
    ]
    ptx, native = (_build(kernel, types, constants, target) for target in (None, arch))
    return Job(
        kernel,
        stored(ptx.code, ".ptx"),
        kernel,
        native.code,
        Launch((1, 1, 1), (_WARPS * WARP_SIZE, 1, 1), ptx.shared),
        Launch((1, 1, 1), (_WARPS * find_target(arch).wave_size, 1, 1), native.shared),
        (*arguments, np.uint64(0), np.uint64(0)),
        {output: arguments[output].dtype.name},
        measure.against(output, expected.astype(arguments[output].dtype)),
    )


def _gemm(type: str, m: int, n: int, depth: int, by_columns: bool, arch: str, k: int) -> Job:
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-8, 9, shape).astype(np.float32) for shape in ((m, k), (k, n)))

    def typed(matrix: Array) -> Array:
        return (matrix.view(np.uint32) >> 16).astype(np.uint16) if type == "bfloat16" else matrix.astype(type)

    c = np.zeros((m, n), {"int8": "int32", "bfloat16": "float32"}.get(type, type))
    arguments = typed(a), typed(b.T.copy() if by_columns else b), c, *np.int32([m, n, k])
    return _job("gemm", arch, arguments, 2, a @ b, M=m, N=n, K=depth, B_BY_COLUMNS=by_columns)


def _int4_gemm(m: int, n: int, group: int, arch: str, k: int) -> Job:
    rng = np.random.default_rng(0)
    a, nibbles = rng.integers(-4, 5, (m, k)).astype(np.float16), rng.integers(0, 16, (k, n))
    scales = (rng.integers(1, 9, (k // group, n)) / 16).astype(np.float16)
    zeros = rng.integers(0, 16, scales.shape, np.uint8)
    packed = (nibbles.reshape(-1, 8, n) << 4 * np.arange(8)[:, None]).sum(axis=1).astype(np.int32)
    weights = (nibbles - zeros.repeat(group, axis=0)) * scales.repeat(group, axis=0).astype(np.float64)
    arguments = a, packed, scales, zeros, np.zeros((m, n), np.float16), *np.int32([m, n, k])
    return _job("int4_gemm", arch, arguments, 4, a @ weights, M=m, N=n, K=group)


def _softmax_of(x: Array) -> Array:
    weights: Array = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def _attention(m: int, n: int, head: int, arch: str, tokens: int) -> Job:
    q, k, v = np.random.default_rng(0).normal(size=(3, tokens, head)).astype(np.float16)
    scale = np.float32(head**-0.5)
    expected = _softmax_of(q[:m].astype(np.float64) @ k.T * scale) @ v
    arguments = q[:m], k, v, np.zeros_like(q[:m]), np.int32(tokens), scale
    return _job("attention", arch, arguments, 3, expected, M=m, N=n, HEAD=head)


def _softmax(arch: str, columns: int) -> Job:
    x = np.random.default_rng(0).normal(size=columns).astype(np.float32)
    return _job("softmax", arch, (x, np.zeros_like(x), np.int32(columns)), 1, _softmax_of(x), N=4096)


def _rms_norm(arch: str, columns: int) -> Job:
    x, gain = np.random.default_rng(0).normal(size=(2, columns)).astype(np.float16)
    expected = x / np.sqrt(np.mean(x.astype(np.float64) ** 2) + 1e-5) * gain
    return _job("rms_norm", arch, (x, gain, np.zeros_like(x), np.int32(columns)), 2, expected, N=4096)


def _mat_vec(arch: str, k: int) -> Job:
    rng = np.random.default_rng(0)
    a, x = (rng.normal(size=shape).astype(np.float16) for shape in ((8, k), k))
    arguments = a, x, np.zeros(8, np.float32), np.int32(k)
    return _job("mat_vec", arch, arguments, 2, a.astype(np.float64) @ x, M=8, K=512)


def subjects() -> Iterator[Subject]:
    looping: dict[str, tuple[Callable[[str, int], Job], int]] = {
        "f16 GEMM 64x64x32": (partial(_gemm, "float16", 64, 64, 32, False), 1024),
        "f16 GEMM 128x128x32": (partial(_gemm, "float16", 128, 128, 32, False), 1024),
        "f16 GEMM 128x64x64, B by columns": (partial(_gemm, "float16", 128, 64, 64, True), 1024),
        "bf16 GEMM 64x128x32": (partial(_gemm, "bfloat16", 64, 128, 32, False), 1024),
        "s8 GEMM 64x64x64": (partial(_gemm, "int8", 64, 64, 64, False), 1024),
        "s8 GEMM 128x128x64": (partial(_gemm, "int8", 128, 128, 64, False), 1024),
        "s8 GEMM 128x128x64, B by columns": (partial(_gemm, "int8", 128, 128, 64, True), 1024),
        "int4 GEMM 16x64x32": (partial(_int4_gemm, 16, 64, 32), 1024),
        "int4 GEMM 64x64x64": (partial(_int4_gemm, 64, 64, 64), 1024),
        "attention 64x64, head 64": (partial(_attention, 64, 64, 64), 512),
        "attention 64x32, head 128": (partial(_attention, 64, 32, 128), 512),
        "mat-vec": (_mat_vec, 4096),
    }
    for label, (job, length) in looping.items():
        yield Subject(label, job, length)
    yield Subject("softmax", _softmax, 4000, has_loop=False)
    yield Subject("RMS norm", _rms_norm, 4000, has_loop=False)
