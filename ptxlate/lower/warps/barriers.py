"""PTX's sixteen barriers, on GPUs that have one.

A barrier for the whole block is the hardware's, whatever its number: the block cannot be at two of
them at once. One with a thread count is a 64-bit word of shared memory. A warp's first lane adds
itself to the word, and the warp that completes it clears it and posts the result to each waiting
warp's mailbox, so the number is free for other warps at once.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ptxlate.ir.model import Instruction, Operand, constant_of
from ptxlate.isa.forms import Form, Trait
from ptxlate.lower.builder import SHARED, TRUE, Builder, Cell, Value, const, i32
from ptxlate.lower.memory_model import atomic_load, atomic_rmw, atomic_store, atomic_update, fence
from ptxlate.lower.warps.warp import Warp
from ptxlate.targets import WARP_SIZE

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel

COUNT = 16
# The state in shared memory: a tally for reductions; then, for counted barriers, the number of warps
# that have exited, a word for each barrier and a mailbox for each warp.
_TALLY, _EXITED, _WORDS, _MAILBOXES = 0, 4, 8, 8 + 8 * COUNT
_STATE_END = _MAILBOXES + 4 * 32
# A word has the mask of waiting warps in its low half, then the warps that arrived and their true predicates.
_ARRIVED, _SUM = 32, 40
_DELIVERED = 1 << 31


def number_and_count(form: Form, instruction: Instruction) -> tuple[Operand | None, Operand | None]:
    """A barrier instruction's number, and its thread count if it has one."""
    operands = instruction.operands[1:-1] if "red" in form.words else instruction.operands
    return (operands[0] if operands else None), (operands[1] if len(operands) > 1 else None)


class BarrierPlan:
    """Which barrier numbers need the software protocol."""

    def __init__(self, kernel: Kernel) -> None:
        self.counted: set[int] = set()
        whole: set[int] = set()
        reduces = False
        for form, _, instruction in kernel.uses_of("bar", "barrier"):
            if Trait.BARRIER not in form.traits or "cluster" in form.words:
                continue
            reduces |= "red" in form.words
            number, count = number_and_count(form, instruction)
            known = constant_of(number) if number else None
            threads = constant_of(count) if count else None
            everyone = count is None or (kernel.block and (threads or 0) >= math.prod(kernel.block))
            group = whole if everyone and "arrive" not in form.words else self.counted
            group.update(range(COUNT) if known is None else [known])
        self.counts_exits = bool(whole & self.counted)
        self.state_bytes = _STATE_END if self.counted else 4 * reduces


class Barriers:
    def __init__(self, builder: Builder, kernel: Kernel, warp: Warp) -> None:
        self._b = builder
        self._plan = kernel.barriers
        self._base = kernel.barrier_offset
        self._warp = warp

    def in_software(self, number: Operand) -> bool:
        known = constant_of(number)
        return bool(self._plan.counted) if known is None else known in self._plan.counted

    def _state(self, offset: int, index: Value | None = None, stride: int = 0) -> Value:
        pointer = const(SHARED, self._base + offset)
        return pointer if index is None else self._b.offset(pointer, self._b.mul(index, stride))

    def initialise(self) -> None:
        if self._plan.counted:
            for offset in range(0, _STATE_END, 8):
                self._b.store(const("i64", 0), self._state(offset), 8)
            self.whole_block()

    def leave(self) -> None:
        if self._plan.counts_exits:
            with self._b.when(self._is_leader()):
                atomic_rmw(self._b, "add", self._state(_EXITED), i32(1), "release", "cta")

    def whole_block(self) -> None:
        fence(self._b, "release", "cta")
        self._b.intrinsic("amdgcn.s.barrier", "void")
        fence(self._b, "acquire", "cta")

    def count_in_block(self, predicate: Value) -> Value:
        """A barrier that counts true predicates. The tally only grows, so it needs no start or reset."""
        b, tally = self._b, self._state(_TALLY)
        before = b.load("i32", tally, 4)
        self.whole_block()
        mine = (
            b.and_(predicate, b.not_(self._warp.in_upper_half())) if self._warp.layout.mirrored else predicate
        )
        with b.when(mine):
            atomic_rmw(b, "add", tally, i32(1), "relaxed", "cta")
        self.whole_block()
        return b.sub(b.load("i32", tally, 4), before)

    def _is_leader(self) -> Value:
        return self._b.icmp("eq", self._warp.wave_lane(), self._warp.first_wave_lane())

    def counted(
        self, number: Value, threads: Value | None, wait: bool, predicate: Value | None = None
    ) -> Value:
        """Arrive at a software barrier, and perhaps wait. Gives the number of true predicates."""
        b, warp = self._b, self._warp
        word = self._state(_WORDS, b.and_(number, COUNT - 1), 8)
        me = b.lshr(warp.thread_number(), 5)
        arrival = const("i64", 1 << _ARRIVED)
        if wait:
            arrival = b.or_(arrival, b.resize(b.shl(1, me), 64))
        if predicate is not None:
            votes = b.intrinsic("ctpop", "i32", warp.ballot(predicate))
            arrival = b.or_(arrival, b.shl(b.resize(votes, 64), _SUM))
        message = Cell(b, i32(0))
        leader = warp.first_lane(warp.ballot(TRUE))
        fence(b, "release", "cta")
        with b.when(self._is_leader()):
            self._settle(word, arrival, threads)
            if wait:
                mailbox = self._state(_MAILBOXES, me, 4)
                with b.loop() as done:
                    message.set(atomic_load(b, "i32", mailbox, "relaxed", "cta"))
                    b.leave_if(b.icmp("ne", message.get(), 0), done)
                    if threads is None:  # the warp that it waits for may have exited instead
                        self._settle(word, const("i64", 0), None)
                    b.intrinsic("amdgcn.s.sleep", "void", 1)
                atomic_store(b, i32(0), mailbox, "relaxed", "cta")
        warp.synchronise()
        fence(b, "acquire", "cta")
        return (
            b.and_(warp.shuffle(message.get(), leader), _DELIVERED - 1) if predicate is not None else i32(0)
        )

    def _settle(self, word: Value, arrival: Value, threads: Value | None) -> None:
        b = self._b
        needed = b.lshr(b.add(threads or self._warp.block_threads(), WARP_SIZE - 1), 5)
        if threads is None:
            needed = b.sub(needed, atomic_load(b, "i32", self._state(_EXITED), "acquire", "cta"))

        def completes(total: Value) -> Value:
            return b.icmp("uge", b.and_(b.resize(b.lshr(total, _ARRIVED), 32), 0xFF), needed)

        def arrive(old: Value) -> Value:
            total = b.add(old, arrival)
            return b.select(completes(total), 0, total)

        total = b.add(atomic_update(b, "i64", word, arrive, "acq_rel", "cta"), arrival)
        waiting = Cell(b, b.select(completes(total), b.resize(total, 32), 0))
        message = b.or_(b.resize(b.lshr(total, _SUM), 32), _DELIVERED)
        with b.loop() as done:
            rest = waiting.get()
            b.leave_if(b.icmp("eq", rest, 0), done)
            atomic_store(
                b, message, self._state(_MAILBOXES, self._warp.first_lane(rest), 4), "release", "cta"
            )
            waiting.set(b.and_(rest, b.sub(rest, 1)))
