"""Functions, blocks, instructions and their operands.

An instruction keeps the operands that its PTX has, with its destination first. In SSA form each register
has one definition, above its uses; there are no guards, and the carry flag is a register like any other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ptxlate.errors import SourceError
from ptxlate.isa.forms import Form, Trait
from ptxlate.isa.types import Type
from ptxlate.ptx import tree
from ptxlate.ptx.parser import split_operands
from ptxlate.ptx.tree import Integer, Real
from ptxlate.ptx.unit import Declaration


@dataclass(slots=True, eq=False)
class Register:
    name: str
    type: Type
    definition: Instruction | None = field(default=None, repr=False)  # None: a parameter, or never set

    def twin(self) -> Register:
        """A new register with the same name and type."""
        return Register(self.name, self.type)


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
    is_kernel: bool = False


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
    """`(a, b)` in a call; or `[a, {x, y}]`, whose first item is an `Address`."""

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
    """A basic block, which is also what a label resolves to. `flow.link` works out all from `function` on."""

    name: str
    instructions: list[Instruction] = field(default_factory=list, repr=False)  # the last is its terminator
    successors: list[Block] = field(default_factory=list, repr=False)  # for true and false, or by index
    phis: list[Phi] = field(default_factory=list, repr=False)
    pinned: bool = False  # LLVM must neither remove nor copy it
    function: Function = field(init=False, repr=False)
    predecessors: list[Block] = field(default_factory=list, repr=False)
    order: int = -1  # in reverse post-order
    dominator: Block | None = field(default=None, repr=False)
    span: tuple[int, int] = (0, -1)  # its subtree's first and last number in the dominator tree

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    def dominates(self, other: Block) -> bool:
        return self.span[0] <= other.span[0] <= self.span[1]

    def insert(self, index: int, *instructions: Instruction) -> None:
        self.instructions[index:index] = instructions
        for instruction in instructions:
            instruction.block = self

    def append(self, instruction: Instruction) -> None:
        self.instructions.append(instruction)
        instruction.block = self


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


class Instruction:
    """`statement` is the text in `origin` that it stands for, or that a pass made it for."""

    __slots__ = ("block", "detail", "form", "operands", "origin", "reads", "statement", "writes")
    block: Block
    operands: tuple[Operand, ...]
    reads: tuple[Register, ...]
    writes: tuple[Register, ...]

    def __init__(
        self,
        form: Form,
        operands: tuple[Operand, ...],
        origin: Declaration,
        statement: tree.Statement,
        detail: Any = None,
    ) -> None:
        self.form = form
        self.origin = origin
        self.statement = statement
        self.detail = detail  # a call's callees, or what else the rule needs besides operands
        self.set_operands(operands)

    def set_operands(self, operands: tuple[Operand, ...]) -> None:
        self.operands = operands
        self.writes = ()
        if self.form.results and operands:
            first = operands[0]
            if type(first) is Register:
                self.writes = () if self.form.has(Trait.CALLS) else (first,)
            elif not isinstance(first, Address | Element):
                self.writes = registers_in(first)
        reads: list[Register] = []
        for operand in operands[bool(self.writes) :]:
            if type(operand) is Register:
                reads.append(operand)
            elif type(operand) is not Integer:
                reads += registers_in(operand)
        self.reads = tuple(reads)
        for register in self.writes:
            register.definition = self

    @property
    def sources(self) -> tuple[Operand, ...]:
        return self.operands[bool(self.writes) :]

    def replace_reads(self, replacements: Mapping[Register, Register]) -> None:
        def swap(leaf: Operand) -> Operand:
            return replacements.get(leaf, leaf) if type(leaf) is Register else leaf

        kept = self.operands[: bool(self.writes)]
        self.set_operands(kept + tuple(mapped(source, swap) for source in self.sources))

    def replace_writes(self, replacement: Callable[[Register], Register]) -> None:
        first = mapped(self.operands[0], lambda leaf: replacement(leaf) if type(leaf) is Register else leaf)
        self.set_operands((first, *self.operands[1:]))

    def error(self, cause: str, index: int | None = None) -> SourceError:
        """An error at its opcode, or at the operand with this index."""
        parts = split_operands(self.statement.operands)
        if index is None or index >= len(parts) or self.form.has(Trait.INTERNAL):
            return self.origin.error(cause, self.statement.opcode_offset)
        before = sum(len(part) + 1 for part in parts[:index]) + len(parts[index]) - len(parts[index].lstrip())
        return self.origin.error(cause, self.statement.operands_offset + before)

    def quoted(self) -> str:
        """Its text and its place, for a sentence."""
        line = self.origin.line + self.origin.text.count("\n", 0, self.statement.opcode_offset)
        inside = "" if self.origin.kind == "entry" else f" in {self.origin.name}"
        return f"`{' '.join(self.statement.text.split())}`{inside} (line {line})"


class Phi(Instruction):
    """Gives the register that belongs to the block from which control came."""

    __slots__ = ("edges",)
    edges: tuple[Block, ...]

    @property
    def incoming(self) -> dict[Block, Register]:
        return dict(zip(self.edges, self.reads, strict=True))

    def set_incoming(self, incoming: Mapping[Block, Register]) -> None:
        self.edges = tuple(incoming)
        self.set_operands((self.operands[0], *incoming.values()))


@dataclass(slots=True, eq=False)
class Function:
    declaration: Declaration
    offset: int  # of its name
    results: tuple[Formal, ...]  # its `ret` reads those that are registers
    formals: tuple[Formal, ...]
    settings: dict[str, tree.Setting]
    blocks: list[Block]  # in reverse post-order; empty for a prototype
    symbols: list[Symbol]  # the variables that its instructions name
    specials: set[str]  # and the special registers

    @property
    def is_kernel(self) -> bool:
        return self.declaration.kind == "entry"

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.phis
            yield from block.instructions

    def discard(self) -> None:
        """Break the cycles between its instructions, registers and blocks."""
        for instruction in self.instructions():
            instruction.operands = instruction.reads = instruction.writes = ()
        for block in self.blocks:
            block.instructions.clear()
            block.phis.clear()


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
            return [*leaves(first), *leaves(second)]
        case Element(array, index):
            return [array, *leaves(index)]
        case Not(inner) | Minus(inner) | Selected(inner):
            return leaves(inner)
    return [operand]


def registers_in(operand: Operand) -> tuple[Register, ...]:
    return tuple([leaf for leaf in leaves(operand) if type(leaf) is Register])


def mapped(operand: Operand, change: Callable[[Any], Any]) -> Any:
    """The operand, with `change` of each of its leaves."""
    if type(operand) in _PLAIN:
        return change(operand)
    match operand:
        case Address(base, offset) | Displaced(base, offset):
            return type(operand)(base and change(base), offset)  # type: ignore[arg-type]
        case Vector(items) | Group(items):
            return type(operand)(tuple(mapped(item, change) for item in items))
        case Pair(first, second):
            return Pair(mapped(first, change), mapped(second, change))
        case Element(array, index):
            return Element(change(array), mapped(index, change))
        case Not(inner) | Minus(inner):
            return type(operand)(mapped(inner, change))
        case Selected(register, selector):
            return Selected(change(register), selector)
    return change(operand)


def items_of(operand: Operand) -> tuple[Operand, ...]:
    """The elements of a vector or a group. One element needs no braces."""
    return operand.items if isinstance(operand, Vector | Group) else (operand,)


def bits_in(formal: Formal) -> int:
    return 8 * formal.size if isinstance(formal, Symbol) else sum(r.type.bits for r in registers_in(formal))
