"""Static libraries."""

from __future__ import annotations

from collections.abc import Iterator
from struct import Struct

from ptxlate.containers.fatbin import FileData
from ptxlate.errors import PtxlateError

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_MEMBER = Struct("16s32x10s2s")  # name, size, end mark
_NAME_IN_DATA = b"#1/"  # BSD's long names: this, then the length of the name that starts the data


def members(data: FileData) -> Iterator[bytes]:
    if data[: len(MAGIC)] == THIN_MAGIC:
        raise PtxlateError("a thin archive holds no code; pass its object files instead")
    at = len(MAGIC)
    while at < len(data):
        start = at + _MEMBER.size
        name, size, mark = _MEMBER.unpack(data[at:start].ljust(_MEMBER.size))
        skip = name.removeprefix(_NAME_IN_DATA) if name.startswith(_NAME_IN_DATA) else b"0"
        if mark != b"`\n" or not (size.strip().isdigit() and skip.strip().isdigit()):
            raise PtxlateError(f"corrupt or truncated archive: no member starts at offset {at:#x}")
        end = start + int(size)
        if end > len(data):
            raise PtxlateError(f"truncated archive: the member at offset {at:#x} runs past its end")
        yield data[start + int(skip) : end]
        at = end + end % 2
