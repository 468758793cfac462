"""Meetings in a form that the scheduler can gather lanes for."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import replace

from ptxlate.analysis.meetings import kind_of
from ptxlate.ir.edit import Cursor, make
from ptxlate.ir.flow import link, split
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import (
    Block,
    Callee,
    Function,
    Group,
    Instruction,
    Operand,
    Pair,
    Register,
    Sink,
    registers_in,
)
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import PRED, U32
from ptxlate.plan.barriers import BarrierPlan, number_and_count
from ptxlate.ptx.tree import Integer


def share_meetings(
    kernel: Kernel, instructions: Iterable[Instruction], kinds: frozenset[Hashable] | None
) -> None:
    """Let those of these kinds that can complete together call one function, which has the only copy."""
    alike: dict[Hashable, list[Instruction]] = {}
    for meeting in instructions:
        if meeting.form.has(Trait.MASKED | Trait.BARRIER) and (kinds is None or kind_of(meeting) in kinds):
            alike.setdefault(_key(kernel, meeting), []).append(meeting)
    for sites in alike.values():
        if len(sites) > 1:
            _share(sites)


def _key(kernel: Kernel, meeting: Instruction) -> Hashable:
    if not meeting.form.has(Trait.BARRIER):
        return kind_of(meeting)
    number, count = number_and_count(meeting)
    words = meeting.form.words
    action = "arrive" in words, words.get("op")
    if number and kernel.get(BarrierPlan).is_counted(meeting):
        return action, constant_of(number), count is None
    if number:  # the hardware has one barrier, whatever the number and the count
        meeting.set_operands(
            tuple(operand for operand in meeting.operands if operand is not count or operand is number)
        )
    return action, words.get("group")


def _share(sites: list[Instruction]) -> None:
    first = sites[0]
    form, start = first.form, len(first.form.results[:1])
    columns = list(zip(*(site.operands[start:] for site in sites), strict=True))
    formals: dict[int, Register] = {}
    sources: list[Operand] = []
    for index, (spec, column) in enumerate(zip(form.sources, columns, strict=False)):
        constants = set(map(constant_of, column))
        if None not in constants and (len(constants) == 1 or (form.has(Trait.BARRIER) and index == 0)):
            sources.append(Integer(constant_of(column[0]) or 0))
        else:
            is_vote = bool(form.results) and index == len(columns) - 1
            sources.append(
                formals.setdefault(index, Register("given", spec.type or (PRED if is_vote else U32)))
            )
    count = 2 if any(isinstance(site.operands[0], Pair) for site in sites if start) else start
    results = tuple(Register("met", spec.type or U32) for spec in form.results[:count])
    body = Block(form.rule.keyword)
    cursor = Cursor(body, first)
    cursor.do(form.opcode, *([Pair(*results)] if count == 2 else results), *sources)
    cursor.do("ret", Group(results))
    declaration = replace(first.origin, kind="func", name=form.opcode, symbol=form.opcode)
    function = Function(
        declaration, first.statement.start, results, tuple(formals.values()), {}, [body], [], set()
    )
    link(function)
    for site in sites:
        target = site.operands[0] if start else Sink()
        targets = (target.first, target.second) if isinstance(target, Pair) else (target, Sink())
        arguments = tuple(site.operands[start + index] for index in formals)
        call = make(
            site, "call", Group(targets[:count]), Callee(form.opcode), Group(arguments), detail=(function,)
        )
        Cursor.before(site).put(call)
        site.block.instructions.remove(site)


def poll_at_barriers(kernel: Kernel) -> None:
    """Make a loop in the IR of each software barrier's wait, so that the wave's other warp gets its turns."""
    plan = kernel.get(BarrierPlan)
    for barrier in list(kernel.having(Trait.BARRIER)):
        if plan.in_software(barrier) and "arrive" not in barrier.form.words:
            _poll(barrier, plan.group_of(barrier))
    for function in kernel.functions:
        link(function)


def _poll(barrier: Instruction, group: str | None) -> None:
    block, words = barrier.block, barrier.form.words
    after = split(block, block.instructions.index(barrier) + 1, "released")
    block.instructions.pop()
    operands = [operand for operand in number_and_count(barrier) if operand]
    cursor, wait = Cursor(block, barrier), Block("wait")
    vote: Operand = barrier.operands[-1] if "red" in words else Integer(0)
    if words.get("op") == "and":
        vote = cursor.value("vote", "not.pred", vote)
    if not group:
        cursor.do("named.post", vote, *operands)
    elif "wait" not in words:
        cursor.do(f"counter.{group}.arrive")
    cursor.jump(wait)
    votes, released = Register("votes", U32), Register("released", PRED)
    cursor = Cursor(wait, barrier)
    if group:
        cursor.do(f"counter.{group}.poll", released)
    else:
        cursor.do("named.poll", Pair(votes, released), *operands)
    cursor.branch(released, after, wait)
    if "red" in words and registers_in(result := barrier.operands[0]):
        cursor = Cursor(after, barrier, 0)
        if words["op"] == "popc":
            cursor.do("mov.u32", result, votes)
        else:
            cursor.do(f"setp.{'eq' if words['op'] == 'and' else 'ne'}.u32", result, votes, 0)
