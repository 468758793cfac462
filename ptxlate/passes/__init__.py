"""IR to IR, one named job each. `pipeline.py` has their order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ptxlate.ir.kernel import Kernel


@dataclass(frozen=True)
class Pass:
    """`run` says whether it changed the kernel. If so, all that analyses found is forgotten."""

    name: str
    run: Callable[[Kernel], bool]


def pass_(name: str) -> Callable[[Callable[[Kernel], bool]], Pass]:
    return lambda run: Pass(name, run)
