"""Reads a module's image from the program's memory, in any of the forms that CUDA takes."""

from __future__ import annotations

import struct

from ptxlate import compiler
from ptxlate.codeobject import elf
from ptxlate.compiler.sources import Named
from ptxlate.containers import fatbin, is_container, read_container
from ptxlate.dropin.remote import ProgramMemory, Refusal
from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_PROGRAM_BYTES

INVALID_IMAGE, NO_PTX, INVALID_PTX = 200, 209, 218

_WRAPPER = (0x466243B1).to_bytes(4, "little")  # what nvcc's code registers; see fatbinary_section.h
_LINKED_WRAPPER = 2
# Our own form, which is what linking gives a program: this, the size of the rest, then each input's size
# and bytes. Programs may store it, so the magic ends in its version.
_GATHERED = b"\x7fptxlat1"
_SIZE = struct.Struct("<Q")


def gathered(inputs: list[bytes]) -> bytes:
    body = b"".join(_SIZE.pack(len(one)) + one for one in inputs)
    return _GATHERED + _SIZE.pack(len(body)) + body


def inputs_at(memory: ProgramMemory, address: int, size: int = 0) -> list[bytes]:
    """Without a `size`, the image's form gives it."""
    start = memory.read(address, 4)
    if start == _WRAPPER:
        _, version, own, others = memory.unpack("IIQQ", address)
        if version != _LINKED_WRAPPER:
            return inputs_at(memory, own)
        found: list[bytes] = []
        while part := memory.unpack("Q", others)[0]:
            found += inputs_at(memory, part)
            others += 8
        return found
    if start == _GATHERED[:4] and memory.read(address, len(_GATHERED)) == _GATHERED:
        return _split(_sized(memory, address + 16, memory.unpack("Q", address + 8)[0]))
    if start == fatbin.MAGIC and not size:
        size = sum(memory.unpack("HQ", address + 6))
    elif start == elf.MAGIC and not size:
        size = elf.HEADER.size  # a cubin, which that is enough to refuse
    return [_sized(memory, address, size) if size else memory.string(address)]


def _sized(memory: ProgramMemory, address: int, size: int) -> bytes:
    if size > MAX_PROGRAM_BYTES:
        raise Refusal(INVALID_IMAGE, f"a module claims {size} bytes, past the limit of {MAX_PROGRAM_BYTES}")
    return memory.read(address, size)


def _split(body: bytes) -> list[bytes]:
    inputs, at = [], 0
    while at < len(body):
        (size,) = _SIZE.unpack_from(body, at)
        at += _SIZE.size + size
        inputs.append(body[at - size : at])
    return inputs


def open_image(inputs: list[bytes], origin: str, capability: int) -> compiler.Program:
    """An input without PTX is left out if others have some: nvcc links its device library into programs."""
    sources, refusals = [], []
    for number, data in enumerate(inputs, 1):
        name = f"{origin}_{number}" if len(inputs) > 1 else origin
        try:
            if is_container(data):
                read_container(data, name)
            sources.append(Named(name if is_container(data) else f"{name}.ptx", data))
        except PtxlateError as error:
            refusals.append(Refusal(NO_PTX if "no PTX" in str(error) else INVALID_IMAGE, str(error)))
    if not sources:
        raise refusals[0]
    return compiler.open_program(sources, capability)
