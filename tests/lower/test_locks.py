"""Threads of one warp that compete for a lock each get their turn."""

import numpy as np
import pytest

from tests.lower.kernels import GPUS, lowered, run

TRY = "atom.cas.b32 %r1, [%d1], 0, 1; setp.ne.u32 %p1, %r1, 0;"
HOLD = """membar.gl; ld.volatile.u32 %r2, [%d1+16]; add.u32 %r2, %r2, %t; st.volatile.u32 [%d1+16], %r2;
    membar.gl; atom.exch.b32 %r3, [%d1], 0;"""
SWAP = ".func (.reg .b32 old) swap(.reg .b64 at) { atom.cas.b32 old, [at], 0, 1; ret; }"
LOCKS = {
    "spin": f"SPIN: {TRY} @%p1 bra SPIN; {HOLD}",
    "exchange": f"SPIN: atom.exch.b32 %r1, [%d1], 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN; {HOLD}",
    "held inside the loop": f"SPIN: {TRY} @%p1 bra NEXT; {HOLD} NEXT: @%p1 bra SPIN;",
    "back off": f"{TRY} @!%p1 bra HELD; SPIN: nanosleep.u32 20; {TRY} @%p1 bra SPIN; HELD: {HOLD}",
    "through a call": f"SPIN: call (%r1), swap, (%d1); setp.ne.u32 %p1, %r1, 0; @%p1 bra SPIN; {HOLD}",
}
USES = {
    "once": ("{0}", 1),
    "twice": ("{{ {0} }} {{ {0} }}", 2),
    "between barriers": ("bar.sync 0; {0} bar.sync 0;", 1),
    "in a loop": ("mov.u32 %r5, 0; TOP: {0} add.u32 %r5, %r5, 1; setp.lt.u32 %p2, %r5, %n; @%p2 bra TOP;", 3),
}


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("lock", LOCKS)
def test_each_thread_gets_the_lock(lock, use, arch):
    text, times = USES[use]
    body = f"and.b32 %r1, %t, 3; mad.wide.u32 %d1, %r1, 4, %data; {text.format(LOCKS[lock])}"
    sums = times * np.arange(64).reshape(16, 4).sum(0)
    assert run(body, [0] * 8, SWAP, arch, block=64, n=3).tolist() == [0] * 4 + sums.tolist()


@pytest.mark.parametrize("arch", GPUS)
def test_lanes_meet_again_after_a_lock(arch):
    body = f"""mov.b64 %d1, %data; {LOCKS["spin"]} bar.warp.sync -1;
        ld.volatile.u32 %r4, [%d1+16]; redux.sync.add.u32 %r4, %r4, -1; st.u32 [%d1+20], %r4;"""
    assert run(body, [0] * 6, arch=arch, block=32).tolist() == [0, 0, 0, 0, 496, 32 * 496]


def test_an_update_that_retries_is_left_alone():
    body = """mov.u32 %r1, 0; TOP: atom.cas.b32 %r3, [%data], %r1, %t; setp.ne.u32 %p1, %r3, %r1;
        mov.b32 %r1, %r3; @%p1 bra TOP; st.u32 [%at], %r3;"""
    assert lowered(body).info.lanes == "lockstep"


@pytest.mark.parametrize("arch", GPUS)
def test_a_probe_for_a_free_slot_gets_one_in_the_end(arch):
    body = """mov.u32 %r4, %t; TOP: add.u32 %r4, %r4, 1; and.b32 %r1, %r4, 3; mad.wide.u32 %d1, %r1, 4, %data;
        atom.cas.b32 %r3, [%d1], 0, 1; setp.ne.u32 %p1, %r3, 0; @%p1 bra TOP;
        red.add.u32 [%data+16], %t; atom.exch.b32 %r3, [%d1], 0;"""
    assert run(body, [0] * 5, arch=arch, block=64).tolist() == [0, 0, 0, 0, 2016]
