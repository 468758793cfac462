"""Two `mma` of 16 by 8 with the same A as one product of 16 by 16.

The first waits for the second if nothing touches its result meanwhile. Otherwise the second, with what
prepares its B and C, moves up to the first.
"""

from __future__ import annotations

from collections.abc import Hashable

from ptxlate.ir.model import Block, Instruction, Operand
from ptxlate.lower.matrix.products import Products, items, registers_read
from ptxlate.lower.matrix.schedule import Schedule


def pair(block: Block, products: Products, schedule: Schedule) -> None:
    couples = _couples(block, products)
    for first, second in couples:
        if not schedule.can_wait(first, second):
            schedule.move_up(second, first)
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
