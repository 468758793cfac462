"""The shapes of `mma` and `wmma`, and which register of a fragment holds which part of its matrix.

A fragment is made of blocks, each spread over the warp in the same way. A block of A or B is one
register: lane 4g + t has word t of line g, where a line is a row of A or a column of B. A block of C or D
is 8 by 8: lane 4g + t has columns 2t and 2t + 1 of row g. PTX leaves `wmma`'s fragments unspecified;
here they are made of the same blocks.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from ptxlate.isa.forms import Form
from ptxlate.isa.types import B32, TYPES, Type

BLOCK = 8  # lines in a block
QUAD = 4  # lanes that share a line

_WIDTHS = {
    1: "b1",
    4: "s4 u4",
    8: "s8 u8 e4m3 e5m2 e3m2 e2m3 e2m1",
    16: "f16 bf16",
    32: "tf32 f32 s32",
    64: "f64",
}
ELEMENT_BITS = {name: bits for bits, names in _WIDTHS.items() for name in names.split()}
_WMMA_F16_REGISTERS = 8  # whatever the shape; a smaller matrix is repeated


@cache
def dimensions(word: str) -> tuple[int, int, int]:
    m, n, k = map(int, re.findall(r"\d+", word))
    return m, n, k


def register_type(element: str) -> Type:
    return TYPES[element] if element in ("f32", "s32", "f64") else B32


def layout_fault(form: Form) -> str | None:
    """Why a product's modifiers do not go together, if they do not."""
    words, is_wmma = form.words, form.rule.keyword == "wmma"
    is_free = is_wmma and words.get("atype") not in ("s4", "u4", "b1")
    if (words["alayout"], words["blayout"]) != ("row", "col") and not is_free:
        return f"{form.opcode} has only the layouts .row.col"
    return "wmma needs one type for A and B" if is_wmma and words.get("atype") != words.get("btype") else None


@dataclass(frozen=True)
class Fragment:
    role: str  # "a", "b", or "c" for C and D
    element: str
    lines: int  # blocks down the rows of A or C, or across the columns of B
    depth: int  # blocks along k, or across the columns of C
    count: int  # registers

    @classmethod
    def of(cls, role: str, element: str, shape: str, opaque: bool) -> Fragment:
        m, n, k = dimensions(shape)
        bits = ELEMENT_BITS[element]
        if role == "c":
            blocks = m // BLOCK, n // BLOCK
            return cls(role, element, *blocks, blocks[0] * blocks[1] * (1 if bits == 16 else 2))
        lines, depth = (m if role == "a" else n) // BLOCK, k * bits // (QUAD * max(32, bits))
        return cls(
            role, element, lines, depth, _WMMA_F16_REGISTERS if opaque and element == "f16" else lines * depth
        )

    @property
    def bits(self) -> int:
        return ELEMENT_BITS[self.element]

    @property
    def register_type(self) -> Type:
        return register_type(self.element)

    @property
    def per_register(self) -> int:
        return max(1, 32 // self.bits)

    def block(self, line: int, step: int) -> range:
        """The registers of one block."""
        if self.role == "c":
            size = 2 // self.per_register
            first = (step * self.lines + line) * size
            return range(first, first + size)
        if self.role == "a" and self.lines > 1:  # rows come sixteen at a time
            first = (line // 2 * self.depth + step) * 2 + line % 2
        else:
            first = line * self.depth + step
        return range(first, first + 1)


@dataclass(frozen=True, eq=False)
class Shape:
    a: Fragment
    b: Fragment
    c: Fragment
    d: Fragment
    saturates: bool

    @property
    def operands(self) -> tuple[Fragment, Fragment, Fragment, Fragment]:
        return self.d, self.a, self.b, self.c


@cache
def shape_of(form: Form) -> Shape:
    """The shape of an `mma` or a `wmma.mma`."""
    words, opaque = form.words, form.rule.keyword == "wmma"
    elements = words.get("atype", "f16"), words.get("btype", "f16"), words["ctype"], words["dtype"]
    a, b, c, d = (
        Fragment.of(role, element, words["shape"], opaque)
        for role, element in zip("abcc", elements, strict=True)
    )
    return Shape(a, b, c, d, "satfinite" in words)


@dataclass(frozen=True)
class Stored:
    """The memory behind a fragment of `wmma`. Its "rows" are the runs of neighbouring elements."""

    fragment: Fragment
    crosswise: bool  # a register's elements lie in several rows
    stride: int  # in elements, if the instruction gives none
    per_lane: int  # neighbours along a line
    corners: tuple[
        tuple[int, int], ...
    ]  # for each register, the row and the column of lane 0's first element

    @property
    def has_blocks(self) -> bool:
        """Whether each register is eight rows of 16 bytes, as `ldmatrix` would find them."""
        bits = self.fragment.bits
        return self.fragment.role != "c" and (bits == 16 if self.crosswise else 8 <= bits <= 32)


@cache
def stored_as(form: Form) -> Stored:
    """That of a `wmma.load` or a `wmma.store`."""
    words = form.words
    role = words["matrix"].replace("d", "c")
    fragment = Fragment.of(role, words["element"], words["shape"], opaque=True)
    crosswise = (words["layout"] == "row") == (role == "b")
    m, n, k = dimensions(words["shape"])
    lines, along = {"a": (m, k), "b": (n, k), "c": (m, n)}[role]
    per_lane = 2 if role == "c" else fragment.per_register
    starts = {
        register: (BLOCK * line, QUAD * per_lane * step + index)
        for line in range(fragment.lines)
        for step in range(fragment.depth)
        for index, register in enumerate(fragment.block(line, step))
    }
    corners = tuple((y, x) if crosswise else (x, y) for _, (x, y) in sorted(starts.items()))
    return Stored(fragment, crosswise, lines if crosswise else along, per_lane, corners)
