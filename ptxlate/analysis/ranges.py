"""The least and the greatest value of integers that are made from addresses in shared memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ptxlate.analysis.addresses import Addresses, Origin
from ptxlate.analysis.bits import KnownBits, low_bits, result_type
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Displaced, Instruction, Operand, Phi, Register, Special, Symbol
from ptxlate.ir.values import choices
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import Type
from ptxlate.ptx.tree import Integer


class Range(NamedTuple):
    """As a signed number. If it is not `proved`, it is a guess: for a loop's first round, or inputs of 0."""

    low: int
    high: int
    proved: bool = True

    def plus(self, other: Range) -> Range:
        return Range(self.low + other.low, self.high + other.high, self.proved and other.proved)

    def times(self, other: Range) -> Range:
        corners = [x * y for x in self[:2] for y in other[:2]]
        return Range(min(corners), max(corners), self.proved and other.proved)

    def fits(self, bits: int) -> bool:
        return -1 << bits - 1 <= self.low and self.high < 1 << bits - 1

    @property
    def is_natural(self) -> bool:
        return self.proved and self.low >= 0

    @property
    def constant(self) -> int | None:
        return self.low if self.proved and self.low == self.high else None


_UNKNOWN = Range(0, 0, False)


def _exactly(number: int) -> Range:
    return Range(number, number)


class Ranges:
    """`offsets` has the address of each shared variable. A generic address counts as its shared one."""

    def __init__(self, kernel: Kernel, offsets: Mapping[Symbol, int]) -> None:
        self._bits = kernel.get(KnownBits, False)
        self._offsets = offsets
        addresses = kernel.get(Addresses)
        self._ranges: dict[Register, Range] = {}
        for function in kernel.functions:
            for instruction in function.instructions():
                if len(instruction.writes) == 1 and (result := instruction.writes[0]).type.bits >= 16:
                    found = self._defined(instruction, result.type.bits)
                    if addresses.of(result) not in (Origin.PLAIN, Origin.SHARED):
                        found = found._replace(proved=False)
                    self._ranges[result] = found if found.fits(result.type.bits) else _UNKNOWN

    def of(self, operand: Operand, bits: int = 32) -> Range:
        """An operand, as an instruction of this width reads it."""
        found = _UNKNOWN
        match operand:
            case Register() if operand.type.bits >= bits:
                found = self._ranges.get(operand, _UNKNOWN)
            case Integer(value):
                found = _exactly((value + (1 << bits - 1) & low_bits(bits)) - (1 << bits - 1))
            case Symbol(space="shared"):
                found = _exactly(self._offsets[operand])
            case Special():
                known = self._bits.of(operand, bits)
                found = Range(known.certain, known.possible)
            case Address(base, offset) | Displaced(base, offset) if base:
                found = self.of(base, bits).plus(_exactly(offset))
        return found if found.fits(bits) else _UNKNOWN

    def _defined(self, instruction: Instruction, bits: int) -> Range:
        form = instruction.form
        if options := choices(instruction):
            met = [o for o in options if not isinstance(instruction, Phi) or o in self._ranges]
            lows, highs, proofs = zip(*(self.of(option, bits) for option in met or options), strict=True)
            return Range(min(lows), max(highs), all(proofs) and len(met) == len(options))
        if form.has(Trait.CASTS_ADDRESS):
            return self.of(instruction.sources[0], bits) if form.space == "shared" else _UNKNOWN
        if not form.operation or result_type(instruction).bits != bits:
            return _UNKNOWN
        sources = [
            self._read(source, spec.type)
            for source, spec in zip(instruction.sources, form.sources, strict=False)
            if spec.type
        ]
        return _computed(form.operation, form.words.get("half", ""), *sources[:3])

    def _read(self, operand: Operand, type: Type) -> Range:
        return self.of(operand, type.bits) if type.bits >= 16 else _UNKNOWN


def _computed(
    operation: str, half: str, x: Range = _UNKNOWN, y: Range = _UNKNOWN, z: Range = _UNKNOWN
) -> Range:
    """Where a sign would matter, only numbers that cannot be negative give a proof."""
    natural, count = x.is_natural and y.is_natural, y.constant
    match operation:
        case "add":
            return x.plus(y)
        case "sub":
            return x.plus(y.times(_exactly(-1)))
        case "mul" | "mad" if half != "hi":
            product = x.times(y) if natural or half == "lo" else x.times(y)._replace(proved=False)
            return product.plus(z) if operation == "mad" else product
        case "shl" if count is not None and 0 <= count < 64:
            return x.times(_exactly(1 << count))
        case "shr" if count is not None and 0 <= count < 64:
            return Range(x.low >> count, x.high >> count, natural)
        case "cvt":
            return x._replace(proved=x.is_natural)
        case "and" if count is not None and count < 0 <= x.low:
            return Range(max(x.low + count + 1, 0), x.high, x.proved)
        case "and" if x.is_natural or y.is_natural:
            return Range(0, min(each.high for each in (x, y) if each.is_natural))
        case "or" | "xor" if min(x.low, y.low) >= 0:
            small, large = sorted((x, y), key=lambda each: each.high)
            changed = low_bits(small.high.bit_length())
            return Range(large.low & ~changed, min(large.high | changed, x.high + y.high), natural)
    return _UNKNOWN
