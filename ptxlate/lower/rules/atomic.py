"""Atomics and fences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.addresses import SHARED_WORDS, pointer_to
from ptxlate.lower.builder import CONSTANT, LOCAL, SHARED, Builder, Cell, Value, const, undefined
from ptxlate.lower.memory_model import SCOPE_WORDS, atomic_rmw, atomic_update, compare_and_swap, fence
from ptxlate.lower.op import Op

_REDUCES = Trait.EFFECT | Trait.WRITES | Trait.ATOMIC | Trait.BOUNDED
_FETCHES = _REDUCES | Trait.READS | Trait.POLLS | Trait.VARYING
_FENCES = Trait.EFFECT | Trait.FENCE
_LOCK = "ptxlate.lock"
_HEAD = "{.order}{.scope}{.space}"
_SLOTS = {"scope": SCOPE_WORDS, "space": f"global {SHARED_WORDS}"}
_ATOM = {"order": "relaxed acquire release acq_rel", **_SLOTS}
_RED = {"order": "relaxed release", **_SLOTS}
_HALVES = "f16 f16x2 bf16 bf16x2"
_OPERATIONS = {"exch": "xchg", "inc": "uinc_wrap", "dec": "udec_wrap"}
_BFLOAT = {"bf16": "bfloat", "bf16x2": "<2 x bfloat>"}


def _both(tail: str, operands: str = "b", **slots: str) -> Callable[[Any], Any]:
    """The rules for an `atom` and for the `red` that drops its result."""
    result = "d" + operands.removeprefix("b")
    sources = f"a:raw, {operands}, policy:b64?"
    atom = rule(f"atom{_HEAD}{tail}", f"{result} <- {sources}", _FETCHES, **_ATOM, **slots)
    red = rule(f"red{_HEAD}{tail}", sources, _REDUCES, **_RED, **slots)
    return lambda lower: atom(red(lower))


def _target(op: Op, address: Operand) -> tuple[Value, str, str]:
    pointer = pointer_to(op, address, op["space"])
    if pointer.type in (LOCAL, CONSTANT):
        raise op.error("an atomic needs global or shared memory", address)
    return pointer, op["order"] or "relaxed", "cta" if pointer.type == SHARED else op["scope"] or "gpu"


def combine(b: Builder, op: Op, pointer: Value, value: Value, order: str, scope: str) -> Value:
    operation, name = op["op"], op["type"]
    if name[0] in "usb" and name not in _BFLOAT:
        prefix = "u" if operation in ("min", "max") and not op.type.signed else ""
        return atomic_rmw(b, prefix + _OPERATIONS.get(operation, operation), pointer, value, order, scope)
    value = b.bitcast(value, _BFLOAT.get(name, value.type))
    # In a kernel that switches float modes, LLVM cannot compile its own loop for a sum of halves.
    if operation == "add" and not (name in _HALVES.split() and op.kernel.floats.may_switch):
        return b.as_integer(atomic_rmw(b, "fadd", pointer, value, order, scope))

    def combined(bits: Value) -> Value:
        old = b.bitcast(bits, value.type)
        if operation == "add":
            return b.as_integer(b.binary("fadd", old, value))
        return b.as_integer(b.intrinsic(f"{operation}imumnum", value.type, old, value))

    return atomic_update(b, f"i{value.bits}", pointer, combined, order, scope)


@_both(".op{.L2::cache_hint}.type", op="add", type="u32 s32 u64 f32 f64")
@_both(".op{.L2::cache_hint}.type", op="min max", type="u32 s32 u64 s64")
@_both(".op{.L2::cache_hint}.type", op="and or xor", type="b32 b64")
@_both(".op{.L2::cache_hint}.type", op="inc dec", type="u32")
@_both(".op.noftz{.L2::cache_hint}.type", op="add", type=_HALVES)
@rule(
    f"atom{_HEAD}.op{{.L2::cache_hint}}.type",
    "d <- a:raw, b, policy:b64?",
    _FETCHES,
    op="exch",
    type="b32 b64",
    **_ATOM,
)
def modify(b: Builder, op: Op, address: Operand, value: Value, policy: Value | None) -> Value:
    pointer, order, scope = _target(op, address)
    return op.function.warp.once(f"i{value.bits}", lambda: combine(b, op, pointer, value, order, scope))


@_both(".op{.L2::cache_hint}.vec.type", "b*vec", op="add", vec="v2 v4", type="f32")
@_both(".op.noftz{.L2::cache_hint}.vec.type", "b*vec", op="add min max", vec="v2 v4 v8", type=_HALVES)
def modify_vector(
    b: Builder, op: Op, address: Operand, values: list[Value], policy: Value | None
) -> list[Value]:
    """PTX makes each element atomic, not the vector."""
    pointer, order, scope = _target(op, address)

    def element(index: int) -> Value:
        at = b.offset(pointer, index * op.type.size)
        return op.function.warp.once(
            f"i{op.type.bits}", lambda: combine(b, op, at, values[index], order, scope)
        )

    return [element(index) for index in range(len(values))]


@rule(
    f"atom{_HEAD}.cas.type", "d <- a:raw, expected, new", _FETCHES | Trait.SWAPS, type="b16 b32 b64", **_ATOM
)
def swap(b: Builder, op: Op, address: Operand, expected: Value, new: Value) -> Value:
    pointer, order, scope = _target(op, address)
    return op.function.warp.once(new.type, lambda: compare_and_swap(b, pointer, expected, new, order, scope))


@rule(f"atom{_HEAD}.cas.type", "d <- a:raw, expected, new", _FETCHES | Trait.SWAPS, type="b128", **_ATOM)
@rule(
    f"atom{_HEAD}.exch{{.L2::cache_hint}}.type",
    "d <- a:raw, new, policy:b64?",
    _FETCHES,
    type="b128",
    **_ATOM,
)
def swap_wide(b: Builder, op: Op, address: Operand, first: Value, second: Value | None) -> Value:
    """AMD has no 128-bit atomics, so these take a lock: they are atomic with respect to each other."""
    pointer, order, scope = _target(op, address)
    if scope == "sys":
        raise op.error("128-bit atomics at .sys scope are not supported: AMD GPUs have none")

    def locked() -> Value:
        lock, result = op.kernel.word(_LOCK), Cell(b, undefined("i128"))
        fence(b, "release" if order in ("release", "acq_rel") else "acquire", scope)
        pending = Cell(b, const("i1", 1))
        with b.loop() as done:
            # The holder lets go within the round, so its wave's other lanes never keep it waiting.
            with b.when(pending.get()):
                was = compare_and_swap(b, lock, const("i32", 0), const("i32", 1), "acquire", "gpu")
                with b.when(b.icmp("eq", was, 0)):
                    old = b.load("i128", pointer, 16)
                    new = b.select(b.icmp("eq", old, first), second, old) if "cas" in op and second else first
                    b.store(new, pointer, 16)
                    atomic_rmw(b, "xchg", lock, const("i32", 0), "release", "gpu")
                    result.set(old)
                    pending.set(const("i1", 0))
            waiting = b.intrinsic("amdgcn.ballot", f"i{op.kernel.target.wave_size}", pending.get())
            b.leave_if(b.icmp("eq", waiting, 0), done)
        return result.get()

    return op.function.warp.once("i128", locked)


@rule("fence{.order}.scope", "", _FENCES, order="sc acq_rel acquire release", scope=SCOPE_WORDS)
@rule(
    "fence.restriction.order.scope",
    "",
    _FENCES,
    restriction="mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster",
    order="acquire release",
    scope="cluster",
)
def thread_fence(b: Builder, op: Op) -> None:
    fence(b, op["order"] or "acq_rel", op["scope"])


@rule("membar.level", "", _FENCES, level="cta gl sys")
def membar(b: Builder, op: Op) -> None:
    fence(b, "sc", "gpu" if op["level"] == "gl" else op["level"])


@rule("fence.proxy.kind{.space}", "", _FENCES, kind="alias async", space=f"global {SHARED_WORDS}")
@rule("membar.proxy.kind", "", _FENCES, kind="alias")
def proxy_fence(b: Builder, op: Op) -> None:
    """All accesses here take one path to memory, so the thread's own order is enough."""
    fence(b, "sc", "cta")
