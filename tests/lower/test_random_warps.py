"""Random nests of branches and loops round warp-wide instructions, against a model of PTX's masks.

Each construct makes its PTX and a function that does the same to all threads' values `x`, for the
threads in `active`, and gives those that go on. Masks come from ballots, as in correct CUDA.
"""

import itertools
import random

import numpy as np
import pytest

from tests.lower.kernels import GPUS, run

THREADS = 96


def per_warp(x, active, combine):
    """For each thread, `combine` of the values and lanes of its warp's active threads."""
    rows = zip(x.reshape(-1, 32), active.reshape(-1, 32), strict=True)
    return np.repeat([combine(row[on], np.flatnonzero(on)) if on.any() else 0 for row, on in rows], 32)


EXCHANGES = [
    ("redux.sync.xor.b32 %r2, %r1, {m};", lambda values, lanes: np.bitwise_xor.reduce(values)),
    ("redux.sync.max.u32 %r2, %r1, {m};", lambda values, lanes: values.max()),
    (
        "setp.lt.s32 %p1, %r1, 0; vote.sync.ballot.b32 %r2, %p1, {m};",
        lambda values, lanes: (1 << lanes[values >> 31 == 1]).sum(),
    ),
    (
        "elect.sync %r3|%p1, {m}; shfl.sync.idx.b32 %r2, %r1, %r3, 31, {m};",
        lambda values, lanes: values[0],
    ),
]


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = itertools.count()

    def test(self):
        """Sets %p2, by lane, by warp or rarely."""
        shift, bits = self.random.randrange(8, 24), self.random.choice([1, 1, 7])
        if self.random.random() < 0.2:
            return "and.b32 %r3, %t, 32; setp.eq.u32 %p2, %r3, 0;", lambda x: np.arange(THREADS) & 32 == 0
        ptx = f"shr.u32 %r3, %r1, {shift}; and.b32 %r3, %r3, {bits}; setp.eq.u32 %p2, %r3, 0;"
        return ptx, lambda x: x >> shift & bits == 0

    def sequence(self, mask, depth):
        kinds = [self.exchange, self.exchange, self.private] + [self.branch, self.loop] * (depth < 3)
        parts = [self.random.choice(kinds)(mask, depth + 1) for _ in range(self.random.randint(1, 3))]

        def model(x, active):
            for _, part in parts:
                active = part(x, active)
            return active

        return "\n".join(ptx for ptx, _ in parts), model

    def private(self, mask, depth):
        def model(x, active):
            x[active] = (x * 0x9E3779B1 + 1)[active] & 0xFFFFFFFF
            return active

        return "mad.lo.u32 %r1, %r1, 0x9E3779B1, 1; st.volatile.u32 [%at], %r1;", model

    def exchange(self, mask, depth):
        ptx, combine = self.random.choice(EXCHANGES)

        def model(x, active):
            x[active] = (x * 33 + per_warp(x, active, combine))[active] & 0xFFFFFFFF
            return active

        return ptx.format(m=mask) + " mad.lo.u32 %r1, %r1, 33, %r2;", model

    def branch(self, mask, depth):
        n, (test, holds) = next(self.names), self.test()
        (yes, then), (no, otherwise) = self.sequence(f"yes{n}", depth), self.sequence(f"no{n}", depth)
        ptx = f""".reg .b32 yes{n}, no{n}; {test}
            vote.sync.ballot.b32 yes{n}, %p2, {mask}; vote.sync.ballot.b32 no{n}, !%p2, {mask};
            @!%p2 bra ELSE{n}; {yes} bra END{n}; ELSE{n}: {no} END{n}:"""

        def model(x, active):
            taken = holds(x)
            return then(x, active & taken) | otherwise(x, active & ~taken)

        return ptx, model

    def loop(self, mask, depth):
        """Up to three rounds by lane. Some lanes skip the rest of a round, or break out of the loop."""
        n, (test, holds), breaks = next(self.names), self.test(), self.random.random() < 0.5
        (first, before), (second, after) = self.sequence(f"in{n}", depth), self.sequence(f"on{n}", depth)
        ptx = f""".reg .b32 in{n}, on{n}, left{n}; mov.b32 in{n}, {mask}; bfe.u32 left{n}, %r1, 5, 2;
            TOP{n}: setp.ne.u32 %p2, left{n}, 0; vote.sync.ballot.b32 in{n}, %p2, in{n}; @!%p2 bra END{n};
            sub.u32 left{n}, left{n}, 1; {first} {test} vote.sync.ballot.b32 on{n}, !%p2, in{n};
            {f"mov.b32 in{n}, on{n}; @%p2 bra END{n};" if breaks else f"@%p2 bra TOP{n};"}
            {second} bra TOP{n}; END{n}:"""

        def model(x, active):
            left, inside = x >> 5 & 3, active
            for done in range(3):
                inside = before(x, inside & (left > done))
                going_on = after(x, inside & ~holds(x))
                inside = going_on if breaks else inside
            return active

        return ptx, model


def check(seed, arch):
    ptx, model = Program(seed).sequence("-1", 0)
    x = np.random.default_rng(seed).integers(0, 1 << 32, THREADS)
    got = run(f"ld.u32 %r1, [%at]; {ptx} st.u32 [%at], %r1;", x, arch=arch)
    model(x, np.ones(THREADS, bool))
    assert got.tolist() == x.tolist()


@pytest.mark.parametrize("seed", range(12))
def test_lanes_meet_as_their_masks_say(seed):
    check(seed, GPUS[seed % len(GPUS)])
