"""Strict mode's memory: an access finishes only when a wait demands it.

An access keeps the registers that its waves had when it issued, and is performed on those later. Until
then a load's registers hold their old values, and other waves do not see a store. Atomics and scalar
loads are performed at once, since a flag that comes early and data that come late are the worst case.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ptxlate.emulator import counters
from ptxlate.emulator.arrays import Array
from ptxlate.emulator.counters import LOADS, LONGEST_QUEUE, SHARED
from ptxlate.emulator.encoding.instruction import V0, Instruction
from ptxlate.emulator.memory import Store
from ptxlate.emulator.semantics.addressing import parts
from ptxlate.emulator.semantics.bind import Step, bind
from ptxlate.emulator.semantics.operands import WORD, Action, Context, Usage, word_writer
from ptxlate.emulator.waves import Waves


@dataclass(frozen=True)
class _Access:
    action: Action | None
    usage: Usage
    queues: tuple[int, ...]
    written_bits: int  # of each register
    one_cache: bool

    @cached_property
    def writes(self) -> bool:
        return any(writes for _, _, writes in self.usage.accesses)


@dataclass(eq=False)
class _Flight:
    access: _Access
    issuer: Waves  # the waves as they were
    queues: set[int]  # in which it has not finished
    performed: bool = False

    def select(self, rows: list[int]) -> _Flight:
        return replace(self, issuer=self.issuer.select(rows), queues=set(self.queues))

    @cached_property
    def footprint(self) -> list[tuple[Store, int, int, Array]]:
        """For each store that it touches, the lowest and the highest word, and them all."""
        found = []
        for locate, size, _ in self.access.usage.accesses:
            for _, store, offsets in parts(self.issuer, locate):
                words = (offsets[:, None] + [*range(0, size, 4), size - 1]) >> 2
                found.append((store, int(words.min()), int(words.max()), words))
        return found

    def must_follow(self, earlier: _Flight) -> bool:
        """Whether hardware keeps the two in order."""
        ours, theirs = self.access, earlier.access
        if SHARED in ours.queues and SHARED in theirs.queues:
            return True
        if ours.one_cache and theirs.queues != (SHARED,) and (ours.writes or ours.queues != (SHARED,)):
            return True
        if LOADS in ours.queues and LOADS in theirs.queues:
            return True
        return (ours.writes or theirs.writes) and any(
            store is other and low <= other_high and other_low <= high and np.isin(words, others).any()
            for store, low, high, words in self.footprint
            for other, other_low, other_high, others in earlier.footprint
        )


def _perform(w: Waves, last: _Flight) -> None:
    """With all that it must follow."""
    if last.performed:
        return
    due = [last]
    for flight in reversed(w.in_flight[: w.in_flight.index(last)]):
        if not flight.performed and any(later.must_follow(flight) for later in due):
            due.append(flight)
    for flight in reversed(due):
        _run(flight)


def _run(flight: _Flight) -> None:
    flight.performed = True
    if flight.access.action:
        flight.access.action(flight.issuer)


def perform_all(w: Waves) -> bool:
    """Lets time pass: memory sees all that is in flight. Says whether there was any."""
    due = [flight for flight in w.in_flight if not flight.performed]
    for flight in due:
        _run(flight)
    return bool(due)


def _deliver(w: Waves, flight: _Flight) -> None:
    issuer, bits = flight.issuer, np.uint32(flight.access.written_bits)
    for number in (number for registers in flight.access.usage.writes for number in registers):
        if number < V0:
            w.s[number] = issuer.s[number]
        else:
            value = issuer.v[number] if bits == WORD else issuer.v[number] & bits | w.v[number] & ~bits
            word_writer(number)(w, value, issuer.active)


def _wait(w: Waves, counts: dict[int, int]) -> None:
    for queue, count in counts.items():
        waiting = [flight for flight in w.in_flight if queue in flight.queues]
        for flight in waiting[: max(0, len(waiting) - count)]:
            flight.queues.remove(queue)
            if not flight.queues:
                _perform(w, flight)
                _deliver(w, flight)
                w.in_flight.remove(flight)


def _issuer(access: _Access) -> Action:
    full = dict.fromkeys(access.queues, LONGEST_QUEUE - 1)

    def issue(w: Waves) -> None:
        if len(w.in_flight) >= LONGEST_QUEUE:
            _wait(w, full)
        flight = _Flight(access, w.copy(), set(access.queues))
        w.in_flight.append(flight)
        if not access.usage.accesses:
            _run(flight)
        # Asking for the footprint here makes a bad address this instruction's fault.
        elif not flight.footprint or access.usage.atomic:
            _perform(w, flight)

    return issue


def _publishing(action: Action, everything: bool) -> Action:
    def publish(w: Waves) -> int | list[int] | None:
        for flight in w.in_flight:
            if everything or flight.access.queues != (SHARED,):
                _perform(w, flight)
        return action(w)

    return publish


def bind_late(i: Instruction, context: Context) -> Step:
    """As `bind`. A wait ends its run, so that other waves may go first."""
    usage = Usage()
    step, name = bind(i, context, usage), i.mnemonic
    if queues := counters.queues(i, context.gpu):
        halved = "_d16" in name and context.gpu.half_loads_preserve
        bits = (0xFFFF0000 if "_hi" in name else 0xFFFF) if halved else WORD
        step.action = _issuer(_Access(step.action, usage, queues, bits, context.one_cache))
    elif counts := counters.waits(i, context.gpu):
        step.action, step.ends_run = lambda w: _wait(w, counts), True
    elif step.action and name.startswith("s_endpgm"):
        step.action = _publishing(step.action, everything=True)
    elif step.action and context.one_cache and name in ("s_barrier", "s_barrier_signal"):
        step.action = _publishing(step.action, everything=False)
    return step
