"""PTX's sixteen barriers, on GPUs that have one.

A barrier for the whole block is the hardware's, whatever its number: the block cannot be at two of
them at once. One with a thread count is a 64-bit word of shared memory. A warp's first lane adds
itself to the word, and the warp that completes it clears it and posts the result to each waiting
warp's mailbox, so the number is free for other warps at once.

Where a work-group is a cluster, each block has such words, and the hardware's barrier is the cluster's.
The members are known of such a block's barrier, a warpgroup's, and a cluster's whose arrival and wait lie
apart. There each warp counts its own arrivals, and waits until no other is one behind.
"""

from __future__ import annotations

from ptxlate.lower.builder import SHARED, TRUE, Builder, Cell, Value, const, i32
from ptxlate.lower.memory_model import atomic_load, atomic_rmw, atomic_store, atomic_update, fence
from ptxlate.lower.traps import Traps
from ptxlate.lower.warps.warp import Warp
from ptxlate.plan.barriers import (
    COUNT,
    EXITED,
    MAILBOXES,
    STATE_END,
    TALLY,
    WARPGROUP_THREADS,
    WORDS,
    BarrierPlan,
)
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE, Target

# A word has the mask of waiting warps in its low half, then the warps that arrived and their true predicates.
_ARRIVED, _SUM = 32, 40
_DELIVERED = 1 << 31
_STEP, _GONE = 2, 1  # a count of arrivals is even until its warp exits


class Barriers:
    def __init__(self, builder: Builder, plan: BarrierPlan, offset: int, warp: Warp, traps: Traps) -> None:
        self._b = builder
        self.plan = plan
        self._base = offset
        self._warp = warp
        self._traps = traps

    def _state(self, offset: int, index: Value | None = None, stride: int = 0) -> Value:
        b, pointer = self._b, const(SHARED, self._base + offset)
        if self.plan.blocks > 1:
            pointer = b.offset(pointer, b.mul(self._warp.thread_index(1), self.plan.block_bytes))
        return pointer if index is None else b.offset(pointer, b.mul(index, stride))

    def initialise(self) -> None:
        for offset in range(0, STATE_END, 8) if self.plan.counted else ():
            self._b.store(const("i64", 0), self._state(offset), 8)
        for group in sorted(self.plan.groups):
            self._b.store(i32(0), self._arrivals(group)[0], 4)
        if self.plan.counted or self.plan.groups:
            self.whole_block()

    def leave(self) -> None:
        if self.plan.counts_exits and not self._warp.layout.contended:  # or the scheduler has counted it
            self.count_exit()

    def count_exit(self) -> None:
        with self._b.when(self._is_leader()):
            atomic_rmw(self._b, "add", self._state(EXITED), i32(1), "release", "cta")
            for group in sorted(self.plan.groups):
                atomic_store(self._b, i32(_GONE), self._arrivals(group)[0], "release", "cta")

    def whole_block(self) -> None:
        fence(self._b, "release", "cta")
        self._b.intrinsic("amdgcn.s.barrier", "void")
        fence(self._b, "acquire", "cta")

    def shared_memory_only(self, target: Target) -> None:
        """The same, but loads from global memory stay in flight."""
        b = self._b
        fence(b, "release", "warp")
        if target.family == "RDNA4":
            b.intrinsic("amdgcn.s.wait.dscnt", "void", const("i16", 0))
        else:
            b.intrinsic(
                "amdgcn.s.waitcnt", "void", 0xFC07 if target.family == "RDNA3" else 0xC07F
            )  # lgkmcnt(0)
        b.intrinsic("amdgcn.s.barrier", "void")
        fence(b, "acquire", "warp")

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
            self._pause()
        return votes

    def _pause(self) -> None:
        self._b.intrinsic("amdgcn.s.sleep", "void", 1)
        self._traps.watch(self._b)

    def _arrivals(self, group: str) -> tuple[Value, Value]:
        """Where this warp's count lies, and where that of its group's first warp does."""
        b = self._b
        if group != "cluster":
            number, offset = self._warp_number(), self.plan.arrivals[group]
            first = b.and_(number, -4) if group == "warpgroup" else None
            return self._state(offset, number, 4), self._state(offset, first, 4)
        start = const(SHARED, self._base + self.plan.blocks * self.plan.block_bytes)
        return b.offset(start, b.shl(b.lshr(self._warp.thread_number(), 5), 2)), start

    def arrive(self, group: str) -> None:
        b = self._b
        fence(b, "release", "cta")
        with b.when(self._is_leader()):
            atomic_rmw(b, "add", self._arrivals(group)[0], i32(_STEP), "relaxed", "cta")
        self._warp.synchronise()

    def have_arrived(self, group: str) -> Value:
        b, (own, first) = self._b, self._arrivals(group)
        behind = b.sub(atomic_load(b, "i32", own, "relaxed", "cta"), _STEP)
        sizes = {"block": self._block_threads, "cluster": self._warp.block_threads}
        threads, arrived = sizes[group]() if group in sizes else i32(WARPGROUP_THREADS), TRUE
        for thread in range(0, threads.const or MAX_BLOCK_THREADS, 2 * WARP_SIZE):
            pair = atomic_load(b, "i64", b.offset(first, 4 * thread // WARP_SIZE), "relaxed", "cta")
            for index, count in enumerate(b.unpack(b.bitcast(pair, "<2 x i32>"))):
                is_absent = b.icmp("ule", threads, thread + index * WARP_SIZE)
                arrived = b.and_(arrived, b.or_(b.icmp("ne", count, behind), is_absent))
        fence(b, "acquire", "cta")
        return arrived

    def wait_for(self, group: str) -> None:
        with self._b.loop() as done:
            self._b.leave_if(self._b.icmp("ne", self._warp.ballot(self.have_arrived(group)), 0), done)
            self._pause()

    def _word(self, number: Value) -> Value:
        return self._state(WORDS, self._b.and_(number, COUNT - 1), 8)

    def _warp_number(self) -> Value:
        warp = self._warp
        return self._b.lshr(warp.thread_index(0) if self.plan.blocks > 1 else warp.thread_number(), 5)

    def _block_threads(self) -> Value:
        return self._warp.block_size(0) if self.plan.blocks > 1 else self._warp.block_threads()

    def _settle(self, word: Value, arrival: Value, threads: Value | None) -> None:
        b = self._b
        needed = b.lshr(b.add(threads or self._block_threads(), WARP_SIZE - 1), 5)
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
