"""What stands at both ends of a block with products, because LLVM 22 loses track of them between blocks."""

from __future__ import annotations

from ptxlate.lower.builder import Builder, const
from ptxlate.targets import Target


def enter_products(b: Builder, target: Target) -> None:
    """LLVM drops the branch round a short block that no lane wants, but matrix cores ignore EXEC."""
    b.call("void", 'asm sideeffect "", ""', suffix=" nounwind memory(inaccessiblemem: readwrite)")
    _wait(b, target, [2])  # for an earlier block's writes to an operand


def leave_products(b: Builder, target: Target) -> None:
    """It counts an MFMA's wait states along one path to a later block, which may not be the shortest."""
    _wait(b, target, [16, 4])


def _wait(b: Builder, target: Target, states: list[int]) -> None:
    if target.family.startswith("CDNA"):
        b.intrinsic("amdgcn.sched.barrier", "void", 0)
        for count in states:
            b.intrinsic("amdgcn.s.nop", "void", const("i16", count - 1))
        b.intrinsic("amdgcn.sched.barrier", "void", 0)
