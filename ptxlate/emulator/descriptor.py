"""The kernel descriptor: the 64 bytes from which the hardware sets up a kernel's waves."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from ptxlate.emulator.gpus import Gpu

_LAYOUT = struct.Struct("<III4xq20xIIIHH4x")

# In the order of their enable bits and of their registers, with their sizes in registers.
_USER_VALUES = {
    "scratch_resource": 4,
    "packet": 2,
    "queue": 2,
    "arguments": 2,
    "dispatch_id": 2,
    "flat_scratch": 2,
    "scratch_bytes": 1,
}


@dataclass(frozen=True)
class Descriptor:
    lds_bytes: int
    scratch_bytes: int
    dynamic_stack: bool
    entry_offset: int  # from the descriptor
    wave_size: int
    vector_registers: int
    accumulation_registers: int
    mode: int  # the first value of the MODE register
    user_values: dict[str, int]
    preloaded: range  # words of the arguments that follow the user values
    user_registers: int
    block_ids: tuple[int, ...]  # the dimensions that follow the user registers
    block_info: bool
    scratch_enabled: bool
    thread_ids: int  # of how many dimensions
    one_cache: bool  # a work-group's waves share a vector cache, and see their accesses in order


def read_descriptor(data: bytes, gpu: Gpu) -> Descriptor:
    lds, scratch, _, entry, rsrc3, rsrc1, rsrc2, properties, preload = _LAYOUT.unpack(data)
    wave_size = 32 if properties >> 10 & 1 else 64
    registers = ((rsrc1 & 63) + 1) * (4 if wave_size > gpu.wave_size else 8)
    vector = min(registers, ((rsrc3 & 63) + 1) * 4) if gpu.unified_registers else registers
    ieee_bits = (rsrc1 >> 21 & 1) << 8 | (rsrc1 >> 23 & 1) << 9 if gpu.ieee_mode_bits else 1 << 8
    return Descriptor(
        lds_bytes=lds,
        scratch_bytes=scratch,
        dynamic_stack=bool(properties >> 11 & 1),
        entry_offset=entry,
        wave_size=wave_size,
        vector_registers=vector,
        accumulation_registers=registers - vector,
        mode=rsrc1 >> 12 & 255 | ieee_bits | (rsrc1 >> 26 & 1) << 23,
        user_values={name: n for bit, (name, n) in enumerate(_USER_VALUES.items()) if properties >> bit & 1},
        preloaded=range(preload >> 7, (preload >> 7) + (preload & 127)),
        user_registers=rsrc2 >> 1 & 31,
        block_ids=tuple(dimension for dimension in range(3) if rsrc2 >> 7 + dimension & 1),
        block_info=bool(rsrc2 >> 10 & 1),
        scratch_enabled=bool(rsrc2 & 1),
        thread_ids=(rsrc2 >> 11 & 3) + 1,
        one_cache=not (rsrc3 >> 16 if gpu.family.cdna else rsrc1 >> 29) & 1,  # TG_SPLIT, WGP_MODE
    )
