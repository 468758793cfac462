"""Known bits and ranges of integers."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Phi, Register, Special, Symbol
from ptxlate.ir.values import choices, definition_of, original
from ptxlate.isa.types import TYPES, Type
from ptxlate.ptx.tree import Integer
from ptxlate.targets import WARP_SIZE

_DEEPEST = 24


def low_bits(count: int) -> int:
    return (1 << count) - 1


def trailing_zeros(number: int, most: int = 128) -> int:
    return min((number & -number).bit_length() - 1, most) if number else most


class Bits(NamedTuple):
    """Bits that may be one, and bits that are. As a signed number it lies within ±2^`magnitude`."""

    possible: int
    certain: int
    magnitude: int

    @classmethod
    def of(cls, possible: int, width: int, certain: int = 0, magnitude: int = 128) -> Bits:
        possible &= low_bits(width)
        return cls(possible, certain & possible, min(magnitude, possible.bit_length(), width - 1))

    @staticmethod
    @lru_cache(maxsize=1 << 12)
    def exactly(number: int, width: int) -> Bits:
        bits = number & low_bits(width)
        return Bits.of(bits, width, bits, (bits - (bits >> width - 1 << width)).bit_length())

    @property
    def constant(self) -> int | None:
        return self.certain if self.certain == self.possible else None

    @property
    def alignment(self) -> int:
        """How many low bits are zero."""
        return trailing_zeros(self.possible)


def result_type(instruction: Instruction) -> Type:
    type = instruction.form.results[0].type
    return type or instruction.form.type


class KnownBits:
    """With `whole_rows`, a block of unknown shape is taken to be a multiple of 32 threads wide."""

    def __init__(self, kernel: Kernel, whole_rows: bool = False) -> None:
        self._kernel = kernel
        self._whole_rows = whole_rows
        self._known: dict[Register, Bits] = {}

    def of(self, operand: Operand, width: int, depth: int = 0) -> Bits:
        """An operand, as an instruction of this width reads it."""
        if isinstance(operand, Integer):
            return Bits.exactly(operand.value, width)
        if isinstance(operand, Special):
            return self._special(operand, width)
        if isinstance(operand, Symbol) and operand.space == "shared":
            return Bits.of(-operand.align, width)
        if not isinstance(operand, Register) or not operand.definition or depth > _DEEPEST:
            return Bits.of(-1, width)
        if operand not in self._known:
            self._known[operand] = Bits.of(-1, operand.type.bits)  # for a phi that depends on itself
            self._known[operand] = self._defined(operand, operand.definition, depth + 1)
        known = self._known[operand]
        if operand.type.bits == width:
            return known
        fits = operand.type.bits > width
        return Bits.of(known.possible, width, known.certain, known.magnitude) if fits else Bits.of(-1, width)

    def _special(self, register: Special, width: int) -> Bits:
        kernel, axis = self._kernel, register.axis or 0
        size = kernel.block[axis] if kernel.block else kernel.max_threads
        match register.name:
            case "%ntid" if kernel.block:
                return Bits.exactly(size, width)
            case "%ntid":
                fixed = WARP_SIZE - 1 if self._whole_rows and axis == 0 else 0
                return Bits.of(low_bits(size.bit_length()) & ~fixed, width)
            case "%tid":
                return Bits.of(low_bits((size - 1).bit_length()), width)
            case "%laneid":
                return Bits.of(WARP_SIZE - 1, width)
        return Bits.of(-1, width)

    def _defined(self, register: Register, instruction: Instruction, depth: int) -> Bits:
        width = register.type.bits
        if isinstance(instruction, Phi) and (counter := self._counter(instruction, depth)):
            return counter
        if options := choices(instruction):
            possible, certain, magnitude = 0, -1, 0
            for bits in (self.of(option, width, depth) for option in options):
                possible, certain = possible | bits.possible, certain & bits.certain
                magnitude = max(magnitude, bits.magnitude)
            return Bits.of(possible, width, certain, magnitude)
        if instruction.form.opcode == "wave.item":
            items = self._kernel.max_threads * self._kernel.layout.work_items_per_thread
            return Bits.of(low_bits((max(items, self._kernel.target.wave_size) - 1).bit_length()), width)
        if instruction.form.operation and width > 1 and result_type(instruction).bits == width:
            return self._computed(instruction, width, depth)
        return Bits.of(-1, width)

    def _counter(self, phi: Phi, depth: int) -> Bits | None:
        """A value that only has steps added to it stays as aligned as its start and those."""
        result, terms = phi.writes[0], list[Operand]()
        for value in phi.reads:
            step = definition_of(value)
            is_step = step and step.form.operation in ("add", "sub") and original(step.sources[0]) is result
            terms.append(step.sources[1] if step and is_step else value)
        if terms == list(phi.reads):
            return None
        width = result.type.bits
        return Bits.of(-1 << min(self.of(term, width, depth).alignment for term in terms), width)

    def sources(self, instruction: Instruction, depth: int = 0) -> list[Bits]:
        types = (spec.type or TYPES["b64"] for spec in instruction.form.sources)
        return [
            self.of(source, type.bits, depth)
            for source, type in zip(instruction.sources, types, strict=False)
        ]

    def _computed(self, instruction: Instruction, width: int, depth: int) -> Bits:
        form, type = instruction.form, instruction.form.type
        x, y, z = (self.sources(instruction, depth) + [Bits.exactly(0, width)] * 2)[:3]
        match form.operation:
            case "add":
                return _sum(x, y, width)
            case "sub":
                return Bits.of(
                    -1 << min(x.alignment, y.alignment), width, 0, max(x.magnitude, y.magnitude) + 1
                )
            case "mul" | "mad" if form.words["half"] != "hi":
                return _sum(product(extended(x, type, width), extended(y, type, width), width), z, width)
            case "and":
                return Bits.of(
                    x.possible & y.possible, width, x.certain & y.certain, max(x.magnitude, y.magnitude)
                )
            case "or":
                return Bits.of(
                    x.possible | y.possible, width, x.certain | y.certain, max(x.magnitude, y.magnitude)
                )
            case "xor":
                return Bits.of(x.possible | y.possible, width, 0, max(x.magnitude, y.magnitude))
            case "shl" if y.constant is not None and y.constant < width:
                return product(x, Bits.exactly(1 << y.constant, width), width)
            case "shr" if y.constant is not None:
                count = min(y.constant, width)
                wide = extended(x, type, 2 * width)
                return Bits.of(
                    wide.possible >> count, width, wide.certain >> count, max(wide.magnitude - count, 0)
                )
            case "cvt":
                return extended(x, type, width)
        return Bits.of(-1, width)


def extended(x: Bits, type: Type, width: int) -> Bits:
    """A value of `type`, extended by its sign or with zeros, or cut, to `width`."""
    if width <= type.bits or not x.possible >> type.bits - 1:
        return Bits.of(x.possible, width, x.certain, x.magnitude)
    if not type.signed:
        return Bits.of(x.possible, width, x.certain)
    upper = -1 << type.bits
    return Bits.of(x.possible | upper, width, x.certain | upper * (x.certain >> type.bits - 1), x.magnitude)


def _sum(x: Bits, y: Bits, width: int) -> Bits:
    if x.constant is not None and y.constant is not None:
        return Bits.exactly(x.constant + y.constant, width)
    magnitude = max(x.magnitude, y.magnitude) + bool(x.possible and y.possible)
    exact = low_bits(trailing_zeros(x.possible & y.possible))  # no carry comes into these
    above = low_bits((x.possible + y.possible).bit_length()) & ~exact
    return Bits.of(
        (x.possible | y.possible) & exact | above, width, (x.certain | y.certain) & exact, magnitude
    )


def product(x: Bits, y: Bits, width: int) -> Bits:
    if x.constant is not None and y.constant is not None:
        return Bits.exactly(x.constant * y.constant, width)
    for scale, other in ((x, y), (y, x)):
        if scale.constant and scale.constant.bit_count() == 1:
            magnitude = other.magnitude + scale.alignment
            return Bits.of(other.possible * scale.constant, width, other.certain * scale.constant, magnitude)
    possible = low_bits((x.possible * y.possible).bit_length()) & -1 << x.alignment + y.alignment
    return Bits.of(possible, width, 0, x.magnitude + y.magnitude)
