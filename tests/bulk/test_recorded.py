"""Bulk copies, tensor maps and clusters against what an H200 gave."""

import zlib

import numpy as np
import pytest

import ptxlate
from tests.bulk.programs import PROGRAMS, RECORDED
from tests.lower.kernels import GPUS

_ON_CDNA = "1024", "768"  # where the warps of a wave take turns


def _gpu(name):
    """The GPUs take turns by kernel, since translating costs more than running."""
    if name.endswith(_ON_CDNA):
        return "gfx942"
    kernel = name if name[-1] == "d" or name.startswith("triton") else name.partition("-")[0]
    return GPUS[zlib.crc32(kernel.encode()) % len(GPUS)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    strict = "" if "matmul" in name else ":strict"  # there, RDNA3's products are not exact
    with ptxlate.open_device(f"emu:{_gpu(name)}{strict}") as device, np.load(RECORDED) as recorded:
        np.testing.assert_array_equal(PROGRAMS[name](device), recorded[name])
