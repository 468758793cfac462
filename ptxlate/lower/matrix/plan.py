"""What is decided about a kernel's matrix instructions before any of them is lowered."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxlate.ir.model import Address, Block, Function, Instruction
from ptxlate.isa.forms import Form, Trait, find_form
from ptxlate.lower.matrix.bases import shared_bases
from ptxlate.lower.matrix.hardware import method_for
from ptxlate.lower.matrix.loops import Loops
from ptxlate.lower.matrix.pairing import pair
from ptxlate.lower.matrix.products import Products, products_of
from ptxlate.lower.matrix.scaling import fold_scaling
from ptxlate.lower.matrix.schedule import Schedule
from ptxlate.lower.matrix.shapes import shape_of
from ptxlate.lower.matrix.summary import Summary

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel

_KEYWORDS = ("mma", "wmma", "ldmatrix", "stmatrix", "movmatrix")


def _leaves_memory_alone(form: Form) -> bool:
    """Whether a load finds the same after the instruction as before."""
    keyword = form.rule.keyword
    if keyword in _KEYWORDS:
        return Trait.WRITES not in form.traits
    return Trait.EFFECT not in form.traits or (keyword == "ld" and "order" not in form.words)


class Plan:
    def __init__(self, kernel: Kernel, functions: list[Function]) -> None:
        has_whole_waves = kernel.layout.name == "native" or kernel.layout.mirrored
        methods = {form: method_for(kernel.target, form) for form in kernel.uses if has_whole_waves}
        self._methods = {form: method for form, method in methods.items() if method}
        self._quiet = {form for form in kernel.uses if _leaves_memory_alone(form)}
        self._matrix_instructions = {instruction for _, _, instruction in kernel.uses_of(*_KEYWORDS)}
        self._flushes = kernel.floats.flushes
        self._epoch = 0
        self.functions = functions
        self.products: Products = {}
        self.epochs: dict[Instruction, int] = {}  # memory stays as it is within one
        self.addresses: dict[Instruction, Address] = {}  # that stand in for those of the instructions
        self.summaries: dict[Block, Summary] = {}
        self.loops = Loops(self.summaries)
        for function in functions:
            self._study(function)

    def _study(self, function: Function) -> None:
        for block in function.blocks:
            if self._find_products(block):
                self._combine(block)
        self.addresses |= shared_bases(function)
        if self.products:
            self.summaries.update({block: Summary(block, self.products) for block in function.blocks})
            whole = {b for b in function.blocks if not self._matrix_instructions.isdisjoint(b.instructions)}
            self.loops.carry_sums(function, whole)

    def _combine(self, block: Block) -> None:
        schedule = Schedule(block, self.epochs)
        pair(block, self.products, schedule)
        for instruction in block.instructions:
            for product in self.products.get(instruction, ()):
                if product.instruction is instruction:
                    fold_scaling(product, schedule, self._flushes)
        block.instructions = schedule.instructions()

    def _find_products(self, block: Block) -> bool:
        self._epoch += 1
        before = len(self.products)
        for instruction in block.instructions:
            form = find_form(instruction.opcode)
            if form in self._quiet:
                self.epochs[instruction] = self._epoch
            else:
                self._epoch += 1
            if method := self._methods.get(form):
                self.products[instruction] = products_of(instruction, shape_of(form), method)
        return len(self.products) > before


def plan_matrices(kernel: Kernel) -> Plan | None:
    functions = list(dict.fromkeys(function for _, function, _ in kernel.uses_of(*_KEYWORDS)))
    return Plan(kernel, functions) if functions else None
