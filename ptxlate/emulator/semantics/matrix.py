"""WMMA and MFMA, dense and sparse. They read and write every lane, whatever EXEC holds."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import V0, Broadcast
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics import modifiers
from ptxlate.emulator.semantics.inexact import truncating_dot
from ptxlate.emulator.semantics.layouts import accumulator_layout, input_layout, places
from ptxlate.emulator.semantics.loads import words_reader
from ptxlate.emulator.semantics.minifloats import minifloat
from ptxlate.emulator.semantics.operands import Action, Operands, Reader, half_writer
from ptxlate.emulator.semantics.registry import Binder, binds_family
from ptxlate.emulator.semantics.rounding import to_bfloat16, wide
from ptxlate.emulator.semantics.vector import saturate
from ptxlate.emulator.waves import Waves

_NAME = re.compile(
    r"v_(?:wmma|swmmac|mfma|smfmac)_(\w+?)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([a-z]+8)|_1k)?"
)
_XF32_BITS = np.uint32(0xFFFFE000)


@dataclass(frozen=True)
class Shape:
    result: str
    left: str
    right: str
    m: int
    k: int
    blocks: int  # independent products
    sparse: bool  # A holds two of each four elements, and the result is added to its registers


def _width(type: str) -> int:
    return int(type.lstrip("bfipux"))


def shape_of(name: str) -> Shape | None:
    found = _NAME.fullmatch(name)
    if not found:
        return None
    result, m, k, left = found[1], int(found[2]), int(found[3]), found[4]
    # An MFMA too small to give every lane a full operand does several products instead.
    in_lane = {32: 1, 64: 1, 8: 4, 16: 2 if name.endswith("bf16") and not name.endswith("_bf16") else 4}
    blocks = max(1, 64 * in_lane[_width(left)] // (m * k)) if name.startswith("v_mfma") else 1
    return Shape(result, left, found[5] or left, m, k, blocks, name.startswith("v_s"))


@binds_family
def _matrix_products(name: str) -> Binder | None:
    shape = shape_of(name)
    if shape is None:
        return None
    return partial(_bind, shape=shape)


def _values(operands: Operands, data: Array, type: str, signed: bool) -> Array:
    """Registers' bytes as f64 numbers, which hold any sum of integer products here exactly too."""
    if type in ("fp8", "bf8"):
        return wide(minifloat(operands.gpu.fp8, type).values)[data.view(np.uint8)]
    if type == "iu4":
        pairs = data.view(np.int8 if signed else np.uint8)
        return wide(np.stack((pairs << 4 >> 4, pairs >> 4), -1).reshape(*data.shape[:2], -1))
    if type == "bf16":
        return wide((data.view(np.uint16).astype(np.uint32) << 16).view(np.float32))
    if type == "xf32":
        return wide((data.view(np.uint32) & _XF32_BITS).view(np.float32))
    return wide(data.view(f"{'f' if type[0] == 'f' else 'i' if signed else 'u'}{_width(type) // 8}"))


def _source_lanes(broadcast: Broadcast, n: int, shape: Shape) -> Array | None:
    """The lane from which MFMA takes each lane's part of A or B, or None for its own."""
    size, block, pattern = broadcast
    lane = np.arange(64)
    if shape.sparse or not (pattern if n else size):
        return None
    if n == 1:
        others = (lane % 32, lane % 32 + 32, (lane + 16) % 64, *(lane % 16 + 16 * row for row in range(4)))
        return others[pattern - 1]
    if 1 << size > shape.blocks or block >> size:
        raise Fault(f"a product of {shape.blocks} blocks cannot broadcast block {block} of {1 << size}")
    return lane % (64 >> size) + (64 >> size) * block


def _spreader(operands: Operands, held: int) -> Callable[[Waves, Array], Array]:
    """Puts each pair of a lane's `held` elements where its two indices say, among four."""
    i = operands.instruction
    chosen = (0 if i.broadcast.size & 3 else i.broadcast.block) if operands.gpu.family.cdna else i.opsel & 1
    shifts = (np.arange(held, dtype=np.uint32) + chosen * held) * 2 % 32
    (register,) = operands.unnamed().registers(i.sources[2], 1)

    def spread(w: Waves, values: Array) -> Array:
        indices = (w.v[register][..., None] >> shifts & 3).astype(np.intp)
        pairs, positions = (array.reshape(*w.shape, -1, 2) for array in (values, indices))
        wrong = ((positions[..., 0] >= positions[..., 1]) & pairs.any(-1)).any(-1)
        if wrong.any():
            raise Fault("the first of two sparse indices must be the smaller", int(wrong.argmax()))
        dense = np.zeros((*pairs.shape[:-1], 4))
        np.put_along_axis(dense, positions, pairs, -1)
        return dense

    return spread


