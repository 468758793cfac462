"""Exchanges and votes within a warp.

The lanes that NVIDIA's hardware would wait for reach the instruction together: either analysis has shown
that, or the lane scheduler has gathered them. A member mask only picks each lane's group from among them.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Cell, Value, const, i32
from ptxlate.lower.lane_patterns import exchange, rotate
from ptxlate.lower.op import Op

_ACROSS = Trait.EFFECT | Trait.VARYING | Trait.CONVERGENT | Trait.MODELESS
_SYNC = _ACROSS | Trait.MASKED
_BALLOT = Trait.BROADCASTS | Trait.LANE_MASK
_MODES = "up down bfly idx"


def _source_lane(b: Builder, mode: str, lane: Value, step: Value, bounds: Value) -> tuple[Value, Value]:
    """The lane that `shfl` reads, and whether the one it was asked for is in range."""
    step, clamp, segment = b.and_(step, 31), b.and_(bounds, 31), b.and_(b.lshr(bounds, 8), 31)
    first = b.and_(lane, segment)
    last = b.or_(first, b.and_(clamp, b.not_(segment)))
    match mode:
        case "up":
            source = b.sub(lane, step)
        case "down":
            source = b.add(lane, step)
        case "bfly":
            source = b.xor(lane, step)
        case _:
            source = b.or_(first, b.and_(step, b.not_(segment)))
    inside = b.icmp("sge" if mode == "up" else "sle", source, last)
    return b.select(inside, source, lane), inside


@rule(
    "shfl.sync.mode.type",
    "d|p:pred <- a~, step, bounds, members",
    _SYNC | Trait.SHUFFLES,
    mode=_MODES,
    type="b32",
)
@rule("shfl.mode.type", "d|p:pred <- a~, step, bounds", _ACROSS | Trait.SHUFFLES, mode=_MODES, type="b32")
def shfl(
    b: Builder, op: Op, value: Value, step: Value, bounds: Value, members: Value | None = None
) -> tuple[Value, Value | None]:
    warp = op.function.warp
    if value.is_pointer:
        value = b.bitcast(value, "i32")
    result = None
    if step.const is not None and bounds.const is not None:
        result = exchange(op, value, _constant_sources(op["mode"], step.const, bounds.const))
        if result and not op.wants_second:
            return result, None
    source, inside = _source_lane(b, op["mode"], warp.lane(), step, bounds)
    if not result and step.const is not None and op["mode"] in ("up", "down"):
        distance = step.const % 32 * (-1 if op["mode"] == "up" else 1)
        result = b.select(inside, rotate(op, value, distance), value)
    return result or warp.shuffle(value, source), inside


@cache
def _constant_sources(mode: str, step: int, bounds: int) -> tuple[int, ...]:
    folding = Builder()
    return tuple(
        _source_lane(folding, mode, i32(lane), i32(step), i32(bounds))[0].const or 0 for lane in range(32)
    )


def _ballot(b: Builder, op: Op, predicate: Value, members: Value | None) -> Value:
    votes = op.function.warp.ballot(predicate)
    return votes if members is None else b.and_(votes, members)


@rule("vote.sync.ballot.type", "d <- p:pred, members", _SYNC | _BALLOT, type="b32")
@rule("vote.ballot.type", "d <- p:pred", _ACROSS | _BALLOT, type="b32")
def ballot(b: Builder, op: Op, predicate: Value, members: Value | None = None) -> Value:
    return _ballot(b, op, predicate, members)


@rule("vote.sync.mode.type", "d <- p, members:b32", _SYNC | Trait.BROADCASTS, mode="all any uni", type="pred")
@rule("vote.mode.type", "d <- p", _ACROSS | Trait.BROADCASTS, mode="all any uni", type="pred")
def vote(b: Builder, op: Op, predicate: Value, members: Value | None = None) -> Value:
    def nobody(holds: Value) -> Value:
        return b.icmp("eq", _ballot(b, op, holds, members), 0)

    if op["mode"] == "any":
        return b.not_(nobody(predicate))
    everybody = nobody(b.not_(predicate))
    return everybody if op["mode"] == "all" else b.or_(everybody, nobody(predicate))


@rule("activemask.type", "d <-", _ACROSS | _BALLOT, type="b32")
def activemask(b: Builder, op: Op) -> Value:
    return op.function.warp.ballot()


@rule("elect.sync", "d:u32|p:pred <- members:b32", _SYNC)
def elect(b: Builder, op: Op, members: Value) -> tuple[Value, Value]:
    warp = op.function.warp
    leader = warp.first_lane(b.and_(warp.ballot(), members))
    return leader, b.icmp("eq", warp.lane(), leader)


def _for_each_lane(b: Builder, op: Op, value: Value, visit: Callable[[Value, Value], Value]) -> None:
    """Call `visit(lane, its value)` for active lanes until it has given the masks of them all as done.

    The loop is the same for the whole wave, since a lane that left it could no longer be read.
    """
    type = f"i{op.kernel.target.wave_size}"
    left = Cell(b, b.intrinsic("amdgcn.ballot", type, const("i1", 1)))
    with b.loop() as done:
        rest = left.get()
        lane = b.resize(b.intrinsic("cttz", type, rest, const("i1", 1)), 32)
        theirs = op.function.warp.by_words(
            value, lambda word: b.intrinsic("amdgcn.readlane", "i32", word, lane)
        )
        rest = b.and_(rest, b.not_(visit(lane, theirs)))
        left.set(rest)
        b.leave_if(b.icmp("eq", rest, 0), done)


@rule("match.any.sync.type", "d:b32 <- a, members:b32", _SYNC, type="b32 b64")
def match_any(b: Builder, op: Op, value: Value, members: Value) -> Value:
    peers = Cell(b, i32(0))

    def visit(lane: Value, theirs: Value) -> Value:
        same = b.icmp("eq", value, theirs)
        peers.set(b.select(same, op.function.warp.ballot(same), peers.get()))
        return b.intrinsic("amdgcn.ballot", f"i{op.kernel.target.wave_size}", same)

    _for_each_lane(b, op, value, visit)
    return b.and_(peers.get(), members)


@rule("match.all.sync.type", "d:b32|p:pred <- a, members:b32", _SYNC | Trait.BROADCASTS, type="b32 b64")
def match_all(b: Builder, op: Op, value: Value, members: Value) -> tuple[Value, Value]:
    warp = op.function.warp
    group = b.and_(warp.ballot(), members)
    differs = b.icmp("ne", value, warp.shuffle(value, warp.first_lane(group)))
    same = b.icmp("eq", _ballot(b, op, differs, members), 0)
    return b.select(same, group, 0), same


def _reduce(
    b: Builder, op: Op, value: Value, members: Value, combine: Callable[[Value, Value], Value]
) -> Value:
    warp, wave = op.function.warp, f"i{op.kernel.target.wave_size}"
    total = Cell(b, value)
    whole_warps = b.icmp("eq", b.and_(warp.ballot(), members), -1)
    fast = b.icmp("eq", b.intrinsic("amdgcn.ballot", wave, b.not_(whole_warps)), 0)
    with b.when(fast):
        folded = value
        for step in (1, 2, 4, 8, 16):
            other = exchange(op, folded, tuple(lane ^ step for lane in range(32)))
            folded = combine(folded, other or warp.shuffle(folded, b.xor(warp.lane(), step)))
        total.set(folded)
    with b.when(b.not_(fast)):
        me = warp.wave_lane()

        def visit(lane: Value, theirs: Value) -> Value:
            peer = b.icmp("ult", b.sub(b.xor(lane, me), 1), 31)  # another lane of the same warp
            member = b.icmp("ne", b.and_(b.lshr(members, b.and_(lane, 31)), 1), 0)
            total.set(b.select(b.and_(peer, member), combine(total.get(), theirs), total.get()))
            return b.shl(1, b.resize(lane, op.kernel.target.wave_size))

        _for_each_lane(b, op, value, visit)
    return total.get()


@rule("redux.sync.op.type", "d <- a, members:b32", _SYNC | Trait.BROADCASTS, op="add min max", type="u32 s32")
@rule("redux.sync.op.type", "d <- a, members:b32", _SYNC | Trait.BROADCASTS, op="and or xor", type="b32")
def redux(b: Builder, op: Op, value: Value, members: Value) -> Value:
    if op["op"] in ("min", "max"):
        return _reduce(b, op, value, members, lambda x, y: b.extreme(op["type"][0] + op["op"], x, y))
    return _reduce(b, op, value, members, lambda x, y: b.binary(op["op"], x, y))


@rule(
    "redux.sync.op{.abs}{.NaN}.type",
    "d:f32 <- a:b32, members:b32",
    _SYNC | Trait.BROADCASTS,
    op="min max",
    type="f32",
)
def redux_float(b: Builder, op: Op, bits: Value, members: Value) -> Value:
    """On integers that sort as the floats do, with NaN at the end that wins or loses."""

    def key(word: Value) -> Value:
        return b.xor(word, b.lshr(b.ashr(word, 31), 1))

    size = b.and_(bits, 0x7FFFFFFF)
    nan = i32(0x7FFFFFFF if (op["op"] == "max") == ("NaN" in op) else 0x80000000)
    keys = b.select(b.icmp("ugt", size, 0x7F800000), nan, size if "abs" in op else key(bits))
    best = _reduce(b, op, keys, members, lambda x, y: b.extreme(f"s{op['op']}", x, y))
    return b.select(b.icmp("eq", best, nan), 0x7FFFFFFF, key(best))
