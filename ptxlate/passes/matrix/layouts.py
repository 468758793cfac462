"""Layout as a property of values: the moves round products go back to loads and on past arithmetic."""

from __future__ import annotations

from collections.abc import Callable

from ptxlate.ir.edit import remove, remove_dead_code, replace_uses
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Phi, Register
from ptxlate.ir.values import copied
from ptxlate.isa.forms import Trait, any_form
from ptxlate.passes import pass_
from ptxlate.passes.matrix.accesses import Access, Loads, gather_stores, store_runs
from ptxlate.passes.matrix.bundles import Bundle, Facts, View, butterfly, outputs, root
from ptxlate.passes.matrix.lifting import Lifting
from ptxlate.passes.matrix.views import Views
from ptxlate.plan.fragments import Bits, plain_lanes


@pass_("assign-layouts")
def assign_layouts(kernel: Kernel) -> bool:
    """Make each operand of a product in AMD's layout from the start, and leave each result there."""
    moves = kernel.uses.get(any_form("layout.move"), [])
    if not moves:
        return False
    for block in (block for function in kernel.functions for block in function.blocks):
        gather_stores(kernel, block)
    kernel.changed()
    return _in_each_function(kernel, moves, _assign)


@pass_("expand-row-loads")
def expand_row_loads(kernel: Kernel) -> bool:
    """Turn the `ldmatrix` that remain into plain loads, each lane with the address of its own row."""
    return _in_each_function(
        kernel, [i for i in kernel.having(Trait.ROWS) if i.form.has(Trait.READS)], _expand
    )


def _in_each_function(
    kernel: Kernel, instructions: list[Instruction], edit: Callable[[Facts, list[Instruction]], None]
) -> bool:
    for function in dict.fromkeys(instruction.block.function for instruction in instructions):
        edit(Facts(kernel, function), [i for i in instructions if i.block.function is function])
        kernel.changed()
    return bool(instructions)


def _assign(facts: Facts, moves: list[Instruction]) -> None:
    loads, plain = Loads(facts), plain_lanes(facts.kernel.layout)
    outgoing = dict.fromkeys(move for move in moves if move.detail.target.lanes == plain)
    lifting = Lifting(facts, loads, {move.writes: move.detail.source.lanes for move in outgoing})
    views = Views(facts, loads, lifting.bundles)
    for move in outgoing:
        parts = views.parts(move.detail.source.lanes)
        views.made.update({(move.writes, part): value for part, value in zip(parts, move.reads, strict=True)})
    # In the program's order, so that what each needs is there already.
    for twins in sorted(lifting.twins, key=lambda t: (t[0].block.order, max(map(facts.position, t)))):
        for part in views.parts(lifting.twins[twins]):
            views.of(outputs(twins)[0], part, twins[0].block)
    replacements = {
        result: views.of(tuple(map(root, move.reads)), part, move.block)
        for move in moves
        if move not in outgoing
        for result, part in zip(move.writes, views.parts(move.detail.target.lanes), strict=True)
    }
    gone = {*moves, *(twin for twins in lifting.twins for twin in twins)}
    for block in filter(facts.whole.__contains__, facts.function.blocks):
        for stores, elements in store_runs(facts, block):
            if _store_lifted(views, lifting.bundles, elements):
                gone.update(stores)
    readers = {
        instruction: _plain_operands(instruction, views)
        for instruction in facts.function.instructions()
        if instruction not in gone and not views.bundle_of.keys().isdisjoint(map(root, instruction.reads))
    }
    spare = _spare(facts, loads)
    views.finish()
    for reader, operands in readers.items():
        if isinstance(reader, Phi):
            reader.set_incoming(dict(zip(reader.edges, operands, strict=True)))
        else:
            reader.replace_reads(dict(zip(reader.reads, operands, strict=True)))
    remove(gone)
    replace_uses(facts.function, replacements)
    remove_dead_code(facts.function, spare)


def _store_lifted(views: Views, lifted: dict[Bundle, Bits], elements: list[tuple[Register, Access]]) -> bool:
    """Store values from where they are, if they are all the members of some bundles, once each."""
    accesses = dict(elements)
    bundles = dict.fromkeys(views.bundle_of.get(value, ()) for value in accesses)
    if len(accesses) < len(elements) or not all(
        bundle and accesses.keys() >= set(bundle) for bundle in bundles
    ):
        return False
    for bundle in bundles:
        own = [accesses[member] for member in bundle]
        for part in views.parts(lifted[bundle]):
            views.memory.store(views.of(bundle, part, own[0].kind.epoch.block), own, part)
    return True


def _expand(facts: Facts, row_loads: list[Instruction]) -> None:
    loads, plain = Loads(facts), View(plain_lanes(facts.kernel.layout))
    views = Views(facts, loads, {})
    replacements = {
        register: views.memory.load((register,), found, plain)
        for instruction in row_loads
        for register in instruction.writes
        if (found := loads.of((register,)))
    }
    spare = _spare(facts, loads)
    views.finish()
    replace_uses(facts.function, replacements)
    remove_dead_code(facts.function, spare)


def _plain_operands(instruction: Instruction, views: Views) -> list[Register]:
    blocks = (
        instruction.edges if isinstance(instruction, Phi) else [instruction.block] * len(instruction.reads)
    )
    return [
        views.plain(root(register), block)
        if root(register) in views.bundle_of and not copied(instruction)
        else register
        for register, block in zip(instruction.reads, blocks, strict=True)
    ]


def _spare(facts: Facts, loads: Loads) -> set[Instruction]:
    """The loads and shuffles that have no effect but their results."""
    return {i for i in facts.index if i.writes and (loads.of(i.writes[:1]) or butterfly(i) is not None)}
