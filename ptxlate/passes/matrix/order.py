"""An order of a block's instructions that needs few registers.

Code for NVIDIA loads its fragments far ahead, and RDNA3's take twice the room. Pairing products also leaves
results waiting. LLVM's scheduler can move loads up again where there is room, but it never passes a barrier.
"""

from __future__ import annotations

from collections import defaultdict

from ptxlate.analysis.epochs import memory_epochs
from ptxlate.analysis.pressure import Pressure
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Special
from ptxlate.isa.forms import Trait, any_form
from ptxlate.passes import pass_


@pass_("order-products")
def order_products(kernel: Kernel) -> bool:
    """Where registers are short: products early, loads just before them, and their readers just after."""
    changed = False
    for block in dict.fromkeys(product.block for product in kernel.uses.get(any_form("cores.multiply"), ())):
        if kernel.get(Pressure, block.function).spare(block) < 0:
            block.instructions = _Ordering(kernel, block).run()
            changed = True
    return changed


class _Ordering:
    def __init__(self, kernel: Kernel, block: Block) -> None:
        self._block = block
        self._epochs = kernel.get(memory_epochs, block)
        self._done: dict[Instruction, None] = {}
        self._products = [i for i in block.instructions if i.form is any_form("cores.multiply")]
        self._next = 0  # of the products
        # For each instruction that can move, how far the old order and the products must have got.
        self._gates: dict[Instruction, tuple[int, int]] = {}
        self._followers = defaultdict[int, list[Instruction]](list)  # by the number of products before them
        self._loads: list[Instruction] = []

    def run(self) -> list[Instruction]:
        instructions = self._block.instructions
        self._survey()
        for position, instruction in enumerate(instructions):
            if instruction not in self._epochs or instruction is self._block.terminator:
                self._multiply(position, len(self._products))
                for load in self._loads:
                    self._emit(load)
                self._loads.clear()
            if self._next < len(self._products) and instruction is self._products[self._next]:
                self._multiply(position, self._next + 1)
            elif instruction is self._block.terminator:
                for rest in instructions:
                    self._emit(rest)
            elif _is_load(instruction) and instruction in self._epochs:
                self._loads.append(instruction)
            elif _is_fixed(instruction):
                self._emit(instruction)
        return list(self._done)

    def _survey(self) -> None:
        products, epoch_start = 0, 0
        for position, instruction in enumerate(self._block.instructions):
            earlier = [self._gates[r.definition] for r in instruction.reads if r.definition in self._gates]
            start, after = (max((gate[n] for gate in earlier), default=0) for n in (0, 1))
            if instruction not in self._epochs:
                start = epoch_start = position + 1
            elif instruction.form is any_form("cores.multiply"):
                after = products = products + 1
            elif _is_load(instruction):
                start = max(start, epoch_start)
            elif _is_fixed(instruction):
                start = position + 1
            elif after:
                self._followers[after].append(instruction)
            self._gates[instruction] = start, after

    def _multiply(self, position: int, count: int) -> None:
        """Do as many of the first `count` products as can be done once the old order has got so far."""
        while self._next < count and self._gates[self._products[self._next]][0] <= position:
            self._emit(self._products[self._next])
            self._next += 1
            for follower in self._followers[self._next]:
                if self._gates[follower][0] <= position:
                    self._emit(follower)

    def _emit(self, instruction: Instruction) -> None:
        """After all that it needs."""
        stack = [instruction]
        while stack:
            made = (register.definition for register in stack[-1].reads)
            missing = [i for i in made if i and i in self._gates and i not in self._done]
            if missing:
                stack += reversed(missing)
            else:
                self._done[stack.pop()] = None


def _is_load(instruction: Instruction) -> bool:
    """One with little latency to hide."""
    return instruction.form.has(Trait.READS) and instruction.form.space == "shared"


def _is_fixed(instruction: Instruction) -> bool:
    if instruction.form is any_form("cores.multiply"):
        return False
    return instruction.form.has(Trait.EFFECT) or any(
        type(source) is Special for source in instruction.sources
    )
