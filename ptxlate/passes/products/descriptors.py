"""Matrices in shared memory as `wgmma`'s descriptors give them, loaded with `ldmatrix`.

A matrix is made of blocks of eight rows of 16 bytes. A swizzled one has two, four or eight blocks side by
side in rows of 32 to 128 bytes, and permutes each such row by the bits of its address from 7 up.
"""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.analysis.bits import KnownBits, low_bits
from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Operand, Register, Special, Vector
from ptxlate.ir.words import Word
from ptxlate.isa.types import B32

_PERIOD = 1024  # bytes after which every swizzle repeats


class Described:
    """`transposed` says that a row of a block runs along M or N, not along K."""

    def __init__(self, cursor: Cursor, kernel: Kernel, descriptor: Operand, transposed: bool) -> None:
        bits = kernel.get(KnownBits).of(descriptor, 64)
        halves = Register("low", B32), Register("high", B32)
        cursor.do("mov.b64", Vector(halves), descriptor)

        def field(start: int, width: int) -> Word:
            if (bits.possible ^ bits.certain) >> start & low_bits(width):
                return Word(cursor, halves[start // 32]).field(start % 32, width)
            return Word(cursor, bits.certain >> start & low_bits(width))

        self._cursor, self._transposed = cursor, transposed
        self._start, leading, stride = (field(start, 14) << 4 for start in (0, 16, 32))
        if kernel.cluster.blocks > 1:
            self._start = Word(cursor, cursor.value("start", "unwrap.u32", self._start.operand))
        self._phase, mode = field(49, 3), field(62, 2)
        self._shift = Word(cursor, 4) - mode & 3  # log2 of the blocks side by side
        self._mask = (Word(cursor, 1) << self._shift) - 1
        if transposed:  # without a swizzle the two offsets trade their meanings
            leading, stride = mode.choose(leading, stride), mode.choose(stride, leading)
        self._leading, self._stride = leading, stride
        self.lane = Word.of(cursor, Special("%laneid"))

    def _offset(self, line: Word, step: Word) -> Word:
        """Of the block that is `line` blocks along M or N, and `step` along K."""
        across, along = (step, line) if self._transposed else (line, step)
        return across * self._stride + ((along & self._mask) << 4) + (along >> self._shift) * self._leading

    def _swizzled(self, address: Word) -> Word:
        return address ^ ((address >> 7) - self._phase & self._mask) << 4

    def load(self, line: Word, step: Word, places: list[tuple[int, int, int]]) -> Iterator[list[Register]]:
        """Each eight lanes name a block. A place has the lines and steps to add, and a count of blocks."""
        first = self._start + ((self.lane & 7) << self._shift + 4) + self._offset(line, step)
        bases: dict[Register | int, Word] = {}
        for lines, steps, count in places:
            offset = self._offset(Word(self._cursor, lines), Word(self._cursor, steps))
            period = 1 if self._mask.constant == 0 else _PERIOD
            whole = (offset.constant or 0) // period * period
            rest = offset - whole
            if rest.value not in bases:
                bases[rest.value] = self._swizzled(first + rest)
            base, registers = bases[rest.value].value, [Register("block", B32) for _ in range(count)]
            assert isinstance(base, Register)
            opcode = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * self._transposed}.shared.b16"
            self._cursor.do(opcode, Vector(tuple(registers)), Address(base, whole))
            yield registers
