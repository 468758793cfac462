"""Whether a bundle comes into a view more cheaply by a move, or by making it there in the first place."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ptxlate.ir.model import Block, Phi
from ptxlate.isa.forms import Trait
from ptxlate.passes.matrix.accesses import Loads
from ptxlate.passes.matrix.bundles import Bundle, Facts, inputs, without_repeats
from ptxlate.plan.fragments import Arrangement, Bits

_MOVE = 2.0  # instructions for each register
_ROUNDS = 8  # what a loop is taken to have
_TALLEST = 24  # instructions, one on top of the other, that are made anew for one bundle


class Cost(NamedTuple):
    """Instructions that the kernel gains for each register of the view."""

    instructions: float
    height: int = 0
    moves: bool = False


class Costs:
    """`lifted` has the bundles that are made in other lanes already."""

    def __init__(self, facts: Facts, loads: Loads, lifted: Mapping[Bundle, Bits]) -> None:
        self._facts, self._loads, self._lifted = facts, loads, lifted
        self._members = {register for bundle in lifted for register in bundle}
        self._known: dict[tuple[Bundle, Bits], Cost] = {}

    def of(self, bundle: Bundle, lanes: Bits, user: Block, depth: int = 0) -> Cost:
        facts = self._facts
        bundle, lanes = without_repeats(bundle, lanes)
        if self._lifted.get(bundle) == lanes or facts.is_tabulated(bundle) or facts.is_uniform(bundle):
            return Cost(0)
        loops = facts.home_depth(bundle)
        move = Cost(_MOVE * _ROUNDS ** min(loops, facts.depth[user]), moves=True)
        if (bundle, lanes) not in self._known:
            if loops > facts.depth[user] or depth > _TALLEST or not self._members.isdisjoint(bundle):
                return move
            self._known[bundle, lanes] = Cost(0)  # for a phi that depends on itself
            anew = self._anew(bundle, lanes, depth + 1)
            pays = anew and anew.instructions < move.instructions and anew.height <= _TALLEST
            self._known[bundle, lanes] = anew if anew and pays else move
        return self._known[bundle, lanes]

    def _anew(self, bundle: Bundle, lanes: Bits, depth: int) -> Cost | None:
        """The old instructions are taken to die, so only lanes that repeat each other's work cost more."""
        facts = self._facts
        parts = 1 << len(Arrangement.over(lanes, facts.kernel.layout).registers)
        own = max(0, 1 - len(bundle) / parts) * _ROUNDS ** facts.home_depth(bundle)
        needed: list[tuple[Bundle, Bits, Block]]
        by_byte = self._loads.gathered(bundle, lanes)
        if loads := self._loads.of(by_byte[0] if by_byte else bundle):
            kind, alone = loads[0].kind, without_repeats(bundle[:1] * len(bundle), lanes)[1]
            terms = {term for load in loads for term, _ in facts.tabulate(load.address)[1]}
            needed = [((term,), alone, kind.epoch.block) for term in sorted(terms, key=facts.serial_of)]
            own *= kind.type.bits < 32
            sharing = parts * len(bundle)
        elif twins := facts.makers(bundle):
            needed = [(operand, lanes, block) for operand, block in inputs(twins)]
            own *= not isinstance(twins[0], Phi) and not twins[0].form.has(Trait.MOVES)
            sharing = 1
        else:
            return None
        height = 0
        for operand, held, block in needed:
            cost = self.of(operand, held, block, depth)
            own += cost.instructions / max(sharing, len(facts.readers[operand[0]]))
            height = max(height, cost.height + 1)
        return Cost(own, height)
