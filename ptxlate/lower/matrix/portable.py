"""Products without matrix cores: each lane fetches the rows and columns of its own results.

A product is a function of its own, so that a kernel with hundreds of them stays quick to compile.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from ptxlate.isa.matrix import QUAD, Shape
from ptxlate.lower.builder import Builder, Value, i32, vector_of
from ptxlate.lower.dot import dot4
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.matrix import elements
from ptxlate.lower.op import Op
from ptxlate.lower.warps.warp import Warp
from ptxlate.plan.matrix_cores import SMALL_FLOATS

_MOST_INLINED = 16  # products of one form in a kernel


def _floats(b: Builder, word: Value, element: str) -> list[Value]:
    """A register's elements as f32 or f64."""
    if element in SMALL_FLOATS:
        return [x for pair in elements.widen(b, word, element) for x in _floats(b, pair, "f16")]
    if element == "f16":
        return [b.cast("fpext", half, "float") for half in b.unpack(b.bitcast(word, "<2 x half>"))]
    if element == "bf16":
        return [b.bitcast(bits, "float") for bits in (b.shl(word, 16), b.and_(word, 0xFFFF0000))]
    if element == "tf32":
        word = elements.truncate_tf32(b, word)
    return [b.bitcast(word, "double" if element == "f64" else "float")]


def _registers(b: Builder, sums: Sequence[Value], element: str) -> list[Value]:
    if element != "f16":
        return [b.as_integer(value) for value in sums]
    halves = [b.cast("fptrunc", value, "half") for value in sums]
    return [b.as_integer(b.pack(halves[i : i + 2])) for i in range(0, len(halves), 2)]


def _nibbles(b: Builder, word: Value) -> list[Value]:
    """Eight nibbles as two words of bytes, each 16 times as large."""
    return [b.and_(part, 0xF0F0F0F0) for part in (b.shl(word, 4), word)]


class _Product:
    def __init__(self, b: Builder, op: Op, shape: Shape) -> None:
        self._b, self._op, self._shape = b, op, shape
        self._warp = Warp(b, op.kernel.source)
        self._is_integer = shape.d.element == "s32"

    def _line(self, words: Sequence[Value], element: str, first_lane: Value) -> list[Value]:
        """A whole row of A or column of B, in the pieces that `_step` takes."""
        b = self._b
        lanes = [b.or_(first_lane, t) for t in range(QUAD)]
        line = [self._warp.shuffle(word, lane) for word in words for lane in lanes]
        if element in ("s4", "u4"):
            return [part for word in line for part in _nibbles(b, word)]
        return line if self._is_integer else [x for word in line for x in _floats(b, word, element)]

    def _step(self, x: Value, y: Value, total: Value) -> Value:
        b, op, shape = self._b, self._op, self._shape
        if not self._is_integer:
            return Floats.of(op).compute(op, partial(b.intrinsic, "fma", total.type), x, y, total)
        if shape.a.element == "b1":
            return b.add(b.intrinsic("ctpop", "i32", b.binary(op["logic"], x, y)), total)
        return dot4(b, op, x, shape.a.element[0] == "s", y, shape.b.element[0] == "s", total)

    def _sum(self, row: Sequence[Value], column: Sequence[Value], start: Value) -> Value:
        b, shape = self._b, self._shape
        total = i32(0) if self._is_integer else start
        for x, y in zip(row, column, strict=True):
            total = self._step(x, y, total)
        if not self._is_integer:
            return total
        if shape.a.bits == 4:
            total = b.ashr(total, 8)
        return b.intrinsic("sadd.sat", "i32", total, start) if shape.saturates else b.add(total, start)

    def compute(self, a: Sequence[Value], bs: Sequence[Value], c: Sequence[Value]) -> list[Value]:
        b, shape, lane = self._b, self._shape, self._warp.lane()
        steps = range(shape.a.depth)
        own_row, own_columns = b.and_(lane, 28), b.shl(b.and_(lane, 3), 3)
        rows = [
            self._line([a[shape.a.block(i, k)[0]] for k in steps], shape.a.element, own_row)
            for i in range(shape.a.lines)
        ]
        result = []
        for j in range(shape.b.lines):
            words = [bs[shape.b.block(j, k)[0]] for k in steps]
            columns = [self._line(words, shape.b.element, b.or_(own_columns, 4 * n)) for n in (0, 1)]
            for i, row in enumerate(rows):
                starts = [c[index] for index in shape.c.block(i, j)]
                if not self._is_integer:
                    starts = [x for word in starts for x in _floats(b, word, shape.c.element)]
                sums = [self._sum(row, *pair) for pair in zip(columns, starts, strict=True)]
                result += _registers(b, sums, shape.d.element)
        return result


