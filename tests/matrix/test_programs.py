import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.programs import WARPS, program
from tests.matrix.reference import GPUS

# In these, a loop starts with a product that nothing uses, and LLVM would thread a branch past its head.
DEAD_PRODUCTS = [27, 167]
SEEDS = [*range(18), *DEAD_PRODUCTS, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 84))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_what_numpy_does(seed):
    source, data, expected = program(seed)
    got, _ = reference.launch(source, GPUS[seed % len(GPUS)], 32 * WARPS, data)
    assert np.array_equal(got, expected)
