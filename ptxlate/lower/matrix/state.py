"""The matrix instructions of one function, lowered as the plan says."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ptxlate.ir.model import Block, Operand
from ptxlate.isa.forms import find_form
from ptxlate.isa.types import B32
from ptxlate.lower.builder import Value, const, i32
from ptxlate.lower.matrix import cores, portable
from ptxlate.lower.matrix.products import Carried, Product
from ptxlate.lower.matrix.rows import Load, Note, Rows
from ptxlate.lower.matrix.shapes import Fragment, shape_of
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op

if TYPE_CHECKING:
    from ptxlate.lower.function import FunctionLowering


def read_fragment(op: Op, operand: Operand, fragment: Fragment) -> list[Value]:
    values = op.read_vector(operand, fragment.register_type, fragment.count, keep=True)
    return [op.b.bitcast(value, f"i{fragment.register_type.bits}") for value in values]


@dataclass
class _Gathered:
    """The operands of a product's parts so far."""

    b: list[Value] = field(default_factory=list)
    c: list[Value] = field(default_factory=list)
    factors: list[Value] = field(default_factory=list)


class Matrices:
    def __init__(self, function: FunctionLowering) -> None:
        assert function.kernel.matrix_plan
        self._function = function
        self.plan = function.kernel.matrix_plan
        self.wave = Wave(function)
        self.notes: dict[str, Note] = {}  # by the name of the value that was loaded
        self._sums: dict[Product | Carried, Value] = {}  # in AMD's layout
        self._gathered: dict[Product, _Gathered] = {}

    def note_load(self, op: Op, rows: Rows, transposed: bool, words: Sequence[Value]) -> None:
        load = Load(
            rows, transposed, self.wave.mark(op.instruction.keyword), self.plan.epochs[op.instruction]
        )
        self.notes.update({word.ref: (load, block) for block, word in enumerate(words)})

    def enter(self, block: Block) -> None:
        """Take up the sums that come into a block, or convert them if it is on the edge of a loop."""
        b, registers, plan = self._function.builder, self._function.registers, self.plan
        for product in plan.summaries[block].takers if block in plan.summaries else ():
            if isinstance(product.source, Carried):
                self._sums[product.source] = registers.read(product.source.shadow)
        for group, is_zero in plan.loops.entries.get(block, ()):
            b.hint = group.shadow.name
            vector = const(group.sums.type, 0)
            if not is_zero:
                words = [b.bitcast(registers.read(r), f"i{r.type.bits}") for r in group.registers]
                vector = cores.pack_sums(self._op(group), group.example.method.tile, group.sums, words)
            registers.write(group.shadow, vector)
        for group in plan.loops.exits.get(block, ()):
            b.hint = group.shadow.name
            vector = registers.read(group.shadow)
            words = cores.unpack_sums(self._op(group), group.example.method.tile, group.sums, vector)
            for register, word in zip(group.registers, words, strict=True):
                registers.write(register, word)

    def _op(self, group: Carried) -> Op:
        instruction = group.example.instruction
        return Op(self._function, instruction, find_form(instruction.opcode))

    def multiply(self, op: Op) -> None:
        shape, products = shape_of(op.form), self.plan.products.get(op.instruction)
        a, bs, c = (
            read_fragment(op, *pair) for pair in zip(op.operands[1:], shape.operands[1:], strict=True)
        )
        if not products:
            op.write_vector(op.operands[0], shape.d.register_type, portable.multiply(op, shape, a, bs, c))
            return
        for product in products:
            panel = product.parts[op.instruction]
            gathered = self._gathered.setdefault(product, _Gathered())
            gathered.b += [bs[index] for index in panel.b]
            gathered.c += [c[index] for index in panel.c]
            if product.factors:
                factors = tuple(product.factors[op.instruction.writes[index]] for index in panel.d)
                gathered.factors += [op.read(factor, B32) for factor in factors]
            if product.instruction is op.instruction:
                self._finish(op, product, [a[index] for index in panel.a], self._gathered.pop(product))

    def _finish(self, op: Op, product: Product, a: list[Value], gathered: _Gathered) -> None:
        c = gathered.c
        shape, tile, registers = product.shape, product.method.tile, self._function.registers
        if product.source:
            start = self._sums[product.source]
        else:  # MFMA cannot saturate, so such a product starts from zero
            words = [i32(0)] * len(c) if shape.saturates else c
            start = cores.pack_sums(op, tile, product.takes, words)
        if product.factors:
            start = cores.scale(op, product, start, gathered.factors)
        total = self._sums[product] = cores.multiply(op, product, a, gathered.b, start)
        for group in product.carried:
            registers.write(group.shadow, total)
        if product.unpacked:
            words = cores.unpack_sums(op, tile, product.gives, total)
            if shape.saturates:
                words = [op.b.intrinsic("sadd.sat", "i32", *pair) for pair in zip(words, c, strict=True)]
            for register, word in zip(product.d, words, strict=True):
                registers.write(register, word)
