"""Warp-wide loads, stores and transposes of matrices."""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.matrix import stored_as
from ptxlate.lower.addresses import pointer_to
from ptxlate.lower.builder import GENERIC, SHARED, Builder, Value, i32, vector_of
from ptxlate.lower.matrix import rows
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op
from ptxlate.lower.rules.matrix import WARP_WIDE, read_fragment

refuse("ldmatrix.m16n16 ldmatrix.m8n16 stmatrix.m16n8", "only matrices of .b16 are translated")

_SHARED = "shared shared::cta"
_BLOCKS = ".sync.aligned.m8n8.count{.trans}{.space}.b16"
_COUNTS = "x1 x2 x4"


def _lane_rows(b: Builder, op: Op, address: Operand) -> Value:
    pointer = pointer_to(op, address, op["space"])
    cast = b.cast("addrspacecast", pointer, SHARED) if pointer.type == GENERIC else pointer
    return b.bitcast(b.bitcast(cast, SHARED), "i32")


@rule(
    "ldmatrix" + _BLOCKS,
    "d:b32*count <- a:raw",
    WARP_WIDE | Trait.READS | Trait.ROWS,
    count=_COUNTS,
    space=_SHARED,
)
def ldmatrix(b: Builder, op: Op, address: Operand) -> list[Value]:
    return rows.load_blocks(op, _lane_rows(b, op, address), int(op["count"][1:]), "trans" in op)


@rule(
    "stmatrix" + _BLOCKS,
    "a:raw, b:b32*count",
    WARP_WIDE | Trait.WRITES | Trait.ROWS,
    count=_COUNTS,
    space=_SHARED,
)
def stmatrix(b: Builder, op: Op, address: Operand, words: list[Value]) -> None:
    op.function.warp.synchronise()
    rows.store_blocks(op, _lane_rows(b, op, address), words, "trans" in op)
    op.function.warp.synchronise()


@rule("movmatrix.sync.aligned.m8n8.trans.b16", "d:b32 <- a:b32", WARP_WIDE)
def movmatrix(b: Builder, op: Op, word: Value) -> Value:
    return rows.transpose_block(op, word)


def _accesses(op: Op, address: Operand, stride: Value | None) -> Iterator[tuple[str, list[Value]]]:
    """For each register of a fragment of `wmma`, the type and the addresses of its parts."""
    b, wave, stored = op.b, Wave.of(op), stored_as(op.form)
    fragment, bits = stored.fragment, stored.fragment.bits
    if stored.crosswise and bits < 8:
        raise op.error(f"{op.opcode} has only the layout .{'col' if fragment.role == 'b' else 'row'}")
    base = pointer_to(op, address, op["space"])
    elements = b.resize(stride or i32(stored.stride), base.bits)
    row_bytes = b.mul(elements, bits // 8) if bits >= 8 else b.lshr(elements, (8 // bits).bit_length() - 1)

    def strided(start: Value, row: Value, byte: Value) -> Value:
        return b.offset(start, b.add(b.mul(b.resize(row, base.bits), row_bytes), b.resize(byte, base.bits)))

    line_weights, along_weights = (0, 0, 1, 2, 4), (stored.per_lane, 2 * stored.per_lane)
    down, across = (along_weights, line_weights) if stored.crosswise else (line_weights, along_weights)
    first = strided(base, wave.number(down), wave.number([weight * bits // 8 for weight in across]))
    parts = fragment.per_register if stored.crosswise else 1
    for row, column in stored.corners:
        pointers = [strided(first, i32(row + part), i32(column * bits // 8)) for part in range(parts)]
        yield f"i{max(32, bits) // parts}", pointers


def wmma_load(b: Builder, op: Op, address: Operand, stride: Value | None) -> None:
    words = [
        b.as_integer(b.pack([b.load(type, pointer, int(type[1:]) // 8) for pointer in pointers]))
        for type, pointers in _accesses(op, address, stride)
    ]
    fragment = stored_as(op.form).fragment
    op.write_vector(op.operands[0], fragment.register_type, words * (fragment.count // len(words)))


def wmma_store(b: Builder, op: Op, address: Operand, source: Operand, stride: Value | None) -> None:
    words = read_fragment(op, source, stored_as(op.form).fragment)
    op.function.warp.synchronise()
    for word, (type, pointers) in zip(words, _accesses(op, address, stride), strict=True):
        parts = b.unpack(b.bitcast(word, vector_of(len(pointers), type))) if len(pointers) > 1 else [word]
        for part, pointer in zip(parts, pointers, strict=True):
            b.store(part, pointer, part.bits // 8)
    op.function.warp.synchronise()


# The shapes, the types of A and B, and those of C and D.
_FRAGMENTS = (
    ("m16n16k16 m8n32k16 m32n8k16", "f16 bf16 s8 u8", "f16 f32 s32"),
    ("m16n16k8", "tf32", "f32"),
    ("m8n8k4", "f64", "f64"),
    ("m8n8k32", "s4 u4", "s32"),
    ("m8n8k128", "b1", "s32"),
)
_ACCESS = ".matrix.sync{.aligned}.layout.shape{.space}.element"
_LOAD = f"wmma.load{_ACCESS}", "d:raw <- p:raw, stride:u32?", WARP_WIDE | Trait.READS
_STORE = f"wmma.store{_ACCESS}", "p:raw, d:raw, stride:u32?", WARP_WIDE | Trait.WRITES

for _shapes, _factors, _sums in _FRAGMENTS:
    _slots = {"layout": "row col", "shape": _shapes, "space": f"global {_SHARED}"}
    rule(*_LOAD, matrix="a b", element=_factors, **_slots)(wmma_load)
    rule(*_LOAD, matrix="c", element=_sums, **_slots)(wmma_load)
    rule(*_STORE, matrix="d", element=_sums, **_slots)(wmma_store)
