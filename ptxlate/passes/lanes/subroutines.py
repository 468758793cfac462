"""Functions brought into a scheduled kernel: their parameters, and the stack of those that recurse."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ptxlate.ir.edit import Cursor
from ptxlate.ir.model import (
    Address,
    Block,
    Element,
    Formal,
    Function,
    Instruction,
    Operand,
    Register,
    Sink,
    Symbol,
    Vector,
    bits_in,
    leaves,
    mapped,
)
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import PRED, TYPES, U32, U64
from ptxlate.resolve.signature import aligned

STACK_BYTES = 16 * 1024  # for each thread, as much as recursion has elsewhere
_ALIGNMENT = 16


class Stack:
    """Each activation of a recursive function has a frame, which ends at `top`.

    A frame has the function's variables, and then the registers that it keeps across its calls.
    """

    def __init__(self, kernel: Function) -> None:
        self.memory = Symbol(
            "stack", "local", TYPES["b8"], STACK_BYTES, _ALIGNMENT, kernel.declaration, kernel.offset
        )
        self.top = Register("stack_top", U64)
        self.sizes: dict[Function, int] = {}
        self._offsets: dict[Symbol | Register, int] = {}

    def add_frame(self, function: Function, registers: Iterable[Register]) -> None:
        end = 0
        things: list[Symbol | Register] = [*frame_of(function), *registers]
        for thing in dict.fromkeys(things):
            size, align = (thing.size, thing.align) if isinstance(thing, Symbol) else (thing.type.size,) * 2
            if align > _ALIGNMENT:
                assert isinstance(thing, Symbol)
                raise thing.error(
                    f"where lanes take turns, a recursive function's variables align to {_ALIGNMENT} at most"
                )
            self._offsets[thing] = aligned(end, align)
            end = self._offsets[thing] + size
        self.sizes[function] = aligned(end, _ALIGNMENT)

    def address(self, cursor: Cursor, thing: Symbol | Register, owner: Function | None) -> Address:
        """In the frame of `owner`, which is running, or else in that of the function being called."""
        if thing not in self._offsets:
            assert isinstance(thing, Symbol)
            return Address(thing, 0)
        start = cursor.value("frame", "add.u64", cursor.value("stack", "mov.u64", self.memory), self.top)
        return Address(start, self._offsets[thing] - (self.sizes.get(owner, 0) if owner else 0))

    def enter(self, cursor: Cursor, function: Function, body: Block, overflow: Block) -> None:
        cursor.do("add.u64", self.top, self.top, self.sizes[function])
        # What it passes to the next function lies above its own frame.
        room = STACK_BYTES - max(self.sizes.values())
        cursor.branch(cursor.value("fits", "setp.le.s64", self.top, room), body, overflow)

    def leave(self, cursor: Cursor, function: Function) -> None:
        cursor.do("sub.u64", self.top, self.top, self.sizes[function])

    def save(self, cursor: Cursor, register: Register, owner: Function) -> None:
        value = cursor.value(register.name, "selp.u32", 1, 0, register) if register.type is PRED else register
        cursor.do(f"st.local.b{8 * register.type.size}", self.address(cursor, register, owner), value)

    def restore(self, cursor: Cursor, register: Register, owner: Function) -> None:
        value = Register(register.name, U32) if register.type is PRED else register
        cursor.do(f"ld.local.b{8 * register.type.size}", value, self.address(cursor, register, owner))
        if value is not register:
            cursor.do("setp.ne.u32", register, value, 0)

    def relocate(self, function: Function) -> None:
        """Let the instructions that name a variable of the frame use its address."""
        for instruction in list(function.instructions()):
            named = [
                leaf
                for operand in instruction.operands
                for leaf in leaves(operand)
                if isinstance(leaf, Symbol)
            ]
            if instruction.form.has(Trait.RETURNS) or self._offsets.keys().isdisjoint(named):
                continue
            if instruction.form.has(Trait.CALLS):
                continue
            self._relocate(instruction, function, named[0])

    def _relocate(self, instruction: Instruction, function: Function, symbol: Symbol) -> None:
        if any(isinstance(operand, Element) for operand in instruction.operands):
            raise instruction.error(
                "where lanes take turns, a recursive function cannot index a variable by name"
            )
        cursor, form = Cursor.before(instruction), instruction.form
        place = self.address(cursor, symbol, function)
        assert place.base
        address = cursor.value(symbol.name, "add.u64", place.base, place.offset)
        if form.has(Trait.READS | Trait.WRITES) and form.space == "generic":
            address = cursor.value(symbol.name, "cvta.local.u64", address)
        elif form.has(Trait.MOVES) and form.type.bits == 32:
            address = cursor.value(symbol.name, "cvt.u32.u64", address)
        instruction.set_operands(
            tuple(mapped(o, lambda leaf: address if leaf is symbol else leaf) for o in instruction.operands)
        )


def frame_of(function: Function) -> Iterator[Symbol]:
    for symbol in (*function.formals, *function.results, *function.symbols):
        if isinstance(symbol, Symbol) and symbol.space in ("local", "param"):
            yield symbol


def transfer(
    cursor: Cursor, target: Operand, source: Operand, formal: Formal, sizes: Iterable[Symbol] = ()
) -> None:
    """Pass a parameter or a result. One in memory comes as its address, with its variable in `sizes`."""
    if isinstance(target, Sink):
        return
    variables, bits = list(sizes), bits_in(formal)
    if any(8 * variable.size != bits for variable in variables):
        raise cursor.like.error(
            "where lanes take turns, a parameter must have the size that its function declares"
        )
    if isinstance(target, Address) and isinstance(source, Address):
        step = math.gcd(bits // 8, *(variable.align for variable in variables), 8)
        for offset in range(0, bits // 8, step):
            part = cursor.value("part", f"ld.local.b{8 * step}", Address(source.base, source.offset + offset))
            cursor.do(f"st.local.b{8 * step}", Address(target.base, target.offset + offset), part)
        return
    if (variables or isinstance(target, Vector) or isinstance(source, Vector)) and f"b{bits}" not in TYPES:
        raise cursor.like.error(f"where lanes take turns, {bits // 8} bytes cannot be passed in registers")
    if isinstance(source, Address):
        source = cursor.value("passed", f"ld.local.b{bits}", source)
    is_scalar = isinstance(formal, Register) or (isinstance(formal, Symbol) and formal.count is None)
    type = formal.type if is_scalar and not isinstance(formal, Vector) else TYPES[f"b{bits}"]
    opcode = (
        f"mov.b{bits}" if isinstance(target, Vector) or isinstance(source, Vector) else f"move.{type.name}"
    )
    if isinstance(target, Address):
        cursor.do(f"st.local.b{bits}", target, cursor.value("passed", opcode, source, type=TYPES[f"b{bits}"]))
    else:
        cursor.do(opcode, target, source)