def multiply(op: Op, shape: Shape, a: list[Value], bs: list[Value], c: list[Value]) -> list[Value]:
    if op["rnd"] not in ("", "rn"):  # the kernel itself keeps track of the rounding mode
        return _Product(op.b, op, shape).compute(a, bs, c)
    a, bs = a[: shape.a.lines * shape.a.depth], bs[: shape.b.lines * shape.b.depth]

    def body(b: Builder, *words: Value) -> Value:
        first_c = len(a) + len(bs)
        return b.pack(
            _Product(b, op, shape).compute(words[: len(a)], words[len(a) : first_c], words[first_c:])
        )

    inline = len(op.kernel.source.uses[op.form]) <= _MOST_INLINED
    return op.b.unpack(op.kernel.call_helper(op.b, op.opcode, body, [*a, *bs, *c], inline))


def multiply_quad_pairs(op: Op, a: list[Value], bs: list[Value], c: list[Value]) -> list[Value]:
    """`mma.m8n8k4` on f16: four products, each by lanes 4q to 4q + 3 and the four that are 16 above them."""
    b, warp = op.b, op.function.warp
    lane = warp.lane()
    own_line = b.or_(b.and_(lane, 3), b.shl(b.lshr(lane, 4), 2))

    def places(element: str) -> list[tuple[Value, Value]]:
        if element == "f16":
            return [(own_line, i32(i)) for i in range(8)]
        return [(b.or_(b.and_(own_line, 5), i & 2), b.or_(b.and_(lane, 2), i & 5)) for i in range(8)]

    def fetch(words: list[Value], line: Value, index: Value, half: Value) -> Value:
        """Element `index` in lane `line` of the low or the high quad."""
        source = b.or_(b.or_(b.and_(lane, 12), b.and_(line, 3)), b.shl(b.and_(half, 4), 2))
        vector = b.bitcast(warp.shuffle(b.pack(words), source), vector_of(4, "half"))
        return b.cast("fpext", b.emit("half", f"extractelement {vector}, {b.and_(index, 3)}"), "float")

    def factor(words: list[Value], along_k: bool, line: Value, k: int) -> Value:
        return fetch(words, line, i32(k), line) if along_k else fetch(words, i32(k), line, line)

    starts = [x for word in c for x in _floats(b, word, op["ctype"])]
    sums = []
    for i, (row, column) in enumerate(places(op["dtype"])):
        total = starts[i]
        if op["ctype"] != op["dtype"]:  # f16 sums lie in other lanes than f32 sums do
            source = b.or_(b.and_(lane, 28), b.and_(row, 3))
            vector = b.bitcast(warp.shuffle(b.pack(c), source), vector_of(8, "half"))
            total = b.cast("fpext", b.emit("half", f"extractelement {vector}, {column}"), "float")
        for k in range(4):
            x, y = factor(a, op["alayout"] == "row", row, k), factor(bs, op["blayout"] == "col", column, k)
            total = b.intrinsic("fma", "float", x, y, total)
        sums.append(total)
    return _registers(b, sums, op["dtype"])
