"""The sections in which an object, a shared library or a program keeps its fatbins."""

from __future__ import annotations

from io import BytesIO
from typing import IO, cast

from ptxlate.containers.fatbin import FileData
from ptxlate.errors import PtxlateError

_SECTIONS = {b".nv_fatbin": False, b"__nv_relfatbin": True}  # whether its modules link with each other
_LONGEST_NAME = max(map(len, _SECTIONS)) + 1


def fatbin_sections(data: FileData) -> list[tuple[int, int, bool]]:
    """The start and the end of each, and whether it holds separately compiled code."""
    from elftools.common.exceptions import ELFError
    from elftools.construct import ConstructError
    from elftools.elf.elffile import ELFFile

    try:
        file = ELFFile(BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data))
        layout, start, stride = file.structs.Elf_Shdr, file["e_shoff"], file["e_shentsize"]
        end = start + file.num_sections() * stride
        if start == end:
            raise PtxlateError("its ELF section headers have been stripped")
        if stride < layout.sizeof() or end > len(data):
            raise PtxlateError("corrupt or truncated ELF file: its section headers are not all there")
        # Headers alone: pyelftools' section objects read whole hash and version tables.
        headers = [layout.parse(data[at : at + stride]) for at in range(start, end, stride)]
        names = headers[file.get_shstrndx()].sh_offset
    except (ELFError, ConstructError, IndexError, OverflowError, ValueError) as error:
        raise PtxlateError(f"corrupt or truncated ELF file: {error}") from None
    sections = []
    for header in headers:
        name = data[names + header.sh_name : names + header.sh_name + _LONGEST_NAME].partition(b"\0")[0]
        if name in _SECTIONS and header.sh_type != "SHT_NOBITS":
            if header.sh_offset + header.sh_size > len(data):
                raise PtxlateError(f"corrupt or truncated ELF file: {name.decode()} runs past its end")
            sections.append((header.sh_offset, header.sh_offset + header.sh_size, _SECTIONS[name]))
    if sum(end - start for start, end, _ in sections) > len(data):
        raise PtxlateError("corrupt ELF file: its fatbin sections overlap")
    return sections
