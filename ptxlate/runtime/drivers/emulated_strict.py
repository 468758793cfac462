"""The strict emulator as a device: a stream's work is put off until something waits for it.

Then the streams take turns in a seeded random order, so a missing `wait` or `synchronize` shows.
"""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from ptxlate.emulator import Counts, Machine
from ptxlate.emulator.arrays import Array
from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, Region
from ptxlate.runtime.drivers.emulated import EmulatedDriver, Work


class _Queued(NamedTuple):
    work: Callable[[], object]
    after: int | None = None  # an event


class StrictDriver(EmulatedDriver):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self.name += f":strict={machine.seed}"
        self._chance = random.Random(machine.seed)
        self._queues: dict[int, deque[_Queued]] = {}  # none is empty
        self._future_events: set[int] = set()
        self._failure: PtxlateError | None = None

    def _submit(self, stream: int, work: Work, at_once: bool = False) -> Counts | None:
        """The counts of a launch that is put off are empty until it has run."""
        with self._exclusive():
            if at_once or stream == DEFAULT_STREAM:
                self.synchronize_stream(stream)
                return work()
            counts = Counts()
            self._enqueue(stream, _Queued(lambda: counts.include(work() or Counts())))
            return counts

    def _enqueue(self, stream: int, queued: _Queued) -> None:
        with self._exclusive():
            self._queues.setdefault(stream, deque()).append(queued)

    def _step(self) -> None:
        ready = [
            stream for stream, queue in self._queues.items() if queue[0].after not in self._future_events
        ]
        stream = self._chance.choice(ready)
        queued = self._queues[stream].popleft()
        if not self._queues[stream]:
            del self._queues[stream]
        try:
            queued.work()
        except PtxlateError as error:
            self._failure = self._failure or error

    def _work_while(self, unfinished: Callable[[], object]) -> None:
        with self._exclusive():
            while unfinished():
                self._step()
            failure, self._failure = self._failure, None
        if failure:
            raise failure

    def _release(self, action: Callable[[], None]) -> None:
        def when_idle() -> None:
            while self._queues:
                self._step()
            action()

        super()._release(when_idle)

    @contextmanager
    def borrowing(self, regions: Sequence[Region]) -> Iterator[None]:
        with super().borrowing(regions):
            yield
            if regions:
                self.synchronize()

    def _view(self, address: int, size: int) -> Array:
        self.synchronize()
        return super()._view(address, size)

    def synchronize(self) -> None:
        self._work_while(lambda: self._queues)

    def synchronize_stream(self, stream: int) -> None:
        self._work_while(lambda: self._queues if stream == DEFAULT_STREAM else stream in self._queues)

    def record_event(self, stream: int) -> int:
        with self._exclusive():
            event = next(self._handles)
            self._future_events.add(event)
            self._submit(stream, partial(self._future_events.remove, event))
            return event

    def wait_event(self, stream: int, event: int) -> None:
        if stream == DEFAULT_STREAM:
            self.synchronize()
        else:
            self._enqueue(stream, _Queued(lambda: None, after=event))

    def synchronize_event(self, event: int) -> None:
        self._work_while(lambda: event in self._future_events)

    def event_done(self, event: int) -> bool:
        """Each question lets one more piece of work be done, so that polling ends."""
        with self._exclusive():
            done = event not in self._future_events
            if not done:
                self._step()
            return done
