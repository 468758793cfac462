"""Checks machine code against AMD's manuals and LLVM's memory model. It knows nothing of the compiler."""

from __future__ import annotations

from typing import NamedTuple

from ptxlate.errors import PtxlateError
from ptxlate.verifier import hazards, operands, scalar_hazards, scalar_loads, waits
from ptxlate.verifier.functions import functions_of

__all__ = ["Finding", "require_verified", "verify"]

_CHECKS = (operands.check, waits.check, scalar_loads.check, hazards.check, scalar_hazards.check)
_SHOWN = 20


class Finding(NamedTuple):
    function: str
    address: int  # as a disassembler shows it
    rule: str  # "wait", "barrier", "release", "acquire", "scalar-load", "hazard" or "operand"
    instruction: str
    cause: str

    def __str__(self) -> str:
        return f"{self.function!r} at {self.address:#x}: {self.instruction}: {self.cause} [{self.rule}]"


def verify(data: bytes) -> list[Finding]:
    """All that is wrong in a linked code object, in the order of its addresses."""
    findings = [
        Finding(function.name, function.addresses[index], rule, function.text(index), cause)
        for function in functions_of(data)
        for check in _CHECKS
        for index, rule, cause in check(function)
    ]
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.address)


def require_verified(data: bytes) -> None:
    if findings := verify(data):
        lines = [f"  {finding}" for finding in findings[:_SHOWN]]
        lines += [f"  and {len(findings) - _SHOWN} more"] * (len(findings) > _SHOWN)
        raise PtxlateError("\n".join(["the machine code may go wrong on hardware:", *lines]))
