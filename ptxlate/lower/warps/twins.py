"""One warp-wide instruction written twice, on the two sides of a branch that parts its lanes.

NVIDIA's lanes wait for each other across the two copies; a wave would run one side without the other. So
both sides are led through a single copy, and part again after it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ptxlate.ir.flow import link, reachable, split
from ptxlate.ir.model import (
    Block,
    Function,
    Instruction,
    Operand,
    Pair,
    Register,
    Special,
    constant_of,
    leaves,
)
from ptxlate.isa.forms import Trait, find_form
from ptxlate.isa.types import PRED, Type
from ptxlate.lower import special
from ptxlate.lower.warps.funnel import Funnel
from ptxlate.ptx.tree import Integer


class _Side(NamedTuple):
    block: Block
    meeting: Instruction


def _may_part_lanes(fork: Block) -> bool:
    def writers(operand: Operand | None) -> list[Instruction | None]:
        return operand.writers if isinstance(operand, Register) else []

    def sources(operand: Operand) -> list[Operand]:
        return [source for writer in writers(operand) if writer for source in writer.reads()]

    def varies(writer: Instruction | None) -> bool:
        form = find_form(writer.opcode) if writer else None
        if form is None or Trait.VARYING in form.traits:
            return True
        return Trait.READS in form.traits and form.words.get("space", "local") == "local"

    return any(
        operand.name in special.VARYING
        if isinstance(operand, Special)
        else any(map(varies, writers(operand)))
        for operand in reachable(fork.instructions[-1].reads(), sources)
    )


def _first_meeting(start: Block, meetings: set[Instruction]) -> _Side | None:
    """The one meeting that every path from `start` comes to first, if it is in no loop of that side."""

    def onward(block: Block) -> list[Block]:
        return block.successors if start.dominates(block) and meetings.isdisjoint(block.instructions) else []

    passed = reachable([start], onward)
    ends = [block for block in passed if not onward(block)]
    if len(start.predecessors) > 1 or len(ends) != 1 or not start.dominates(ends[0]):
        return None
    if any(
        other.order >= block.order for block in passed for other in block.predecessors if other not in passed
    ):
        return None
    first = next((instruction for instruction in ends[0].instructions if instruction in meetings), None)
    return _Side(ends[0], first) if first and passed.isdisjoint(ends[0].successors) else None


def _same(a: Operand, b: Operand) -> bool:
    first, second = constant_of(a), constant_of(b)
    return a is b or (first is not None and second is not None and (first - second) % (1 << 32) == 0)


def _are_twins(a: Instruction, b: Instruction) -> bool:
    """Alike in opcode, member mask and results."""
    form = find_form(a.opcode)
    return (
        form is find_form(b.opcode)
        and form.rule.operands.rpartition(" ")[2].startswith("members")
        and len(a.operands) == len(b.operands) == form.most
        and _same(a.operands[-1], b.operands[-1])
        and len(a.writes) == len(b.writes) == len(leaves(a.operands[0])) * bool(form.results)
        and len(leaves(a.operands[0])) == len(leaves(b.operands[0]))
    )


def _move(to: Register, source: Operand, type: Type, like: Instruction) -> Instruction:
    opcode = "mov.pred" if type is PRED else f"mov.b{type.bits}"
    move = replace(like, opcode=opcode, operands=(to, source), writes=(to,))
    to.writers.append(move)
    return move


def _join(function: Function, sides: list[_Side]) -> tuple[Block, Instruction]:
    first, second = (side.meeting for side in sides)
    form = find_form(first.opcode)
    results = tuple(Register("met", register.type) for register in first.writes)
    operands: list[Operand] = [Pair(*results)] if len(results) == 2 else [*results]
    before: list[list[Instruction]] = [[], []]
    for index, spec in enumerate(form.sources, len(operands)):
        known = constant_of(first.operands[index])  # a register that holds it may be set on one side only
        operands.append(first.operands[index] if known is None else Integer(known))
        if spec.type and not _same(first.operands[index], second.operands[index]):
            operands[-1] = shared = Register("given", spec.type)
            for moves, (_, meeting) in zip(before, sides, strict=True):
                moves.append(_move(shared, meeting.operands[index], spec.type, meeting))
    joint = replace(first, operands=tuple(operands), writes=results)
    rests = []
    for moves, (block, meeting) in zip(before, sides, strict=True):
        rests.append(rest := split(block, block.instructions.index(meeting)))
        block.instructions += moves
        for register in meeting.writes:
            register.writers.remove(meeting)
        pairs = zip(meeting.writes, results, strict=True)
        rest.instructions[:1] = [
            _move(register, result, register.type, meeting) for register, result in pairs
        ]
    for result in results:
        result.writers.append(joint)
    function.blocks = link(function.blocks + rests)
    funnel = Funnel(function, "twins", first.statement)
    junction = funnel.junction()
    junction.instructions.append(joint)
    for number, (side, rest) in enumerate(zip(sides, rests, strict=True)):
        funnel.detour([side.block], rest, junction, number)
    funnel.fan_out(junction, rests)
    funnel.finish()
    return junction, joint


def join_twins(function: Function, meetings: set[Instruction]) -> None:
    """`meetings` has the instructions at which lanes meet and the calls to them, and gains new ones."""
    for block in [b for b in reversed(function.blocks) if b.order >= 0]:
        fork = block
        while len(fork.successors) == 2:
            a, b = (_first_meeting(start, meetings) for start in fork.successors)
            if not (
                a and b and _are_twins(a.meeting, b.meeting) and (fork is not block or _may_part_lanes(fork))
            ):
                break
            fork, joint = _join(function, [a, b])
            meetings.add(joint)
