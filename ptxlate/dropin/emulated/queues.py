"""Streams. Each has a thread, so that work runs behind the program's back as it does on a GPU."""

from __future__ import annotations

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from queue import SimpleQueue

from ptxlate.dropin.remote import Refusal

_UNKNOWN_ERROR = 999
Action = Callable[[], object]


class Step:
    """One piece of work. An event is a step that does nothing."""

    def __init__(self, action: Action | None, after: list[Step], even_after_failure: bool) -> None:
        self.action = action
        self.after = after
        self.even_after_failure = even_after_failure
        self.done = threading.Event()
        self.time = 0.0


class Queue:
    def __init__(self, device: Device, blocking: bool) -> None:
        self.device = device
        self.blocking = blocking
        self.last: Step | None = None
        self._steps: SimpleQueue[Step | None] = SimpleQueue()
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while step := self._steps.get():
            while step.after:
                step.after.pop().done.wait()
            if step.action and (step.even_after_failure or not self.device.failure):
                self.device.attempt(step.action)
            step.action, step.time = None, time.monotonic()
            step.done.set()

    def _followed(self) -> list[Queue]:
        if self is self.device.null:
            return [queue for queue in self.device.queues.copy() if queue.blocking]
        return [self.device.null] if self.blocking else []

    def add(
        self, action: Action | None, after: Iterable[Step] = (), even_after_failure: bool = False
    ) -> Step:
        with self.device.lock:
            others = (queue.last for queue in self._followed() if queue.last)
            self.last = Step(action, [*after, *others], even_after_failure)
            self._steps.put(self.last)
            return self.last

    def is_idle(self) -> bool:
        queues = [self, *self._followed()] if self is self.device.null else [self]
        return all(not queue.last or queue.last.done.is_set() for queue in queues)

    def wait(self) -> None:
        if not self.is_idle():
            self.add(None).done.wait()
        self.device.check()

    def close(self) -> None:
        self.add(lambda: self.device.queues.remove(self), even_after_failure=True)
        self._steps.put(None)


class Device:
    """The streams of one GPU. The null stream and the blocking ones wait for each other."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.failure = 0  # the first, which stays until a reset
        self.queues: list[Queue] = []
        self.null = Queue(self, blocking=False)

    def new_queue(self, blocking: bool) -> Queue:
        self.queues.append(queue := Queue(self, blocking))
        return queue

    def attempt(self, action: Action) -> None:
        try:
            action()
        except Refusal as refusal:
            self.failure = self.failure or refusal.status
            if refusal.message:
                print(f"ptxlate: {refusal.message}", file=sys.stderr, flush=True)
        except Exception:
            traceback.print_exc()
            self.failure = self.failure or _UNKNOWN_ERROR

    def drain(self) -> None:
        for step in [queue.last for queue in (self.null, *self.queues)]:
            if step:
                step.done.wait()

    def check(self) -> None:
        if self.failure:
            raise Refusal(self.failure)
