"""Lanes that progress independently, as PTX defines from sm_70 on.

`analysis/lockstep.py` finds where a wave in lockstep would not do, and `regions` draws a border round each
such place. Within one, `scheduler` lets each lane keep its own place. It has `subroutines` bring in the
functions that the region calls, and `meetings` make one instruction of those that lanes reach apart.
"""

from __future__ import annotations

import math

from ptxlate.analysis.lockstep import Hazard, Leaving, Meeting, Waiting
from ptxlate.analysis.uniformity import Group
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block
from ptxlate.passes import pass_
from ptxlate.passes.lanes.regions import carve, enclose, has_stops
from ptxlate.passes.lanes.scheduler import schedule
from ptxlate.plan.layout import MOST_SPREAD_THREADS, choose_layout


def _pin(forks: list[Block]) -> bool:
    loose = [block for block in forks if not block.pinned]
    for block in loose:
        block.pinned = True
    return bool(loose)


@pass_("order-leaving")
def order_leaving(kernel: Kernel) -> bool:
    """Let lanes that leave the kernel do their last writes before the others go on to a barrier.

    This is the scheduler on a region in which no lane has to stop, where one turn is enough.
    """
    leaving = kernel.get(Leaving, Group(kernel.target.wave_size))
    simple = [
        h for h in leaving.hazards if h.needed and not has_stops(kernel, enclose(kernel, [h])[0].blocks)
    ]
    if any(has_stops(kernel, region.blocks) for region in enclose(kernel, simple)):
        simple = []
    is_pinned = _pin(leaving.forks)
    schedule(kernel, carve(kernel, simple))
    return is_pinned or bool(simple)


@pass_("pack-warps")
def pack_warps(kernel: Kernel) -> bool:
    """Settle how many warps share a wave. It edits no instruction."""
    kernel.layout = choose_layout(kernel)
    if kernel.layout.name == "spread":
        assert math.prod(kernel.block or ()) <= MOST_SPREAD_THREADS
        kernel.max_threads = min(kernel.max_threads, MOST_SPREAD_THREADS)
        if not kernel.layout.mirrored:
            kernel.slow_paths.append(f"half of each wave is idle, because {kernel.layout.reason}")
    return False


@pass_("schedule-lanes")
def schedule_lanes(kernel: Kernel) -> bool:
    """Let lanes take turns wherever one may have to wait for another that took a different path."""
    group = Group()
    hazards = (
        [Hazard(kernel.layout.reason, kernel.entry.blocks[0].terminator)] if kernel.layout.contended else []
    )
    # Lanes that take turns see memory at different times, which can part them at further branches.
    while all(hazard.needed for hazard in hazards):
        hazards = [
            *kernel.get(Waiting, group).hazards,
            *kernel.get(Meeting, group).hazards,
            *kernel.get(Leaving, group).hazards,
        ]
        inside = frozenset(block for region in enclose(kernel, hazards) for block in region.blocks)
        if inside <= group.unordered:
            break
        group = Group(unordered=group.unordered | inside)
    is_pinned = _pin(kernel.get(Waiting, group).forks)
    for region in enclose(kernel, hazards):
        if has_stops(kernel, region.blocks) and not kernel.independent:
            kernel.independent = region.hazards[0].reason
            kernel.slow_paths.append(f"its lanes take turns, because {kernel.independent}")
    schedule(kernel, carve(kernel, hazards))
    return is_pinned or bool(hazards)
