"""A sample of the conformance cases; `python -m tests.conformance` runs them all."""

import pytest

from tests.conformance import suite

CASES = suite.load()
SAMPLES = [
    pytest.param(case, device, id=f"{device}-{case.name}")
    for start, device in enumerate(["emu:gfx1100", "emu:gfx1201", "emu:gfx942"])
    for case in CASES[20 * start :: 61]
]


@pytest.mark.parametrize(("case", "device"), SAMPLES)
def test_compiled_ahead_of_time_matches_nvidia(case, device):
    assert case.problems(device, ahead_of_time=True) == []


def test_a_wrong_result_is_noticed():
    (case,) = suite.load("^reports/warp_sz$")
    assert case.mismatches({0: case.arguments()[0]})
