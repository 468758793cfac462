"""What a variable declaration means: its space, type, shape and alignment."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ptxlate.ir.model import Register, Symbol, Vector
from ptxlate.isa.types import TYPES, Type
from ptxlate.limits import MAX_ALIGNMENT, MAX_DIMENSIONS, MAX_VARIABLE_BYTES
from ptxlate.ptx import tree
from ptxlate.ptx.unit import Declaration

_SPACES = {"reg", "global", "const", "shared", "local", "param"}
_LINKAGES = {"visible", "weak", "common", "extern"}
_LANES = {"v2": 2, "v4": 4, "v8": 8}
_OPAQUE = {"texref": "textures", "samplerref": "textures", "tex": "textures", "surfref": "surfaces"}


@dataclass(frozen=True)
class Declared:
    """The part of a declaration that its names share."""

    declaration: Declaration
    space: str
    type: Type
    lanes: int | None
    align: int
    external: bool

    def register(self, name: str) -> Register | Vector:
        if self.lanes is None:
            return Register(name, self.type)
        return Vector(tuple(Register(f"{name}_{axis}", self.type) for axis in "xyzw"[: self.lanes]))

    def symbol(self, declarator: tree.Declarator, name: str) -> Symbol:
        shape = self._dimensions(declarator) + ((self.lanes,) if self.lanes else ())
        symbol = Symbol(
            name,
            self.space,
            self.type,
            math.prod(shape) if shape else None,
            max(self.align, self.type.size * (self.lanes or 1)),
            self.declaration,
            declarator.offset,
            external=self.external,
            shape=shape,
            initialiser=declarator.initialiser,
        )
        if symbol.size > MAX_VARIABLE_BYTES:
            raise symbol.error(f"{name} takes {symbol.size:,} bytes; the limit is {MAX_VARIABLE_BYTES:,}")
        if symbol.initialiser is not None and self.space not in ("global", "const"):
            raise symbol.error(f"a .{self.space} variable cannot have an initialiser")
        return symbol

    def _dimensions(self, declarator: tree.Declarator) -> tuple[int, ...]:
        sizes = list(declarator.dimensions)
        if len(sizes) > MAX_DIMENSIONS:
            raise self.declaration.error(
                f"an array has at most {MAX_DIMENSIONS} dimensions", declarator.offset
            )
        if sizes and sizes[0] is None:
            if isinstance(declarator.initialiser, list):
                sizes[0] = len(declarator.initialiser)
            elif self.external or self.space == "param":
                sizes[0] = 0
        if None in sizes:
            raise self.declaration.error(f"array {declarator.name} needs a size", declarator.offset)
        return tuple(size or 0 for size in sizes)


def opaque_kind(variables: tree.Variables) -> str | None:
    """ "textures" or "surfaces", if that is what is declared."""
    return next((_OPAQUE[q.word] for q in variables.qualifiers if q.word in _OPAQUE), None)


def declared(variables: tree.Variables, declaration: Declaration) -> Declared:
    first = variables.declarators[0]
    if kind := opaque_kind(variables):
        cause = f"references to {kind} are not supported: use objects, as CUDA 12 requires"
        raise declaration.error(cause, first.offset)
    space = type = lanes = None
    align, external = 1, False
    for qualifier in variables.qualifiers:
        word = qualifier.word
        if word == "ptr":
            break  # the rest describes what the parameter points to
        if qualifier.value is not None:
            align = qualifier.value
            if align.bit_count() != 1 or align > MAX_ALIGNMENT:
                cause = f"an alignment must be a power of two, up to {MAX_ALIGNMENT:,}"
                raise declaration.error(cause, qualifier.offset)
        elif word in _SPACES and space is None:
            space = word
        elif word in TYPES and TYPES[word].kind != "format" and type is None:
            type = TYPES[word]
        elif word in _LANES and lanes is None:
            lanes = _LANES[word]
        elif word in _LINKAGES:
            external |= word == "extern"
        else:
            raise declaration.error(f"unexpected .{word} in a declaration", qualifier.offset)
    if space is None or type is None:
        raise declaration.error(f"{first.name} needs a {'type' if space else 'state space'}", first.offset)
    if type.kind == "pred" and space != "reg":
        raise declaration.error("a predicate can only be a register", first.offset)
    if space == "reg":
        for name in variables.declarators:
            if name.dimensions or name.initialiser is not None or lanes == 8:
                cause = "a register cannot be an array, a .v8 vector or have an initialiser"
                raise declaration.error(cause, name.offset)
    return Declared(declaration, space, type, lanes, align, external)
