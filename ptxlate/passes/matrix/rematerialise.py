"""Functions of the thread's number, worked out again near their uses.

A kernel that fills its registers with sums has none left for addresses that wait for a later part of it.
nvcc knows that, and reads `%tid` afresh in each part; LLVM would merge those reads and hoist what follows.
"""

from __future__ import annotations

import copy
from collections import defaultdict

from ptxlate.analysis.addresses import Addresses, Origin
from ptxlate.analysis.bits import KnownBits
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.analysis.pressure import Pressure
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.ir.edit import make, remove_dead_code
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Phi, Register, Special
from ptxlate.ir.values import copied
from ptxlate.isa.forms import Trait, any_form
from ptxlate.isa.types import B32
from ptxlate.passes import pass_

_SHORT = 144  # spare registers, below which nothing is kept across a loop of products
_LONG = 64  # instructions, in a part of a loop that not every round needs
_MANY_COPIES = 24
_WORDS_FOR_A_COPY = 4  # its two addresses, and some of its data
_TALLEST = 24  # instructions, one on top of the other


@pass_("rematerialise")
def rematerialise(kernel: Kernel) -> bool:
    """Where registers are short, give each loop of products, and each stretch between, its own addresses."""
    function, spare = kernel.entry, dict[Loop, int]()
    for block in dict.fromkeys(product.block for product in kernel.uses.get(any_form("cores.multiply"), ())):
        if block.function is function and (loop := kernel.get(Loops, function).innermost.get(block)):
            spare[loop] = min(spare.get(loop, _SHORT), kernel.get(Pressure, function).spare(block))
    if all(count >= _SHORT for count in spare.values()):
        return False
    tight = [loop for loop in spare if not _can_hoist(loop, spare[loop])]
    pointers = [phi for loop in tight for phi in loop.header.phis if _is_plain_pointer(kernel, phi.writes[0])]
    _Rematerialising(kernel, _regions(kernel, list(spare), tight)).run()
    for phi in pointers:  # or LLVM would carry each address that follows from it round the loop
        pointer, carried = phi.writes[0], phi.writes[0].twin()
        phi.set_operands((carried, *phi.sources))
        phi.block.insert(0, make(phi, "hide.b64", pointer, carried))
    remove_dead_code(function)
    return True


def _regions(kernel: Kernel, hot: list[Loop], tight: list[Loop]) -> dict[Block, Instruction]:
    """For each block, the instruction before which its part of the kernel reads the thread's number."""
    loops, blocks = kernel.get(Loops, kernel.entry), kernel.entry.blocks
    headers = {loop.header for inner in hot for loop in loops.around(inner.header)}
    outer = {loop.header for inner in hot for loop in loops.around(inner.header) if loop is not inner}
    sizes = {block: len(block.instructions) for block in blocks}  # with all that each dominates in its loop
    for block in reversed(blocks):
        if block.dominator and loops.innermost.get(block) is loops.innermost.get(block.dominator):
            sizes[block.dominator] += sizes[block]
    regions: dict[Block, Instruction] = {}
    for block in blocks:
        earlier, loop = [b for b in block.predecessors if b.order < block.order], loops.innermost.get(block)
        inherited = {regions[source] for source in earlier}
        is_join = len(inherited) != 1 or not next(iter(inherited)).block.dominates(block)
        leaves = any(source in each and block not in each for source in earlier for each in hot)
        is_detour = loop in hot and sizes[block] >= _LONG and not all(map(block.dominates, loop.latches))
        if block in headers and block not in outer and loop not in tight and block.dominator:
            regions[block] = block.dominator.terminator
        elif is_join or leaves or block in headers or (is_detour and len(earlier) == 1):
            regions[block] = block.instructions[0]
        else:
            regions[block] = inherited.pop()
    return regions


def _can_hoist(loop: Loop, spare: int) -> bool:
    """Whether the addresses of its copies can stay in registers from round to round."""
    copies = sum(instruction.form.has(Trait.ASYNC) for instruction in loop.instructions())
    return copies < _MANY_COPIES or spare >= _WORDS_FOR_A_COPY * copies


