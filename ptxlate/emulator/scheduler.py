"""Decides which waves run next, and notices when none can get on.

The group with the lowest address runs first, so that waves which a branch parted meet again at its
end. A group that keeps looping rests now and then, until every other has had its turn.
"""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from ptxlate.emulator.counts import Counts
from ptxlate.emulator.faults import Diverged, Fault
from ptxlate.emulator.flights import perform_all
from ptxlate.emulator.program import Program, Run
from ptxlate.emulator.semantics.bind import Step
from ptxlate.emulator.semantics.control import END, WAIT
from ptxlate.emulator.waves import Launch, Snapshot, Waves
from ptxlate.errors import PtxlateError

TIME_LIMIT_VARIABLE = "PTXLATE_EMULATOR_TIME_LIMIT"

_LAPS_BETWEEN_CHECKS = 8
_LAPS_BETWEEN_RESTS = 128
_RESIDENT_BATCHES = 16  # about as many threads as a large GPU holds at once
_SECONDS_BETWEEN_POLLS = 0.001
_CLASSES_OF_BLOCKS = 4
_CHANCE_OF_NEW_PRIORITY = 1 / 8

Describe = Callable[[Waves, Fault, Step], PtxlateError]


class Scheduler:
    def __init__(
        self, program: Program, launch: Launch, describe: Describe, time_limit: float, together: bool
    ) -> None:
        self._program = program
        self._launch = launch
        self._describe = describe
        self._time_limit = time_limit
        self._together = together
        self._ready: dict[tuple[int, int, int, int], Waves] = {}
        self._resting: list[tuple[Waves, int | None]] = []  # with the epoch at which it was found stuck
        self._waiting: list[Waves] = []  # at a barrier
        self._executed: Counter[Run] = Counter()
        self._counts = Counts()
        self._deadline = self._wall_deadline = 0.0

    def run(self, batches: Iterator[Waves], all_resident: bool, outside_writers: bool) -> Counts:
        """Runs each batch of work-groups, given as one group of waves, to its end.

        With `outside_writers`, loops that are stuck are tried again until the time limit.
        """
        for waves in batches if all_resident else ():
            self._start(waves)
        while True:
            while self._ready:
                self._advance(self._ready.pop(min(self._ready)))
            stuck = all(epoch == self._launch.epoch for _, epoch in self._resting)
            admitted = (stuck or self._launch.has_slept) and self._admit(batches)
            if stuck and not admitted:
                if not (outside_writers and self._resting and time.monotonic() < self._wall_deadline):
                    break
                time.sleep(_SECONDS_BETWEEN_POLLS)
            resting, self._resting = self._resting, []
            for waves, _ in resting:
                self._make_ready(waves)
        if self._resting:
            raise self._stop(self._resting[0][0], "deadlock or runaway loop: no wave can ever end this loop")
        if self._waiting:
            raise self._stop(self._waiting[0], "deadlock: the barrier before this can never complete")
        for run, count in self._executed.items():
            self._count(run.steps, count)
        return self._counts

    def _admit(self, batches: Iterator[Waves]) -> bool:
        resident = {waves.batch for waves, _ in self._resting} | {waves.batch for waves in self._waiting}
        waves = next(batches, None) if len(resident) < _RESIDENT_BATCHES else None
        if waves is None:
            return False
        self._start(waves)
        return True

    def _start(self, waves: Waves) -> None:
        self._launch.has_slept = False
        self._extend_deadline()
        for part in self._groups(waves):
            self._make_ready(part)

    def _groups(self, waves: Waves) -> Iterable[Waves]:
        return [waves] if self._together else waves.split(range(waves.count)).values()

    def _key(self, waves: Waves) -> tuple[int, int, int, int]:
        return waves.batch.blocks.start, 0 if self._together else int(waves.ids[0]), waves.pc, waves.mode

    def _make_ready(self, waves: Waves) -> None:
        key = self._key(waves)
        self._ready[key] = self._ready[key].merge(waves) if key in self._ready else waves

    def _advance(self, waves: Waves) -> None:
        """Runs a group until it parts, stops, or should let another go first."""
        while True:
            start = waves.pc
            run = self._program.run_at(start)
            outcome = None
            try:
                for position, action in run.actions:  # noqa: B007
                    outcome = action(waves)
            except Fault as fault:
                raise self._describe(waves, fault, run.steps[position]) from None
            except Diverged as diverged:
                self._retry_apart(waves, run.steps[:position], diverged.keys)
                return
            self._executed[run] += waves.count
            self._launch.clock += len(run.steps)
            waves.pc = run.end
            if outcome is not None and not self._follow(waves, outcome):
                return
            if waves.pc < run.end and self._should_rest(waves):
                return
            if self._ready and min(self._ready) <= self._key(waves):
                self._make_ready(waves)
                return

    def _follow(self, waves: Waves, outcome: int | list[int]) -> bool:
        """Acts on the end of a run, and says whether the group can go on as it is."""
        if isinstance(outcome, list):
            for pc, part in waves.split(outcome).items():
                part.pc = pc
                if pc >= waves.pc or not self._should_rest(part):
                    self._make_ready(part)
        elif outcome == END:
            waves.batch.leave(waves)
            self._extend_deadline()
        elif outcome == WAIT:
            self._waiting.append(waves)
        else:
            waves.pc = outcome
            return True
        self._wake()
        return False

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for waves in waiting:
            released = waves.batch.released(waves)
            if released.all():
                self._make_ready(waves)
            elif released.any():
                parts = waves.split(released.tolist())
                self._make_ready(parts[True])
                self._waiting.append(parts[False])
            else:
                self._waiting.append(waves)

    def _should_rest(self, waves: Waves) -> bool:
        """Counts a backward jump, and sets the group aside if it is stuck or has had its share."""
        waves.laps += 1
        if waves.laps % _LAPS_BETWEEN_CHECKS:
            return False
        if time.thread_time() > self._deadline:
            raise self._stop(
                waves,
                f"runaway loop: no wave has ended in {self._time_limit:g} s "
                f"(if the kernel needs longer, set {TIME_LIMIT_VARIABLE} to more seconds)",
            )
        stuck = waves.snapshot is not None and waves.snapshot.matches(waves)
        waves.snapshot = Snapshot(waves)
        if not stuck and waves.laps % _LAPS_BETWEEN_RESTS:
            return False
        self._resting.append((waves, self._launch.epoch if stuck else None))
        self._wake()
        return True

    def _retry_apart(self, waves: Waves, done: list[Step], keys: list[int]) -> None:
        self._count(done, waves.count)
        waves.pc += sum(step.size for step in done)
        for part in waves.split(keys).values():
            self._advance(part)

    def _count(self, steps: list[Step], count: int) -> None:
        for step in steps:
            self._counts.record(step.address, step.text, count)

    def _extend_deadline(self) -> None:
        self._deadline = time.thread_time() + self._time_limit
        self._wall_deadline = time.monotonic() + self._time_limit

    def _stop(self, waves: Waves, cause: str) -> PtxlateError:
        return self._describe(waves, Fault(cause), self._program.run_at(waves.pc).steps[0])


