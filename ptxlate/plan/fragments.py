"""Arrangements of a matrix over lanes and registers.

An element's place is a number, whose bits are those of its lane, of its register and, for 16-bit
elements, of its half. An arrangement says what each of those bits stands for.

A value that is spread over several PTX registers needs no names for rows and columns: its elements are told
apart by the bits of their PTX lane (`THREAD_BITS`) and of their register's number (`member_bits`).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ptxlate.ir.kernel import Layout

Bit = str | None  # None: the same data either way
Bits = tuple[Bit, ...]
Place = frozenset[str]  # the bits that are set in a register's number

WARP = "warp"  # which of a wave's two warps
THREAD_BITS = ("l0", "l1", "l2", "l3", "l4", WARP)
_UPPER_LANES: dict[str, Bits] = {"native": (), "packed": (WARP,), "spread": (None,)}


@cache
def places(registers: Bits) -> tuple[Place, ...]:
    return tuple(
        frozenset(bit for position, bit in enumerate(registers) if bit and number >> position & 1)
        for number in range(1 << len(registers))
    )


def upper_lanes(layout: Layout) -> Bits:
    """What lane bit 5 stands for in a PTX register: the other warp's data, a copy, or nothing at all."""
    return _UPPER_LANES[layout.name]


def plain_lanes(layout: Layout) -> Bits:
    """Those of any PTX register."""
    return (*THREAD_BITS[:5], *upper_lanes(layout))


@cache
def member_bits(count: int) -> tuple[str, ...]:
    return tuple(f"s{position}" for position in range(count.bit_length() - 1))


def _spell(bits: Bits) -> str:
    return " ".join(bit or "-" for bit in bits)


@dataclass(frozen=True)
class Arrangement:
    lanes: Bits
    registers: Bits
    half: Bit = None

    @classmethod
    def plain(cls, layout: Layout, count: int) -> Arrangement:
        """That of `count` PTX registers."""
        return cls(plain_lanes(layout), member_bits(count))

    @classmethod
    def over(cls, lanes: Bits, layout: Layout) -> Arrangement:
        """With a register for each choice of the thread bits that `lanes` lacks."""
        return cls(lanes, tuple(bit for bit in plain_lanes(layout) if bit and bit not in lanes))

    def exchanged(self, one: Bit, other: Bit) -> Arrangement:
        def swap(bit: Bit) -> Bit:
            return other if bit == one else one if bit == other else bit

        return Arrangement(tuple(map(swap, self.lanes)), tuple(map(swap, self.registers)), swap(self.half))

    def weights(self, of: dict[str, int]) -> tuple[int, ...]:
        """For each lane bit, the weight of what it stands for."""
        return tuple(of.get(bit or "", 0) for bit in self.lanes)

    def __str__(self) -> str:
        return f"[{_spell(self.lanes)} | {_spell(self.registers)}]"


class Move(NamedTuple):
    """The detail of `layout.move`."""

    source: Arrangement
    target: Arrangement

    def __str__(self) -> str:
        return f"{self.source} to {self.target}"
