"""PTX's sixteen barriers, on GPUs that have one.

A barrier for the whole block is the hardware's, whatever its number: the block cannot be at two of
them at once. One with a thread count is a 64-bit word of shared memory. A warp's first lane adds
itself to the word, and the warp that completes it clears it and posts the result to each waiting
warp's mailbox, so the number is free for other warps at once.
"""

from __future__ import annotations

from ptxlate.lower.builder import SHARED, TRUE, Builder, Cell, Value, const, i32
from ptxlate.lower.memory_model import atomic_load, atomic_rmw, atomic_store, atomic_update, fence
from ptxlate.lower.warps.warp import Warp
from ptxlate.plan.barriers import COUNT, EXITED, MAILBOXES, STATE_END, TALLY, WORDS, BarrierPlan
from ptxlate.targets import WARP_SIZE

# A word has the mask of waiting warps in its low half, then the warps that arrived and their true predicates.
_ARRIVED, _SUM = 32, 40
_DELIVERED = 1 << 31


class Barriers:
    def __init__(self, builder: Builder, plan: BarrierPlan, offset: int, warp: Warp) -> None:
        self._b = builder
        self.plan = plan
        self._base = offset
        self._warp = warp

    def _state(self, offset: int, index: Value | None = None, stride: int = 0) -> Value:
        pointer = const(SHARED, self._base + offset)
        return pointer if index is None else self._b.offset(pointer, self._b.mul(index, stride))

    def initialise(self) -> None:
        if self.plan.counted:
            for offset in range(0, STATE_END, 8):
                self._b.store(const("i64", 0), self._state(offset), 8)
            self.whole_block()

    def leave(self) -> None:
        if self.plan.counts_exits and not self._warp.layout.contended:  # or the scheduler has counted it
            self.count_exit()

    def count_exit(self) -> None:
        with self._b.when(self._is_leader()):
            atomic_rmw(self._b, "add", self._state(EXITED), i32(1), "release", "cta")

    def whole_block(self) -> None:
        fence(self._b, "release", "cta")
        self._b.intrinsic("amdgcn.s.barrier", "void")
        fence(self._b, "acquire", "cta")

    def count_in_block(self, predicate: Value) -> Value:
        """A barrier that counts true predicates. The tally only grows, so it needs no start or reset."""
        b, tally = self._b, self._state(TALLY)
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

    def post(self, number: Value, threads: Value | None, waits: bool, predicate: Value | None) -> None:
        """Arrive at a software barrier."""
        b, warp = self._b, self._warp
        arrival = const("i64", 1 << _ARRIVED)
        if waits:
            arrival = b.or_(arrival, b.resize(b.shl(1, self._warp_number()), 64))
        if predicate is not None:
            votes = b.intrinsic("ctpop", "i32", warp.ballot(predicate))
            arrival = b.or_(arrival, b.shl(b.resize(votes, 64), _SUM))
        fence(b, "release", "cta")
        with b.when(self._is_leader()):
            self._settle(self._word(number), arrival, threads)
        warp.synchronise()

    def poll(self, number: Value, threads: Value | None) -> tuple[Value, Value]:
        """The number of true predicates, and whether the barrier at which the warp waits has completed."""
        b, warp = self._b, self._warp
        message, leader = Cell(b, i32(0)), warp.first_lane(warp.ballot(TRUE))
        with b.when(self._is_leader()):
            if threads is None:  # the warp that it waits for may have exited instead
                self._settle(self._word(number), const("i64", 0), None)
            message.set(
                atomic_rmw(
                    b, "xchg", self._state(MAILBOXES, self._warp_number(), 4), i32(0), "relaxed", "cta"
                )
            )
        warp.synchronise()
        fence(b, "acquire", "cta")
        received = warp.shuffle(message.get(), leader)
        return b.and_(received, _DELIVERED - 1), b.icmp("ne", received, 0)

    def wait(self, number: Value, threads: Value | None) -> Value:
        """Poll until the barrier completes, where the wave has no other warp to run meanwhile."""
        b = self._b
        with b.loop() as done:
            votes, is_complete = self.poll(number, threads)
            b.leave_if(b.icmp("ne", self._warp.ballot(is_complete), 0), done)
            b.intrinsic("amdgcn.s.sleep", "void", 1)
        return votes

    def _word(self, number: Value) -> Value:
        return self._state(WORDS, self._b.and_(number, COUNT - 1), 8)

    def _warp_number(self) -> Value:
        return self._b.lshr(self._warp.thread_number(), 5)

    def _settle(self, word: Value, arrival: Value, threads: Value | None) -> None:
        b = self._b
        needed = b.lshr(b.add(threads or self._warp.block_threads(), WARP_SIZE - 1), 5)
        if threads is None:
            needed = b.sub(needed, atomic_load(b, "i32", self._state(EXITED), "acquire", "cta"))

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
            atomic_store(b, message, self._state(MAILBOXES, self._warp.first_lane(rest), 4), "release", "cta")
            waiting.set(b.and_(rest, b.sub(rest, 1)))
