"""Threads that write memory and leave the kernel, while others go on to a barrier and read it.

NVIDIA's barrier waits for them to exit. A wave could run their side last, after its own barrier.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from ptxlate.ir.flow import reachable
from ptxlate.ir.model import Block, Instruction
from ptxlate.isa.forms import Trait, find_form
from ptxlate.lower.callgraph import CallGraph
from ptxlate.lower.warps.funnel import Funnel, Stops


def spaces(blocks: Iterable[Block], trait: Trait) -> set[str]:
    """The spaces, of those that threads share, which `blocks` read or write."""
    found = set()
    for block in blocks:
        for instruction in block.instructions:
            form = find_form(instruction.opcode)
            if trait in form.traits and "nc" not in form.words:
                space = form.words.get("space", "").partition("::")[0]
                found |= {space} if space else {"global", "shared"}
    return found & {"global", "shared"}


def _last_writes(blocks: list[Block], barriers: set[Instruction]) -> list[Block]:
    """Where threads that never meet a barrier again start on writes that others could read after one."""
    meeting = [block for block in blocks if block.order >= 0 and not barriers.isdisjoint(block.instructions)]
    ahead = reachable(meeting, lambda block: block.predecessors)
    read = cache(lambda: spaces(reachable(meeting, lambda block: block.successors), Trait.READS))

    def passes_data(start: Block) -> bool:
        own = reachable([start], lambda block: filter(start.dominates, block.successors))
        written = spaces(own, Trait.WRITES)
        return bool(written and written & read())

    forks = [block for block in blocks if block in ahead and not ahead.isdisjoint(block.successors)]
    starts = {start: None for fork in forks for start in fork.successors if start not in ahead}
    return list(filter(passes_data, starts))


def order_leaving(graph: CallGraph, barriers: set[Instruction]) -> None:
    kernel = graph.kernel
    if not barriers or not (leaving := _last_writes(kernel.blocks, barriers)):
        return
    stops = Stops(kernel, barriers)
    stops.isolate()
    done: set[Block] = set()
    for block in leaving:
        if block in done:
            continue
        fork = max((b for b in kernel.blocks if b is not block and b.dominates(block)), key=lambda b: b.order)
        if block in (region := stops.region(fork)):
            funnel = Funnel(kernel, block.name, fork.instructions[-1].statement)
            funnel.close(region, funnel.junction(), [])
            done |= region
