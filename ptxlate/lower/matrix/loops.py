"""Sums that stay in AMD's layout for a whole loop: packed on the way in, and unpacked on the way out.

Both moves need the whole warp. PTX promises that only at a matrix instruction, so a loop qualifies if
it has one way out, and a matrix instruction that every round passes before it repeats or leaves.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ptxlate.ir import model
from ptxlate.ir.flow import link, natural_loop, redirect
from ptxlate.ir.model import Block, Function, Operand, Register
from ptxlate.isa.types import Type
from ptxlate.lower.matrix.products import Carried, Product, Sums
from ptxlate.lower.matrix.summary import Summary

_Group = tuple[tuple[Operand, ...], Sums]


@dataclass
class _Loop:
    header: Block
    blocks: list[Block]
    entries: list[Block]
    last: Block  # where it is left
    after: Block


def _loops(function: Function, whole: set[Block]) -> Iterator[_Loop]:
    """Those that qualify, outer ones first."""
    for header in list(function.blocks):
        latches = header.latches()
        inside = natural_loop(header, latches) if latches else set()
        exits = [(block, after) for block in inside for after in block.successors if after not in inside]
        if len(exits) != 1 or exits[0][1] is function.exit:
            continue
        if any(all(block.dominates(end) for end in (*latches, exits[0][0])) for block in whole & inside):
            entries = [block for block in header.predecessors if block not in inside]
            yield _Loop(header, sorted(inside, key=lambda block: block.order), entries, *exits[0])


def _insert(sources: list[Block], target: Block, name: str) -> Block:
    block = Block(f"{target.name}.{name}", successors=[target], next=target)
    for source in sources:
        redirect(source, target, block)
    return block


class Loops:
    def __init__(self, summaries: Mapping[Block, Summary]) -> None:
        self._summaries = summaries
        # What the new blocks on the edges of loops do. An entry says whether the sums are known to be zero.
        self.entries: dict[Block, list[tuple[Carried, bool]]] = {}
        self.exits: dict[Block, list[Carried]] = {}
        self._kept: dict[Block, set[Operand]] = {}  # the registers that are carried through each block

    def carry_sums(self, function: Function, whole: set[Block]) -> None:
        """Carry what can be, and unpack the other results that outlive their block.

        The blocks in `whole` have a matrix instruction.
        """
        summaries = {block: self._summaries[block] for block in function.blocks}
        live: set[Operand] = {leaf for result in function.results for leaf in model.leaves(result)}
        for summary in summaries.values():
            live.update(summary.reads, *(product.c for product in summary.takers))
        for loop in _loops(function, whole):
            if carried := self._carry(loop, live):
                self._add_edges(function, loop, carried)
        for block, summary in summaries.items():
            kept = self._kept.get(block, ())
            for register, origin in summary.ends.items():
                if origin and register in live and register not in kept:
                    origin[0].unpacked = True

    def _candidates(self, summaries: list[Summary], live: set[Operand]) -> dict[_Group, Product]:
        found: dict[_Group, Product] = {}
        for summary in summaries:
            for product in summary.takers:
                found[product.c, product.takes] = product
            for product in summary.products:
                if not live.isdisjoint(product.d):
                    found[product.d, product.gives] = product
        groups = Counter(register for registers, _ in found for register in set(registers))
        return {group: product for group, product in found.items() if all(groups[r] == 1 for r in group[0])}

    def _carry(self, loop: _Loop, live: set[Operand]) -> list[Carried]:
        blocks = {block: self._summaries[block] for block in loop.blocks if block in self._summaries}
        summaries = list(blocks.values())
        barred = set().union(self._kept.get(loop.header, ()), *(summary.reads for summary in summaries))
        writers: dict[Operand, list[Summary]] = {}
        for summary in summaries:
            for register in summary.ends.keys() & live:
                writers.setdefault(register, []).append(summary)
        found = {}
        for (operands, sums), example in self._candidates(summaries, live).items():
            writing = dict.fromkeys(summary for register in operands for summary in writers.get(register, ()))
            holders = [summary.holder(operands, sums) for summary in writing]
            if barred.isdisjoint(operands) and all(holders):
                registers = tuple(register for register in operands if isinstance(register, Register))
                shadow = Register(
                    f"{registers[0].name}.sums", Type("sums", "format", 0, sums.type), [None, None]
                )
                found[operands] = carried = Carried(registers, sums, shadow, example)
                for holder in filter(None, holders):
                    holder.carried.append(carried)
        for block, summary in blocks.items():
            self._kept.setdefault(block, set()).update(*found)
            for product in summary.takers:
                product.source = found.get(product.c, product.source)
        return list(found.values())

    def _starts_as_zero(self, loop: _Loop, register: Register) -> bool:
        blocks = loop.entries
        while len(blocks) == 1 and (summary := self._summaries.get(blocks[0])):
            if register in summary.ends:
                return register in summary.zeros
            blocks = blocks[0].predecessors
        return False

    def _add_edges(self, function: Function, loop: _Loop, carried: list[Carried]) -> None:
        zeros = [all(self._starts_as_zero(loop, r) for r in group.registers) for group in carried]
        before = _insert(loop.entries, loop.header, "pack")
        after = _insert([loop.last], loop.after, "unpack")
        function.blocks = link([*function.blocks, before, after])
        self.entries[before] = list(zip(carried, zeros, strict=True))
        self.exits[after] = carried
        for group in carried:
            for register in group.registers:
                register.writers.append(group.example.instruction)
