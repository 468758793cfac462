"""`mma` and `wmma` as 16 by 16 operations of the matrix cores, on sums in AMD's layout.

Two `mma` of 16 by 8 with the same A make one such operation. The first waits for the second if nothing
reads its result meanwhile. Otherwise the second, with what prepares its B and C, moves up to the first.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from ptxlate.analysis.dataflow import Users
from ptxlate.analysis.epochs import memory_epochs
from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Register, Sink, Special, Vector, items_of
from ptxlate.ir.values import original
from ptxlate.isa.forms import Trait
from ptxlate.isa.matrix import Panel, layout_fault, shape_of
from ptxlate.passes import pass_
from ptxlate.plan.matrix_cores import Method, Product, method_for
from ptxlate.ptx.constants import bits_of
from ptxlate.ptx.tree import Integer, Real

_MOST_MOVED = 24  # instructions at a time
_FARTHEST = 400  # a result that is made early takes up registers until its time comes

_Position = tuple[int, int]  # where an instruction was; for one that has moved, its anchor and its turn


@pass_("form-products")
def form_products(kernel: Kernel) -> bool:
    """Replace each product that the cores can do by packing its C, multiplying, and unpacking its D."""
    has_whole_waves = kernel.layout.name == "native" or kernel.layout.mirrored
    methods = {
        instruction: method
        for instruction in kernel.having(Trait.MATRIX)
        if has_whole_waves
        and (method := method_for(kernel.target, instruction.form))
        and _is_well_formed(instruction)
    }
    for opcode in dict.fromkeys(i.form.opcode for i in kernel.having(Trait.MATRIX) if i not in methods):
        kernel.slow_paths.append(f"{opcode} runs without matrix cores")
    for block in dict.fromkeys(instruction.block for instruction in methods):
        schedule = _Schedule(kernel, block)
        partners = schedule.pair(_couples(block, methods))
        block.instructions = []
        waiting = set(partners.values())
        for instruction in schedule.instructions():
            if instruction not in methods:
                block.append(instruction)
            elif instruction not in waiting:
                parts = [partners[instruction], instruction] if instruction in partners else [instruction]
                for panel in shape_of(instruction.form).panels:
                    _multiply(Cursor(block, instruction), methods[instruction], parts, panel)
    return bool(methods)


def _is_well_formed(instruction: Instruction) -> bool:
    """The portable lowering handles unusual operands, or reports them."""
    if layout_fault(instruction.form) or len(instruction.writes) != len(items_of(instruction.operands[0])):
        return False
    for operand, fragment in zip(instruction.operands, shape_of(instruction.form).operands, strict=True):
        items, type = items_of(operand), fragment.register_type
        for item in items:
            if isinstance(item, Integer | Real):
                try:
                    bits_of(item, type)
                except ValueError:
                    return False
            elif not isinstance(item, Register) or not item.type.holds(type):
                return False
        if len(items) != fragment.count:
            return False
    return True


def _couples(block: Block, methods: Mapping[Instruction, Method]) -> list[tuple[Instruction, Instruction]]:
    waiting: dict[Hashable, Instruction] = {}
    partners: dict[Instruction, Instruction | None] = {}
    for instruction in filter(methods.__contains__, block.instructions):
        panels = shape_of(instruction.form).panels
        if len(panels) == 1 and not panels[0].wide:
            factor = map(original, items_of(instruction.operands[1]))
            key = instruction.form, *(item if isinstance(item, Register) else repr(item) for item in factor)
            first = waiting.pop(key, None)
            if first and set(first.writes).isdisjoint(instruction.reads):
                partners[first] = instruction
            else:
                waiting[key], partners[instruction] = instruction, None
    return [(first, second) for first, second in partners.items() if second]


class _Schedule:
    """The order of a block's instructions, and the changes to it that no instruction can tell."""

    def __init__(self, kernel: Kernel, block: Block) -> None:
        self._users = kernel.get(Users)
        self._epochs = kernel.get(memory_epochs, block)
        self._positions: dict[Instruction, _Position] = {i: (n, 0) for n, i in enumerate(block.instructions)}

    def instructions(self) -> list[Instruction]:
        return sorted(self._positions, key=self._positions.__getitem__)

    def pair(self, couples: list[tuple[Instruction, Instruction]]) -> dict[Instruction, Instruction]:
        """For each couple that can be done together at its second, the first."""
        for first, second in couples:
            if not self._can_wait(first, second):
                self._move_up(second, first)
        return {second: first for first, second in couples if self._can_wait(first, second)}

    def _is_between(self, instruction: Instruction | None, start: Instruction, end: Instruction) -> bool:
        positions = self._positions
        return instruction in positions and positions[start] < positions[instruction] < positions[end]

    def _can_wait(self, instruction: Instruction, until: Instruction) -> bool:
        users = (user for register in instruction.writes for user in self._users.of(register))
        return not any(self._is_between(user, instruction, until) for user in users)

    def _can_move(self, instruction: Instruction, anchor: Instruction) -> bool:
        if instruction.form.has(Trait.READS):
            return self._epochs.get(instruction) == self._epochs[anchor]
        reads_state = any(isinstance(source, Special) for source in instruction.sources)
        return not instruction.form.has(Trait.EFFECT) and not reads_state

    def _move_up(self, instruction: Instruction, anchor: Instruction) -> None:
        """Put an instruction, with what it depends on, right after `anchor`, if they can all move."""
        place = self._positions[anchor][0]
        if self._positions[instruction][0] - place > _FARTHEST:
            return
        moved, pending = {instruction}, [instruction]
        while pending:
            for register in pending.pop().reads:
                made = register.definition
                if made and made not in moved and self._is_between(made, anchor, instruction):
                    if len(moved) == _MOST_MOVED or not self._can_move(made, anchor):
                        return
                    moved.add(made)
                    pending.append(made)
        for turn, member in enumerate(sorted(moved, key=self._positions.__getitem__), 1):
            self._positions[member] = place, turn


def _multiply(cursor: Cursor, method: Method, parts: Sequence[Instruction], panel: Panel) -> None:
    def gathered(
        operand: int, indices: Sequence[int], of: Sequence[Instruction] = parts
    ) -> tuple[Operand, ...]:
        return tuple(items_of(part.operands[operand])[index] for part in of for index in indices)

    shape = shape_of(parts[0].form)
    product = Product(method, shape, len(parts) == 2 or panel.wide)
    d, a, b, c = (
        gathered(0, panel.d),
        gathered(1, panel.a, parts[:1]),
        gathered(2, panel.b),
        gathered(3, panel.c),
    )
    name, type = parts[0].writes[0].name, product.takes.register_type
    start, total = Register(f"{name}.sums", type), Register(f"{name}.product", type)
    # MFMA cannot saturate, so such a product starts from zero.
    cursor.do(
        "sums.pack", start, Vector((Integer(0),) * len(c) if shape.saturates else c), detail=product.takes
    )
    cursor.do("sums.multiply", total, Vector(a), Vector(b), start, detail=product)
    # Eight rows are listed twice.
    results = [Sink() if register in d[index + 1 :] else register for index, register in enumerate(d)]
    unpacked = [r.twin() if shape.saturates and isinstance(r, Register) else r for r in results]
    cursor.do("sums.unpack", Vector(tuple(unpacked)), total, detail=product.gives)
    for result, term, addend in zip(results, unpacked, c, strict=True) if shape.saturates else ():
        if term is not result:
            cursor.do("add.sat.s32", result, term, addend)
