"""Where a kernel's parameters and shared variables lie."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from ptxlate.interface import (
    CLUSTER_SHARED_BYTES,
    MAX_SHARED_BYTES,
    OVERFLOW_SHARED_BYTES,
    Options,
    Parameter,
)
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Operand, Register, Symbol
from ptxlate.isa.forms import Trait
from ptxlate.isa.specials import GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES
from ptxlate.plan.barriers import BarrierPlan
from ptxlate.plan.hidden import plan_hidden, specials_of
from ptxlate.plan.overflow import STATE_BYTES as OVERFLOW_STATE_BYTES
from ptxlate.plan.overflow import Overflow, plan_overflow
from ptxlate.resolve.signature import aligned, place_parameters

_SHARED_START = 1024  # the address of the first shared variable on NVIDIA's GPUs since sm_80
_TILE_ALIGNMENT = 128


@dataclass(frozen=True)
class MemoryPlan:
    parameters: tuple[Parameter, ...]
    hidden: tuple[Parameter, ...]
    offsets: dict[Symbol, int]  # of parameters and shared variables, each in their space
    barrier_offset: int
    scratch_offset: int  # for cooperative groups
    shared_bytes: int  # static, with the padding before the dynamic part
    overflow: Overflow | None
    slow_paths: tuple[str, ...]


class _Shared(NamedTuple):
    offsets: dict[Symbol, int]
    barrier_offset: int
    scratch_offset: int
    end: int


def plan_memory(kernel: Kernel, options: Options) -> MemoryPlan:
    formals = [formal for formal in kernel.entry.formals if isinstance(formal, Symbol)]
    parameters = place_parameters(formals)
    offsets = {formal: placed.offset for formal, placed in zip(formals, parameters, strict=True)}
    target, shared, overflow, slow_paths = kernel.target, _place_shared(kernel, False), None, []
    if options.big_shared or shared.end > target.shared_bytes:
        shared = _place_shared(kernel, True)
        overflow = plan_overflow(
            kernel, shared.offsets, _place_state(kernel, OVERFLOW_STATE_BYTES)[2], shared.end
        )
        slow_paths.append(
            f"its shared memory is more than the {target.shared_bytes >> 10} KiB of {target.name}, "
            "so the rest lies in global memory"
        )
    end = max((parameter.offset + parameter.size for parameter in parameters), default=0)
    hidden = plan_hidden(kernel, options, end, bool(overflow))
    return MemoryPlan(parameters, hidden, offsets | shared.offsets, *shared[1:], overflow, tuple(slow_paths))


def shared_variables(kernel: Kernel) -> dict[Symbol, int]:
    """With their alignments. Code that swizzles counts on tiles starting as NVIDIA's shared memory does."""
    swizzles = kernel.has(Trait.SWIZZLES)

    def alignment(symbol: Symbol) -> int:
        is_tile = symbol.external or (symbol.align >= _TILE_ALIGNMENT and symbol.size % _SHARED_START == 0)
        return max(symbol.align, _SHARED_START) if swizzles and is_tile else symbol.align

    return {s: alignment(s) for function in kernel.functions for s in function.symbols if s.space == "shared"}


def declared_shared_bytes(kernel: Kernel) -> int:
    end = 0
    for symbol in sorted((s for s in shared_variables(kernel) if not s.external), key=lambda s: -s.align):
        end = aligned(end, symbol.align) + symbol.size
    return end


def _place_shared(kernel: Kernel, overflows: bool) -> _Shared:
    """Static variables, our own state, then the dynamic part, for all `.extern` arrays.

    Where it overflows, the state comes first, so as to be in LDS. So it does in a cluster, whose one
    variable goes on into the dynamic part.
    """
    used = shared_variables(kernel)
    offsets: dict[Symbol, int] = {}
    barrier_offset, scratch_offset, end = _place_state(kernel, OVERFLOW_STATE_BYTES if overflows else 0)
    state_is_first = overflows or kernel.cluster.blocks > 1
    if state_is_first:
        end = max(end, _SHARED_START)
    elif used and _counts_down_to_shared(kernel):
        room = kernel.target.shared_bytes - sum(aligned(symbol.size, 16) for symbol in used) - end
        end = max(0, min(room, _SHARED_START))
    else:
        end = 0
    start = end
    owner, most = (
        ("cluster", CLUSTER_SHARED_BYTES) if kernel.cluster.blocks > 1 else ("block", MAX_SHARED_BYTES)
    )
    for symbol in sorted((s for s in used if not s.external), key=lambda s: -used[s]):
        offsets[symbol] = aligned(end, used[symbol])
        end = offsets[symbol] + symbol.size
        if end - aligned(start, used[symbol]) > most or end > max(most, OVERFLOW_SHARED_BYTES):
            raise symbol.error(
                f"too much shared memory: with {symbol.name} the kernel needs {end:,} bytes, "
                f"and a {owner} can have {most:,}"
            )
    if not state_is_first:
        barrier_offset, scratch_offset, end = _place_state(kernel, end)
    if dynamic := [symbol for symbol in used if symbol.external]:
        end = aligned(end, max(16, *(used[symbol] for symbol in dynamic)))
        offsets.update(dict.fromkeys(dynamic, end))
    return _Shared(offsets, barrier_offset, scratch_offset, end)


def _place_state(kernel: Kernel, end: int) -> tuple[int, int, int]:
    """Where the barriers and the scratch of cooperative groups lie, and where they end."""
    barrier_offset = aligned(end, 8)
    if state_bytes := kernel.get(BarrierPlan).state_bytes:
        end = barrier_offset + state_bytes
    scratch_offset = aligned(end, 16)
    if GROUPS_SCRATCH in specials_of(kernel):
        end = scratch_offset + GROUPS_SCRATCH_BYTES
    return barrier_offset, scratch_offset, end


def _counts_down_to_shared(kernel: Kernel) -> bool:
    """Whether it may loop like `for (p = last; p >= array; p--)`, which cannot end at address 0."""

    def converted(value: Operand) -> list[Operand]:
        made = value.definition if isinstance(value, Register) else None
        converts = made and (made.form.has(Trait.MOVES | Trait.CASTS_ADDRESS) or made.form.operation == "cvt")
        return (
            [made.operands[-1]]
            if made and converts and isinstance(made.operands[-1], Register | Symbol)
            else []
        )

    compared: list[Operand] = [
        register
        for form, uses in kernel.uses.items()
        if form.operation == "setp" and form.words["type"] in ("u32", "u64")
        for instruction in uses
        for register in instruction.reads
    ]
    return any(
        isinstance(value, Symbol) and value.space == "shared" for value in reachable(compared, converted)
    )
