"""Instructions that do several things at once: packed pairs, dot products, mixed precision, dual issue."""

from __future__ import annotations

import re
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array, join_words
from ptxlate.emulator.encoding.instruction import LAST_INTEGER, LITERAL, V0, ZERO
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics import modifiers, rounding
from ptxlate.emulator.semantics.inexact import truncating_dot
from ptxlate.emulator.semantics.integer import bytes_of, pack_halves
from ptxlate.emulator.semantics.minifloats import minifloat
from ptxlate.emulator.semantics.names import canonical
from ptxlate.emulator.semantics.operands import WORD, Action, Operands, Reader, Writer
from ptxlate.emulator.semantics.registry import Binder, binds, binds_family
from ptxlate.emulator.semantics.rounding import flush, wide
from ptxlate.emulator.semantics.vector import (
    OPERATIONS,
    Denormals,
    Operation,
    assemble,
    bind_operation,
    evaluator,
    operation,
    result_writer,
    saturate,
    source,
)
from ptxlate.emulator.waves import Waves

_DOT = re.compile(r"v_dot(\d)_([iu])32_(i|u|iu)(\d+)")
_FLOAT_DOT = re.compile(r"v_dot2_(f32|f16|bf16)_(f16|bf16)")
_MINIFLOAT_DOT = re.compile(r"v_dot4_f32_(fp8|bf8)_(fp8|bf8)")


def _halves(operands: Operands) -> tuple[Operands, Operands]:
    """The operands as the lower and as the upper half of the operation see them."""
    i = operands.instruction
    if i.encoding == "VOP3P":
        return operands, operands.changed(opsel=i.opsel_hi, neg=i.neg_hi).unnamed()
    # Other encodings have no selectors. They take both halves as they lie, and an inline constant twice.
    upper = sum(1 << n for n, number in enumerate(i.sources) if not ZERO <= number < LITERAL)
    lower = operands.changed(encoding="VOP3P", opsel=0)
    return lower, lower.changed(opsel=upper).unnamed()


@binds_family
def _packed(name: str) -> Binder | None:
    found = OPERATIONS.get(canonical(name.replace("v_pk_", "v_"))) if name.startswith("v_pk_") else None
    if found is None:
        return None
    return partial(_bind_word_pairs if name.endswith("32") else _bind_half_pairs, operation=found)


def _bind_half_pairs(operands: Operands, operation: Operation) -> Action:
    write = modifiers.destination(operands, "u32")
    low, high = (evaluator(half, operation) for half in _halves(operands))
    return assemble(operands, lambda w: pack_halves(low(w), high(w)), write)


def _word_of_pair(operands: Operands, n: int, type: str, denormals: Denormals) -> Reader:
    """The word of a 64-bit source that the selector picks. A constant fills only the lower."""
    i = operands.instruction
    number, upper = i.sources[n], i.opsel >> n & 1
    constant = operands.constant(number, type)
    if constant is None:
        (operands.registers if number >= V0 else operands.scalar_registers)(number, 2)
        chosen = operands.changed(sources=(number + upper,) * 3)
    else:
        extension = WORD if ZERO <= number <= LAST_INTEGER and constant >> 31 else 0
        chosen = operands.changed(sources=(LITERAL,) * 3, literal=extension if upper else constant)
    return source(chosen.unnamed(), n, type, denormals)


def _bind_word_pairs(operands: Operands, operation: Operation) -> Action:
    write = operands.register_writer(operands.instruction.destination, "u64")
    if operation is OPERATIONS["v_mov_b32"]:
        low, high = (_word_of_pair(operands, n, "b32", "keep") for n in (0, 1))
    else:
        low, high = (
            evaluator(
                half, operation, [_word_of_pair(half, n, t, "mode") for n, t in enumerate(operation.sources)]
            )
            for half in _halves(operands)
        )
    return lambda w: write(w, join_words(w.spread(low(w).view(np.uint32)), high(w).view(np.uint32)), w.active)


@binds("v_fma_mix_f32", "v_fma_mixlo_f16", "v_fma_mixhi_f16")
def _mixed_fma(operands: Operands) -> Action:
    i = operands.instruction
    mixed = operands.changed(abs=i.neg_hi)

    def widened(n: int) -> Reader:
        if not i.opsel_hi >> n & 1:
            return source(mixed, n, "f32", "mode")
        half = source(mixed, n, "f16", "mode")
        return lambda w: half(w).astype(np.float32)

    write = modifiers.destination(operands.changed(opsel=8 * ("mixhi" in i.mnemonic)), i.mnemonic[-3:])
    evaluate = evaluator(operands, OPERATIONS["v_fma_f32"], [widened(n) for n in range(3)])
    if i.mnemonic.endswith("f16"):
        evaluate = evaluator(operands, OPERATIONS["v_cvt_f16_f32"], [evaluate])
    return assemble(operands, evaluate, write)


