"""Loops in which lanes meet or wait, put into the one shape that says where they reconverge.

AMD's lanes wait for each other only where the control flow joins, and a loop with several ways back to
its head does not say where that is: LLVM may make it one loop or nested ones. Pinned blocks keep LLVM
from undoing the choice that is made here.
"""

from __future__ import annotations

from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.analysis.meetings import MEETS, is_for_whole_warp
from ptxlate.analysis.waits import Waits
from ptxlate.ir.flow import link, merge_edges
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block
from ptxlate.isa.forms import Trait
from ptxlate.passes import pass_


@pass_("reconverge-loops")
def reconverge_loops(kernel: Kernel) -> bool:
    """Join a loop's ways back in one block. Those that miss a whole-warp meeting make an inner loop."""
    graph, waits = kernel.get(CallGraph), kernel.get(Waits)
    convergent = {site.block for site in graph.with_calls(kernel.having(Trait.CONVERGENT))}
    whole = {site.block for site in graph.with_calls(filter(is_for_whole_warp, kernel.having(MEETS)))}
    waiting = {call.block for call in waits.calls}
    waiting.update(loop.header for loops in waits.loops.values() for loop in loops)
    changed = False
    for function in kernel.functions if convergent or waiting else ():
        loops = [
            loop
            for loop in kernel.get(Loops, function).all
            if loop.is_reducible and not (convergent | waiting).isdisjoint(loop.blocks)
        ]
        # All is found before the first edit, which leaves the loops out of date.
        plans = [
            (loop, loop.entries, [] if whole.isdisjoint(loop.blocks) else _free(loop, convergent))
            for loop in loops
            if loop.latches
        ]
        for loop, entries, inner in plans:
            _shape(loop, entries, inner)
        if plans:
            link(function)
            changed = True
    return changed


def _free(loop: Loop, convergent: set[Block]) -> list[Block]:
    """The latches to which no path from the head passes a convergent instruction."""

    def earlier(block: Block) -> list[Block]:
        return [] if block is loop.header else block.predecessors

    return [latch for latch in loop.latches if convergent.isdisjoint(reachable([latch], earlier))]


def _shape(loop: Loop, entries: list[Block], inner: list[Block]) -> None:
    head = loop.header
    outer = [latch for latch in loop.latches if latch not in inner]
    # A meeting pins nothing itself, since LLVM drops one whose result is not used.
    head.pinned = len(loop.blocks) > 1
    if len(inner) > 1:
        merge_edges(inner, head, f"{head.name}.inner").pinned = True
    if inner:
        head = merge_edges(entries + outer, head, f"{head.name}.outer")
        head.pinned = True
    if len(outer) > 1:
        merge_edges(outer, head, f"{head.name}.again").pinned = True
    elif outer[0] is not head:
        outer[0].pinned = True
