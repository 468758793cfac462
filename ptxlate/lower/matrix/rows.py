"""Blocks in memory, as eight rows of 16 bytes, loaded straight into whatever layout is wanted.

`ldmatrix` and `wmma.load` leave a note on each register that they write. A product whose operand has
such notes loads it again, at the place of the first load, and LLVM drops the first if nothing needs it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ptxlate.analysis.epochs import memory_epochs
from ptxlate.ir.model import Instruction
from ptxlate.lower.builder import SHARED, Value, vector_of
from ptxlate.lower.context import FunctionContext, Mark
from ptxlate.lower.matrix.layout import Layout, Place, places, rearrange
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op

ROW_BYTES = 16
_BLOCK_LANES = ("k0", "k1", "x0", "x1", "x2")  # word t of line g is in lane 4g + t
_HALF = "e"


def fragment_layout(op: Op, registers: tuple[str | None, ...]) -> Layout:
    """Blocks of A or B as PTX holds them. The x bits number a line, and the k bits a word in it."""
    return Layout((*_BLOCK_LANES, *Wave.of(op).upper_lanes), registers, _HALF)


class Rows(Protocol):
    """Where some blocks are."""

    @property
    def pointer_type(self) -> str: ...

    @property
    def align(self) -> int: ...

    def address(
        self, op: Op, row: Layout, first: int, positions: Sequence[int], blocks: Sequence[int]
    ) -> Value:
        """Each lane's row: `first` plus what the lane's r bits say, in the block that `positions` select."""


@dataclass(frozen=True, eq=False)
class LaneRows:
    """Lane 8i + r has the address of row r of block i."""

    base: Value  # an i32 address in shared memory
    offset: int
    pointer_type: str = SHARED
    align: int = ROW_BYTES

    def address(
        self, op: Op, row: Layout, first: int, positions: Sequence[int], blocks: Sequence[int]
    ) -> Value:
        b, wave = op.b, Wave.of(op)
        weights = row.weights({"r0": 4, "r1": 8, "r2": 16, "warp": 128})
        source = wave.number(weights, positions, [4 * (8 * block + first) for block in blocks])
        base = wave.once(("row", self.base.ref, source.ref), lambda: wave.fetch(self.base, source))
        return b.offset(b.bitcast(base, SHARED), self.offset)


@dataclass(frozen=True, eq=False)
class StridedRows:
    """Rows a fixed distance apart. `corners` has each block's first row, and its offset within that row."""

    base: Value
    stride: Value  # in bytes, as wide as the pointer
    corners: Sequence[tuple[int, int]]
    align: int

    @property
    def pointer_type(self) -> str:
        return self.base.type

    def address(
        self, op: Op, row: Layout, first: int, positions: Sequence[int], blocks: Sequence[int]
    ) -> Value:
        wave = Wave.of(op)
        rows, offsets = zip(*(self.corners[block] for block in blocks), strict=True)
        number = wave.number(row.weights({"r0": 1, "r1": 2, "r2": 4}), positions, [first + r for r in rows])
        return strided(op, self.base, self.stride, number, wave.number((), positions, offsets))


def strided(op: Op, base: Value, stride: Value, row: Value, offset: Value) -> Value:
    b = op.b
    return b.offset(base, b.add(b.mul(b.resize(row, stride.bits), stride), b.resize(offset, stride.bits)))


@dataclass(frozen=True, eq=False)
class Load:
    rows: Rows
    transposed: bool
    mark: Mark
    epoch: Instruction  # memory stays as it is between loads of one epoch


Note = tuple[Load, int]  # a load, and one of its blocks


class Notes(dict[str, Note]):
    """By the name of the value that was loaded."""

    def __init__(self, function: FunctionContext) -> None:
        self._function = function

    def add(self, op: Op, rows: Rows, transposed: bool, words: Sequence[Value]) -> None:
        epoch = op.kernel.source.get(memory_epochs, op.function.block)[op.instruction]
        load = Load(rows, transposed, self._function.mark(), epoch)
        self.update({word.ref: (load, block) for block, word in enumerate(words)})


