"""Barriers in memory (mbarrier)."""

from __future__ import annotations

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.addresses import SHARED_WORDS, pointer_to
from ptxlate.lower.builder import FALSE, GENERIC, SHARED, TRUE, Builder, Cell, Value, const, i32
from ptxlate.lower.memory_model import atomic_load, atomic_store, atomic_update, fence
from ptxlate.lower.op import Op

# The object's fields, by their lowest bit: pending arrivals, expected arrivals, pending bytes, the phase.
_PENDING, _EXPECTED, _BYTES, _PHASE = 0, 20, 40, 63
_COUNT_MASK, _BYTES_MASK = (1 << 20) - 1, (1 << 23) - 1
_CHANGES = Trait.EFFECT | Trait.WRITES | Trait.BOUNDED
_TESTS = Trait.EFFECT | Trait.READS | Trait.POLLS | Trait.BOUNDED
_SLOTS = {"scope": "cta cluster", "space": SHARED_WORDS}
_ZERO = i32(0)


def _object(b: Builder, op: Op, address: Operand) -> Value:
    pointer = pointer_to(op, address, op["space"])
    return b.cast("addrspacecast", pointer, SHARED) if pointer.type == GENERIC else b.bitcast(pointer, SHARED)


def _field(b: Builder, state: Value, shift: int, mask: int) -> Value:
    return b.and_(b.resize(b.lshr(state, shift), 32), mask)


def _place(b: Builder, value: Value, shift: int, mask: int) -> Value:
    return b.shl(b.resize(b.and_(value, mask), 64), shift)


def _advance(b: Builder, op: Op, address: Operand, arrivals: Value, drops: Value, bytes: Value) -> Value:
    """Count arrivals and bytes, and give the state from before.

    If all lanes do the same to one object, the first does it for all: they would take a round each.
    """
    operands = [b.as_integer(_object(b, op, address)), arrivals, drops, bytes]

    def together() -> Value:
        mask, differs = f"i{op.kernel.target.wave_size}", FALSE
        for operand in (operand for operand in operands if operand.const is None):
            differs = b.or_(
                b.icmp("ne", operand, b.intrinsic("amdgcn.readfirstlane", "i32", operand)), differs
            )
        is_alike = b.icmp("eq", b.intrinsic("amdgcn.ballot", mask, differs), 0)
        lanes = b.intrinsic("amdgcn.ballot", mask, TRUE)
        times = b.select(is_alike, b.resize(b.intrinsic("ctpop", mask, lanes), 32), 1)
        first, state = b.resize(b.intrinsic("cttz", mask, lanes, TRUE), 32), Cell(b, const("i64", 0))
        with b.when(b.or_(b.not_(is_alike), b.icmp("eq", op.function.warp.wave_lane(), first))):
            state.set(_count(b, operands[0], *(b.mul(amount, times) for amount in operands[1:])))
        b.intrinsic("amdgcn.wave.barrier", "void")
        return b.select(is_alike, b.intrinsic("amdgcn.readfirstlane", "i64", state.get()), state.get())

    if op["order"] != "relaxed":
        fence(b, "release", "cta")
    is_apart = op["mode"] == "noComplete"  # its state tells each thread how many arrivals were pending
    return op.function.warp.once("i64", (lambda: _count(b, *operands)) if is_apart else together)


def _count(b: Builder, address: Value, arrivals: Value, drops: Value, bytes: Value) -> Value:
    """The next phase starts when no arrivals and no bytes are left."""

    def change(old: Value) -> Value:
        expected = b.sub(_field(b, old, _EXPECTED, _COUNT_MASK), drops)
        pending = b.sub(_field(b, old, _PENDING, _COUNT_MASK), arrivals)
        in_flight = b.and_(b.add(_field(b, old, _BYTES, _BYTES_MASK), bytes), _BYTES_MASK)
        done = b.icmp("eq", b.or_(pending, in_flight), 0)
        phase = b.xor(b.and_(old, 1 << _PHASE), b.shl(b.resize(done, 64), _PHASE))
        counts = b.or_(
            _place(b, b.select(done, expected, pending), _PENDING, _COUNT_MASK),
            _place(b, expected, _EXPECTED, _COUNT_MASK),
        )
        return b.or_(b.or_(counts, _place(b, in_flight, _BYTES, _BYTES_MASK)), phase)

    return atomic_update(b, "i64", b.bitcast(address, SHARED), change, "relaxed", "cta")


