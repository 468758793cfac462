"""Triton 3.9 kernels that use `wgmma`, compiled for sm_90. Run this file to write the PTX and the cases."""

import os
from pathlib import Path

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from tests.conformance.writing import write_group

HERE = Path(__file__).parent


@triton.jit
def matmul(a, b, c, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr, B_BY_COLUMN: tl.constexpr):
    i = tl.program_id(1) * TILE + tl.arange(0, TILE)[:, None]
    j = tl.program_id(0) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), c.dtype.element_ty)
    for base in range(0, k, DEPTH):
        d = base + tl.arange(0, DEPTH)
        right = tl.load(b + (j * k + d[:, None] if B_BY_COLUMN else d[:, None] * n + j))
        total = tl.dot(tl.load(a + i * k + d[None, :]), right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + i * n + j, total)


@triton.jit
def attention(q, k, v, out, length, scale, ROWS: tl.constexpr, KEYS: tl.constexpr, HEAD: tl.constexpr):
    """Causal, with an online softmax."""
    row, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, HEAD)
    queries = tl.load(q + row * HEAD + d[None, :])
    top, weight = tl.full((ROWS,), -1e30, tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, HEAD), tl.float32)
    for base in range(0, length, KEYS):
        key = base + tl.arange(0, KEYS)
        scores = tl.dot(queries, tl.load(k + key[None, :] * HEAD + d[:, None])) * scale
        scores = tl.where(row >= key[None, :], scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        values = tl.load(v + key[:, None] * HEAD + d[None, :])
        total = tl.dot(shares.to(tl.float16), values, total * fade[:, None])
        top, weight = new_top, weight * fade + tl.sum(shares, 1)
    tl.store(out + row * HEAD + d[None, :], (total / weight[:, None]).to(tl.float16))


def case(name, kernel, types, warps, grid, args, check, **constants):
    """Every pointer and integer is promised to be a multiple of 16. Triton adds two unused pointers."""
    types = types.split()
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, type in enumerate(types) if type != "fp32"}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    built = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": warps, "ptx_version": 90})
    (HERE / f"{name}.ptx").write_text(built.asm["ptx"])
    return {
        "name": name,
        "ptx": f"{name}.ptx",
        "kernel": kernel.__name__,
        "grid": grid,
        "block": [32 * warps, 1, 1],
        "shared": built.metadata.shared,
        "args": [*args, *[{"scalar": "uint64", "value": 0}] * 2],
        "checks": [check],
    }


def main():
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    random, cases = np.random.default_rng(0), []
    inputs = {f"fp16_{role}": random.integers(-2, 3, 128 * 320).astype(np.float16) for role in "ab"}
    inputs |= {f"i8_{role}": random.integers(-128, 128, 64 * 256).astype(np.int8) for role in "ab"}
    inputs |= {role: (random.integers(-16, 17, 192 * 64) / 8).astype(np.float16) for role in "qkv"}
    for type, sums, size, k, tile, depth, warps in [
        ("fp16", "fp32", 128, 160, 64, 32, 4),
        ("fp16", "fp32", 128, 320, 128, 64, 8),
        ("i8", "i32", 64, 256, 64, 64, 4),
    ]:
        args = [{"array": f"{type}_a"}, {"array": f"{type}_b"}, {"output": 4 * size * size}]
        args += [{"scalar": "int32", "value": value} for value in (size, k)]
        check = {"arg": 2, "as": "s32" if type == "i8" else "f32"}
        types, grid = f"*{type} *{type} *{sums} i32 i32", [size // tile, size // tile, 1]
        tiles = {"TILE": tile, "DEPTH": depth, "B_BY_COLUMN": type == "i8"}
        cases.append(case(f"matmul_{type}_{tile}", matmul, types, warps, grid, args, check, **tiles))
    args = [*({"array": role} for role in "qkv"), {"output": 2 * 192 * 64}]
    args += [{"scalar": "int32", "value": 192}, {"scalar": "float32", "value": 0.18}]
    check, types = {"arg": 3, "as": "f16", "rtol": 0.002, "atol": 0.002}, "*fp16 " * 4 + "i32 fp32"
    cases.append(case("attention", attention, types, 4, [3, 1, 1], args, check, ROWS=64, KEYS=64, HEAD=64))
    write_group(HERE, cases, inputs)


if __name__ == "__main__":
    main()
