"""Each pass turns the IR of its file tests into what they expect, and does not when it is skipped."""

import pytest

import ptxlate
from tests.lower.kernels import lowered
from tests.passes import files

on_each_case = pytest.mark.parametrize(
    "case", files.CASES, ids=lambda case: f"{case.parent.name}/{case.stem}"
)


@on_each_case
def test_the_ir(case):
    before, after = files.before_and_after(case)
    assert files.page(before, after) == case.with_suffix(".txt").read_text()
    assert (before == after) == case.stem.startswith("keeps")


@on_each_case
def test_a_skipped_pass_changes_nothing(case, monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", f"skip={case.parent.name}")
    before, after = files.before_and_after(case)
    assert before == after


def test_every_pass_has_a_test_that_it_changes():
    assert {case.parent.name for case in files.CASES if not case.stem.startswith("keeps")} == set(files.NAMES)


def test_print_shows_the_ir_after_each_pass_that_changes_it(monkeypatch, capsys):
    monkeypatch.setenv("PTXLATE_DEBUG", "print")
    lowered("setp.eq.u32 %p1, %t, 0; @%p1 bra A; add.u32 %t, %t, 1; A: st.u32 [%at], %t;")
    steps = [line for line in capsys.readouterr().err.splitlines() if line.startswith("// After")]
    assert steps == ["// After resolving", "// After if-convert"]


@pytest.mark.parametrize(
    ("switch", "message"), [("skip=nothing", "none of: .*if-convert"), ("loud", "expected print")]
)
def test_an_unknown_switch_is_refused(switch, message, monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", switch)
    with pytest.raises(ptxlate.PtxlateError, match=message):
        lowered("")
