"""The operands of a call. Its `detail` has the functions that it may call: one, unless it is indirect."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from ptxlate.ir.model import Function, Group, Instruction, Operand, items_of


class Call(NamedTuple):
    results: tuple[Operand, ...]
    target: Operand | None
    arguments: tuple[Operand, ...]
    rest: tuple[Operand, ...]  # the prototype or the list of an indirect call

    @classmethod
    def of(cls, instruction: Instruction) -> Call:
        rest = list(instruction.operands)

        def group() -> tuple[Operand, ...]:
            return items_of(rest.pop(0)) if rest and isinstance(rest[0], Group) else ()

        return cls(group(), rest.pop(0) if rest else None, group(), tuple(rest))


def callee_of(call: Instruction) -> Function:
    """The function of a direct call."""
    callee: Function = call.detail[0]
    return callee


def function_address(symbol: str) -> int:
    """Made from the name, so it agrees between kernels compiled apart, and no data points at code."""
    digest = hashlib.blake2b(symbol.encode(errors="surrogateescape"), digest_size=7).digest()
    return int.from_bytes(digest) << 4 | 8  # never null, and even, as C++ member pointers need
