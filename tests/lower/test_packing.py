"""Which kernels may have two warps in a 64-lane wave."""

import numpy as np
import pytest

from ptxlate.compiler import check_kernel, open_program
from ptxlate.interface import Options
from ptxlate.targets import TARGETS
from tests.conformance import suite
from tests.lower.kernels import lowered, run

BEFORE = """.shared .align 4 .b8 s[4096];
.func meet() { bar.sync 0; ret; }
.func rounds(.reg .b32 n) {
    .reg .pred p; L: bar.sync 0; sub.u32 n, n, 1; setp.ne.u32 p, n, 0; @p bra L; ret; }
.func (.reg .b32 v) peek(.reg .b64 a) { ld.volatile.u32 v, [a]; ret; }"""
FIRST_WARP = "setp.lt.u32 %p1, %t, 32;"


def loop(start, body):
    return f"mov.u32 %r1, {start}; L: {body} add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, %n; @%p2 bra L;"


SAFE = {
    "no barrier": f"{FIRST_WARP} @%p1 st.u32 [%at], 1;",
    "barrier in a uniform loop": loop(0, f"{FIRST_WARP} @%p1 st.shared.u32 [s], 1; bar.sync 0;"),
    "uneven loop before a barrier": loop("%t", "st.u32 [%at], 1;") + "bar.sync 0;",
    "inner loop with the same head": "mov.u32 %r1, 0; L: add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %t, %r1;"
    "@%p1 bra L; bar.sync 0; setp.lt.u32 %p2, %r1, %n; @%p2 bra L;",
    "early return": f"{FIRST_WARP} @%p1 ret; bar.sync 0; ld.shared.u32 %r1, [s];",
    "writes, then leaves": f"{FIRST_WARP} @%p1 bra A; bar.sync 0; ld.shared.u32 %r1, [s]; ret;"
    "A: st.shared.u32 [s], 1;",
    "early return in a loop": loop(0, "setp.eq.u32 %p1, %t, %r1; @%p1 ret; bar.sync 0;"),
    "bound loaded by all": "ld.global.u32 %n, [%data];" + loop(0, "bar.sync 0;"),
    "uniform argument": "call rounds, (%n);",
    "compaction": loop("%t", "atom.add.u32 %r2, [%data], 1; setp.lt.u32 %p1, %r2, 9; @%p1 st.u32 [%at], 1;"),
    "swap that retries": """ld.u32 %r1, [%data]; L: mov.b32 %r2, %r1; mul.lo.u32 %r3, %r2, 3;
        atom.cas.b32 %r1, [%data], %r2, %r3; setp.ne.u32 %p1, %r1, %r2; @%p1 bra L;""",
}
UNSAFE = {
    "a barrier on each side": f"{FIRST_WARP} @%p1 bra A; bar.sync 0; bra B; A: bar.sync 0; B:",
    "one side calls a barrier": f"{FIRST_WARP} @%p1 call meet; bar.sync 0;",
    "uneven loop with a barrier": loop("%t", "bar.sync 0;") + "bar.sync 0;",
    "flag set on one side": f"{FIRST_WARP} mov.u32 %r2, 0; @%p1 bra A; mov.u32 %r2, 1; A:"
    "setp.eq.u32 %p3, %r2, 0; @%p3 bar.sync 0; bar.sync 0;",
    "continue past a barrier": "mov.u32 %r1, 0; L: bar.sync 0; add.u32 %r1, %r1, 1; setp.eq.u32 %p1, %t, %r1;"
    "@%p1 bra L; bar.sync 0; setp.lt.u32 %p2, %r1, %n; @%p2 bra L;",
    "varying argument": "call rounds, (%t); bar.sync 0;",
    "bound through local memory": ".local .b32 l; st.local.u32 [l], %t; ld.local.u32 %n, [l];"
    + loop(0, "bar.sync 0;")
    + "bar.sync 0;",
    "writes in a common end": f"{FIRST_WARP} @%p1 bra A; bar.sync 0; ld.shared.u32 %r1, [s];"
    "A: st.shared.u32 [s], 1;",
    "counted barrier": "bar.sync 1, 32;",
    "spin on a flag": "L: ld.volatile.shared.u32 %r1, [s]; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
    "spin through a call": "L: call (%r1), peek, (%data); setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
    "spin with a fence": "L: membar.gl; ld.global.u32 %r1, [%data]; setp.eq.u32 %p1, %r1, 0; @%p1 bra L;",
    "lock": "L: atom.cas.b32 %r1, [%data], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra L;",
    "lock with a flag": """L: mov.u32 %r2, 0; atom.exch.b32 %r1, [%data], 1; setp.ne.u32 %p1, %r1, 0;
        @%p1 bra A; mov.u32 %r2, 1; A: setp.eq.u32 %p2, %r2, 0; @%p2 bra L;""",
}


@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_the_choice(name):
    info = lowered((SAFE | UNSAFE)[name], BEFORE, arch="gfx942").info
    assert (info.warps, info.max_threads) == (("packed", 1024) if name in SAFE else ("spread", 512))


def test_the_reason_quotes_the_branch():
    assert "`@%p1 bra L`" in lowered(UNSAFE["lock"], BEFORE, arch="gfx942").info.warps_reason


def test_one_warp_is_always_packed():
    assert lowered(UNSAFE["lock"], BEFORE, ".maxntid 32", "gfx942").info.warps == "packed"


def test_the_warps_of_a_block_too_large_to_spread_take_turns():
    info = lowered(UNSAFE["lock"], BEFORE, arch="gfx942", block=(1024, 1, 1)).info
    assert (info.warps, info.lanes, info.max_threads) == ("packed", "independent", 1024)


@pytest.mark.parametrize("block", [(70, 1, 1), (5, 7, 3), (32, 3, 2), (1, 1, 33)])
def test_spread_threads_know_their_place(block):
    body = """bar.arrive 1, 1024;
        mov.u32 %r1, %tid.y; mov.u32 %r2, %tid.z; mov.u32 %r3, %ntid.x; mov.u32 %r4, %ntid.y;
        mad.lo.u32 %r5, %r2, %r4, %r1; mad.lo.u32 %r5, %r5, %r3, %t; mad.wide.u32 %at, %r5, 4, %data;
        mov.u32 %r6, %laneid; add.u32 %r6, %r6, 1; red.add.u32 [%at], %r6;"""
    threads = int(np.prod(block))
    result = run(body, np.zeros(threads + 32), arch="gfx942", block=block)
    assert result.tolist() == [thread % 32 + 1 for thread in range(threads)] + [0] * 32


def test_everyday_workloads_are_packed_without_knowing_their_launch():
    kernels = {(case.source, case.spec["kernel"]) for case in suite.load("^(q4_gemm|quant|linalg)/")}
    options = Options(TARGETS["gfx942"])
    assert {check_kernel(open_program(source), name, options).warps for source, name in kernels} == {"packed"}


def test_a_loop_that_can_fail_an_assertion_waits_for_nobody():
    declared = ".extern .func __assertfail(.reg .b64 a, .reg .b64 b, .reg .b32 c, .reg .b64 d, .reg .b64 e);"
    body = """again: ld.global.u64 %at, [%at]; setp.eq.u64 %p0, %at, 1;
    @%p0 call __assertfail, (%data, %data, %n, %data, %data);
    setp.ne.u64 %p1, %at, 0; @%p1 bra again; st.global.u32 [%data], %t;"""
    info = lowered(body, declared, arch="gfx942").info
    assert (info.warps, info.lanes) == ("packed", "lockstep")
