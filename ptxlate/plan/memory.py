"""Where a kernel's parameters and shared variables lie."""

from __future__ import annotations

from dataclasses import dataclass

from ptxlate.interface import Parameter
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Operand, Register, Symbol
from ptxlate.isa.forms import Trait
from ptxlate.isa.specials import GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES
from ptxlate.plan.barriers import BarrierPlan
from ptxlate.resolve.signature import aligned, place_parameters

_SHARED_START = 1024  # the address of the first shared variable on NVIDIA's GPUs since sm_80


@dataclass(frozen=True)
class MemoryPlan:
    parameters: tuple[Parameter, ...]
    offsets: dict[Symbol, int]  # of parameters and shared variables, each in their space
    barrier_offset: int
    scratch_offset: int  # for cooperative groups
    shared_bytes: int  # static, with the padding before the dynamic part


def plan_memory(kernel: Kernel) -> MemoryPlan:
    """Shared memory has static variables, our own state, then the dynamic part, for all `.extern` arrays."""
    formals = [formal for formal in kernel.entry.formals if isinstance(formal, Symbol)]
    parameters = place_parameters(formals)
    offsets = {formal: placed.offset for formal, placed in zip(formals, parameters, strict=True)}
    used = {s: None for function in kernel.functions for s in function.symbols if s.space == "shared"}
    target, state_bytes = kernel.target, kernel.get(BarrierPlan).state_bytes
    limit, end = target.shared_bytes, 0
    if used and _counts_down_to_shared(kernel):
        room = limit - sum(aligned(symbol.size, 16) for symbol in used) - state_bytes
        end = max(0, min(room, _SHARED_START))
    for symbol in sorted((s for s in used if not s.external), key=lambda s: -s.align):
        offsets[symbol] = aligned(end, symbol.align)
        end = offsets[symbol] + symbol.size
        if end > limit:
            raise symbol.error(
                f"too much shared memory: with {symbol.name} the kernel needs {end:,} bytes, "
                f"and {target.name} has {limit:,} for a block"
            )
    barrier_offset = aligned(end, 8)
    if state_bytes:
        end = barrier_offset + state_bytes
    scratch_offset = aligned(end, 16)
    if any(GROUPS_SCRATCH in function.specials for function in kernel.functions):
        end = scratch_offset + GROUPS_SCRATCH_BYTES
    if dynamic := [symbol for symbol in used if symbol.external]:
        end = aligned(end, max(16, *(symbol.align for symbol in dynamic)))
        offsets.update(dict.fromkeys(dynamic, end))
    if end > limit:
        raise kernel.error(
            f"too much shared memory: with padding and the state of its barriers the kernel needs "
            f"{end:,} bytes, and {target.name} has {limit:,} for a block"
        )
    return MemoryPlan(parameters, offsets, barrier_offset, scratch_offset, end)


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
