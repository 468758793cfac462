"""Bundles: PTX registers whose values share the hardware's registers, each in some of the lanes.

A view says which value each lane holds: its bits stand for bits of a PTX lane or of a member's number, and
the other bits of the PTX lane are fixed. An instruction that makes a member has a twin for every other one
in code written for matrices, and one instruction on views can then do the work of them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from ptxlate.analysis.linear import Linear
from ptxlate.analysis.loops import Loops
from ptxlate.analysis.threads import Table, ThreadTables
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.analysis.whole import whole_blocks
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Phi, Register, Sink, leaves, mapped
from ptxlate.ir.values import constant_of, copied
from ptxlate.isa.forms import Trait
from ptxlate.plan.fragments import THREAD_BITS, Bits, Place, member_bits
from ptxlate.ptx.tree import Integer, Real

Bundle = tuple[Register, ...]
Twins = tuple[Instruction, ...]

_NOT_PURE = Trait.EFFECT | Trait.VARYING | Trait.CASTS_ADDRESS | Trait.TAKES_CARRY | Trait.GIVES_CARRY
WORD = _FULL_WARP = 0xFFFFFFFF


class View(NamedTuple):
    lanes: Bits
    ones: Place = frozenset()  # of the fixed bits

    def renamed(self, names: Mapping[str, str | None]) -> View:
        """A bit without a new name stops mattering."""
        ones = frozenset(name for bit in self.ones if (name := names.get(bit)))
        return View(tuple(names.get(bit or "") for bit in self.lanes), ones)

    def sums(self, weights: Mapping[str, int]) -> Table:
        """For each lane of the wave, the sum of the weights of the bits that are set there."""
        table = [sum(weights.get(bit, 0) for bit in self.ones)]
        for bit in self.lanes:
            table += [entry + weights.get(bit or "", 0) for entry in table]
        return tuple(table)

    def merged(self, tables: Sequence[Table]) -> Table:
        """From a table for each member, one with the entries of the member that each work-item holds."""
        members = self.sums(numbering(member_bits(len(tables))))
        return tuple(tables[members[item % len(members)]][item] & WORD for item in range(len(tables[0])))


@cache
def numbering(bits: tuple[str, ...]) -> Mapping[str, int]:
    return {bit: 1 << position for position, bit in enumerate(bits)}


def root(register: Register) -> Register:
    """The first register that a value was in."""
    while register.definition and type(source := copied(register.definition)) is Register:
        register = source
    return register


def without_repeats(bundle: Bundle, lanes: Bits) -> tuple[Bundle, Bits]:
    """Without the bits of a member's number that make no difference."""
    if len(set(bundle)) == len(bundle):
        return bundle, lanes
    bits = member_bits(len(bundle))
    idle = sum(
        step for step in numbering(bits).values() if all(r is bundle[i ^ step] for i, r in enumerate(bundle))
    )
    if not idle:
        return bundle, lanes
    kept = [bit for bit, step in numbering(bits).items() if not step & idle]
    names = dict.fromkeys(bits) | dict(zip(kept, bits, strict=False))
    renamed = tuple(bit and names.get(bit, bit) for bit in lanes)
    return tuple(r for i, r in enumerate(bundle) if not i & idle), renamed


def butterfly(instruction: Instruction) -> int | None:
    """The bits in which a lane differs from the one that it reads, if it is such a shuffle."""
    form = instruction.form
    if not form.has(Trait.SHUFFLES) or form.words["mode"] != "bfly":
        return None
    step, bounds, members = (*map(constant_of, instruction.sources[1:]), _FULL_WARP)[:3]
    if step is None or bounds is None or members is None or not isinstance(instruction.sources[0], Register):
        return None
    stays_inside = bounds & 31 == 31 and not bounds >> 8 & step & 31
    return step & 31 if stays_inside and members & _FULL_WARP == _FULL_WARP else None


def inputs(twins: Twins) -> list[tuple[Bundle, Block]]:
    """The bundles that they read, each with the block that needs it."""
    first = twins[0]
    if isinstance(first, Phi):
        incoming = [phi.incoming for phi in twins if isinstance(phi, Phi)]
        return [(tuple(root(values[edge]) for values in incoming), edge) for edge in first.edges]
    count = 1 if first.form.has(Trait.SHUFFLES) else None
    return [(b, first.block) for b in zip(*(map(root, twin.reads[:count]) for twin in twins), strict=True)]


def outputs(twins: Twins) -> list[Bundle]:
    return list(zip(*(twin.writes for twin in twins), strict=True))


