"""Strict mode shows what the default forgives, and passes what is right. No tool is needed but pip's."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import ptxlate
from ptxlate.cases.reader import find_cases, read_case
from ptxlate.cases.replay import check_results
from ptxlate.emulator.semantics.inexact import roughly, truncating_dot
from ptxlate.errors import PtxlateError
from tests.emulator.support import FAMILIES
from tests.runtime.test_examples import EXAMPLES, FOLDER

ROOT = Path(__file__).parents[2]
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry k(.param .u64 buffer, .param .u32 count) {{
    .reg .b32 %t, %n, %x, %y, %at;
    .reg .b64 %base, %p;
    .reg .pred %c;
    .shared .align 4 .b8 tile[1024];
    ld.param.u64 %base, [buffer];
    ld.param.u32 %n, [count];
    mov.u32 %t, %tid.x;
    mad.wide.u32 %p, %t, 4, %base;
    ld.global.u32 %x, [%p];
    {}
    st.global.u32 [%p], %x;
}}
"""
# Each round, a thread takes the number of its twin in another wave and adds one.
EXCHANGE = """
    mov.u32 %at, tile;  mad.lo.u32 %y, %t, 4, %at;  st.shared.u32 [%y], %x;  bar.sync 0;
    mov.u32 %y, %t;
again:
    .pragma "nounroll";
    bar.sync 0;
    xor.b32 %x, %y, 64;  mad.lo.u32 %x, %x, 4, %at;  ld.shared.u32 %x, [%x];  add.u32 %x, %x, 1;
    xor.b32 %y, %y, 128;  mad.lo.u32 %t, %y, 4, %at;  st.shared.u32 [%t], %x;
    sub.u32 %n, %n, 1;  setp.ne.u32 %c, %n, 0;
    @%c bra again;
"""
INCREMENT = "add.u32 %x, %x, %n;"


def run(name, body, values, count=0):
    with ptxlate.open_device(name) as device:
        buffer = device.to_device(values)
        device.load(KERNEL.format(body))["k"].launch(1, len(values), buffer, count)
        return buffer.to_numpy()


@pytest.mark.parametrize("arch", [*FAMILIES, "gfx1030"])
def test_doctors_self_test(arch):
    with ptxlate.open_device(f"emu:{arch}:strict") as device:
        cases = find_cases(ROOT / "ptxlate" / "cases" / "self_test")
        assert [line for path in cases for line in check_results(read_case(path), device)] == []


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES)
def test_examples(example):
    command = [sys.executable, FOLDER / f"{example}.py", "--device", "emu:gfx1100:strict"]
    assert "agrees with NumPy" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("arch", FAMILIES)
def test_a_barrier_that_does_not_wait_for_a_store_is_a_race(arch, monkeypatch):
    values = np.arange(128, dtype=np.uint32) * 100
    expected = values[np.arange(128) ^ 64] + 5
    assert (run(f"emu:{arch}:strict", EXCHANGE, values, 5) == expected).all()
    monkeypatch.setenv("PTXLATE_DEBUG", "skip=barrier-wait")
    assert (run(f"emu:{arch}", EXCHANGE, values, 5) == expected).all()
    assert (run(f"emu:{arch}:strict", EXCHANGE, values, 5) != expected).any()


def test_the_seed_decides_the_order_of_waves():
    def order(name):
        tickets = run(
            name, "atom.global.add.u32 %x, [%base+1020], 1; setp.eq.u32 %c, %t, 255; @%c ret;", zeros
        )
        assert len(set(tickets[:255])) == 255
        return tuple(np.argsort(tickets[::32]))

    zeros = np.zeros(256, np.uint32)
    orders = [order(f"emu:gfx1100:strict={seed}") for seed in (1, 1, 2, 3)]
    assert orders[0] == orders[1]
    assert len({order("emu:gfx1100"), *orders}) == 4


def test_the_seed_decides_what_unwritten_memory_holds():
    body, zeros = "ld.volatile.shared.u32 %x, [tile];", np.zeros(1, np.uint32)
    found = [run(f"emu:gfx1100:strict={seed}", body, zeros)[0] for seed in (1, 1, 2)]
    assert found[0] == found[1] != found[2]