@rule("mbarrier.init{.space}.b64", "a:raw, count:u32", _CHANGES, **_SLOTS)
def init(b: Builder, op: Op, address: Operand, count: Value) -> None:
    state = b.or_(_place(b, count, _PENDING, _COUNT_MASK), _place(b, count, _EXPECTED, _COUNT_MASK))
    atomic_store(b, state, _object(b, op, address), "relaxed", "cta")


@rule("mbarrier.inval{.space}.b64", "a:raw", **_SLOTS)
def invalidate(b: Builder, op: Op, address: Operand) -> None:
    """The object is ordinary memory, and needs no release."""
    _object(b, op, address)


@rule(
    "mbarrier.action{.order}{.scope}{.space}.b64",
    "a:raw, bytes:u32",
    _CHANGES,
    action="expect_tx complete_tx",
    order="relaxed",
    **_SLOTS,
)
def transact(b: Builder, op: Op, address: Operand, bytes: Value) -> None:
    _advance(b, op, address, _ZERO, _ZERO, bytes if op["action"] == "expect_tx" else b.sub(0, bytes))


@rule(
    "mbarrier.action{.mode}{.order}{.scope}{.space}.b64",
    "state:b64 <- a:raw, count:u32?",
    lambda words: _CHANGES | Trait.VARYING if words.get("mode") == "noComplete" else _CHANGES,
    action="arrive arrive_drop",
    mode="expect_tx noComplete",
    order="release relaxed",
    **_SLOTS,
)
def arrive(b: Builder, op: Op, address: Operand, count: Value | None) -> Value:
    if "mode" in op and count is None:
        raise op.error(f".{op['mode']} needs a count")
    arrivals, bytes = (i32(1), count or _ZERO) if op["mode"] == "expect_tx" else (count or i32(1), _ZERO)
    return _advance(b, op, address, arrivals, arrivals if op["action"] == "arrive_drop" else _ZERO, bytes)


@rule("cp.async.mbarrier.arrive{.noinc}{.space}.b64", "a:raw", _CHANGES, **_SLOTS)
def arrive_after_copies(b: Builder, op: Op, address: Operand) -> None:
    """The copies are done already. Without .noinc, the arrival cancels the count that it adds first."""
    _advance(b, op, address, i32("noinc" in op), _ZERO, _ZERO)


def _completed(b: Builder, op: Op, address: Operand, phase: Value) -> Value:
    pointer = _object(b, op, address)
    state = op.function.warp.once("i64", lambda: atomic_load(b, "i64", pointer, "relaxed", "cta"))
    if op["order"] != "relaxed":
        fence(b, "acquire", "cta")
    return b.icmp("ne", _field(b, state, _PHASE, 1), phase)


_WAITS = {"wait": "test_wait try_wait", "order": "acquire relaxed", **_SLOTS}


@rule("mbarrier.wait{.order}{.scope}{.space}.b64", "p:pred <- a:raw, state:b64, time:u32?", _TESTS, **_WAITS)
def test(b: Builder, op: Op, address: Operand, state: Value, time: Value | None) -> Value:
    return _completed(b, op, address, _field(b, state, _PHASE, 1))


@rule(
    "mbarrier.wait.parity{.order}{.scope}{.space}.b64",
    "p:pred <- a:raw, parity:u32, time:u32?",
    _TESTS,
    **_WAITS,
)
def test_parity(b: Builder, op: Op, address: Operand, parity: Value, time: Value | None) -> Value:
    return _completed(b, op, address, b.and_(parity, 1))


@rule("mbarrier.pending_count.b64", "d:u32 <- state:b64")
def pending_count(b: Builder, op: Op, state: Value) -> Value:
    return _field(b, state, _PENDING, _COUNT_MASK)
