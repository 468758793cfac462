"""The helper's replies, laid out as the C structures that read them."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from enum import IntEnum

from ptxlate.compiler import Built
from ptxlate.interface import (
    CLUSTER_SHARED_BYTES,
    OVERFLOW_SHARED_BYTES,
    OVERFLOW_SLOT_BYTES,
    Parameter,
    Variable,
)

_WANTED = struct.Struct("<8Q")  # of c/kernels/variables.c
_POINTER = struct.Struct("<QQq")
_RECIPE = struct.Struct("<19I")  # of c/core/core.h
_PARAMETER = struct.Struct("<3I")
# In the order of c/kernels/dispatch.c.
_HIDDEN = (
    *("grid_workspace", "overflow_pool", "overflow_slots", "dynamic_shared", "first_block", "grid_x"),
    *("block_shared", "block_x", "block_y", "block_z"),
)
_CODE_ALIGNMENT = 16


class Role(IntEnum):
    PLAIN = 0
    MANAGED = 1
    OUTPUT = 2
    TRAP_WORD = 3
    HEAP = 4


def wants(variables: Sequence[Variable], role: Callable[[str], Role]) -> bytes:
    """The variables that the library must place, with their first contents."""
    numbers = {variable.symbol: number for number, variable in enumerate(variables)}
    table, rest = bytearray(struct.pack("<Q", len(variables))), bytearray()

    def add(data: bytes) -> int:
        rest.extend(bytes(-len(rest) % 8))
        rest.extend(data)
        return 8 + _WANTED.size * len(variables) + len(rest) - len(data)

    for one in variables:
        data = one.data.ljust(max((offset + 8 for offset, _, _ in one.pointers), default=0), b"\0")
        pointers = b"".join(_POINTER.pack(at, numbers[target], addend) for at, target, addend in one.pointers)
        places = add(one.symbol.encode() + b"\0"), add(data), len(data), add(pointers), len(one.pointers)
        table += _WANTED.pack(role(one.symbol), one.size, one.align, *places)
    return bytes(table + rest)


def recipe(built: Built, ptx_target: int, code: bytes) -> bytes:
    """How to launch a kernel, and then its code object."""
    info = built.info
    most_shared = OVERFLOW_SHARED_BYTES if info.cluster == (1, 1, 1) else CLUSTER_SHARED_BYTES
    parameters = b"".join(_PARAMETER.pack(one.offset, one.size, 0) for one in info.parameters)
    parameters += b"".join(
        _PARAMETER.pack(one.offset, one.size, _HIDDEN.index(one.name)) for one in info.hidden
    )
    start = _RECIPE.size + len(parameters)
    start += -start % _CODE_ALIGNMENT
    head = _RECIPE.pack(
        start,
        info.max_threads,
        *(info.required_block or (0, 0, 0)),
        *info.cluster,
        info.warps == "spread",
        ptx_target,
        sum(variable.size for variable in built.variables if variable.constant),
        info.declared_shared_bytes,
        info.shared_bytes,
        *((OVERFLOW_SLOT_BYTES, most_shared) if info.takes("overflow_pool") else (0, 0)),
        *_count_and_size(info.parameters),
        *_count_and_size(info.parameters + info.hidden),
    )
    return (head + parameters).ljust(start, b"\0") + code


def _count_and_size(parameters: Sequence[Parameter]) -> tuple[int, int]:
    return len(parameters), max((one.offset + one.size for one in parameters), default=0)
