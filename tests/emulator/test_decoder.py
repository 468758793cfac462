"""The decoder agrees with llvm-objdump on random instructions of every opcode that has semantics."""

import random
import re

import pytest

from ptxlate.emulator.encoding.families import opcodes
from ptxlate.emulator.encoding.instruction import LITERAL
from ptxlate.emulator.gpus import GPUS
from tests.emulator.disassembly import disagreements
from tests.emulator.support import FAMILIES, clang

pytestmark = pytest.mark.tools

TRIES = 6
NO_OPERATION = 0xBF800000
# Instructions with bits set that mean nothing, and those that the emulator refuses.
REFUSED = re.compile(
    "^flat_.*offset:[4-8][0-9]{3}|^v_nop|^v_pipeflush|does not|only|cannot|past the|unknown|is not a"
)


def dpp_markers(family):
    """SDWA is left to other tests, because llvm-objdump crashes on an invalid one."""
    return [number for number, name in family.extensions.items() if name != "sdwa"]


def random_field(rng, name, mask, family):
    """Mostly what makes a valid instruction: even registers, and few modifiers."""
    if mask == 511:
        others = [LITERAL, *dpp_markers(family)] if name == "src0" else []
        return rng.choice([256 + 4 * rng.randrange(25)] * 6 + [8, 129, 200, *others])
    if re.search("dst|src|data|addr|base|carry|soffset|resource", name):
        return 4 * rng.randrange(min(mask, 100) // 4) if rng.random() < 0.7 else 0
    if name in ("immediate", "offset"):
        return 4 * rng.randrange(200)
    return rng.randint(0, mask) if rng.random() < 0.3 or name == "segment" else 0


def next_word(rng, extension):
    register = 4 * rng.randrange(25)
    if extension == "dpp16":
        return register | rng.choice([0x1B, 0x103, 0x12F, 0x141]) << 8 | rng.getrandbits(8) << 24
    # A literal, or DPP8's selectors, that is a harmless instruction if nothing takes it in.
    return NO_OPERATION | register


def candidates(family, rng):
    for format in family.formats:
        for opcode in list(opcodes(family)[format.name]) * TRIES:
            fields = {name: random_field(rng, name, mask, family) for name, _, mask in format.fields}
            fields["op"] = opcode
            if format.size == 8 and fields.get("src0") in (LITERAL, *family.extensions) and family.cdna:
                continue  # CDNA has no room for another word
            if fields.get("src0") in family.extensions and fields.get("src1") == 200 and format.size == 8:
                fields["src1"] = 8  # after DPP, llvm-objdump shows v_fmac_f16's -8 as its number, 0xc8
            bits = (
                format.prefix << format.prefix_shift
                | next_word(rng, family.extensions.get(fields.get("src0"))) << 8 * format.size
            )
            for name, shift, mask in format.fields:
                bits |= (fields[name] & mask) << shift
            yield bits.to_bytes(format.size + 4, "little")


@pytest.mark.parametrize("arch", [*FAMILIES, "gfx1030"])
def test_random_instructions(arch):
    codes = candidates(GPUS[arch].family, random.Random(arch))
    lines = "".join(f'".byte {",".join(map(str, code))}\\n s_nop 0\\n s_nop 0\\n"\n' for code in codes)
    wrong, compared = disagreements(clang(f'kernel void k(void) {{}}\n__asm__(".text\\n"\n{lines});', arch))
    wrong = [line for line in wrong if not REFUSED.search(line) and "/*" not in line]
    assert not wrong, "\n".join(wrong)
    assert compared > 1500
