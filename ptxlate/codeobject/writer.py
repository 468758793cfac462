"""Lays out and writes a shared ELF file the way `ld.lld -shared` does, which is what AMD's loader expects."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ptxlate.codeobject import elf
from ptxlate.codeobject.elf import align_up
from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_ALIGNMENT, MAX_IMAGE_BYTES, MAX_STORED_BYTES

_PAGE = 0x1000
_R, _RX, _RW = elf.PF_R, elf.PF_R | elf.PF_X, elf.PF_R | elf.PF_W
_A, _AX, _WA = elf.SHF_ALLOC, elf.SHF_ALLOC | elf.SHF_EXECINSTR, elf.SHF_ALLOC | elf.SHF_WRITE

# Every section in the file's order: type, flags, alignment, entry size, linked section.
_SECTIONS = {
    ".note": (elf.SHT_NOTE, _A, 4, 0, ""),
    ".dynsym": (elf.SHT_DYNSYM, _A, 8, elf.SYMBOL.size, ".dynstr"),
    ".gnu.hash": (elf.SHT_GNU_HASH, _A, 8, 0, ".dynsym"),
    ".hash": (elf.SHT_HASH, _A, 4, 4, ".dynsym"),
    ".dynstr": (elf.SHT_STRTAB, _A, 1, 0, ""),
    ".rela.dyn": (elf.SHT_RELA, _A, 8, elf.RELA.size, ".dynsym"),
    ".rodata": (elf.SHT_PROGBITS, _A, 1, 0, ""),
    ".text": (elf.SHT_PROGBITS, _AX, 1, 0, ""),
    ".data.rel.ro": (elf.SHT_PROGBITS, _WA, 1, 0, ""),
    ".dynamic": (elf.SHT_DYNAMIC, _WA, 8, elf.DYNAMIC.size, ".dynstr"),
    ".got": (elf.SHT_PROGBITS, _WA, 8, 0, ""),
    ".relro_padding": (elf.SHT_NOBITS, _WA, 1, 0, ""),
    ".data": (elf.SHT_PROGBITS, _WA, 1, 0, ""),
    ".bss": (elf.SHT_NOBITS, _WA, 1, 0, ""),
    ".symtab": (elf.SHT_SYMTAB, 0, 8, elf.SYMBOL.size, ".strtab"),
    ".shstrtab": (elf.SHT_STRTAB, 0, 1, 0, ""),
    ".strtab": (elf.SHT_STRTAB, 0, 1, 0, ""),
}
_READ_ONLY_AFTER_LOADING = (".data.rel.ro", ".dynamic", ".got", ".relro_padding")
_LOADS = (
    (_R, (".note", ".dynsym", ".gnu.hash", ".hash", ".dynstr", ".rela.dyn", ".rodata")),
    (_RX, (".text",)),
    (_RW, _READ_ONLY_AFTER_LOADING),
    (_RW, (".data", ".bss")),
)
_OTHER_SEGMENTS = 5  # PHDR, DYNAMIC, GNU_RELRO, GNU_STACK and NOTE
_BLOOM_SHIFT = 26


@dataclass(eq=False)
class Section:
    name: str
    type: int
    flags: int
    align: int
    entry_size: int
    link: str
    data: bytearray = field(default_factory=bytearray)
    size: int = 0
    info: int = 0
    address: int = 0
    offset: int = 0

    def append(self, data: bytes, align: int = 1, size: int | None = None) -> Place:
        """Add `data`, followed by zeros up to `size`."""
        if align > MAX_ALIGNMENT:
            raise PtxlateError(f"an alignment of {align} bytes is past the limit of {MAX_ALIGNMENT}")
        start = align_up(self.size, align)
        self.align = max(self.align, align)
        self.size = start + (len(data) if size is None else size)
        if self.type != elf.SHT_NOBITS:
            if self.size > MAX_STORED_BYTES:
                raise PtxlateError(f"section {self.name} is past the limit of {MAX_STORED_BYTES >> 20} MiB")
            self.data += bytes(start - len(self.data))
            self.data += data.ljust(self.size - start, b"\0")
        return Place(self, start)


@dataclass(frozen=True)
class Place:
    section: Section
    offset: int

    def __add__(self, offset: int) -> Place:
        return Place(self.section, self.offset + offset)

    @property
    def address(self) -> int:
        """Known once the file is laid out."""
        return self.section.address + self.offset

    def write(self, value: int, size: int) -> None:
        bits = value % (1 << 8 * size)
        self.section.data[self.offset : self.offset + size] = bits.to_bytes(size, "little")


@dataclass(frozen=True, eq=False)
class Definition:
    name: str
    place: Place
    size: int
    type: int
    binding: int = elf.STB_GLOBAL
    visibility: int = elf.STV_DEFAULT


@dataclass(frozen=True)
class Pointer:
    """Eight bytes that the loader fills with the address of `target`, plus `addend`."""

    place: Place
    target: Definition
    addend: int


class SharedObject:
    """Fill `sections`, `symbols` and `pointers`; call `lay_out`; patch addresses in; call `write`."""

    def __init__(self) -> None:
        self.sections = {name: Section(name, *row) for name, row in _SECTIONS.items()}
        self.symbols: list[Definition] = []
        self.pointers: list[Pointer] = []
        self._exported: list[Definition] = []
        self._segments: list[elf.SegmentHeader] = []

    def lay_out(self) -> None:
        self._add_tables()
        loads = [(flags, self._present(names)) for flags, names in _LOADS]
        loads = [(flags, sections) for flags, sections in loads if sections]
        headers = (len(loads) + _OTHER_SEGMENTS) * elf.SEGMENT.size
        address = offset = elf.HEADER.size + headers
        for index, (_, sections) in enumerate(loads):
            # A segment starts on a new page of memory, but goes straight on in the file.
            address = align_up(address, _PAGE) + address % _PAGE if index else address
            address, offset = _place(sections, address, offset)
        if address > MAX_IMAGE_BYTES:
            raise PtxlateError(
                f"code and variables need {address >> 20} MiB, past the limit of {MAX_IMAGE_BYTES >> 20} MiB"
            )
        padding = self.sections[".relro_padding"]
        padding.size = -padding.address % _PAGE
        for section in self._present((".symtab", ".shstrtab", ".strtab")):
            section.offset = align_up(offset, section.align)
            offset = section.offset + section.size
        self._segments = self._describe_segments(loads, headers)

    def write(self, ident: bytes, flags: int) -> bytes:
        sections = self._present(_SECTIONS)
        number = {section.name: index for index, section in enumerate(sections, 1)}
        self._fill_tables(number)
        names = _string_offsets(number)
        headers = [bytes(elf.SECTION.size)] + [
            elf.SECTION.pack(
                *(name, s.type, s.flags, s.address, s.offset, s.size),
                *(number.get(s.link, 0), s.info, s.align, s.entry_size),
            )
            for s, name in zip(sections, names, strict=True)
        ]
        headers_at = align_up(sections[-1].offset + sections[-1].size, 8)
        header = elf.HEADER.pack(
            *(ident, elf.ET_DYN, elf.EM_AMDGPU, 1, 0, elf.HEADER.size, headers_at, flags, elf.HEADER.size),
            *(elf.SEGMENT.size, len(self._segments), elf.SECTION.size, len(headers), number[".shstrtab"]),
        )
        parts: list[bytes | bytearray] = [header, *(elf.SEGMENT.pack(*s) for s in self._segments)]
        end = sum(map(len, parts))
        for section in (section for section in sections if section.data):
            parts += [bytes(section.offset - end), section.data]
            end = section.offset + section.size
        return b"".join([*parts, bytes(headers_at - end), *headers])

    def _present(self, names: Iterable[str]) -> list[Section]:
        always = (".relro_padding", ".shstrtab")
        return [self.sections[name] for name in names if self.sections[name].size or name in always]

    def _add_tables(self) -> None:
        """Size the tables, and fill those that hold no address."""
        self.symbols.sort(key=lambda symbol: symbol.binding != elf.STB_LOCAL)
        self.pointers.sort(key=lambda pointer: pointer.target.binding != elf.STB_LOCAL)
        hashes = {s: _gnu_hash(s.name) for s in self.symbols if s.binding != elf.STB_LOCAL}
        buckets = max(len(hashes) // 4, 1)
        self._exported = sorted(hashes, key=lambda symbol: hashes[symbol] % buckets)
        sections = self.sections
        sections[".gnu.hash"].append(_gnu_hash_table([hashes[s] for s in self._exported], buckets))
        sections[".hash"].append(_hash_table([symbol.name for symbol in self._exported]))
        sections[".rela.dyn"].append(bytes(len(self.pointers) * elf.RELA.size))
        for table, symbols in self._symbol_tables():
            table.append(bytes((len(symbols) + 1) * elf.SYMBOL.size))
            table.info = 1 + sum(symbol.binding == elf.STB_LOCAL for symbol in symbols)
            sections[table.link].append(_string_table(symbol.name for symbol in symbols))
        sections[".dynamic"].append(self._dynamic())
        sections[".shstrtab"].append(_string_table(section.name for section in self._present(_SECTIONS)))

    def _symbol_tables(self) -> list[tuple[Section, list[Definition]]]:
        return [(self.sections[".dynsym"], self._exported), (self.sections[".symtab"], self.symbols)]

    def _fill_tables(self, number: dict[str, int]) -> None:
        for table, symbols in self._symbol_tables():
            names = _string_offsets(symbol.name for symbol in symbols)
            table.data[elf.SYMBOL.size :] = b"".join(
                elf.SYMBOL.pack(
                    *(name, s.binding << 4 | s.type, s.visibility),
                    *(number[s.place.section.name], s.place.address, s.size),
                )
                for s, name in zip(symbols, names, strict=True)
            )
        index = {symbol: position for position, symbol in enumerate(self._exported, 1)}
        self.sections[".rela.dyn"].data[:] = b"".join(
            elf.RELA.pack(p.place.address, elf.R_AMDGPU_ABS64, index[p.target], p.addend)
            if p.target in index
            else elf.RELA.pack(p.place.address, elf.R_AMDGPU_RELATIVE64, 0, p.target.place.address + p.addend)
            for p in self.pointers
        )
        self.sections[".dynamic"].data[:] = self._dynamic()

    def _dynamic(self) -> bytes:
        sections = self.sections
        relocations = {
            elf.DT_RELA: sections[".rela.dyn"].address,
            elf.DT_RELASZ: sections[".rela.dyn"].size,
            elf.DT_RELAENT: elf.RELA.size,
        }
        if relative := sum(pointer.target.binding == elf.STB_LOCAL for pointer in self.pointers):
            relocations[elf.DT_RELACOUNT] = relative
        entries = (relocations if self.pointers else {}) | {
            elf.DT_SYMTAB: sections[".dynsym"].address,
            elf.DT_SYMENT: elf.SYMBOL.size,
            elf.DT_STRTAB: sections[".dynstr"].address,
            elf.DT_STRSZ: sections[".dynstr"].size,
            elf.DT_GNU_HASH: sections[".gnu.hash"].address,
            elf.DT_HASH: sections[".hash"].address,
            elf.DT_NULL: 0,
        }
        return b"".join(elf.DYNAMIC.pack(*entry) for entry in entries.items())

    def _describe_segments(
        self, loads: list[tuple[int, list[Section]]], size: int
    ) -> list[elf.SegmentHeader]:
        start = Section("", elf.SHT_PROGBITS, _A, 1, 0, "")  # the first segment holds the file's headers too
        loads = [(loads[0][0], [start, *loads[0][1]]), *loads[1:]]
        at = elf.HEADER.size
        return [
            elf.SegmentHeader(elf.PT_PHDR, _R, at, at, at, size, size, 8),
            *(_segment(elf.PT_LOAD, flags, sections, _PAGE) for flags, sections in loads),
            _segment(elf.PT_DYNAMIC, _RW, [self.sections[".dynamic"]], 8),
            _segment(elf.PT_GNU_RELRO, _R, self._present(_READ_ONLY_AFTER_LOADING), 1),
            elf.SegmentHeader(elf.PT_GNU_STACK, _RW, 0, 0, 0, 0, 0, 0),
            _segment(elf.PT_NOTE, _R, [self.sections[".note"]], 4),
        ]


def _place(sections: Sequence[Section], address: int, offset: int) -> tuple[int, int]:
    """Place one segment's sections, and return where it ends in memory and in the file."""
    address = align_up(address, sections[0].align)
    offset += (address - offset) % max(_PAGE, *(section.align for section in sections))
    shift = address - offset
    for section in sections:
        section.address = align_up(address, section.align)
        address = section.address + section.size
        section.offset = section.address - shift if section.data else offset
        offset = section.offset + len(section.data)
    return address, offset


