"""The syntax tree of one top-level statement. Offsets count characters of its text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True, slots=True)
class Integer:
    value: int  # in the range of s64, or of u64 if `unsigned`
    unsigned: bool = False


@dataclass(frozen=True, slots=True)
class Real:
    """A float literal or expression, as the bits of an f32 (`0f...`) or else an f64."""

    bits: int
    width: int


@dataclass(frozen=True, slots=True)
class Reference:
    """A name with what an expression can do to one: `generic(table[2]) + 4`, `0xFF00(table)`."""

    name: str
    offset: int = 0
    index: Integer | Reference | None = None
    generic: bool = False
    mask: int | None = None


@dataclass(frozen=True, slots=True)
class Prefixed:
    """`!p` or `-a`."""

    operator: str
    name: str


@dataclass(frozen=True, slots=True)
class Both:
    """`p|q`."""

    first: str
    second: str


Expression: TypeAlias = Integer | Real | Reference | Prefixed | Both
Initialiser: TypeAlias = "Expression | int | list[Initialiser]"


@dataclass(frozen=True, slots=True)
class Qualifier:
    word: str  # without the dot
    offset: int
    value: int | None = None  # of `.align`


@dataclass(frozen=True, slots=True)
class Declarator:
    name: str
    offset: int
    count: int | None  # of `%r<count>`
    dimensions: tuple[int | None, ...]
    initialiser: Initialiser | None


@dataclass(frozen=True, slots=True)
class Variables:
    qualifiers: tuple[Qualifier, ...]
    declarators: tuple[Declarator, ...]


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    offset: int


@dataclass(frozen=True, slots=True)
class Targets:
    """`.branchtargets` or `.calltargets`: each name with its offset."""

    label: Label
    names: tuple[tuple[str, int], ...]


@dataclass(frozen=True, slots=True)
class Prototype:
    label: Label
    results: tuple[Variables, ...]
    formals: tuple[Variables, ...]


@dataclass(slots=True)
class Statement:
    """An instruction. Its operands stay text until its opcode is known to be one that we translate."""

    guard: str | None
    negated: bool
    opcode: str  # with its modifiers
    operands: str
    start: int
    opcode_offset: int
    operands_offset: int

    @property
    def text(self) -> str:
        guard = f"@{'!' * self.negated}{self.guard} " if self.guard else ""
        return f"{guard}{self.opcode} {self.operands}"


@dataclass(frozen=True, slots=True)
class Scope:
    items: list[Statement | Label | Variables | Targets | Prototype | Scope]


@dataclass(frozen=True, slots=True)
class Setting:
    """A directive between a function's parameters and its body, such as `.maxntid 256, 1, 1`."""

    word: str
    values: tuple[int, ...]
    offset: int


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    offset: int
    results: tuple[Variables, ...]
    formals: tuple[Variables, ...]
    settings: tuple[Setting, ...]
    body: Scope | None
