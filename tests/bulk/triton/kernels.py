"""Triton 3.9 kernels with tensor descriptors and clusters, built for sm_90. Run this to write the PTX."""

import json
import os
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

HERE = Path(__file__).parent


@triton.jit
def transpose(source, target, rows, columns):
    """Makes its own descriptors, and adds to the target."""
    tiles = tl.make_tensor_descriptor(source, [rows, columns], [columns, 1], [16, 32])
    sums = tl.make_tensor_descriptor(target, [columns, rows], [rows, 1], [32, 16])
    i, j = 16 * tl.program_id(0), 32 * tl.program_id(1)
    sums.atomic_add([j, i], tiles.load([i, j]).T)


@triton.jit
def matmul(a, b, c, k, ROWS: tl.constexpr, SPECIALISE: tl.constexpr):
    i, j = ROWS * tl.program_id(0), 64 * tl.program_id(1)
    total = tl.zeros((ROWS, 64), tl.float32)
    for base in tl.range(0, k, 32, warp_specialize=SPECIALISE):
        total = tl.dot(a.load([i, base]), b.load([base, j]), total)
    c.store([i, j], total.to(tl.float16))


@triton.jit
def centre(source, target):
    """A row is spread over the cluster."""
    at = 2048 * tl.program_id(0) + tl.arange(0, 2048)
    row = tl.load(source + at)
    tl.store(target + at, row - tl.sum(row))


def build(name, kernel, types, blocks=1, **constants):
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    options = {"num_warps": 4, "num_ctas": blocks, "ptx_version": 90}
    built = triton.compile(source, GPUTarget("cuda", 90, 32), options)
    (HERE / f"{name}.ptx").write_text(built.asm["ptx"])
    facts = built.metadata
    maps = [{"box": map["block_size"], "swizzle": map["swizzle"]} for map in facts.tensordesc_meta or ()]
    return name, {"threads": 32 * facts.num_warps, "shared": facts.shared, "blocks": blocks, "maps": maps}


def main():
    os.environ["TRITON_DISABLE_LINE_INFO"] = "1"
    launches = [
        build("transpose", transpose, ["*i32", "*i32", "i32", "i32"]),
        build("centre", centre, ["*i32"] * 2, 4),
    ]
    for name, rows, blocks in [("matmul", 64, 1), ("matmul_pair", 128, 2), ("matmul_specialised", 64, 1)]:
        types = [*(f"tensordesc<fp16[{m}, {n}]>" for m, n in [(rows, 32), (32, 64), (rows, 64)]), "i32"]
        launches.append(build(name, matmul, types, blocks, ROWS=rows, SPECIALISE="special" in name))
    (HERE / "launches.json").write_text(json.dumps(dict(launches)) + "\n")


if __name__ == "__main__":
    main()
