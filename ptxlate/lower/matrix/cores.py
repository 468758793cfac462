"""One product on the matrix cores: operands into AMD's layout, the instructions, and sums in and out."""

from __future__ import annotations

from collections.abc import Sequence

from ptxlate.isa.matrix import ELEMENT_BITS
from ptxlate.lower.builder import FALSE, Builder, Value, bits_of, const, i32, lanes_of, real, vector_of
from ptxlate.lower.matrix import elements
from ptxlate.lower.matrix.layout import Bit, Layout, rearrange
from ptxlate.lower.matrix.rows import Note, Notes, block_bits, fragment_layout, load_blocks
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op
from ptxlate.plan.matrix_cores import Method, Product, Sums

_SIGN_BITS = 0x80808080

# Sums


def _sums_layouts(op: Op, sums: Sums) -> tuple[Layout, Layout]:
    """PTX's layout and the hardware's, with f16 sums two to a register in both."""

    def present(bits: Sequence[str]) -> tuple[Bit, ...]:
        return tuple(bit if sums.wide or bit != "n3" else None for bit in bits)

    def layout(lanes: tuple[Bit, ...], bits: tuple[Bit, ...]) -> Layout:
        return Layout(lanes, bits[1:], bits[0]) if sums.element == "f16" else Layout(lanes, bits)

    lanes = ("n1", "n2", "m0", "m1", "m2", *Wave.of(op).upper_lanes)
    plain = layout(lanes, ("n0", "m3", "n3") if sums.wide else ("n0", "m3"))
    return plain, layout(present(sums.tile.lanes), present(sums.tile.elements))


def _pick(b: Builder, vector: Value, indices: Sequence[int | None]) -> Value:
    mask = ", ".join("i32 poison" if index is None else f"i32 {index}" for index in indices)
    text = f"shufflevector {vector}, {vector.type} poison, <{len(indices)} x i32> <{mask}>"
    return b.emit(vector_of(len(indices), lanes_of(vector.type)[1]), text)


def pack_sums(op: Op, sums: Sums, words: Sequence[Value]) -> Value:
    b = op.b
    packed = b.pack(rearrange(op, words, *_sums_layouts(op, sums)))
    if packed.const == 0:
        return const(sums.type, 0)
    if sums.element != "f16":
        return b.bitcast(packed, sums.type)
    count = packed.bits // 16
    halves = b.bitcast(packed, vector_of(count, "half"))
    if lanes_of(sums.type)[1] == "float":
        return b.cast("fpext", halves, sums.type)
    # RDNA3 keeps each f16 sum in the low half of a register of its own.
    return (
        halves if halves.type == sums.type else _pick(b, halves, [x for i in range(count) for x in (i, None)])
    )


