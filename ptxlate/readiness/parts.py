"""Turns what the user names into parts, each of which is judged alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ptxlate.codeobject.bundle import is_code
from ptxlate.compiler.files import mapped
from ptxlate.compiler.program import Program
from ptxlate.compiler.sources import BEST_SM, Input, Named, contents_of, read_sources
from ptxlate.containers import NoPtx, is_container, machine_code_kernels
from ptxlate.dropin import CAPABILITY
from ptxlate.errors import PtxlateError
from ptxlate.readiness.binaries import Host, read_host
from ptxlate.readiness.packages import libraries_of, open_package


@dataclass
class Part:
    """A file of a package, or the files that the user named, linked together."""

    name: str
    inputs: list[Input] = field(default_factory=list)
    hosts: dict[str, Host] = field(default_factory=dict)
    machine_code: list[str] = field(default_factory=list)  # the kernels of modules without PTX
    has_device_code: bool = False
    with_torch: bool = False  # its package requires PyTorch
    damage: str | None = None  # why it cannot be read

    @property
    def uses_cuda(self) -> bool:
        return bool(self.has_device_code or self.damage or any(h.uses_cuda for h in self.hosts.values()))

    @property
    def lacks_all_ptx(self) -> bool:
        """nvcc gives a program machine code even if it has no kernels, and that one loses nothing."""
        return self.has_device_code and not self.inputs and bool(self.machine_code or not self.hosts)

    def program(self) -> Program | None:
        return Program(self.inputs) if self.inputs else None

    def add(self, source: Path | Named) -> Host | None:
        with contents_of(source) as (origin, data):
            if is_container(data):
                self.machine_code += machine_code_kernels(data, origin)
            host = read_host(data, origin)
            try:
                self.inputs += read_sources(Named(origin, data), CAPABILITY if host else BEST_SM)
                self.has_device_code = True
            except NoPtx as error:
                self.has_device_code |= error.has_machine_code
        if host:
            self.hosts[origin] = host
        return host


@dataclass(frozen=True)
class Survey:
    parts: list[Part]  # those that use CUDA
    sources: list[str]  # the .cu files in packages
    amd_builds: list[str]  # the libraries in packages that have code for AMD GPUs


def survey(files: Sequence[Path | Named], packages: Sequence[Path]) -> Survey:
    parts, sources = list(_with_libraries(files)), []
    for path in packages:
        with open_package(path) as package:
            sources += package.sources
            parts += [_member(name, file, file in package.with_torch) for name, file in package.files.items()]
    amd_builds = [name for part in parts for name, host in part.hosts.items() if host.has_amd_code]
    return Survey([part for part in parts if part.uses_cuda], sources, amd_builds)


def _with_libraries(files: Sequence[Path | Named]) -> Iterator[Part]:
    """A program's kernels are often in a library that it loads."""
    whole = Part(", ".join(file.origin if isinstance(file, Named) else str(file) for file in files))
    hosts = [(file, whole.add(file)) for file in files]
    yield whole
    pending = [(file, host) for file, host in hosts if host and isinstance(file, Path)]
    seen = {file.resolve() for file, _ in pending}
    for file, host in pending:  # it grows meanwhile
        for library in libraries_of(file, host):
            if library not in seen:
                seen.add(library)
                yield (part := _member(str(library), library, with_torch=False))
                pending += [(library, found) for found in part.hosts.values()]


def _member(name: str, file: Path, with_torch: bool) -> Part:
    part = Part(name, with_torch=with_torch)
    try:
        with mapped(file) as data:
            if not is_code(data[:64]):
                part.add(Named(name, data))
    except PtxlateError as error:
        part.damage = str(error).splitlines()[0]
    return part
