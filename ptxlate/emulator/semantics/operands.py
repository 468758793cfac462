"""Makes, once for each instruction, the functions that read its sources and write its results."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from operator import and_, rshift
from typing import Any

import numpy as np

from ptxlate.emulator.arrays import Array, join_words
from ptxlate.emulator.encoding import instruction as code
from ptxlate.emulator.encoding.instruction import A0, EXEC, LITERAL, NULL, V0, VCC, Instruction, signed
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.gpus import Gpu
from ptxlate.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE, Part
from ptxlate.emulator.waves import SCC_SLOT, Scalar, Waves, each, join

# An action may return where to go next: an address, one for each wave, or a code from control.py.
Action = Callable[[Waves], Scalar | None]
ScalarReader = Callable[[Waves], Scalar]
ScalarWriter = Callable[[Waves, Scalar], None]
Reader = Callable[[Waves], Array]  # of a shape that broadcasts to (waves, lanes)
Writer = Callable[[Waves, Array, Array | None], None]  # takes the lanes to write, or None for all
# Takes the numbers of the lanes that take part, or None for all. There is at least one.
Locator = Callable[[Waves, Array | None], Iterable[Part]]

WORD = 0xFFFFFFFF
UNSIGNED: dict[int, Any] = {8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}

_FLOATS = dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), 240))
_APERTURES = {
    code.SHARED_BASE: ("src_shared_base", SHARED_APERTURE << 32),
    code.SHARED_LIMIT: ("src_shared_limit", SHARED_APERTURE << 32 | WORD),
    code.PRIVATE_BASE: ("src_private_base", PRIVATE_APERTURE << 32),
    code.PRIVATE_LIMIT: ("src_private_limit", PRIVATE_APERTURE << 32 | WORD),
}
_PAIRS = {102: "flat_scratch", 104: "xnack_mask", VCC: "vcc", EXEC: "exec"}


@dataclass(frozen=True)
class Context:
    """What the instructions of one kernel are bound to."""

    gpu: Gpu
    base: int  # where the code object is loaded
    vector_registers: int = 256
    accumulation_registers: int = 256
    seed: int | None = None  # of strict mode
    one_cache: bool = False  # as in the descriptor


@dataclass(slots=True)
class Usage:
    """What an instruction touches, noted as it is bound. EXEC as the mask, and SCC, are left out."""

    reads: list[range] = field(default_factory=list)  # operand numbers
    writes: list[range] = field(default_factory=list)
    accesses: list[tuple[Locator, int, bool]] = field(default_factory=list)  # with size, and if it writes
    atomic: bool = False
    halves: list[tuple[int, str, bool]] = field(default_factory=list)  # ".l" or ".h", and if it is written


def bits_of(type: str) -> int:
    return int(type[-2:])


class Operands:
    """Types are AMD's suffixes: u32, i64, f16, bf16, b32. Each operand used is noted in `names`."""

    def __init__(self, instruction: Instruction, context: Context, names: list[str], usage: Usage) -> None:
        self.instruction = instruction
        self.context = context
        self.gpu = context.gpu
        self.names = names
        self.usage = usage
        self.mask_type = f"u{self.gpu.wave_size}"

    def changed(self, **fields: Any) -> Operands:
        """The operands of the same instruction with some fields altered."""
        return Operands(replace(self.instruction, **fields), self.context, self.names, self.usage)

    def unnamed(self) -> Operands:
        """For operands that the instruction's text does not show."""
        return Operands(self.instruction, self.context, [], self.usage)

    def listed(self) -> str:
        return ", ".join(self.names)

    @property
    def next_address(self) -> int:
        return self.context.base + self.instruction.address + self.instruction.size

    def constant(self, number: int, type: str) -> int | None:
        """The bits of a constant operand, 32 or 64 of them, or None for a register."""
        if number == LITERAL:
            literal = self.instruction.literal
            name, value = hex(literal), {"f64": literal << 32, "i64": signed(literal, 32)}.get(type, literal)
        elif code.ZERO <= number <= code.LAST_INTEGER:
            value = number - code.ZERO if number <= code.ZERO + 64 else code.ZERO + 64 - number
            name = str(value)
        elif number in _FLOATS:
            name, value = f"{_FLOATS[number]:.8}", _float_bits(_FLOATS[number], type)
        elif number in _APERTURES:
            name, value = _APERTURES[number]
        elif number == NULL:
            name, value = "null", 0
        else:
            return None
        self.names.append(name)
        return value % (1 << max(32, bits_of(type)))

    def scalar_source(self, number: int, type: str) -> ScalarReader:
        bits = max(32, bits_of(type))
        read = self._scalar_bits(number, type)
        if type[0] != "i":
            return read
        sign = 1 << bits - 1
        return lambda w: each(lambda value: (value ^ sign) - sign, read(w))

    def _scalar_bits(self, number: int, type: str) -> ScalarReader:
        value = self.constant(number, type)
        if value is not None:
            return lambda w: value
        if number == code.SCC:
            self.names.append("src_scc")
            return lambda w: w.s[SCC_SLOT]
        if bits_of(type) < 64:
            self.scalar_registers(number, 1)
            return lambda w: w.s[number]
        self.scalar_registers(number, 2)
        return lambda w: each(join, w.s[number], w.s[number + 1])

    def scalar_destination(self, number: int, type: str) -> ScalarWriter:
        """The writer takes values that are unsigned and in range."""
        if number == NULL:
            self.names.append("null")
            return lambda w, value: None
        wide = bits_of(type) == 64
        self.scalar_registers(number, 1 + wide, written=True)

        def write(w: Waves, value: Scalar) -> None:
            if wide:
                w.s[number : number + 2] = each(and_, value, WORD), each(rshift, value, 32)
            else:
                w.s[number] = value
            if number >= EXEC:
                w.exec_changed()

        return write

    def scalar_registers(self, number: int, count: int, written: bool = False) -> None:
        if number + count > SCC_SLOT or (count > 1 and number % 2):
            raise Fault(f"operand {number} is not a scalar of {32 * count} bits")
        (self.usage.writes if written else self.usage.reads).append(range(number, number + count))
        if number < self.gpu.scalar_registers:
            self.names.append(_range_name("s", number, count))
        elif number & ~1 in _PAIRS:
            self.names.append(_PAIRS[number & ~1] + ("" if count > 1 else ("_lo", "_hi")[number & 1]))
        else:
            self.names.append("m0" if number == code.M0 else _range_name("ttmp", number - code.TTMP0, count))

    def registers(self, number: int, count: int, suffix: str = "", written: bool = False) -> range:
        """Vector registers, which the kernel must have asked for."""
        if number < V0:
            raise Fault(f"operand {number} is not a vector register")
        file, first, allocated = ("v", number - V0, self.context.vector_registers)
        if number >= A0:
            file, first, allocated = ("a", number - A0, self.context.accumulation_registers)
        self.names.append(_range_name(file, first, count) + suffix)
        if first + count > allocated:
            raise Fault(f"{self.names[-1]} is past the {allocated} registers that the kernel has")
        if suffix:
            self.usage.halves.append((number, suffix, written))
        registers = range(number, number + count)
        (self.usage.writes if written else self.usage.reads).append(registers)
        return registers

    def words(self, number: int, type: str, suffix: str = "") -> Reader:
        """Any operand's bits in every lane: as uint64 for a 64-bit type, else as uint32."""
        wide = bits_of(type) == 64
        if number >= V0:
            self.registers(number, 1 + wide, suffix)
            if wide:
                return lambda w: join_words(w.v[number], w.v[number + 1])
            return lambda w: w.v[number]
        value = self.constant(number, type)
        if value is not None:
            array = column(value, wide)
            return lambda w: array
        read = self._scalar_bits(number, type)
        return lambda w: column(read(w), wide)

    def register_writer(self, number: int, type: str, suffix: str = "") -> Writer:
        """Writes unsigned bits to one vector register, or to two for a 64-bit type."""
        wide = bits_of(type) == 64
        self.registers(number, 1 + wide, suffix, written=True)
        low = word_writer(number)
        if not wide:
            return low
        high = word_writer(number + 1)

        def write(w: Waves, value: Array, lanes: Array | None) -> None:
            low(w, value.astype(np.uint32), lanes)
            high(w, (value >> 32).astype(np.uint32), lanes)

        return write


