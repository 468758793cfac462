"""The examples, on the three emulated families."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import ptxlate

FOLDER = Path(__file__).parents[2] / "examples"
EXAMPLES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "common")
EVERYDAY = ("q4_0_matvec", "gfx1100")


@pytest.fixture
def run(monkeypatch):
    def run(example, arch):
        monkeypatch.syspath_prepend(FOLDER)
        monkeypatch.setattr(sys, "argv", [example, "--device", f"emu:{arch}"])
        runpy.run_path(str(FOLDER / f"{example}.py"), run_name="__main__")

    return run


@pytest.mark.parametrize(
    ("example", "arch"),
    [
        pytest.param(example, arch, marks=[] if (example, arch) == EVERYDAY else pytest.mark.slow)
        for example in EXAMPLES
        for arch in ("gfx1100", "gfx1201", "gfx942")
    ],
)
def test_it_agrees_with_numpy(run, capsys, example, arch):
    run(example, arch)
    first, *rest = capsys.readouterr().out.splitlines()
    assert first == f"running on emu:{arch} (the emulator, not a GPU)"
    assert rest and all("agrees with NumPy" in line for line in rest)


def test_a_wrong_result_fails(run, monkeypatch):
    monkeypatch.setattr("ptxlate.runtime.memory.Buffer.to_numpy", lambda self: np.full(self.shape, np.nan))
    with pytest.raises(SystemExit, match="DISAGREES"):
        run(*EVERYDAY)


@pytest.mark.slow
def test_attention_uses_the_fp8_matrix_cores_of_gfx942():
    assert "_fp8_fp8" in ptxlate.compile(FOLDER / "fp8_attention.ptx", arch="gfx942").assembly
