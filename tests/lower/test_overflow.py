"""Shared memory that overflows into global memory. On a GPU with very little, every kernel's does."""

from dataclasses import replace

import numpy as np
import pytest

import ptxlate
from ptxlate import compiler, pipeline
from ptxlate.emulator import Machine
from ptxlate.interface import OVERFLOW_LOCK_BYTES, OVERFLOW_SLOT_BYTES, Options
from ptxlate.plan.memory import plan_memory
from ptxlate.plan.overflow import Place
from ptxlate.runtime.device import Device
from ptxlate.runtime.drivers.emulated import EmulatedDriver
from ptxlate.runtime.drivers.emulated_strict import StrictDriver
from ptxlate.targets import find_target
from tests.conformance import suite
from tests.lower.kernels import GPUS, module
from tests.lower.test_launch_options import Launcher

POOL = ".extern .shared .align 16 .b8 pool[];"
LITTLE = 1280  # bytes of LDS, of which variables get the last 256


def problems_with_little_lds(case, arch):
    """The emulator is strict, but for RDNA3, whose products would then be inexact."""
    target = replace(find_target(arch), shared_bytes=LITTLE)
    driver = EmulatedDriver(Machine(target)) if target.family == "RDNA3" else StrictDriver(Machine(target, 0))
    with Device(driver) as device:
        kernel = device.load(case.source)[case.spec["kernel"]]
        return case.mismatches(case.launch(device, kernel)[0])


def cases_with_shared_memory():
    cases = suite.load("", suite.CASES / "system")
    return [case for case in cases if ".shared" in case.spec.get("source", "") or "shared" in case.spec]


@pytest.mark.slow
@pytest.mark.parametrize("arch", GPUS)
def test_recorded_cases(arch):
    sample = cases_with_shared_memory()[GPUS.index(arch) :: 24]
    assert sample and not [case.name for case in sample if problems_with_little_lds(case, arch)]


def planned(body):
    options = Options(find_target("gfx1100"), block=(64, 1, 1), big_shared=True)
    kernel = pipeline.resolve(compiler.open_program(module(body, POOL)).unit("k"), options)
    pipeline.run_passes(kernel)
    return plan_memory(kernel, options).overflow


ADDRESSES = "mov.u32 %r1, pool; mad.lo.u32 %r1, %t, 4, %r1; cvt.u64.u32 %d1, %r1; cvta.shared.u64 %d1, %d1;"


@pytest.mark.parametrize(
    ("access", "place"),
    [
        ("st.shared.u32 [%r1], 1;", Place.START),
        ("st.u32 [%d1+64], 1;", Place.START),
        ("ld.shared.u32 %r2, [%r1]; st.u32 [%d1+64500], %r2;", None),
        ("add.u32 %r1, %r1, %n; st.shared.u32 [%r1], 1;", None),
        ("setp.eq.u32 %p1, %n, 0; selp.b64 %d1, %d1, 256, %p1; st.u32 [%d1], 1;", None),
        ("ld.shared.u32 %r2, [%r1]; st.u32 [%d1+70000], %r2;", Place.SLOT),
    ],
)
def test_an_access_tests_its_address_only_if_it_must(access, place):
    places = planned(ADDRESSES + access).places
    assert next((found for i, found in places.items() if i.form.rule.keyword == "st"), None) is place


# It stores once at the start and the middle, then adds to the end in a loop, by both kinds of address.
HOT_END = f"""{ADDRESSES} st.shared.u32 [%r1], %t; st.u32 [%d1+70000], 1000; st.shared.u32 [%r1+200000], 0;
mov.u32 %r2, %n; again: red.shared.add.u32 [%r1+200000], 1; atom.add.u32 %r3, [%d1+200000], 2;
sub.u32 %r2, %r2, 1; setp.ne.u32 %p1, %r2, 0; @%p1 bra again; bar.sync 0;
ld.u32 %r4, [%at]; add.u32 %r1, %r1, %r4; cvt.u64.u32 %d2, %r4; add.u64 %d1, %d1, %d2;
ld.shared.u32 %r5, [%r1]; ld.u32 %r6, [%d1]; mad.lo.u32 %r5, %r6, 2, %r5; st.u32 [%at], %r5;"""


@pytest.mark.parametrize("arch", GPUS)
def test_the_busiest_part_is_in_lds_and_any_address_finds_its_own(arch):
    plan = planned(HOT_END)
    assert {plan.places[i] for i in plan.places if i.form.rule.keyword in ("red", "atom")} == {Place.WINDOW}
    with ptxlate.open_device(f"emu:{arch}") as device:
        data = device.to_device(np.resize(np.uint32([0, 70000, 200000]), 64))
        device.load(module(HOT_END, POOL))["k"].launch(1, 64, data, 5, shared=201000)
        expected = 3 * np.choose(np.arange(64) % 3, [np.arange(64), 1000, 15])
        np.testing.assert_array_equal(data.to_numpy(), expected)


@pytest.mark.parametrize("arch", GPUS)
def test_blocks_take_turns_at_few_slots_and_leave_them_free(arch):
    body = f"""{ADDRESSES} setp.ge.u32 %p1, %t, 40; @%p1 ret; mov.u32 %r2, %ctaid.x;
    st.shared.u32 [%r1+90000], %r2; bar.sync 0; ld.shared.u32 %r3, [pool+90000];
    mad.wide.u32 %d2, %r2, 4, %data; red.add.u32 [%d2], %r3;"""
    launcher = Launcher(arch, body, POOL, big_shared=True)
    pool = launcher.zeros(2 * OVERFLOW_SLOT_BYTES)
    assert launcher.launch(7, 100, overflow_pool=pool, overflow_slots=2)[:7].tolist() == [*range(0, 280, 40)]
    assert not launcher.machine.memory.view(pool, 2 * OVERFLOW_LOCK_BYTES).any()