def _segment(kind: int, flags: int, sections: Sequence[Section], align: int) -> elf.SegmentHeader:
    first, last = sections[0], sections[-1]
    stored = last.offset + len(last.data) - first.offset
    size = last.address + last.size - first.address
    align = max(align, *(section.align for section in sections)) if kind == elf.PT_LOAD else align
    return elf.SegmentHeader(kind, flags, first.offset, first.address, first.address, stored, size, align)


def _string_table(names: Iterable[str]) -> bytes:
    return "".join(f"\0{name}" for name in names).encode() + b"\0"


def _string_offsets(names: Iterable[str]) -> Iterable[int]:
    offset = 1
    for name in names:
        yield offset
        offset += len(name.encode()) + 1


def _gnu_hash(name: str) -> int:
    value = 5381
    for byte in name.encode():
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def _gnu_hash_table(hashes: Sequence[int], bucket_count: int) -> bytes:
    """The table for symbols 1 and up, which stand in order of bucket."""
    bloom = [0] * (1 << (len(hashes) * 12 // 64).bit_length())
    buckets = [0] * bucket_count
    chain = []
    for index, value in enumerate(hashes, 1):
        bloom[value // 64 % len(bloom)] |= 1 << value % 64 | 1 << (value >> _BLOOM_SHIFT) % 64
        bucket = value % bucket_count
        buckets[bucket] = buckets[bucket] or index
        ends_bucket = index == len(hashes) or hashes[index] % bucket_count != bucket
        chain.append(value & ~1 | ends_bucket)
    layout = f"<4I{len(bloom)}Q{bucket_count + len(chain)}I"
    return struct.pack(layout, bucket_count, 1, len(bloom), _BLOOM_SHIFT, *bloom, *buckets, *chain)


def _hash_table(names: Sequence[str]) -> bytes:
    """The System V table, for symbols 1 and up."""
    count = len(names) + 1
    buckets, chain = [0] * count, [0] * count
    for index, name in enumerate(names, 1):
        value = 0
        for byte in name.encode():
            value = (value << 4) + byte
            value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
        chain[index], buckets[value % count] = buckets[value % count], index
    return struct.pack(f"<{2 + 2 * count}I", count, count, *buckets, *chain)
