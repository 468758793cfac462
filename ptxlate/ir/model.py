"""The resolved form of a function: every name bound, and the body cut into basic blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from ptxlate.errors import SourceError
from ptxlate.isa.types import Type
from ptxlate.ptx import tree
from ptxlate.ptx.parser import split_operands
from ptxlate.ptx.tree import Integer, Real
from ptxlate.ptx.unit import Declaration


@dataclass(slots=True, eq=False)
class Register:
    name: str
    type: Type
    writers: list[Instruction | None] = field(default_factory=list, repr=False)  # None: the caller


@dataclass(slots=True, eq=False)
class Symbol:
    """A variable in memory."""

    name: str
    space: str  # "global", "const", "shared", "local", "param", or "kernarg" for a kernel's parameter
    type: Type
    count: int | None  # elements of an array or a vector
    align: int
    declaration: Declaration = field(repr=False)
    offset: int  # of its name in the declaration's text
    link: str = ""  # the program-wide symbol of a module variable
    external: bool = False  # declared `.extern`; in shared memory, that is the dynamic part
    shape: tuple[int, ...] = ()
    initialiser: tree.Initialiser | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return self.type.size * (1 if self.count is None else self.count)

    def error(self, cause: str) -> SourceError:
        return self.declaration.error(cause, self.offset)


@dataclass(frozen=True, slots=True)
class Special:
    """A special register, such as `%laneid` or `%tid.x`."""

    name: str
    axis: int | None = None


@dataclass(frozen=True, slots=True)
class Callee:
    symbol: str


@dataclass(frozen=True, slots=True)
class Sink:
    """`_`."""


@dataclass(slots=True)
class Address:
    """`[base+offset]`."""

    base: Register | Symbol | None
    offset: int


@dataclass(slots=True)
class Displaced:
    """`base+offset`, outside brackets."""

    base: Register | Symbol
    offset: int


@dataclass(slots=True)
class Element:
    """`array[index]`: the element for an access, and its address for `mov`."""

    array: Symbol
    index: Integer | Register | Displaced


@dataclass(slots=True, eq=False)
class Vector:
    """`{a, b}`, or a vector register."""

    items: tuple[Operand, ...]


@dataclass(slots=True)
class Group:
    """`(a, b)` in a call."""

    items: tuple[Operand, ...]


@dataclass(slots=True)
class Pair:
    """`p|q`."""

    first: Operand
    second: Operand


@dataclass(slots=True)
class Not:
    operand: Operand


@dataclass(slots=True)
class Minus:
    operand: Operand


@dataclass(slots=True)
class Selected:
    """A register with a video instruction's selector: `a.b0`, `a.h10`."""

    register: Register
    selector: str


@dataclass(slots=True, eq=False)
class Targets:
    """What `.branchtargets` or `.calltargets` lists."""

    items: tuple[Operand, ...] = ()


@dataclass(slots=True, eq=False)
class Prototype:
    results: tuple[Formal, ...] = ()
    formals: tuple[Formal, ...] = ()


@dataclass(slots=True, eq=False)
class Block:
    """A basic block, which is also what a label resolves to."""

    name: str
    instructions: list[Instruction] = field(default_factory=list, repr=False)
    successors: list[Block] = field(default_factory=list, repr=False)
    predecessors: list[Block] = field(default_factory=list, repr=False)  # reachable ones
    next: Block | None = field(default=None, repr=False)  # where control falls through to
    order: int = -1  # in reverse post-order; -1 if unreachable
    span: tuple[int, int] = (0, -1)  # its subtree's first and last number in the dominator tree
    pinned: bool = False  # LLVM must neither remove nor copy it

    def dominates(self, other: Block) -> bool:
        return self.span[0] <= other.span[0] <= self.span[1] and other.order >= 0

    def latches(self) -> list[Block]:
        """The blocks that lead back to it, if it is the head of a loop."""
        return list(filter(self.dominates, self.predecessors))


Operand: TypeAlias = (
    Register
    | Integer
    | Real
    | Symbol
    | Special
    | Callee
    | Sink
    | Address
    | Displaced
    | Element
    | Vector
    | Group
    | Pair
    | Not
    | Minus
    | Selected
    | Targets
    | Prototype
    | Block
)
Formal: TypeAlias = Register | Vector | Symbol
_PLAIN = {Register, Integer, Real}


@dataclass(slots=True, eq=False)
class Instruction:
    opcode: str  # with its modifiers: "ld.global.u32"
    operands: tuple[Operand, ...]
    guard: Register | None  # None too once a branch round the instruction stands in for it
    negated: bool
    writes: tuple[Register, ...]
    statement: tree.Statement = field(repr=False)

    @property
    def keyword(self) -> str:
        return self.opcode.partition(".")[0]

    def reads(self) -> list[Operand]:
        """The registers, variables and constants that it reads, its guard included."""
        found: list[Operand] = [self.guard] if self.guard else []
        for operand in self.operands[bool(self.writes) :]:
            if type(operand) is Register:
                found.append(operand)
            else:
                found += leaves(operand)
        return found

    def operand_offset(self, index: int) -> int:
        parts = split_operands(self.statement.operands)
        blanks = len(parts[index]) - len(parts[index].lstrip())
        return self.statement.operands_offset + sum(len(part) + 1 for part in parts[:index]) + blanks


@dataclass(slots=True, eq=False)
class Function:
    declaration: Declaration
    offset: int  # of its name
    results: tuple[Formal, ...]
    formals: tuple[Formal, ...]
    settings: dict[str, tree.Setting]
    blocks: list[Block]  # in reverse post-order, then the unreachable ones; empty for a prototype
    exit: Block  # where `ret` and `exit` lead
    symbols: list[Symbol]  # the variables that its instructions name
    specials: set[str]  # and the special registers

    @property
    def is_kernel(self) -> bool:
        return self.declaration.kind == "entry"

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def discard(self) -> None:
        """Break the cycles between its instructions and registers."""
        for block in self.blocks:
            for instruction in block.instructions:
                for register in instruction.writes:
                    register.writers.clear()
            block.instructions.clear()


def leaves(operand: Operand) -> list[Operand]:
    """The plain operands inside a compound one."""
    if type(operand) in _PLAIN:  # most are, and `match` is slow to find that out
        return [operand]
    match operand:
        case Address(base) | Displaced(base):
            return [base] if base else []
        case Vector(items) | Group(items):
            return [leaf for item in items for leaf in leaves(item)]
        case Pair(first, second):
            return [first, second]
        case Element(array, index):
            return [array, *leaves(index)]
        case Not(inner) | Minus(inner) | Selected(inner):
            return leaves(inner)
    return [operand]


def constant_of(operand: Operand) -> int | None:
    """The value of an integer constant, or of a register that only ever receives one."""
    if isinstance(operand, Register) and len(operand.writers) == 1:
        writer = operand.writers[0]
        if writer and writer.keyword == "mov" and writer.operands[0] is operand:
            operand = writer.operands[-1]
    return operand.value if isinstance(operand, Integer) else None
