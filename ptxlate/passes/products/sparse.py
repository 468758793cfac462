"""`mma.sp` as dense products.

A register of the sparse A holds four bytes of the eight that its lane stands for. Its metadata has a
two-bit place for each unit of those, where a unit is two bytes for the wider types and one for the others.
"""

from __future__ import annotations

from collections.abc import Hashable

from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register, Special, Vector
from ptxlate.ir.values import original
from ptxlate.ir.words import Word
from ptxlate.isa.forms import Trait
from ptxlate.isa.matrix import ELEMENT_BITS, QUAD, dimensions, register_type
from ptxlate.passes import pass_
from ptxlate.passes.products.operands import STEP_BITS, immediate, mma_opcode, vector
from ptxlate.ptx.tree import Integer

_WITHIN_QUAD = (32 - QUAD) << 8 | 31  # shfl's operand for groups of four lanes


@pass_("expand-sparse-products")
def expand_sparse_products(kernel: Kernel) -> bool:
    """Put the zeros back into A, once for all the products of a block that share it."""
    for block in dict.fromkeys(product.block for product in kernel.having(Trait.SPARSE)):
        instructions, block.instructions = block.instructions, []
        dense: dict[Hashable, list[Vector]] = {}
        for instruction in instructions:
            if instruction.form.has(Trait.SPARSE):
                _expand(Cursor(block, instruction), instruction, dense)
            else:
                block.append(instruction)
    return kernel.has(Trait.SPARSE)


def _expand(cursor: Cursor, product: Instruction, dense: dict[Hashable, list[Vector]]) -> None:
    words = product.form.words
    d, a, b, c, metadata, selector = product.operands
    bits = ELEMENT_BITS[words["atype"]]
    steps = dimensions(words["shape"])[2] * bits // STEP_BITS
    holders = steps if bits > 8 else 2 * steps  # lanes of a quad whose metadata it reads
    first = holders * immediate(product, selector, range(QUAD // holders), "the sparsity selector")
    kept, columns = vector(product, a, 2 * steps, "A"), vector(product, b, 2 * steps, "B")
    sources = (original(operand) for operand in (*kept, metadata))
    key = bits > 8, first, *(source if isinstance(source, Register) else repr(source) for source in sources)
    if key not in dense:
        places = Word.of(cursor, metadata)
        dense[key] = [_dense_step(places, kept, step, first, bits > 8) for step in range(steps)]

    # Only the whole sum saturates.
    saturates, count = "satfinite" in words, 2 if words["dtype"] == "f16" else 4
    total = Vector((Integer(0),) * count) if saturates else c
    for step, rows in enumerate(dense[key]):
        is_result = step == steps - 1 and not saturates
        sums = tuple(Register("sum", register_type(words["dtype"])) for _ in range(count))
        opcode = mma_opcode(words, words["dtype" if step else "ctype"])
        cursor.do(opcode, d if is_result else Vector(sums), rows, Vector(columns[2 * step :][:2]), total)
        total = Vector(sums)
    if saturates:
        for operands in zip(
            vector(product, d, count, "D"), sums, vector(product, c, count, "C"), strict=True
        ):
            cursor.do("add.sat.s32", *operands)


def _dense_step(metadata: Word, kept: tuple[Operand, ...], step: int, first: int, is_wide: bool) -> Vector:
    """The dense A for 32 bytes of each row."""
    cursor = metadata.cursor
    lane = Word.of(cursor, Special("%laneid")) & QUAD - 1
    rows = []
    for half in (0, 1):  # the upper eight rows, then the lower
        values = Word.of(cursor, kept[2 * step + half])
        if is_wide:
            places = _from_lane(metadata, Word(cursor, first + step)) >> (lane << 2) + 16 * half
            low, high = _spread_halves(values, places)
        else:
            places = _from_lane(metadata, Word(cursor, first + 2 * step + half)) >> (lane << 3)
            low, high = _spread_bytes(values, places), _spread_bytes(values >> 16, places >> 4)
        # Lane t now has words 2t and 2t + 1 of its row, and needs words t and t + 4.
        sources = lane >> 1, (lane >> 1) + 2
        rows.append([(lane & 1).choose(_from_lane(high, at), _from_lane(low, at)) for at in sources])
    return Vector(tuple(row[part].operand for part in (0, 1) for row in rows))


def _from_lane(word: Word, lane: Word) -> Word:
    return Word(word.cursor, word.cursor.value("word", "shfl.idx.b32", word.value, lane.value, _WITHIN_QUAD))


def _spread_bytes(values: Word, places: Word) -> Word:
    return values.field(0, 8) << (places.field(0, 2) << 3) | values.field(8, 8) << (places.field(2, 2) << 3)


def _spread_halves(values: Word, places: Word) -> tuple[Word, Word]:
    low = high = zero = Word(values.cursor, 0)
    for index in (0, 1):
        moved = values.field(16 * index, 16) << (places.field(2 * index, 1) << 4)
        is_high = places & 2 << 2 * index
        low, high = is_high.choose(zero, moved) | low, is_high.choose(moved, zero) | high
    return low, high
