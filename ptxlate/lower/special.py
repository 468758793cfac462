"""Special registers."""

from __future__ import annotations

from collections.abc import Callable

from ptxlate.ir.model import Special
from ptxlate.isa.specials import GROUPS_SCRATCH
from ptxlate.lower.builder import CONSTANT, Value, const, i32
from ptxlate.lower.context import FunctionContext
from ptxlate.targets import WARP_SIZE

_SM_COUNT = 128  # what %nsmid says; %smid spreads the blocks over that many
_GROUP_SEGMENT_SIZE = 28  # offset in the dispatch packet
_GET_REALTIME = 0x83  # the message of s_sendmsg_rtn
_NANOSECONDS_PER_TICK = 10


def _ticks(f: FunctionContext) -> Value:
    """The constant-rate clock. RDNA's cycle counter has only 20 bits, so %clock64 counts this too."""
    if "realtime_message" in f.kernel.target.features:
        return f.builder.intrinsic("amdgcn.s.sendmsg.rtn", "i64", _GET_REALTIME)
    ticks = f.builder.intrinsic("amdgcn.s.memrealtime", "i64")
    return f.builder.shl(ticks, 2) if f.kernel.target.family == "CDNA2" else ticks  # 25 MHz there, not 100


def _nanoseconds(f: FunctionContext) -> Value:
    return f.builder.mul(_ticks(f), _NANOSECONDS_PER_TICK)


def _high(f: FunctionContext, value: Value) -> Value:
    return f.builder.resize(f.builder.lshr(value, 32), 32)


def _total_shared(f: FunctionContext) -> Value:
    if dynamic := f.kernel.hidden(f.builder, "dynamic_shared"):
        return f.builder.add(dynamic, f.kernel.memory.shared_bytes)
    packet = f.builder.intrinsic("amdgcn.dispatch.ptr", CONSTANT)
    return f.builder.load("i32", f.builder.offset(packet, _GROUP_SEGMENT_SIZE), 4)


def _block_index(f: FunctionContext, axis: int) -> Value:
    first = None if axis else f.kernel.hidden(f.builder, "first_block")
    index = f.warp.block_index(axis)
    return f.builder.binary("add", index, first, "nuw nsw") if first else index


def _grid_size(f: FunctionContext, axis: int) -> Value:
    return (None if axis else f.kernel.hidden(f.builder, "grid_x")) or f.warp.grid_size(axis)


def _workspace(f: FunctionContext) -> Value:
    """Only a cooperative launch has one: without it, grid.sync() traps."""
    return f.kernel.hidden(f.builder, "grid_workspace") or const("i64", 0)


def _block_number(f: FunctionContext) -> Value:
    b, warp = f.builder, f.warp
    row = b.add(b.mul(warp.block_index(2), warp.grid_size(1)), warp.block_index(1))
    return b.add(b.mul(row, warp.grid_size(0)), warp.block_index(0))


def _from_lane(f: FunctionContext, bits: int) -> Value:
    return f.builder.shl(bits, f.warp.lane())


# For a cluster of one block. In any other, a pass has written them in terms of the work-group's.
VECTORS: dict[str, Callable[[FunctionContext, int], Value]] = {
    "%tid": lambda f, axis: f.warp.thread_index(axis),
    "%ntid": lambda f, axis: f.warp.block_size(axis),
    "%ctaid": _block_index,
    "%nctaid": _grid_size,
    "%clusterid": _block_index,
    "%nclusterid": _grid_size,
    "%cluster_ctaid": lambda f, axis: i32(0),
    "%cluster_nctaid": lambda f, axis: i32(1),
}

SCALARS: dict[str, Callable[[FunctionContext], Value]] = {
    "%laneid": lambda f: f.warp.lane(),
    "%lanemask_eq": lambda f: _from_lane(f, 1),
    "%lanemask_ge": lambda f: _from_lane(f, -1),
    "%lanemask_gt": lambda f: _from_lane(f, -2),
    "%lanemask_le": lambda f: f.builder.not_(_from_lane(f, -2)),
    "%lanemask_lt": lambda f: f.builder.not_(_from_lane(f, -1)),
    "%warpid": lambda f: f.builder.lshr(f.warp.thread_number(), 5),
    "%nwarpid": lambda f: i32(2 * WARP_SIZE),
    "%smid": lambda f: f.builder.and_(_block_number(f), _SM_COUNT - 1),
    "%nsmid": lambda f: i32(_SM_COUNT),
    "%gridid": lambda f: f.builder.intrinsic("amdgcn.dispatch.id", "i64"),
    "%cluster_ctarank": lambda f: i32(0),
    "%cluster_nctarank": lambda f: i32(1),
    "%is_explicit_cluster": lambda f: const("i1", f.kernel.source.cluster.explicit),
    "%clock": lambda f: f.builder.resize(_nanoseconds(f), 32),
    "%clock_hi": lambda f: _high(f, _nanoseconds(f)),
    "%clock64": _nanoseconds,
    "%globaltimer": _nanoseconds,
    "%globaltimer_lo": lambda f: f.builder.resize(_nanoseconds(f), 32),
    "%globaltimer_hi": lambda f: _high(f, _nanoseconds(f)),
    "%total_smem_size": _total_shared,
    "%aggr_smem_size": _total_shared,
    "%dynamic_smem_size": lambda f: f.builder.sub(_total_shared(f), f.kernel.memory.shared_bytes),
    GROUPS_SCRATCH: lambda f: i32(f.kernel.memory.scratch_offset),
    "%envreg1": lambda f: _high(f, _workspace(f)),
    "%envreg2": lambda f: f.builder.resize(_workspace(f), 32),
}

REFUSED = {
    **{f"%envreg{n}": "only NVIDIA's driver sets it" for n in (0, *range(3, 32))},
    **{f"%pm{n}{size}": "it is an NVIDIA performance counter" for n in range(8) for size in ("", "_64")},
    **{
        f"%reserved_smem_offset_{part}": "it is for NVIDIA's system software"
        for part in ("begin", "end", "cap", "0")
    },
    "%current_graph_exec": "there are no CUDA graphs",
}


def read_special(f: FunctionContext, special: Special) -> Value:
    return SCALARS[special.name](f) if special.axis is None else VECTORS[special.name](f, special.axis)
