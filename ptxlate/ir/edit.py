"""Making, copying and removing instructions."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from ptxlate.ir.graphs import reachable
from ptxlate.ir.model import Block, Function, Instruction, Operand, Phi, Register
from ptxlate.isa.forms import Trait, any_form
from ptxlate.isa.types import Type
from ptxlate.ptx.tree import Integer


def make(like: Instruction, opcode: str, *operands: Operand | int, detail: Any = None) -> Instruction:
    """A new instruction, which messages report as `like`."""
    given = tuple(Integer(operand) if isinstance(operand, int) else operand for operand in operands)
    return Instruction(any_form(opcode), given, like.origin, like.statement, detail)


def add_phi(block: Block, result: Register, incoming: Mapping[Block, Register]) -> Register:
    phi = Phi(any_form("phi"), (result,), block.terminator.origin, block.terminator.statement)
    phi.set_incoming(incoming)
    phi.block = block
    block.phis.append(phi)
    return result


class Cursor:
    """Writes instructions at the end of a block, or before one of its instructions."""

    def __init__(self, block: Block, like: Instruction, index: int | None = None) -> None:
        self.block = block
        self.like = like
        self._index = index

    @classmethod
    def before(cls, instruction: Instruction) -> Cursor:
        return cls(instruction.block, instruction, instruction.block.instructions.index(instruction))

    def put(self, *instructions: Instruction) -> None:
        self.block.insert(len(self.block.instructions) if self._index is None else self._index, *instructions)
        if self._index is not None:
            self._index += len(instructions)

    def do(self, opcode: str, *operands: Operand | int, detail: Any = None) -> None:
        self.put(make(self.like, opcode, *operands, detail=detail))

    def value(self, name: str, opcode: str, *sources: Operand | int, type: Type | None = None) -> Register:
        """An instruction with a new register for its result."""
        form = any_form(opcode)
        result = Register(name, type or form.results[0].type or form.type)
        self.do(opcode, result, *sources)
        return result

    def jump(self, target: Block) -> None:
        self.do("bra")
        self.block.successors = [target]

    def branch(self, condition: Register, yes: Block, no: Block) -> None:
        self.do("bra", condition)
        self.block.successors = [yes, no]

    def switch(self, index: Register, targets: Sequence[Block]) -> None:
        if len(set(targets)) == 1:
            self.jump(targets[0])
        else:
            self.do("brx.idx", index)
            self.block.successors = list(targets)


def replace_uses(function: Function, replacements: Mapping[Register, Register]) -> None:
    """A replacement may itself have one."""
    final: dict[Register, Register] = {}
    for old, new in replacements.items():
        while new in replacements:
            new = final.get(new) or replacements[new]
        final[old] = new
    for instruction in function.instructions() if final else ():
        if not final.keys().isdisjoint(instruction.reads):
            instruction.replace_reads(final)


def remove(instructions: Iterable[Instruction]) -> None:
    doomed = set(instructions)
    for block in {instruction.block for instruction in doomed}:
        block.phis = [phi for phi in block.phis if phi not in doomed]
        block.instructions = [i for i in block.instructions if i not in doomed]


def remove_dead_code(function: Function, spare: Container[Instruction] = ()) -> None:
    """Those in `spare` go too if nothing reads them, although their kind has effects."""
    roots = [i for i in function.instructions() if i.form.has(Trait.EFFECT) and i not in spare]
    live = reachable(roots, lambda user: [r.definition for r in user.reads if r.definition])
    remove(instruction for instruction in function.instructions() if instruction not in live)
