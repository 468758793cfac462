"""Clang's offload bundle: a code object for each of several GPUs, as `hipcc --genco` writes it."""

from __future__ import annotations

from collections.abc import Mapping
from struct import Struct

from ptxlate.codeobject.elf import align_up, damaged, is_amdgpu
from ptxlate.codeobject.metadata import gpu_in
from ptxlate.errors import PtxlateError

_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
_HEADER = Struct("<24sQ")  # magic, number of entries
_ENTRY = Struct("<3Q")  # offset, size, length of the name that follows
_HOST = "host-x86_64-unknown-linux-gnu-"  # every bundle has this entry, though it is empty
_DEVICE = "hipv4-amdgcn-amd-amdhsa--"
_ALIGNMENT = 4096


def is_code(start: bytes) -> bool:
    """Whether a file that starts so is a code object or a bundle of them."""
    return is_amdgpu(start) or start.startswith((_MAGIC, _COMPRESSED_MAGIC))


def write_bundle(objects: Mapping[str, bytes]) -> bytes:
    """`objects` are by the name of their GPU."""
    entries = {_HOST.encode(): b""} | {(_DEVICE + arch).encode(): data for arch, data in objects.items()}
    table = _HEADER.pack(_MAGIC, len(entries))
    start, body = align_up(len(table) + sum(_ENTRY.size + len(name) for name in entries), _ALIGNMENT), b""
    for name, data in entries.items():
        body += bytes(-len(body) % _ALIGNMENT)
        table += _ENTRY.pack(start + len(body), len(data), len(name)) + name
        body += data
    return table.ljust(start, b"\0") + body


def code_objects(data: bytes, arch: str | None = None) -> list[bytes]:
    """Those of a bundle: all, or the ones for `arch`. Any other file is its own only one."""
    if data.startswith(_COMPRESSED_MAGIC):
        raise PtxlateError("the bundle is compressed; build it without --offload-compress")
    if not data.startswith(_MAGIC):
        return [data]
    spans = _spans(data)
    if not spans:
        raise damaged("the bundle has no code for an AMD GPU")
    chosen = [span for gpu, span in spans if arch in (None, gpu)]
    if not chosen:
        raise PtxlateError(f"the bundle is for {', '.join(gpu for gpu, _ in spans[:32])}, not {arch}")
    return [data[span] for span in chosen]


def _spans(data: bytes) -> list[tuple[str, slice]]:
    """The GPU and the place of each code object."""
    spans, at, room = [], _HEADER.size, len(data)
    for _ in range(int.from_bytes(data[len(_MAGIC) : at], "little")):
        offset, size, length = _ENTRY.unpack(data[at : at + _ENTRY.size].ljust(_ENTRY.size, b"\xff"))
        at += _ENTRY.size + length
        room -= size
        if max(at, offset + size) > len(data) or room < 0:
            raise damaged("an entry of the bundle runs past the end of the file")
        kind, _, target = data[at - length : at].decode(errors="replace").partition("-")
        if kind != "host":
            spans.append((gpu_in(target).partition(":")[0], slice(offset, offset + size)))
    return spans
