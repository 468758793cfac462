"""Random programs against the results that an NVIDIA H200 gave for them."""

from pathlib import Path

import numpy as np
import pytest

import ptxlate
from tests.random_programs import results
from tests.random_programs.generator import generate

RECORDED = np.load(Path(__file__).parent / "recorded.npz")
_EVERYDAY = 30


def cases():
    for index, key in enumerate(RECORDED):
        for arch in ("gfx1100", "gfx942", "gfx1201"):
            slow = arch != "gfx1100" or index >= _EVERYDAY
            yield pytest.param(key, arch, marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(("key", "arch"), list(cases()))
def test_program(key, arch):
    seed = int(key.partition("-")[0])
    program = generate(seed)
    assert results.key(seed, program) == key, "the generator has changed: record again on an NVIDIA GPU"
    with ptxlate.open_device(f"emu:{arch}") as device:
        assert results.difference(device, program, RECORDED[key]) == ""
