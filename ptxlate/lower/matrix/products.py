"""A product: one 16 by 16 operation of the matrix cores, and the instructions that it stands for."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from ptxlate.ir import model
from ptxlate.ir.model import Instruction, Operand, Register
from ptxlate.lower.matrix.hardware import Method
from ptxlate.lower.matrix.shapes import Panel, Shape
from ptxlate.ptx.tree import Integer, Real


@dataclass(frozen=True)
class Sums:
    """What results in AMD's layout must agree in, for one to stand in for another."""

    type: str  # the hardware's vector
    element: str  # PTX's type
    wide: bool  # 16 columns, not 8


@dataclass(eq=False)
class Carried:
    """Registers that a loop keeps in AMD's layout, in `shadow`."""

    registers: tuple[Register, ...]
    sums: Sums
    shadow: Register
    example: Product


@dataclass(eq=False)
class Product:
    method: Method
    shape: Shape
    parts: dict[Instruction, Panel]
    c: tuple[Operand, ...]
    d: tuple[Register, ...]
    factors: dict[Register, Operand] = field(default_factory=dict)  # that C is multiplied by, for each of D
    source: Product | Carried | None = None  # of C, if it is in AMD's layout already
    unpacked: bool = False  # whether anything needs D in PTX's layout
    carried: list[Carried] = field(default_factory=list)  # what holds the result when its block ends

    @property
    def instruction(self) -> Instruction:
        """Where the product happens: at its last part."""
        return next(reversed(self.parts))

    @property
    def wide(self) -> bool:
        return len(self.parts) == 2 or self.parts[self.instruction].wide

    @property
    def takes(self) -> Sums:
        return Sums(self.method.sums, self.shape.c.element, self.wide)

    @property
    def gives(self) -> Sums:
        return Sums(self.method.sums, self.shape.d.element, self.wide)

    @cached_property
    def origins(self) -> list[Origin]:
        """What each register of D holds afterwards."""
        last = {register: index for index, register in enumerate(self.d)}
        return [(self, last[register]) for register in self.d]

    def join(self, other: Product) -> None:
        self.parts |= other.parts
        self.c += other.c
        self.d += other.d


Origin = tuple[Product, int]
Products = dict[Instruction, list[Product]]


def items(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, model.Vector) else (operand,)


def registers_read(instruction: Instruction) -> list[Register]:
    """A guarded instruction may keep what its destination had, so it reads that too."""
    read = [operand for operand in instruction.reads() if isinstance(operand, Register)]
    return [*read, *instruction.writes] if instruction.guard else read


def _is_well_formed(instruction: Instruction, shape: Shape) -> bool:
    operands = [items(operand) for operand in instruction.operands]
    return (
        [len(operand) for operand in operands] == [fragment.count for fragment in shape.operands]
        and all(isinstance(item, Register | Integer | Real) for operand in operands for item in operand)
        and all(isinstance(item, Register) and item.type.holds(shape.d.register_type) for item in operands[0])
    )


def products_of(instruction: Instruction, shape: Shape, method: Method) -> list[Product]:
    """None at all for unusual operands, which the portable lowering handles or reports."""
    if not _is_well_formed(instruction, shape):
        return []
    c, d = items(instruction.operands[3]), instruction.writes
    return [
        Product(method, shape, {instruction: p}, tuple(c[i] for i in p.c), tuple(d[i] for i in p.d))
        for p in shape.panels
    ]
