"""The records of 64-bit little-endian ELF, as AMDGPU uses it, and bounds-checked reading of them.

Every kernel passes through here on its way to a launch, so this uses `struct`: a general ELF
library takes a hundred times as long over a symbol table.
"""

from __future__ import annotations

from collections.abc import Iterator
from mmap import mmap
from struct import Struct
from typing import Any, NamedTuple

from ptxlate.errors import PtxlateError

MAGIC = b"\x7fELF"
IDENT = MAGIC + b"\x02\x01\x01\x40"  # 64-bit, little-endian, version 1, the AMDHSA ABI
EM_CUDA, EM_AMDGPU = 190, 224
ET_DYN = 3
CODE_OBJECT_VERSIONS = {2: 4, 3: 5, 4: 6}  # by the header's ABI version

PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_PHDR = 1, 2, 4, 6
PT_GNU_STACK, PT_GNU_RELRO = 0x6474E551, 0x6474E552
PF_X, PF_W, PF_R = 1, 2, 4

SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_RELA, SHT_HASH, SHT_DYNAMIC, SHT_NOTE, SHT_NOBITS = range(1, 9)
SHT_DYNSYM, SHT_GNU_HASH = 11, 0x6FFFFFF6
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
SHN_UNDEF = 0

STB_LOCAL, STB_GLOBAL = 0, 1
STT_OBJECT, STT_FUNC = 1, 2
STV_DEFAULT = 0

DT_NULL, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA, DT_RELASZ, DT_RELAENT = 0, 4, 5, 6, 7, 8, 9
DT_STRSZ, DT_SYMENT, DT_GNU_HASH, DT_RELACOUNT = 10, 11, 0x6FFFFEF5, 0x6FFFFFF9

# R_AMDGPU_* without the prefix
RELOCATIONS = {
    0: "NONE",
    1: "ABS32_LO",
    2: "ABS32_HI",
    3: "ABS64",
    4: "REL32",
    5: "REL64",
    6: "ABS32",
    7: "GOTPCREL",
    8: "GOTPCREL32_LO",
    9: "GOTPCREL32_HI",
    10: "REL32_LO",
    11: "REL32_HI",
    13: "RELATIVE64",
    14: "REL16",
}
R_AMDGPU_ABS64, R_AMDGPU_RELATIVE64 = 3, 13

HEADER = Struct("<16sHHIQQQIHHHHHH")
SEGMENT = Struct("<IIQQQQQQ")
SECTION = Struct("<IIQQQQIIQQ")
SYMBOL = Struct("<IBBHQQ")
RELA = Struct("<QIIq")
DYNAMIC = Struct("<qQ")
NOTE = Struct("<III")

_LONGEST_NAME = 1 << 16


class Header(NamedTuple):
    ident: bytes
    type: int
    machine: int
    version: int
    entry: int
    segments_at: int
    sections_at: int
    flags: int
    header_size: int
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    section_names: int


class SegmentHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    file_size: int
    size: int
    align: int


class SectionHeader(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class SymbolEntry(NamedTuple):
    name: str
    binding: int
    type: int
    visibility: int
    section: int
    value: int
    size: int


class RelocationEntry(NamedTuple):
    offset: int
    type: int
    symbol: int
    addend: int


def damaged(cause: str) -> PtxlateError:
    return PtxlateError(f"damaged code object: {cause}")


def align_up(value: int, align: int) -> int:
    return -(-value // align) * align


def machine(data: bytes) -> int | None:
    """The processor that an ELF file is for, given its start. None for any other file."""
    return int.from_bytes(data[18:20], "little") if data[:4] == MAGIC else None


def is_amdgpu(data: bytes) -> bool:
    return machine(data) == EM_AMDGPU


def pack_note(owner: bytes, kind: int, content: bytes) -> bytes:
    name = owner + b"\0"
    padded = (part.ljust(align_up(len(part), 4), b"\0") for part in (name, content))
    return NOTE.pack(len(name), len(content), kind) + b"".join(padded)


def unpack_notes(data: bytes) -> Iterator[tuple[bytes, int, bytes]]:
    """The owner, the kind and the content of each note."""
    at = 0
    while at + NOTE.size <= len(data):
        name_size, size, kind = NOTE.unpack_from(data, at)
        name = at + NOTE.size
        start = name + align_up(name_size, 4)
        if start + size > len(data):
            raise damaged("a note runs past its section")
        yield data[name : name + name_size].rstrip(b"\0"), kind, data[start : start + size]
        at = start + align_up(size, 4)


class Elf:
    """An AMDGPU ELF file, relocatable or shared; with `any_machine`, a host's too."""

    def __init__(self, data: bytes | mmap, any_machine: bool = False) -> None:
        if not (any_machine or is_amdgpu(data[: HEADER.size])):
            raise PtxlateError("not an AMD GPU code object")
        self.data = data
        self.header = header = Header(*HEADER.unpack(self.slice(0, HEADER.size, "the header")))
        if not (any_machine or header.ident.startswith(IDENT)):
            raise PtxlateError("the code object is not for the 64-bit AMDHSA ABI, which HIP uses")
        segments = self._table(SEGMENT, header.segments_at, header.segment_count, header.segment_size)
        self.segments = [SegmentHeader(*row) for row in segments]
        sections = self._table(SECTION, header.sections_at, header.section_count, header.section_size)
        self.sections = [SectionHeader(*row) for row in sections]

    def slice(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > len(self.data):
            raise damaged(f"{what} runs past the end of the file")
        return self.data[offset : offset + size]

    def section(self, index: int) -> SectionHeader:
        if index >= len(self.sections):
            raise damaged(f"there is no section {index}")
        return self.sections[index]

    def contents(self, section: SectionHeader) -> bytes:
        return self.slice(section.offset, section.size, "a section")

    def symbols(self, table: SectionHeader) -> list[SymbolEntry]:
        strings = self.contents(self.section(table.link))
        symbols = []
        # Names may overlap in the table, so a small file could spell a vast amount of text.
        allowance = 16 * len(self.data)
        for name, info, other, section, value, size in self._rows(SYMBOL, table):
            end = strings.find(b"\0", name, name + _LONGEST_NAME)
            allowance -= end - name
            if end < 0 or allowance < 0:
                raise damaged("a symbol's name has no end")
            text = strings[name:end].decode(errors="replace")
            symbols.append(SymbolEntry(text, info >> 4, info & 15, other & 3, section, value, size))
        return symbols

    def all_symbols(self, *kinds: int) -> list[SymbolEntry]:
        """Those of every table whose section is of one of these types."""
        return [symbol for table in self.sections if table.type in kinds for symbol in self.symbols(table)]

    def relocations(self, table: SectionHeader) -> list[RelocationEntry]:
        return [RelocationEntry(*row) for row in self._rows(RELA, table)]

    def _rows(self, record: Struct, table: SectionHeader) -> Iterator[tuple[Any, ...]]:
        return self._table(record, table.offset, table.size // record.size, table.entry_size)

    def _table(self, record: Struct, offset: int, count: int, stride: int) -> Iterator[tuple[Any, ...]]:
        if count and stride != record.size:
            raise damaged(f"a table has entries of {stride} bytes, not {record.size}")
        return record.iter_unpack(self.slice(offset, count * record.size, "a table") if count else b"")
