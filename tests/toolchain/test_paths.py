"""Files that cannot be looked at, names that are not text, and output that cannot be written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import ptxlate
from tests.toolchain.samples import kernel, module

ARCH = ("--arch", "gfx1100")
GOOD = module(kernel("a"))
UNREACHABLE = "x" * 300  # stat() fails as it does in another user's folder, and for root too


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["compile", UNREACHABLE], "cannot read"),
        (["compile", UNREACHABLE, "-o", "k.ptx"], "cannot read"),
        (["compile", "k.ptx", "-o", UNREACHABLE], "cannot write"),
        (["inspect", UNREACHABLE], "cannot read"),
    ],
)
def test_an_unreachable_path(command, arguments, cause):
    Path("k.ptx").write_text(GOOD)
    result = command(*arguments, *ARCH)
    assert result.exit_code == 1 and result.stderr.startswith(f"error: {cause} {UNREACHABLE}")


def test_an_unreachable_cache_is_empty(command, monkeypatch):
    monkeypatch.setenv("PTXLATE_CACHE_DIR", UNREACHABLE)
    assert "entries  0" in command("cache").stdout


def test_a_name_that_is_not_text(command):
    Path("caf\udce9.ptx").write_text(GOOD)
    assert command("inspect", "caf\udce9.ptx", "-k", "a", *ARCH).stdout.startswith("caf\\udce9.ptx: 1 kernel")


def test_a_damaged_code_object_is_named(command):
    data = ptxlate.compile(GOOD, "gfx1100").data
    Path("whole.hsaco").write_bytes(data)
    Path("cut.hsaco").write_bytes(data[:700])
    assert command("inspect", "whole.hsaco", "cut.hsaco").stderr.startswith("error: cut.hsaco: damaged")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_standard_output_that_takes_nothing(monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)

    def ending(descriptor):
        with open(descriptor, "wb") as output:
            words = [sys.executable, "-m", "ptxlate", "cache"]
            result = subprocess.run(words, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
        return result.returncode, result.stderr

    reading, writing = os.pipe()
    os.close(reading)
    assert ending(writing) == (1, "")
    assert ending(os.open("/dev/full", os.O_WRONLY)) == (1, "error: [Errno 28] No space left on device\n")
