"""Every vector operation gives a lane the same result, however its sources reach it."""

import itertools

import numpy as np
import pytest

from ptxlate.emulator.encoding.instruction import EXEC, V0, Instruction
from ptxlate.emulator.gpus import GPUS
from ptxlate.emulator.memory import Memory
from ptxlate.emulator.semantics.bind import bind
from ptxlate.emulator.semantics.operands import Context
from ptxlate.emulator.semantics.vector import OPERATIONS
from ptxlate.emulator.waves import Batch, Launch, Waves, collapse
from tests.emulator.support import samples

SHAPE = (4, 32)
RESULT, CARRY = 20, 22
NEAREST_WITH_DENORMALS, DOWN_AND_FLUSHING = 0x3F0, 0x30A


def results(name, mode, words, in_vector_registers):
    """With the four sources in registers 0 to 7 of either file, and each wave's lanes all alike."""
    scalars = [collapse(row.tolist()) for row in words] + [0] * 121
    scalars[EXEC] = 0xFFFFFFFF
    waves = Waves(Batch(Launch(Memory(), 0), range(1), 4, 32, 0, 0), np.arange(4), 0, mode, scalars)
    waves.v.update({V0 + n: waves.spread(row[:, None]) for n, row in enumerate(words)})
    operation = OPERATIONS[name]
    files = zip(operation.sources, [*in_vector_registers, False], strict=False)
    sources = tuple(2 * n + V0 * (vector and type != "mask") for n, (type, vector) in enumerate(files))
    destination = RESULT + V0 * (operation.result != "mask")
    instruction = Instruction(name, "VOP3", 8, destination=destination, carry=CARRY, sources=sources)
    with np.errstate(all="ignore"):
        bind(instruction, Context(GPUS["gfx1100"], 0)).action(waves)
    assert all(value.dtype == np.uint32 and value.shape == SHAPE for value in waves.v.values()), name
    return waves.s[RESULT], waves.s[CARRY], [waves.v[V0 + RESULT + n].tolist() for n in (0, 1)]


@pytest.mark.parametrize("mode", [NEAREST_WITH_DENORMALS, DOWN_AND_FLUSHING])
@pytest.mark.parametrize("waves_agree", [False, True])
def test_scalar_and_vector_sources_are_alike(mode, waves_agree):
    for seed, name in enumerate(OPERATIONS):
        words = samples(np.uint32, 32, seed).reshape(8, 4) >> 2
        if waves_agree:
            words[:] = words[:, :1]
        expected = results(name, mode, words, (True, True, True))
        for files in itertools.product((False, True), repeat=min(3, len(OPERATIONS[name].sources))):
            assert results(name, mode, words, files) == expected, (name, files)
