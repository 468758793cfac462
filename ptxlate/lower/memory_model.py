"""PTX's orderings and scopes in LLVM's AMDGPU memory model. Arguments are PTX's own words."""

from __future__ import annotations

from collections.abc import Callable

from ptxlate.lower.builder import GENERIC, SHARED, Builder, Cell, Value, bits_of

SCOPE_WORDS = "cta cluster gpu sys"
_SCOPES = {
    "warp": ' syncscope("wavefront")',
    "cta": ' syncscope("workgroup")',
    "cluster": ' syncscope("workgroup")',  # a cluster is one work-group
    "gpu": ' syncscope("agent")',
    "sys": "",
}
_ORDERINGS = {
    "relaxed": "monotonic",
    "acquire": "acquire",
    "release": "release",
    "acq_rel": "acq_rel",
    "sc": "seq_cst",
}
_NOT_LOCAL = ", !noalias.addrspace !{i32 5, i32 6}"
_DEVICE_MEMORY = ", !amdgpu.no.fine.grained.memory !{}, !amdgpu.no.remote.memory !{}"


def _how(order: str, scope: str) -> str:
    return f"{_SCOPES[scope]} {_ORDERINGS[order]}"


def fence(b: Builder, order: str, scope: str) -> None:
    b.do(f"fence{_how(order, scope)}")


def atomic_load(
    b: Builder, type: str, pointer: Value, order: str, scope: str, volatile: bool = False
) -> Value:
    size = bits_of(type) // 8
    return b.emit(
        type, f"load atomic {'volatile ' * volatile}{type}, {pointer}{_how(order, scope)}, align {size}"
    )


def atomic_store(
    b: Builder, value: Value, pointer: Value, order: str, scope: str, volatile: bool = False
) -> None:
    operands = f"{value}, {pointer}{_how(order, scope)}"
    b.do(f"store atomic {'volatile ' * volatile}{operands}, align {value.bits // 8}")


def atomic_notes(pointer: Value, scope: str) -> str:
    """Below system scope the memory is taken to be the GPU's own, as in HIP, to get native atomics."""
    return _NOT_LOCAL * (pointer.type == GENERIC) + _DEVICE_MEMORY * (
        pointer.type != SHARED and scope != "sys"
    )


def atomic_rmw(b: Builder, operation: str, pointer: Value, value: Value, order: str, scope: str) -> Value:
    notes = atomic_notes(pointer, scope)
    if _DEVICE_MEMORY in notes and value.type == "float":
        notes += ", !amdgpu.ignore.denormal.mode !{}"
    text = f"atomicrmw {operation} {pointer}, {value}{_how(order, scope)}, align {value.bits // 8}{notes}"
    return b.emit(value.type, text)


def compare_and_swap(
    b: Builder, pointer: Value, expected: Value, new: Value, order: str, scope: str
) -> Value:
    """Gives the old value."""
    on_failure = "acquire" if order in ("acquire", "acq_rel") else "monotonic"
    notes = _NOT_LOCAL if pointer.type == GENERIC else ""
    text = (
        f"cmpxchg {pointer}, {expected}, {new}{_how(order, scope)} {on_failure}, align {new.bits // 8}{notes}"
    )
    return b.field(b.emit(f"{{ {new.type}, i1 }}", text), 0, new.type)


def atomic_update(
    b: Builder, type: str, pointer: Value, change: Callable[[Value], Value], order: str, scope: str
) -> Value:
    """Replace an integer by `change` of it, and give the old value. Each round, some thread succeeds."""
    seen = Cell(b, atomic_load(b, type, pointer, "relaxed", scope))
    with b.loop() as done:
        old = seen.get()
        found = compare_and_swap(b, pointer, old, change(old), order, scope)
        seen.set(found)
        b.leave_if(b.icmp("eq", found, old), done)
    return seen.get()
