# python kernels.py
"""Triton 3.6 kernels, compiled for sm_80 into one PTX file each; no GPU is needed.

Triton appends two scratch pointers to every kernel's parameters; these kernels use neither.
"""

from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def vector_add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), column < columns)


@triton.jit
def layer_norm(x, gain, bias, out, means, columns, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    inside = column < columns
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, inside, 0).to(tl.float32)
    mean = tl.sum(row) / columns
    centred = tl.where(inside, row - mean, 0)
    normal = centred / tl.sqrt(tl.sum(centred * centred) / columns + epsilon)
    tl.store(out + at, normal * tl.load(gain + column, inside) + tl.load(bias + column, inside), inside)
    tl.store(means + tl.program_id(0), mean)


@triton.jit
def matmul(a, b, c, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for base in range(0, k, DEPTH):
        d = base + tl.arange(0, DEPTH)
        left = tl.load(a + i * k + d[None, :], (i < m) & (d[None, :] < k), 0)
        right = tl.load(b + d[:, None] * n + j, (j < n) & (d[:, None] < k), 0)
        total = tl.dot(left, right, total)
    tl.store(c + i * n + j, total.to(tl.float16), (i < m) & (j < n))


@triton.jit
def int4_matmul(
    a, packed, scales, zeros, c, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, GROUP: tl.constexpr
):
    """A word of `packed` holds eight weights along k; a weight is (nibble - zero) * scale."""
    i = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
    j = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for group in range(k // GROUP):
        d = group * GROUP + tl.arange(0, GROUP)
        nibbles = tl.load(packed + d[:, None] // 8 * n + j) >> (d[:, None] % 8 * 4) & 15
        weights = (nibbles - tl.load(zeros + group * n + j)).to(tl.float16) * tl.load(scales + group * n + j)
        total = tl.dot(tl.load(a + i * k + d[None, :], i < m, 0), weights, total)
    tl.store(c + i * n + j, total.to(tl.float16), i < m)


def build(kernel, types, warps, **constants):
    """Pointers, and integers marked with a colon, are promised to be multiples of 16."""
    types = types.split()
    signature = dict(
        zip(kernel.arg_names, [t.rstrip(":") for t in types] + ["constexpr"] * len(constants), strict=False)
    )
    aligned = {(i,): [["tt.divisibility", 16]] for i, t in enumerate(types) if t[0] == "*" or t[-1] == ":"}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    built = triton.compile(source, GPUTarget("cuda", 80, 32), {"num_warps": warps})
    launch = f"// {32 * warps} threads, {built.metadata.shared} bytes of dynamic shared memory\n"
    Path(f"{kernel.__name__}.ptx").write_text(launch + built.asm["ptx"])


if __name__ == "__main__":
    build(vector_add, "*fp32 *fp32 *fp32 i32:", 4, BLOCK=1024)
    build(softmax, "*fp32 *fp32 i32", 4, BLOCK=512)
    build(layer_norm, "*fp16 *fp16 *fp16 *fp16 *fp32 i32: fp32", 4, BLOCK=1024)
    build(matmul, "*fp16 *fp16 *fp16 i32 i32: i32:", 4, TILE=64, DEPTH=32)
    build(int4_matmul, "*fp16 *i32 *fp16 *u8 *fp16 i32 i32: i32:", 4, ROWS=16, COLUMNS=64, GROUP=32)
