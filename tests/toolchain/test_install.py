"""The package works when installed, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.toolchain.samples import kernel, module

ROOT = Path(__file__).parents[2]
SCRIPT = """
import numpy as np, ptxlate, sys
from pathlib import Path

assert Path(ptxlate.__file__).is_relative_to(sys.argv[1])
with ptxlate.open_device("emu:gfx1100") as device:
    out = device.to_device(np.zeros(1, np.uint32))
    device.load(Path("k.hsaco"))["k"].launch((1, 1, 1), (1, 1, 1), out)
    print(out.to_numpy()[0])
"""


def run(*arguments, **options):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT)
    return next(folder.glob("ptxlate-*.whl"))


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_an_installed_copy_compiles_and_runs_a_kernel(tmp_path, source):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, source(tmp_path))
    (tmp_path / "k.ptx").write_text(module(kernel("k", 42)))
    where = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    run(site / "bin" / "ptxlate", "compile", "k.ptx", "--arch", "gfx1100", **where)
    assert run(sys.executable, "-c", SCRIPT, site, **where) == "42\n"