def _outline(instruction: Instruction) -> object:
    """All but the names of its registers. None if it has an operand that means something else to others."""
    if instruction.form.has(Trait.SHUFFLES):
        return butterfly(instruction)
    if instruction.form.has(_NOT_PURE):
        return None
    outline: list[object] = []
    for operand in instruction.operands:
        if type(operand) is Register:
            outline.append(operand.type.bits)
        elif all(isinstance(leaf, Register | Integer | Real | Sink) for leaf in leaves(operand)):
            outline.append(
                repr(mapped(operand, lambda leaf: leaf.type.bits if type(leaf) is Register else leaf))
            )
        else:
            return None
    return outline


class Facts:
    """What the analyses say about a function's bundles, as it is before any is moved."""

    def __init__(self, kernel: Kernel, function: Function) -> None:
        self.kernel, self.function = kernel, function
        self.whole = kernel.get(whole_blocks, kernel.layout.threads_per_wave)
        self.tables = kernel.get(ThreadTables)
        self.uniformity = kernel.get(Uniformity, Group(kernel.layout.threads_per_wave), True)
        self.index = {i: n for block in function.blocks for n, i in enumerate(block.instructions)}
        self.depth = {
            block: len(list(kernel.get(Loops, function).around(block))) for block in function.blocks
        }
        self._serials = {r: n for n, r in enumerate(r for i in function.instructions() for r in i.writes)}
        self._sums: dict[object, tuple[list[int], frozenset[tuple[Register, int]]]] = {}
        self._outline = cache(_outline)
        # Through copies, each with its operand: a number, or a phi's edge.
        self.readers = defaultdict[Register, list[tuple[Instruction, object]]](list)
        for instruction in filterfalse(copied, function.instructions()):
            slots = instruction.edges if isinstance(instruction, Phi) else range(len(instruction.reads))
            for slot, register in zip(slots, instruction.reads, strict=True):
                self.readers[root(register)].append((instruction, slot))

    def position(self, instruction: Instruction) -> int:
        """In its block. Phis come before the first."""
        return self.index.get(instruction, -1)

    def serial_of(self, register: Register) -> int:
        """A number that is the same in every run."""
        return self._serials.get(register, -1)

    def are_twins(self, instructions: Twins) -> bool:
        first, *others = instructions
        block = first.block
        if block not in self.whole or any(i.form is not first.form or i.block is not block for i in others):
            return False
        if isinstance(first, Phi):
            same_width = len({phi.writes[0].type.bits for phi in instructions}) == 1
            return same_width and self.whole.issuperset(block.predecessors)
        outline = self._outline(first)
        return outline is not None and all(self._outline(other) == outline for other in others)

    def makers(self, bundle: Bundle) -> Twins | None:
        """The twins that give a bundle, if there are any."""
        twins = tuple(register.definition for register in bundle if register.definition)
        if len(twins) < len(bundle) or not self.are_twins(twins):
            return None
        return twins if bundle in outputs(twins)[: 1 if twins[0].form.has(Trait.SHUFFLES) else None] else None

    def is_uniform(self, bundle: Bundle) -> bool:
        return not any(map(self.uniformity.varies, bundle))

    def is_tabulated(self, bundle: Bundle) -> bool:
        return all(register.type.bits == 32 and self.tables.of(register) for register in bundle)

    def tabulate(self, address: Linear) -> tuple[Table, frozenset[tuple[Register, int]]]:
        """For each thread the sum of the terms that are known now; and the other terms."""
        if address.terms not in self._sums:
            table, others = [0] * len(self.tables.threads), set()
            for term, weight in address.terms:
                if values := self.tables.of(term):
                    table = [entry + weight * value for entry, value in zip(table, values, strict=True)]
                else:
                    others.add((term, weight))
            self._sums[address.terms] = table, frozenset(others)
        table, terms = self._sums[address.terms]
        return tuple([entry + address.constant & WORD for entry in table]), terms

    def seen(self, table: Table, view: View) -> Table:
        """From an entry for each thread to one for each work-item."""
        lanes = view.sums(numbering(THREAD_BITS))
        firsts = range(0, len(table), self.kernel.layout.threads_per_wave)
        return tuple([table[first + lane] for first in firsts for lane in lanes])

    def home_depth(self, bundle: Bundle) -> int:
        """How many loops lie round the innermost of its definitions."""
        return max(self.depth[r.definition.block] if r.definition else 0 for r in bundle)
