"""Reads any AMDGPU code object of version 4 to 6: ptxlate's, lld's or AMD's."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from ptxlate.codeobject import elf
from ptxlate.codeobject.elf import Elf, damaged
from ptxlate.codeobject.metadata import (
    Argument,
    Notes,
    arguments_of,
    field,
    foreign_info,
    gpu_in,
    read_notes,
    recorded_info,
)
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo
from ptxlate.limits import MAX_IMAGE_BYTES
from ptxlate.targets import TARGETS

DESCRIPTOR_SIZE = 64
_LONGEST_ARGUMENTS = 1 << 20
_SYMBOL_KINDS: dict[int, Literal["function", "object"]] = {elf.STT_FUNC: "function", elf.STT_OBJECT: "object"}


class Segment(NamedTuple):
    """Memory that a loader fills. This and all other addresses count from the load base."""

    address: int
    size: int
    data: bytes  # the start of its contents; zeros follow
    writable: bool
    executable: bool


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    kind: Literal["function", "object", "other"]
    defined: bool
    exported: bool


class Relocation(NamedTuple):
    """A place that a loader patches."""

    address: int
    kind: str  # R_AMDGPU_* without the prefix: "ABS64", "RELATIVE64", ...
    symbol: Symbol | None
    addend: int


@dataclass(frozen=True)
class Kernel:
    name: str
    descriptor: int  # the address of its 64-byte kernel descriptor
    code_bytes: int
    arguments: tuple[Argument, ...]  # hidden ones too
    kernarg_size: int
    shared_bytes: int
    scratch_bytes: int  # for each lane
    dynamic_stack: bool  # whether it needs more scratch than that, as recursion does
    sgprs: int
    vgprs: int
    agprs: int
    spills: int  # of vector registers
    wave_size: int
    max_threads: int  # of a work-group
    info: KernelInfo


@dataclass(frozen=True)
class CodeObject:
    arch: str  # "gfx942"
    target: str  # with its settings: "gfx942:sramecc+:xnack-"
    version: int
    size: int  # of the memory that the segments span
    segments: tuple[Segment, ...]  # in order of address, none overlapping
    symbols: Mapping[str, Symbol]  # local ones too; an exported one hides a local of its name
    relocations: tuple[Relocation, ...]
    kernels: Mapping[str, Kernel]  # each is decoded and checked when first looked up
    constants: frozenset[str] = frozenset()  # the symbols of the variables that no kernel writes


def read_code_object(data: bytes) -> CodeObject:
    file = Elf(bytes(data))
    if file.header.type != elf.ET_DYN:
        raise PtxlateError("the code object is not linked: HIP loads only shared objects (ld.lld -shared)")
    version = elf.CODE_OBJECT_VERSIONS.get(file.header.ident[8])
    if version is None:
        raise PtxlateError("the code object's version is not 4, 5 or 6")
    notes = read_notes(file.contents(section) for section in _sections(file, elf.SHT_NOTE))
    target = gpu_in(notes.target)
    arch = target.partition(":")[0]
    if not arch or (arch in TARGETS and TARGETS[arch].machine != file.header.flags & 0xFF):
        raise damaged(f"its header and its metadata ({notes.target!r}) name different GPUs")
    segments = _segments(file)
    dynamic = _symbols(file, elf.SHT_DYNSYM)
    symbols = {symbol.name: symbol for symbol in _symbols(file, elf.SHT_SYMTAB) + dynamic if symbol.name}
    return CodeObject(
        arch=arch,
        target=target,
        version=version,
        size=segments[-1].address + segments[-1].size,
        segments=segments,
        symbols=symbols,
        relocations=tuple(_relocations(file, dynamic, segments)),
        kernels=_Kernels(notes, symbols, segments),
        constants=frozenset(notes.constants),
    )


def _sections(file: Elf, kind: int) -> list[elf.SectionHeader]:
    found = [section for section in file.sections if section.type == kind]
    if sum(section.size for section in found) > len(file.data):
        raise damaged("its sections are larger than the file")
    return found


def _segments(file: Elf) -> tuple[Segment, ...]:
    loads = sorted((s for s in file.segments if s.type == elf.PT_LOAD and s.size), key=lambda s: s.address)
    if not loads or sum(s.file_size for s in loads) > 2 * len(file.data):
        raise damaged("it has no valid segments to load")
    if any(s.file_size > s.size for s in loads):
        raise damaged("a segment holds more than its size")
    if any(s.address + s.size > following.address for s, following in pairwise(loads)):
        raise damaged("its segments overlap")
    if loads[-1].address + loads[-1].size > MAX_IMAGE_BYTES:
        raise PtxlateError(f"the code object needs more than {MAX_IMAGE_BYTES >> 20} MiB of memory")
    return tuple(
        Segment(
            s.address,
            s.size,
            file.slice(s.offset, s.file_size, "a segment"),
            bool(s.flags & elf.PF_W),
            bool(s.flags & elf.PF_X),
        )
        for s in loads
    )


def _is_loaded(segments: tuple[Segment, ...], address: int, size: int) -> bool:
    return any(s.address <= address and address + size <= s.address + s.size for s in segments)


def _symbols(file: Elf, kind: int) -> list[Symbol]:
    return [
        Symbol(
            entry.name,
            entry.value,
            entry.size,
            _SYMBOL_KINDS.get(entry.type, "other"),
            entry.section != elf.SHN_UNDEF,
            entry.binding != elf.STB_LOCAL,
        )
        for table in _sections(file, kind)[:1]
        for entry in file.symbols(table)
    ]


def _relocations(file: Elf, symbols: list[Symbol], segments: tuple[Segment, ...]) -> Iterator[Relocation]:
    # As for AMD's loader, a table that names no section to patch is a dynamic one.
    for table in (table for table in _sections(file, elf.SHT_RELA) if table.info == 0):
        for entry in file.relocations(table):
            kind = elf.RELOCATIONS.get(entry.type)
            if kind is None:
                raise damaged(f"unknown relocation type {entry.type}")
            if entry.symbol and entry.symbol >= len(symbols):
                raise damaged("a relocation names no symbol")
            if not _is_loaded(segments, entry.offset, 8 if kind.endswith("64") else 4):
                raise damaged("a relocation lies outside every segment")
            yield Relocation(
                entry.offset, kind, symbols[entry.symbol] if entry.symbol else None, entry.addend
            )


class _Kernels(Mapping[str, Kernel]):
    """Decodes on demand, since a library has thousands of kernels and a program uses few."""

    def __init__(self, notes: Notes, symbols: Mapping[str, Symbol], segments: tuple[Segment, ...]) -> None:
        self._notes = notes
        self._symbols = symbols
        self._segments = segments
        self._decoded: dict[str, Kernel] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._notes.kernels)

    def __len__(self) -> int:
        return len(self._notes.kernels)

    def __contains__(self, name: object) -> bool:
        return name in self._notes.kernels

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._decoded:
            self._decoded[name] = self._decode(name)
        return self._decoded[name]

    def _decode(self, name: str) -> Kernel:
        record = self._notes.kernels[name]
        symbol = field(record, ".symbol", str)
        descriptor = self._symbols.get(symbol)
        if not (descriptor and _is_loaded(self._segments, descriptor.address, DESCRIPTOR_SIZE)):
            raise damaged(f"kernel {name!r} has no descriptor")
        code = self._symbols.get(symbol.removesuffix(".kd"))
        arguments = arguments_of(record)
        own = self._notes.own.get(name)
        info = recorded_info(own) if own else foreign_info(record, arguments)
        size = field(record, ".kernarg_segment_size", int)
        ends = [a.offset + a.size for a in arguments] + [p.offset + p.size for p in info.parameters]
        if not max(ends, default=0) <= size <= _LONGEST_ARGUMENTS:
            raise damaged(f"the arguments of kernel {name!r} do not fit their buffer")
        return Kernel(
            name=name,
            descriptor=descriptor.address,
            code_bytes=code.size if code else 0,
            arguments=arguments,
            kernarg_size=size,
            shared_bytes=field(record, ".group_segment_fixed_size", int),
            scratch_bytes=field(record, ".private_segment_fixed_size", int),
            dynamic_stack=field(record, ".uses_dynamic_stack", bool, False),
            sgprs=field(record, ".sgpr_count", int),
            vgprs=field(record, ".vgpr_count", int),
            agprs=field(record, ".agpr_count", int, 0),
            spills=field(record, ".vgpr_spill_count", int, 0),
            wave_size=field(record, ".wavefront_size", int),
            max_threads=field(record, ".max_flat_workgroup_size", int),
            info=info,
        )