def _input(operands: Operands, family: str, n: int, type: str, shape: Shape) -> Reader:
    """A, or the transpose of B, as (waves, blocks, m, k)."""
    i = operands.instruction
    layout = input_layout(family, shape.m, shape.k, shape.blocks, _width(type))
    held = layout.elements // 2 if shape.sparse and n == 0 else layout.elements
    read = words_reader(operands.registers(i.sources[n], held * _width(type) // 32))
    spread = _spreader(operands, held) if held < layout.elements else None
    where = places(layout, "bik")
    if (lanes := _source_lanes(i.broadcast, n, shape)) is not None:
        where = lanes[where // held] * held + where % held
    low, high = bool(i.neg >> n & 1), bool((i.neg if type == "f64" else i.neg_hi) >> n & 1)
    signs = np.resize([1 - 2 * low, 1 - 2 * high], held) if type[0] != "i" and (low or high) else 1
    copied = "-" in layout.lane

    def matrix(w: Waves) -> Array:
        data = read(w)
        if copied:
            _check_copies(data, "AB"[n], len(where[0]))
            data = data[:, : shape.m]
        values = _values(operands, data, type, signed=type == "i8" or low) * signs
        return (spread(w, values) if spread else values).reshape(w.count, -1).take(where, 1)

    return matrix


def _check_copies(data: Array, name: str, rows: int) -> None:
    words = data.view(np.uint32)
    differs = (words[:, :rows] != words[:, rows:]).any(-1)
    if differs.any():
        wave, lane = divmod(int(differs.argmax()), rows)
        cause = f"lanes {rows} and up must hold a copy of matrix {name}, and this lane's differs"
        raise Fault(cause, (2 * wave + 1) * rows + lane)


def _accumulator(operands: Operands, type: str, registers: int, spaced: bool) -> Reader:
    """C, as (waves, lanes, elements). With `spaced`, each 16-bit element has a register to itself."""
    i = operands.instruction
    if i.sources[2] < V0:
        constant = modifiers.source(operands.changed(opsel=0, neg=0), 2, type)
        return lambda w: wide(constant(w))[..., None]
    read = words_reader(operands.registers(i.sources[2], registers))
    chosen = slice(i.opsel >> 2 & 1, None, 2) if spaced else slice(None)
    return lambda w: _values(operands, read(w), type, signed=True)[..., chosen]


def _rounded(total: Array, type: str, clamp: bool, saturates: bool) -> Array:
    """WMMA has a clamp bit for integers. MFMA has none, and saturates if the MODE register says so."""
    if type == "i32":
        clamp |= saturates
        return saturate(total, np.iinfo(np.int32)) if clamp else total.astype(np.int64).astype(np.int32)
    if type == "f32" and saturates:
        largest = float(np.finfo(np.float32).max)
        total = np.where(np.isfinite(total), np.clip(total, -largest, largest), total)
    return to_bfloat16(total.astype(np.float32)) if type == "bf16" else total.astype(modifiers.dtype_of(type))


def _bind(operands: Operands, shape: Shape) -> Action:
    i, family, width = operands.instruction, operands.gpu.matrix_layouts, _width(shape.result)
    if family is None:
        raise Fault("the emulator does not have WMMA on waves of 64 lanes")
    layout = accumulator_layout(family, shape.m, shape.blocks, width)
    spaced = family == "rdna3" and width == 16
    registers = operands.registers(
        i.destination, layout.elements * (32 if spaced else width) // 32, written=True
    )
    left, right = (
        _input(operands, family, n, type, shape) for n, type in enumerate((shape.left, shape.right))
    )
    if shape.sparse:
        operands.registers(i.sources[2], 1)
        operands = operands.changed(sources=(i.destination,) * 3).unnamed()
    addend = _accumulator(operands, shape.result, len(registers), spaced)
    in_register_order = np.argsort(places(layout, "bij"), axis=None)
    _, rows, columns = np.unravel_index(in_register_order, places(layout, "bij").shape)
    truncates = operands.gpu.dot2_truncates and operands.context.seed is not None and shape.result != "i32"
    half_writers = [half_writer(number, bool(i.opsel & 4), True) for number in registers]

    def at_once(w: Waves, total: Array) -> Array:
        product = (left(w) @ right(w).swapaxes(-1, -2)).reshape(w.count, -1)
        return product.take(in_register_order, 1).reshape(*w.shape, -1) + total

    def by_pairs(w: Waves, total: Array) -> Array:
        a, b = (
            m[:, 0, at].reshape(*w.shape, -1, shape.k) for m, at in ((left(w), rows), (right(w), columns))
        )
        for k in range(0, shape.k, 2):
            factors = a[..., k], b[..., k], a[..., k + 1], b[..., k + 1]
            total = truncating_dot(*factors, total, shape.left, shape.result)
        return total

    def run(w: Waves) -> None:
        c = np.abs(addend(w)) if i.neg_hi & 4 else addend(w)
        total = (by_pairs if truncates else at_once)(w, -c if i.neg & 4 else c)
        result = _rounded(total, shape.result, i.clamp, family == "cdna" and w.modes[0].saturate_halves)
        if spaced:
            for n, write in enumerate(half_writers):
                write(w, result[..., n].view(np.uint16), None)
        else:
            w.v.update(zip(registers, np.moveaxis(result.view(np.uint32), -1, 0).copy(), strict=True))

    return run
