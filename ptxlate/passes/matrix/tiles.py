"""A grid of products that share their factors, as tiles of the matrix cores.

Bits are named for the matrices here: m for the row of A, n for the column of B, and k for a word along both.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from ptxlate.ir.edit import Cursor
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Register, Sink, Vector, items_of
from ptxlate.isa.matrix import Fragment, Shape, shape_of
from ptxlate.isa.types import bits_type
from ptxlate.plan.fragments import WARP, Arrangement, Bits, Move, Place, member_bits, places, upper_lanes
from ptxlate.plan.matrix_cores import Product, method_for
from ptxlate.ptx.tree import Integer

# The bits that PTX keeps in the number of the lane.
_IN_A = {"k0": "l0", "k1": "l1", "m0": "l2", "m1": "l3", "m2": "l4", WARP: WARP}
# A sparse A has a word for each two of k. In the place of the second stand the indices of the first.
_IN_SPARSE_A = {"k1": "l0", "k2": "l1", "m0": "l2", "m1": "l3", "m2": "l4", WARP: WARP}
_IN_B = {"k0": "l0", "k1": "l1", "n0": "l2", "n1": "l3", "n2": "l4", WARP: WARP}
_IN_SUMS = {"n1": "l0", "n2": "l1", "m0": "l2", "m1": "l3", "m2": "l4", WARP: WARP}

_Bundle = tuple[Operand, ...]


class Grid(NamedTuple):
    """The products of a row have the same A, and those of a column the same B."""

    rows: tuple[tuple[Instruction, ...], ...]
    last: Instruction  # where they are all done
    in_memory: bool = False  # all factors come straight from loads
    can_interleave: bool = False

    @property
    def shape(self) -> Shape:
        return shape_of(self.last.form)

    @property
    def blocks(self) -> tuple[int, int]:
        """Of 8 by 8, down and across."""
        return len(self.rows) * self.shape.a.lines, len(self.rows[0]) * self.shape.b.lines

    @property
    def members(self) -> list[Instruction]:
        return [instruction for row in self.rows for instruction in row]

    @property
    def results(self) -> set[Register]:
        return {register for instruction in self.members for register in instruction.writes}

    def beside(self, right: Grid) -> Grid:
        return Grid((self.rows[0] + right.rows[0],), right.last)

    def above(self, below: Grid) -> Grid:
        return Grid(self.rows + below.rows, below.last)


def _bits(letter: str, first: int, count: int) -> tuple[str, ...]:
    """Those that number `count` things, from bit `first` on."""
    return tuple(f"{letter}{first + position}" for position in range(count.bit_length() - 1))


def _number(place: Place, letter: str, first: int) -> int:
    return sum(1 << int(bit[1]) for bit in place if bit[0] == letter) >> first


def multiply(kernel: Kernel, cursor: Cursor, grid: Grid) -> None:
    _Tiling(kernel, cursor, grid).run()


class _Tiling:
    def __init__(self, kernel: Kernel, cursor: Cursor, grid: Grid) -> None:
        self._layout, self._cursor, self._grid, self._shape = kernel.layout, cursor, grid, grid.shape
        down, across = grid.blocks
        form, target = grid.last.form, kernel.target
        is_large = down >= 4 and across >= (8 if grid.can_interleave else 4)
        method = (is_large and method_for(target, form, large=True)) or method_for(target, form)
        assert method
        self._product = Product(method, grid.shape)
        interleaves = grid.can_interleave and not method.sparse
        self._tile = tile = method.tile.interleaved(8 * across) if interleaves else method.tile
        self._rows, self._columns = (tile.first, tile.second) if method.sparse else (tile.second, tile.first)
        self._in_a = _IN_SPARSE_A if method.sparse else _IN_A
        self._present = (
            *_bits("m", 0, 8 * down),
            *_bits("n", 0, 8 * across),
            *filter(None, upper_lanes(self._layout)),
        )
        # Lanes take the bits of k that make the fewest moves, or, from memory, the widest loads.
        k = _bits("k", 0, 4 * grid.shape.a.depth)
        end = len(k) if grid.in_memory or method.sparse else 2
        self._k_lanes: Bits = k[end - method.k_lanes : end] or (None,)
        self._k_registers = tuple(bit for bit in k if bit not in self._k_lanes)
        self._adds_later = grid.shape.saturates and not self._product.clamps
        self._moved: dict[tuple[_Bundle, Arrangement], dict[Place, Register]] = {}

    def run(self) -> None:
        tile, shape, present = self._tile, self._shape, self._present
        results: dict[tuple[_Bundle, Arrangement], dict[Place, Register]] = {}
        addends: dict[Operand, Operand] = {}
        for corner in places(tuple(bit for bit in present if bit not in (*tile.lanes, *tile.elements))):
            words = [corner | word for word in places(self._k_registers)]
            a = [
                self._read((*self._rows, *self._k_lanes), self._in_a, self._a, word, shape.a)
                for word in words
            ]
            b = [
                self._read((*self._columns, *self._k_lanes), _IN_B, self._b, word, shape.b) for word in words
            ]
            c = [self._start(corner | element) for element in self._elements(shape.c)]
            d: list[Operand] = []
            for element in self._elements(shape.d):
                if element.issubset(present):
                    key, part = self._find(tile.lanes, _IN_SUMS, self._d, corner | element)
                    d.append(results.setdefault(key, {}).setdefault(part, self._register(shape.d)))
                    if self._adds_later:
                        starts = self._find(tile.lanes, _IN_SUMS, self._c, corner | element)[0][0]
                        addends.update(zip(key[0], starts, strict=True))
                else:
                    d.append(Sink())
            self._cursor.do("cores.multiply", *(Vector(tuple(o)) for o in (d, a, b, c)), detail=self._product)
        for (bundle, held), parts in results.items():
            given = tuple(self._register(shape.d) for _ in bundle) if addends else bundle
            move = Move(held, Arrangement.plain(self._layout, len(bundle)))
            sources = tuple(parts[place] for place in places(held.registers))
            self._cursor.do("layout.move", Vector(given), Vector(sources), detail=move)
            for result, term in zip(bundle, given, strict=True) if addends else ():
                self._cursor.do("add.sat.s32", result, term, addends[result])

    def _start(self, place: Place) -> Operand:
        """Sums in columns that PTX's product lacks start from anything."""
        if self._adds_later:
            return Integer(0)
        if not place.issubset(self._present):
            return Register("unused", bits_type(self._shape.c.register_type))
        return self._read(self._tile.lanes, _IN_SUMS, self._c, place, self._shape.c)

    def _elements(self, sums: Fragment) -> tuple[Place, ...]:
        """One for each register. Two f16 sums share theirs."""
        return places(tuple(bit for bit in self._tile.elements if bit != "n0" or sums.bits > 16))

    def _register(self, fragment: Fragment) -> Register:
        name = self._grid.last.writes[0].name
        return Register(
            f"{name}.{'sums' if fragment.role == 'c' else fragment.role}", bits_type(fragment.register_type)
        )

    def _find(
        self,
        lanes: Bits,
        in_threads: Mapping[str, str],
        register_at: Callable[[Place], Operand],
        place: Place,
    ) -> tuple[tuple[_Bundle, Arrangement], Place]:
        """The PTX registers behind one of the hardware's, how they are to lie, and which part it is."""
        members = tuple(
            bit for bit in lanes if bit and bit not in in_threads and (bit in self._present or bit[0] == "k")
        )
        bundle = tuple(register_at(place | member) for member in places(members))
        names = {**in_threads, **dict(zip(members, member_bits(len(bundle)), strict=True))}
        held = Arrangement.over(tuple(names.get(bit or "") for bit in lanes), self._layout)
        return (bundle, held), frozenset(in_threads[bit] for bit in place if bit in in_threads)

    def _read(
        self,
        lanes: Bits,
        in_threads: Mapping[str, str],
        register_at: Callable[[Place], Operand],
        place: Place,
        fragment: Fragment,
    ) -> Register:
        key, part = self._find(lanes, in_threads, register_at, place)
        if key not in self._moved:
            (bundle, held), type = key, fragment.register_type
            sources = tuple(
                item
                if isinstance(item, Register)
                else self._cursor.value("constant", f"mov.{type.name}", item, type=type)
                for item in bundle
            )
            parts = self._moved[key] = {place: self._register(fragment) for place in places(held.registers)}
            move = Move(Arrangement.plain(self._layout, len(bundle)), held)
            self._cursor.do("layout.move", Vector(tuple(parts.values())), Vector(sources), detail=move)
        return self._moved[key][part]

    def _a(self, place: Place) -> Operand:
        fragment = self._shape.a
        row, line = divmod(_number(place, "m", 3), fragment.lines)
        step = _number(place, "k", 2)
        if self._product.method.sparse:
            step = step & 2 | ("k0" in place)
        return items_of(self._grid.rows[row][0].operands[1])[fragment.block(line, step)[0]]

    def _b(self, place: Place) -> Operand:
        fragment = self._shape.b
        column, line = divmod(_number(place, "n", 3), fragment.lines)
        return items_of(self._grid.rows[0][column].operands[2])[
            fragment.block(line, _number(place, "k", 2))[0]
        ]

    def _c(self, place: Place) -> Operand:
        return self._sum(place, 3, self._shape.c)

    def _d(self, place: Place) -> Operand:
        return self._sum(place, 0, self._shape.d)

    def _sum(self, place: Place, operand: int, fragment: Fragment) -> Operand:
        row, line = divmod(_number(place, "m", 3), fragment.lines)
        column, step = divmod(_number(place, "n", 3), fragment.depth)
        registers = fragment.block(line, step)
        return items_of(self._grid.rows[row][column].operands[operand])[registers[-1 if "n0" in place else 0]]
