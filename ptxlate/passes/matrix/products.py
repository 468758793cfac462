"""`mma` and `wmma` as operations of the matrix cores, between moves to AMD's layouts and back.

Two `mma` of 16 by 8 with the same A make one such operation. The first waits for the second if nothing
reads its result meanwhile. Otherwise the second, with what prepares its B and C, moves up to the first.
Where larger groups pay, they form in the same way, from those that can wait.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from ptxlate.analysis.dataflow import Users
from ptxlate.analysis.epochs import memory_epochs
from ptxlate.analysis.whole import whole_blocks
from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Register, Special, items_of
from ptxlate.ir.values import definition_of, original, possible_values
from ptxlate.isa.forms import Trait
from ptxlate.isa.matrix import layout_fault, shape_of, stored_as
from ptxlate.passes import pass_
from ptxlate.passes.matrix.bytes import gathered_bytes
from ptxlate.passes.matrix.tiles import Grid, multiply
from ptxlate.plan.matrix_cores import method_for
from ptxlate.ptx.constants import bits_of
from ptxlate.ptx.tree import Integer, Real

_MOST_MOVED = 24  # instructions at a time
_FARTHEST = 400  # a result that is made early takes up registers until its time comes

_Position = tuple[int, int]  # where an instruction was; for one that has moved, its anchor and its turn


@pass_("form-products")
def form_products(kernel: Kernel) -> bool:
    """Give the matrix cores each product that they can do."""
    products = dict.fromkeys(i for i in kernel.having(Trait.MATRIX) if _suits_cores(kernel, i))
    for opcode in dict.fromkeys(i.form.opcode for i in kernel.having(Trait.MATRIX) if i not in products):
        kernel.slow_paths.append(f"{opcode} runs without matrix cores")
    plans = []
    for block in dict.fromkeys(instruction.block for instruction in products):
        schedule = _Schedule(kernel, block)
        grids = _grids(kernel, schedule, [Grid(((i,),), i) for i in block.instructions if i in products])
        plans.append((block, schedule.instructions(), {grid.last: _planned(grid) for grid in grids}))
    for block, instructions, at in plans:
        block.instructions = []
        for instruction in instructions:
            if instruction in at:
                multiply(kernel, Cursor(block, instruction), at[instruction])
            elif instruction not in products:
                block.append(instruction)
    return bool(products)


def _suits_cores(kernel: Kernel, instruction: Instruction) -> bool:
    layout = kernel.layout
    if not method_for(kernel.target, instruction.form) or not _is_well_formed(instruction):
        return False
    if layout.name == "packed":
        return layout.in_step and instruction.block in kernel.get(whole_blocks, layout.threads_per_wave)
    return layout.name == "native" or layout.mirrored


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


def _factors(instructions: Sequence[Instruction], operand: int) -> tuple[Operand, ...]:
    return tuple(item for instruction in instructions for item in items_of(instruction.operands[operand]))


def _identities(operands: Sequence[Operand]) -> tuple[Hashable, ...]:
    return tuple(item if isinstance(item, Register) else repr(item) for item in map(original, operands))


def _loads(operands: Sequence[Operand]) -> list[Instruction] | None:
    """The loads that give these operands, if nothing else does."""
    values = [value for operand in operands for value in possible_values(operand)]
    parts = [
        part for value in values if isinstance(value, Register) for part in gathered_bytes(value) or [value]
    ]
    made = [part.definition for part in parts if part.definition]
    return made if made and all(instruction.form.has(Trait.READS) for instruction in made) else None


def _can_interleave(grid: Grid) -> bool:
    """Whether B's words in memory have several columns each, so that one load can serve several products."""

    def transposes(load: Instruction) -> bool:
        is_byte = load.form.rule.keyword == "ld" and load.form.type.bits == 8
        return (
            is_byte
            or "trans" in load.form.words
            or (load.form.rule.keyword == "wmma" and stored_as(load.form).crosswise)
        )

    shape, loads = grid.shape, _loads(_factors(grid.rows[0], 2))
    return shape.c.bits == shape.d.bits == 32 and loads is not None and all(map(transposes, loads))


