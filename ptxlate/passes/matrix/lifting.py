"""The work that is done in the layout of a product's sums, and no longer in PTX's.

It starts from the results of products, and takes in the twins that read them, and so on, round loops too.
What those read besides joins in if it is cheap there, and takes its own readers along.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ptxlate.ir.model import Instruction
from ptxlate.passes.matrix.accesses import Loads
from ptxlate.passes.matrix.bundles import Bundle, Facts, Twins, inputs, outputs
from ptxlate.passes.matrix.costs import Costs
from ptxlate.plan.fragments import Bits


class Lifting:
    def __init__(self, facts: Facts, loads: Loads, results: dict[Bundle, Bits]) -> None:
        self._facts = facts
        self.bundles = dict(results)  # with the lanes that each is made in
        self.twins: dict[Twins, Bits] = {}
        self._twins_of: dict[Instruction, Twins] = {}
        self._readers = facts.readers
        self._spread(results)
        self._spread(self._adopt(Costs(facts, loads, self.bundles)))
        self._prune(Costs(facts, loads, dict(self.bundles)))

    def _lift(self, twins: Twins, lanes: Bits) -> list[Bundle]:
        """The bundles that it adds."""
        is_free = len(set(twins)) == len(twins) and self._twins_of.keys().isdisjoint(twins)
        if (
            not is_free
            or not self._facts.are_twins(twins)
            or not all(map(self._facts.makers, outputs(twins)))
        ):
            return []
        self.twins[twins] = lanes
        self._twins_of.update(dict.fromkeys(twins, twins))
        self.bundles.update(dict.fromkeys(outputs(twins), lanes))
        return outputs(twins)

    def _spread(self, starts: Iterable[Bundle]) -> None:
        pending = list(starts)
        for bundle in pending:  # grows as more are found
            for twins in self._reading(bundle):
                pending += self._lift(twins, self.bundles[bundle])

    def _reading(self, bundle: Bundle) -> Iterator[Twins]:
        """Instructions of one kind that read the members in the same operand, matched in their order."""
        alike = [defaultdict[object, list[Instruction]](list) for _ in bundle]
        for kinds, register in zip(alike, bundle, strict=True):
            for reader, slot in self._readers[register]:
                if reader not in self._twins_of:
                    kinds[reader.form, reader.block, slot].append(reader)
        for kind in alike[0]:
            yield from zip(*(kinds.get(kind, ()) for kinds in alike), strict=False)

    def _adopt(self, costs: Costs) -> list[Bundle]:
        facts, adopted, pending = self._facts, [], list(self.twins)
        for twins in pending:  # grows as more are found
            lanes = self.twins[twins]
            for bundle, block in inputs(twins):
                is_new = (
                    bundle not in self.bundles
                    and not facts.is_tabulated(bundle)
                    and not facts.is_uniform(bundle)
                )
                makers = facts.makers(bundle) if is_new and len(bundle) > 1 else None
                if (
                    makers
                    and not costs.of(bundle, lanes, block).moves
                    and (added := self._lift(makers, lanes))
                ):
                    adopted += added
                    pending.append(makers)
        return adopted

    def _prune(self, costs: Costs) -> None:
        pending = dict.fromkeys(self.twins)
        while pending:
            twins = pending.popitem()[0]
            if twins in self.twins and (self._is_needed_early(twins) or self._is_in_vain(twins, costs)):
                del self.twins[twins]
                for bundle in outputs(twins):
                    del self.bundles[bundle]
                for twin in twins:
                    del self._twins_of[twin]
                earlier = (register.definition for bundle, _ in inputs(twins) for register in bundle)
                pending.update({self._twins_of[made]: None for made in earlier if made in self._twins_of})

    def _is_needed_early(self, twins: Twins) -> bool:
        """Twins are done where the last of them stood, and only their like can wait for that."""
        position = self._facts.position
        block, last = twins[0].block, max(map(position, twins))
        for bundle in outputs(twins):
            for reader in (reader for register in bundle for reader, _ in self._readers[register]):
                if reader.block is block and 0 <= position(reader) <= last:
                    own = self._twins_of.get(reader)
                    read = (
                        {other for other, _ in inputs(own) if not set(other).isdisjoint(bundle)}
                        if own
                        else None
                    )
                    if read != {bundle}:
                        return True
        return False

    def _is_in_vain(self, twins: Twins, costs: Costs) -> bool:
        """Whether the result goes straight back to PTX's layout, although an operand was moved for it."""
        readers = (
            reader for twin in twins for register in twin.writes for reader, _ in self._readers[register]
        )
        if any(reader in self._twins_of or reader.form.opcode == "layout.move" for reader in readers):
            return False
        return any(costs.of(bundle, self.twins[twins], block).moves for bundle, block in inputs(twins))
