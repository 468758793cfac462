"""Warp-wide loads, stores and transposes of matrices."""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.ir import model
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.matrix import BLOCK, QUAD, Fragment, dimensions
from ptxlate.lower.addresses import pointer_to
from ptxlate.lower.builder import GENERIC, SHARED, Builder, Value, const, vector_of
from ptxlate.lower.matrix import rows
from ptxlate.lower.matrix.rows import ROW_BYTES, LaneRows, Notes, StridedRows
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op
from ptxlate.lower.rules.matrix import WARP_WIDE, read_fragment

refuse("ldmatrix.m16n16 ldmatrix.m8n16 stmatrix.m16n8", "only matrices of .b16 are translated")

_SHARED = "shared shared::cta"
_BLOCKS = ".sync.aligned.m8n8.count{.trans}{.space}.b16"
_COUNTS = "x1 x2 x4"


def _lane_rows(b: Builder, op: Op, address: Operand) -> LaneRows:
    """Constants stay apart from the base, so that accesses with one base exchange their addresses once."""

    def narrow(operand: Operand) -> Value:
        pointer = pointer_to(op, operand, op["space"])
        cast = b.cast("addrspacecast", pointer, SHARED) if pointer.type == GENERIC else pointer
        return b.bitcast(b.bitcast(cast, SHARED), "i32")

    if not isinstance(address, model.Address) or not isinstance(address.base, model.Register):
        return LaneRows(narrow(address), 0)
    base = model.Address(address.base, 0)
    key = "base", op.function.read(address.base).ref, op["space"]
    return LaneRows(Wave.of(op).once(key, lambda: narrow(base)), address.offset)


@rule(
    "ldmatrix" + _BLOCKS,
    "d:b32*count <- a:raw",
    WARP_WIDE | Trait.READS | Trait.ROWS,
    count=_COUNTS,
    space=_SHARED,
)
def ldmatrix(b: Builder, op: Op, address: Operand) -> list[Value]:
    count, source = int(op["count"][1:]), _lane_rows(b, op, address)
    registers = rows.block_bits(count)
    blocks = [(source, block) for block in range(count)]
    words = rows.load_blocks(op, blocks, registers, "trans" in op, rows.fragment_layout(op, registers))
    op.function.part(Notes).add(op, source, "trans" in op, words)
    return words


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


class _Matrix:
    """The memory behind a fragment of `wmma`. Its "rows" are the runs of neighbouring elements."""

    def __init__(self, op: Op, address: Operand, stride: Value | None) -> None:
        b, role = op.b, op["matrix"].replace("d", "c")
        self._op = op
        self.fragment = fragment = Fragment.of(role, op["element"], op["shape"], opaque=True)
        self.crosswise = (op["layout"] == "row") == (role == "b")  # a register's elements lie in several rows
        if self.crosswise and fragment.bits < 8:
            raise op.error(f"{op.opcode} has only the layout .{'col' if role == 'b' else 'row'}")
        m, n, k = dimensions(op["shape"])
        lines, along = {"a": (m, k), "b": (n, k), "c": (m, n)}[role]
        self.base = pointer_to(op, address, op["space"])
        width = self.base.bits
        elements = (
            b.resize(stride, width) if stride else const(f"i{width}", lines if self.crosswise else along)
        )
        self.stride = (
            b.mul(elements, fragment.bits // 8)
            if fragment.bits >= 8
            else b.lshr(elements, (8 // fragment.bits).bit_length() - 1)
        )
        self._per_lane = 2 if role == "c" else fragment.per_register  # neighbours along a line

    def _corners(self) -> list[tuple[int, int]]:
        """For each register, the line and the place along it of lane 0's first element."""
        fragment = self.fragment
        corners = {
            register: (BLOCK * line, QUAD * self._per_lane * step + index)
            for line in range(fragment.lines)
            for step in range(fragment.depth)
            for index, register in enumerate(fragment.block(line, step))
        }
        return [corners[register] for register in range(len(corners))]

    def accesses(self) -> Iterator[tuple[str, list[Value]]]:
        """For each register, the type and the addresses of its parts."""
        op, bits, wave = self._op, self.fragment.bits, Wave.of(self._op)
        step = self._per_lane
        line_weights, along_weights = (0, 0, 1, 2, 4), (step, 2 * step)
        down, across = (along_weights, line_weights) if self.crosswise else (line_weights, along_weights)
        byte = wave.number([weight * bits // 8 for weight in across])
        first = rows.strided(op, self.base, self.stride, wave.number(down), byte)

        def address(row: int, column: int) -> Value:
            return rows.strided(op, first, self.stride, const("i32", row), const("i32", column * bits // 8))

        for line, along in self._corners():
            if self.crosswise:
                yield f"i{bits}", [address(along + i, line) for i in range(self.fragment.per_register)]
            else:
                yield f"i{max(32, bits)}", [address(line, along)]

    def blocks(self) -> StridedRows | None:
        """A or B as rows of 16 bytes, as `ldmatrix` would find them."""
        fragment = self.fragment
        if fragment.role == "c" or fragment.bits > 32 or (self.crosswise and fragment.bits != 16):
            return None
        corners = [corner[::-1] if self.crosswise else corner for corner in self._corners()]
        starts = [(row, column * fragment.bits // 8) for row, column in corners]
        return StridedRows(self.base, self.stride, starts, min(ROW_BYTES, 4 * fragment.count))


def wmma_load(b: Builder, op: Op, address: Operand, stride: Value | None) -> None:
    matrix = _Matrix(op, address, stride)
    words = [
        b.as_integer(b.pack([b.load(type, pointer, int(type[1:]) // 8) for pointer in pointers]))
        for type, pointers in matrix.accesses()
    ]
    if blocks := matrix.blocks():
        op.function.part(Notes).add(op, blocks, matrix.crosswise, words)
    fragment = matrix.fragment
    op.write_vector(op.operands[0], fragment.register_type, words * (fragment.count // len(words)))


def wmma_store(b: Builder, op: Op, address: Operand, source: Operand, stride: Value | None) -> None:
    matrix = _Matrix(op, address, stride)
    words = read_fragment(op, source, matrix.fragment)
    op.function.warp.synchronise()
    for word, (type, pointers) in zip(words, matrix.accesses(), strict=True):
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
