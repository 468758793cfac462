"""A builder of LLVM IR text.

`llvmlite.ir` has no synchronisation scopes and costs more than the rest of the lowering together,
so the IR is written as text, which llvmlite then parses. Types are their LLVM spelling. Wherever a
method takes `Value | int`, the integer takes the other operand's type. Integer operations on
constants fold here, so that a rule can choose its code by a value's `const`.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache

GENERIC, GLOBAL, SHARED = "ptr", "ptr addrspace(1)", "ptr addrspace(3)"
CONSTANT, LOCAL = "ptr addrspace(4)", "ptr addrspace(5)"

_WIDTHS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_WIDTHS |= {GENERIC: 64, GLOBAL: 64, CONSTANT: 64, SHARED: 32, LOCAL: 32}
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
}
_SHIFTS = ("shl", "lshr", "ashr")
_ZERO_IS_NEUTRAL = ("add", "sub", "or", "xor", *_SHIFTS)


@cache
def lanes_of(type: str) -> tuple[int, str]:
    """A vector's length and element type; (1, type) for a scalar."""
    if type[0] != "<":
        return 1, type
    count, element = type[1:-1].split(" x ")
    return int(count), element


@cache
def bits_of(type: str) -> int:
    count, element = lanes_of(type)
    return count * (_WIDTHS.get(element) or int(element[1:]))


def vector_of(count: int, element: str) -> str:
    return f"<{count} x {element}>"


def quoted(text: str) -> str:
    """Any text as an LLVM string or name."""
    data = text.encode(errors="surrogateescape")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


class Value:
    """An LLVM value. `const` has its bits if it is a constant; `source` is what it is a bitcast of."""

    __slots__ = ("const", "ref", "source", "type")

    def __init__(self, type: str, ref: str, const: int | None = None, source: Value | None = None) -> None:
        self.type = type
        self.ref = ref
        self.const = const
        self.source = source

    def __repr__(self) -> str:
        return f"{self.type} {self.ref}"

    @property
    def bits(self) -> int:
        return bits_of(self.type)

    @property
    def is_pointer(self) -> bool:
        return self.type[0] == "p"

    @property
    def signed_const(self) -> int | None:
        return None if self.const is None else _signed(self.const, self.bits)


def _signed(bits: int, width: int) -> int:
    return bits - (bits >> (width - 1) << width)


def _spell(type: str, bits: int) -> str:
    count, element = lanes_of(type)
    width = bits_of(element)
    if element != type:
        parts = (_spell(element, bits >> (width * i) & ((1 << width) - 1)) for i in range(count))
        return "<" + ", ".join(f"{element} {part}" for part in parts) + ">"
    if type[0] == "i":
        return ("false", "true")[bits] if width == 1 else str(_signed(bits, width))
    if type[0] == "p":
        return f"inttoptr (i{width} {_signed(bits, width)} to {type})"
    if width == 16:
        return f"0x{'H' if type == 'half' else 'R'}{bits:04X}"
    if width == 32:  # LLVM spells a float as the equal double
        if bits >> 23 & 0xFF == 0xFF:
            bits = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        else:
            bits = int.from_bytes(struct.pack(">d", struct.unpack(">f", bits.to_bytes(4))[0]))
    return f"0x{bits:016X}"


@lru_cache(maxsize=1 << 12)
def const(type: str, bits: int) -> Value:
    """The constant with these bits; a negative number wraps."""
    bits &= (1 << bits_of(type)) - 1
    return Value(type, _spell(type, bits), bits)


def i32(number: int) -> Value:
    return const("i32", number)


def splat(type: str, bits: int) -> Value:
    """The constant with these bits in every element."""
    count, element = lanes_of(type)
    width = bits_of(element)
    return const(type, sum((bits & ((1 << width) - 1)) << (width * i) for i in range(count)))


def real(type: str, number: float) -> Value:
    """A half, float or double constant, or a vector of equal ones."""
    code = {"half": "<e", "float": "<f", "double": "<d"}[lanes_of(type)[1]]
    return splat(type, int.from_bytes(struct.pack(code, number), "little"))


def undefined(type: str) -> Value:
    """Any value at all. Unlike poison, it does not spread to bits that do not depend on it."""
    return Value(type, "undef")


TRUE, FALSE = const("i1", 1), const("i1", 0)


def _both(a: Value | int, b: Value | int) -> tuple[Value, Value]:
    if isinstance(a, int):
        assert isinstance(b, Value)
        return splat(b.type, a), b
    return a, splat(a.type, b) if isinstance(b, int) else b


def _truth_type(type: str) -> str:
    return vector_of(lanes_of(type)[0], "i1") if type[0] == "<" else "i1"


@lru_cache(maxsize=1 << 16)
def _local_name(identifier: str) -> str:
    name = identifier.replace("%", "")[:80]
    return f"%_{name}" if name[:1] in "0123456789" else f"%{name}"


