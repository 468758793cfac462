"""Where lanes in lockstep would not behave as NVIDIA's do, which make progress on their own.

After a divergent branch, a wave runs some of its lanes while the others stand still. That goes wrong in
three ways, and each is a `Hazard`:

- The running lanes wait in a loop, for what those that stand still would write.
- They are at a meeting, whose other members would come to a like instruction elsewhere, or to this one in
  another round of a loop.
- They are at a barrier, which on NVIDIA would wait for the others to write their last and exit.
"""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import permutations, product

from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.divergence import Divergence
from ptxlate.analysis.effects import Ahead, Effects
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.analysis.meetings import MEETS, can_match, is_for_whole_warp, kind_of
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.analysis.waits import Waits
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Not, Operand
from ptxlate.ir.values import definition_of, original
from ptxlate.isa.forms import Trait


@dataclass(frozen=True)
class Hazard:
    """`needed` must run while lanes take turns. If it is empty, that goes for the whole kernel."""

    reason: str
    branch: Instruction  # that parts the lanes
    needed: tuple[Instruction, ...] = ()
    kinds: frozenset[Hashable] = frozenset()  # of the meetings that lanes reach at different instructions


def _blocks_ahead_of(function: Function, instructions: set[Instruction]) -> dict[Block, None]:
    """Those from which a lane can get to one of the instructions, or return to a caller."""
    own = [i.block for i in instructions if i.block.function is function]
    if not function.is_kernel:
        own += [block for block in function.blocks if block.terminator.form.has(Trait.RETURNS)]
    return reachable(own, lambda block: block.predecessors)


def _holds_up(passable: Container[Hashable], instruction: Instruction) -> bool:
    """Whether a lane stays there until its whole warp has come. Some kinds it can complete from afar."""
    is_whole = instruction.form.has(MEETS) and is_for_whole_warp(instruction)
    return is_whole and kind_of(instruction) not in passable


def _in_kernel(hazard: Hazard) -> Hazard:
    """One in a function concerns its callers too."""
    return hazard if hazard.branch.block.function.is_kernel else Hazard(hazard.reason, hazard.branch)


class Leaving:
    """Lanes that write memory and leave, while others go on to a barrier and read it."""

    def __init__(self, kernel: Kernel, group: Group) -> None:
        self._kernel, self._group = kernel, group
        self.hazards: list[Hazard] = []
        self.edges: list[tuple[Block, Block]] = []
        """By which the lanes of those hazards leave."""
        self.forks: list[Block] = []
        """Where lanes leave after writing. LLVM must not move those writes past the branch."""
        publishing = list(kernel.having(Trait.PUBLISHES))
        for kind in dict.fromkeys(map(kind_of, publishing)):
            self._effects = kernel.get(Effects)
            sites = kernel.get(CallGraph).with_calls(i for i in publishing if kind_of(i) == kind)
            self._find_forks(kernel.entry, sites)
        if publishing:
            self._find_exits()

    def _find_forks(self, function: Function, sites: set[Instruction]) -> None:
        effects, ahead = self._effects, _blocks_ahead_of(function, sites)
        forks = [b for b in function.blocks if b in ahead and len({s in ahead for s in b.successors}) == 2]
        if not forks or not (parted := self._parted(function, ahead)):
            return
        later = reachable(
            {instruction.block for instruction in sites if instruction.block in ahead}, lambda b: b.successors
        )
        read = effects.of_blocks(later).reads
        writers = [b for b in ahead if effects.of_blocks([b]).writes & read]
        after_writes = reachable(writers, lambda block: block.successors)
        for fork in filter(parted.__contains__, forks):
            starts = [successor for successor in dict.fromkeys(fork.successors) if successor not in ahead]
            leaving = reachable(starts, lambda block: block.successors)
            needed = [i for block in leaving for i in effects.notable(block) if effects.of(i).writes & read]
            if needed:
                self.edges += [(fork, start) for start in starts]
                reason = f"lanes may leave at {fork.terminator.quoted()} and write what others then read"
                self.hazards.append(Hazard(reason, parted[fork].terminator, tuple(needed)))
            elif fork in after_writes:
                self.forks.append(fork)

    def _parted(self, function: Function, ahead: dict[Block, None]) -> dict[Block, Block]:
        """The blocks that only some lanes may leave from, each with a branch that parted them."""
        loops, found = self._kernel.get(Loops, function), dict[Block, Block]()
        for branch in self._kernel.get(Uniformity, self._group).branches:
            if branch in ahead:
                for block in (branch, *Divergence(branch, loops, ahead).apart):
                    found.setdefault(block, branch)
        return found

    def _find_exits(self) -> None:
        """An `exit` in a function, with any write before it."""
        kernel = self._kernel
        for call in kernel.get(CallGraph).calls_in[kernel.entry]:
            if self._effects.of(call).traits & Trait.EXITS and kernel.get(Uniformity, self._group).branches:
                reason = f"lanes may exit within {call.quoted()} while others go on to a barrier"
                self.hazards.append(Hazard(reason, call))


