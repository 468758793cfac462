"""Lanes on the two sides of a branch meet at a warp-wide instruction that each side has."""

import numpy as np
import pytest

from tests.lower.kernels import GPUS, lowered, run

T = np.arange(64)
ODD = T & 1 == 1


def sides(even, odd, test="%t"):
    return f"""and.b32 %r2, {test}, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra ODD;
        {even} bra END; ODD: {odd} END: st.u32 [%at], %r0;"""


@pytest.mark.parametrize("arch", GPUS)
def test_two_shuffles_in_a_row(arch):
    even = """add.u32 %r1, %t, 100; mov.b32 %r4, 31; shfl.sync.bfly.b32 %r0, %r1, 1, %r4, -1;
        shfl.sync.bfly.b32 %r0, %r0, 3, 31, -1;"""
    odd = """mov.b32 %r5, 31; shfl.sync.bfly.b32 %r3, %t, 5, %r5, 0xffffffff; add.u32 %r3, %r3, 7;
        shfl.sync.bfly.b32 %r0, %r3, 3, 31, -1;"""
    first = np.where(ODD, (T ^ 5) + 107, T ^ 1)
    assert run(sides(even, odd), T, arch=arch).tolist() == first[T ^ 3].tolist()


@pytest.mark.parametrize("arch", GPUS)
def test_a_vote(arch):
    even = "setp.lt.u32 %p2, %t, 4; vote.sync.ballot.b32 %r0, %p2, -1;"
    odd = "setp.lt.u32 %p3, %t, 30; vote.sync.ballot.b32 %r0, !%p3, -1;"
    assert run(sides(even, odd), T, arch=arch).tolist() == [0x80000005] * 32 + [0xAAAAAAAA] * 32


@pytest.mark.parametrize("arch", GPUS)
def test_a_warp_barrier_orders_both_sides(arch):
    side = """mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; add.u32 %r3, %t, {}; st.shared.u32 [%r1], %r3;
        bar.warp.sync -1; xor.b32 %r1, %r1, 4; ld.shared.u32 %r0, [%r1];"""
    got = run(sides(side.format(100), side.format(200)), T, ".shared .align 8 .b32 tile[64];", arch)
    assert got.tolist() == ((T ^ 1) + np.where(ODD, 100, 200)).tolist()


@pytest.mark.parametrize("arch", GPUS)
def test_a_meeting_after_a_loop_waits_for_lanes_that_go_round(arch):
    """Those that leave the loop write what the others may read, so they get their turn early."""
    body = """mov.b32 %r1, -1; and.b32 %r2, %t, 3; mov.b32 %r0, 0;
        TOP: setp.ne.u32 %p1, %r2, 0; vote.sync.ballot.b32 %r1, %p1, %r1; @!%p1 bra END;
        bar.warp.sync %r1; ld.u32 %r3, [%at]; add.u32 %r0, %r0, %r3; sub.u32 %r2, %r2, 1; bra TOP;
        END: redux.sync.add.u32 %r0, %r0, -1; st.u32 [%at], %r0;"""
    sums = (T * (T & 3)).reshape(2, 32).sum(axis=1)
    assert run(body, T, arch=arch).tolist() == sums.repeat(32).tolist()


@pytest.mark.parametrize("arch", GPUS)
def test_sides_that_met_apart_go_on_to_wait_for_each_other(arch):
    """Each lane waits for the one above it, which is on the other side, and counts on."""
    side = """vote.sync.ballot.b32 %r1, %p1, -1; mov.b32 %r0, 0; setp.eq.u32 %p2, %t, 31; @%p2 bra SEND{0};
        WAIT{0}: ld.volatile.u32 %r0, [%at+4]; setp.eq.u32 %p2, %r0, 0; @%p2 bra WAIT{0};
        SEND{0}: add.u32 %r0, %r0, 1; st.volatile.u32 [%at], %r0;"""
    body = sides(side.format(0), side.format(1)).replace("END: st", "END: bar.warp.sync -1; st")
    assert run(body, [0] * 32, arch=arch).tolist() == list(range(32, 0, -1))


def test_a_branch_that_all_lanes_take_alike_is_left_alone():
    side = "shfl.sync.bfly.b32 %r0, %t, {}, 31, -1;"
    assert lowered(sides(side.format(1), side.format(2))).info.lanes == "independent"
    assert lowered(sides(side.format(1), side.format(2), test="%n")).info.lanes == "lockstep"
