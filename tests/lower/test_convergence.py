"""Lanes that take different ways round a loop still meet at the next warp-wide instruction."""

import numpy as np
import pytest

from tests.lower.kernels import GPUS, run

COUNT_DOWN = """add.u32 %r1, %r1, %r4; add.u32 %r2, %r2, 256; and.b32 %r3, %r1, 1; setp.eq.u32 %p1, %r3, 0;
    @%p1 st.volatile.u32 [%at], %r2; and.b32 %r3, %r1, 7; setp.ne.u32 %p1, %r3, 0;"""
MEETINGS = {
    "shuffle": "shfl.sync.bfly.b32 %r5, %r1, 5, 31, -1;",
    "call": "call (%r5), swap, (%r1);",
}
SWAP = ".func (.reg .b32 y) swap(.reg .b32 x) { shfl.sync.bfly.b32 y, x, 5, 31, -1; ret; }"
LOOPS = {
    "one label": "TOP: {inner} @%p1 bra TOP; {rest} @%p2 bra TOP;",
    "two labels": "OUTER: INNER: {inner} @%p1 bra INNER; {rest} @%p2 bra OUTER;",
    "one way back": "TOP: {inner} @%p1 bra BACK; {rest} @!%p2 bra END; BACK: mov.u32 %r4, 1; bra TOP; END:",
    "an idle head": "OUTER: mov.u32 %r4, 1; INNER: {inner} @%p1 bra INNER; {rest} @%p2 bra OUTER;",
}


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("meeting", MEETINGS)
@pytest.mark.parametrize("loop", LOOPS)
def test_nested_loops_with_one_head(loop, meeting, arch):
    rest = f"""{MEETINGS[meeting]} shr.u32 %r5, %r5, 3; add.u32 %r1, %r1, %r5;
        add.u32 %r2, %r2, 1; and.b32 %r3, %r2, 255; setp.lt.u32 %p2, %r3, %n;"""
    body = f"""ld.u32 %r1, [%at]; mov.u32 %r2, 0; mov.u32 %r4, 1;
        {LOOPS[loop].format(inner=COUNT_DOWN, rest=rest)} st.u32 [%at], %r1;"""
    start = expected = np.arange(64) * 37 % 101
    for _ in range(4):
        expected = (expected | 7) + 1
        expected = expected + (expected[np.arange(64) ^ 5] >> 3)
    assert run(body, start, SWAP, arch, n=4).tolist() == expected.tolist()


REPEATS = {
    "straight back": "@%p1 bra TOP; {work} @%p2 bra TOP;",
    "through a common end": "@%p1 bra NEXT; {work} @!%p2 bra END; NEXT: bra TOP;",
    "left from the middle": "@!%p2 bra END; @%p1 bra TOP; {work} bra TOP;",
    "both sides": "@%p1 bra ELSE; {work} @%p2 bra TOP; bra END; ELSE: st.volatile.u32 [%at], 0; bra TOP;",
    "past an inner loop": "@%p1 bra TOP; IN: {work} add.u32 %r6, %r6, 1; setp.lt.u32 %p3, %r6, %t; "
    "@%p3 bra IN; @%p2 bra TOP;",
}


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("meeting", MEETINGS)
@pytest.mark.parametrize("repeat", REPEATS)
def test_lanes_that_continue_early_wait_at_the_head(repeat, meeting, arch):
    work = "add.u32 %r7, %r7, %r5; st.volatile.u32 [%at], %r7;"
    body = f"""ld.u32 %r1, [%at]; mov.u32 %r2, 0; mov.u32 %r6, 0; mov.u32 %r7, 0;
        TOP: {MEETINGS[meeting]} mad.lo.u32 %r1, %r1, 3, %r5; add.u32 %r2, %r2, 1;
        setp.lt.u32 %p2, %r2, %n;
        and.b32 %r3, %r1, 4; setp.ne.and.u32 %p1, %r3, 0, %p2; {REPEATS[repeat].format(work=work)}
        END: st.u32 [%at], %r1;"""
    start = expected = np.arange(64) * 37 % 101
    for _ in range(5):
        expected = expected * 3 + expected[np.arange(64) ^ 5]
    assert run(body, start, SWAP, arch, n=5).tolist() == expected.tolist()