class _Access:
    """The addresses for a layout whose half, if it is transposed, is already the one that memory has."""

    def __init__(
        self, op: Op, layout: Layout, transposed: bool, blocks: dict[Place, tuple[Rows, int]]
    ) -> None:
        self._op = op
        self._blocks = blocks
        across, down = (
            (("x1", "x2"), (_HALF, "k0", "k1")) if transposed else (("k0", "k1"), ("x0", "x1", "x2"))
        )
        self._row_of = {bit: 1 << i for i, bit in enumerate(down)}
        self._byte_of = {bit: 4 << i for i, bit in enumerate(across)}
        names = {bit: f"r{i}" for i, bit in enumerate(down)} | {"warp": "warp"}
        self._row = Layout(tuple(names.get(bit or "") for bit in layout.lanes), ())
        self._selectors = frozenset().union(*blocks)
        self._chosen = tuple(bit for bit in layout.lanes if bit in self._selectors)
        self._positions = [layout.lanes.index(bit) for bit in self._chosen]
        self._lane_bytes = Wave.of(op).number(layout.weights(self._byte_of))
        self.together = tuple(bit for bit in across if bit in layout.registers)  # one access has them all

    def pointer(self, place: Place) -> Value:
        op = self._op
        sources = [self._blocks[place & self._selectors | chosen] for chosen in places(self._chosen)]
        first = sum(self._row_of.get(bit, 0) for bit in place)
        pointers = {}
        for rows, own in sources:
            if rows not in pointers:
                numbers = [block if other is rows else own for other, block in sources]
                pointers[rows] = rows.address(op, self._row, first, self._positions, numbers)
        row = Wave.of(op).choose(self._positions, [pointers[rows] for rows, _ in sources])
        return op.b.offset(row, op.b.resize(self._lane_bytes, row.bits))


def load_blocks(
    op: Op, blocks: Sequence[tuple[Rows, int]], registers: tuple[str, ...], transposed: bool, target: Layout
) -> list[Value]:
    """Blocks, numbered by the bits `registers`, in the layout `target`."""
    b, layout = op.b, target
    if transposed:
        layout = _without_copies(target.exchanged(_HALF, "x0"))
    access = _Access(op, layout, transposed, dict(zip(places(registers), blocks, strict=True)))
    parts = places(access.together)
    type = vector_of(len(parts), "i32") if len(parts) > 1 else "i32"
    align = min(4 * len(parts), *(rows.align for rows, _ in blocks))
    words: dict[Place, Value] = {}
    for place in places(layout.registers):
        if place.isdisjoint(access.together):
            loaded = b.unpack(b.load(type, access.pointer(place), align))
            words.update(zip([place | part for part in parts], loaded, strict=True))
    return rearrange(op, [words[place] for place in places(layout.registers)], layout, target)


def _without_copies(layout: Layout) -> Layout:
    """With lanes that would repeat others put to work: copying a word costs less than transposing it."""
    lanes, registers = list(layout.lanes), list(layout.registers)
    for position in range(5):
        if lanes[position] is None and registers:
            lanes[position] = registers.pop()
    return Layout(tuple(lanes), tuple(registers), layout.half)


def store_blocks(op: Op, rows: Rows, words: Sequence[Value], transposed: bool) -> None:
    registers = block_bits(len(words))
    source = fragment_layout(op, registers)
    layout = source.exchanged(_HALF, "x0") if transposed else source
    blocks = {place: (rows, block) for block, place in enumerate(places(registers))}
    access = _Access(op, layout, transposed, blocks)
    for place, word in zip(blocks, rearrange(op, words, source, layout), strict=True):
        op.b.store(word, access.pointer(place), 4)


def block_bits(count: int) -> tuple[str, ...]:
    """Names for the bits of a block's number along k."""
    return ("k2", "k3")[: count.bit_length() - 1]


def transpose_block(op: Op, word: Value) -> Value:
    source = fragment_layout(op, ())
    target = source.exchanged(_HALF, "x0").exchanged("k0", "x1").exchanged("k1", "x2")
    return rearrange(op, [word], source, target)[0]
