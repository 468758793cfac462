"""A barrier waits for the last writes of threads that leave instead of reaching it."""

import numpy as np
import pytest

from tests.lower.kernels import GPUS, run

LEAVE = "mul.lo.u32 %r3, %t, 3; st.shared.u32 [%r1], %r3; ret;"
STAY = "st.shared.u32 [%r1], %t; {} xor.b32 %r2, %r1, 4; ld.shared.u32 %r3, [%r2]; st.u32 [%at], %r3; ret;"
SHAPES = {
    "leavers first": "@!%p1 bra STAY; {leave} STAY: {stay}",
    "stayers first": "@%p1 bra LEAVE; {stay} LEAVE: {leave}",
    "two ways out": "setp.lt.and.u32 %p2, %t, 9, %p1; @%p2 bra LEAVE; @%p1 bra LEAVE; {stay} LEAVE: {leave}",
    "from a loop": """mov.u32 %r4, 0; TOP: bar.sync 0; add.u32 %r4, %r4, 1; setp.eq.u32 %p2, %r4, %n;
        and.pred %p3, %p1, %p2; @%p3 bra LEAVE; @!%p2 bra TOP; {stay} LEAVE: {leave}""",
}


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("barrier", ["barrier.sync 0;", "bar.warp.sync -1;"])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_others_see_what_leavers_wrote(shape, barrier, arch):
    body = f"""mov.u32 %r1, tile; mad.lo.u32 %r1, %t, 4, %r1; and.b32 %r2, %t, 1; setp.ne.u32 %p1, %r2, 0;
        {SHAPES[shape].format(leave=LEAVE, stay=STAY.format(barrier))}"""
    t = np.arange(96)
    got = run(body, [0] * 96, ".shared .align 8 .b32 tile[96];", arch, n=3)
    assert got.tolist() == np.where(t & 1, 0, 3 * (t + 1)).tolist()