def _is_plain_pointer(kernel: Kernel, register: Register) -> bool:
    uniformity = kernel.get(Uniformity, Group(kernel.layout.threads_per_wave), True)
    is_plain = register.type.bits == 64 and kernel.get(Addresses).of(register) is Origin.PLAIN
    return is_plain and register.type.kind != "float" and uniformity.varies(register)


def _number_in(register: Register) -> Special | Register | None:
    """The thread's or the work-item's number, if that is what it was given."""
    made = register.definition
    if made and made.form is any_form("wave.item"):
        return register
    source = copied(made) if made and register.type.bits == 32 else None
    return source if isinstance(source, Special) and source.name in ("%tid", "%laneid") else None


class _Rematerialising:
    def __init__(self, kernel: Kernel, regions: dict[Block, Instruction]) -> None:
        self._function, self._regions = kernel.entry, regions
        self._uniformity = kernel.get(Uniformity, Group(kernel.layout.threads_per_wave), True)
        self._bits = kernel.get(KnownBits, False)
        self._heights: dict[Register, int] = {}  # of the values that can be worked out again
        self._recipes: dict[Register, Instruction] = {}  # for each, as it was before any edit
        self._numbers: dict[tuple[Instruction, Operand], Register] = {}
        self._before = defaultdict[Instruction, list[Instruction]](list)
        self._copies: dict[Register, Register] = {}  # in the block at hand

    def run(self) -> None:
        blocks = self._function.blocks
        for instruction in self._function.instructions():
            self._measure(instruction)
        for block in blocks:
            if self._regions[block] is not self._regions[blocks[0]]:
                self._rewrite(block)
        for block in blocks:
            old, block.instructions = block.instructions, []
            for instruction in old:
                block.insert(len(block.instructions), *self._before.get(instruction, ()), instruction)

    def _measure(self, instruction: Instruction) -> None:
        if isinstance(instruction, Phi) or instruction.form.has(Trait.EFFECT | Trait.FRAGMENTS):
            return
        if len(instruction.writes) != 1 or instruction.writes[0] is not instruction.operands[0]:
            return
        result, varies = instruction.writes[0], self._uniformity.varies
        if not _number_in(result) and any(isinstance(source, Special) for source in instruction.sources):
            return
        if all(register in self._heights or not varies(register) for register in instruction.reads):
            height = 1 + max((self._heights.get(register, 0) for register in instruction.reads), default=0)
            if height <= _TALLEST and varies(result):
                self._heights[result], self._recipes[result] = height, copy.copy(instruction)

    def _rewrite(self, block: Block) -> None:
        self._copies = {}
        for instruction in block.instructions:
            if not self._heights.keys().isdisjoint(instruction.reads):
                instruction.replace_reads({r: self._local(r, instruction) for r in instruction.reads})
        for phi in (phi for successor in dict.fromkeys(block.successors) for phi in successor.phis):
            incoming = phi.incoming
            phi.set_incoming(incoming | {block: self._local(incoming[block], block.terminator)})

    def _local(self, register: Register, user: Instruction) -> Register:
        recipe, region = self._recipes.get(register), self._regions[user.block]
        if number := _number_in(register):
            return self._hidden(number, region)
        if recipe and self._regions[recipe.block] is not region and register not in self._copies:
            operands = {r: self._local(r, user) for r in recipe.reads}
            self._copies[register] = register.twin()
            again = make(
                recipe, recipe.form.opcode, self._copies[register], *recipe.sources, detail=recipe.detail
            )
            again.replace_reads(operands)
            self._before[user].append(again)
        return self._copies.get(register, register)

    def _hidden(self, number: Special | Register, region: Instruction) -> Register:
        """The same number, read where LLVM can tell only which bits it may have."""
        if (region, number) not in self._numbers:
            hidden, masked = Register("thread", B32), Register("thread", B32)
            self._numbers[region, number] = masked
            mask = make(region, "and.b32", masked, hidden, self._bits.of(number, 32).possible)
            self._before[region][:0] = make(region, "hide.b32", hidden, number), mask
        return self._numbers[region, number]
