"""Blocks in shared memory, as eight rows of 16 bytes whose addresses the lanes give, in PTX's layout."""

from __future__ import annotations

from collections.abc import Sequence

from ptxlate.isa.matrix import BLOCK
from ptxlate.lower.builder import SHARED, Value
from ptxlate.lower.matrix.layout import rearrange
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op
from ptxlate.plan.fragments import WARP, Arrangement, member_bits, upper_lanes

_HALF = "e"


def _arrangements(op: Op, count: int, transposed: bool) -> tuple[Arrangement, Arrangement]:
    """Of PTX's registers, and of words in memory. The x bits number a line, and the k bits a word in it."""
    lanes = ("k0", "k1", "x0", "x1", "x2", *upper_lanes(op.kernel.source.layout))
    plain = Arrangement(lanes, member_bits(count), _HALF)
    return plain, plain.exchanged(_HALF, "x0") if transposed else plain


def _pointers(op: Op, rows: Value, count: int, transposed: bool) -> list[Value]:
    """To this lane's word of each block. Lane 8i + r has the i32 address of row r of block i."""
    b, wave, words = op.b, Wave.of(op), _arrangements(op, count, transposed)[1]
    across, down = (("x1", "x2"), (_HALF, "k0", "k1")) if transposed else (("k0", "k1"), ("x0", "x1", "x2"))
    row_weights = words.weights({bit: 4 << i for i, bit in enumerate(down)} | {WARP: 128})
    byte = wave.number(words.weights({bit: 4 << i for i, bit in enumerate(across)}))
    lanes = (wave.number(row_weights, (), [4 * BLOCK * block]) for block in range(count))
    return [b.offset(b.bitcast(wave.fetch(rows, lane), SHARED), byte) for lane in lanes]


def load_blocks(op: Op, rows: Value, count: int, transposed: bool) -> list[Value]:
    plain, stored = _arrangements(op, count, transposed)
    words = [op.b.load("i32", pointer, 4) for pointer in _pointers(op, rows, count, transposed)]
    return rearrange(op, words, stored, plain)


def store_blocks(op: Op, rows: Value, words: Sequence[Value], transposed: bool) -> None:
    moved = rearrange(op, words, *_arrangements(op, len(words), transposed))
    for word, pointer in zip(moved, _pointers(op, rows, len(words), transposed), strict=True):
        op.b.store(word, pointer, 4)


def transpose_block(op: Op, word: Value) -> Value:
    plain, halves_swapped = _arrangements(op, 1, transposed=True)
    return rearrange(op, [word], plain, halves_swapped.exchanged("k0", "x1").exchanged("k1", "x2"))[0]
