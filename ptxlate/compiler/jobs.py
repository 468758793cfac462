"""Many kernels at once: a thread and a worker process for each job."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Generic

from ptxlate import debug
from ptxlate.codegen.worker import Worker, borrow_worker
from ptxlate.compiler.kernels import Product, T, make
from ptxlate.compiler.program import Program
from ptxlate.errors import PtxlateError
from ptxlate.interface import Options

_TEXT_FOR_A_JOB = 50_000  # bytes of PTX that take about as long to compile as a worker takes to start


@dataclass(frozen=True)
class Schedule:
    jobs: int | None = None  # by default, one for each core
    keep_going: bool = False
    finished: Callable[[], None] = lambda: None  # called after each kernel


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """Both are in the order asked for, whatever order the work took."""

    made: dict[str, T]
    failed: dict[str, PtxlateError]


def make_all(
    product: Product[T], program: Program, symbols: Sequence[str], options: Options, schedule: Schedule
) -> Outcome[T]:
    """Without `keep_going`, raises the error of the first kernel that fails."""
    extents = {symbol: program.extent(symbol) for symbol in symbols}
    worthwhile = 1 + sum(size for _, size in extents.values()) // _TEXT_FOR_A_JOB
    # What a worker prints is not shown.
    jobs = 1 if debug.enabled("print") else min(schedule.jobs or _cores(), worthwhile, len(symbols))
    # A module at a time, and its long kernels first, so that the jobs end together.
    order = sorted(symbols, key=lambda s: (extents[s][0], -extents[s][1])) if jobs > 1 else symbols
    batch = _Batch(product, program, symbols, options, schedule)
    if jobs > 1:
        batch.run_in_threads(order, jobs)
    else:
        batch.run(order)
    failed = {symbol: batch.failed[symbol] for symbol in symbols if symbol in batch.failed}
    if failed and not schedule.keep_going:
        raise next(iter(failed.values()))
    return Outcome({symbol: batch.made[symbol] for symbol in symbols if symbol in batch.made}, failed)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Batch(Generic[T]):
    def __init__(
        self,
        product: Product[T],
        program: Program,
        symbols: Sequence[str],
        options: Options,
        schedule: Schedule,
    ) -> None:
        self.made: dict[str, T] = {}
        self.failed: dict[str, PtxlateError] = {}
        self._product = product
        self._program = program
        self._options = options
        self._schedule = schedule
        self._positions = {symbol: position for position, symbol in enumerate(symbols)}
        self._wanted = len(symbols)  # after a failure, only earlier kernels can change the outcome

    def run(self, order: Sequence[str]) -> None:
        with borrow_worker() as worker:
            for symbol in order:
                self._make(symbol, worker, translate_there=False)
                self._schedule.finished()

    def run_in_threads(self, order: Sequence[str], jobs: int) -> None:
        pending = deque([*order, *[None] * jobs])
        reports: SimpleQueue[BaseException | None] = SimpleQueue()

        def work(worker: Worker) -> None:
            try:
                while (symbol := pending.popleft()) and not worker.stopped:
                    self._make(symbol, worker, translate_there=True)
                    reports.put(None)
            except BaseException as error:
                reports.put(error)

        with ExitStack() as stack:
            workers = [stack.enter_context(borrow_worker()) for _ in range(jobs)]
            try:
                for worker in workers:
                    thread = Thread(target=work, args=(worker,), daemon=True)
                    thread.start()
                    stack.callback(thread.join)
                for _ in order:
                    if error := reports.get():
                        raise error
                    self._schedule.finished()
            except BaseException:  # Ctrl-C, above all. What is finished is in the cache.
                for worker in workers:
                    worker.stop()
                raise

    def _make(self, symbol: str, worker: Worker, translate_there: bool) -> None:
        if self._positions[symbol] >= self._wanted:
            return
        try:
            unit = self._program.unit(symbol)
            self.made[symbol] = make(
                self._product, unit, self._options, worker, translate_there=translate_there
            )
        except PtxlateError as error:
            self.failed[symbol] = error
            if not self._schedule.keep_going:
                self._wanted = min(self._wanted, self._positions[symbol])
