"""Which barrier numbers need the software protocol."""

from __future__ import annotations

import math

from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Trait

COUNT = 16
# The state in shared memory: a tally for reductions; then, for counted barriers, the number of warps
# that have exited, a word for each barrier and a mailbox for each warp.
TALLY, EXITED, WORDS, MAILBOXES = 0, 4, 8, 8 + 8 * COUNT
STATE_END = MAILBOXES + 4 * 32


def number_and_count(barrier: Instruction) -> tuple[Operand | None, Operand | None]:
    """A barrier instruction's number, and its thread count if it has one."""
    words = barrier.form.words
    operands = barrier.operands[1:-1] if "red" in words else barrier.operands["post" in words :]
    return (operands[0] if operands else None), (operands[1] if len(operands) > 1 else None)


class BarrierPlan:
    def __init__(self, kernel: Kernel) -> None:
        self.counted: set[int] = set()
        whole: set[int] = set()
        reduces = False
        for barrier in kernel.having(Trait.BARRIER):
            number, count = number_and_count(barrier)
            if number is None:
                continue
            reduces |= "red" in barrier.form.words
            known, threads = constant_of(number), constant_of(count) if count else None
            everyone = count is None or (kernel.block and (threads or 0) >= math.prod(kernel.block))
            group = whole if everyone and "arrive" not in barrier.form.words else self.counted
            group.update(range(COUNT) if known is None else [known])
        self.counts_exits = bool(whole & self.counted)
        self.state_bytes = STATE_END if self.counted else 4 * reduces

    def in_software(self, barrier: Instruction) -> bool:
        number, _ = number_and_count(barrier)
        if number is None:
            return False
        known = constant_of(number)
        return bool(self.counted) if known is None else known in self.counted
