"""The state of running waves.

Waves that stand at the same instruction form a group and execute it together, which is what makes
NumPy pay. A vector register is an array of (waves, lanes) that is replaced, never changed, so
registers may share one. A scalar register is one int while the waves agree, else a list of them.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from ptxlate.emulator.arrays import Array, garbage_bytes, garbage_words
from ptxlate.emulator.encoding.instruction import EXEC
from ptxlate.emulator.faults import Diverged
from ptxlate.emulator.memory import Memory, Store

Scalar = int | list[int]

SCC_SLOT = 128  # SCC is kept after the scalar registers
_MASK_TYPES: dict[int, np.dtype[Array]] = {32: np.dtype(np.uint32), 64: np.dtype(np.uint64)}


def collapse(values: list[int]) -> Scalar:
    return values[0] if values.count(values[0]) == len(values) else values


def each(function: Callable[..., int], *operands: Scalar) -> Scalar:
    """Applies a function of ints to every wave's values."""
    for operand in operands:
        if type(operand) is list:
            columns = [column if isinstance(column, list) else repeat(column) for column in operands]
            return collapse(list(map(function, *columns)))
    return function(*operands)


def uniform(value: Scalar) -> int:
    """The value, for an instruction that needs all waves to agree on it."""
    if isinstance(value, list):
        raise Diverged(value)
    return value


def join(low: int, high: int) -> int:
    return low | high << 32


def mask_to_lanes(mask: Scalar, shape: tuple[int, int]) -> Array:
    if isinstance(mask, int):
        return _uniform_lanes(mask, shape)
    bits = np.array(mask, _MASK_TYPES[shape[1]]).view(np.uint8)
    return np.unpackbits(bits, bitorder="little").view(bool).reshape(shape)


@lru_cache(maxsize=256)
def _uniform_lanes(mask: int, shape: tuple[int, int]) -> Array:
    return mask_to_lanes([mask] * shape[0], shape)


def lanes_to_mask(lanes: Array) -> Scalar:
    return collapse(np.packbits(lanes, bitorder="little").view(_MASK_TYPES[lanes.shape[1]]).tolist())


NEAREST, UP, DOWN, TOWARD_ZERO = range(4)


@dataclass(frozen=True)
class FloatMode:
    """What the MODE register says about one precision."""

    rounding: int = NEAREST
    flush_inputs: bool = False
    flush_results: bool = False
    ieee: bool = True
    clamp_nan: bool = True
    saturate_halves: bool = False


@cache
def float_modes(mode: int) -> tuple[FloatMode, FloatMode]:
    """For f32, and for f16 and f64."""
    ieee, clamp_nan, saturate = (bool(mode >> bit & 1) for bit in (9, 8, 23))
    single, other = (
        FloatMode(bits & 3, not bits & 16, not bits & 32, ieee, clamp_nan, saturate)
        for bits in (mode, mode >> 2)
    )
    return single, other


class Launch:
    """What all waves of a dispatch share."""

    def __init__(self, memory: Memory, clock: int) -> None:
        self.memory = memory
        self.clock = clock  # advances by one for each instruction of a group
        self.epoch = 0  # advances with everything that could let a waiting wave go on
        self.has_slept = False


class Batch:
    """Work-groups that start together, with their LDS, scratch and barriers."""

    def __init__(
        self, launch: Launch, blocks: range, waves_per_block: int, lanes: int, lds: int, scratch: int
    ) -> None:
        self.launch = launch
        self.blocks = blocks  # their numbers in the grid
        self.waves_per_block = waves_per_block
        self.lanes = lanes
        self.lds_bytes = lds  # of a work-group
        self.lds_stride = lds + -lds % 16
        self.scratch_bytes = scratch  # of a lane
        self._live = np.full(len(blocks), waves_per_block)
        self._arrived = np.zeros(len(blocks), int)
        self._completed = np.zeros(len(blocks), int)  # barriers so far
        self._awaited = np.zeros(len(blocks) * waves_per_block, int)  # the barrier that each wave signalled

    @cached_property
    def lds(self) -> Store:
        return Store(garbage_bytes(len(self.blocks) * self.lds_stride, self.launch.memory.noise))

    @cached_property
    def scratch(self) -> Store:
        size = len(self._awaited) * self.lanes * self.scratch_bytes
        return Store(garbage_bytes(size, self.launch.memory.noise))

    def signal(self, waves: Waves) -> None:
        self._awaited[waves.ids] = self._completed[waves.blocks] + 1
        self._arrived += np.bincount(waves.blocks, minlength=len(self.blocks))
        self._complete_barriers()

    def leave(self, waves: Waves) -> None:
        """Waves that end no longer hold up a barrier."""
        self._live -= np.bincount(waves.blocks, minlength=len(self.blocks))
        self._complete_barriers()

    def released(self, waves: Waves) -> Array:
        """Which of the waves have signalled a barrier that is now complete."""
        awaited = self._awaited[waves.ids]
        return (awaited > 0) & (awaited <= self._completed[waves.blocks])

    def _complete_barriers(self) -> None:
        complete = self._arrived >= self._live
        self._completed += complete
        self._arrived[complete] = 0
        self.launch.epoch += 1