class Waiting:
    """Loops that may wait for another lane of the warp."""

    def __init__(self, kernel: Kernel, group: Group) -> None:
        self._kernel = kernel
        self.hazards: list[Hazard] = []
        self.forks: list[Block] = []
        """Branches that are harmless only as they stand. LLVM must not move code past them."""
        self._waits = waits = kernel.get(Waits)
        if not waits.loops and not waits.calls:
            return
        self._effects = kernel.get(Effects)
        self._met_apart = {kind for hazard in kernel.get(Meeting, group).hazards for kind in hazard.kinds}
        branches = kernel.get(Uniformity, group).branches
        for branch in branches:
            self._examine(branch)
        for function in waits.recursions if branches else ():
            reason = f"{function.declaration.name} may call itself until another lane writes"
            self.hazards.append(Hazard(reason, function.blocks[0].terminator))
        for call in kernel.get(CallGraph).calls_in[kernel.entry] if branches else ():
            if self._effects.of(call).traits & Trait.EXITS:
                reason = f"lanes may exit within {call.quoted()} while others wait for what they wrote"
                self.hazards.append(Hazard(reason, call))

    def _examine(self, branch: Block) -> None:
        function = branch.function
        loops = self._waits.loops.get(function, [])
        calls = [call for call in self._kernel.get(CallGraph).calls_in[function] if call in self._waits.calls]
        if not loops and not calls:
            return
        nest = self._kernel.get(Loops, function)
        apart = Divergence(branch, nest, nest.position).apart
        for loop in loops:
            if loop.header in apart:
                self._judge(
                    branch, apart, loop.exits[0][0].terminator if loop.exits else loop.header.terminator, loop
                )
        for call in calls:
            if call.block in apart:
                self._judge(branch, apart, call, None)

    def _judge(self, branch: Block, apart: dict[Block, None], wait: Instruction, loop: Loop | None) -> None:
        """The lanes on any side may stand still, unless theirs is the only one that leads to the wait."""
        is_inside = loop is not None and branch in loop
        sides = list(dict.fromkeys(branch.successors))
        leading = [
            s for s in sides if wait.block in reachable([s], lambda b: b.successors if b in apart else ())
        ]
        needed, returns = [], False
        for side in sides:
            if is_inside or leading != [side]:
                ahead = self._effects.ahead(
                    side, partial(_holds_up, self._met_apart), loop.header if loop and is_inside else None
                )
                needed += ahead.way_to([i for i in ahead.found if self._effects.of(i).can_end_a_wait])
                returns |= ahead.returns
        if needed or returns:
            needed += [wait, *(block.terminator for block in loop.blocks)] if loop else [wait]
            reason = (
                f"lanes may wait for each other in the {'loop round' if loop else 'call'} {wait.quoted()}"
            )
            self.hazards.append(_in_kernel(Hazard(reason, branch.terminator, tuple(needed))))
        else:
            self.forks.append(branch)


