"""Barriers."""

from __future__ import annotations

from ptxlate.analysis.quiet import quiet_barriers
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, Words, rule
from ptxlate.isa.types import PRED, U32
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.op import Op
from ptxlate.plan.barriers import COUNT, number_and_count
from ptxlate.targets import WARP_SIZE

_PUBLISHES = Trait.EFFECT | Trait.CONVERGENT | Trait.PUBLISHES
_ALIGNED = _PUBLISHES | Trait.BARRIER | Trait.BROADCASTS | Trait.ALIGNED
_POLLS = Trait.EFFECT | Trait.CONVERGENT | Trait.ALIGNED | Trait.POLLS | Trait.VARYING | Trait.INTERNAL


def _traits(words: Words) -> Trait:
    return _ALIGNED if "aligned" in words else _ALIGNED & ~Trait.ALIGNED


def _meet(b: Builder, op: Op, wait: bool, predicate: Value | None = None) -> Value | None:
    barriers = op.function.barriers
    name, count = number_and_count(op.instruction)
    assert name is not None
    number, threads = op.read(name, U32), op.read(count, U32) if count else None
    if (number.const or 0) >= COUNT:
        raise op.error(f"barriers are numbered from 0 to {COUNT - 1}", name)
    if threads and (threads.const or 0) % WARP_SIZE:
        raise op.error(f"a barrier's thread count must be a multiple of {WARP_SIZE}", count)
    if barriers.plan.is_counted(op.instruction):
        barriers.post(number, threads, wait, predicate)
        return barriers.wait(number, threads) if wait else None
    if predicate:
        return barriers.count_in_block(predicate)
    if _is_quiet(op):
        barriers.shared_memory_only(op.kernel.target)
    else:
        group_wait(b, op)
    return None


def _is_quiet(op: Op) -> bool:
    """Only kernels that keep loads in flight round their barriers gain from knowing."""
    kernel = op.kernel.source
    may_gain = kernel.has(Trait.FRAGMENTS | Trait.ASYNC) and not op.kernel.memory.overflow
    is_plain = not op.function.barriers.plan.groups
    return may_gain and is_plain and op.instruction in kernel.get(quiet_barriers)


@rule("bar{.cta}.sync", "number:raw, threads:raw?", _ALIGNED)
@rule("barrier{.cta}.sync{.aligned}", "number:raw, threads:raw?", _traits)
@rule("bar{.cta}.arrive", "number:raw, threads:raw", _ALIGNED)
@rule("barrier{.cta}.arrive{.aligned}", "number:raw, threads:raw", _traits)
def barrier(b: Builder, op: Op, *operands: Operand | None) -> None:
    _meet(b, op, wait="sync" in op)


_REDUCE = "d <- number:raw, threads:raw, p:raw?"


@rule("bar{.cta}.red.op.type", _REDUCE, _ALIGNED, op="popc", type="u32")
@rule("bar{.cta}.red.op.type", _REDUCE, _ALIGNED, op="and or", type="pred")
@rule("barrier{.cta}.red.op{.aligned}.type", _REDUCE, _traits, op="popc", type="u32")
@rule("barrier{.cta}.red.op{.aligned}.type", _REDUCE, _traits, op="and or", type="pred")
def reduce(b: Builder, op: Op, *operands: Operand | None) -> Value:
    predicate = op.read(op.operands[-1], PRED)
    count = _meet(b, op, True, b.not_(predicate) if op["op"] == "and" else predicate)
    assert count
    return count if op["op"] == "popc" else b.icmp("eq" if op["op"] == "and" else "ne", count, 0)


@rule("bar.warp.sync", "members:b32", _PUBLISHES | Trait.MASKED)
def warp_barrier(b: Builder, op: Op, members: Value) -> None:
    op.function.warp.synchronise()


@rule("barrier.group.arrive{.order}{.aligned}", "", _traits, group="cluster", order="release relaxed")
@rule("counter.group.arrive", "", _ALIGNED | Trait.INTERNAL, group="warpgroup block")
def group_arrive(b: Builder, op: Op) -> None:
    op.function.barriers.arrive(op["group"])


@rule("barrier.group.wait{.acquire}{.aligned}", "", _traits, group="cluster")
@rule("bar.group", "", _ALIGNED | Trait.INTERNAL, group="warpgroup")
def group_wait(b: Builder, op: Op) -> None:
    """A pass has dropped the cluster's arrivals if the hardware's barrier can do it all."""
    barriers = op.function.barriers
    group = barriers.plan.group_of(op.instruction)
    if not group:
        barriers.whole_block()
        return
    if "wait" not in op:
        barriers.arrive(group)
    barriers.wait_for(group)


@rule("counter.group.poll", "released:pred <-", _POLLS, group="warpgroup block cluster")
def group_poll(b: Builder, op: Op) -> Value:
    return op.function.barriers.have_arrived(op["group"])


@rule("named.post", "vote:pred, number:u32, threads:u32?", _ALIGNED | Trait.INTERNAL)
def post(b: Builder, op: Op, vote: Value, number: Value, threads: Value | None) -> None:
    """This and the next two are a software barrier in parts, between which another warp can have its turn."""
    op.function.barriers.post(number, threads, True, vote)


@rule("named.poll", "votes:u32|released:pred <- number:u32, threads:u32?", _POLLS)
def poll(b: Builder, op: Op, number: Value, threads: Value | None) -> tuple[Value, Value]:
    return op.function.barriers.poll(number, threads)


@rule("named.leave", "", Trait.EFFECT | Trait.CONVERGENT | Trait.INTERNAL)
def leave(b: Builder, op: Op) -> None:
    op.function.barriers.count_exit()
