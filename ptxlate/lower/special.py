"""Special registers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ptxlate.ir.model import Special
from ptxlate.lower.builder import CONSTANT, FALSE, Value, i32
from ptxlate.targets import WARP_SIZE

if TYPE_CHECKING:
    from ptxlate.lower.op import Op

# Cooperative groups keep the state of tiles of several warps in shared memory that NVIDIA reserves.
GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES = "%reserved_smem_offset_1", 288
_SM_COUNT = 128  # what %nsmid says; %smid spreads the blocks over that many
_GROUP_SEGMENT_SIZE = 28  # offset in the dispatch packet
_GET_REALTIME = 0x83  # the message of s_sendmsg_rtn
_NANOSECONDS_PER_TICK = 10


def _ticks(op: Op) -> Value:
    """The constant-rate clock. RDNA's cycle counter has only 20 bits, so %clock64 counts this too."""
    if op.has_feature("realtime_message"):
        return op.b.intrinsic("amdgcn.s.sendmsg.rtn", "i64", _GET_REALTIME)
    ticks = op.b.intrinsic("amdgcn.s.memrealtime", "i64")
    return op.b.shl(ticks, 2) if op.kernel.target.family == "CDNA2" else ticks  # 25 MHz there, not 100


def _nanoseconds(op: Op) -> Value:
    return op.b.mul(_ticks(op), _NANOSECONDS_PER_TICK)


def _high(op: Op, value: Value) -> Value:
    return op.b.resize(op.b.lshr(value, 32), 32)


def _total_shared(op: Op) -> Value:
    packet = op.b.intrinsic("amdgcn.dispatch.ptr", CONSTANT)
    return op.b.load("i32", op.b.offset(packet, _GROUP_SEGMENT_SIZE), 4)


def _block_number(op: Op) -> Value:
    b, warp = op.b, op.function.warp
    row = b.add(b.mul(warp.block_index(2), warp.grid_size(1)), warp.block_index(1))
    return b.add(b.mul(row, warp.grid_size(0)), warp.block_index(0))


def _from_lane(op: Op, bits: int) -> Value:
    return op.b.shl(bits, op.function.warp.lane())


# A launch has no clusters, so each block is a cluster of one.
VECTORS: dict[str, Callable[[Op, int], Value]] = {
    "%tid": lambda op, axis: op.function.warp.thread_index(axis),
    "%ntid": lambda op, axis: op.function.warp.block_size(axis),
    "%ctaid": lambda op, axis: op.function.warp.block_index(axis),
    "%nctaid": lambda op, axis: op.function.warp.grid_size(axis),
    "%clusterid": lambda op, axis: op.function.warp.block_index(axis),
    "%nclusterid": lambda op, axis: op.function.warp.grid_size(axis),
    "%cluster_ctaid": lambda op, axis: i32(0),
    "%cluster_nctaid": lambda op, axis: i32(1),
}

SCALARS: dict[str, Callable[[Op], Value]] = {
    "%laneid": lambda op: op.function.warp.lane(),
    "%lanemask_eq": lambda op: _from_lane(op, 1),
    "%lanemask_ge": lambda op: _from_lane(op, -1),
    "%lanemask_gt": lambda op: _from_lane(op, -2),
    "%lanemask_le": lambda op: op.b.not_(_from_lane(op, -2)),
    "%lanemask_lt": lambda op: op.b.not_(_from_lane(op, -1)),
    "%warpid": lambda op: op.b.lshr(op.function.warp.thread_number(), 5),
    "%nwarpid": lambda op: i32(2 * WARP_SIZE),
    "%smid": lambda op: op.b.and_(_block_number(op), _SM_COUNT - 1),
    "%nsmid": lambda op: i32(_SM_COUNT),
    "%gridid": lambda op: op.b.intrinsic("amdgcn.dispatch.id", "i64"),
    "%cluster_ctarank": lambda op: i32(0),
    "%cluster_nctarank": lambda op: i32(1),
    "%is_explicit_cluster": lambda op: FALSE,
    "%clock": lambda op: op.b.resize(_nanoseconds(op), 32),
    "%clock_hi": lambda op: _high(op, _nanoseconds(op)),
    "%clock64": _nanoseconds,
    "%globaltimer": _nanoseconds,
    "%globaltimer_lo": lambda op: op.b.resize(_nanoseconds(op), 32),
    "%globaltimer_hi": lambda op: _high(op, _nanoseconds(op)),
    "%total_smem_size": _total_shared,
    "%aggr_smem_size": _total_shared,
    "%dynamic_smem_size": lambda op: op.b.sub(_total_shared(op), op.kernel.shared_bytes),
    GROUPS_SCRATCH: lambda op: i32(op.kernel.scratch_offset),
    # The grid's workspace, which only a cooperative launch has: without one, grid.sync() traps.
    "%envreg1": lambda op: i32(0),
    "%envreg2": lambda op: i32(0),
}

# These differ between the threads of a block.
VARYING = {"%tid", "%laneid", "%warpid", *(name for name in SCALARS if name.startswith("%lanemask"))}

REFUSED = {
    **{f"%envreg{n}": "only NVIDIA's driver sets it" for n in (0, *range(3, 32))},
    **{f"%pm{n}{size}": "it is an NVIDIA performance counter" for n in range(8) for size in ("", "_64")},
    **{
        f"%reserved_smem_offset_{part}": "it is for NVIDIA's system software"
        for part in ("begin", "end", "cap", "0")
    },
    "%current_graph_exec": "there are no CUDA graphs",
}


def read_special(op: Op, special: Special) -> Value:
    if special.name in REFUSED:
        raise op.error(f"{special.name} is not supported: {REFUSED[special.name]}", special)
    return SCALARS[special.name](op) if special.axis is None else VECTORS[special.name](op, special.axis)
