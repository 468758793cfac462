"""A wait before each use of a loaded value, each barrier, each release and each acquire.

The state has, for each queue of the wait counters, what its unfinished instructions will write, the
newest last. Bits above the registers' stand for effects on memory.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from itertools import zip_longest
from operator import or_

from ptxlate.emulator.counters import LOADS, SCALAR, SHARED, STORES
from ptxlate.verifier.functions import Function, Problem
from ptxlate.verifier.ops import REGISTER_BITS, SCALARS, VECTORS, Op, first_register

Queues = tuple[tuple[int, ...], ...]

_SHARED_ACCESS, _GLOBAL_STORE, _WRITE_BACK = (1 << REGISTER_BITS + n for n in range(3))
_SOURCES = {LOADS: "memory", SHARED: "shared memory", SCALAR: "scalar memory"}
_RETURN_ADDRESS = 30  # the scalar register, by the calling convention
_IDLE = ("s_wait", "s_nop", "s_delay_alu", "s_clause", "buffer_gl", "buffer_invl2")


def acquires(op: Op) -> bool:
    """Whether it invalidates the caches that stand between a wave and the whole device."""
    if op.name in ("buffer_inv", "global_inv"):
        return op.i.device_wide
    return op.name == "buffer_gl1_inv" or op.name.startswith("buffer_wbinvl1")


def _is_global(op: Op) -> bool:
    """Where scratch is a buffer, compilers use buffers for nothing else."""
    private = op.name.startswith("scratch_") or (op.i.encoding == "MUBUF" and op.gpu.scratch_through_buffers)
    return op.vmem and op.accesses_memory and not private


def _effects(op: Op) -> list[tuple[int, int]]:
    """What it adds to each queue."""
    effects = []
    for queue in op.queues:
        mask = op.writes
        if queue == SHARED:
            mask |= _SHARED_ACCESS * op.accesses_memory
        elif op.name in ("buffer_wbl2", "global_wb", "global_wbinv"):
            mask |= _WRITE_BACK
        elif op.stores and _is_global(op):
            mask |= _GLOBAL_STORE
        unordered = queue == SHARED and op.vmem and op.gpu.family.cdna
        effects.append((SCALAR if unordered else queue, mask))
    return effects


def _demands(op: Op, one_cache: bool) -> int:
    """What must have finished before it."""
    if op.name in ("s_barrier", "s_barrier_signal", "s_barrier_signal_isfirst"):
        return _SHARED_ACCESS | _WRITE_BACK | (0 if one_cache else _GLOBAL_STORE)
    if op.name == "s_setpc_b64" and op.i.sources[0] == _RETURN_ADDRESS:
        return SCALARS | VECTORS
    return op.touches | _WRITE_BACK * (op.stores and _is_global(op))


def _problems(op: Op, index: int, unfinished: int, queues: list[list[int]]) -> Iterator[Problem]:
    # RDNA4 may write loaded registers in any order, which does no harm to loads of a half each.
    in_order = op.queues == (LOADS,) and (op.gpu.generation != "rdna4" or "_d16" in op.name)
    in_order |= op.queues == (SHARED,)
    for queue, source in _SOURCES.items():
        registers = unfinished & (SCALARS | VECTORS) & reduce(or_, queues[queue], 0)
        if in_order and queue in op.queues:
            registers &= op.reads  # its own result arrives after the other
        if registers:
            yield index, "wait", f"no wait for the load from {source} into {first_register(registers)}"
            break
    if unfinished & _SHARED_ACCESS:
        yield index, "barrier", "no wait for an earlier access to shared memory"
    if unfinished & _GLOBAL_STORE:
        yield index, "release" if acquires(op) else "barrier", "no wait for an earlier store to global memory"
    if unfinished & _WRITE_BACK:
        yield index, "release", "no wait for the write-back of the cache"


def _join(first: Queues, second: Queues) -> Queues:
    """Of one bit only the newest place counts, which lets loops settle."""
    joined = []
    for a, b in zip(first, second, strict=True):
        masks, seen = [], 0
        for x, y in zip_longest(reversed(a), reversed(b), fillvalue=0):
            masks.append((x | y) & ~seen)
            seen |= x | y
        while masks and not masks[-1]:
            masks.pop()
        joined.append(tuple(reversed(masks)))
    return tuple(joined)


def _acquired_access(function: Function, index: int) -> tuple[Op | None, bool]:
    """The access that an invalidation completes, or None for a fence; and whether that was waited for."""
    waited: set[int] = set()
    while index not in function.blocks:
        index -= 1
        op = function.ops[index]
        if not op.name.startswith(_IDLE):
            return (op, not _is_global(op) or op.queues[0] in waited) if op.loads else (None, True)
        waited.update(queue for queue, count in op.waits.items() if count == 0)
    return None, True


def check(function: Function) -> Iterator[Problem]:
    ops, cdna = function.ops, function.gpu.family.cdna
    demanded = {op: _demands(op, function.settings.one_cache) for op in function.places}
    effects = {op: _effects(op) for op in function.places if op.queues or op.waits or op.calls}
    demands = [demanded[op] for op in ops]
    for index in function.where(acquires):
        access, waited = _acquired_access(function, index)
        if access is None:
            demands[index] |= _GLOBAL_STORE
        elif not waited:
            yield index, "acquire", f"no wait for the {access.name} before it"

    # By the calling convention, a function waits for all but stores as it starts and as it returns.
    after_call: list[list[int]] = [[], [] if cdna else [_GLOBAL_STORE], [], []]
    caller = {LOADS: VECTORS, STORES: 0, SHARED: VECTORS | _SHARED_ACCESS, SCALAR: SCALARS}
    caller[LOADS if cdna else STORES] |= _GLOBAL_STORE

    def through(block: range, state: Queues, problems: list[Problem]) -> Queues:
        queues = [list(queue) for queue in state]
        pending = reduce(or_, sum(state, ()), 0)
        for index in block:
            if demands[index] & pending:
                problems += _problems(ops[index], index, demands[index] & pending, queues)
            if (op := ops[index]) in effects:
                for queue, mask in effects[op]:
                    queues[queue].append(mask)
                    pending |= mask
                if op.queues:
                    continue
                for queue, count in op.waits.items():
                    del queues[queue][: -count or None]
                if op.calls:
                    queues = [list(queue) for queue in after_call]
                pending = reduce(or_, (mask for queue in queues for mask in queue), 0)
        return tuple(map(tuple, queues))

    entry: Queues = tuple(() if function.is_kernel else (caller[queue],) for queue in sorted(caller))
    yield from function.flow(entry, through, _join)