def unpack_sums(op: Op, sums: Sums, vector: Value) -> list[Value]:
    b, count = op.b, 1 << len(sums.tile.elements)
    if sums.element == "f16" and lanes_of(vector.type)[1] == "float":
        vector = b.cast("fptrunc", vector, vector_of(count, "half"))
    elif lanes_of(vector.type)[0] > count:
        vector = _pick(b, vector, range(0, 2 * count, 2))
    width = max(32, ELEMENT_BITS[sums.element])
    words = b.unpack(b.bitcast(vector, vector_of(vector.bits // width, f"i{width}")))
    plain, native = _sums_layouts(op, sums)
    return rearrange(op, words, native, plain)


def _rounded(b: Builder, sums: Value, element: str) -> Value:
    """As PTX's type would hold them, if the hardware's is wider."""
    count, held = lanes_of(sums.type)
    if element != "f16" or held != "float":
        return sums
    return b.cast("fpext", b.cast("fptrunc", sums, vector_of(count, "half")), sums.type)


def scale(op: Op, kind: Sums, sums: Value, factors: Sequence[Value]) -> Value:
    b = op.b
    key = tuple((factor.source or factor).ref for factor in factors), kind
    packed = Wave.of(op).once(key, lambda: pack_sums(op, kind, factors))
    return _rounded(b, b.binary("fmul", sums, packed), kind.element)


# Factors


def _factor_layout(method: Method, role: str, registers: tuple[str, ...], in_memory: bool) -> Layout:
    """Lanes take the bits of k that make the fewest moves, or, from memory, the widest loads."""
    tile = method.tile
    lines = tile.first if tile.transposed == (role == "b") else tile.second
    present = {"x0", "x1", "x2", *registers}
    lanes = [bit if bit in present else None for bit in (f"x{line[1]}" for line in lines)]
    k = ["k0", "k1", *(bit for bit in registers if bit != "x3")]
    end = len(k) if in_memory else 2
    in_lanes = k[end - method.k_lanes : end]
    lanes += in_lanes if in_lanes else [None]
    return Layout(tuple(lanes), tuple(bit for bit in k if bit not in in_lanes), "e")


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


def _factor(
    op: Op, product: Product, role: str, words: Sequence[Value], notes: list[Note] | None, in_memory: bool
) -> list[Value]:
    wave, method = Wave.of(op), product.method
    fragment = product.shape.a if role == "a" else product.shape.b
    depth = block_bits(fragment.depth)
    registers = ("x3", *depth) if role == "a" else (*depth, "x3") if len(words) > fragment.depth else depth
    target = _factor_layout(method, role, registers, in_memory)

    def move() -> list[Value]:
        if not notes:
            return rearrange(op, words, fragment_layout(op, registers), target)
        blocks = [(load.rows, block) for load, block in notes]
        with wave.at(max((load.mark for load, _ in notes), key=lambda mark: mark.index)):
            return load_blocks(op, blocks, registers, notes[0][0].transposed, target)

    key = tuple(word.ref for word in words), target
    return wave.once(
        (key, method, fragment.element), lambda: _recode(op.b, method, fragment.element, wave.once(key, move))
    )


def _notes(op: Op, words: Sequence[Value]) -> list[Note] | None:
    """Where the words came from, if one load could have fetched them all."""
    notes = [note for word in words if (note := op.function.part(Notes).get(word.ref))]
    kinds = {(load.epoch, load.transposed, load.rows.pointer_type) for load, _ in notes}
    return notes if len(notes) == len(words) and len(kinds) == 1 else None


# Instructions


def _accumulate(b: Builder, product: Product, a: Sequence[Value], bs: Sequence[Value], total: Value) -> Value:
    method, shape = product.method, product.shape
    for x, y in zip(a, bs, strict=True):
        arguments: list[Value | int] = [y, x, total] if method.tile.transposed else [x, y, total]
        if method.intrinsic.startswith("mfma"):
            arguments += [0, 0, 0]  # no broadcasts
        elif shape.d.element == "s32":
            signs = [const("i1", fragment.element == "s8") for fragment in (shape.a, shape.b)]
            arguments = [signs[0], x, signs[1], y, total, FALSE]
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


def multiply(op: Op, product: Product, a: Sequence[Value], bs: Sequence[Value], c: Value) -> Value:
    b, method, shape = op.b, product.method, product.shape
    notes = _notes(op, a), _notes(op, bs)
    x = _factor(op, product, "a", a, notes[0], all(notes))
    y = _factor(op, product, "b", bs, notes[1], all(notes))
    if method.recoding == "fnuz":
        quarter = _accumulate(b, product, x, y, const(c.type, 0))
        total = b.intrinsic("fma", c.type, quarter, real(c.type, elements.FNUZ_SCALE**2), c)
    else:
        total = _accumulate(b, product, x, y, c)
    if method.recoding == "signed" and "u8" in (shape.a.element, shape.b.element):
        total = _correct_unsigned(b, product, x, y, total)
    return _rounded(b, total, shape.d.element)
