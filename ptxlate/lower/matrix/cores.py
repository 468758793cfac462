"""One product on the matrix cores, of operands that are in AMD's layout."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ptxlate.lower.builder import FALSE, Builder, Value, bits_of, const, i32, lanes_of, real, vector_of
from ptxlate.lower.matrix import elements
from ptxlate.plan.matrix_cores import Method, Product

_SIGN_BITS = 0x80808080


def _pick(b: Builder, vector: Value, indices: Sequence[int | None]) -> Value:
    mask = ", ".join("i32 poison" if index is None else f"i32 {index}" for index in indices)
    text = f"shufflevector {vector}, {vector.type} poison, <{len(indices)} x i32> <{mask}>"
    return b.emit(vector_of(len(indices), lanes_of(vector.type)[1]), text)


def _pack_sums(b: Builder, type: str, element: str, words: Sequence[Value]) -> Value:
    packed = b.pack(words)
    if packed.const == 0:
        return const(type, 0)
    if element != "f16":
        return b.bitcast(packed, type)
    count = packed.bits // 16
    halves = b.bitcast(packed, vector_of(count, "half"))
    if lanes_of(type)[1] == "float":
        return b.cast("fpext", halves, type)
    # RDNA3 keeps each f16 sum in the low half of a register of its own.
    return halves if halves.type == type else _pick(b, halves, [x for i in range(count) for x in (i, None)])


def _unpack_sums(b: Builder, element: str, count: int, vector: Value) -> list[Value]:
    if element != "f16":
        return b.unpack(vector)
    if lanes_of(vector.type)[1] == "float":
        vector = b.cast("fptrunc", vector, vector_of(count, "half"))
    step = lanes_of(vector.type)[0] // count
    return [_pick(b, vector, [step * first, step * (first + 1)]) for first in range(0, count, 2)]


def _recode(b: Builder, method: Method, element: str, words: Sequence[Value]) -> list[Value]:
    """The operands of each instruction in turn. Zeros fill up the last."""
    match method.recoding:
        case "widen":
            words = [wide for word in words for wide in elements.widen(b, word, element)]
        case "fnuz":
            words = [elements.e4m3_as_fnuz(b, word) for word in words]
        case "truncate":
            words = [elements.truncate_tf32(b, word) for word in words]
        case "signed" if element == "u8":
            words = [b.xor(word, _SIGN_BITS) for word in words]
    size = bits_of(method.operand) // words[0].bits
    words = [*words, *[i32(0)] * (-len(words) % size)]
    return [b.bitcast(b.pack(words[i : i + size]), method.operand) for i in range(0, len(words), size)]


def _accumulate(b: Builder, product: Product, a: Sequence[Value], bs: Sequence[Value], total: Value) -> Value:
    method, shape = product.method, product.shape
    for x, y in zip(a, bs, strict=True):
        arguments: list[Value | int] = [y, x, total]
        if method.intrinsic.startswith("mfma"):
            arguments += [0, 0, 0]  # no broadcasts
        elif shape.d.element == "s32":
            signs = [const("i1", fragment.element == "s8") for fragment in (shape.a, shape.b)]
            arguments = [signs[1], y, signs[0], x, total, const("i1", product.clamps)]
        elif lanes_of(method.sums)[1] == "half":
            arguments.append(FALSE)  # low halves
        total = b.intrinsic(f"amdgcn.{method.intrinsic}", method.sums, *arguments)
    return total


def _correct_unsigned(b: Builder, product: Product, a: list[Value], bs: list[Value], total: Value) -> Value:
    """An unsigned byte u is the signed byte u - 128, less the signed byte -128."""
    shape, operand = product.shape, product.method.operand
    filled = min(bits_of(operand), 32 * shape.a.depth)
    lowest = [const(operand, _SIGN_BITS * (1 + (1 << 32)) & (1 << filled) - 1)] * len(a)
    excess = const(total.type, 0)
    if shape.a.element == "u8":
        excess = _accumulate(b, product, lowest, bs, excess)
    if shape.b.element == "u8":
        excess = _accumulate(b, product, a, lowest, excess)
    if shape.a.element == shape.b.element:
        total = _accumulate(b, product, lowest, lowest, total)
    return b.sub(total, excess)


def _multiply_sparse(b: Builder, method: Method, a: Sequence[Value], bs: Sequence[Value], c: Value) -> Value:
    """Each word of A is followed by its four bits of indices."""
    indices = reduce(b.or_, (b.shl(nibble, 4 * number) for number, nibble in enumerate(a[1::2])))
    factors = b.bitcast(b.pack(a[::2]), method.sparse), b.bitcast(b.pack(bs), method.operand)
    last = (indices, 0, 0) if method.intrinsic.startswith("smfmac") else (b.resize(indices, 16),)
    return b.intrinsic(f"amdgcn.{method.intrinsic}", method.sums, *factors, c, *last)


def multiply(
    b: Builder, product: Product, a: Sequence[Value], bs: Sequence[Value], sums: Sequence[Value]
) -> list[Value]:
    method, shape = product.method, product.shape
    c = _pack_sums(b, method.sums, shape.c.element, sums)
    if method.sparse:
        return b.unpack(_multiply_sparse(b, method, a, bs, c))
    x, y = _recode(b, method, shape.a.element, a), _recode(b, method, shape.b.element, bs)
    if method.recoding == "fnuz":
        quarter = _accumulate(b, product, x, y, const(c.type, 0))
        total = b.intrinsic("fma", c.type, quarter, real(c.type, elements.FNUZ_SCALE**2), c)
    else:
        total = _accumulate(b, product, x, y, c)
    if method.recoding == "signed" and "u8" in (shape.a.element, shape.b.element):
        total = _correct_unsigned(b, product, x, y, total)
    return _unpack_sums(b, shape.d.element, 1 << len(method.tile.elements), total)