def test_a_reciprocal_is_off_by_up_to_an_ulp():
    values = np.random.default_rng(1).uniform(1, 2, 256).astype(np.float32)
    for name, low, high in (("emu:gfx1100", 0.4, 0.5), ("emu:gfx1100:strict", 0.9, 1)):
        errors = (run(name, "rcp.approx.ftz.f32 %x, %x;", values) - 1 / values.astype(np.float64)) * 2**24
        assert low < errors.max() <= high
        assert low < -errors.min() <= high


@pytest.mark.parametrize(("dtype", "ulps"), [(np.float16, 0.51), (np.float64, 2**29)])
def test_the_errors_of_other_widths(dtype, ulps):
    values = np.random.default_rng(1).uniform(1, 2, 2000).astype(dtype)
    results = roughly(np.reciprocal, 1, values).tolist()
    worst = max(abs(Fraction(r) - 1 / Fraction(v)) for r, v in zip(results, values.tolist(), strict=True))
    assert 0.98 * ulps < worst * 2 ** (np.finfo(dtype).nmant + 1) <= ulps
    with np.errstate(all="ignore"):
        assert roughly(np.reciprocal, 1, np.array([4, 0, np.inf], dtype)).tolist() == [0.25, np.inf, 0]


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ((3, 8, 8, 4, -1), 55.000004),  # as measured, in ROCm/rocm-systems issue 12056
        ((3, 8, 8, 4, 1), 57),
        ((0, 1, -0.0, 1, -0.0), 0),
        ((np.inf, 1, 1, 1, 1), np.inf),
    ],
)
def test_rdna3s_dot_product(terms, expected):
    with np.errstate(all="ignore"):
        assert truncating_dot(*np.array(terms, float)[:, None], "f16", "f32") == np.float32(expected)


def race(seed, ordered):
    """One stream fills a buffer, and another adds to it."""
    with ptxlate.open_device(f"emu:gfx1100:strict={seed}") as device:
        kernel, buffer = device.load(KERNEL.format(INCREMENT))["k"], device.zeros(1, np.uint32)
        first, second = device.stream(), device.stream()
        device.memset(buffer, 1, stream=first)
        if ordered:
            second.wait(first.record())
        counts = kernel.launch(1, 1, buffer, 1, stream=second)
        result = int(buffer.to_numpy()[0])
        assert counts.total > 0
        return result


def test_streams_keep_only_the_order_that_was_asked_for():
    assert {race(seed, ordered=True) for seed in range(8)} == {0x01010102}
    assert {race(seed, ordered=False) for seed in range(8)} == {0x01010101, 0x01010102}


def test_a_stream_runs_when_it_is_waited_for_or_polled():
    with ptxlate.open_device("emu:strict") as device:
        kernel, stream, pinned = (
            device.load(KERNEL.format(INCREMENT))["k"],
            device.stream(),
            device.pinned(1, "u4"),
        )
        pinned[0] = 0
        kernel.launch(1, 1, pinned, 1, stream=stream)
        assert pinned[0] == 0
        stream.synchronize()
        assert pinned[0] == 1
        kernel.launch(1, 1, pinned, 1, stream=stream)
        event = stream.record()
        assert [event.done() for _ in range(3)] == [False, False, True]
        assert pinned[0] == 2


def test_a_fault_on_a_stream_is_reported_by_the_wait():
    with ptxlate.open_device("emu:strict") as device:
        stream = device.stream()
        device.load(KERNEL.format("trap;"))["k"].launch(1, 1, device.zeros(1, "u4"), 0, stream=stream)
        with pytest.raises(PtxlateError, match="'k' failed on the emulator: trap"):
            stream.synchronize()


def test_the_variable_makes_every_emulator_strict(monkeypatch):
    monkeypatch.setenv("PTXLATE_EMULATOR_STRICT", "7")
    with ptxlate.open_device("emu:gfx942") as device:
        assert device.name == "emu:gfx942:strict=7"


@pytest.mark.parametrize("name", ["emu:gfx1100:strict=", "emu:gfx1100:strict=-1", "emu:gfx1100:stricter"])
def test_a_bad_seed(name):
    with pytest.raises(PtxlateError, match=f"the seed in '{name}' must be a whole number"):
        ptxlate.open_device(name)
