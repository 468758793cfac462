"""Which branches the lanes of a group may take differently.

For each value that a branch depends on, it finds the bits that can differ between those lanes of a group
that compute it together. So `%tid.x / 32` and `%tid.x < 64` are uniform in a warp, where the block allows.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.bits import Bits, KnownBits, extended, low_bits, product, result_type, trailing_zeros
from ptxlate.analysis.dataflow import Parameters
from ptxlate.analysis.divergence import Divergence
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.interface import Dim3
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Phi, Register, Special, Symbol, leaves, registers_in
from ptxlate.ir.values import choices, constant_of
from ptxlate.isa.forms import Trait
from ptxlate.isa.specials import PER_LANE, PER_WARP
from ptxlate.ptx.tree import Integer
from ptxlate.targets import WARP_SIZE

_ALL = -1
_LOOKED_INTO = Trait.EFFECT | Trait.VARYING | Trait.MOVES | Trait.SELECTS | Trait.JUMPS
_LOWEST = WARP_SIZE - 1


class Group(NamedTuple):
    """Consecutive threads, and what is assumed of them."""

    size: int = WARP_SIZE
    whole_rows: bool = False  # a block of unknown shape is a multiple of 32 threads wide
    unordered: frozenset[Block] = frozenset()  # where lanes may run one after another, not together


@cache
def _thread_index_bits(block: Dim3, size: int) -> tuple[int, ...]:
    threads = [index[::-1] for index in itertools.product(*map(range, block[::-1]))]
    bits = [0, 0, 0]
    for number in range(math.prod(block)):
        for axis in range(3):
            bits[axis] |= threads[number][axis] ^ threads[number - number % size][axis]
    return tuple(bits)


def _from(bits: int) -> int:
    """The lowest of these bits, and all above it."""
    return -(bits & -bits)


class Uniformity:
    """With `everywhere`, it can be asked about any value."""

    def __init__(self, kernel: Kernel, group: Group, everywhere: bool = False) -> None:
        self._kernel, self._group = kernel, group
        self._bits = kernel.get(KnownBits, group.whole_rows)
        self._parameters = kernel.get(Parameters)
        self._varying: dict[Register, int] = {}
        self._joins: set[Block] = set()
        self._left_apart: set[Loop] = set()
        self._divergent: set[Block] = set()
        self._users = defaultdict[Register, list[Instruction | Register]](list)
        branches = [jump for jump in kernel.having(Trait.JUMPS) if jump.operands]
        self._slice = reachable(list[Instruction | Register](branches), self._inputs)
        homes = {node.block for node in self._slice if isinstance(node, Instruction)}
        homes.update(i.block for i in kernel.having(Trait.RETURNS) if registers_in(i.operands[0]))
        homes.update(block for function in kernel.functions if everywhere for block in function.blocks)
        self._relevant = reachable(homes, lambda block: block.predecessors)
        self._solve(self._slice)
        self.branches = [b for function in kernel.functions for b in function.blocks if b in self._divergent]
        """The blocks that end with a branch which the lanes may take differently."""

    def is_divergent(self, branch: Block) -> bool:
        return branch in self._divergent

    def varies(self, register: Register) -> bool:
        """Whether a value can differ between lanes, wherever it is read."""
        if register in self._varying:
            return True
        node = register if register in self._parameters.received else register.definition
        if node and node not in self._slice:
            added = reachable([node], lambda user: [n for n in self._inputs(user) if n not in self._slice])
            self._slice.update(added)
            self._solve(added)
        return bool(self._of(register, None))

    def _solve(self, nodes: Iterable[Instruction | Register]) -> None:
        self._pending = dict.fromkeys(nodes)
        while self._pending:
            self._update(self._pending.popitem()[0])

    def _inputs(self, node: Instruction | Register) -> list[Instruction | Register]:
        """A node is an instruction, or a register that a call fills."""
        received = self._parameters.received
        if isinstance(node, Register):
            read = [register for source in received[node] for register in registers_in(source)]
        else:
            read = [] if node.form.has(Trait.FRAGMENTS) or self._is_settled(node) else list(node.reads)
        for register in read:
            self._users[register].append(node)
        return [source for r in read if (source := r if r in received else r.definition)]

    def _is_settled(self, instruction: Instruction) -> bool:
        """Whether every bit of its results varies, whatever else is found out about its sources."""
        form = instruction.form
        is_opaque = not (form.operation or form.has(_LOOKED_INTO) or isinstance(instruction, Phi))
        return is_opaque and not self._varying.keys().isdisjoint(instruction.reads)

    def _update(self, node: Instruction | Register) -> None:
        if isinstance(node, Register):
            bits = _ALL * any(self._passes_varying(source) for source in self._parameters.received[node])
            self._set([node], bits)
        elif self._is_settled(node):
            self._set(node.writes, _ALL)
        elif not node.form.has(Trait.JUMPS):
            self._set(node.writes, self._result(node))
        elif node.block not in self._divergent and self._of(node.operands[0], node.block):
            self._diverge(node.block)

    def _passes_varying(self, source: Operand) -> bool:
        """Wherever it is passed from, so it varies if any loop round its definition is left apart."""
        return any(isinstance(leaf, Symbol) or self._of(leaf, None) for leaf in leaves(source))

    def _set(self, registers: Iterable[Register], bits: int) -> None:
        for register in registers if bits else ():
            old = self._varying.get(register, 0)
            new = old | bits & low_bits(register.type.bits)
            if new != old:
                self._varying[register] = new
                self._pending.update(dict.fromkeys(self._users[register]))

    def _diverge(self, branch: Block) -> None:
        self._divergent.add(branch)
        divergence = Divergence(branch, self._kernel.get(Loops, branch.function), self._relevant)
        for join in divergence.joins.keys() - self._joins:
            self._joins.add(join)
            self._pending.update({phi: None for phi in join.phis if phi in self._slice})
        for loop in set(divergence.loops) - self._left_apart:
            self._left_apart.add(loop)
            written = (
                r for block in loop.blocks for i in (*block.phis, *block.instructions) for r in i.writes
            )
            self._pending.update(
                {user: None for register in written for user in self._users.get(register, ())}
            )

    def _of(self, operand: Operand, place: Block | None) -> int:
        """The bits of an operand that can differ where it is read."""
        if isinstance(operand, Register):
            if self._left_apart and operand.definition and operand.definition.block is not place:
                home = operand.definition.block
                for loop in self._kernel.get(Loops, home.function).around(home):
                    if loop in self._left_apart and (place is None or place not in loop):
                        return low_bits(operand.type.bits) if constant_of(operand) is None else 0
            return self._varying.get(operand, 0)
        if isinstance(operand, Integer):
            return 0
        if isinstance(operand, Special):
            return self._special(operand)
        parts = leaves(operand)
        return _ALL * any(self._of(part, place) for part in parts if part is not operand)

    def _special(self, register: Special) -> int:
        block, group = self._kernel.block, self._group
        if register.name == "%tid" and block:
            return _thread_index_bits(block, group.size)[register.axis or 0]
        whole_rows = group.whole_rows or self._kernel.cluster.blocks > 1
        if register.name == "%tid" and whole_rows and group.size == WARP_SIZE:
            return 0 if register.axis else _LOWEST
        varies = register.name in PER_LANE or (register.name in PER_WARP and group.size > WARP_SIZE)
        return self._bits.of(register, 32).possible * varies

    def _result(self, instruction: Instruction) -> int:
        form, block = instruction.form, instruction.block
        if isinstance(instruction, Phi) and block in self._joins and len(set(instruction.reads)) > 1:
            return _ALL
        sources = [self._of(source, block) for source in instruction.sources]
        if form.has(Trait.EFFECT | Trait.VARYING):
            return _ALL * self._effect_varies(instruction, sources)
        if not any(sources):
            return 0
        if count := len(choices(instruction)):
            bits = _ALL * any(sources[count:])
            for source in sources[:count]:
                bits |= source
            return bits
        if form.operation and len(instruction.writes) == 1 == len(leaves(instruction.operands[0])):
            result = instruction.writes[0]
            if result_type(instruction).bits == result.type.bits:
                return self._computed(instruction, sources) & self._bits.of(result, result.type.bits).possible
        return _ALL

    def _effect_varies(self, instruction: Instruction, sources: list[int]) -> bool:
        form = instruction.form
        if instruction.block in self._group.unordered and not form.has(Trait.INVARIANT):
            return True
        if form.has(Trait.BROADCASTS | Trait.SHUFFLES) and self._group.size == WARP_SIZE:
            if form.has(Trait.MASKED) and sources[-1]:
                return True
            return form.has(Trait.SHUFFLES) and not _is_broadcast(instruction, sources)
        if form.has(Trait.VARYING) or any(sources):
            return True
        return form.has(Trait.READS) and "local" in self._kernel.get(Addresses).spaces(instruction)

    def _computed(self, instruction: Instruction, varying: list[int]) -> int:
        form, width = instruction.form, result_type(instruction).bits
        type = form.type
        known = [*self._bits.sources(instruction), *[Bits.exactly(0, 1)] * 3]
        (x, y, z), (a, b, c) = known[:3], [*varying, 0, 0][:3]
        if type.signed:  # a sign that varies is as many bits as one likes
            a, b = (bits | -(bits & 1 << type.bits - 1) for bits in (a, b))
        match form.operation:
            case "and":
                return a & y.possible | b & x.possible
            case "or":
                return a & ~y.certain | b & ~x.certain
            case "xor" | "not":
                return a | b
            case "cvt":
                return a if type.signed else a & low_bits(type.bits)
            case "shl" if y.constant is not None:
                return a << min(y.constant, width)
            case "shr" if y.constant is not None:
                return a >> min(y.constant, width)
            case "add":
                return _sum(x, a, y, b)
            case "sub":
                return a if not b and y.alignment >= a.bit_length() and a > 0 else _from(a | b)
            case "mul" | "mad" if form.words["half"] != "hi":
                x, y = extended(x, type, width), extended(y, type, width)
                if not b and y.constant and y.constant.bit_count() == 1:
                    factors = a << y.alignment
                else:
                    factors = _from(a) << y.alignment | _from(b) << x.alignment
                whole = product(x, y, width)
                return _sum(whole, factors & whole.possible, z, c)
            case "div" if y.constant and not (type.signed and x.possible >> width - 1):
                return _ALL * (a < 0 or a.bit_length() > y.alignment)
            case "setp":
                return _ALL * (bool(c) or not _compares_alike(form.words["cmp"], x, a, y, b))
        return _ALL


def _sum(x: Bits, x_varying: int, y: Bits, y_varying: int) -> int:
    varying = x_varying | y_varying
    carries = varying < 0 or trailing_zeros(x.possible & y.possible) < varying.bit_length()
    return _from(varying) if carries else varying


def _compares_alike(relation: str, x: Bits, x_varying: int, y: Bits, y_varying: int) -> bool:
    """Whether an order between values that differ only in their low bits is settled by the high ones."""
    if relation in ("eq", "ne") or (x_varying and y_varying) or x_varying | y_varying < 0:
        return False
    low = low_bits((x_varying | y_varying).bit_length())
    bound, from_below = (y, True) if x_varying else (x, False)
    is_strict_below = (relation in ("lt", "lo", "ge", "hs")) == from_below
    return not bound.possible & low if is_strict_below else bound.certain & low == low


def _is_broadcast(shuffle: Instruction, sources: list[int]) -> bool:
    """Whether all lanes read the same lane of the whole warp."""
    bounds = constant_of(shuffle.sources[2])
    return shuffle.form.words["mode"] == "idx" and not sources[1] and (bounds or 0) & 0x1F1F == _LOWEST