@binds_family
def _dot_products(name: str) -> Binder | None:
    if found := _DOT.fullmatch(name):
        return partial(_bind_integer_dot, result=f"{found[2]}32", kind=found[3], width=int(found[4]))
    if found := _MINIFLOAT_DOT.fullmatch(name):
        return partial(_bind_minifloat_dot, formats=found.groups())
    return (
        (lambda operands: assemble(operands, *_float_dot(operands))) if _FLOAT_DOT.fullmatch(name) else None
    )


def _elements(word: Array, width: int, signed: bool) -> Array:
    """Along a new last axis."""
    if width >= 8:
        return bytes_of(word).view(f"{'i' if signed else 'u'}{width // 8}")
    topmost = word[..., None] << np.arange(28, -1, -4, dtype=np.uint32)
    return (topmost.view(np.int32) if signed else topmost) >> 28


def _bind_integer_dot(operands: Operands, result: str, kind: str, width: int) -> Action:
    i = operands.instruction
    signs = [bool(i.neg >> n & 1) if kind == "iu" else kind == "i" for n in (0, 1)]
    dtype = modifiers.dtype_of(result)
    exact = np.int64 if i.clamp or width == 16 else np.int32

    def dot(a: Array, b: Array, c: Array) -> Array:
        products = _elements(a, width, signs[0]).astype(exact) * _elements(b, width, signs[1]).astype(exact)
        total = sum((products[..., n] for n in range(32 // width)), c.astype(exact))
        return saturate(total, np.iinfo(dtype)) if i.clamp else total.astype(dtype)

    return bind_operation(operands.changed(clamp=False), operation(f"{result} = u32 u32 {result}", dot))


def _bind_minifloat_dot(operands: Operands, formats: tuple[str, ...]) -> Action:
    left, right = (wide(minifloat(operands.gpu.fp8, name).values) for name in formats)

    def dot(a: Array, b: Array, c: Array) -> Array:
        return ((left[bytes_of(a)] * right[bytes_of(b)]).sum(-1) + c).astype(np.float32)

    changed = operands.changed(abs=operands.instruction.neg_hi)
    return bind_operation(changed, operation("f32 = u32 u32 f32", dot, denormals="keep"))


def _float_dot(operands: Operands) -> tuple[Reader, Writer]:
    operands = operands.changed(clamp=False)  # ignored, and AMD's own device library sets it
    result, element = canonical(operands.instruction.mnemonic).split("_")[2:]
    denormals: Denormals = "flush" if operands.gpu.dot2_flushes or result == "bf16" else "keep"

    truncates = operands.gpu.dot2_truncates and operands.context.seed is not None

    def dot(a0: Array, b0: Array, a1: Array, b1: Array, c: Array) -> Array:
        if truncates:
            total = truncating_dot(wide(a0), wide(b0), wide(a1), wide(b1), wide(c), element, result)
            return (
                rounding.to_bfloat16(total.astype(np.float32)) if result == "bf16" else total.astype(c.dtype)
            )
        total = wide(a0) * b0 + wide(a1) * b1 + c
        if result == "bf16":
            return rounding.to_bfloat16(flush(total.astype(np.float32)))
        return total.astype(c.dtype)

    write = modifiers.destination(operands, result)
    readers = [source(half, n, element, denormals) for half in _halves(operands) for n in (0, 1)]
    readers.append(source(operands, 2, result, denormals))
    return evaluator(operands, Operation(result, (), dot, denormals=denormals), readers), write


def _half_of_dual(operands: Operands) -> tuple[Reader, Writer]:
    name = canonical(operands.instruction.mnemonic)
    if _FLOAT_DOT.fullmatch(name):
        return _float_dot(operands)
    if name not in OPERATIONS:
        raise Fault(f"the emulator does not know {operands.instruction.mnemonic}")
    write = result_writer(operands, OPERATIONS[name])
    return evaluator(operands, OPERATIONS[name]), write


def bind_dual(operands: Operands) -> Action:
    """Both halves read before either writes."""
    partner = operands.instruction.partner
    assert partner
    first, write_first = _half_of_dual(operands)
    other = Operands(partner, operands.context, [], operands.usage)
    second, write_second = _half_of_dual(other)
    operands.names[:] = [f"{operands.listed()} :: {partner.mnemonic} {other.listed()}"]

    def run(w: Waves) -> None:
        x, y = first(w), second(w)
        write_first(w, x, w.active)
        write_second(w, y, w.active)

    return run
