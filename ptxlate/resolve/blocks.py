"""Basic blocks from labels, branches and guards."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ptxlate.ir.edit import Cursor
from ptxlate.ir.model import Block, Instruction, Register, Targets
from ptxlate.isa.forms import ENDS_BLOCK, Trait


class Guard(NamedTuple):
    register: Register
    negated: bool


class BlockBuilder:
    """Takes a function's labels and instructions in the order of the text."""

    def __init__(self, final: Instruction) -> None:
        """`final` is the `ret` that all others jump to."""
        self._exit = Block("exit")
        self._exit.append(final)
        self._like = final
        self._blocks = [Block("start")]
        self._is_open = True  # the last block has no terminator yet
        self._skip: tuple[Guard, Block] | None = None  # the guard that the last block runs under, and its end

    @property
    def _cursor(self) -> Cursor:
        if not self._is_open:
            self._start(Block("unreachable"))
        return Cursor(self._blocks[-1], self._like)

    def label(self, block: Block) -> None:
        self._end_guard()
        self._start(block)

    def _start(self, block: Block) -> None:
        if self._is_open:
            self._cursor.jump(block)
        self._blocks.append(block)
        self._is_open = True

    def _end_guard(self) -> None:
        if skip := self._skip:
            self._skip = None
            self._start(skip[1])

    def _fork(self, guard: Guard, taken: Block, other: Block) -> None:
        self._cursor.branch(guard.register, *((other, taken) if guard.negated else (taken, other)))
        self._is_open = False

    def add(self, instruction: Instruction, guard: Guard | None) -> None:
        """A guarded instruction with an effect gets a branch round it, and any other a select after it."""
        form = instruction.form
        if self._skip and (guard != self._skip[0] or form.has(ENDS_BLOCK)):
            self._end_guard()
        self._like = instruction
        if target := self._target(instruction):
            self._jump(target, guard)
            return
        if guard and not self._skip and form.has(Trait.EFFECT):
            inside, after = (Block(f"{word}_{guard.register.name}") for word in ("if", "endif"))
            self._fork(Guard(guard.register, not guard.negated), after, inside)
            self._start(inside)
            self._skip = guard, after
        cursor = self._cursor
        cursor.block.append(instruction)
        if form.has(Trait.JUMPS):
            cursor.block.successors = _listed(instruction)
            instruction.set_operands(instruction.operands[:1] if len(cursor.block.successors) > 1 else ())
        if form.has(ENDS_BLOCK):
            self._is_open = False
        elif guard and not self._skip:
            _select_results(cursor, instruction, guard)
        elif guard and guard.register in instruction.writes:
            self._end_guard()

    def _target(self, instruction: Instruction) -> Block | None:
        """Where an instruction leads, if it is a plain jump."""
        form = instruction.form
        if form.has(Trait.RETURNS) or (form.has(Trait.EXITS) and instruction.origin.kind == "entry"):
            return self._exit
        if not form.has(Trait.JUMPS) or len(instruction.operands) != 1:
            return None
        if not isinstance(label := instruction.operands[0], Block):
            raise instruction.error(f"{form.opcode} needs a label here", 0)
        return label

    def _jump(self, target: Block, guard: Guard | None) -> None:
        if guard:
            self._fork(guard, target, following := Block("next"))
            self._start(following)
        else:
            self._cursor.jump(target)
            self._is_open = False

    def finish(self) -> list[Block]:
        self.label(self._exit)
        entries = Counter(successor for block in self._blocks for successor in block.successors)
        for block in self._blocks:  # a label that nothing jumps to need not cut a block
            while (
                len(block.successors) == 1 and entries[rest := block.successors[0]] == 1 and rest is not block
            ):
                block.instructions.pop()
                block.insert(len(block.instructions), *rest.instructions)
                block.successors, rest.successors = rest.successors, []
        return self._blocks


def _listed(branch: Instruction) -> list[Block]:
    targets = branch.operands[1]
    labels = [t for t in targets.items if isinstance(t, Block)] if isinstance(targets, Targets) else []
    if not isinstance(targets, Targets) or not labels or len(labels) != len(targets.items):
        raise branch.error(f"{branch.form.opcode} needs the label of a .branchtargets list here", 1)
    return labels


def _select_results(cursor: Cursor, instruction: Instruction, guard: Guard) -> None:
    targets = instruction.writes
    if not targets:
        return
    condition = guard.register
    if condition in targets[:-1]:
        condition = cursor.value(condition.name, "mov.pred", condition, type=condition.type)
    instruction.replace_writes(Register.twin)
    for target, new in zip(targets, instruction.writes, strict=True):
        cursor.do("select", target, *((target, new) if guard.negated else (new, target)), condition)
