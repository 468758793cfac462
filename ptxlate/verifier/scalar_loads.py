"""No scalar load of memory that another block may have written before an acquire.

An acquire invalidates the vector caches only. So after one, a scalar load must be of constant memory: the
arguments, the dispatch packet, read-only data or a constant variable. The state says whether an acquire may
have come before, and which registers may hold an address in constant memory, or that of a pointer to it.
"""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.codeobject.reader import CodeObject
from ptxlate.verifier.functions import Function, Problem
from ptxlate.verifier.ops import SCALARS, VECTORS, Op, mask_of
from ptxlate.verifier.waits import acquires

State = tuple[bool, int, int]


def _is_constant(code: CodeObject, address: int) -> bool:
    variables = [code.symbols[name] for name in code.constants if name in code.symbols]
    spans = [(s.address, s.size) for s in variables] + [
        (s.address, s.size) for s in code.segments if not s.writable
    ]
    return any(0 <= address - start < size for start, size in spans)


def _kind(code: CodeObject, address: int) -> tuple[bool, bool]:
    """Whether memory in the code object is constant, and whether it may hold a pointer to constant memory."""
    variables = (s for s in code.symbols.values() if s.kind == "object")
    if _is_constant(code, address) or any(0 <= address - s.address < s.size for s in variables):
        return (_is_constant(code, address),) * 2
    # The table of addresses, which only the loader writes. A variable kept elsewhere has no relocation.
    pointer = next((r for r in code.relocations if r.address == address), None)
    if pointer is None:
        return True, True
    return True, _is_constant(code, (pointer.symbol.address if pointer.symbol else 0) + pointer.addend)


def _loads(op: Op) -> bool:
    return op.name.startswith("s_load")


def check(function: Function) -> Iterator[Problem]:
    if not (function.where(acquires) and function.where(_loads)):
        return
    kinds = {index: _kind(function.code, at) for index, at in function.relative_addresses.items()}

    def through(block: range, state: State, problems: list[Problem]) -> State:
        acquired, constant, pointing = state
        for index in block:
            op = function.ops[index]
            acquired = acquires(op) or (acquired and op.name != "s_dcache_inv")
            results = bool(op.reads & constant), bool(op.reads & pointing)
            if _loads(op):
                if acquired and not results[0]:
                    problems.append(
                        (index, "scalar-load", "the acquire before it leaves the scalar cache stale")
                    )
                results = results[1], False
            elif op.name == "s_getpc_b64":
                results = kinds.get(index, (True, True))
            kept = -1 if op.name == "v_writelane_b32" else ~op.writes  # spilt registers share one
            constant = constant & kept | op.writes * results[0]
            pointing = pointing & kept | op.writes * results[1]
        return acquired, constant, pointing

    def join(a: State, b: State) -> State:
        return a[0] or b[0], a[1] | b[1], a[2] | b[2]

    given = mask_of([range(sum(function.settings.user_values.values()))])
    yield from function.flow((False, given if function.is_kernel else SCALARS | VECTORS, 0), through, join)
