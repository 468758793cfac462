"""`mma.sp` as a product for AMD's sparse instructions, or else as dense ones.

A register of the sparse A holds four bytes of the eight that its lane stands for. Its metadata has a
two-bit place for each unit of those, where a unit is two bytes for the wider types and one for the others.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register, Special, Vector
from ptxlate.ir.values import original
from ptxlate.ir.words import Word
from ptxlate.isa.forms import Trait
from ptxlate.isa.matrix import ELEMENT_BITS, QUAD, dimensions, register_type
from ptxlate.passes import pass_
from ptxlate.passes.products.operands import STEP_BITS, immediate, mma_opcode, vector
from ptxlate.plan.layout import must_be_large
from ptxlate.plan.matrix_cores import SPARSE_METHODS
from ptxlate.ptx.tree import Integer
from ptxlate.targets import WARP_SIZE

_WITHIN_QUAD = (32 - QUAD) << 8 | 31  # shfl's operand for groups of four lanes
_FOR_CORES = ("m16n8k32", "f32", "f32")

_Rows = list[
    tuple[Word, Word]
]  # a lane's elements and their places, in the upper eight rows and in the lower


@pass_("expand-sparse-products")
def expand_sparse_products(kernel: Kernel) -> bool:
    """Give each part of A its own indices, or its zeros back: once for all the products of a block."""
    for block in dict.fromkeys(product.block for product in kernel.having(Trait.SPARSE)):
        instructions, block.instructions = block.instructions, []
        made: dict[Hashable, list[Operand]] = {}
        for instruction in instructions:
            if instruction.form.has(Trait.SPARSE):
                _expand(Cursor(block, instruction), instruction, _fits_cores(kernel, instruction), made)
            else:
                block.append(instruction)
    return kernel.has(Trait.SPARSE)


def _fits_cores(kernel: Kernel, product: Instruction) -> bool:
    """In a block too large to spread, two warps may have to do without the cores."""
    words, target = product.form.words, kernel.target
    has_method = (words["atype"], words["btype"], False) in SPARSE_METHODS.get(target.family, {})
    has_room = target.wave_size == WARP_SIZE or not must_be_large(kernel)
    return has_method and has_room and (words["shape"], words["ctype"], words["dtype"]) == _FOR_CORES


def _expand(
    cursor: Cursor, product: Instruction, on_cores: bool, made: dict[Hashable, list[Operand]]
) -> None:
    words = product.form.words
    d, a, b, c, metadata, selector = product.operands
    bits = ELEMENT_BITS[words["atype"]]
    steps = dimensions(words["shape"])[2] * bits // STEP_BITS
    holders = steps if bits > 8 else 2 * steps  # lanes of a quad whose metadata it reads
    first = holders * immediate(product, selector, range(QUAD // holders), "the sparsity selector")
    kept, columns = vector(product, a, 2 * steps, "A"), vector(product, b, 2 * steps, "B")
    sources = (original(operand) for operand in (*kept, metadata))
    key = (
        product.form,
        first,
        *(source if isinstance(source, Register) else repr(source) for source in sources),
    )
    if key not in made:
        made[key] = []
        for rows in _with_places(Word.of(cursor, metadata), kept, first, bits > 8):
            step = _indexed(rows, words["sparse"] != "sp") if on_cores else _dense(rows, bits > 8)
            made[key] += [word.operand for word in step]
    if on_cores:
        opcode = f"mma.indexed.m16n8k32.row.col.f32.{words['atype']}.{words['btype']}.f32"
        cursor.do(opcode, d, Vector(tuple(made[key])), b, c)
        return

    # Only the whole sum saturates.
    saturates, count = "satfinite" in words, 2 if words["dtype"] == "f16" else 4
    total = Vector((Integer(0),) * count) if saturates else c
    for index in range(steps):
        is_result = index == steps - 1 and not saturates
        sums = tuple(Register("sum", register_type(words["dtype"])) for _ in range(count))
        factors = Vector(tuple(made[key][4 * index :][:4])), Vector(columns[2 * index :][:2])
        opcode = mma_opcode(words, words["dtype" if index else "ctype"])
        cursor.do(opcode, d if is_result else Vector(sums), *factors, total)
        total = Vector(sums)
    if saturates:
        for terms in zip(vector(product, d, count, "D"), sums, vector(product, c, count, "C"), strict=True):
            cursor.do("add.sat.s32", *terms)


def _with_places(metadata: Word, kept: tuple[Operand, ...], first: int, is_wide: bool) -> Iterator[_Rows]:
    """For each 32 bytes along K."""
    cursor = metadata.cursor
    lane = _lane_in_quad(cursor)
    for index in range(0, len(kept), 2):
        if is_wide:
            both = _from_lane(metadata, Word(cursor, first + index // 2)) >> (lane << 2)
            places = [both, both >> 16]
        else:
            places = [
                _from_lane(metadata, Word(cursor, first + index + row)) >> (lane << 3) for row in (0, 1)
            ]
        yield [(Word.of(cursor, kept[index + row]), places[row]) for row in (0, 1)]


def _indexed(rows: _Rows, is_ordered: bool) -> list[Word]:
    kept, indices = [], []
    for values, places in rows:
        if not is_ordered:
            first, second = places.field(0, 2), places.field(2, 2)
            falls = second - first >> 31
            values = falls.choose(values << 16 | values >> 16, values)
            places = falls.choose(first << 2 | second, places)
        kept.append(values)
        indices.append(places & 15)
    return kept + indices


def _dense(rows: _Rows, is_wide: bool) -> list[Word]:
    lane = _lane_in_quad(rows[0][0].cursor)
    if is_wide:
        pairs = [_spread_halves(values, places) for values, places in rows]
    else:
        pairs = [(_spread_bytes(values, at), _spread_bytes(values >> 16, at >> 4)) for values, at in rows]
    # Lane t now has words 2t and 2t + 1 of its row, and needs words t and t + 4.
    return [
        (lane & 1).choose(_from_lane(high, source), _from_lane(low, source))
        for source in (lane >> 1, (lane >> 1) + 2)
        for low, high in pairs
    ]


def _lane_in_quad(cursor: Cursor) -> Word:
    return Word.of(cursor, Special("%laneid")) & QUAD - 1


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
