"""Functions of the lane, each written once at the function's entry, and fetching from other lanes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from ptxlate.lower.builder import GLOBAL, Value, const, i32
from ptxlate.lower.context import FunctionContext
from ptxlate.lower.op import Op


class Wave:
    def __init__(self, function: FunctionContext) -> None:
        self._function = function
        self._b = function.builder
        self._numbers: dict[Hashable, Value] = {}

    @classmethod
    def of(cls, op: Op) -> Wave:
        return op.function.part(cls)

    def _at_entry(self, key: Hashable, make: Callable[[Value], Value]) -> Value:
        if key not in self._numbers:
            b, entry = self._b, self._function.entry
            saved = b.lines, b.hint
            b.lines, b.hint = [], "lane"
            if "lane" not in self._numbers:
                self._numbers["lane"] = self._function.warp.wave_lane()
            self._numbers[key] = make(self._numbers["lane"])
            entry.lines[entry.index] = "\n".join([entry.lines[entry.index], *b.lines])
            b.lines, b.hint = saved
        return self._numbers[key]

    def zeros(self) -> Value:
        """The address of 16 bytes of zeros, hidden from LLVM, which would work it out again in each loop."""
        address = self._function.kernel.constant(const("i128", 0))
        pure = " nounwind willreturn memory(none)"
        return self._at_entry("zeros", lambda _: self._b.call(GLOBAL, 'asm "", "=s,0"', address, suffix=pure))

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
