"""Which part of a block's shared memory is in LDS, where not all of it fits.

The static variables come first, since they are few and busy. The rest of LDS goes to one window on the
dynamic part, where the code's accesses are thickest. All else lies in a slot of global memory.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import cast

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.linear import LinearForms
from ptxlate.analysis.loops import Loops
from ptxlate.analysis.ranges import Range, Ranges
from ptxlate.analysis.threads import ThreadTables
from ptxlate.interface import OVERFLOW_SLOT_BYTES
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Instruction, Register, Symbol
from ptxlate.ir.values import original
from ptxlate.isa.forms import Trait, space_of
from ptxlate.resolve.signature import aligned

STATE_BYTES = 16  # at address 0: the address of the block's slot, how many threads have ended, its number
_PAGE = 256  # no aligned access lies in two
_ACCESS_BYTES = 32
_ROUNDS = 8  # what a loop is taken to have
_WORTH_MOVING = 1.25  # a window that does not follow the static part makes each test of an address dearer


class Place(enum.Enum):
    START = enum.auto()  # in LDS, at its own address
    WINDOW = enum.auto()  # in LDS, lower down
    SLOT = enum.auto()


@dataclass(frozen=True)
class Overflow:
    start_bytes: int  # the addresses below this are in LDS as they are
    window: range  # and these follow them there
    places: dict[Instruction, Place] = field(default_factory=dict)  # of the accesses that can reach just one
    # Of others: how many bytes further down there is an address with the same place in every thread.
    anchors: dict[Instruction, int] = field(default_factory=dict)

    def place_of(self, low: int, high: int) -> Place | None:
        """Of the bytes from `low` to `high`, if they all have the same."""
        if low < 0:
            return None
        if high < self.start_bytes:
            return Place.START
        if low in self.window and high in self.window:
            return Place.WINDOW
        is_apart = not self.window or high < self.window.start or low >= self.window.stop
        return Place.SLOT if low >= self.start_bytes and is_apart else None


def plan_overflow(
    kernel: Kernel, offsets: Mapping[Symbol, int], state_bytes: int, static_bytes: int
) -> Overflow:
    """Our own state lies before all variables, and must be in LDS."""
    ranges, room = Ranges(kernel, offsets), kernel.target.shared_bytes
    accesses = {instruction: ranges.of(address) for instruction, address in _accesses(kernel)}
    kept = aligned(static_bytes if static_bytes <= room // 4 * 3 else state_bytes, _PAGE)
    start = _busiest(kernel, accesses, kept, room - kept)
    plan = Overflow(room, range(0)) if start == kept else Overflow(kept, range(start, start + room - kept))
    for instruction, (low, high, proved) in accesses.items():
        is_bounded = proved and instruction.form.has(Trait.BOUNDED | Trait.ROWS)
        if is_bounded and (place := plan.place_of(low, high | _ACCESS_BYTES - 1)):
            plan.places[instruction] = place
    _anchor(kernel, plan, offsets, [access for access in accesses if access not in plan.places])
    return plan


def _anchor(
    kernel: Kernel, plan: Overflow, offsets: Mapping[Symbol, int], accesses: list[Instruction]
) -> None:
    """Loads from one base, of which each thread's value is known, can share the choice of their pointer."""
    firsts: dict[object, int] = {}
    tables = kernel.get(ThreadTables)
    for load in (
        access for access in accesses if access.form.rule.keyword == "ld" and access.form.space == "shared"
    ):
        address = load.operands[1]
        if not isinstance(address, Address) or not isinstance(address.base, Register):
            continue
        linear = kernel.get(LinearForms).of(address.base)
        values = [linear.constant + address.offset] * len(tables.threads)
        for term, weight in linear.terms:
            variable = original(term)
            is_variable = isinstance(variable, Symbol) and variable.space == "shared"
            table = [offsets[cast(Symbol, variable)]] * len(values) if is_variable else tables.of(term)
            values = [
                (value + weight * entry) % (1 << 32)
                for value, entry in zip(values, table or (), strict=False)
            ]
        if values and all(places := tuple(plan.place_of(value, value) for value in values)):
            plan.anchors[load] = address.offset - firsts.setdefault((address.base, places), address.offset)


def _accesses(kernel: Kernel) -> Iterator[tuple[Instruction, Address]]:
    for instruction in kernel.having(Trait.READS | Trait.WRITES):
        address = next((operand for operand in instruction.operands if isinstance(operand, Address)), None)
        space = space_of(instruction.form.words.get("to", instruction.form.space))
        if address and (
            space == "shared"
            or (space == "generic" and "shared" in kernel.get(Addresses).spaces(instruction))
        ):
            yield instruction, address


def _busiest(kernel: Kernel, accesses: Mapping[Instruction, Range], first: int, size: int) -> int:
    """The window's start. It ends within what the code is seen to reach, as the launch is unknown."""
    pages = OVERFLOW_SLOT_BYTES // _PAGE
    steps, reach = [0.0] * (pages + 1), 0
    for instruction, (low, high, proved) in accesses.items():
        if 0 <= low <= high < OVERFLOW_SLOT_BYTES:
            block, reach = instruction.block, max(reach, high)
            depth = min(len(list(kernel.get(Loops, block.function).around(block))), 6)
            begin, end = low // _PAGE, min((high + (0 if proved else size // 4)) // _PAGE + 1, pages)
            steps[begin] += _ROUNDS**depth / (end - begin)
            steps[end] -= _ROUNDS**depth / (end - begin)
    below = [0.0, *accumulate(accumulate(steps))]

    def worth(start: int) -> float:
        covered = below[(start + size) // _PAGE] - below[start // _PAGE]
        return covered * (_WORTH_MOVING if start == first else 1)

    return max([first, *range(first, aligned(reach + 1, _PAGE) - size + 1, _PAGE)], key=worth)
