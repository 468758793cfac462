"""Moves from one arrangement of a matrix to another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ptxlate.lower.builder import FALSE, Value
from ptxlate.lower.lane_patterns import ROW_SHL, ROW_SHR, exchange
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op
from ptxlate.plan.fragments import Arrangement, Place, places
from ptxlate.targets import WARP_SIZE

_BANKS = {2: 0b1010, 3: 0b1100}  # DPP can write just the lanes in which one of these lane bits is set
_ALL_ROWS = _ALL_BANKS = 0b1111
# Selectors for v_perm_b32(high, low).
_LOW_HALVES, _HIGH_HALVES, _HIGH_HALVES_CROSSED = 0x05040100, 0x07060302, 0x03020706


def rearrange(op: Op, words: Sequence[Value], source: Arrangement, target: Arrangement) -> list[Value]:
    """Integer registers in one layout as registers in another. Every lane must be active."""
    if all(word.const == 0 for word in words):
        return [words[0]] * len(places(target.registers))
    mover = _Mover(op, words, source)
    mover.move_to(target)
    return [mover.words[place] for place in places(target.registers)]


def across(op: Op, value: Value, mask: int) -> Value:
    """`value` as it is in the lane of the wave whose number differs in these bits."""
    moved = exchange(op, value, tuple(lane ^ mask for lane in range(WARP_SIZE))) if mask < WARP_SIZE else None
    wave = Wave.of(op)
    return moved or wave.fetch(value, op.b.xor(wave.number([4 << bit for bit in range(6)]), 4 * mask))


class _Mover:
    def __init__(self, op: Op, words: Sequence[Value], layout: Arrangement) -> None:
        self._op = op
        self._b = op.b
        self._wave = Wave.of(op)
        self.words = dict(reversed(list(zip(places(layout.registers), words, strict=True))))
        self.layout = layout

    def move_to(self, target: Arrangement) -> None:
        half = self.layout.half
        if half and target.half and half != target.half:
            if target.half in self.layout.registers:
                self._swap_half_with_register(target.half)
            elif half in target.registers:
                self.move_to(target.exchanged(half, target.half))
                self._swap_half_with_register(target.half)
            else:
                self._swap_half_with_lane(self.layout.lanes.index(target.half))
        rising = [bit for bit in self.layout.registers if bit and bit in target.lanes]
        for bit in sorted(rising, key=lambda bit: self.layout.lanes[target.lanes.index(bit)] is not None):
            self._raise(bit, target)  # first those that halve the number of registers
        self._permute(target)

    def _pairs(self, bit: str) -> list[tuple[Place, Value, Value]]:
        return [
            (place, low, self.words[place | {bit}]) for place, low in self.words.items() if bit not in place
        ]

    def _raise(self, bit: str, target: Arrangement) -> None:
        """Make a register bit a lane bit, in place of one that the target does not need there."""
        lanes = self.layout.lanes
        free = [position for position, held in enumerate(lanes) if held is None or held in target.registers]
        wanted = target.lanes.index(bit)
        position = min(free, key=lambda p: (lanes[p] is not None, p != wanted, p not in _BANKS))
        displaced = lanes[position]
        words = {}
        for place, low, high in self._pairs(bit):
            if displaced is None:
                words[place] = self._wave.choose([position], [low, high])
            else:
                words[place], words[place | {displaced}] = self._transpose(low, high, position)
        self.words = words
        registers = tuple(displaced if held == bit else held for held in self.layout.registers)
        self.layout = Arrangement(
            (*lanes[:position], bit, *lanes[position + 1 :]), registers, self.layout.half
        )

    def _transpose(self, low: Value, high: Value, position: int) -> tuple[Value, Value]:
        """Trade `low` where a lane bit is set for `high` where it is clear."""
        if position in _BANKS:
            distance, banks = 1 << position, _BANKS[position]
            return (
                self._shift_into(low, high, ROW_SHR + distance, banks),
                self._shift_into(high, low, ROW_SHL + distance, banks ^ _ALL_BANKS),
            )
        choose = self._wave.choose
        received = self._across(choose([position], [high, low]), position)
        return choose([position], [low, received]), choose([position], [received, high])

    def _shift_into(self, old: Value, new: Value, control: int, banks: int) -> Value:
        return self._b.intrinsic("amdgcn.update.dpp", old.type, old, new, control, _ALL_ROWS, banks, FALSE)

    def _across(self, word: Value, position: int) -> Value:
        return across(self._op, word, 1 << position)

    def _halves(self, low: Value, high: Value, selector: Value | int) -> Value:
        return self._b.intrinsic("amdgcn.perm", "i32", high, low, selector)

    def _swap_half_with_register(self, bit: str) -> None:
        half = self.layout.half
        assert half
        words = {}
        for place, low, high in self._pairs(bit):
            words[place] = self._halves(low, high, _LOW_HALVES)
            words[place | {half}] = self._halves(low, high, _HIGH_HALVES)
        self.words, self.layout = words, self.layout.exchanged(half, bit)

    def _swap_half_with_lane(self, position: int) -> None:
        selector = self._wave.number((), [position], [_LOW_HALVES, _HIGH_HALVES_CROSSED])
        self.words = {
            place: self._halves(word, self._across(word, position), selector)
            for place, word in self.words.items()
        }
        self.layout = self.layout.exchanged(self.layout.half, self.layout.lanes[position])

    def _permute(self, target: Arrangement) -> None:
        """The last step: every lane fetches each of its registers from the lane that has it."""
        lanes = self.layout.lanes
        if all(held in (None, wanted) for held, wanted in zip(lanes, target.lanes, strict=True)):
            self.layout = replace(self.layout, lanes=target.lanes)
            return
        bytes_of = {bit: 4 << position for position, bit in enumerate(lanes) if bit}
        words = {}
        for place in dict.fromkeys(places(target.registers)):
            first = sum(bytes_of.get(bit, 0) for bit in place)
            source = self._wave.number(target.weights(bytes_of), (), [first])
            words[place] = self._wave.fetch(self.words[place.difference(bytes_of)], source)
        self.words, self.layout = words, target
