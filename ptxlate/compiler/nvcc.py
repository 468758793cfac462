"""CUDA C++ to PTX, through NVIDIA's compiler."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ptxlate.errors import PtxlateError

Folders = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Macros = str | Sequence[str]

# sm_80 has `mma`, bf16 and `cp.async`, and nothing that only NVIDIA's hardware can do.
_FLAGS = ("-x", "cu", "-ptx", "-arch=compute_80", "-lineinfo")
_IN_WHEEL = "cu13/bin"  # of the package `nvidia`
_LINES_SHOWN = 40


@dataclass(frozen=True)
class Nvcc:
    """The compiler with its -I and -D options. A macro is NAME or NAME=VALUE."""

    include_dirs: Folders = ()
    defines: Macros = ()

    def ptx_of(self, path: Path, linkable: bool) -> bytes:
        try:
            path.open("rb").close()
        except OSError as error:
            raise PtxlateError(f"cannot read {path}: {error.strerror}") from None
        # nvcc parts an option at its commas and spoils an apostrophe, so folders go by the environment.
        folders = [
            _without(os.pathsep, os.path.abspath(one)) for one in _texts("include_dirs", self.include_dirs)
        ]
        environment = os.environ | {"CPATH": os.pathsep.join(filter(None, [*folders, os.getenv("CPATH")]))}
        # It passes the rest to a shell, in double quotes.
        macros = ["-D" + _without("$`", one).replace(",", r"\,") for one in _texts("defines", self.defines)]
        source = _without('$`"\\', os.path.abspath(path))
        with TemporaryDirectory(prefix="ptxlate-") as folder:
            output = Path(folder, "out.ptx")
            command = [
                _find_nvcc(path),
                *_FLAGS,
                *["-rdc=true"] * linkable,
                *macros,
                "-o",
                str(output),
                source,
            ]
            try:
                ran = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
            except (OSError, ValueError) as error:
                raise PtxlateError(f"cannot run {command[0]}: {error}") from None
            if ran.returncode or not output.exists():
                said = (ran.stdout + ran.stderr).decode(errors="replace").strip().splitlines()
                raise PtxlateError("\n".join([f"nvcc cannot compile {path}:", *said[:_LINES_SHOWN]]))
            return output.read_bytes()


def _texts(what: str, given: Any) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | os.PathLike) and item for item in items):
        raise PtxlateError(f"{what} must be a list of names, not {given!r}")
    return [os.fsdecode(item) for item in items]


def _without(characters: str, text: str) -> str:
    if found := set(text) & set(characters):
        raise PtxlateError(f"nvcc would misread the {min(found)!r} in {text}; rename it")
    return text


def _find_nvcc(path: Path) -> str:
    package = find_spec("nvidia")
    roots = package.submodule_search_locations if package else None
    in_wheels = os.pathsep.join(os.path.join(root, _IN_WHEEL) for root in roots or ())
    found = shutil.which("nvcc") or shutil.which("nvcc", path=in_wheels)
    if found is None:
        raise PtxlateError(
            f"{path} is CUDA C++, which needs nvcc: put it on the PATH, or pip install 'ptxlate[nvcc]'"
        )
    return found
