"""Where each product's result goes within its block.

A result that is the next product's C goes there as it is, and is unpacked only if something else reads it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ptxlate.ir.model import Block, Instruction, Operand, Register
from ptxlate.lower.matrix.products import Origin, Product, Products, Sums, items, registers_read
from ptxlate.ptx.tree import Integer, Real


class _Seen(NamedTuple):
    """An operand at the moment when it is read."""

    operand: Operand
    written: bool  # earlier in the block
    origin: Origin | None


def _whole(origins: list[Origin | None], sums: Sums) -> Product | None:
    """The product whose result these are, complete and in order."""
    product = origins[0][0] if origins[0] else None
    return product if product and origins == product.origins and product.gives == sums else None


def _is_zero(operand: Operand) -> bool:
    """Whether it is the constant 0, or a register that only ever receives that."""
    if isinstance(operand, Register) and len(operand.writers) == 1:
        writer = operand.writers[0]
        if writer and writer.keyword == "mov" and writer.operands[0] is operand:
            operand = writer.operands[-1]
    return operand == Integer(0) or (isinstance(operand, Real) and operand.bits == 0)


class Summary:
    def __init__(self, block: Block, products: Products) -> None:
        self.reads: set[Operand] = set()  # as they were before the block, and not as a whole C
        self.takers: list[Product] = []  # whose whole C is from before the block
        self.products: list[Product] = []
        self.ends: dict[Operand, Origin | None] = {}  # the registers that the block writes
        self.zeros: set[Operand] = set()  # among those, the ones that end as 0
        self._starts: dict[Product, list[_Seen]] = {}
        for instruction in block.instructions:
            if found := products.get(instruction):
                self._multiply(instruction, found)
            elif not self._copy(instruction):
                self._read(map(self._see, registers_read(instruction)))
                self.ends.update(dict.fromkeys(instruction.writes))
                self.zeros.difference_update(instruction.writes)

    def holder(self, registers: Iterable[Operand], sums: Sums) -> Product | None:
        """The product whose result these registers have when the block ends."""
        return _whole([self.ends.get(register) for register in registers], sums)

    def _see(self, operand: Operand) -> _Seen:
        return _Seen(operand, operand in self.ends, self.ends.get(operand))

    def _read(self, operands: Iterable[_Seen]) -> None:
        for operand, written, origin in operands:
            if not written:
                self.reads.add(operand)
            elif origin:
                origin[0].unpacked = True

    def _copy(self, instruction: Instruction) -> bool:
        """Follow a plain `mov`: a copy of a result is still that result."""
        if instruction.keyword != "mov" or len(instruction.operands) != 2 or instruction.guard:
            return False
        target, source = instruction.operands
        if not isinstance(target, Register) or not isinstance(source, Register | Integer | Real):
            return False
        (self.zeros.add if source in self.zeros or _is_zero(source) else self.zeros.discard)(target)
        if source not in self.ends:
            self.reads.add(source)
        self.ends[target] = self.ends.get(source)
        return True

    def _multiply(self, instruction: Instruction, products: list[Product]) -> None:
        _, a, b, c = map(items, instruction.operands)
        self._read(map(self._see, (*a, *b)))
        for product in products:
            self._read(self._see(product.factors[r]) for r in instruction.writes if product.factors)
            seen = (self._see(c[index]) for index in product.parts[instruction].c)
            self._starts.setdefault(product, []).extend(seen)
        for product in products:
            if product.instruction is instruction:
                self._link(product, self._starts.pop(product))
                self.products.append(product)
                product.unpacked = saturates = product.shape.saturates
                self.zeros.difference_update(product.d)
                for register, origin in zip(product.d, product.origins, strict=True):
                    self.ends[register] = None if saturates else origin

    def _link(self, product: Product, c: list[_Seen]) -> None:
        if product.shape.saturates:
            self._read(c)
        elif source := _whole([seen.origin for seen in c], product.takes):
            product.source = source
        elif all(isinstance(seen.operand, Register) and not seen.written for seen in c):
            self.takers.append(product)
        else:
            self._read(c)
