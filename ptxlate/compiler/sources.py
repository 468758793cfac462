"""Turns what the user passes (text, bytes, files) into a program's modules."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

from ptxlate.codeobject.bundle import is_code
from ptxlate.codeobject.elf import HEADER
from ptxlate.compiler import cache
from ptxlate.compiler.files import mapped
from ptxlate.compiler.nvcc import Nvcc
from ptxlate.containers import Embedded, is_container, read_container
from ptxlate.containers.fatbin import Entry, FileData
from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_MODULE_BYTES
from ptxlate.ptx.index import NEWEST_MAJOR_VERSION, Index, Statement, glance_at_kernels, index_module
from ptxlate.ptx.module import Module


@dataclass(frozen=True)
class Named:
    """Input that is in no file of its own, with a name for messages."""

    origin: str
    data: FileData


OneSource = str | bytes | bytearray | memoryview | os.PathLike[str] | Named
Source = OneSource | Sequence[OneSource]

ZIP_MAGIC = b"PK\3\4"

BEST_SM = 90
# What code for sm_90 and later may use, and no AMD GPU can do.
_NVIDIA_ONLY = (b"wgmma.", b"tcgen05.", b".async.bulk", b"block_scale", b"multimem.", b"mapa.", b"percluster")


class Input(NamedTuple):
    origin: str
    modules: list[Module]
    without_ptx: int = 0
    capability: int = 0  # the newest that a binary's chosen PTX is for


class _EmbeddedModule(Module):
    """Keeps its index in the cache, so that a warm start decompresses only the module that it needs."""

    def __init__(self, origin: str, entry: Entry, linkable: bool) -> None:
        super().__init__(origin, partial(entry.text, origin), linkable)
        self.sm = entry.sm
        self._identity = (hashlib.sha256(entry.payload).digest(), entry.compression, entry.size)

    def possible_kernels(self) -> list[str]:
        names = cache.cached(cache.key_of("kernels", self._identity), lambda: glance_at_kernels(self.text))
        return super().possible_kernels() if names is None else list(names)

    def _make_index(self) -> Index:
        def make() -> object:
            index = index_module(self.text, self.origin)
            return index.statements, index.aliases

        statements, aliases = cache.cached(cache.key_of("index", self._identity), make)
        return Index({name: Statement(*row) for name, row in statements.items()}, aliases)


@contextmanager
def contents_of(source: Path | Named) -> Iterator[tuple[str, FileData]]:
    if isinstance(source, Named):
        yield source.origin, source.data
    else:
        with mapped(source) as data:
            yield os.fspath(source), data


def is_cuda_source(source: object) -> TypeGuard[os.PathLike[str]]:
    return isinstance(source, os.PathLike) and Path(source).suffix.lower() == ".cu"


def through_nvcc(source: Source, nvcc: Nvcc) -> Source:
    """`source` with the PTX of each .cu file in the file's place."""
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    if not any(map(is_cuda_source, sources)):
        return source
    return [
        Named(f"{one}.ptx", nvcc.ptx_of(Path(one), linkable=len(sources) > 1)) if is_cuda_source(one) else one
        for one in sources
    ]


def read_sources(source: Source, capability: int = BEST_SM) -> Iterator[Input]:
    source = through_nvcc(source, Nvcc())
    several = isinstance(source, list | tuple)
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise PtxlateError("no source was given")
    for number, one in enumerate(sources, 1):
        origin = f"<source {number}>" if several else "<source>"
        if isinstance(one, os.PathLike):
            with mapped(Path(one)) as data:
                yield _read(data, os.fspath(one), capability)
        elif isinstance(one, Named):
            yield _read(one.data, one.origin, capability)
        elif isinstance(one, str):
            if ".version" not in one and "\n" not in one and one.strip():
                raise PtxlateError(
                    f"a str is taken as PTX text; for the file {one[:200]!r}, pass a pathlib.Path"
                )
            yield _read(one.encode(errors="replace"), origin, capability)
        elif isinstance(one, bytes | bytearray | memoryview):
            yield _read(bytes(one), origin, capability)
        else:
            raise PtxlateError(
                f"a source is PTX as str, bytes or a Path, or a list of those, not {type(one).__name__}"
            )


def code_object_in(source: object) -> bytes | None:
    """The bytes of `source` if it is an AMD code object or a bundle of them, and so needs no translation."""
    if isinstance(source, list | tuple) and len(source) == 1:
        return code_object_in(source[0])
    if isinstance(source, os.PathLike) and os.path.isfile(source):  # a pipe could be read only once
        with mapped(Path(source)) as file:
            return file[:] if is_code(file[: HEADER.size]) else None
    data = getattr(source, "data", source)
    if isinstance(data, bytes | bytearray | memoryview) and is_code(bytes(data[: HEADER.size])):
        return bytes(data)
    return None


def _read(data: FileData, origin: str, capability: int) -> Input:
    if is_container(data):
        contents = read_container(data, origin)
        modules = [_best_version(module, capability) for module in contents.modules]
        return Input(origin, [*modules], contents.without_ptx, max(module.sm for module in modules))
    if is_code(data[: HEADER.size]):
        raise PtxlateError(f"{origin} is already a bundle of AMD code objects, and has no PTX to translate")
    if data[: len(ZIP_MAGIC)] == ZIP_MAGIC:
        raise PtxlateError(
            f"{origin} is a wheel or a zip file: unzip it, and pass a library that `ptxlate check` names"
        )
    if data[:2] == b"MZ":
        raise PtxlateError(f"{origin} is a Windows binary; ptxlate reads the Linux build")
    if len(data) > MAX_MODULE_BYTES:
        raise PtxlateError(f"{origin} is larger than the limit of {MAX_MODULE_BYTES >> 20} MiB for PTX")
    module = Module.of(data[:], origin)
    _ = module.index  # a file that is not PTX is refused at once
    return Input(origin, [module])


def _best_version(embedded: Embedded, capability: int) -> _EmbeddedModule:
    """The newest up to `capability`, then the oldest past it, but none that needs NVIDIA's hardware."""

    def distance(name: str) -> tuple[bool, bool, bool, int]:
        entry = embedded.versions[name]
        return (
            entry.version[0] > NEWEST_MAJOR_VERSION,
            entry.sm > capability,
            bool(entry.suffix),
            abs(entry.sm - capability),
        )

    def is_portable(name: str) -> bool:
        entry = embedded.versions[name]
        text = entry.text(name) if entry.sm >= BEST_SM else b""
        return not any(word in text for word in _NVIDIA_ONLY)

    names = sorted(embedded.versions, key=distance)
    best = next(filter(is_portable, names), names[0]) if len(names) > 1 else names[0]
    return _EmbeddedModule(best, embedded.versions[best], embedded.linkable)
