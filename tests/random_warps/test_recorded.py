"""Random warp programs against the results that an NVIDIA GPU gave for them."""

import pytest

from tests.lower.kernels import GPUS
from tests.random_warps import results

LINES = results.RECORDED.read_text().splitlines()
_EVERYDAY, _SAMPLE = 24, 210


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.slow] * (n >= _EVERYDAY)) for n in range(_SAMPLE)]
)
def test_program(seed, monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", "verify")
    assert results.problem(f"emu:{GPUS[seed % len(GPUS)]}", LINES[seed]) == ""
