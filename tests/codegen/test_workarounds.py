"""Each of LLVM's faults: absent with its workaround, and there without it. One that has gone can be dropped.

The verifier's tests have more of the faults that only hardware would show.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import ptxlate
from ptxlate.codegen import workarounds
from ptxlate.codeobject.reader import read_code_object
from ptxlate.targets import find_target
from ptxlate.verifier import verify
from tests.fuzz import batch, chains, flows
from tests.fuzz.chains import Constant, Input, Step
from tests.fuzz.flows import Block, Statement
from tests.fuzz.operations import named, register_type
from tests.lower.kernels import GPUS, lowered, module, run
from tests.matrix import programs, reference
from tests.toolchain.samples import emit

RDNA, CDNA = ["gfx1100", "gfx1201"], ["gfx942"]
X, Y, Z = (Input("b32", column, False) for column in range(3))
WIDE = Input("b64", 0, False)
F, G = (Input("f32", column, False) for column in range(2))


def do(text, *operands, result=None):
    operation = named(text, result)
    types = map(register_type, operation.operands)
    return Step(
        operation,
        tuple(Constant(t, x) if isinstance(x, int) else x for t, x in zip(types, operands, strict=True)),
    )


def product(start, x=X, y=Y):
    return do("mul.lo.u32", *(do(f"bfe.u32 $0, $1, {start}, 8", word) for word in (x, y)))


def chain(last):
    return lambda arch: batch.problems(chains, [last], arch)


def graph(*blocks):
    return lambda arch: batch.problems(flows, [blocks], arch)


def mix(factor):
    return Statement("b32_0", named("mad.lo.u32"), ("b32_0", factor, 1))


def gives(body, data, expected, before=""):
    def problems(arch):
        try:
            return run(body, data, before, arch).tolist() != expected
        except ptxlate.PtxlateError as error:
            return error

    return problems


def gives_in_block(body):
    def problems(arch):
        with ptxlate.open_device(f"emu:{arch}") as device:
            data = device.to_device(np.uint32([0, 1] * 64))
            device.load(module(body, settings=".reqntid 128"))["k"].launch(1, 128, data, 0)
            return data.to_numpy().tolist() != [0, 1] * 32 + [0, 7] * 32

    return problems


def overruns(arch):
    """The emulator sees an access past the scratch. A GPU would not, so the kernel must trap before."""
    with pytest.raises(ptxlate.PtxlateError) as raised:
        run(CALL, [200] * 32, RECURSIVE, arch)
    return "trap" not in str(raised.value)


def checked(body, before=""):
    """What the verifier finds, or why LLVM makes no code."""

    def problems(arch):
        try:
            return verify(ptxlate.compile(module(body, before), arch).data)
        except ptxlate.PtxlateError as error:
            return [error]

    return problems


def products_differ(seed):
    def problems(arch):
        source, data, expected = programs.program(seed)
        return not np.array_equal(reference.launch(source, arch, 32 * programs.WARPS, data)[0], expected)

    return problems


def products_checked(seed):
    return lambda arch: verify(ptxlate.compile(programs.program(seed)[0], arch).data)


def listed(body, pattern):
    return lambda arch: re.findall(pattern, ptxlate.compile(module(body), arch).assembly)


def lacks(body, pattern):
    """Where a fence leaves no trace in the code for the verifier to go by."""
    return lambda arch: not listed(body, pattern)(arch)


def crowded(count):
    """So many uniform values, made among comparisons and kept through a loop, that one is in vcc_hi."""
    make = """mul.lo.u32 %r3, %r3, %n; xor.b32 %r3, %r3, 77; add.u32 %s{0}, %r3, {0};
    setp.lt.u32 %p1, %r1, %s{0}; selp.b32 %r2, %t, 5, %p1; xor.b32 %r1, %r1, %r2;"""
    use = "xor.b32 %r1, %r1, %s{}; add.u32 %r1, %r1, %t;"
    return f""".reg .b32 %s<{count}>; ld.global.u32 %r1, [%at]; mov.u32 %r3, %n;
    {"".join(map(make.format, range(1, count)))}
    again: .pragma "nounroll"; {"".join(map(use.format, range(1, count)))}
    st.global.u32 [%at], %r1; sub.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0; @%p1 bra again;"""


FLOAT, SUM = do("mul.rn.f32", G, G), do("add.rn.f32", F, G)
H, J, K = (do("mov.b16 $0, $1", Input("b16", column, False), result="f16") for column in range(3))
NEGATIVE = do("or.b64", WIDE, 0xFFFF_FFFF_FFFF_0000)
MIXED = do("xor.b32", X, Y)
GREATER = do("max.u32", do("shl.b32", MIXED, 8), MIXED)
SQUARE = product(0, X, do("shr.u32", X, 8))
SHIFTED_Y = do("shr.u32", Y, 16)
HALF_PRODUCTS = """
ld.global.v2.b32 {%r1, %r2}, [%at]; ld.global.f32 %f0, [%at+8];
mov.b32 {%h1, %h2}, %r1; mov.b32 {%h3, %h4}, %r2;
cvt.f32.f16 %f1, %h1; cvt.f32.f16 %f2, %h2; cvt.f32.f16 %f3, %h3; cvt.f32.f16 %f4, %h4;
mul.f32 %f1, %f1, %f3; add.f32 %f0, %f1, %f0; mul.f32 %f2, %f2, %f4; add.f32 %f0, %f2, %f0;
st.global.f32 [%at], %f0;
"""
LOOP = """
again: .pragma "nounroll";
{}
st.global.u32 [%at], %n; add.u64 %at, %at, 256; sub.u32 %n, %n, 1; setp.ne.u32 %p1, %n, 0; @%p1 bra again;
"""
TRAP = "setp.ne.u32 %p1, %n, 3; @%p1 bra on; trap; on: add.u64 %d1, %data, 77; st.global.u64 [%data], %d1;"
POLL = """
ld.global.u32 %r3, [table+4];
atom.global.or.b32 %r1, [ready], 2; and.b32 %r1, %r1, 1; setp.eq.u32 %p1, %r1, 0;
@%p1 ret; membar.gl; {} %r2, [table]; mul.lo.u32 %r2, %r2, %r3; st.global.u32 [%at], %r2;
"""
STORE_WAIT = r"s_waitcnt_vscnt null, 0x0|s_wait_storecnt\w* 0x0|buffer_wbl2.*\s+s_waitcnt vmcnt\(0\)"
ALLOCA = """
ld.global.u32 %r1, [%at]; cvt.u64.u32 %d1, %r1; alloca.u64 %d2, %d1; st.local.u32 [%d2], %r1;
stacksave.u64 %d3; alloca.u64 %d4, %d1; st.local.u32 [%d4], 0; stackrestore.u64 %d3;
alloca.u64 %d4, %d1; add.u64 %d4, %d4, %d1; st.local.u32 [%d4+-4], 7;
mad.wide.u32 %d2, %n, 4, %d2; mad.wide.u32 %d4, %n, 4, %d4;
ld.local.u32 %r2, [%d2]; ld.local.u32 %r3, [%d4+-4]; add.u32 %r2, %r2, %r3;
st.global.u32 [%at], %r2;
"""
# The sum of 1 to n, with a frame of a good 256 bytes for each.
RECURSIVE = """
.func (.reg .u32 sum) f(.reg .u32 n) {
.reg .pred p; .reg .u32 m, at; .local .align 4 .b8 kept[256];
mov.u32 sum, 0; setp.eq.u32 p, n, 0; @p ret;
and.b32 m, n, 63; mov.u32 at, kept; mad.lo.u32 at, m, 4, at; st.local.u32 [at], n;
sub.u32 m, n, 1; call (sum), f, (m);
shr.u32 m, sum, 20; mad.lo.u32 at, m, 4, at; ld.local.u32 m, [at]; add.u32 sum, sum, m;
}
"""
CALL = "ld.global.u32 %r1, [%at]; call (%r2), f, (%r1); st.global.u32 [%at], %r2;"
LARGE = """
.local .align 4 .b8 large[20000]; mov.u32 %r5, large; mad.lo.u32 %r6, %t, 600, %r5; st.local.u32 [%r6], %t;
mad.lo.u32 %r6, %n, 4, %r6; ld.local.u32 %r7, [%r6]; setp.ne.u32 %p1, %r7, %t; @%p1 ret;
"""
QUOTIENT = """
ld.global.v2.s32 {%r1, %r2}, [%data]; cvt.s64.s32 %d1, %r1; cvt.s64.s32 %d2, %r2; div.s64 %d3, %d1, %d2;
mov.b64 {%r1, %r2}, %d3; st.global.u32 [%at], %r2;
"""
MASKED = """
ld.global.u32 %r1, [%at]; shl.b32 %r1, %r1, 6; and.b32 %r1, %r1, %t; setp.eq.u32 %p1, %r1, 0; @%p1 ret;
st.global.u32 [%at], 7;
"""
ONES, BIG = "red.global.add.f32 [%data], 1.0;", 0x4B80_0000  # 2^24, which adding 1 leaves as it is
VARIABLES = ".global .u32 ready; .global .u32 table[2];"

# The workarounds to leave out, the GPUs that then have the fault, and what finds it.
FAULTS = {
    "shifted byte product": (
        "byte-dot",
        GPUS,
        chain(do("add.u32", do("shr.u32", product(0), 8), product(8))),
    ),
    "byte product and its low half": (
        "byte-dot",
        GPUS,
        chain(do("add.u32", SQUARE, do("bfe.s32 $0, $1, 0, 16", SQUARE))),
    ),
    "products of halves": ("float-dot", RDNA, listed(HALF_PRODUCTS, "v_dot2")),
    "24 bits divided": (
        "short-division",
        GPUS,
        chain(
            do("rem.u32", do("or.b32", do("shr.u32", X, 8), 0xC00000), do("or.b32", do("shr.u32", Y, 28), 1))
        ),
    ),
    "least word by -1 in 64 bits": ("short-division", [], gives(QUOTIENT, [1 << 31, 0xFFFF_FFFF], [0, 0])),
    "thread number under a mask": ("masked-thread", GPUS, gives_in_block(MASKED)),
    "wide product of 24 bits": (
        "wide-mul24",
        GPUS,
        chain(do("add.u64", do("mul.wide.u32", *(do("and.b32", x, 0xFFFFFF) for x in (X, Y))), WIDE)),
    ),
    "bytes through a signed shift": (
        "sign-bytes",
        GPUS,
        chain(
            do(
                "or.b32",
                do("shl.b32", SHIFTED_Y, 24),
                do("or.b32", SHIFTED_Y, do("shr.s32", do("shf.r.wrap", X, Y, 24), 8)),
            )
        ),
    ),
    "logic on a shared operand": (
        "three-input-logic",
        ["gfx950"],
        chain(do("shr.s32", do("and.b32", do("xor.b32", GREATER, MIXED), GREATER), 31)),
    ),
    "signed shift of 16 bits": (
        "sdwa-peephole",
        CDNA,
        chain(do("xor.b32", Y, do("cvt.u32.u16", do("shr.s16", do("cvt.u16.u32", X), 8)))),
    ),
    "zero minus zero": ("zero-minus", GPUS, chain(do("div.rn.f32", G, do("sub.rn.f32", 0, F)))),
    "select after a NaN": (
        "unequal-select",
        GPUS,
        chain(do("add.rn.f32", G, do("selp.f32", FLOAT, 0x40600000, do("setp.ne.f32", SUM, 0x40600000)))),
    ),
    "a NaN to an integer and back": (
        "round-trip",
        GPUS,
        chain(do("abs.f32", do("cvt.rn.f32.s16", do("cvt.rni.s16.f16", H)))),
    ),
    "an integer too large for f16": (
        "half-overflow",
        GPUS,
        chain(do("cvt.f32.f16", do("cvt.rn.f16.s32", do("and.b32", X, 0x17F00)))),
    ),
    "the same through f64": (
        "half-overflow",
        GPUS,
        chain(do("cvt.f32.f16", do("cvt.rn.f16.f64", do("cvt.rn.f64.u32", do("and.b32", X, 0x17F00))))),
    ),
    "product to f16 through f64": (
        "mixed-product",
        GPUS,
        chain(do("cvt.rn.f16.f64", do("cvt.f64.f32", do("mul.rn.f32", F, 0xC7F0BA35)))),
    ),
    "quotient that becomes a product": (
        "mixed-product",
        GPUS,
        chain(do("cvt.rn.f16.f64", do("cvt.f64.f32", do("div.rn.f32", F, 0x7F800000)))),
    ),
    "upper half of ones": (
        "or-with-ones",
        GPUS,
        chain(do("sub.u64", NEGATIVE, do("or.b64", Input("b64", 1, False), NEGATIVE))),
    ),
    "least of three": ("signalling-nans", ["gfx1100"], chain(do("min.f16", do("min.f16", H, J), K))),
    "greatest halves of a float": (
        "signalling-nans",
        ["gfx1100", "gfx942"],
        chain(do("max.f16x2", do("mov.b32 $0, $1", do("mul.rn.f32", F, G), result="b32"), X)),
    ),
    "high half of a wide product": (
        "wide-equality",
        GPUS,
        chain(do("selp.f32", F, G, do("setp.ne.s64", do("mul.hi.s64", WIDE, 3**39), 3**30))),
    ),
    "minus a shuffled value": (
        "dpp-combine",
        GPUS,
        chain(do("sub.u32", X, do("shfl.sync.bfly.b32 $0, $1, 1,", X))),
    ),
    "a switch round the hoisted block": (
        "else-hoisting",
        GPUS,
        graph(
            Block((), "b32_3", 13, (3, 1, 1, 2)),
            Block((), "b32_1", 28, (2, 3)),
            Block((Statement("b32_4", named("cvt.s32.s16"), ("b16_0",)),)),
        ),
    ),
    "three paths to a join": (
        "else-hoisting",
        GPUS,
        graph(
            Block((), "b32_3", 26, (None, 3)),
            Block((), "pred_2", 0, (None, 4)),
            Block((Statement("b32_5", named("cvt.u32.u16"), ("b32_1",)),), "pred_0", 0, (None, 4)),
            Block((Statement("b32_0", named("cvt.s32.s64"), ("b64_1",)),)),
        ),
    ),
    "loop with three entries": (
        "irreducible-loops",
        GPUS,
        graph(
            Block((), "pred_0", 0, (None, 4)),
            Block((mix(585),), "b32_0", 27, (None, 3)),
            Block((mix(501),)),
            Block((mix(147), Statement("pred_2", named("not.pred"), ("pred_2",))), "b32_0", 18, (None, 2)),
            Block((mix(245),), "b32_0", 12, (None, 4)),
            Block((mix(33),), "b32_0", 16, (None, 2)),
        ),
    ),
    "float atomics": ("float-atomics", GPUS, gives(ONES, [BIG] * 32, [BIG] * 32)),
    "alloca of 4 KiB": ("dynamic-alloca", GPUS, gives(ALLOCA, [4096] * 32, [4096 + 7] * 32)),
    "recursion past the stack": ("stack-overflow", GPUS, overruns),
    "recursion beside a large array": (
        "stack-cap",
        GPUS,
        gives(LARGE + CALL, [9] * 32, [sum(range(10))] * 32, RECURSIVE),
    ),
    "code after a trap": ("simulated-trap", ["gfx1100"], checked(TRAP)),
    "load after a poll": (
        "scalar-loads",
        GPUS,
        checked(POLL.format("ld.global.u32"), VARIABLES),
    ),
    "read-only load after a poll": (
        "scalar-loads",
        RDNA,
        checked(POLL.format("ld.global.nc.u32"), VARIABLES),
    ),
    "release with nothing pending": (
        "release-wait",
        CDNA,
        checked(
            "st.global.u32 [%at], %t; ld.global.u32 %r1, [%data+1024]; setp.eq.u32 %p1, %r1, 0; @%p1 ret;"
            "st.release.gpu.global.u32 [%data+2048], 1;"
        ),
    ),
    "barrier at a loop's head": ("barrier-wait", RDNA, checked(LOOP.format("bar.sync 0;"))),
    "fence at a loop's head": (
        "barrier-wait",
        RDNA,
        lacks(LOOP.format("fence.release.gpu; st.relaxed.gpu.global.u32 [%data], %n;"), STORE_WAIT),
    ),
    "scalar write to vcc_hi after a comparison": ("vcc-halves", ["gfx1201"], checked(crowded(108))),
    "comparison after a scalar write to vcc_hi": ("vcc-halves", ["gfx1201"], checked(crowded(105))),
    "a product that no lane wants": ("unwanted-products", ["gfx1201"], products_differ(46)),
    "a product before a join": ("product-wait-states", ["gfx942"], products_checked(32)),
}


@pytest.mark.parametrize(
    ("fault", "arch"), [(x, arch) for x in FAULTS for arch in sorted({*GPUS, *FAULTS[x][1]})]
)
def test_a_fault_is_absent(fault, arch):
    assert not FAULTS[fault][2](arch)


@pytest.mark.parametrize(("fault", "arch"), [(name, arch) for name in FAULTS for arch in FAULTS[name][1]])
def test_a_fault_is_there_without_its_workaround(fault, arch, monkeypatch):
    names, _, problems = FAULTS[fault]
    monkeypatch.setenv("PTXLATE_DEBUG", ",".join(f"skip={name}" for name in names.split()))
    assert problems(arch)


def test_every_workaround_has_a_fault():
    assert {names.split()[0] for names, *_ in FAULTS.values()} == set(workarounds.NAMES)


@pytest.mark.parametrize("arch", [*GPUS, "gfx1030", "gfx90a"])
def test_the_stack_holds_16_kib_and_then_traps(arch):
    assert run(CALL, [55] * 32, RECURSIVE, arch).tolist() == [sum(range(56))] * 32
    assert not overruns(arch)
    assert run(ALLOCA, range(4, 8192, 256), arch=arch).tolist() == list(range(11, 8192, 256))
    with pytest.raises(ptxlate.PtxlateError, match="trap"):
        run(ALLOCA, [4, 8200], arch=arch)


def test_a_function_allocates_below_its_caller_and_gives_it_back():
    before = ".func g() { .reg .u64 d; alloca.u64 d, 8000; st.local.u32 [d], 0; st.local.u32 [d+7996], 0; }"
    body = ALLOCA.replace("stacksave", "call g; call g; call g; stacksave")
    assert run(body, [64, 128], before).tolist() == [71, 135]


def test_the_listing_is_of_the_attempt_that_was_kept():
    code = ptxlate.compile(module(crowded(108)), "gfx1201")
    assert re.findall(r"\.sgpr_count: +(\d+)", code.assembly) == [
        str(read_code_object(code.data).kernels["k"].sgprs)
    ]


def test_a_fault_that_every_attempt_meets_is_an_error(monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", "skip=vcc-halves")
    spoilt = emit(lowered(crowded(108), arch="gfx1201").ir, "gfx1201")
    monkeypatch.delenv("PTXLATE_DEBUG")
    with pytest.raises(ptxlate.PtxlateError, match=r"every attempt .* vcc_hi"):
        workarounds.first_unspoilt("", find_target("gfx1201"), lambda _: spoilt)


def test_the_manual_lists_every_workaround():
    table = (Path(__file__).parents[2] / "docs" / "llvm.md").read_text().partition("PTXLATE_DEBUG")[0]
    assert set(re.findall(r"`([\w-]+)`", table)) == set(workarounds.NAMES)