class _VectorRegisters(dict[int, Array]):
    """By operand number. One that was never written holds garbage."""

    def __init__(self, shape: tuple[int, int], noise: int) -> None:
        self.shape = shape
        self.noise = noise

    def __missing__(self, number: int) -> Array:
        return garbage_words(self.shape[0] * self.shape[1], number + self.noise).reshape(self.shape)


class Waves:
    """A group of waves at one instruction, in one floating-point mode."""

    def __init__(self, batch: Batch, ids: Array, pc: int, mode: int, scalars: list[Scalar]) -> None:
        self.batch = batch
        self.launch = batch.launch
        self.ids = ids  # numbers within the batch
        self.blocks = ids // batch.waves_per_block
        self.count = len(ids)
        self.shape = (self.count, batch.lanes)
        self.pc = pc
        self.s = scalars
        self.v = _VectorRegisters(self.shape, self.launch.memory.noise)
        self.active: Array | None = None  # EXEC as an array, or None if every lane of every wave is on
        self.laps = 0  # backward jumps so far
        self.snapshot: Snapshot | None = None
        self.in_flight: list[Any] = []  # in strict mode, the accesses of flights.py that have not finished
        self.set_mode(mode)
        self.exec_changed()

    def set_mode(self, mode: int) -> None:
        self.mode = mode
        self.modes = float_modes(mode)

    @property
    def exec(self) -> Scalar:
        return self.s[EXEC] if self.shape[1] == 32 else each(join, self.s[EXEC], self.s[EXEC + 1])

    def exec_changed(self) -> None:
        mask = self.exec
        self.active = None if mask == (1 << self.shape[1]) - 1 else mask_to_lanes(mask, self.shape)

    def spread(self, value: Array) -> Array:
        """A value for every lane, from one that is the same across waves or lanes."""
        if value.shape == self.shape:
            return value
        full = np.empty(self.shape, value.dtype)
        full[...] = value
        return full

    @cached_property
    def first_lanes(self) -> Array:
        """The number within the group of each wave's lane 0, as a column."""
        return np.arange(self.count)[:, None] * self.shape[1]

    @cached_property
    def lds_bases(self) -> Array:
        return self.spread(self.blocks[:, None] * self.batch.lds_stride).ravel()

    @cached_property
    def scratch_bases(self) -> Array:
        lanes = self.shape[1]
        return (self.ids[:, None] * lanes + np.arange(lanes)).ravel() * self.batch.scratch_bytes

    def split(self, keys: Iterable[int]) -> dict[int, Waves]:
        """A group for each distinct key, given a key for each wave."""
        rows: dict[int, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(key, []).append(row)
        return {key: self.select(chosen) for key, chosen in rows.items()}

    def select(self, rows: list[int]) -> Waves:
        index = np.array(rows)
        scalars = [collapse([s[row] for row in rows]) if isinstance(s, list) else s for s in self.s]
        part = Waves(self.batch, self.ids[index], self.pc, self.mode, scalars)
        part.v.update({number: value.take(index, 0) for number, value in self.v.items()})
        part.laps = self.laps
        part.in_flight = [access.select(rows) for access in self.in_flight]
        return part

    def copy(self) -> Waves:
        """With the registers as they are now, and nothing in flight."""
        twin = copy.copy(self)
        twin.s, twin.v, twin.in_flight = list(self.s), _VectorRegisters(self.shape, self.v.noise), []
        twin.v.update(self.v)
        return twin

    def merge(self, other: Waves) -> Waves:
        scalars = [
            a if type(a) is int and a == b else self._listed(a) + other._listed(b)
            for a, b in zip(self.s, other.s, strict=True)
        ]
        both = Waves(self.batch, np.concatenate((self.ids, other.ids)), self.pc, self.mode, scalars)
        both.v.update({n: np.concatenate((self.v[n], other.v[n])) for n in self.v.keys() | other.v.keys()})
        both.laps = max(self.laps, other.laps)
        return both

    def _listed(self, value: Scalar) -> list[int]:
        return value if isinstance(value, list) else [value] * self.count


class Snapshot:
    """A group's state at one moment. If it comes round again, the group is going nowhere."""

    def __init__(self, waves: Waves) -> None:
        self.epoch = waves.launch.epoch
        self._scalars = (waves.pc, waves.mode, list(waves.s))
        self._vectors = dict(waves.v)

    def matches(self, waves: Waves) -> bool:
        return (
            self.epoch == waves.launch.epoch
            and self._scalars == (waves.pc, waves.mode, waves.s)
            and all(
                self._vectors.get(number) is value or np.array_equal(self._vectors.get(number, ()), value)
                for number, value in waves.v.items()
            )
        )
