"""The Triton kernels of the benchmark. Matrices are row-major, and sizes along k are whole tiles."""

import triton
import triton.language as tl


@triton.jit
def gemm(a, b, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, B_BY_COLUMNS: tl.constexpr):
    i = tl.program_id(1) * M + tl.arange(0, M)[:, None]
    j = tl.program_id(0) * N + tl.arange(0, N)[None, :]
    d = tl.arange(0, K)
    left = a + i * k + d[None, :]
    right = b + j * k + d[:, None] if B_BY_COLUMNS else b + d[:, None] * n + j
    total = tl.zeros((M, N), tl.int32 if a.dtype.element_ty == tl.int8 else tl.float32)
    for _ in range(0, k, K):
        total = tl.dot(tl.load(left, i < m, 0), tl.load(right, j < n, 0), total, out_dtype=total.dtype)
        left += K
        right += K if B_BY_COLUMNS else K * n
    tl.store(c + i * n + j, total.to(c.dtype.element_ty), (i < m) & (j < n))


@triton.jit
def int4_gemm(a, packed, scales, zeros, c, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    """A word of `packed` holds eight weights along k; a weight is (nibble - zero) * scale, in groups of K."""
    i = tl.program_id(1) * M + tl.arange(0, M)[:, None]
    j = tl.program_id(0) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for group in range(k // K):
        d = group * K + tl.arange(0, K)
        nibbles = tl.load(packed + d[:, None] // 8 * n + j) >> (d[:, None] % 8 * 4) & 15
        weights = (nibbles - tl.load(zeros + group * n + j)).to(tl.float16) * tl.load(scales + group * n + j)
        total = tl.dot(tl.load(a + i * k + d[None, :], i < m, 0), weights, total)
    tl.store(c + i * n + j, total.to(tl.float16), i < m)


@triton.jit
def attention(q, k, v, out, tokens, scale, M: tl.constexpr, N: tl.constexpr, HEAD: tl.constexpr):
    i = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    d = tl.arange(0, HEAD)
    queries = tl.load(q + i * HEAD + d[None, :])
    largest = tl.full((M,), float("-inf"), tl.float32)
    weight = tl.zeros((M,), tl.float32)
    total = tl.zeros((M, HEAD), tl.float32)
    for first in range(0, tokens, N):
        j = first + tl.arange(0, N)
        scores = tl.dot(queries, tl.load(k + j[None, :] * HEAD + d[:, None])) * (scale * 1.44269504)
        top = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp2(scores - top[:, None])
        shrink = tl.exp2(largest - top)
        weight = weight * shrink + tl.sum(weights, 1)
        values = tl.load(v + j[:, None] * HEAD + d[None, :])
        total = tl.dot(weights.to(tl.float16), values, total * shrink[:, None])
        largest = top
    tl.store(out + i * HEAD + d[None, :], (total / weight[:, None]).to(tl.float16))


@triton.jit
def softmax(x, out, columns, N: tl.constexpr):
    column = tl.arange(0, N)
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, column < columns, float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), column < columns)


@triton.jit
def rms_norm(x, gain, out, columns, N: tl.constexpr):
    column = tl.arange(0, N)
    inside = column < columns
    at = tl.program_id(0) * columns + column
    row = tl.load(x + at, inside, 0).to(tl.float32)
    normal = row * tl.rsqrt(tl.sum(row * row) / columns + 1e-5)
    tl.store(out + at, normal * tl.load(gain + column, inside), inside)


@triton.jit
def mat_vec(a, x, out, k, M: tl.constexpr, K: tl.constexpr):
    i = tl.program_id(0) * M + tl.arange(0, M)
    total = tl.zeros((M, K), tl.float32)
    for first in range(0, k, K):
        d = first + tl.arange(0, K)
        total += (
            tl.load(a + i[:, None] * k + d[None, :]).to(tl.float32) * tl.load(x + d).to(tl.float32)[None, :]
        )
    tl.store(out + i, tl.sum(total, 1))
