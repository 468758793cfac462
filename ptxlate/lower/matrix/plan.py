"""Which instructions share a matrix-core operation, and which results never need PTX's layout.

Two `mma` of 16 by 8 with the same A make one 16 by 16 product, which happens at the second. A result
that is the next product's C goes there as it is, and is unpacked only if something else reads it.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ptxlate.lower.matrix.hardware import Method, method_for
from ptxlate.lower.matrix.shapes import Panel, Shape, shape_of
from ptxlate.lower.rule import Form, Trait, find_form
from ptxlate.ptx import model
from ptxlate.ptx.model import Block, Instruction, Operand, Register
from ptxlate.ptx.tree import Integer, Real

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel

KEYWORDS = ("mma", "wmma", "ldmatrix", "stmatrix", "movmatrix")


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
    parts: list[tuple[Instruction, Panel]]
    c: tuple[Operand, ...]
    d: tuple[Register, ...]
    source: Product | Carried | None = None  # of C, if it is in AMD's layout already
    unpacked: bool = False
    carried: list[Carried] = field(default_factory=list)  # what holds the result when its block ends

    def sums(self, element: str) -> Sums:
        return Sums(self.method.sums, element, len(self.parts) == 2 or self.parts[0][1].wide)

    @cached_property
    def positions(self) -> list[Origin]:
        """What each register of D holds afterwards."""
        last = {register: index for index, register in enumerate(self.d)}
        return [(self, last[register]) for register in self.d]


Origin = tuple[Product, int]


@dataclass
class Summary:
    """What a block does with registers."""

    reads: set[Operand] = field(default_factory=set)  # as they were before the block, and not as a whole C
    takers: list[Product] = field(default_factory=list)  # whose whole C is from before the block
    products: list[Product] = field(default_factory=list)
    ends: dict[Operand, Origin | None] = field(default_factory=dict)  # the registers that it writes
    zeros: set[Operand] = field(default_factory=set)  # among those, the ones that end as 0

    def holder(self, registers: Iterable[Operand], sums: Sums) -> Product | None:
        return _whole([self.ends.get(register) for register in registers], sums)


def _whole(origins: list[Origin | None], sums: Sums) -> Product | None:
    """The product whose result these are, complete and in order."""
    product = origins[0][0] if origins[0] else None
    fits = product and origins == product.positions and product.sums(product.shape.d.element) == sums
    return product if fits else None


def _items(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, model.Vector) else (operand,)


def _registers_read(instruction: Instruction) -> list[Operand]:
    read: list[Operand] = [operand for operand in instruction.reads() if isinstance(operand, Register)]
    return [*read, *instruction.writes] if instruction.guard else read


def _is_well_formed(instruction: Instruction, shape: Shape) -> bool:
    """The portable lowering reports what is wrong with the others."""
    if len(instruction.operands) != len(shape.operands):
        return False
    operands = [_items(operand) for operand in instruction.operands]
    return (
        all(len(items) == fragment.count for items, fragment in zip(operands, shape.operands, strict=True))
        and all(isinstance(item, Register | Integer | Real) for items in operands for item in items)
        and all(isinstance(item, Register) and item.type.holds(shape.d.register_type) for item in operands[0])
    )


def _leaves_memory_alone(form: Form) -> bool:
    """Whether a load finds the same after the instruction as before."""
    keyword = form.rule.keyword
    if keyword in KEYWORDS:
        return Trait.WRITES not in form.traits
    return Trait.EFFECT not in form.traits or (keyword == "ld" and "order" not in form.words)


class Plan:
    def __init__(self, kernel: Kernel) -> None:
        usable = kernel.layout.name == "native" or kernel.layout.mirrored
        found = {form: method_for(kernel.target, form) for form in kernel.uses if usable}
        self._methods = {form: method for form, method in found.items() if method}
        self._quiet = {form for form in kernel.uses if _leaves_memory_alone(form)}
        self.products: dict[Instruction, list[Product]] = {}
        self.epochs: dict[Instruction, int] = {}  # of the matrix instructions
        self.summaries: dict[Block, Summary] = {}
        self._epoch = 0

    def study(self, block: Block) -> None:
        if self._find_products(block):
            self._pair(block)
        if self._methods:
            self.summaries[block] = self._summarise(block)

    def _find_products(self, block: Block) -> bool:
        self._epoch += 1
        before = len(self.products)
        for instruction in block.instructions:
            form = find_form(instruction.opcode)
            if form not in self._quiet:
                self._epoch += 1
            if form.rule.keyword in KEYWORDS:
                self.epochs[instruction] = self._epoch
            if form in self._methods and _is_well_formed(instruction, shape := shape_of(form)):
                c = _items(instruction.operands[3])
                self.products[instruction] = [
                    Product(
                        self._methods[form],
                        shape,
                        [(instruction, panel)],
                        tuple(c[index] for index in panel.c),
                        tuple(instruction.writes[index] for index in panel.d),
                    )
                    for panel in shape.panels
                ]
        return len(self.products) > before

    def _pair(self, block: Block) -> None:
        """Let a product wait for a later one with the same A, as long as nothing touches its D meanwhile."""
        waiting: dict[Hashable, Product] = {}
        watched: dict[Operand, tuple[Hashable, Product]] = {}
        versions: dict[Operand, Instruction] = {}
        for instruction in block.instructions:
            for register in (*_registers_read(instruction), *instruction.writes) if waiting else ():
                if register in watched:
                    key, product = watched.pop(register)
                    if waiting.get(key) is product:
                        del waiting[key]
            products = self.products.get(instruction, ())
            if len(products) == 1 and not products[0].parts[0][1].wide:
                (product,) = products
                a = _items(instruction.operands[1])
                key = instruction.opcode, a, tuple(map(versions.get, a))
                if first := waiting.pop(key, None):
                    first.parts += product.parts
                    first.c += product.c
                    first.d += product.d
                    self.products[instruction] = [first]
                else:
                    waiting[key] = product
                    watched.update(dict.fromkeys(product.d, (key, product)))
            versions.update(dict.fromkeys(instruction.writes, instruction))

    def _summarise(self, block: Block) -> Summary:
        summary = Summary()
        ends = summary.ends
        seen: dict[Product, list[tuple[Operand, bool, Origin | None]]] = {}  # C as each part found it
        for instruction in block.instructions:
            products = self.products.get(instruction)
            if products is None:
                _note(summary, instruction)
                continue
            _read(summary, (*_items(instruction.operands[1]), *_items(instruction.operands[2])))
            c = _items(instruction.operands[3])
            for product in products:
                panel = next(panel for part, panel in product.parts if part is instruction)
                seen.setdefault(product, []).extend((c[i], c[i] in ends, ends.get(c[i])) for i in panel.c)
            for product in products:
                if product.parts[-1][0] is instruction:
                    _link(summary, product, seen.pop(product))
                    summary.products.append(product)
                    product.unpacked = product.shape.saturates
                    summary.zeros.difference_update(product.d)
                    for register, origin in zip(product.d, product.positions, strict=True):
                        ends[register] = None if product.unpacked else origin
        return summary


def _read(summary: Summary, operands: Iterable[Operand]) -> None:
    for operand in operands:
        if operand not in summary.ends:
            summary.reads.add(operand)
        elif origin := summary.ends[operand]:
            origin[0].unpacked = True


def _is_zero(summary: Summary, operand: Operand) -> bool:
    if isinstance(operand, Register) and operand not in summary.ends and len(operand.writers) == 1:
        writer = operand.writers[0]
        if writer and writer.keyword == "mov" and writer.operands[0] is operand:
            operand = writer.operands[-1]
    if isinstance(operand, Register):
        return operand in summary.zeros
    return operand == Integer(0) or (isinstance(operand, Real) and operand.bits == 0)


def _note(summary: Summary, instruction: Instruction) -> None:
    """Follow an instruction that is no product. A copy of a result is still that result."""
    operands = instruction.operands
    if instruction.opcode.startswith("mov.") and len(operands) == 2 and not instruction.guard:
        target, source = operands
        if isinstance(target, Register) and isinstance(source, Register | Integer | Real):
            (summary.zeros.add if _is_zero(summary, source) else summary.zeros.discard)(target)
            if source not in summary.ends:
                summary.reads.add(source)
            summary.ends[target] = summary.ends.get(source)
            return
    _read(summary, _registers_read(instruction))
    for register in instruction.writes:
        summary.ends[register] = None
        summary.zeros.discard(register)


def _link(summary: Summary, product: Product, c: list[tuple[Operand, bool, Origin | None]]) -> None:
    if not product.shape.saturates:
        product.source = _whole([origin for _, _, origin in c], product.sums(product.shape.c.element))
        if product.source:
            return
        if all(isinstance(operand, Register) and not written for operand, written, _ in c):
            summary.takers.append(product)
            return
    for operand, written, origin in c:
        if not written:
            summary.reads.add(operand)
        elif origin:
            origin[0].unpacked = True
