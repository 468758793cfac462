"""The instructions at which lanes wait for each other, and which of them can complete together."""

from __future__ import annotations

from collections.abc import Hashable

from ptxlate.ir.model import Instruction
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Trait

MEETS = Trait.MASKED | Trait.BARRIER | Trait.ALIGNED
EVERY_LANE = 0xFFFFFFFF
_BARRIER = "barrier"


def members_of(meeting: Instruction) -> int | None:
    """The lanes that it waits for, if they are known."""
    if not meeting.form.has(Trait.MASKED):
        return EVERY_LANE
    mask = constant_of(meeting.operands[-1])
    return None if mask is None else mask & EVERY_LANE


def is_for_whole_warp(meeting: Instruction) -> bool:
    return members_of(meeting) == EVERY_LANE


def kind_of(meeting: Instruction) -> Hashable:
    """Lanes at meetings of one kind can complete them together. None where all must be at the very same."""
    form = meeting.form
    if form.has(Trait.BARRIER):
        return _BARRIER
    return (form.rule, *sorted(form.words.items())) if form.has(Trait.MASKED) else None


def can_match(first: Instruction, second: Instruction) -> bool:
    masks = {members_of(first), members_of(second)}
    return kind_of(first) is not None and kind_of(first) == kind_of(second) and len(masks - {None}) < 2
