"""The arguments that a launcher adds after a kernel's own."""

from __future__ import annotations

from ptxlate.interface import Options, Parameter
from ptxlate.ir.kernel import Kernel
from ptxlate.isa.specials import BLOCK_INDICES, GRID_SIZES, GRID_WORKSPACE, SHARED_SIZES
from ptxlate.resolve.signature import aligned


def specials_of(kernel: Kernel) -> set[str]:
    return {name for function in kernel.functions for name in function.specials}


def plan_hidden(kernel: Kernel, options: Options, start: int, overflows: bool) -> tuple[Parameter, ...]:
    """`start` is where the kernel's own parameters end."""
    specials = specials_of(kernel)
    named = [form.words["name"] for form in kernel.uses if form.rule.keyword == "hidden"]
    wanted = (
        ("grid_workspace", 8, options.cooperative and specials & GRID_WORKSPACE),
        ("overflow_pool", 8, overflows),
        ("overflow_slots", 4, overflows),
        ("dynamic_shared", 4, overflows and (specials & SHARED_SIZES or kernel.cluster.blocks > 1)),
        ("first_block", 4, options.split_grid and specials & BLOCK_INDICES),
        ("grid_x", 4, options.split_grid and specials & GRID_SIZES),
        *((name, 4, True) for name in sorted(named)),
    )
    hidden = []
    for name, size, needed in wanted:
        if needed:
            hidden.append(Parameter(name, f"u{8 * size}", None, aligned(start, size), size))
            start = hidden[-1].offset + size
    return tuple(hidden)
