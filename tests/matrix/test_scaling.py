"""Multiplications between products give the same whether or not the products take them over."""

import random

import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.reference import GPUS, braces

ROUNDS = 2
A, B = "{%r12, %r13, %r14, %r15}", ["{%r16, %r17}", "{%r18, %r19}"]


def statements(rng, sums):
    """Multiplications (target, x, y) of the sums, mostly in place and by %r8 or %r9, and two products."""
    disorder = rng.choice([0, 0, 0.1])

    def vary(usual):
        return rng.randrange(12) if rng.random() < disorder else usual

    muls = [(vary(i), *rng.sample([vary(i), vary(8 + i // 2 % 2)], 2)) for i in range(sums)]
    if rng.random() < 0.7:
        muls = [(target, *sorted(sources)) for target, *sources in muls]
    spoilers = [(rng.choice([8, 10]), rng.choice([0, 11]), 11)] * rng.choice([0, 0, 1])
    cut = rng.choice([sums, sums // 2])
    return [*muls[:cut], *spoilers, 0, *muls[cut:], 1]


@pytest.mark.parametrize("seed", range(18))
def test_scaled_sums_round_a_loop(seed):
    type, dtype, sums = [("f32", np.float32, 8), ("f16", np.float16, 4)][seed % 2]
    steps, numbers = statements(random.Random(seed), sums), np.random.default_rng(seed)
    a, b = numbers.integers(-2, 3, (2, 16, 16)).astype(np.float16)
    registers = numbers.choice([-2, -1, 1, 2], (12, 32, 8 // sums)).astype(dtype)
    factors = [
        a[reference.factor_places(16, 16, 2)],
        *(x[reference.factor_places(8, 16, 2)] for x in np.split(b, 2)),
    ]
    data = np.hstack([part.copy().view(np.uint32) for part in (*registers, *factors)])
    halves = np.split(np.arange(sums), 2)

    def text(step):
        if isinstance(step, tuple):
            return "mul.{} %r{}, %r{}, %r{};".format(type.replace("f16", "f16x2"), *step)
        c = braces(f"%r{i}" for i in halves[step])
        return f"mma.sync.aligned.m16n8k16.row.col.{type}.f16.f16.{type} {c}, {A}, {B[step]}, {c};"

    for step in steps * ROUNDS:
        if isinstance(step, tuple):
            registers[step[0]] = registers[step[1]] * registers[step[2]]
        else:
            added = (a.astype(np.float32) @ np.split(b, 2)[step].T)[reference.sum_places(16)]
            registers[halves[step]] += added.reshape(32, sums // 2, -1).transpose(1, 0, 2).astype(dtype)
    body = f""".reg .b32 %r<20>, %i; .reg .pred %p; mad.wide.u32 %data, %t, 80, %data; mov.u32 %i, 0;
        {" ".join(f"ld.global.b32 %r{i}, [%data+{4 * i}];" for i in range(20))}
        again: {" ".join(map(text, steps))}
        add.u32 %i, %i, 1; setp.lt.u32 %p, %i, {ROUNDS}; @%p bra again;
        {" ".join(f"st.global.b32 [%data+{4 * i}], %r{i};" for i in range(12))}"""
    got, _ = reference.launch(reference.kernel(["data"], body), GPUS[seed % 3], 32, data)
    assert np.array_equal(got[:, :12].copy().view(dtype), np.hstack(registers))
