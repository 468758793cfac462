"""Every shape, type and selector of `mma.sp`. Run this file to write the cases."""

from pathlib import Path

import numpy as np

from ptxlate.isa.matrix import ELEMENT_BITS
from tests.conformance.writing import each_register, registers, small_numbers, sparse_metadata, write_group

THREADS = 64
# The types of A, B and the sums, the depths, and further modifiers.
FORMS = [
    *((t, t, sums, (16, 32), "") for t, sums in [("f16", "f32"), ("f16", "f16"), ("bf16", "f32")]),
    ("tf32", "tf32", "f32", (8, 16), ""),
    *((a, b, "f32", (64,), "") for a in ("e4m3", "e5m2") for b in ("e4m3", "e5m2")),
    *((a, b, "s32", (32, 64), "") for a, b in [("s8", "s8"), ("u8", "s8"), ("s8", "u8")]),
    *((a, b, "s32", (64, 128), "") for a, b in [("s4", "s4"), ("u4", "s4"), ("u4", "u4")]),
    ("s8", "s8", "s32", (32, 64), ".satfinite"),
    ("s4", "s4", "s32", (128,), ".satfinite"),
]


def source(opcode, factors, sums, selector):
    load = "ld.global.b32 {{register}}, [%at+{{offset}}+{}];".format
    return f""".version 8.7
.target sm_90
.address_size 64
.entry k(.param .u64 out, .param .u64 in)
{{
.reg .b32 %t, %e, %a<4>, %b<4>, %c<4>, %d<4>; .reg .b64 %at;
mov.u32 %t, %tid.x; ld.param.u64 %at, [in]; mad.wide.u32 %at, %t, 52, %at;
{each_register(load(0), "a", factors)}
{each_register(load(16), "b", factors)}
{each_register(load(32), "c", sums)}
ld.global.b32 %e, [%at+48];
{opcode} {registers("d", sums)}, {registers("a", factors)}, {registers("b", factors)},
    {registers("c", sums)}, %e, {selector};
ld.param.u64 %at, [out]; mad.wide.u32 %at, %t, {4 * sums}, %at;
{each_register("st.global.b32 [%at+{offset}], {register};", "d", sums)}
}}
"""


def main():
    random, cases, inputs = np.random.default_rng(0), [], {}
    for a, b, sums, depths, more in FORMS:
        for k in depths:
            bits = ELEMENT_BITS[a]
            factors, results = k * bits // 128, 2 if sums == "f16" else 4
            for selector in range((8 if bits > 8 else 4) // factors):
                ordered = len(cases) % 2
                kind = "sp::ordered_metadata" if ordered else "sp"
                opcode = f"mma.{kind}.sync.aligned.m16n8k{k}.row.col{more}.{sums}.{a}.{b}.{sums}"
                name = f"{a}_{b}_{sums}_k{k}{more.replace('.', '_')}_selector_{selector}"
                parts = [small_numbers(random, type, 4 * THREADS).reshape(-1, 4) for type in (a, b, sums)]
                if more:  # so near the limits that one half of the sum passes them and the other comes back
                    parts[2] = (1 << 31) + random.integers(-(4**bits), 4**bits, (THREADS, 4))
                parts.append(sparse_metadata(random, a, THREADS, ordered)[:, None])
                inputs[name] = np.hstack(parts).astype(np.uint32)
                cases.append(
                    {
                        "name": name,
                        "source": source(opcode, factors, results, selector),
                        "kernel": "k",
                        "grid": [1, 1, 1],
                        "block": [THREADS, 1, 1],
                        "args": [{"output": 4 * results * THREADS}, {"array": name}],
                        "checks": [{"arg": 0, "as": sums}],
                    }
                )
    write_group(Path(__file__).parent, cases, inputs)


if __name__ == "__main__":
    main()
