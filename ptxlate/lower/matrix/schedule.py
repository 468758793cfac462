"""The order of a block's instructions, and the changes to it that no instruction can tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ptxlate.ir.model import Block, Instruction, Register, Special
from ptxlate.lower.matrix.products import registers_read

_LOADS = ("ld", "ldmatrix")
_PURE = ("mov", "add", "sub", "mul", "mad", "fma", "and", "or", "xor", "shl", "shr", "prmt", "lop3", "cvt")
_MOST_MOVED = 24  # instructions at a time
_FARTHEST = 400  # a result that is made early takes up registers until its time comes

_Position = tuple[int, int]  # where an instruction was; for one that has moved, its anchor and its turn


class Schedule:
    def __init__(self, block: Block, epochs: Mapping[Instruction, int]) -> None:
        self._epochs = epochs
        self._positions: dict[Instruction, _Position] = {}
        self._users = defaultdict[Register, list[Instruction]](list)
        self._dropped: set[Instruction] = set()
        for index, instruction in enumerate(block.instructions):
            self._positions[instruction] = index, 0
            for register in {*registers_read(instruction), *instruction.writes}:
                self._users[register].append(instruction)

    def instructions(self) -> list[Instruction]:
        return sorted(self._positions.keys() - self._dropped, key=self._positions.__getitem__)

    def drop(self, instruction: Instruction) -> None:
        self._dropped.add(instruction)

    def users_between(self, register: Register, start: Instruction, end: Instruction) -> list[Instruction]:
        low, high = self._positions[start], self._positions[end]
        return [user for user in self._users[register] if low < self._positions[user] < high]

    def writers_between(self, register: Register, start: Instruction, end: Instruction) -> list[Instruction]:
        return [user for user in self.users_between(register, start, end) if register in user.writes]

    def last_user(self, register: Register, end: Instruction) -> Instruction | None:
        earlier = [user for user in self._users[register] if self._positions[user] < self._positions[end]]
        return max(earlier, key=self._positions.__getitem__, default=None)

    def can_wait(self, instruction: Instruction, until: Instruction) -> bool:
        """Whether an instruction's result may come that late."""
        return not any(self.users_between(register, instruction, until) for register in instruction.writes)

    def _can_move(self, instruction: Instruction, anchor: Instruction) -> bool:
        if instruction.keyword in _LOADS:
            return self._epochs.get(instruction) == self._epochs[anchor]
        uses_state = ".cc" in instruction.opcode or any(isinstance(x, Special) for x in instruction.reads())
        return instruction.keyword in _PURE and not uses_state

    def _preparation(self, last: Instruction, anchor: Instruction) -> set[Instruction] | None:
        """`last` and the instructions after `anchor` that it depends on, if they can all move."""
        moved, pending = {last}, [last]
        while pending:
            reader = pending.pop()
            for register in registers_read(reader):
                for writer in self.writers_between(register, anchor, reader):
                    if writer not in moved:
                        if len(moved) == _MOST_MOVED or not self._can_move(writer, anchor):
                            return None
                        moved.add(writer)
                        pending.append(writer)
        return moved

    def move_up(self, instruction: Instruction, anchor: Instruction) -> None:
        """Put an instruction, with what it depends on, right after `anchor`, if that is safe."""
        place = self._positions[anchor][0]
        if self._positions[instruction][0] - place > _FARTHEST:
            return
        moved = self._preparation(instruction, anchor)
        if moved and all(moved.issuperset(self.users_between(r, anchor, i)) for i in moved for r in i.writes):
            for turn, member in enumerate(sorted(moved, key=self._positions.__getitem__), 1):
                self._positions[member] = place, turn
