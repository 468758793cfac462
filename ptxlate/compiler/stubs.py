"""Finds kernels that only stand in for code that was compiled for other GPUs.

What `#if __CUDA_ARCH__` leaves of such a kernel is a straight line to its end, or to a trap.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from ptxlate.ptx import tree
from ptxlate.ptx.mentions import mentions_in
from ptxlate.ptx.unit import Declaration, Unit
from ptxlate.resolve.functions import parse

_IDLE = ("ld.", "mov.", "cvta.", "cvt.", "add.", "st.param", "st.local")  # what sets up a frame or a call
_DEEPEST = 4  # of calls: a stub's go to a function that reports it, and from there to printf


def stub_kind(unit: Unit) -> Literal["empty", "trap"] | None:
    """`unit` must have been translated without error."""
    return _outcome(unit, unit.declarations[unit.kernel], _DEEPEST)


def _outcome(unit: Unit, function: Declaration, depth: int) -> Literal["empty", "trap"] | None:
    """What every call of `function` comes to, if that is nothing or a trap."""
    if function.name == "__assertfail":
        return "trap"
    syntax = parse(function) if depth and "@" not in function.text else None
    if not isinstance(syntax, tree.Function) or syntax.body is None:
        return None
    idle = True
    for statement in _statements(syntax.body):
        keyword = statement.opcode.partition(".")[0]
        if keyword in ("bra", "brx"):
            return None
        if keyword in ("ret", "exit"):
            return "empty" if idle and (keyword == "ret" or function.kind == "entry") else None
        outcome = "trap" if keyword == "trap" else "empty" if statement.opcode.startswith(_IDLE) else None
        for name in mentions_in(statement.text).called & function.links.keys():
            outcome = _outcome(unit, unit.declarations[function.links[name]], depth - 1)
            if outcome is None and name != "vprintf":  # it may do the work, and never return
                return None
        if outcome == "trap":
            return "trap"
        idle &= outcome == "empty"
    return "empty" if idle else None


def _statements(scope: tree.Scope) -> Iterator[tree.Statement]:
    for item in scope.items:
        if isinstance(item, tree.Scope):
            yield from _statements(item)
        elif isinstance(item, tree.Statement):
            yield item
