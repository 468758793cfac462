"""`wgmma` with every type, swizzle and order of its operands. Run this file to write the cases."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from ptxlate.isa.matrix import ELEMENT_BITS
from tests.conformance.writing import each_register, registers, small_numbers, sparse_metadata, write_group

PERIOD = 509  # words after which shared memory repeats its input; no stride is a multiple of this
B_START, END = 16384, 49152
MODES = {16: 0, 128: 1, 64: 2, 32: 3}  # by the bytes in a swizzled row


@dataclass(frozen=True)
class Product:
    a: str = "f16"
    b: str = "f16"
    d: str = "f32"
    n: int = 24
    row: int = 16
    transposed: str = ""  # the operands that are
    negated: str = ""
    from_registers: bool = False
    start: int = 0
    base_offset: int = 0
    adds: str = "1"  # or 0, or "p" for a predicate that holds in the second block only
    known: bool = True  # whether the compiler can see the descriptors
    selector: int | None = None  # makes it sparse
    more: str = ""
    block: tuple = (128, 1, 1)

    def __str__(self):
        changed = [f.name for f in fields(self)[3:] if getattr(self, f.name) != f.default]
        words = [self.a, self.b, self.d, *(f"{name}={getattr(self, name)}" for name in changed)]
        return "_".join(words).replace(" ", "")

    @property
    def sums(self):
        return self.n // (4 if self.d == "f16" else 2)

    def descriptor(self, role):
        """Without the address of shared memory. The strides leave gaps."""
        leading, stride = (4096, 256) if self.row == 16 else (2048, 1024)
        if self.n > 128:
            leading, stride = (128, 256) if self.row == 16 else (2048, 8 * self.row)
        start = self.start + (B_START if role == "b" else 0)
        return (
            start >> 4
            | leading >> 4 << 16
            | stride >> 4 << 32
            | self.base_offset << 49
            | MODES[self.row] << 62
        )

    def instruction(self):
        sparse, bits = self.selector is not None, ELEMENT_BITS[self.a]
        shape = f"m64n{self.n}k{256 * (1 + sparse) // bits}"
        operands = [registers("d", self.sums), registers("a", 4) if self.from_registers else "%da", "%db"]
        operands += ["%e", self.selector] * sparse + [self.adds.replace("p", "%p")]
        if self.d != "s32":
            operands += [-1 if role in self.negated else 1 for role in "ab"]
        if bits == 16:
            operands += [int(role in self.transposed) for role in "ab"[self.from_registers :]]
        opcode = f"wgmma.mma_async{'.sp' * sparse}.sync.aligned.{shape}.{self.d}.{self.a}.{self.b}{self.more}"
        return f"{opcode} {', '.join(map(str, operands))};"

    def source(self):
        threads = np.prod(self.block)
        descriptors = "ld.param.u64 %da, [da]; ld.param.u64 %db, [db];"
        if self.known:
            descriptors = f"mov.b64 %da, {self.descriptor('a'):#x}; mov.b64 %db, {self.descriptor('b'):#x};"
        return f""".version 8.7
