"""The files of a wheel, a folder or an installed package, and the libraries that a program loads."""

from __future__ import annotations

import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ptxlate.compiler.sources import ZIP_MAGIC
from ptxlate.containers import is_container
from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_PROGRAM_BYTES
from ptxlate.readiness.binaries import Host, library_stem

_TORCH = re.compile(r"torch(?![\w.-])(?!.*\bextra\s*==)", re.IGNORECASE)
_SCRATCH = {".git", "CMakeFiles"}  # CMake keeps its trials of the compiler there
_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib")


@dataclass(frozen=True)
class Package:
    files: dict[str, Path]  # that may hold CUDA code, by their names in messages
    sources: list[str]  # its .cu files
    with_torch: set[Path]  # the files of distributions that require PyTorch


def is_package(path: Path) -> bool:
    """Whether `path` is a folder, a wheel or, being no file, the name of an installed package."""
    if os.path.isfile(path):
        return _start_of(path).startswith(ZIP_MAGIC)
    return os.path.isdir(path) or (not os.path.exists(path) and bool(_installed(str(path))))


@contextmanager
def open_package(path: Path) -> Iterator[Package]:
    if os.path.isdir(path):
        root = path.resolve()
        found = {str(path / file.relative_to(root)): file for file in _files_below(root)}
        yield _package(found, metadata.distributions(path=[str(root), str(root.parent)]))
    elif os.path.isfile(path):
        with TemporaryDirectory(prefix="ptxlate-") as folder:
            root = Path(folder).resolve()
            _unpack(path, root)
            found = {str(file.relative_to(root)): file for file in _files_below(root)}
            yield _package(found, metadata.distributions(path=[folder]))
    else:
        files = _installed(str(path))
        yield _package({str(file): file for file in files}, metadata.distributions())


def libraries_of(path: Path, host: Host) -> Iterator[Path]:
    """Where the dynamic loader would find each library that is not CUDA's, if anywhere."""
    origin = str(path.resolve().parent)
    own = [re.sub(r"\$\{?ORIGIN\}?", lambda _: origin, folder) for folder in host.search_path]
    folders = [*own, *os.environ.get("LD_LIBRARY_PATH", "").split(":"), *_SYSTEM_FOLDERS]
    for name in host.needed:
        places = (os.path.join(folder, name) for folder in folders if folder)
        if found := next(filter(os.path.isfile, places), None):
            yield Path(found).resolve()


def _package(found: dict[str, Path], distributions: Iterable[metadata.Distribution]) -> Package:
    names: dict[Path, str] = {}
    for name, file in sorted(found.items(), key=lambda item: (item[1].is_symlink(), item[0])):
        # A copy of one of NVIDIA's libraries is no part of the question: `exec` stands in for it, or cannot.
        if not library_stem(file.name) and _may_hold_code(file.name, _start_of(file)):
            names.setdefault(file.resolve(), name)
    with_torch = {
        Path(str(file.locate())).resolve()
        for distribution in distributions
        if any(map(_TORCH.match, distribution.requires or ()))
        for file in distribution.files or ()
        if ".so" in file.name
    }
    sources = sorted(name for name in found if name.lower().endswith(".cu"))
    return Package({name: file for file, name in names.items()}, sources, with_torch)


def _may_hold_code(name: str, start: bytes) -> bool:
    return is_container(start) or name.lower().endswith(".ptx")


def _start_of(path: Path) -> bytes:
    if not os.path.isfile(path):  # a pipe would wait, and a link may lead nowhere
        return b""
    try:
        with path.open("rb") as file:
            return file.read(8)
    except OSError as error:
        raise PtxlateError(f"cannot read {path}: {error.strerror}") from None


def _files_below(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - _SCRATCH)
        yield from (Path(folder, name) for name in names)


def _unpack(wheel: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_PROGRAM_BYTES:
                raise PtxlateError(f"{wheel} unpacks to more than the limit of {MAX_PROGRAM_BYTES >> 20} MiB")
            archive.extractall(folder)
    except (EOFError, OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise PtxlateError(f"cannot unpack {wheel}: {error}") from None


def _installed(name: str) -> list[Path]:
    """The files of a distribution, or of a package by the name under which it is imported."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        return []
    listed = (file for distribution in metadata.distributions(name=name) for file in distribution.files or ())
    files = [Path(str(file.locate())) for file in listed if _SCRATCH.isdisjoint(file.parts)]
    spec = find_spec(name) if name.isidentifier() and name != "__main__" else None
    folders = spec.submodule_search_locations if spec else None
    return list(
        dict.fromkeys([*files, *(file for root in folders or () for file in _files_below(Path(root)))])
    )
