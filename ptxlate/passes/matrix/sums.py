"""Sums that stay in AMD's layout from one product to the next, round loops too.

Packing and unpacking need the whole warp. PTX promises that only at a matrix instruction, so a loop qualifies
if it has one way out, and a matrix instruction that every round passes before it repeats or leaves.
"""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.analysis.dataflow import Users
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.ir.edit import Cursor, add_phi, remove_dead_code, replace_uses
from ptxlate.ir.flow import link, merge_edges
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Operand, Phi, Register, Sink, Vector, items_of
from ptxlate.ir.values import copied, definition_of, original
from ptxlate.isa.forms import Trait, any_form
from ptxlate.passes import pass_
from ptxlate.plan.floats import plan_floats
from ptxlate.plan.matrix_cores import Sums

_Values = tuple[Operand, ...]  # sums in PTX's layout


@pass_("keep-sums")
def keep_sums(kernel: Kernel) -> bool:
    """Drop the unpacking and packing between products, and move what is left of it out of loops."""
    packs = kernel.uses.get(any_form("sums.pack"), [])
    flushes = bool(packs) and kernel.get(plan_floats).flushes
    for function in dict.fromkeys(pack.block.function for pack in packs):
        own = [pack for pack in packs if pack.block.function is function]
        _give_loops_edges(kernel, function)
        for pack in own:
            _fold_scaling(pack, kernel.get(Users), flushes)
        remove_dead_code(function)
        kernel.changed()
        _Keeping(kernel, function).run(own)
        kernel.changed()
        _sink_unpacking(kernel, function)
    return bool(packs)


def _whole_loops(kernel: Kernel, function: Function) -> Iterator[Loop]:
    """Those that qualify, outer ones first."""
    whole = {
        instruction.block
        for instruction in kernel.having(Trait.FRAGMENTS)
        if instruction.form.has(Trait.EFFECT)
    }
    for loop in kernel.get(Loops, function).all:
        if loop.is_reducible and len(loop.exits) == 1:
            ends = (*loop.latches, loop.exits[0][0])
            if any(all(map(block.dominates, ends)) for block in loop.blocks if block in whole):
                yield loop


def _give_loops_edges(kernel: Kernel, function: Function) -> None:
    """A block of its own on the way into each loop that qualifies, and one on the way out."""
    for header in [loop.header for loop in _whole_loops(kernel, function)]:
        loop = kernel.get(Loops, function).innermost[header]
        ((last, after),) = loop.exits
        merge_edges(loop.entries, header, f"{header.name}.pack")
        merge_edges([last], after, f"{after.name}.unpack")
        link(function)
        kernel.changed()


def _fold_scaling(pack: Instruction, users: Users, flushes: bool) -> None:
    """Do the multiplications of a product's C in AMD's layout.

    Attention rescales its sums in every round. Moving the few factors costs far less than moving the sums.
    """
    kind: Sums = pack.detail
    wanted = {"f32": ("f32", flushes), "f16": ("f16x2", False)}.get(kind.element)
    pairs = []
    for item in items_of(pack.operands[1]):
        made = definition_of(item)
        if (
            not made
            or not made.form.has(Trait.PRODUCT)
            or made.block is not pack.block
            or len(made.reads) != 2
        ):
            return
        words = made.form.words
        if (words["type"], "ftz" in words) != wanted or words.get("rnd", "rn") != "rn" or "sat" in words:
            return
        if _real_users(made.writes[0], users) != [pack]:
            return
        pairs.append(made.reads)
    left, right = zip(*pairs, strict=True)
    sums, factors = (left, right) if len(set(left)) >= len(set(right)) else (right, left)
    if all(
        isinstance(made := definition_of(s), Phi) or (made and made.form.has(Trait.FRAGMENTS)) for s in sums
    ):
        scaled, unscaled = pack.writes[0], pack.writes[0].twin()
        pack.set_operands((unscaled, Vector(sums)))
        after = Cursor(pack.block, pack, pack.block.instructions.index(pack) + 1)
        after.do("sums.scale", scaled, unscaled, Vector(factors), detail=kind)


def _copies(register: Register, users: Users) -> dict[Register, None]:
    return reachable([register], lambda value: [user.writes[0] for user in users.of(value) if copied(user)])


def _real_users(register: Register, users: Users) -> list[Instruction]:
    return [user for value in _copies(register, users) for user in users.of(value) if not copied(user)]


def _packed(values: _Values, kind: Sums) -> Register | None:
    """The sums in AMD's layout that these were unpacked from, complete and in order."""
    unpack = definition_of(values[-1])
    if not unpack or unpack.form is not any_form("sums.unpack") or unpack.detail != kind:
        return None
    pairs = zip(items_of(unpack.operands[0]), values, strict=True)
    return unpack.reads[0] if all(isinstance(d, Sink) or original(c) is d for d, c in pairs) else None


