import numpy as np
import pytest

from tests.matrix import reference
from tests.matrix.programs import WARPS, program
from tests.matrix.reference import GPUS

# In these, a loop starts with a product that nothing uses, and LLVM would thread a branch past its head.
DEAD_PRODUCTS = [27, 167]
# In these LLVM would run a product that no lane wants, or leave out an MFMA's wait states between blocks.
BETWEEN_BLOCKS = [46, 32, 65]
SLOW = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(30, 84) if seed not in BETWEEN_BLOCKS]
SEEDS = [*range(18), *DEAD_PRODUCTS, *BETWEEN_BLOCKS, *SLOW]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program_gives_what_numpy_does(seed):
    source, data, expected = program(seed)
    got, _ = reference.launch(source, GPUS[seed % len(GPUS)], 32 * WARPS, data)
    assert np.array_equal(got, expected)
