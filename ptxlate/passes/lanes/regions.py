"""The parts of a kernel within which lanes take turns. Each has one way in, where its lanes are together."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ptxlate.analysis.effects import Effects
from ptxlate.analysis.lockstep import Hazard
from ptxlate.analysis.loops import Loops
from ptxlate.analysis.waits import Waits
from ptxlate.ir.flow import common_dominator, cut, link
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction
from ptxlate.isa.forms import Trait

_STOPS = Trait.CONVERGENT | Trait.EXITS | Trait.TRAPS


@dataclass(eq=False)
class Region:
    above: Block  # its terminator is the first thing in the region
    blocks: dict[Block, None]
    hazards: list[Hazard]

    @property
    def kinds(self) -> frozenset[Hashable] | None:
        """Of the meetings that lanes may reach at different instructions; None for all."""
        if not all(hazard.needed for hazard in self.hazards):
            return None
        return frozenset().union(*(hazard.kinds for hazard in self.hazards))

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def holds(self, hazard: Hazard) -> bool:
        starts = hazard.branch.block is self.above or hazard.branch.block in self.blocks
        return starts and all(instruction.block in self.blocks for instruction in hazard.needed)


def may_stop_in(kernel: Kernel, call: Instruction) -> bool:
    """Whether an instruction calls a function in which a lane may have to stop for others."""
    if not call.form.has(Trait.CALLS):
        return False
    return call in kernel.get(Waits).calls or bool(kernel.get(Effects).of(call).traits & _STOPS)


def has_stops(kernel: Kernel, blocks: Collection[Block]) -> bool:
    waits = kernel.get(Waits).loops.get(kernel.entry, ())
    return any(loop.header in blocks for loop in waits) or any(
        instruction.form.has(Trait.CONVERGENT) or may_stop_in(kernel, instruction)
        for block in blocks
        for instruction in block.instructions
    )


def enclose(kernel: Kernel, hazards: Sequence[Hazard]) -> list[Region]:
    """Regions that hold the hazards and do not overlap. One that brings in a function is the whole kernel."""
    regions = _merged(kernel, hazards) if all(hazard.needed for hazard in hazards) else []
    calls = any(
        may_stop_in(kernel, instruction) for region in regions for instruction in region.instructions()
    )
    if not hazards or (regions and not calls):
        return regions
    first, *others = kernel.entry.blocks
    whole = Hazard(hazards[0].reason, hazards[0].branch)
    return [Region(first, {b: None for b in others if not b.terminator.form.has(Trait.RETURNS)}, [whole])]


def _merged(kernel: Kernel, hazards: Sequence[Hazard]) -> list[Region]:
    """A region for each hazard that none holds yet, merged with those that it touches."""
    owners: dict[Block, Region] = {}
    for hazard in hazards:
        if (region := owners.get(hazard.branch.block)) and region.holds(hazard):
            region.hazards.append(hazard)
            continue
        region = _around(kernel, [hazard])
        while touching := dict.fromkeys(filter(None, map(owners.get, (region.above, *region.blocks)))):
            for block in (block for other in touching for block in (other.above, *other.blocks)):
                del owners[block]
            region = _around(kernel, [hazard for other in (*touching, region) for hazard in other.hazards])
        owners |= dict.fromkeys((region.above, *region.blocks), region)
    return list(dict.fromkeys(owners.values()))


def _around(kernel: Kernel, hazards: list[Hazard]) -> Region:
    needed = {instruction.block: None for hazard in hazards for instruction in hazard.needed}
    while True:
        above = common_dominator([*needed, *(hazard.branch.block for hazard in hazards)])
        if above in needed:
            assert above.dominator
            above = above.dominator
        blocks = _between(above, needed)
        # A stop past a loop's exit may be for lanes that are still going round, so those must take turns too.
        for loop in kernel.get(Loops, kernel.entry).around(above):
            if has_stops(kernel, {block: None for block in blocks if block not in loop}):
                needed |= dict.fromkeys(loop.blocks)
        if above not in needed:
            return Region(above, blocks, hazards)


def _between(above: Block, ends: Iterable[Block]) -> dict[Block, None]:
    blocks = reachable(ends, lambda block: [source for source in block.predecessors if source is not above])
    return dict.fromkeys(sorted(blocks, key=lambda block: block.order))


def carve(kernel: Kernel, hazards: Sequence[Hazard]) -> list[Region]:
    """The same as `enclose`, with blocks cut so that each region starts at an edge, and ends early."""
    if not hazards:
        return []
    function = kernel.entry
    needed = {instruction for hazard in hazards for instruction in hazard.needed}
    for block in function.blocks:
        last = max((index for index, i in enumerate(block.instructions) if i in needed), default=None)
        if block.terminator.form.has(Trait.RETURNS):
            cut(block, len(block.instructions) - 1)
        if last is not None and last < len(block.instructions) - 1:
            cut(block, last + 1)
    cut(function.blocks[0], 0, "body")
    _relink(kernel)
    regions = enclose(kernel, hazards)
    for region in regions:
        first = cut(region.above, len(region.above.instructions) - 1, "first_turn")
        region.blocks = {first: None} | region.blocks
    _relink(kernel)
    return regions


def _relink(kernel: Kernel) -> None:
    link(kernel.entry)
    kernel.changed()
