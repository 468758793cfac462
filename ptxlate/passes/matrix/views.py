"""A bundle in any view: as it is, worked out or loaded for the thread in question, or else moved."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ptxlate.ir.edit import add_phi, make
from ptxlate.ir.model import Block, Instruction, Phi, Register, Vector, mapped
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import bits_type
from ptxlate.passes.matrix.accesses import Loads
from ptxlate.passes.matrix.bundles import (
    Bundle,
    Facts,
    Twins,
    View,
    butterfly,
    inputs,
    outputs,
    without_repeats,
)
from ptxlate.passes.matrix.costs import Costs
from ptxlate.passes.matrix.memory import Memory
from ptxlate.passes.matrix.placement import Placement, Spot
from ptxlate.plan.fragments import THREAD_BITS, Arrangement, Bits, Move, member_bits, places


def _like(register: Register) -> Register:
    return Register(register.name, bits_type(register.type))


class Views:
    """`lifted` has the bundles that are no longer made in PTX's layout."""

    def __init__(self, facts: Facts, loads: Loads, lifted: Mapping[Bundle, Bits]) -> None:
        self._facts, self._loads, self._placement, self._lifted = facts, loads, Placement(facts), lifted
        self._layout = facts.kernel.layout
        self._costs = Costs(facts, loads, lifted)
        self.memory = Memory(facts, self._placement, self.of)
        self.bundle_of = {register: bundle for bundle in lifted for register in bundle}
        self.made: dict[tuple[Bundle, View], Register] = {}
        self._moves: dict[tuple[Bundle, Arrangement, Block], Bundle] = {}
        self._open_phis: list[tuple[Register, Twins, View]] = []

    def parts(self, lanes: Bits) -> list[View]:
        return [View(lanes, ones) for ones in places(Arrangement.over(lanes, self._layout).registers)]

    def of(self, bundle: Bundle, view: View, user: Block) -> Register:
        """For an instruction in a block that the whole wave runs."""
        facts, placement = self._facts, self._placement
        bundle, lanes = without_repeats(bundle, view.lanes)
        view = View(lanes, view.ones)
        if self._lifted.get(bundle) != lanes:
            if facts.is_uniform(bundle):
                positions = [lanes.index(bit) for bit in member_bits(len(bundle))]
                return placement.choice(positions, [self.plain(register, user) for register in bundle])
            if self._costs.of(bundle, lanes, user).moves:
                held = Arrangement.over(lanes, self._layout)
                return self._moved(bundle, held, user)[places(held.registers).index(view.ones)]
        if (bundle, view) not in self.made:
            self._make(bundle, view)
        return self.made[bundle, view]

    def plain(self, register: Register, user: Block) -> Register:
        """As PTX has it."""
        bundle = self.bundle_of.get(register)
        if not bundle:
            return register
        return self._moved(bundle, Arrangement.plain(self._layout, len(bundle)), user)[bundle.index(register)]

    def finish(self) -> None:
        for result, twins, view in self._open_phis:  # grows as more are found
            add_phi(
                twins[0].block, result, {edge: self.of(bundle, view, edge) for bundle, edge in inputs(twins)}
            )
        self.memory.finish()
        self._placement.finish()

    def _make(self, bundle: Bundle, view: View) -> None:
        facts = self._facts
        if bundle not in self._lifted and facts.is_tabulated(bundle):
            tables = [facts.seen(facts.tables.of(register) or (), view) for register in bundle]
            self.made[bundle, view] = self._placement.number(view.merged(tables))
        elif by_byte := self._loads.gathered(bundle, view.lanes):
            self.made[bundle, view] = self.memory.gather(
                [(b, self._loads.of(b) or ()) for b in by_byte], view
            )
        elif loads := self._loads.of(bundle):
            self.made[bundle, view] = self.memory.load(bundle, loads, view)
        else:
            twins = facts.makers(bundle)
            assert twins
            results = self._repeat(twins, view)
            self.made.update({(own, view): r for own, r in zip(outputs(twins), results, strict=False)})

    def _repeat(self, twins: Twins, view: View) -> Sequence[Register]:
        first, placement = twins[0], self._placement
        spot = Spot(first.block, max(map(self._facts.position, twins)))
        if first.form.has(Trait.SHUFFLES):
            return [self._shuffled(twins, view, spot)]
        if isinstance(first, Phi):
            result = _like(first.writes[0])
            placement.declare(result, spot)
            self._open_phis.append((result, twins, view))
            return [result]
        operands = iter([self.of(bundle, view, block) for bundle, block in inputs(twins)])
        results = mapped(first.operands[0], lambda leaf: _like(leaf) if type(leaf) is Register else leaf)
        sources = [
            mapped(s, lambda leaf: next(operands) if type(leaf) is Register else leaf) for s in first.sources
        ]
        repeated = Instruction(first.form, (results, *sources), first.origin, first.statement, first.detail)
        placement.put(spot, repeated)
        return repeated.writes

    def _shuffled(self, twins: Twins, view: View, spot: Spot) -> Register:
        """A step along a fixed bit of the view only picks another register."""
        steps = places(THREAD_BITS)[butterfly(twins[0]) or 0]
        ((bundle, block),) = inputs(twins)
        source = self.of(bundle, View(view.lanes, view.ones ^ steps.difference(view.lanes)), block)
        mask = sum(1 << position for position, bit in enumerate(view.lanes) if bit in steps)
        if not mask:
            return source
        result = _like(twins[0].writes[0])
        self._placement.put(spot, make(twins[0], "wave.across", result, source, mask))
        return result

    def _moved(self, bundle: Bundle, target: Arrangement, user: Block) -> Bundle:
        if lanes := self._lifted.get(bundle):
            source = Arrangement.over(lanes, self._layout)
            values = tuple(self.of(bundle, part, user) for part in self.parts(lanes))
        else:
            source = Arrangement.plain(self._layout, len(bundle))
            values = tuple(self.plain(register, user) for register in bundle)
        spot = self._spot_for_move(self._placement.after(values), user)
        key = values, target, spot.block
        if key not in self._moves:
            results = self._moves[key] = tuple(_like(bundle[0]) for _ in places(target.registers))
            move = make(
                user.terminator, "layout.move", Vector(results), Vector(values), detail=Move(source, target)
            )
            self._placement.put(spot, move)
        return self._moves[key]

    def _spot_for_move(self, earliest: Spot, user: Block) -> Spot:
        """The first of those with the fewest loops round them, among all that the whole wave passes."""
        path = [user]
        while path[-1] is not earliest.block:
            assert path[-1].dominator
            path.append(path[-1].dominator)
        best = min(
            (block for block in reversed(path) if block in self._facts.whole),
            key=self._facts.depth.__getitem__,
        )
        return earliest if best is earliest.block else Spot(best, -1)
