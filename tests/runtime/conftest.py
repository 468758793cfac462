"""The `device` fixture is the emulator, or the device that PTXLATE_TEST_DEVICE names.

So the tests that take it hold for every device: test_hip.py runs them on AMD's runtime and the mock driver.
"""

import os
from pathlib import Path

import pytest

import ptxlate

KERNELS = Path(__file__).parent / "data" / "kernels.ptx"
NAMED = os.environ.get("PTXLATE_TEST_DEVICE")
EMULATED = [
    "emu:gfx1100",
    *(pytest.param(f"emu:{arch}", marks=pytest.mark.slow) for arch in ("gfx1201", "gfx942")),
]


@pytest.fixture(params=[NAMED] if NAMED else EMULATED)
def device(request):
    with ptxlate.open_device(request.param) as opened:
        yield opened


@pytest.fixture
def module(device):
    return device.load(KERNELS)


@pytest.fixture
def emulator():
    with ptxlate.open_device("emu") as opened:
        yield opened
