"""The decoder agrees with llvm-objdump on all that the compiler emits for the cases and the examples."""

from pathlib import Path

import pytest

import ptxlate
from ptxlate.cases.reader import find_cases, read_case
from tests.emulator.disassembly import disagreements
from tests.emulator.support import FAMILIES

pytestmark = pytest.mark.tools

ROOT = Path(__file__).parents[2]
CASES = [read_case(path) for path in find_cases(ROOT / "tests" / "ptx")]
PROGRAMS = {case.ptx for case in CASES if case.error is None}
PROGRAMS |= {(path,) for path in (ROOT / "examples").glob("*.ptx")}


@pytest.mark.parametrize("arch", FAMILIES)
@pytest.mark.parametrize("program", sorted(PROGRAMS), ids=lambda paths: paths[0].stem)
def test_decoder_agrees_with_objdump(program, arch):
    wrong, compared = disagreements(ptxlate.compile(program, arch=arch).data)
    assert not wrong, "\n".join(wrong)
    assert compared > 0