class Cell:
    """A mutable value, for rules with branches or loops of their own. LLVM turns it into phi nodes."""

    def __init__(self, builder: Builder, initial: Value) -> None:
        self._builder = builder
        self._type = initial.type
        self._pointer = builder.alloca(initial.type)
        self.set(initial)

    def get(self) -> Value:
        return self._builder.load(self._type, self._pointer)

    def set(self, value: Value) -> None:
        self._builder.store(value, self._pointer)


class Builder:
    """Writes one function's body. New values are named after `hint`."""

    def __init__(self) -> None:
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.hint = "t"
        self.current_label = ""
        self.multiples: dict[Value, tuple[Value, int]] = {}  # integers known as a value times a constant
        self._uses: dict[str, int] = {}

    def name(self, hint: str) -> str:
        """A new local name, as close to the PTX identifier `hint` as can be."""
        hint = _local_name(hint)
        uses = self._uses[hint] = self._uses.get(hint, -1) + 1
        return f"{hint}.{uses}" if uses else hint

    def emit(self, type: str, text: str) -> Value:
        ref = self.name(self.hint)
        self.lines.append(f"  {ref} = {text}")
        return Value(type, ref)

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def call(self, type: str, callee: str, *arguments: Value, flags: str = "", suffix: str = "") -> Value:
        text = (
            f"call {flags + ' ' if flags else ''}{type} {callee}({', '.join(map(repr, arguments))}){suffix}"
        )
        if type != "void":
            return self.emit(type, text)
        self.do(text)
        return undefined(type)

    def intrinsic(self, name: str, type: str, *arguments: Value | int, flags: str = "") -> Value:
        """Call `llvm.NAME`; Python integers are i32. LLVM's parser declares it and adds type suffixes."""
        values = (i32(a) if isinstance(a, int) else a for a in arguments)
        return self.call(type, f"@llvm.{name}", *values, flags=flags)

    # Arithmetic

    def binary(self, opcode: str, left: Value | int, right: Value | int, flags: str = "") -> Value:
        a, b = _both(left, right)
        if b.const is not None and a.type[0] == "i":
            if b.const == 0 and opcode in _ZERO_IS_NEUTRAL:
                return a
            if a.const is not None and opcode in _FOLDS and (opcode not in _SHIFTS or b.const < a.bits):
                first = _signed(a.const, a.bits) if opcode == "ashr" else a.const
                return const(a.type, _FOLDS[opcode](first, b.const))
        result = self.emit(a.type, f"{opcode} {flags + ' ' if flags else ''}{a.type} {a.ref}, {b.ref}")
        if b.const is not None and opcode in ("mul", "shl") and a.type in ("i32", "i64"):
            self.multiples[result] = a, b.const if opcode == "mul" else 1 << b.const % a.bits
        return result

    def add(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("add", a, b)

    def sub(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("sub", a, b)

    def mul(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("mul", a, b)

    def and_(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("and", a, b)

    def or_(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("or", a, b)

    def xor(self, a: Value | int, b: Value | int) -> Value:
        return self.binary("xor", a, b)

    def not_(self, a: Value) -> Value:
        return self.binary("xor", a, -1)

    def shl(self, a: Value | int, count: Value | int) -> Value:
        """Like the other shifts, poison unless `count` is below the width."""
        return self.binary("shl", a, count)

    def lshr(self, a: Value | int, count: Value | int) -> Value:
        return self.binary("lshr", a, count)

    def ashr(self, a: Value | int, count: Value | int) -> Value:
        return self.binary("ashr", a, count)

    def icmp(self, relation: str, left: Value | int, right: Value | int) -> Value:
        a, b = _both(left, right)
        if a.const is not None and b.const is not None and a.type[0] == "i":
            x, y = (a.signed_const, b.signed_const) if relation[0] == "s" else (a.const, b.const)
            return const("i1", getattr(operator, relation[-2:])(x, y))
        return self.emit(_truth_type(a.type), f"icmp {relation} {a.type} {a.ref}, {b.ref}")

    def fcmp(self, relation: str, a: Value, b: Value) -> Value:
        return self.emit(_truth_type(a.type), f"fcmp {relation} {a.type} {a.ref}, {b.ref}")

    def select(self, condition: Value, yes: Value | int, no: Value | int) -> Value:
        a, b = _both(yes, no)
        if condition.const is not None and condition.type == "i1":
            return a if condition.const else b
        return self.emit(a.type, f"select {condition}, {a}, {b}")

    def extreme(self, which: str, left: Value | int, right: Value | int) -> Value:
        """ "umin", "umax", "smin" or "smax"."""
        a, b = _both(left, right)
        if a.const is not None and b.const is not None and a.type[0] == "i":
            return self.select(self.icmp(which[0] + ("lt" if which[1:] == "min" else "gt"), a, b), a, b)
        return self.intrinsic(which, a.type, a, b)

    # Conversions

    def cast(self, opcode: str, value: Value, type: str) -> Value:
        return self.emit(type, f"{opcode} {value.type} {value.ref} to {type}")

    def resize(self, value: Value, bits: int, signed: bool = False) -> Value:
        """Truncate or extend a scalar integer."""
        width = value.bits
        if width == bits:
            return value
        if value.const is not None:
            return const(f"i{bits}", _signed(value.const, width) if signed else value.const)
        return self.cast("trunc" if bits < width else "sext" if signed else "zext", value, f"i{bits}")

    def bitcast(self, value: Value, type: str) -> Value:
        """The same bits as another type.

        A 32-bit pointer may stand for a 64-bit address. It extends with its sign, so that one a little
        below its variable still compares and adds as it should.
        """
        if value.type == type:
            return value
        source = value.source or value
        if source.type == type:
            return source
        if source.const is not None:
            return const(type, source.signed_const or 0)
        if source.ref == "undef":
            return undefined(type)
        if source.is_pointer:
            number = self.resize(self.cast("ptrtoint", source, f"i{source.bits}"), bits_of(type), True)
            return self.bitcast(number, type)
        if type[0] == "p":
            return self.cast(
                "inttoptr", self.resize(self.bitcast(source, f"i{source.bits}"), bits_of(type)), type
            )
        result = self.cast("bitcast", source, type)
        result.source = source
        return result

    def as_integer(self, value: Value) -> Value:
        return self.bitcast(value, f"i{value.bits}")

    # Vectors and structures

    def extract(self, vector: Value, index: int) -> Value:
        element = lanes_of(vector.type)[1]
        if vector.const is not None:
            return const(element, vector.const >> (bits_of(element) * index))
        return self.emit(element, f"extractelement {vector}, i32 {index}")

    def unpack(self, vector: Value) -> list[Value]:
        """A vector's elements; a scalar is its own only element."""
        if vector.type[0] != "<":
            return [vector]
        return [self.extract(vector, index) for index in range(lanes_of(vector.type)[0])]

    def pack(self, elements: Sequence[Value]) -> Value:
        """The inverse of `unpack`."""
        if len(elements) == 1:
            return elements[0]
        type = vector_of(len(elements), elements[0].type)
        if all(element.const is not None for element in elements):
            return const(type, sum((e.const or 0) << (e.bits * i) for i, e in enumerate(elements)))
        vector = Value(type, "poison")
        for index, element in enumerate(elements):
            vector = self.emit(type, f"insertelement {vector}, {element}, i32 {index}")
        return vector

    def field(self, structure: Value, index: int, type: str) -> Value:
        return self.emit(type, f"extractvalue {structure}, {index}")

    # Memory

    def alloca(self, type: str, align: int | None = None, hint: str = "") -> Value:
        ref = self.name(hint or self.hint)
        self.allocas.append(f"  {ref} = alloca {type}{f', align {align}' if align else ''}, addrspace(5)")
        return Value(LOCAL, ref)

    def offset(self, pointer: Value, count: Value | int) -> Value:
        """`count` bytes on. Never `inbounds`: a base may lie outside its object."""
        step = const(f"i{pointer.bits}", count) if isinstance(count, int) else count
        if step.const == 0:
            return pointer
        if pointer.const is not None and step.const is not None:
            return const(pointer.type, pointer.const + (step.signed_const or 0))
        return self.emit(pointer.type, f"getelementptr i8, {pointer}, {step}")

    def load(self, type: str, pointer: Value, align: int | None = None, suffix: str = "") -> Value:
        return self.emit(type, f"load {type}, {pointer}{f', align {align}' if align else ''}{suffix}")

    def store(self, value: Value, pointer: Value, align: int | None = None) -> None:
        self.do(f"store {value}, {pointer}{f', align {align}' if align else ''}")

    # Control flow within one instruction

    def label(self, name: str) -> None:
        self.current_label = name
        self.lines.append(f"{name[1:]}:")

    def branch(self, condition: Value, yes: str, no: str) -> None:
        self.do(f"br {condition}, label {yes}, label {no}")

    def jump(self, name: str) -> None:
        self.do(f"br label {name}")

    def leave_if(self, condition: Value, name: str) -> None:
        stay = self.name("stay")
        self.branch(condition, name, stay)
        self.label(stay)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        then, after = self.name("then"), self.name("endif")
        self.branch(condition, then, after)
        self.label(then)
        yield
        self.jump(after)
        self.label(after)

    def either(
        self, condition: Value, yes: Callable[[], Sequence[Value]], no: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """The values of the one side that runs."""
        labels, after = (self.name("then"), self.name("else")), self.name("endif")
        self.branch(condition, *labels)
        incoming = []
        for label, side in zip(labels, (yes, no), strict=True):
            self.label(label)
            values = side()
            incoming.append([(value, self.current_label) for value in values])
            self.jump(after)
        self.label(after)
        return [
            self.emit(x.type, f"phi {x.type} [{x.ref}, {from_x}], [{y.ref}, {from_y}]")
            for (x, from_x), (y, from_y) in zip(*incoming, strict=True)
        ]

    @contextmanager
    def loop(self) -> Iterator[str]:
        """Repeat the body. Gives the label after the loop, for `leave_if`."""
        head, after = self.name("loop"), self.name("endloop")
        self.jump(head)
        self.label(head)
        yield after
        self.jump(head)
        self.label(after)