def _planned(grid: Grid) -> Grid:
    factors = *_factors([row[0] for row in grid.rows], 1), *_factors(grid.rows[0], 2)
    return grid._replace(in_memory=bool(_loads(factors)), can_interleave=_can_interleave(grid))


def _grids(kernel: Kernel, schedule: _Schedule, grids: list[Grid]) -> list[Grid]:
    users = kernel.get(Users)

    def can_be_large(grid: Grid) -> bool:
        """Only in a chain of products. Other work on the sums wants a lane to have few columns."""
        last = grid.last
        neighbours = [definition_of(items_of(last.operands[3])[0]), *users.of(last.writes[0])]
        in_chain = any(other and other.form.has(Trait.MATRIX) for other in neighbours)
        return in_chain and method_for(kernel.target, last.form, large=True) is not None

    def same_a(grid: Grid) -> Hashable:
        return _identities(_factors(grid.rows[0][:1], 1))

    def same_b(grid: Grid) -> Hashable:
        return _identities(_factors(grid.rows[0], 2))

    grids = schedule.merge(grids, lambda g: g.blocks[1] == 1 and same_a(g), Grid.beside, may_move=True)
    grids = schedule.merge(
        grids,
        lambda g: g.blocks[1] == 2 and (_can_interleave(g) or can_be_large(g)) and same_a(g),
        Grid.beside,
    )
    grids = schedule.merge(
        grids, lambda g: g.blocks[1] == 4 and _can_interleave(g) and same_a(g), Grid.beside
    )
    return schedule.merge(
        grids, lambda g: g.blocks[0] == 2 < g.blocks[1] and can_be_large(g) and same_b(g), Grid.above
    )


class _Schedule:
    """The order of a block's instructions, and the changes to it that no instruction can tell."""

    def __init__(self, kernel: Kernel, block: Block) -> None:
        self._users = kernel.get(Users)
        self._epochs = kernel.get(memory_epochs, block)
        self._positions: dict[Instruction, _Position] = {i: (n, 0) for n, i in enumerate(block.instructions)}

    def instructions(self) -> list[Instruction]:
        return sorted(self._positions, key=self._positions.__getitem__)

    def merge(
        self,
        grids: list[Grid],
        key_of: Callable[[Grid], Hashable],
        join: Callable[[Grid, Grid], Grid],
        may_move: bool = False,
    ) -> list[Grid]:
        """Join each grid that has a key to the next with the same, if they can be done together there."""
        waiting: dict[Hashable, Grid] = {}
        couples: dict[Grid, Grid | None] = {}
        for grid in sorted(grids, key=lambda grid: self._positions[grid.last]):
            key = key_of(grid)
            first = waiting.pop((grid.last.form, key), None)
            if key and first and first.results.isdisjoint(r for i in grid.members for r in i.reads):
                couples[first] = grid
            else:
                waiting[grid.last.form, key], couples[grid] = grid, None
        for first, second in couples.items() if may_move else ():
            if second and not self._can_wait(first, second):
                self._move_up(second.last, first.last)
        merged = []
        for first, second in couples.items():
            if second and self._can_wait(first, second):
                merged.append(join(first, second))
            else:
                merged += [first, second] if second else [first]
        return merged

    def _is_between(self, instruction: Instruction | None, start: Instruction, end: Instruction) -> bool:
        positions = self._positions
        return instruction in positions and positions[start] < positions[instruction] < positions[end]

    def _can_wait(self, grid: Grid, until: Grid) -> bool:
        users = (user for register in grid.results for user in self._users.of(register))
        return not any(self._is_between(user, grid.last, until.last) for user in users)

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
