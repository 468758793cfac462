"""Which barriers need a protocol in software."""

from __future__ import annotations

import math

from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Trait

COUNT = 16
WARPGROUP_THREADS = 128
# A block's state in shared memory: a tally for reductions; then, for counted barriers, the number of warps
# that have exited, a word for each barrier and a mailbox for each warp; then each warp's arrivals at its
# warpgroup's barrier. The arrivals at the cluster's barrier follow the state of all its blocks.
_EACH_WARP = 4 * 32
TALLY, EXITED, WORDS, MAILBOXES = 0, 4, 8, 8 + 8 * COUNT
ARRIVALS = MAILBOXES + _EACH_WARP


def number_and_count(barrier: Instruction) -> tuple[Operand | None, Operand | None]:
    """A barrier instruction's number, and its thread count if it has one."""
    words = barrier.form.words
    operands = barrier.operands[1:-1] if "red" in words else barrier.operands["post" in words :]
    return (operands[0] if operands else None), (operands[1] if len(operands) > 1 else None)


class BarrierPlan:
    def __init__(self, kernel: Kernel) -> None:
        self.blocks = kernel.cluster.blocks
        self.counted: set[int] = set()
        self.groups: set[str] = set()  # of "warpgroup" and "cluster", those that meet in software
        whole: set[int] = set()
        threads = math.prod(kernel.block) if kernel.block else None
        reduces = False
        for barrier in kernel.having(Trait.BARRIER):
            words, (number, count) = barrier.form.words, number_and_count(barrier)
            if number is None:
                is_whole = words["group"] == "cluster" or (threads, self.blocks) == (WARPGROUP_THREADS, 1)
                if "arrive" in words or not is_whole:
                    self.groups.add(words["group"])
                continue
            reduces |= "red" in words
            known = constant_of(number)
            numbers = range(COUNT) if known is None else [known]
            everyone = count is None or (threads and (constant_of(count) or 0) >= threads)
            (whole if everyone and "arrive" not in words else self.counted).update(numbers)
        if self.blocks > 1:  # the hardware's barrier is the cluster's
            self.counted |= whole
        self.counts_exits = bool(whole & self.counted) or "cluster" in self.groups
        self.block_bytes = ARRIVALS if self.counted or self.groups else 4 * reduces
        self.block_bytes += _EACH_WARP * ("warpgroup" in self.groups)
        self.state_bytes = self.blocks * self.block_bytes + _EACH_WARP * ("cluster" in self.groups)

    def in_software(self, barrier: Instruction) -> bool:
        number, _ = number_and_count(barrier)
        if number is None:
            return barrier.form.words["group"] in self.groups
        known = constant_of(number)
        return bool(self.counted) if known is None else known in self.counted
