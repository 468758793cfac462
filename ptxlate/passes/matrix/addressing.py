"""The address at which a lane finds what another thread was to access."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ptxlate.analysis.bits import KnownBits, trailing_zeros
from ptxlate.analysis.linear import Linear
from ptxlate.analysis.threads import Table
from ptxlate.ir.model import Block, Instruction, Register, Symbol
from ptxlate.ir.values import constant_of, original
from ptxlate.isa.matrix import stored_as
from ptxlate.isa.types import TYPES
from ptxlate.passes.matrix.accesses import Access
from ptxlate.passes.matrix.bundles import WORD, Bundle, Facts, View, numbering, root
from ptxlate.passes.matrix.placement import Placement, fit
from ptxlate.plan.fragments import THREAD_BITS, WARP, member_bits, places

HALF = "half"  # among a view's fixed bits: the upper of a word's two elements
# By whether a block is transposed: what a thread's bits say of its row, and of its byte in that row.
_ROW_BITS = {False: ("l2", "l3", "l4"), True: (HALF, "l0", "l1")}
_BYTE_WEIGHTS = {False: {"l0": 4, "l1": 8}, True: {"l2": 2, "l3": 4, "l4": 8}}
_LONGEST_STRIDE = 1 << 20  # that is folded into 32-bit offsets
_WIDEST = 16  # bytes that one access can have

ViewOf = Callable[[Bundle, View, Block], Register]  # a bundle in a view, for an instruction in a block
_Terms = frozenset[tuple[Register, int]]


class Located(NamedTuple):
    base: Register
    offset: int
    align: int  # of their sum
    base_align: int


class Addressing:
    def __init__(self, facts: Facts, placement: Placement, view_of: ViewOf) -> None:
        self._facts, self._placement, self._view_of = facts, placement, view_of
        self._known: dict[tuple[tuple[Access, ...], View], tuple[Register, int, int]] = {}

    def locate(self, accesses: Sequence[Access], view: View) -> Located:
        """`accesses` has one for each member of a bundle."""
        kind, least = accesses[0].kind, min(access.address.constant for access in accesses)
        key = tuple(access.shifted(-least) for access in accesses), view
        if key not in self._known:
            self._known[key] = self._locate(*key)
        base, offset, align = self._known[key]
        if kind.align:
            unaligned = reduce(or_, view.sums(_BYTE_WEIGHTS[kind.transposed]), kind.align)
        else:
            unaligned = align | offset + least
        return Located(base, offset + least, max(kind.type.size, unaligned & -unaligned), align)

    def _locate(self, accesses: Sequence[Access], view: View) -> tuple[Register, int, int]:
        """A base, the constant to add to it, and the base's alignment."""
        facts, placement, kind = self._facts, self._placement, accesses[0].kind
        bits = 32 if kind.space == "shared" else 64
        tables, terms = zip(*(self._split(access, view) for access in accesses), strict=True)
        formula, offset = fit(view.merged(tables), swizzled=self._is_swizzled(accesses[0]))
        common = frozenset.intersection(*terms)
        parts = self._scaled(common, bits)
        if any(own != common for own in terms):
            options = [self._sum(self._scaled(own - common, bits), bits) for own in terms]
            parts.append(
                placement.choice([view.lanes.index(bit) for bit in member_bits(len(terms))], options)
            )
        if varying := placement.evaluate(formula):
            parts += self._scaled([(varying, 1)], bits)
        if kind.strided and _constant_stride(kind.strided) is None:
            parts.append(self._strided_rows(kind.strided, accesses, view, bits))
        unaligned, known = (
            reduce(or_, formula.weights, formula.start | _WIDEST),
            facts.kernel.get(KnownBits, False),
        )
        for term, weight in (pair for access in accesses for pair in facts.tabulate(access.address)[1]):
            unaligned |= 1 << known.of(term, 32).alignment + trailing_zeros(weight)
        return self._sum(parts, bits), offset - (offset >> 31 << 32), unaligned & -unaligned

    def _is_swizzled(self, access: Access) -> bool:
        """Whether a lane reads across rows that are each in an order of their own."""
        terms = Linear(access.address.terms)
        return access.kind.transposed and fit(self._facts.tabulate(terms)[0])[0].operation != "add"

    def _split(self, access: Access, view: View) -> tuple[Table, _Terms]:
        """For each work-item, the part of the address that is known now; and the rest, in this view."""
        facts, kind, address = self._facts, access.kind, access.address
        holder, offsets = view.renamed({bit: bit for bit in THREAD_BITS}), dict[str, int]()
        row_bits, start = _ROW_BITS[kind.transposed], 0
        if kind.strided:
            holder, stride = view.renamed({WARP: WARP}), _constant_stride(kind.strided) or 0
            offsets = _BYTE_WEIGHTS[kind.transposed] | {
                bit: stride * n for bit, n in numbering(row_bits).items()
            }
            start = stride * access.block
        elif kind.align:  # lane 8i + r has the address of row r of block i
            lanes, ones = view.renamed({**dict(zip(row_bits, THREAD_BITS, strict=False)), WARP: WARP})
            holder, offsets = (
                View(lanes, ones | places(("l3", "l4"))[access.block]),
                _BYTE_WEIGHTS[kind.transposed],
            )
        known, others = facts.tabulate(
            address if kind.space == "shared" else Linear(constant=address.constant)
        )
        by_lane, terms = view.sums(offsets), defaultdict[Register, int](int)
        table = tuple(
            start + entry + by_lane[i % len(by_lane)] for i, entry in enumerate(facts.seen(known, holder))
        )
        for term, weight in self._sorted(others if kind.space == "shared" else address.terms):
            if isinstance(variable := original(term), Symbol) and variable.space == kind.space == "shared":
                terms[self._placement.value("mov.u32", variable)] += weight
            else:
                terms[self._view_of((term,), holder, kind.epoch.block)] += weight
        return table, frozenset(terms.items())

    def _strided_rows(self, made: Instruction, accesses: Sequence[Access], view: View, bits: int) -> Register:
        stored, stride = stored_as(made.form), made.operands[2]
        rows, size = view.sums(numbering(_ROW_BITS[stored.crosswise])), stored.fragment.bits // 8
        table = view.merged([tuple((row + access.block) * size for row in rows) for access in accesses])
        if isinstance(stride, Register):
            stride = self._view_of((root(stride),), view.renamed({WARP: WARP}), made.block)
        opcode = "mul.lo.u32" if bits == 32 else "mul.wide.u32"
        return self._placement.value(opcode, self._placement.number(table), stride, type=TYPES[f"b{bits}"])

    def _sorted(self, terms: Iterable[tuple[Register, int]]) -> list[tuple[Register, int]]:
        return sorted(terms, key=lambda pair: self._placement.order(pair[0]))

    def _scaled(self, terms: Iterable[tuple[Register, int]], bits: int) -> list[Register]:
        value, parts = self._placement.value, []
        for term, weight in self._sorted(terms):
            if term.type.bits != bits:
                term = value(f"cvt.u{bits}.u{term.type.bits}", term, type=TYPES[f"b{bits}"])
            parts.append(term if weight == 1 else value("mul.lo.u32", term, weight & WORD))
        return parts

    def _sum(self, parts: Sequence[Register], bits: int) -> Register:
        value, type = self._placement.value, TYPES[f"b{bits}"]
        first, *others = sorted(parts, key=self._placement.order) or [value("mov.b32", 0)]
        return reduce(lambda total, part: value(f"add.u{bits}", total, part, type=type), others, first)


def _constant_stride(load: Instruction) -> int | None:
    """In bytes."""
    stored = stored_as(load.form)
    stride = constant_of(load.operands[2]) if len(load.operands) > 2 else stored.stride
    return (
        stride * stored.fragment.bits // 8 if stride is not None and 0 <= stride < _LONGEST_STRIDE else None
    )
