"""What follows when the lanes of a wave take a branch differently.

This is how LLVM's structuriser runs them: within one round of a loop each block runs once, for all the
lanes that get to it, and lanes that leave a loop wait until the last has.
"""

from __future__ import annotations

import heapq
from collections.abc import Container, Hashable

from ptxlate.analysis.loops import Loop, Loops
from ptxlate.ir.model import Block


class Divergence:
    """Lanes that go on to a block outside `within` are of no interest, and nobody waits for them."""

    def __init__(self, branch: Block, loops: Loops, within: Container[Block]) -> None:
        self.apart: dict[Block, None] = {}  # the blocks that run while other lanes are elsewhere
        self.joins: dict[Block, None] = {}  # where lanes arrive by different edges
        self.loops: list[Loop] = []  # those that lanes leave in different rounds
        self._branch, self._nest, self._within = branch, loops, within
        # Each lane is at one of these places: a block, or the end of a round. A label tells sides apart.
        self._labels: dict[Block | Loop, Hashable] = {}
        self._queue: list[tuple[int, int, Block | Loop]] = []
        for successor in dict.fromkeys(branch.successors):
            self._arrive(branch, successor, successor)
        while len(self._queue) > 1:
            place = heapq.heappop(self._queue)[2]
            if isinstance(place, Loop):
                self._finish(place)
            else:
                self.apart[place] = None
                for successor in place.successors:
                    self._arrive(place, successor, self._labels[place])

    def _arrive(self, source: Block, target: Block, label: Hashable) -> None:
        if target not in self._within:
            return
        place: Block | Loop = target
        for loop in self._nest.around(target):  # with several entries, nothing says where its lanes meet
            if not loop.is_reducible and (source not in loop or self._nest.closed_by(source, target)):
                place = loop
        if place is target and (closed := self._nest.closed_by(source, target)):
            if self._branch not in closed:
                return
            place = closed
        if place not in self._labels:
            self._labels[place] = label
            heapq.heappush(self._queue, (*self._rank(place), place))
        elif self._labels[place] != label:
            self._labels[place] = place
            self.joins[target] = None
        if isinstance(place, Loop) and not place.is_reducible and place not in self.loops:
            self._finish(place)

    def _rank(self, place: Block | Loop) -> tuple[int, int]:
        """The end of a round comes after all its blocks, and after the ends of inner loops."""
        if isinstance(place, Block):
            return self._nest.position[place], 0
        return self._nest.position[place.header] + len(place.blocks) - 1, len(place.blocks)

    def _finish(self, loop: Loop) -> None:
        if loop not in self.loops:
            self.loops.append(loop)
            self.apart.update(loop.blocks)
            if not loop.is_reducible:
                self.joins.update(loop.blocks)
            for edge in loop.exits:
                self._arrive(*edge, edge)
