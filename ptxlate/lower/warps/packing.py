"""How a kernel's 32-lane warps sit on the GPU's waves.

Two warps in one 64-lane wave move in lockstep, which on NVIDIA they do not. That is safe unless they
can part ways round a barrier, or one can wait in a loop for the other.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Literal

from ptxlate.ir.flow import reachable
from ptxlate.ir.model import Block, Function, Instruction, Register, Special
from ptxlate.isa.forms import Form, Trait
from ptxlate.lower import special
from ptxlate.lower.matrix import wants_matrix_cores
from ptxlate.lower.warps.influence import LOCAL_MEMORY, Dependences, Regions, origins
from ptxlate.lower.warps.leaving import spaces
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel


@dataclass(frozen=True)
class Layout:
    name: Literal["native", "packed", "spread"]
    reason: str
    mirrored: bool = False  # lanes 32 to 63 of a spread warp's wave repeat lanes 0 to 31

    @property
    def work_items_per_thread(self) -> int:
        return 2 if self.name == "spread" else 1


def choose_layout(kernel: Kernel) -> Layout:
    if kernel.target.wave_size == WARP_SIZE:
        return Layout("native", "this GPU's waves have 32 lanes")
    must_be_large = kernel.block is not None and kernel.max_threads > MAX_BLOCK_THREADS // 2
    if wants_matrix_cores(kernel) and not must_be_large:
        return Layout("spread", "matrix cores use all 64 lanes for one warp's product", mirrored=True)
    if kernel.max_threads <= WARP_SIZE:
        return Layout("packed", "a block has only one warp")
    if kernel.barriers.counted:
        return Layout("spread", "a barrier with a thread count can hold one warp and not its neighbour")
    if hazard := _Hazards(kernel).find():
        return Layout("spread", hazard)
    return Layout("packed", "its warps reach every barrier together and never wait for each other in a loop")


def _polls(form: Form) -> bool:
    ordered = form.words.get("order", "weak") != "weak" or form.words.get("cache") in ("cg", "cv")
    return Trait.POLLS in form.traits and (form.rule.keyword != "ld" or ordered)


def _where(function: Function, block: Block) -> str:
    inside = "" if function.is_kernel else f" in {function.declaration.name}"
    return f"`{' '.join(block.instructions[-1].statement.text.split())}`{inside}"


def _within(start: Block, blocks: set[Block]) -> set[Block]:
    """Where control can go from `start` without leaving `blocks`."""
    return reachable(blocks.intersection(start.successors), lambda b: blocks.intersection(b.successors))


def _retries_a_swap(branch: Instruction) -> bool:
    """Whether a branch only asks if `atom.cas` found what its last try did: a loop that waits for no one."""
    test = branch.guard.writers[0] if branch.guard and len(branch.guard.writers) == 1 else None
    if test is None or not test.opcode.startswith(("setp.eq", "setp.ne")) or len(test.operands) != 3:
        return False
    for found, expected in (test.operands[1:], test.operands[:0:-1]):
        for register in origins(found):
            for swap in register.writers if isinstance(register, Register) else []:
                if swap and ".cas" in swap.opcode and len(swap.operands) == 4:
                    compared = origins(swap.operands[2])
                    if register in compared and compared & origins(expected) - {register}:
                        return True
    return False


class _Hazards:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._graph = kernel.graph
        self._function = {block: function for function in kernel.graph.functions for block in function.blocks}

    def _having(self, forms: list[Form]) -> set[Instruction]:
        return self._graph.with_calls([use for form in forms for use in self._kernel.uses[form]])

    def _blocks_with(self, instructions: set[Instruction]) -> set[Block]:
        return {b for b in self._function if b.order >= 0 and not instructions.isdisjoint(b.instructions)}

    def find(self) -> str | None:
        forms = self._kernel.uses
        polling = [form for form in forms if _polls(form)]
        fences = [form for form in forms if form.rule.keyword in ("fence", "membar")]
        meeting = [form for form in forms if Trait.BARRIER in form.traits]
        if not (polling or fences or meeting):
            return None
        dependences = Dependences(self._graph)
        return (
            self._waiting(dependences, polling, polling)
            # A plain load polls too, if there is a fence in its loop.
            or self._waiting(dependences, [form for form in forms if Trait.POLLS in form.traits], fences)
            or self._parting(dependences, meeting)
        )

    def _waiting(self, dependences: Dependences, reads: list[Form], repeated: list[Form]) -> str | None:
        """A loop round one of `repeated` that goes on or ends by what one of `reads` finds."""
        if not repeated:
            return None
        polls = self._blocks_with(self._having(repeated))
        sources = [instruction for form in reads for _, instruction in self._kernel.uses[form]]
        regions = cache(lambda function: Regions(function, {b for b in function.blocks if b.order >= 0}))
        # A loop that every round passes a barrier of the whole block cannot starve the wave's other warp.
        barriers = self._blocks_with(
            {i for f, _, i in self._kernel.uses_of("bar", "barrier") if Trait.BARRIER in f.traits}
        )
        for block, decided in dependences.spread(sources, regions)[1].items():
            cycle = _within(block, decided - barriers)
            if block in cycle and cycle & polls and not _retries_a_swap(block.instructions[-1]):
                return f"the loop round {_where(self._function[block], block)} may wait for another warp"
        return None

    def _varies(self, register: Special) -> bool:
        block = self._kernel.block
        if register.name == "%tid" and block:  # the same across a wave, if it is 0 or rows are whole waves
            assert register.axis is not None
            return block[register.axis] > 1 and not (register.axis and block[0] % (2 * WARP_SIZE) == 0)
        return register.name in special.VARYING

    def _parting(self, dependences: Dependences, forms: list[Form]) -> str | None:
        """A branch that two warps may take differently, and that decides whether they get to a barrier."""
        if not forms:
            return None
        instructions = self._having(forms)
        barriers = self._blocks_with(instructions)
        # Past a kernel's last barrier its warps may part: the hardware does not wait for an exited wave.
        ahead = reachable(barriers, lambda block: block.predecessors)
        regions = cache(
            lambda f: Regions(f, {b for b in f.blocks if (b in ahead if f.is_kernel else b.order >= 0)})
        )
        sources = [
            LOCAL_MEMORY,
            *filter(self._varies, dependences.specials()),
            *(i for form, uses in self._kernel.uses.items() if Trait.VARYING in form.traits for _, i in uses),
        ]
        varying, branches = dependences.spread(sources, regions)
        for block, decided in branches.items():
            function = self._function[block]
            if decided & barriers or (block in ahead and self._skips_ahead(block, decided)):
                return f"warps may part at {_where(function, block)} and reach a barrier apart"
            if function.is_kernel and block in ahead and self._leaves_data(block, ahead):
                return f"a warp may leave at {_where(function, block)} and write what others then read"
        if any(
            i in varying and len(self._graph.calls[i].callees) > 1
            for i in instructions & self._graph.calls.keys()
        ):
            return "warps may call different functions that have barriers"
        return None

    @staticmethod
    def _skips_ahead(branch: Block, decided: set[Block]) -> bool:
        """Whether one path starts the next round of an irreducible loop that the other is still in."""
        return any(
            other.order >= block.order and other not in decided and other is not branch
            for block in decided
            for other in block.predecessors
        )

    def _leaves_data(self, branch: Block, ahead: set[Block]) -> bool:
        """In one wave, a leaving warp would do its last writes only after its neighbour's barriers."""
        leaving = reachable([s for s in branch.successors if s not in ahead], lambda b: b.successors)
        staying = reachable(ahead.intersection(branch.successors), lambda b: b.successors)
        written = spaces(leaving, Trait.WRITES)
        return bool(written and written & spaces(staying, Trait.READS))
