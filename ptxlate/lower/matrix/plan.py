"""What is decided about a kernel's matrix instructions before any of them is lowered."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxlate.lower.matrix.hardware import method_for
from ptxlate.lower.matrix.loops import Loops
from ptxlate.lower.matrix.pairing import pair
from ptxlate.lower.matrix.products import Products, products_of
from ptxlate.lower.matrix.shapes import shape_of
from ptxlate.lower.matrix.summary import Summary
from ptxlate.lower.rule import Form, Trait, find_form
from ptxlate.ptx.model import Block, Function, Instruction, Operand, Register
from ptxlate.ptx.tree import Integer

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel

_KEYWORDS = ("mma", "wmma", "ldmatrix", "stmatrix", "movmatrix")


def _leaves_memory_alone(form: Form) -> bool:
    """Whether a load finds the same after the instruction as before."""
    keyword = form.rule.keyword
    if keyword in _KEYWORDS:
        return Trait.WRITES not in form.traits
    return Trait.EFFECT not in form.traits or (keyword == "ld" and "order" not in form.words)


def _displacements(function: Function) -> dict[Operand, tuple[Register, int]]:
    """The registers that are another one plus a constant, wherever they are read after being written."""
    found: dict[Operand, tuple[Register, int]] = {}
    homes: dict[Operand, Block] = {}  # of the registers that are written once, so far
    early: set[Operand] = set()  # read where their one write may not be the latest of the two
    for block in function.blocks:
        for instruction in block.instructions:
            if instruction.keyword in ("ldmatrix", "stmatrix", "add"):
                read = [operand for operand in instruction.reads() if isinstance(operand, Register)]
                early.update(r for r in read if r not in homes or not homes[r].dominates(block))
            if len(instruction.writes) != 1 or len(instruction.writes[0].writers) != 1 or instruction.guard:
                continue
            homes[instruction.writes[0]] = block
            if instruction.opcode in ("add.s32", "add.u32", "add.s64", "add.u64"):
                match instruction.operands:
                    case (Register() as total, Register() as base, Integer(step)) if base not in early:
                        root, offset = found.get(base, (base, 0))
                        found[total] = root, offset + step
    return {register: origin for register, origin in found.items() if register not in early}


class Plan:
    def __init__(self, kernel: Kernel, functions: list[Function]) -> None:
        has_whole_waves = kernel.layout.name == "native" or kernel.layout.mirrored
        methods = {form: method_for(kernel.target, form) for form in kernel.uses if has_whole_waves}
        self._methods = {form: method for form, method in methods.items() if method}
        self._quiet = {form for form in kernel.uses if _leaves_memory_alone(form)}
        self._matrix_instructions = {instruction for _, _, instruction in kernel.uses_of(*_KEYWORDS)}
        self._epoch = 0
        self.functions = functions
        self.products: Products = {}
        self.epochs: dict[Instruction, int] = {}  # memory stays as it is within one
        self.displacements: dict[Operand, tuple[Register, int]] = {}
        self.summaries: dict[Block, Summary] = {}
        self.loops = Loops(self.summaries)
        for function in functions:
            self._study(function)

    def _study(self, function: Function) -> None:
        self.displacements |= _displacements(function)
        for block in function.blocks:
            if self._find_products(block) > 1:
                pair(block, self.products, self.epochs)
        if self.products:
            self.summaries.update({block: Summary(block, self.products) for block in function.blocks})
            whole = {b for b in function.blocks if not self._matrix_instructions.isdisjoint(b.instructions)}
            self.loops.carry_sums(function, whole)

    def _find_products(self, block: Block) -> int:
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
        return len(self.products) - before


def plan_matrices(kernel: Kernel) -> Plan | None:
    functions = list(dict.fromkeys(function for _, function, _ in kernel.uses_of(*_KEYWORDS)))
    return Plan(kernel, functions) if functions else None
