"""Warp-wide matrix operations."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxlate.lower.rule import Trait

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel


def wants_matrix_cores(kernel: Kernel) -> bool:
    return any(Trait.MATRIX in form.traits for form in kernel.uses)
