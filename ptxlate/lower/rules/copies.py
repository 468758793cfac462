"""Asynchronous copies from global to shared memory. `split-copies` makes a load and a store of most."""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.model import Operand
from ptxlate.ir.values import constant_of, possible_values
from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import PRED, TYPES, U32
from ptxlate.lower.addresses import pointer_to
from ptxlate.lower.builder import Builder, Cell, Value, bits_of, const, vector_of
from ptxlate.lower.matrix.wave import Wave
from ptxlate.lower.op import Op

_READS = Trait.EFFECT | Trait.EXACT | Trait.MODELESS | Trait.BOUNDED | Trait.READS | Trait.ASYNC


def _read_part(b: Builder, source: Value, type: str, count: Value) -> Value:
    """The first `count` bytes at `source`, then zeros. Nothing past them is read."""
    size = bits_of(type) // 8
    data = Cell(b, const(type, 0))
    with b.when(b.icmp("uge", count, size)):
        data.set(b.load(type, source, size))
    with b.when(b.icmp("ult", b.sub(count, 1), size - 1)):
        whole = f"i{8 * size}"
        left, gathered = Cell(b, count), Cell(b, const(whole, 0))
        with b.loop() as done:
            index = b.sub(left.get(), 1)
            byte = b.load("i8", b.offset(source, b.resize(index, 64)), 1)
            gathered.set(b.or_(b.shl(gathered.get(), 8), b.resize(byte, 8 * size)))
            left.set(index)
            b.leave_if(b.icmp("eq", index, 0), done)
        data.set(b.bitcast(gathered.get(), type))
    return data.get()


def _read(b: Builder, op: Op, source: Operand, size: int, amount: Operand | None) -> Value:
    """`amount` is the number of bytes that there are, or a predicate that says that there are none."""
    type, origin = vector_of(size // 4, "i32"), pointer_to(op, source, "global")
    if amount is None:
        return b.load(type, origin, size)
    if any(isinstance(leaf, model.Register) and leaf.type is PRED for leaf in model.leaves(amount)):
        is_empty = op.read(amount, PRED)
    elif {0, size}.issuperset(map(constant_of, possible_values(amount))):
        is_empty = b.icmp("eq", op.read(amount, U32), 0)
    else:
        return _read_part(b, origin, type, op.read(amount, U32))
    return b.load(type, b.select(is_empty, Wave.of(op).zeros(), origin), size)


@rule(
    "cp.async.cache.to.global{.L2::cache_hint}{.prefetch}",
    "to:raw, from:raw, size:u32, valid:raw?, policy:raw?",
    _READS | Trait.WRITES,
    cache="ca cg",
    to="shared shared::cta",
    prefetch="L2::64B L2::128B L2::256B",
)
def copy(b: Builder, op: Op, to: Operand, source: Operand, size: Value, *rest: Operand | None) -> None:
    """The copy is done at once, which is one of the timings that PTX allows."""
    if size.const not in ((4, 8, 16) if op["cache"] == "ca" else (16,)):
        raise op.error("cp.async copies 16 bytes, or with .ca also 4 or 8", op.operands[2])
    assert size.const
    extra = [operand for operand in rest if operand is not None]
    if "L2::cache_hint" in op and extra:
        op.read(extra.pop(), TYPES["b64"])
    if len(extra) > 1:
        raise op.error("a cache policy needs .L2::cache_hint", extra[1])
    data = _read(b, op, source, size.const, extra[0] if extra else None)
    b.store(data, pointer_to(op, to, "shared"), size.const)


@rule(
    "fetch.space{.vec}",
    "d:b32*vec <- from:raw, valid:raw?",
    _READS | Trait.INTERNAL,
    space="global",
    vec="v2 v4",
)
def fetch(b: Builder, op: Op, source: Operand, amount: Operand | None) -> list[Value]:
    """The first half of a copy."""
    return b.unpack(_read(b, op, source, 4 * len(op.instruction.writes), amount))


@rule("cp.async.commit_group", "", Trait.EFFECT)
@rule("cp.async.wait_all", "", Trait.EFFECT)
@rule("cp.async.wait_group", "groups:u32", Trait.EFFECT)
def wait_for_copies(b: Builder, op: Op, groups: Value | None = None) -> None:
    """The copies that it waits for have been stored."""
