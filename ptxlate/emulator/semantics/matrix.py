"""WMMA and MFMA. They read and write every lane, whatever EXEC holds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import V0
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics import modifiers
from ptxlate.emulator.semantics.layouts import accumulator_layout, input_layout, places
from ptxlate.emulator.semantics.loads import words_reader
from ptxlate.emulator.semantics.minifloats import minifloat
from ptxlate.emulator.semantics.operands import Action, Operands, Reader, half_writer
from ptxlate.emulator.semantics.registry import Binder, binds_family
from ptxlate.emulator.semantics.rounding import to_bfloat16, wide
from ptxlate.emulator.semantics.vector import saturate
from ptxlate.emulator.waves import Waves

_NAME = re.compile(r"v_(?:wmma|mfma)_(\w+?)_(\d+)x\d+x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([a-z]+8)|_1k)?")
_XF32_BITS = np.uint32(0xFFFFE000)


@dataclass(frozen=True)
class Shape:
    result: str
    left: str
    right: str
    m: int
    k: int
    blocks: int  # independent products


def _width(type: str) -> int:
    return int(type.lstrip("bfipux"))


def shape_of(name: str) -> Shape | None:
    found = _NAME.fullmatch(name)
    if not found:
        return None
    result, m, k, left = found[1], int(found[2]), int(found[3]), found[4]
    # An MFMA too small to give every lane a full operand does several products instead.
    in_lane = {32: 1, 64: 1, 8: 4, 16: 2 if name.endswith("bf16") and not name.endswith("_bf16") else 4}
    blocks = max(1, 64 * in_lane[_width(left)] // (m * k)) if "mfma" in name else 1
    return Shape(result, left, found[5] or left, m, k, blocks)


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


def _input(operands: Operands, n: int, type: str, shape: Shape) -> Reader:
    """A, or the transpose of B, as (waves, blocks, m, k)."""
    i = operands.instruction
    layout = input_layout(operands.gpu.matrix_layouts, shape.m, shape.k, shape.blocks, _width(type))
    read = words_reader(operands.registers(i.sources[n], layout.elements * _width(type) // 32))
    where = places(layout, "bik")
    low, high = bool(i.neg >> n & 1), bool((i.neg if type == "f64" else i.neg_hi) >> n & 1)
    signs = np.resize([1 - 2 * low, 1 - 2 * high], layout.elements) if type[0] != "i" and (low or high) else 1
    copied = "-" in layout.lane

    def matrix(w: Waves) -> Array:
        data = read(w)
        if copied:
            _check_copies(data, "AB"[n], len(where[0]))
            data = data[:, : shape.m]
        values = _values(operands, data, type, signed=type == "i8" or low) * signs
        return values.reshape(w.count, -1).take(where, 1)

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


def _rounded(total: Array, type: str, clamp: bool) -> Array:
    if type == "i32":
        return saturate(total, np.iinfo(np.int32)) if clamp else total.astype(np.int64).astype(np.int32)
    return to_bfloat16(total.astype(np.float32)) if type == "bf16" else total.astype(modifiers.dtype_of(type))


def _bind(operands: Operands, shape: Shape) -> Action:
    i, family, width = operands.instruction, operands.gpu.matrix_layouts, _width(shape.result)
    if i.swizzles_matrix:
        raise Fault("the emulator does not have MFMA's broadcast controls")
    layout = accumulator_layout(family, shape.m, shape.blocks, width)
    spaced = family == "rdna3" and width == 16
    registers = operands.registers(i.destination, layout.elements * (32 if spaced else width) // 32)
    left, right = _input(operands, 0, shape.left, shape), _input(operands, 1, shape.right, shape)
    addend = _accumulator(operands, shape.result, len(registers), spaced)
    in_register_order = np.argsort(places(layout, "bij"), axis=None)
    half_writers = [half_writer(number, bool(i.opsel & 4), True) for number in registers]

    def run(w: Waves) -> None:
        product = (left(w) @ right(w).swapaxes(-1, -2)).reshape(w.count, -1)
        c = np.abs(addend(w)) if i.neg_hi & 4 else addend(w)
        total = product.take(in_register_order, 1).reshape(*w.shape, -1) + (-c if i.neg & 4 else c)
        result = _rounded(total, shape.result, i.clamp)
        if spaced:
            for n, write in enumerate(half_writers):
                write(w, result[..., n].view(np.uint16), None)
        else:
            w.v.update(zip(registers, np.moveaxis(result.view(np.uint32), -1, 0).copy(), strict=True))

    return run
