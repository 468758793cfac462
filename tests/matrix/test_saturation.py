"""`.satfinite` limits the whole of each product's sum, in the rounds that are proved safe and after them."""

import random

import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.reference import GPUS

LIMITS = np.iinfo(np.int32)


@pytest.mark.parametrize("seed", range(12))
def test_sums_that_reach_a_limit_and_come_back(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    k, safe, sign = rng.choice([16, 32, 32]), rng.randrange(16, 20), rng.choice([-1, 1])
    start, rounds = sign * (LIMITS.max - safe * (k << 14)), safe + rng.choice([-2, 0, 1, 6, 6, 6])
    # All rounds head for the limit, and from the last safe one on, parts of a product pull the other way.
    a = np.full((rounds, 16, k), -128, np.int8)
    b = np.full((rounds, 8, k), -128 if sign > 0 else 127, np.int8)
    b[safe:] = np.where(numbers.random(b[safe:].shape) < 0.4, ~b[safe:], b[safe:])
    expected = np.full((16, 8), start, np.int64)
    for left, right in zip(a.astype(np.int64), b, strict=True):
        expected = np.clip(expected + left @ right.T, LIMITS.min, LIMITS.max)
    words = np.zeros((rounds, 32, 32), np.int8)
    words[..., : k // 2] = a[:, *reference.factor_places(16, k, 1)]
    words[..., 16 : 16 + k // 4] = b[:, *reference.factor_places(8, k, 1)]
    sums, factors = (
        "{%r0, %r1, %r2, %r3}",
        "{%r4, %r5, %r6, %r7}, {%r8, %r9}" if k == 32 else "{%r4, %r5}, {%r8}",
    )
    end = rng.choice(["setp.lt.u32 %p, %i, %n; @%p bra again;", "setp.ge.u32 %p, %i, %n; @!%p bra again;"])
    body = f""".reg .b32 %r<10>, %i, %n; .reg .pred %p; mov.u32 %i, 0; mov.u32 %n, %nctaid.x;
        mul.lo.u32 %n, %n, {rounds}; mad.wide.u32 %words, %t, 32, %words; mad.wide.u32 %out, %t, 16, %out;
        {" ".join(f"mov.b32 %r{i}, {start};" for i in range(4))}
        again: ld.global.v4.b32 {{%r4, %r5, %r6, %r7}}, [%words]; ld.global.v2.b32 {{%r8, %r9}}, [%words+16];
        mma.sync.aligned.m16n8k{k}.row.col.satfinite.s32.s8.s8.s32 {sums}, {factors}, {sums};
        add.u64 %words, %words, 1024; add.u32 %i, %i, 1; {end}
        st.global.v4.b32 [%out], {sums};"""
    source = reference.kernel(["words", "out"], body)
    got, counts = reference.launch(source, GPUS[seed % 3], 32, words, np.zeros((32, 4), np.int32))
    assert np.array_equal(got, expected[reference.sum_places(16)])
    if rounds <= safe:
        assert not any(name.startswith(("v_add_nc_i32", "v_add_i32")) for name in counts.by_mnemonic)
