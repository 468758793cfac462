"""What stands at both ends of a block with products. `codegen/workarounds` has the two faults behind it."""

from __future__ import annotations

from ptxlate import debug
from ptxlate.lower.builder import Builder, const
from ptxlate.targets import Target


def enter_products(b: Builder, target: Target) -> None:
    if not debug.skipped("unwanted-products"):
        b.call("void", 'asm sideeffect "", ""', suffix=" nounwind memory(inaccessiblemem: readwrite)")
    _wait(b, target, [2])  # for an earlier block's writes to an operand


def leave_products(b: Builder, target: Target) -> None:
    _wait(b, target, [16, 4])


def _wait(b: Builder, target: Target, states: list[int]) -> None:
    if target.family.startswith("CDNA") and not debug.skipped("product-wait-states"):
        b.intrinsic("amdgcn.sched.barrier", "void", 0)
        for count in states:
            b.intrinsic("amdgcn.s.nop", "void", const("i16", count - 1))
        b.intrinsic("amdgcn.sched.barrier", "void", 0)
