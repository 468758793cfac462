"""NVIDIA's fatbin: one module's device code, as PTX and as machine code for several GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from mmap import mmap
from struct import Struct

from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_MODULE_BYTES, MAX_MODULES

FileData = bytes | mmap

MAGIC = (0xBA55ED50).to_bytes(4, "little")
_HEADER = Struct("<4s2xHQ")  # magic, header size, size of the entries
# kind, header size, padded size, compressed size, PTX minor and major version, GPU, flags, full size
_ENTRY = Struct("<H2xIQI4xHHI8xQ8xQ")
_PTX = 1
_LZ4, _ZSTD = 0x2000, 0x8000
_UNKNOWN_COMPRESSIONS = 0x1000 | 0x4000
_ARCH_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_PADDING = re.compile(rb"\0*+")


@dataclass(frozen=True)
class Entry:
    is_ptx: bool
    sm: int
    suffix: str  # "a" or "f" for code that runs on one GPU or one family alone
    version: tuple[int, int]
    compression: int
    size: int  # when decompressed
    payload: bytes  # empty unless it is PTX, or machine code was asked for

    @property
    def arch(self) -> str:
        return f"sm_{self.sm}{self.suffix}"

    def text(self, origin: str) -> bytes:
        return self.contents(origin).rstrip(b"\0")

    def contents(self, origin: str) -> bytes:
        if self.compression not in (0, _LZ4, _ZSTD):
            raise PtxlateError(
                f"{origin}: unknown compression {self.compression:#x}; build with --no-compress"
            )
        decompress = {0: _stored, _LZ4: _lz4, _ZSTD: _zstd}[self.compression]
        text = decompress(self.payload, self.size)
        if text is None or len(text) != self.size:
            raise PtxlateError(
                f"{origin}: corrupt fatbin: the PTX does not decompress to its {self.size} bytes"
            )
        return text


def read_fatbins(data: FileData, at: int, end: int, machine_code: bool = False) -> Iterator[list[Entry]]:
    """The entries of each fatbin from `at` to `end`."""
    while (padding := _PADDING.match(data, at, end)) and (at := padding.end()) < end:
        if at + _HEADER.size > end:
            raise _corrupt("it is truncated", at)
        magic, header_size, size = _HEADER.unpack_from(data, at)
        if magic != MAGIC or header_size < _HEADER.size:
            raise _corrupt("no fatbin starts here", at)
        if at + header_size + size > end:
            raise _corrupt("it is truncated", at)
        yield _entries(data, at + header_size, at + header_size + size, machine_code)
        at += header_size + size


def _entries(data: FileData, at: int, end: int, machine_code: bool) -> list[Entry]:
    entries: list[Entry] = []
    while at < end:
        if at + _ENTRY.size > end:
            raise _corrupt("an entry is truncated", at)
        kind, header_size, padded, compressed, minor, major, sm, flags, full = _ENTRY.unpack_from(data, at)
        start = at + header_size
        compression = flags & (_LZ4 | _ZSTD | _UNKNOWN_COMPRESSIONS)
        stored, size = (compressed, full) if compression else (padded, padded)
        if header_size < _ENTRY.size or start + padded > end or stored > padded:
            raise _corrupt("an entry's sizes are wrong", at)
        if kind == _PTX and size > MAX_MODULE_BYTES:
            raise PtxlateError(
                f"a PTX module claims {size} bytes, past the limit of {MAX_MODULE_BYTES >> 20} MiB"
            )
        if len(entries) == MAX_MODULES:
            raise PtxlateError(f"it has more than the limit of {MAX_MODULES} modules")
        suffix = next((letter for flag, letter in _ARCH_SUFFIXES.items() if flags & flag), "")
        payload = data[start : start + stored] if kind == _PTX or machine_code else b""
        entries.append(Entry(kind == _PTX, sm, suffix, (major, minor), compression, size, payload))
        at = start + padded
    return entries


def _corrupt(cause: str, offset: int) -> PtxlateError:
    return PtxlateError(f"corrupt fatbin at offset {offset:#x}: {cause}")


def _stored(payload: bytes, size: int) -> bytes | None:
    return payload[:size]


def _lz4(payload: bytes, size: int) -> bytes | None:
    import lz4.block

    try:
        return bytes(lz4.block.decompress(payload, uncompressed_size=size))
    except (lz4.block.LZ4BlockError, ValueError):
        return None


def _zstd(payload: bytes, size: int) -> bytes | None:
    import zstandard

    try:
        # A size in the frame would override `max_output_size`.
        if zstandard.frame_content_size(payload) not in (size, -1):
            return None
        return zstandard.ZstdDecompressor().decompress(payload, max_output_size=size)
    except zstandard.ZstdError:
        return None
