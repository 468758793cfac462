"""Two `mma` of 16 by 8 with the same A as one product of 16 by 16.

The first waits for the second if nothing touches its result meanwhile. Otherwise the second, with what
prepares its B and C, moves up to the first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping

from ptxlate.lower.matrix.products import Products, items, registers_read
from ptxlate.ptx.model import Block, Instruction, Operand, Register, Special

_LOADS = ("ld", "ldmatrix")
_PURE = ("mov", "add", "sub", "mul", "mad", "fma", "and", "or", "xor", "shl", "shr", "prmt", "lop3", "cvt")
_MOST_MOVED = 24  # instructions for one pair
_FARTHEST = 400  # a result that is made early takes up registers until its time comes

_Position = tuple[int, int]  # where an instruction was; for one that has moved, its anchor and its turn


def pair(block: Block, products: Products, epochs: Mapping[Instruction, int]) -> None:
    schedule = _Schedule(block, epochs)
    couples = _couples(block, products)
    for first, second in couples:
        if not schedule.can_wait(first, second):
            schedule.move_up(second, first)
    block.instructions.sort(key=schedule.positions.__getitem__)
    for first, second in couples:
        if schedule.can_wait(first, second):
            products[first][0].join(products[second][0])
            products[second] = products[first]


def _couples(block: Block, products: Products) -> list[tuple[Instruction, Instruction]]:
    waiting: dict[Hashable, Instruction] = {}
    versions: dict[Operand, Instruction] = {}
    partners: dict[Instruction, Instruction | None] = {}
    for instruction in block.instructions:
        found = products.get(instruction, ())
        if len(found) == 1 and not found[0].wide:
            a = items(instruction.operands[1])
            key = instruction.opcode, a, tuple(map(versions.get, a))
            first = waiting.pop(key, None)
            if first and set(first.writes).isdisjoint([*instruction.writes, *registers_read(instruction)]):
                partners[first] = instruction
            else:
                waiting[key], partners[instruction] = instruction, None
        for register in instruction.writes:
            versions[register] = instruction
    return [(first, second) for first, second in partners.items() if second]


class _Schedule:
    def __init__(self, block: Block, epochs: Mapping[Instruction, int]) -> None:
        self._epochs = epochs
        self.positions: dict[Instruction, _Position] = {}
        self._users = defaultdict[Register, list[Instruction]](list)
        for index, instruction in enumerate(block.instructions):
            self.positions[instruction] = index, 0
            for register in {*registers_read(instruction), *instruction.writes}:
                self._users[register].append(instruction)

    def _between(self, register: Register, start: Instruction, end: Instruction) -> list[Instruction]:
        low, high = self.positions[start], self.positions[end]
        return [user for user in self._users[register] if low < self.positions[user] < high]

    def can_wait(self, first: Instruction, second: Instruction) -> bool:
        return not any(self._between(register, first, second) for register in first.writes)

    def _can_move(self, instruction: Instruction, anchor: Instruction) -> bool:
        if instruction.keyword in _LOADS:
            return self._epochs.get(instruction) == self._epochs[anchor]
        uses_state = ".cc" in instruction.opcode or any(isinstance(x, Special) for x in instruction.reads())
        return instruction.keyword in _PURE and not uses_state

    def _preparation(self, product: Instruction, anchor: Instruction) -> set[Instruction] | None:
        """`product` and the instructions after `anchor` that it depends on, if they can all move."""
        moved, pending = {product}, [product]
        while pending:
            reader = pending.pop()
            for register in registers_read(reader):
                for user in self._between(register, anchor, reader):
                    if register in user.writes and user not in moved:
                        if len(moved) == _MOST_MOVED or not self._can_move(user, anchor):
                            return None
                        moved.add(user)
                        pending.append(user)
        return moved

    def move_up(self, product: Instruction, anchor: Instruction) -> None:
        """Put `product` right after `anchor`, unless that would change what any instruction sees."""
        place = self.positions[anchor][0]
        if self.positions[product][0] - place > _FARTHEST:
            return
        moved = self._preparation(product, anchor)
        if moved and all(moved.issuperset(self._between(r, anchor, i)) for i in moved for r in i.writes):
            for turn, instruction in enumerate(sorted(moved, key=self.positions.__getitem__), 1):
                self.positions[instruction] = place, turn
