"""Code that the whole wave runs: written once, at the best place, and used again wherever it reaches."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from ptxlate.lower.builder import Value, i32
from ptxlate.lower.context import FunctionContext, Mark
from ptxlate.lower.op import Op

_Made = TypeVar("_Made")


class Wave:
    def __init__(self, function: FunctionContext) -> None:
        self._function = function
        self._b = function.builder
        self._return: Mark | None = None  # where code goes, if not at the end
        self._entry = function.entry
        self._made: dict[Hashable, tuple[Any, Mark]] = {}
        self._numbers: dict[Hashable, Value] = {}
        # What lane bit 5 stands for in a PTX register: the other warp's data, a copy, or nothing at all.
        layouts: dict[str, tuple[str | None, ...]] = {"native": (), "packed": ("warp",), "spread": (None,)}
        self.upper_lanes = layouts[function.warp.layout.name]

    @classmethod
    def of(cls, op: Op) -> Wave:
        return op.function.part(cls)

    @contextmanager
    def at(self, mark: Mark) -> Iterator[None]:
        b = self._b
        saved = b.lines, self._return
        b.lines, self._return = [], mark
        yield
        mark.lines[mark.index] = "\n".join([mark.lines[mark.index], *b.lines])
        b.lines, self._return = saved

    def once(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """What `make` gives, or gave earlier. LLVM would not merge cross-lane moves in different blocks."""
        here = self._return or Mark(self._function.block, self._b.lines, len(self._b.lines))
        if key not in self._made or not self._made[key][1].reaches(here):
            self._made[key] = make(), here
        made: _Made = self._made[key][0]
        return made

    def _of_lane(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._numbers:
            b = self._b
            hint, b.hint = b.hint, "lane"
            self._numbers[key] = make()
            b.hint = hint
        return self._numbers[key]

    def _at_entry(self, key: Hashable, make: Callable[[Value], Value]) -> Value:
        """A function of the lane alone."""

        def write() -> Value:
            with self.at(self._entry):
                return make(self._of_lane("lane", self._function.warp.wave_lane))

        return self._of_lane(key, write)

    def bit(self, position: int) -> Value:
        """Whether this bit of the lane is set."""
        b = self._b
        return self._at_entry(position, lambda lane: b.icmp("ne", b.and_(lane, 1 << position), 0))

    def choose(self, positions: Sequence[int], values: Sequence[Value]) -> Value:
        """The value that these bits of the lane select, lowest first."""
        if all(value.ref == values[0].ref for value in values):
            return values[0]
        low, high = (self.choose(positions[1:], values[bit::2]) for bit in (0, 1))
        return low if low.ref == high.ref else self._b.select(self.bit(positions[0]), high, low)

    def number(
        self, weights: Sequence[int], positions: Sequence[int] = (), table: Sequence[int] = (0,)
    ) -> Value:
        """The sum of the weights of the lane's set bits, plus the entry of `table` that `positions` select.

        Each weight is 0 or a power of two.
        """
        b = self._b

        def make(lane: Value) -> Value:
            masks: dict[int, int] = {}  # bits that move the same distance move together
            for position, weight in enumerate(weights):
                if weight:
                    distance = weight.bit_length() - 1 - position
                    masks[distance] = masks.get(distance, 0) | 1 << position
            total = self.choose(positions, [i32(entry) for entry in table])
            for distance, mask in masks.items():
                part = b.and_(lane, mask)
                total = b.add(b.shl(part, distance) if distance > 0 else b.lshr(part, -distance), total)
            return total

        for position in positions:
            self.bit(position)
        return self._at_entry((tuple(weights), tuple(positions), tuple(table)), make)

    def fetch(self, value: Value, byte_lane: Value) -> Value:
        """`value` as it is in another lane of the wave, given as four times its number."""
        b = self._b
        return self._function.warp.by_words(
            value, lambda word: b.intrinsic("amdgcn.ds.bpermute", "i32", byte_lane, word)
        )
