"""Multiplications of a product's C, done in AMD's layout.

Attention rescales its sums in every round. Moving the few factors there costs far less than moving all the
sums out and back.
"""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.model import Instruction, Operand, Register
from ptxlate.lower.matrix.products import Product, items
from ptxlate.lower.matrix.schedule import Schedule


def _opcodes(element: str, flushes: bool) -> list[str]:
    """The multiplications that run in the kernel's own mode."""
    endings = {"f32": ["ftz.f32" if flushes else "f32"], "f16": ["f16x2"]}
    return [f"mul{rounding}.{ending}" for rounding in ("", ".rn") for ending in endings.get(element, ())]


def _multiplication(register: Register, part: Instruction, schedule: Schedule) -> Instruction | None:
    """What wrote a register that only `part` reads, as its C, if that writer's operands are still there."""
    writer = schedule.last_user(register, part)
    if not writer or writer.guard or len(writer.operands) != 3 or writer.writes != (register,):
        return None
    for source in writer.operands[1:]:
        if not isinstance(source, Register) or source.type.bits != register.type.bits:
            return None
        if schedule.writers_between(source, writer, part):
            return None
    return None if register in (*items(part.operands[1]), *items(part.operands[2])) else writer


def fold_scaling(product: Product, schedule: Schedule, flushes: bool) -> None:
    """Let a product that accumulates in place take over the multiplications of its C."""
    written = [(register, part) for part in product.parts for register in part.writes]
    if product.c != product.d or not len(set(product.d)) == len(product.d) == len(written):
        return
    opcodes = _opcodes(product.shape.c.element, flushes)
    muls: dict[Operand, Instruction] = {}
    for register, part in written:
        mul = _multiplication(register, part, schedule)
        if not mul or mul.opcode not in opcodes:
            return
        muls[register] = mul
    left, right = (tuple(muls[register].operands[side] for register in product.d) for side in (1, 2))
    sums, factors = (left, right) if len(set(left)) >= len(set(right)) else (right, left)
    moved = [source for source, register in zip(sums, product.d, strict=True) if source is not register]
    if not muls.keys().isdisjoint([*factors, *moved]):  # one of them reads what another writes
        return
    product.c, product.factors = sums, dict(zip(product.d, factors, strict=True))
    for part in product.parts:
        c = tuple(sums[product.d.index(register)] for register in part.writes)
        part.operands = (*part.operands[:3], model.Vector(c))
    for mul in muls.values():
        schedule.drop(mul)