.target sm_90a
.address_size 64
.entry k(.param .u64 out, .param .u64 a, .param .u64 b, .param .u64 c, .param .u64 e,
    .param .u64 da, .param .u64 db)
{{
.shared .align 1024 .b8 tiles[{END}];
.reg .pred %p; .reg .b32 %t, %i, %x, %s, %e, %a<4>, %d<{self.sums}>; .reg .b64 %at, %from, %da, %db;
mov.u32 %t, %tid.y; mov.u32 %x, %tid.x; mad.lo.u32 %t, %t, {self.block[0]}, %x;
mov.u32 %i, %t; mov.u32 %s, tiles; ld.param.u64 %from, [a];
FILL: setp.ge.u32 %p, %i, {B_START // 4}; @%p ld.param.u64 %from, [b];
rem.u32 %x, %i, {PERIOD}; mad.wide.u32 %at, %x, 4, %from; ld.global.b32 %e, [%at];
mad.lo.u32 %x, %i, 4, %s; st.shared.b32 [%x], %e;
add.u32 %i, %i, {threads}; setp.lt.u32 %p, %i, {END // 4}; @%p bra FILL;
fence.proxy.async; bar.sync 0;
ld.param.u64 %at, [a]; mul.lo.u32 %x, %t, 5; rem.u32 %x, %x, {PERIOD - 4}; mad.wide.u32 %at, %x, 4, %at;
{each_register("ld.global.b32 {register}, [%at+{offset}];", "a", 4)}
ld.param.u64 %at, [c]; mad.wide.u32 %at, %t, 4, %at;
{each_register("ld.global.b32 {register}, [%at+{offset}];", "d", self.sums)}
ld.param.u64 %at, [e]; mad.wide.u32 %at, %t, 4, %at; ld.global.b32 %e, [%at];
{descriptors}
bfe.u32 %s, %s, 4, 14; cvt.u64.u32 %at, %s; add.u64 %da, %da, %at; add.u64 %db, %db, %at;
mov.u32 %x, %ctaid.x; setp.eq.u32 %p, %x, 1;
wgmma.fence.sync.aligned;
{self.instruction()}
wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
mad.lo.u32 %t, %x, {threads}, %t; ld.param.u64 %at, [out]; mad.wide.u32 %at, %t, {4 * self.sums}, %at;
{each_register("st.global.b32 [%at+{offset}], {register};", "d", self.sums)}
}}
"""


def products():
    types = [("f16", "f16", "f32"), ("f16", "f16", "f16"), ("bf16", "bf16", "f32"), ("tf32", "tf32", "f32")]
    types += [("e4m3", "e4m3", "f32"), ("e4m3", "e5m2", "f16"), ("e5m2", "e4m3", "f32")]
    types += [("s8", "s8", "s32"), ("u8", "s8", "s32"), ("u8", "u8", "s32")]
    for turn, (a, b, d) in enumerate(types):
        negated = "" if d == "s32" else ["a", "b", "ab"][turn % 3]
        yield Product(a, b, d, 16, row=128, adds="0")
        yield Product(a, b, d, 8, from_registers=True, negated=negated)
        yield Product(a, b, d, 8, row=64, selector=0, negated=negated)
        yield Product(a, b, d, 16, row=128, selector=int(ELEMENT_BITS[a] > 8), from_registers=True)
    for known in (True, False):
        for row in MODES:
            for transposed in ("", "ab"):
                yield Product(n=72 if transposed else 24, row=row, transposed=transposed, known=known)
                yield Product(n=16, row=row, transposed=transposed, known=known, selector=1)
    for row in (32, 64, 128):
        for transposed in ("", "ab"):
            yield Product(n=16, row=row, transposed=transposed, start=384, base_offset=3)
    for row, start in [(64, 32), (128, 32), (128, 96), (16, 48)]:
        yield Product(n=16, row=row, start=start)
    yield Product(n=16, row=128, start=32, transposed="b", from_registers=True)
    yield Product(n=16, row=64, transposed="a")
    yield Product(n=256, row=128, d="f16")
    yield Product(n=136, d="f16", adds="p")
    yield Product(n=8, adds="p", block=(256, 1, 1))
    yield Product(n=8, from_registers=True, block=(16, 16, 1))
    yield Product("s8", "s8", "s32", 16, more=".satfinite")
    yield Product("s8", "s8", "s32", 16, more=".satfinite", selector=0)
    yield Product("b1", "b1", "s32", 16, row=32, more=".and.popc")
    yield Product("b1", "b1", "s32", 8, from_registers=True, more=".and.popc")


def main():
    random, cases, inputs = np.random.default_rng(0), [], {}
    inputs["limits"] = ((1 << 31) + random.integers(-60000, 60000, PERIOD)).astype(np.uint32)
    for each in products():
        keys = f"a_{each.a}", f"b_{each.b}", "limits" if "sat" in each.more else f"c_{each.d}", f"e_{each.a}"
        for key, type in zip(keys, (each.a, each.b, each.d), strict=False):
            inputs.setdefault(key, small_numbers(random, type, PERIOD))
        inputs.setdefault(keys[3], sparse_metadata(random, each.a, 256))
        blocks = 2 if each.adds == "p" else 1
        descriptors = [{"scalar": "uint64", "value": each.descriptor(role)} for role in "ab"]
        output = {"output": 4 * each.sums * blocks * int(np.prod(each.block))}
        cases.append(
            {
                "name": str(each),
                "source": each.source(),
                "kernel": "k",
                "grid": [blocks, 1, 1],
                "block": each.block,
                "args": [output, *({"array": key} for key in keys), *descriptors],
                "checks": [{"arg": 0, "as": each.d}],
            }
        )
    write_group(Path(__file__).parent, cases, inputs)


if __name__ == "__main__":
    main()
