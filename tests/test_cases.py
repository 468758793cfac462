"""The cases in tests/ptx, as `ptxlate test` runs them."""

from pathlib import Path

import pytest

import ptxlate
from ptxlate.cases.reader import find_cases, read_case
from ptxlate.cases.replay import check_golden, check_results, golden_path

FOLDER = Path(__file__).parent / "ptx"
CASES = [read_case(path) for path in find_cases(FOLDER)]
TRANSLATED = [case for case in CASES if case.error is None]
OTHER_GPUS = [pytest.param(arch, marks=pytest.mark.slow) for arch in ("gfx1201", "gfx942")]


def name(case):
    return case.path.stem


@pytest.mark.parametrize("case", CASES, ids=name)
@pytest.mark.parametrize("arch", ["gfx1100", *OTHER_GPUS])
def test_results(case, arch):
    with ptxlate.open_device(f"emu:{arch}") as device:
        problems = check_results(case, device)
    assert not problems, "\n".join(problems)


@pytest.mark.parametrize("case", TRANSLATED, ids=name)
def test_golden(case):
    diff = check_golden(case)
    assert not diff, "\n".join(diff)


def test_nothing_is_left_without_a_case():
    assert set(FOLDER.glob("*.ptx")) == {path for case in CASES for path in case.ptx}
    assert set(golden_path(CASES[0]).parent.glob("*.ll")) <= {golden_path(case) for case in TRANSLATED}