class _Keeping:
    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._function = function
        self._users = kernel.get(Users)
        self._loops = list(_whole_loops(kernel, function))
        self._joins: dict[tuple[tuple[Phi, ...], Sums], Register] = {}
        self._replacements: dict[Register, Register] = {}

    def run(self, packs: list[Instruction]) -> None:
        for pack in packs:
            values, kind = items_of(pack.operands[1]), pack.detail
            found = _packed(values, kind)
            for loop in self._loops:
                if not found and pack.block in loop:
                    found = self._carried(values, kind, loop, pack)
            if found:
                self._replacements[pack.writes[0]] = found
        replace_uses(self._function, self._replacements)
        remove_dead_code(self._function)

    def _carried(self, values: _Values, kind: Sums, loop: Loop, pack: Instruction) -> Register | None:
        """The sums as a phi in AMD's layout, if all that the loop puts into them are results of products."""
        first = _phis(values, loop)
        if first and (first, kind) not in self._joins and (web := self._web(first, kind, loop)):
            self._rebuild(web, kind, loop, pack)
        return self._joins.get((first, kind)) if first else None

    def _web(self, first: tuple[Phi, ...], kind: Sums, loop: Loop) -> list[tuple[Phi, ...]] | None:
        web = [first]
        for group in web:  # grows as more are found
            block = group[0].block
            arriving = {edge: _incoming(group, edge) for edge in block.predecessors if edge in loop}
            for values in arriving.values():
                earlier = _phis(values, loop)
                if not earlier and not _packed(values, kind):
                    return None
                if earlier and earlier not in web and (earlier, kind) not in self._joins:
                    web.append(earlier)
            # Lanes cannot choose each for itself. Only a product on the way says that they all came one way.
            homes = {made: made.block for values in arriving.values() if (made := definition_of(values[-1]))}
            if sum(home is not block and home.dominates(block) for home in homes.values()) > 1:
                return None
        members = {phi for group in web for phi in group}
        for user in (user for phi in members for user in _real_users(phi.writes[0], self._users)):
            if user.block in loop and not isinstance(user, Phi) and user.form is not any_form("sums.pack"):
                return None
        return web

    def _rebuild(self, web: list[tuple[Phi, ...]], kind: Sums, loop: Loop, pack: Instruction) -> None:
        self._joins.update({(group, kind): pack.writes[0].twin() for group in web})
        for group in web:
            block, incoming = group[0].block, {}
            for edge in block.predecessors:
                values = _incoming(group, edge)
                earlier = _phis(values, loop)
                found = _packed(values, kind) or (self._joins[earlier, kind] if earlier else None)
                incoming[edge] = found or pack.writes[0].twin()
                if not found:
                    Cursor(edge, pack, len(edge.instructions) - 1).do(
                        "sums.pack", incoming[edge], Vector(values), detail=kind
                    )
            add_phi(block, self._joins[group, kind], incoming)
            if block.dominates(after := loop.exits[0][1]):
                self._unpack_after(group, kind, loop, after, pack)

    def _unpack_after(
        self, group: tuple[Phi, ...], kind: Sums, loop: Loop, after: Block, like: Instruction
    ) -> None:
        """Let the readers of the old phis that come after the loop have the new one's values."""
        results = [
            Sink() if phi in group[index + 1 :] else phi.writes[0].twin() for index, phi in enumerate(group)
        ]
        Cursor(after, like, 0).do(
            "sums.unpack", Vector(tuple(results)), self._joins[group, kind], detail=kind
        )
        for phi, result in zip(group, results, strict=True):
            if isinstance(result, Register):
                _redirect_outside(phi.writes[0], result, loop, self._users)


def _redirect_outside(old: Register, new: Register, loop: Loop, users: Users) -> None:
    for value in _copies(old, users):
        for user in users.of(value) if value.definition and value.definition.block in loop else ():
            if user.block not in loop:
                typed = new
                if value.type is not new.type:
                    assert new.definition
                    cursor = Cursor(
                        new.definition.block,
                        user,
                        new.definition.block.instructions.index(new.definition) + 1,
                    )
                    typed = cursor.value(value.name, f"mov.b{new.type.bits}", new, type=value.type)
                user.replace_reads({value: typed})


def _phis(values: _Values, loop: Loop) -> tuple[Phi, ...] | None:
    phis = tuple(made for value in values if isinstance(made := definition_of(value), Phi))
    is_group = len(phis) == len(values) and len({phi.block for phi in phis}) == 1
    return phis if is_group and phis[0].block in loop else None


def _incoming(group: tuple[Phi, ...], edge: Block) -> _Values:
    return tuple(phi.incoming[edge] for phi in group)


def _sink_unpacking(kernel: Kernel, function: Function) -> None:
    """Unpack after a loop what is read only there."""
    users = kernel.get(Users)
    loops = list(_whole_loops(kernel, function))
    for unpack in kernel.uses.get(any_form("sums.unpack"), []):
        readers = [user.block for register in unpack.writes for user in _real_users(register, users)]
        loop = next(
            (loop for loop in loops if unpack.block in loop and not any(map(loop.__contains__, readers))),
            None,
        )
        if loop:
            results = [
                item.twin() if isinstance(item, Register) else item for item in items_of(unpack.operands[0])
            ]
            Cursor(loop.exits[0][1], unpack, 0).do(
                "sums.unpack", Vector(tuple(results)), *unpack.reads, detail=unpack.detail
            )
            for old, new in zip(items_of(unpack.operands[0]), results, strict=True):
                if isinstance(old, Register) and isinstance(new, Register):
                    _redirect_outside(old, new, loop, users)
    remove_dead_code(function)
