"""The active lanes of a wave, working together on the copy of one lane at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from ptxlate.lower.builder import TRUE, Builder, Cell, Value, const, i32
from ptxlate.lower.warps.warp import Warp

CHUNK_BYTES, CHUNK = 16, "<4 x i32>"
_LOADS_IN_FLIGHT = 4
_Loaded = TypeVar("_Loaded")


class Team:
    def __init__(self, b: Builder, warp: Warp, wave_size: int) -> None:
        self.b = b
        self._warp = warp
        self._mask = f"i{wave_size}"
        members = self._ballot(TRUE)
        self._size = b.resize(b.intrinsic("ctpop", self._mask, members), 32)
        self._rank = self._count_below(members)

    def _ballot(self, predicate: Value) -> Value:
        return self.b.intrinsic("amdgcn.ballot", self._mask, predicate)

    def _count_below(self, mask: Value) -> Value:
        b = self.b
        low = b.intrinsic("amdgcn.mbcnt.lo", "i32", b.resize(mask, 32), 0)
        if mask.bits == 32:
            return low
        return b.intrinsic("amdgcn.mbcnt.hi", "i32", b.resize(b.lshr(mask, 32), 32), low)

    @contextmanager
    def serving(self, asks: Value, operands: Sequence[Value]) -> Iterator[tuple[Value, list[Value]]]:
        """A round for each lane that asks. Gives whether this is that lane, and that lane's operands."""
        b = self.b
        left = Cell(b, self._ballot(asks))
        self._warp.synchronise()
        with b.loop() as done:
            waiting = left.get()
            b.leave_if(b.icmp("eq", waiting, 0), done)
            lane = b.resize(b.intrinsic("cttz", self._mask, waiting, TRUE), 32)
            theirs = [b.intrinsic("amdgcn.readlane", operand.type, operand, lane) for operand in operands]
            yield b.icmp("eq", self._count_below(const(self._mask, -1)), lane), theirs
            left.set(b.and_(waiting, b.sub(waiting, 1)))

    @contextmanager
    def _rounds(self, count: Value, each: int) -> Iterator[list[Value]]:
        b = self.b
        start = Cell(b, i32(0))
        with b.loop() as done:
            first = start.get()
            b.leave_if(b.icmp("uge", first, count), done)
            yield [b.add(b.add(first, b.mul(self._size, step)), self._rank) for step in range(each)]
            start.set(b.add(first, b.mul(self._size, each)))
            self._warp.synchronise()

    @contextmanager
    def each(self, count: Value) -> Iterator[Value]:
        """Each number below `count`, in one lane."""
        with self._rounds(count, 1) as (index,), self.b.when(self.b.icmp("ult", index, count)):
            yield index

    def move(self, count: Value, load: Callable[[Value], _Loaded], store: Callable[[_Loaded], None]) -> None:
        """The same, with several loads before their stores. Spare lanes repeat the last number."""
        b = self.b
        with self._rounds(count, _LOADS_IN_FLIGHT) as indices:
            for loaded in [load(b.extreme("umin", index, b.sub(count, 1))) for index in indices]:
                store(loaded)