class Meeting:
    """Meetings whose members may arrive at different instructions, or in different rounds."""

    def __init__(self, kernel: Kernel, group: Group) -> None:
        self._kernel = kernel
        self.hazards: list[Hazard] = []
        self._sites = kernel.get(CallGraph).with_calls(kernel.having(Trait.MASKED | Trait.BARRIER))
        if not self._sites:
            return
        self._effects = kernel.get(Effects)
        self._blocks = {site.block for site in self._sites}
        ahead = {function: _blocks_ahead_of(function, self._sites) for function in kernel.functions}
        # `.aligned` promises what rows of whole warps give, so those may be assumed for such barriers.
        promised = group._replace(whole_rows=not kernel.block)
        for branch in kernel.get(Uniformity, group).branches:
            if branch in ahead[branch.function]:
                loops = kernel.get(Loops, branch.function)
                apart = Divergence(branch, loops, ahead[branch.function]).apart
                if not self._blocks.isdisjoint(apart):
                    self._examine(branch, apart, kernel.get(Uniformity, promised).is_divergent(branch))

    def _examine(self, branch: Block, apart: dict[Block, None], parts_rows: bool) -> None:
        """Lanes that have met apart may be a meeting out of step, so the search goes on past those kinds."""
        kinds: set[Hashable] = set()
        first: tuple[Instruction, Instruction] | None = None
        while True:
            routes = {
                side: self._effects.ahead(side, partial(_holds_up, kinds)) for side in branch.successors
            }
            sides = {side: self._meetings(ahead) for side, ahead in routes.items()}
            clashes = [
                (site, other, kind_of(meeting))
                for side, elsewhere in permutations(sides, 2)
                for site, meeting in sides[side]
                if site.block in apart
                and site.block.function is branch.function
                and kind_of(meeting) not in kinds
                if (parts_rows or not meeting.form.has(Trait.ALIGNED))
                and not _keeps_to_side(meeting, branch, side)
                for other in self._partner(branch, site, meeting, sides[elsewhere])
            ]
            if not clashes:
                break
            first = first or clashes[0][:2]
            kinds.update(kind for _, _, kind in clashes)
        if first:
            needed = [
                instruction
                for side, ahead in routes.items()
                for instruction in ahead.way_to([site for site, met in sides[side] if kind_of(met) in kinds])
            ]
            where = "in different rounds" if first[0] is first[1] else f"and {first[1].quoted()}"
            reason = f"lanes may part at {branch.terminator.quoted()} and meet at {first[0].quoted()} {where}"
            self.hazards.append(
                _in_kernel(Hazard(reason, branch.terminator, tuple(needed), frozenset(kinds)))
            )

    def _meetings(self, ahead: Ahead) -> list[tuple[Instruction, Instruction]]:
        """Each instruction that the side can get to, with each meeting that it is or that it calls."""
        pairs = [
            (site, meeting) for site in ahead.found for meeting in self._effects.of(site).meetings.values()
        ]
        if ahead.returns:  # to anywhere
            anywhere = self._effects.of_blocks(self._kernel.entry.blocks).meetings.values()
            pairs += [(self._kernel.entry.blocks[0].terminator, meeting) for meeting in anywhere]
        return pairs

    def _partner(
        self,
        branch: Block,
        site: Instruction,
        meeting: Instruction,
        others: list[tuple[Instruction, Instruction]],
    ) -> Iterator[Instruction]:
        """A place where the other side can complete `meeting`, if the wave would not run both together."""
        loops = self._kernel.get(Loops, branch.function)
        repeats = any(branch in loop or not loop.is_reducible for loop in loops.around(site.block))
        for other, theirs in others:
            if (repeats or other is not site) and can_match(meeting, theirs):
                yield other if other.block.function is branch.function else theirs
                return


def _keeps_to_side(meeting: Instruction, branch: Block, side: Block) -> bool:
    """Whether a meeting's mask names only lanes that went from `branch` to `side`."""
    if not meeting.form.has(Trait.MASKED) or meeting.block.function is not branch.function:
        return False

    def is_of_side(mask: Operand) -> bool:
        made = definition_of(mask)
        if made and made.form.operation == "and":
            return any(map(is_of_side, made.sources))
        if not made or not made.form.has(Trait.LANE_MASK) or made.writes[0] is not original(mask):
            return False
        if (
            meeting.block not in reachable([side], lambda b: () if b is made.block else b.successors)
            or made.block is meeting.block
        ):
            return not made.form.has(Trait.MASKED) or is_of_side(made.operands[-1])
        return bool(made.sources) and _takes_side(made.sources[0], branch, side)

    return is_of_side(meeting.operands[-1])


def _takes_side(predicate: Operand, branch: Block, side: Block) -> bool:
    """Whether all lanes in which a predicate holds go from `branch` to `side`."""
    condition, holds = original(branch.terminator.operands[0]), side is branch.successors[0]
    if isinstance(predicate, Not):
        predicate, holds = predicate.operand, not holds
    for negated, other in product((condition, original(predicate)), repeat=2):
        made = definition_of(negated)
        if (
            negated is not other
            and made
            and made.form.operation == "not"
            and original(made.sources[0]) is other
        ):
            return not holds
    return holds and original(predicate) is condition
