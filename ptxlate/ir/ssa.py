"""Into SSA form and out of it.

Outside SSA form a register is a variable: any instruction may write it, and there are no phis. A pass that
rebuilds the flow graph edits it in that state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from ptxlate.ir.edit import add_phi, make, remove, replace_uses
from ptxlate.ir.flow import dominance_frontiers, link
from ptxlate.ir.graphs import reachable
from ptxlate.ir.model import Block, Function, Instruction, Register, registers_in
from ptxlate.isa.forms import any_form


@contextmanager
def variables(function: Function) -> Iterator[None]:
    destruct(function)
    yield
    link(function)
    construct(function)


def destruct(function: Function) -> None:
    """Replace each phi by copies, which `construct` folds away again."""
    for block in function.blocks:
        heads = []
        for phi in block.phis:
            result = phi.writes[0]
            carrier = result.twin()
            for source, value in phi.incoming.items():
                source.insert(len(source.instructions) - 1, make(phi, "copy", carrier, value))
            heads.append(make(phi, "copy", result, carrier))
        block.phis = []
        block.insert(0, *heads)


def construct(function: Function) -> None:
    """Cytron's algorithm, for the few registers that are not written once, above their uses."""
    writers, crossing = _survey(function)
    if writers:
        frontiers = dominance_frontiers(function)
        sites = defaultdict[Block, list[Register]](list)
        for register in crossing:
            first = [join for block in writers.get(register, ()) for join in frontiers[block]]
            for block in reachable(first, frontiers.__getitem__):
                sites[block].append(register)
        _Renaming(function, set(writers), sites).run()


def _survey(function: Function) -> tuple[dict[Register, list[Block]], dict[Register, None]]:
    """The registers to rename with the blocks that write them, and those that are read from another block."""
    copy, entry = any_form("copy"), function.blocks[0]
    writers = {register: [entry] for formal in function.formals for register in registers_in(formal)}
    renamed: set[Register] = set()
    crossing: dict[Register, None] = {}
    for block in function.blocks:
        for instruction in block.instructions:
            for register in instruction.reads:
                blocks = writers.get(register)
                if not blocks or blocks[-1] is not block:
                    crossing[register] = None
                    if not blocks or not blocks[0].dominates(block):
                        renamed.add(register)
            for register in instruction.writes:
                if register in writers or instruction.form is copy:
                    renamed.add(register)
                    writers.setdefault(register, []).append(block)
                else:
                    writers[register] = [block]
                    register.definition = instruction  # not one in code that was dropped
    for register in renamed.difference(writers):
        register.definition = None
    chosen = {register: blocks for register, blocks in writers.items() if register in renamed}
    return chosen, {register: None for register in crossing if register in chosen}


class _Renaming:
    """Each write gets a new register. The old one stays as the parameter, or as the value of "never set"."""

    def __init__(
        self, function: Function, renamed: set[Register], sites: dict[Block, list[Register]]
    ) -> None:
        self._function = function
        self._renamed = renamed
        self._sites = sites
        self._current = {register: register for register in renamed}
        self._undo: list[tuple[Register, Register]] = []
        self._joins = {(b, r): r.twin() for b, registers in sites.items() for r in registers}
        self._incoming: dict[Register, dict[Block, Register]] = {join: {} for join in self._joins.values()}
        self._read: list[Register] = []
        self._copies: list[Instruction] = []

    def run(self) -> None:
        scopes: list[tuple[Block, int]] = []
        for block in sorted(self._function.blocks, key=lambda block: block.span):
            while scopes and not scopes[-1][0].dominates(block):
                for _ in range(len(self._undo) - scopes.pop()[1]):
                    register, value = self._undo.pop()
                    self._current[register] = value
            scopes.append((block, len(self._undo)))
            self._rename(block)
        for register in self._renamed:
            register.definition = None
        remove(self._copies)
        self._place_phis()

    def _set(self, register: Register, value: Register) -> Register:
        self._undo.append((register, self._current[register]))
        self._current[register] = value
        return value

    def _fresh(self, register: Register) -> Register:
        return self._set(register, register.twin()) if register in self._renamed else register

    def _rename(self, block: Block) -> None:
        copy, renamed, current = any_form("copy"), self._renamed, self._current
        for register in self._sites.get(block, ()):
            self._set(register, self._joins[block, register])
        for instruction in block.instructions:
            if instruction.form is copy:
                self._set(instruction.writes[0], current.get(instruction.reads[0], instruction.reads[0]))
                self._copies.append(instruction)
                continue
            if not renamed.isdisjoint(instruction.reads):
                instruction.replace_reads(current)
                self._read += instruction.reads
            if not renamed.isdisjoint(instruction.writes):
                instruction.replace_writes(self._fresh)
        for successor in dict.fromkeys(block.successors):
            for register in self._sites.get(successor, ()):
                self._incoming[self._joins[successor, register]][block] = current[register]

    def _place_phis(self) -> None:
        """Only those that something reads, and that choose between values."""
        live = reachable(self._read, lambda value: self._incoming.get(value, {}).values())
        replacements = self._trivial([join for join in self._incoming if join in live])
        for (block, _), join in self._joins.items():
            if join in live and join not in replacements:
                add_phi(block, join, {source: self._incoming[join][source] for source in block.predecessors})
        replace_uses(self._function, replacements)

    def _trivial(self, joins: list[Register]) -> dict[Register, Register]:
        same: dict[Register, Register] = {}

        def final(value: Register) -> Register:
            while value in same:
                value = same[value]
            return value

        count = -1
        while count < len(same):
            count = len(same)
            for join in joins:
                if (
                    join not in same
                    and len(values := set(map(final, self._incoming[join].values())) - {join}) == 1
                ):
                    same[join] = values.pop()
        return same
