"""Finds the PTX in what CUDA's tools produce: fatbins, objects, libraries and programs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath

from ptxlate.codeobject import elf
from ptxlate.containers import archive, fatbin, host_elf
from ptxlate.containers.fatbin import Entry, FileData
from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_MODULE_BYTES, MAX_MODULES, MAX_PROGRAM_BYTES

_KEEP_PTX = "build it with nvcc's -gencode arch=compute_80,code=compute_80 (or -arch=sm_80), which keeps PTX"
_KERNEL_SECTION = re.compile(rb"\.nv\.constant0\.([\w$]+)\0")  # in a cubin, that of a kernel's parameters


class NoPtx(PtxlateError):
    """A sound file with nothing to translate."""

    has_machine_code = False


class OnlyMachineCode(NoPtx):
    has_machine_code = True


@dataclass(frozen=True)
class Embedded:
    """One module, in each version that the file has PTX for."""

    versions: dict[str, Entry]  # by the file name that `cuobjdump -xptx` gives each
    linkable: bool


@dataclass(frozen=True)
class Contents:
    modules: list[Embedded]
    without_ptx: int  # modules that are there as machine code alone


def is_container(data: FileData) -> bool:
    return data[:8].startswith((fatbin.MAGIC, elf.MAGIC, archive.MAGIC, archive.THIN_MAGIC))


def read_container(data: FileData, origin: str) -> Contents:
    with _naming(origin):
        return _contents(data, PurePath(origin).stem)


def machine_code_kernels(data: FileData, origin: str) -> list[str]:
    """The kernels of the modules that have no PTX."""
    if elf.machine(data[: elf.HEADER.size]) == elf.EM_CUDA:
        return _cubin_kernels(data)
    with _naming(origin):
        bare = (
            entries[-1]
            for entries, _ in _fatbins(data, machine_code=True)
            if entries and not any(entry.is_ptx for entry in entries) and entries[-1].size <= MAX_MODULE_BYTES
        )
        return [name for entry in bare for name in _cubin_kernels(entry.contents(entry.arch))]


def _cubin_kernels(cubin: FileData) -> list[str]:
    return [name.decode() for name in dict.fromkeys(_KERNEL_SECTION.findall(cubin))]


@contextmanager
def _naming(origin: str) -> Iterator[None]:
    try:
        yield
    except PtxlateError as error:
        raise type(error)(f"{origin}: {error}") from None


def _contents(data: FileData, stem: str) -> Contents:
    modules: list[Embedded] = []
    bare: list[list[Entry]] = []
    count = size = 0
    for entries, linkable in _fatbins(data):
        ptx = [entry for entry in entries if entry.is_ptx]
        if ptx:
            names = (f"{stem}.{number}.{entry.arch}.ptx" for number, entry in enumerate(ptx, count + 1))
            modules.append(Embedded(dict(zip(names, ptx, strict=True)), linkable))
        elif entries:
            bare.append(entries)
        count += len(ptx)
        size += sum(entry.size for entry in ptx)
        if count + len(bare) > MAX_MODULES:
            raise PtxlateError(f"it has more than the limit of {MAX_MODULES} modules")
        if size > MAX_PROGRAM_BYTES:
            raise PtxlateError(f"its PTX is larger than the limit of {MAX_PROGRAM_BYTES >> 20} MiB")
    if not modules and bare:
        gpus = ", ".join(list(dict.fromkeys(entry.arch for entries in bare for entry in entries))[:16])
        raise OnlyMachineCode(
            f"it has only NVIDIA machine code ({gpus}) and no PTX to translate; {_KEEP_PTX}"
        )
    if not modules:
        raise NoPtx("it has no CUDA device code, and so no PTX to translate")
    # Linking separately compiled modules adds one of machine code, which repeats them.
    repeats = any(module.linkable for module in modules)
    return Contents(modules, max(len(bare) - repeats, 0))


def _fatbins(data: FileData, machine_code: bool = False) -> Iterator[tuple[list[Entry], bool]]:
    if data[:4] == fatbin.MAGIC:
        yield from ((entries, True) for entries in fatbin.read_fatbins(data, 0, len(data), machine_code))
        return
    machine = elf.machine(data[: elf.HEADER.size])
    if machine == elf.EM_CUDA:
        raise OnlyMachineCode(f"it is a cubin: only NVIDIA machine code and no PTX to translate; {_KEEP_PTX}")
    if machine == elf.EM_AMDGPU:
        raise PtxlateError("it is already an AMD code object, and has no PTX to translate")
    files = [data] if data[:4] == elf.MAGIC else archive.members(data)
    for file in (file for file in files if file[:4] == elf.MAGIC):
        for start, end, linkable in host_elf.fatbin_sections(file):
            yield from (
                (entries, linkable) for entries in fatbin.read_fatbins(file, start, end, machine_code)
            )
