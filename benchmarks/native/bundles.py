"""The code objects in a HIP library, which keeps them in offload bundles."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import zstandard
from elftools.elf.elffile import ELFFile

_COMPRESSED = struct.Struct("<4sHHQQ8x")  # magic, version, method, size with this header, size unpacked
_FORMAT = b"CCOB", 3, 1  # zstd
_ENTRY = struct.Struct("<3Q")  # offset, size, length of the name that follows
_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
_COUNT_OFFSET = len(_PLAIN)
_ALIGNMENT = 4096


@cache
def code_objects(library: Path, arch: str) -> list[bytes]:
    """One for each of the library's source files."""
    return [code for bundle in _bundles(library) for name, code in _entries(bundle) if name.endswith(arch)]


def _bundles(library: Path) -> Iterator[bytes]:
    with library.open("rb") as file:
        found = ELFFile(file).get_section_by_name(".hip_fatbin")
        if found is None:
            raise ValueError(f"{library} has no code for AMD GPUs")
        section = found.data()
    if section.startswith(_PLAIN):
        yield from (_PLAIN + bundle for bundle in section.split(_PLAIN)[1:])
        return
    start = 0
    while start + _COMPRESSED.size < len(section):
        *format, size, unpacked = _COMPRESSED.unpack_from(section, start)
        if tuple(format) != _FORMAT:
            raise ValueError(f"{library} has a bundle of an unknown kind: {format}")
        yield zstandard.decompress(section[start + _COMPRESSED.size : start + size], unpacked)
        start += size + -size % _ALIGNMENT


def _entries(bundle: bytes) -> Iterator[tuple[str, bytes]]:
    (count,) = struct.unpack_from("<Q", bundle, _COUNT_OFFSET)
    at = _COUNT_OFFSET + 8
    for _ in range(count):
        offset, size, length = _ENTRY.unpack_from(bundle, at)
        at += _ENTRY.size + length
        yield bundle[at - length : at].decode(), bundle[offset : offset + size]
