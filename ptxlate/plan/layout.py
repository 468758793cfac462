"""How a kernel's 32-lane warps sit on the GPU's waves.

Two warps in one 64-lane wave move in lockstep, which on NVIDIA they do not. That is safe unless they
can part ways round a barrier, or one can wait in a loop for the other.
"""

from __future__ import annotations

from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.divergence import Divergence
from ptxlate.analysis.lockstep import Leaving, Meeting, Waiting
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.analysis.waits import Waits
from ptxlate.analysis.whole import whole_blocks
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel, Layout
from ptxlate.ir.model import Block, Instruction
from ptxlate.isa.forms import Trait
from ptxlate.plan.barriers import BarrierPlan
from ptxlate.plan.matrix_cores import method_for
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE

MOST_SPREAD_THREADS = MAX_BLOCK_THREADS // 2
_WAVE = Group(2 * WARP_SIZE)


def must_be_large(kernel: Kernel) -> bool:
    """Whether its block is known to have too many threads for a wave to each warp."""
    return kernel.block is not None and kernel.max_threads > MOST_SPREAD_THREADS


def choose_layout(kernel: Kernel) -> Layout:
    if kernel.target.wave_size == WARP_SIZE:
        return kernel.layout
    is_large = must_be_large(kernel)
    products = [product for product in kernel.having(Trait.MATRIX) if method_for(kernel.target, product.form)]
    if products and (is_large or kernel.any_launch) and _in_step(kernel, products):
        return Layout("packed", "its warps reach every barrier and product together", in_step=True)
    if products and not is_large:
        return Layout("spread", "matrix cores use all 64 lanes for one warp's product", mirrored=True)
    if kernel.max_threads <= WARP_SIZE:
        return Layout("packed", "a block has only one warp")
    hazard = _counting(kernel) or _waiting(kernel) or _parting(kernel)
    if hazard is None:
        return Layout(
            "packed", "its warps reach every barrier together and never wait for each other in a loop"
        )
    if is_large:
        return Layout("packed", f"a block is too large for a wave to each warp, and {hazard}", contended=True)
    return Layout("spread", hazard)


def _in_step(kernel: Kernel, products: list[Instruction]) -> bool:
    """Whether a whole wave can do the products of its two warps, one after the other."""
    if not kernel.get(whole_blocks, _WAVE.size).issuperset(product.block for product in products):
        return False
    warp = Group()
    takes_turns = (
        kernel.get(Waiting, warp).hazards
        or kernel.get(Meeting, warp).hazards
        or kernel.get(Leaving, warp).hazards
    )
    return not (takes_turns or _counting(kernel) or _waiting(kernel) or _parting(kernel))


def _counting(kernel: Kernel) -> str | None:
    plan = kernel.get(BarrierPlan)
    if plan.blocks > 1:
        return "the blocks of a cluster go their own ways"
    if plan.counted:
        return "a barrier with a thread count can hold one warp and not its neighbour"
    return next((f"warps wait for their {group} in a loop" for group in sorted(plan.groups)), None)


def _waiting(kernel: Kernel) -> str | None:
    waits = kernel.get(Waits)
    barriers = {barrier.block for barrier in kernel.having(Trait.BARRIER)}

    def can_starve(loop: Loop) -> bool:
        """Not if every round passes a barrier of the whole block."""

        def onward(block: Block) -> list[Block]:
            return (
                []
                if block in barriers
                else [successor for successor in block.successors if successor in loop]
            )

        return loop.header in reachable(onward(loop.header), onward)

    for loop in filter(can_starve, (loop for loops in waits.loops.values() for loop in loops)):
        return f"the loop round {loop.latches[-1].terminator.quoted()} may wait for another warp"
    return next(
        (f"{f.declaration.name} may call itself until another warp writes" for f in waits.recursions), None
    )


def _parting(kernel: Kernel) -> str | None:
    """A branch that two warps may take differently, and that decides whether they get to a barrier."""
    barriers = {site.block for site in kernel.get(CallGraph).with_calls(kernel.having(Trait.BARRIER))}
    if not barriers:
        return None
    # Past a kernel's last barrier its warps may part: the hardware does not wait for an exited wave.
    ahead = reachable(barriers, lambda block: block.predecessors)
    for branch in kernel.get(Uniformity, _WAVE).branches:
        loops = kernel.get(Loops, branch.function)
        within = ahead if branch.function.is_kernel else loops.position
        if branch in within and not barriers.isdisjoint(Divergence(branch, loops, within).apart):
            return f"warps may part at {branch.terminator.quoted()} and reach a barrier apart"
    return next((hazard.reason for hazard in kernel.get(Leaving, _WAVE).hazards), None)
