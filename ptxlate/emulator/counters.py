"""The wait counters: which instructions finish later than they issue, and what a wait then promises.

Instructions of one queue finish in order, so a wait for a count of n finishes all of a queue but its
last n. Scalar loads finish in any order, so only a count of 0 says anything about them.
"""

from __future__ import annotations

from ptxlate.emulator.encoding.instruction import NULL, Instruction
from ptxlate.emulator.gpus import Gpu

LOADS, STORES, SHARED, SCALAR = range(4)  # the queues. On CDNA, stores go in with the loads
LONGEST_QUEUE = 63  # no counter goes higher: the hardware holds back an instruction that would overflow it

_LGKM = (SHARED, SCALAR)
_ONE_COUNTER = {
    "s_waitcnt_vmcnt": (LOADS,),
    "s_waitcnt_vscnt": (STORES,),
    "s_waitcnt_lgkmcnt": _LGKM,
    "s_wait_loadcnt": (LOADS,),
    "s_wait_storecnt": (STORES,),
    "s_wait_dscnt": (SHARED,),
    "s_wait_kmcnt": (SCALAR,),
}
_WITH_SHARED = {"s_wait_loadcnt_dscnt": LOADS, "s_wait_storecnt_dscnt": STORES}
_UNCOUNTED = ("buffer_gl", "ds_nop", "s_prefetch")


def queues(i: Instruction, gpu: Gpu) -> tuple[int, ...]:
    """The queues that an instruction joins."""
    name = i.mnemonic
    if name.startswith(_UNCOUNTED):
        return ()
    if i.encoding == "SMEM" or name.startswith("s_sendmsg_rtn"):
        return (SCALAR,)
    if i.encoding == "DS":
        return (SHARED,)
    if i.encoding not in ("FLAT", "MUBUF"):
        return ()
    loads = gpu.family.cdna or "_load" in name or name == "global_inv" or ("_atomic" in name and i.returns)
    queue = LOADS if loads else STORES
    return (queue, SHARED) if name.startswith("flat_") else (queue,)


def waits(i: Instruction, gpu: Gpu) -> dict[int, int]:
    """For each queue that an instruction waits for, how many of its last entries may still be unfinished."""
    name, bits = i.mnemonic, i.immediate
    if not name.startswith("s_wait"):
        return {}
    counts = {}
    if name == "s_wait_idle" or (name == "s_waitcnt" and gpu.generation == "rdna4"):
        counts = dict.fromkeys((LOADS, STORES, *_LGKM), 0)
    elif name == "s_waitcnt" and gpu.family.true16:
        counts = {LOADS: bits >> 10} | dict.fromkeys(_LGKM, bits >> 4 & 63)
    elif name == "s_waitcnt":
        lgkm = bits >> 8 & (15 if gpu.family.cdna else 63)
        counts = {LOADS: bits & 15 | bits >> 14 << 4} | dict.fromkeys(_LGKM, lgkm)
    elif name in _WITH_SHARED:
        counts = {_WITH_SHARED[name]: bits >> 8 & 63, SHARED: bits & 63}
    elif name in _ONE_COUNTER and i.destination == NULL:  # else a register adds to the count
        counts = dict.fromkeys(_ONE_COUNTER[name], bits & 63)
    return {queue: n for queue, n in counts.items() if n < LONGEST_QUEUE and not (queue == SCALAR and n)}
