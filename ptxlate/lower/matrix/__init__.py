"""Warp-wide matrix operations.

`shapes` and `hardware` say where PTX and AMD keep a matrix's elements, and `layout` moves them from one
arrangement to another. `plan` decides which instructions share a hardware operation (`pairing`, `scaling`),
which loads share their addresses (`bases`), and which sums stay in AMD's layout (`summary`, `loops`).
`state` follows that plan through `cores`, and leaves to `portable` whatever is not in it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxlate.lower.matrix.hardware import method_for

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel


def wants_matrix_cores(kernel: Kernel) -> bool:
    return any(method_for(kernel.target, form) for form in kernel.uses)
