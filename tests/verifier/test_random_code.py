"""Whatever the bits of a function, the verifier gives findings. It never breaks."""

import random

import pytest

import ptxlate
from ptxlate.codeobject.reader import read_code_object
from ptxlate.emulator.gpus import GPUS
from ptxlate.verifier import verify
from ptxlate.verifier.functions import loaded
from tests.emulator.test_random_code import random_code
from tests.verifier.test_faults import CHOLESKY


@pytest.mark.parametrize("arch", ["gfx1030", "gfx1100", "gfx1201", "gfx950"])
def test_random_instructions(arch):
    data, rng = ptxlate.compile(CHOLESKY, arch=arch).data, random.Random(arch)
    code = read_code_object(data)
    symbol = code.symbols["potrf"]
    original = loaded(code, symbol.address, symbol.size)
    pieces = list(random_code(GPUS[arch].family, rng))[::2]
    rng.shuffle(pieces)
    noise, rules = b"".join(piece[:12] for piece in pieces), set()
    for start in range(0, len(noise) - len(original), len(original)):
        findings = verify(data.replace(original, noise[start : start + len(original)]))
        assert all(0 <= f.address - symbol.address < symbol.size and f.function == "potrf" for f in findings)
        rules.update(finding.rule for finding in findings)
    assert rules >= {"operand", "wait"}