class RandomScheduler(Scheduler):
    """Strict mode's. The waves of a block are in different groups, which never merge.

    Each group has a random priority that changes now and then, so that one may run far ahead.
    """

    def __init__(
        self, program: Program, launch: Launch, describe: Describe, time_limit: float, chance: random.Random
    ) -> None:
        super().__init__(program, launch, describe, time_limit, together=False)
        self._chance = chance
        self._priorities: dict[tuple[int, int], int] = {}

    def _groups(self, waves: Waves) -> Iterable[Waves]:
        count, blocks = waves.batch.waves_per_block, len(waves.batch.blocks)
        classes = self._chance.sample(range(blocks), blocks)
        keys = (classes[n // count] % _CLASSES_OF_BLOCKS * count + n % count for n in range(waves.count))
        return waves.split(keys).values()

    def _key(self, waves: Waves) -> tuple[int, int, int, int]:
        name = waves.batch.blocks.start, int(waves.ids[0])
        if name not in self._priorities or self._chance.random() < _CHANCE_OF_NEW_PRIORITY:
            self._priorities[name] = self._chance.getrandbits(32)
        return self._priorities[name], *name, 0

    def _should_rest(self, waves: Waves) -> bool:
        rests = super()._should_rest(waves)
        if rests:
            perform_all(waves)  # stores arrive in the end, also those of a wave that spins
        return rests

    def _admit(self, batches: Iterator[Waves]) -> bool:
        return sum(map(perform_all, self._waiting)) > 0 or super()._admit(batches)
