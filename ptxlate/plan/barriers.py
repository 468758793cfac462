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
# warpgroup's barrier and at its block's. Those at the cluster's barrier follow the state of all its blocks.
_EACH_WARP = 4 * 32
TALLY, EXITED, WORDS, MAILBOXES = 0, 4, 8, 8 + 8 * COUNT
STATE_END = MAILBOXES + _EACH_WARP


def number_and_count(barrier: Instruction) -> tuple[Operand | None, Operand | None]:
    """A barrier instruction's number, and its thread count if it has one."""
    words = barrier.form.words
    operands = barrier.operands[1:-1] if "red" in words else barrier.operands["post" in words :]
    return (operands[0] if operands else None), (operands[1] if len(operands) > 1 else None)


class BarrierPlan:
    def __init__(self, kernel: Kernel) -> None:
        self.blocks = kernel.cluster.blocks
        self.counted: set[int] = set()
        self.groups: set[str] = set()  # of "warpgroup", "block" and "cluster", those that count arrivals
        whole: set[int] = set()
        reducing: set[int] = set()
        threads = math.prod(kernel.block) if kernel.block else None
        for barrier in kernel.having(Trait.BARRIER):
            words, (number, count) = barrier.form.words, number_and_count(barrier)
            if number is None:
                is_whole = words["group"] == "cluster" or (threads, self.blocks) == (WARPGROUP_THREADS, 1)
                if "arrive" in words or not is_whole:
                    self.groups.add(words["group"])
                continue
            known = constant_of(number)
            numbers = range(COUNT) if known is None else [known]
            everyone = count is None or (threads and (constant_of(count) or 0) >= threads)
            (whole if everyone and "arrive" not in words else self.counted).update(numbers)
            reducing.update(numbers if "red" in words or "post" in words else ())
        if self.blocks > 1:  # the hardware's barrier is the cluster's
            self.counted |= reducing
            self.groups.update(["block"] if whole - self.counted else [])
        self.counts_exits = bool(whole & self.counted or self.groups - {"warpgroup"})
        own = sorted(self.groups - {"cluster"})
        self.arrivals = {group: STATE_END + _EACH_WARP * index for index, group in enumerate(own)}
        self.block_bytes = (
            STATE_END + _EACH_WARP * len(own) if self.counted or self.groups else 4 * bool(reducing)
        )
        self.state_bytes = self.blocks * self.block_bytes + _EACH_WARP * ("cluster" in self.groups)

    def is_counted(self, barrier: Instruction) -> bool:
        number, _ = number_and_count(barrier)
        if number is None:
            return False
        known = constant_of(number)
        return bool(self.counted) if known is None else known in self.counted

    def group_of(self, barrier: Instruction) -> str | None:
        """The group that counts its arrivals there, if one does."""
        group = barrier.form.words.get("group", "block")
        return group if group in self.groups and not self.is_counted(barrier) else None

    def in_software(self, barrier: Instruction) -> bool:
        return self.is_counted(barrier) or bool(self.group_of(barrier))
