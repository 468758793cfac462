import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.programs import WARPS, program
from tests.matrix.reference import GPUS

SEEDS = [*range(18), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(18, 72))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_what_numpy_does(seed):
    source, data, expected = program(seed)
    got, _ = reference.launch(source, GPUS[seed % len(GPUS)], 32 * WARPS, data)
    assert np.array_equal(got, expected)