def word_writer(number: int) -> Writer:
    def write(w: Waves, value: Array, lanes: Array | None) -> None:
        if lanes is not None:
            w.v[number] = np.where(lanes, value, w.v[number])
        else:
            w.v[number] = value if value.shape == w.shape else w.spread(value)

    return write


def half_writer(number: int, high: bool, preserve: bool) -> Writer:
    write = word_writer(number)
    kept = np.uint32(0xFFFF if high else 0xFFFF0000)

    def write_half(w: Waves, value: Array, lanes: Array | None) -> None:
        word = value.astype(np.uint32) << 16 if high else value.astype(np.uint32)
        write(w, w.v[number] & kept | word if preserve else word, lanes)

    return write_half


def column(value: Scalar, wide: bool = False) -> Array:
    """A scalar register's value, shaped to combine with vectors."""
    if isinstance(value, int):
        return _cell(value, wide)
    return np.array(value, np.uint64 if wide else np.uint32)[:, None]


@lru_cache(maxsize=1024)
def _cell(value: int, wide: bool) -> Array:
    return np.array([[value]], np.uint64 if wide else np.uint32)


def _float_bits(value: float, type: str) -> int:
    bits = 16 if type == "f16" else max(32, bits_of(type))
    pattern = int(np.array(value, f"f{bits // 8}").view(UNSIGNED[bits]))
    return pattern >> 16 if type == "bf16" else pattern


def _range_name(file: str, first: int, count: int) -> str:
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"
