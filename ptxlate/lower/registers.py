"""PTX registers as LLVM values.

Compilers write most registers once, above their uses, and those need no storage: a read gives the very
value that was written, with its type and, for a constant, its bits. Only a register whose value
depends on the path taken gets a stack slot, which LLVM turns into phi nodes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ptxlate.ir.model import Block, Register
from ptxlate.lower.builder import Builder, Value, undefined


class Registers:
    def __init__(self, builder: Builder, plain: set[Register]) -> None:
        self._builder = builder
        self._plain = plain  # registers whose slot must not be a pointer
        self._block = Block("")
        self._known: dict[Register, Value] = {}  # in the current block
        self._written: dict[Block, dict[Register, Value]] = {}  # the last value in each block
        self._first: dict[Register, tuple[Value, Block]] = {}
        self._slots: dict[Register, tuple[Value, str]] = {}

    def enter(self, block: Block) -> None:
        self._block = block
        self._known = {}
        self._written.setdefault(block, {})

    @contextmanager
    def supposing(self, block: Block) -> Iterator[dict[Register, Value]]:
        """Enter `block`, whose code runs on from the current one's. Its writes are given, and forgotten."""
        outer = self._block, self._known
        self._block, self._known = block, dict(self._known)
        yield self._written.setdefault(block, {})
        del self._written[block]
        self._block, self._known = outer

    def read(self, register: Register) -> Value:
        value = self._known.get(register)
        if value is not None:
            return value
        first = self._first.get(register)
        if first and len(register.writers) == 1 and first[1].dominates(self._block):
            return first[0]
        if not register.writers:
            return undefined(register.type.ir)
        b = self._builder
        if register not in self._slots:
            type = first[0].type if first and register not in self._plain else register.type.ir
            self._slots[register] = b.alloca(type, hint=f"{register.name}.slot"), type
        pointer, type = self._slots[register]
        hint, b.hint = b.hint, register.name
        value = self._known[register] = b.load(type, pointer)
        b.hint = hint
        return value

    def write(self, register: Register, value: Value) -> None:
        self._known[register] = self._written[self._block][register] = value
        if register not in self._first:
            self._first[register] = value, self._block

    def misfits(self, generic: str) -> set[Register]:
        """Registers that began as a pointer into one space, and then received what may lead elsewhere.

        `generic` is the type of pointer that can hold any address.
        """
        bound = {r: type for r, (_, type) in self._slots.items() if type[0] == "p" and type != generic}
        return {
            register
            for written in (self._written.values() if bound else ())
            for register in bound.keys() & written.keys()
            if written[register].type != bound[register] and written[register].const != 0
        }

    def store_slots(self, block: Block) -> None:
        """Emit the stores that end `block`. Only after the last read is it known which are needed."""
        b = self._builder
        for register, value in self._written[block].items():
            if register in self._slots:
                pointer, type = self._slots[register]
                b.hint = register.name
                b.store(b.bitcast(value, type), pointer)
