"""Whatever the bits, an instruction runs or is a fault. It never breaks the emulator."""

import random

import numpy as np
import pytest

from ptxlate.emulator.encoding.decoder import decode
from ptxlate.emulator.encoding.families import opcodes
from ptxlate.emulator.encoding.instruction import EXEC, V0
from ptxlate.emulator.faults import Diverged, Fault
from ptxlate.emulator.gpus import GPUS
from ptxlate.emulator.memory import Memory
from ptxlate.emulator.semantics.bind import bind
from ptxlate.emulator.semantics.operands import Context
from ptxlate.emulator.waves import SCC_SLOT, Batch, Launch, Waves

TRIES = 4


def random_code(family, rng):
    for format in family.formats:
        for opcode in list(opcodes(family)[format.name]) * TRIES:
            bits = format.prefix << format.prefix_shift | rng.getrandbits(32) << 8 * format.size
            for name, shift, mask in format.fields:
                markers = [*family.extensions] if name == "src0" else []
                value = rng.choice(
                    [0, 0, 0, rng.getrandbits(24), rng.getrandbits(24) & ~3, 260, 260, *markers]
                )
                bits |= ((opcode if name == "op" else value) & mask) << shift
            yield bits.to_bytes(16, "little")


def two_waves(gpu, rng):
    """Register 0 of either file is a valid address in every space."""
    memory = Memory()
    memory.map(0, np.zeros(4096, np.uint8), "an allocation")
    scalars = [0, 0, *(rng.choice([rng.getrandbits(32), [1, rng.getrandbits(32)]]) for _ in range(6))]
    scalars += [7] * (SCC_SLOT - len(scalars)) + [1]
    scalars[EXEC : EXEC + 2] = [rng.choice([0, 0xFFFFFFFF, [5, 0xFFFF0000]])] * 2
    batch = Batch(Launch(memory, 0), range(1), 2, gpu.wave_size, 4096, 64)
    waves = Waves(batch, np.arange(2), 0, rng.getrandbits(24), scalars)
    waves.v[V0] = waves.v[V0 + 1] = np.zeros(waves.shape, np.uint32)
    return waves


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1151", "gfx1201", "gfx90a", "gfx950"])
def test_random_instructions_leave_a_sound_state(arch):
    gpu, rng, executed, broken = GPUS[arch], random.Random(arch), 0, {}
    for code in random_code(gpu.family, rng):
        waves, instruction = two_waves(gpu, rng), None
        try:
            instruction = decode(gpu.family, code, 0, 0)
            if action := bind(instruction, Context(gpu, 0)).action:
                with np.errstate(all="ignore"):
                    action(waves)
            assert all(value.dtype == np.uint32 and value.shape == waves.shape for value in waves.v.values())
            assert len(waves.s) == SCC_SLOT + 1
            for value in waves.s:
                assert 0 <= value < 2**32 if type(value) is int else len(value) == 2 and max(value) < 2**32
            executed += 1
        except (Fault, Diverged):
            continue
        except Exception as error:
            broken[repr(error)[:80]] = instruction.mnemonic if instruction else code.hex()
    assert not broken, broken
    assert executed > 1500
