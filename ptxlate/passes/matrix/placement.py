"""New instructions, kept aside with their places until the analyses of the old ones have had their say."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from ptxlate.analysis.threads import Table
from ptxlate.ir.edit import make
from ptxlate.ir.model import Block, Instruction, Operand, Register
from ptxlate.isa.types import B32, PRED, Type, bits_type
from ptxlate.passes.matrix.bundles import WORD, Facts

# Two loads become one if their offsets are multiples of 256. A swizzled row has a base of its own anyway.
_BETWEEN_STRIDES = 0xF0


class Spot(NamedTuple):
    """After the instruction at a position. -1 is the start."""

    block: Block
    position: int

    @property
    def rank(self) -> tuple[int, int]:
        """Of two spots that both come before a third on every path, the later has the higher."""
        return self.block.order, self.position


class Formula(NamedTuple):
    """The sum or the exclusive or of `start` and a weight for each bit of a work-item's number."""

    operation: str  # "add" or "xor"; "lookup" if the weights are the values themselves
    weights: Table
    start: int = 0


def fit(table: Table, swizzled: bool = False) -> tuple[Formula, int]:
    """A formula, and the constant to add to it. Tables that are a constant apart mostly get the same."""
    first, steps = table[0], [1 << bit for bit in range((len(table) - 1).bit_length())]
    sums, mixes = [first], [first]
    for step in steps:
        sums += [entry + table[step] - first & WORD for entry in sums]
        mixes += [entry ^ table[step] ^ first for entry in mixes]
    is_sum, is_mix = (tuple(values[: len(table)]) == table for values in (sums, mixes))
    if is_mix and (swizzled or not is_sum):
        weights = tuple(table[step] ^ first for step in steps)
        kept = reduce(or_, weights, _BETWEEN_STRIDES * swizzled)
        return Formula("xor", weights, first & kept), first & ~kept
    if is_sum:
        return Formula("add", tuple(table[step] - first & WORD for step in steps)), first
    least = min(table)
    return Formula("lookup", tuple(entry - least for entry in table)), least


class Placement:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._start = Spot(facts.function.blocks[0], -1)
        self._spots: dict[Register, Spot] = {}  # of the new registers
        self._turns: dict[Register, int] = {}
        self._added = defaultdict[Spot, list[Instruction]](list)
        self._values: dict[tuple[object, ...], Register] = {}

    def spot_of(self, register: Register) -> Spot:
        if register in self._spots:
            return self._spots[register]
        made = register.definition
        return Spot(made.block, self._facts.position(made)) if made else self._start

    def after(self, registers: Iterable[Register]) -> Spot:
        return max(map(self.spot_of, registers), key=lambda spot: spot.rank, default=self._start)

    def order(self, register: Register) -> tuple[int, ...]:
        """A key to sort by that is the same in every run, with those first that change least often."""
        return *self.spot_of(register).rank, self._facts.serial_of(register), self._turns.get(register, 0)

    def declare(self, register: Register, spot: Spot) -> None:
        self._spots[register], self._turns[register] = spot, len(self._turns) + 1

    def put(self, spot: Spot, instruction: Instruction, first: bool = False) -> None:
        added = self._added[spot]
        added.insert(0 if first else len(added), instruction)
        for register in instruction.writes:
            self.declare(register, spot)

    def finish(self) -> None:
        for block in {spot.block for spot in self._added}:
            old, block.instructions = block.instructions, []
            for position, instruction in enumerate(old):
                block.insert(
                    len(block.instructions), *self._added.get(Spot(block, position - 1), ()), instruction
                )

    def value(self, opcode: str, *sources: Operand | int, type: Type = B32, detail: Any = None) -> Register:
        """The result of an instruction that needs no other lane, made once and as early as can be."""
        key = opcode, *sources, detail
        if key not in self._values:
            result = self._values[key] = Register("view", type)
            instruction = make(self._start.block.terminator, opcode, result, *sources, detail=detail)
            self.put(self.after(instruction.reads), instruction)
        return self._values[key]

    def choice(self, positions: Sequence[int], options: Sequence[Register]) -> Register:
        """The one that these bits of the lane select, lowest first."""
        if len(set(options)) == 1:
            return options[0]
        low, high = (self.choice(positions[1:], options[bit::2]) for bit in (0, 1))
        bit = self.value("and.b32", self.value("wave.item"), 1 << positions[0])
        is_set = self.value("setp.ne.u32", bit, 0, type=PRED)
        return self.value("select", high, low, is_set, type=bits_type(low.type))

    def number(self, table: Table) -> Register:
        """A work-item's entry."""
        formula, constant = fit(table)
        varying = self.evaluate(formula)
        if not varying:
            return self.value("mov.b32", constant)
        return self.value("add.u32", varying, constant) if constant else varying

    def evaluate(self, formula: Formula) -> Register | None:
        """None for zero."""
        item = self.value("wave.item")
        if formula.operation == "lookup":
            return self.value("wave.lookup", item, detail=formula.weights)
        is_sum = formula.operation == "add"
        masks = defaultdict[tuple[int, int], int](int)  # bits that move the same distance move together
        for position, weight in enumerate(formula.weights):
            for factor, bit in _parts(weight, is_sum):
                masks[factor, bit - position] |= 1 << position
        total = None
        for (factor, distance), mask in masks.items():
            part = self.value("and.b32", item, mask)
            if distance:
                part = self.value("shl.b32" if distance > 0 else "shr.u32", part, abs(distance))
            if factor > 1:
                part = self.value("mul.lo.u32", part, factor)
            total = self.value("add.u32" if is_sum else "xor.b32", total, part) if total else part
        return self.value("xor.b32", total, formula.start) if total and formula.start else total


def _parts(weight: int, is_sum: bool) -> list[tuple[int, int]]:
    """Odd factors, each with the number of places that it is shifted by."""
    bits = [bit for bit in range(weight.bit_length()) if weight >> bit & 1]
    return [(weight >> bit, bit) for bit in bits[:1]] if is_sum else [(1, bit) for bit in bits]
