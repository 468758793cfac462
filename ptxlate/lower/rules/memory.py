"""Loads and stores."""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, Words, rule
from ptxlate.lower.addresses import SHARED_WORDS, pointer_to
from ptxlate.lower.builder import CONSTANT, LOCAL, SHARED, Builder, Cell, Value, bits_of, const, vector_of
from ptxlate.lower.memory_model import SCOPE_WORDS, atomic_load, atomic_store, fence
from ptxlate.lower.op import Op

_TYPES = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64"
_VECTORS = "v2 v4 v8"
_HINT_SLOTS = "{.level1}{.level2}{.L2::cache_hint}"
_HINTS = {
    "level1": "L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate",
    "level2": "L2::evict_normal L2::evict_first L2::evict_last",
}
_PREFETCH = "L2::64B L2::128B L2::256B"
_ACCESS = Trait.EFFECT | Trait.EXACT | Trait.MODELESS | Trait.BOUNDED
_LOAD, _STORE = _ACCESS | Trait.READS, _ACCESS | Trait.WRITES


def _load_traits(words: Words) -> Trait:
    if "nc" in words or words.get("space") in ("const", "param::entry"):
        return _LOAD | Trait.INVARIANT
    is_fresh = words.get("order", "weak") != "weak" or words.get("cache") in ("cg", "cv")
    return _LOAD | Trait.POLLS if is_fresh else _LOAD


def _ordering(op: Op, pointer: Value) -> tuple[str, str] | None:
    """The order and scope of a strong access. PTX defines volatile as relaxed at system scope."""
    order = op["order"]
    if ("scope" in op) != (order in ("relaxed", "acquire", "release")):
        raise op.error("a scope goes with .relaxed, .acquire or .release, and each of those needs one")
    if order in ("", "weak") or pointer.type in (LOCAL, CONSTANT):
        return None
    return ("relaxed" if order == "volatile" else order), "cta" if pointer.type == SHARED else op[
        "scope"
    ] or "sys"


def _whole_argument(op: Op, address: Operand) -> Value | None:
    """The LLVM argument, if a load reads exactly one scalar parameter of the kernel."""
    if isinstance(address, model.Address) and isinstance(address.base, model.Symbol) and address.offset == 0:
        argument = op.function.arguments.get(address.base)
        if argument and argument.bits == op.type.bits and "vec" not in op and op["space"].startswith("param"):
            return argument
    return None


@rule(
    "ld{.mmio}{.order}{.scope}{.space}{.cache}{.nc}" + _HINT_SLOTS + "{.prefetch}{.vec}.type",
    "d+*vec <- a:raw, policy:b64?",
    _load_traits,
    order="weak volatile relaxed acquire",
    scope=SCOPE_WORDS,
    space=f"global const local param param::entry param::func {SHARED_WORDS}",
    cache="ca cg cs lu cv",
    prefetch=_PREFETCH,
    vec=_VECTORS,
    type=_TYPES,
    **_HINTS,
)
@rule("ldu{.space}{.vec}.type", "d+*vec <- a:raw", _LOAD, space="global", vec="v2 v4", type=_TYPES)
def load(b: Builder, op: Op, address: Operand, policy: Value | None = None) -> list[Value]:
    if argument := _whole_argument(op, address):
        return [argument]
    return load_at(b, op, pointer_to(op, address, op["space"]))


def load_at(b: Builder, op: Op, pointer: Value) -> list[Value]:
    """With the instruction's type, order and cache operator, like `store_at`."""
    type = vector_of(int(op["vec"][1:]), op.type.ir) if "vec" in op else op.type.ir
    size = bits_of(type) // 8
    strong = _ordering(op, pointer)
    if "nc" in op and (op["space"] != "global" or "order" in op):
        raise op.error(".nc goes with .global, and with no memory order")
    if "nc" in op or pointer.type == CONSTANT:
        return b.unpack(b.load(type, pointer, size, ", !invariant.load !{}"))
    if strong or (op["cache"] in ("cg", "cv") and pointer.type not in (SHARED, LOCAL)):
        return b.unpack(op.function.warp.once(type, lambda: _load_fresh(b, op, type, pointer, strong)))
    return b.unpack(b.load(type, pointer, size))


def _load_fresh(b: Builder, op: Op, type: str, pointer: Value, strong: tuple[str, str] | None) -> Value:
    bits = bits_of(type)
    if strong and bits <= 64:
        return b.bitcast(atomic_load(b, f"i{bits}", pointer, *strong, op["order"] == "volatile"), type)
    # LLVM has no wider atomic. Its volatile bypasses the caches, as programs expect of .cg and .cv too.
    value = b.emit(type, f"load volatile {type}, {pointer}, align {bits // 8}")
    if strong and strong[0] == "acquire":
        fence(b, *strong)
    return value


def store_at(b: Builder, op: Op, pointer: Value, parts: list[Value]) -> None:
    same = all(part.type == parts[0].type for part in parts) and parts[0].type in ("half", "float", "double")
    value = b.pack(parts if same else [b.bitcast(part, op.type.ir) for part in parts])
    strong = _ordering(op, pointer)
    if not strong and op["cache"] in ("cg", "wt") and pointer.type not in (SHARED, LOCAL):
        strong = "relaxed", "gpu" if op["cache"] == "cg" else "sys"  # a plain one stays in its chiplet's L2
    if not strong:
        b.store(value, pointer, value.bits // 8)
        return
    with op.function.warp.writing_once(pointer):
        if value.bits <= 64:
            atomic_store(b, b.as_integer(value), pointer, *strong, op["order"] == "volatile")
        else:
            if strong[0] == "release":
                fence(b, *strong)
            b.do(f"store volatile {value}, {pointer}, align {value.bits // 8}")


@rule(
    "st{.mmio}{.order}{.scope}{.space}{.cache}" + _HINT_SLOTS + "{.vec}.type",
    "a:raw, b:raw, policy:b64?",
    _STORE,
    order="weak volatile relaxed release",
    scope=SCOPE_WORDS,
    space=f"global local param param::func {SHARED_WORDS}",
    cache="wb cg cs wt",
    vec=_VECTORS,
    type=_TYPES,
    **_HINTS,
)
def store(b: Builder, op: Op, address: Operand, source: Operand, policy: Value | None) -> None:
    pointer = pointer_to(op, address, op["space"])
    if pointer.type == CONSTANT:
        raise op.error("constants and a kernel's parameters cannot be written", address)
    items = op.items(source, int(op["vec"][1:] or 1))
    if any(isinstance(item, model.Sink) for item in items):
        for index, item in enumerate(items):
            if not isinstance(item, model.Sink):
                store_at(b, op, b.offset(pointer, index * op.type.size), [op.read(item, op.type, True, True)])
    else:
        store_at(b, op, pointer, [op.read(item, op.type, True, True) for item in items])


@rule("st.bulk{.weak}{.space}", "a:raw, size:u64, zero:u64", _STORE & ~Trait.BOUNDED, space="shared::cta")
def clear(b: Builder, op: Op, address: Operand, size: Value, zero: Value) -> None:
    if zero.const != 0:
        raise op.error("st.bulk can only store zero", op.operands[2])
    start, left = pointer_to(op, address, op["space"]), Cell(b, b.resize(size, 32))
    with b.loop() as done:
        b.leave_if(b.icmp("ult", left.get(), 8), done)
        left.set(b.sub(left.get(), 8))
        b.store(const("i64", 0), b.offset(start, b.resize(left.get(), start.bits)), 8)
