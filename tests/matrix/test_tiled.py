import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.tiled import program

# The block is known where a kernel is not compiled ahead of time, and two warps may then share a wave.
BUILDS = [(arch, False) for arch in (*reference.GPUS, "gfx942", "gfx90a")] + [
    ("gfx1201", True),
    ("gfx942", True),
]


@pytest.mark.parametrize(
    "seed", [*range(14), *(pytest.param(s, marks=pytest.mark.slow) for s in range(14, 49))]
)
def test_a_random_tiled_kernel_gives_what_numpy_does(seed, monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", "verify")
    source, block, tile, data, expected = program(seed)
    arch, ahead_of_time = BUILDS[seed % len(BUILDS)]
    got, _ = reference.launch(source, arch, block, tile, data, ahead_of_time=ahead_of_time)
    assert np.array_equal(got, expected)
