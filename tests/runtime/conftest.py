"""The `device` fixture is the emulator, or the device that PTXLATE_TEST_DEVICE names.

So the tests that take it hold for every device: test_hip.py runs them through the HIP stand-in.
"""

import os
from pathlib import Path

import pytest

import ptxlate

KERNELS = Path(__file__).parent / "data" / "kernels.ptx"


@pytest.fixture
def device():
    with ptxlate.open_device(os.environ.get("PTXLATE_TEST_DEVICE", "emu")) as opened:
        yield opened


@pytest.fixture
def module(device):
    return device.load(KERNELS)


@pytest.fixture
def emulator():
    with ptxlate.open_device("emu") as opened:
        yield opened
