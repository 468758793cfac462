"""Instructions with the facts that the checks ask for. Each distinct encoding is worked out once.

A set of registers is an int with a bit for each operand number.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable
from functools import cached_property

from ptxlate.emulator import counters
from ptxlate.emulator.encoding.decoder import decode
from ptxlate.emulator.encoding.instruction import A0, EXEC, M0, TTMP0, V0, VCC, Instruction
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.gpus import Gpu
from ptxlate.emulator.semantics.bind import bind
from ptxlate.emulator.semantics.operands import Context, Usage

REGISTER_BITS = A0 + 256
SCALARS = (1 << V0) - 1
VECTORS = (1 << REGISTER_BITS) - 1 ^ SCALARS
VCC_PAIR, EXEC_PAIR = 3 << VCC, 3 << EXEC

_MATRIX = ("v_wmma", "v_swmmac", "v_mfma", "v_smfmac")
_TRANSCENDENTAL = re.compile(r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos)_")
_MOST_KEPT = 100_000  # encodings, for each GPU


def mask_of(ranges: Iterable[range]) -> int:
    mask = 0
    for registers in ranges:
        mask |= (1 << registers.stop) - (1 << registers.start)
    return mask


def first_register(mask: int) -> str:
    number = (mask & -mask).bit_length() - 1
    if number >= V0:
        return f"a{number - A0}" if number >= A0 else f"v{number - V0}"
    named = {VCC: "vcc", VCC + 1: "vcc", M0: "m0", EXEC: "exec", EXEC + 1: "exec"}
    return named.get(number) or (f"s{number}" if number < TTMP0 else f"ttmp{number - TTMP0}")


class Op:
    """It is the same object wherever its encoding stands, so a check may keep what it learns of one."""

    def __init__(self, gpu: Gpu, code: bytes) -> None:
        self.gpu = gpu
        self.i = i = Instruction("", "", 4)
        self.problem: str | None = None  # why it cannot be read
        usage = Usage()
        try:
            self.i = i = decode(gpu.family, code, 0, 0)
            bind(i, Context(gpu, 0), usage)
        except Fault as fault:
            self.problem = fault.cause
        self.code = code[: i.size]
        self.name = name = i.mnemonic
        self.read_ranges, self.written_ranges = usage.reads, usage.writes
        self.halves = usage.halves
        self.reads, self.writes = mask_of(usage.reads), mask_of(usage.writes)
        self.touches = self.reads | self.writes
        self.stores = any(writes for _, _, writes in usage.accesses)  # atomics too
        self.accesses_memory = bool(usage.accesses)
        self.loads = usage.atomic or (self.accesses_memory and not self.stores)
        self.queues, self.waits = counters.queues(i, gpu), counters.waits(i, gpu)
        self.valu = name.startswith("v_")
        self.salu = i.encoding.startswith("SOP")
        self.vmem = i.encoding in ("FLAT", "MUBUF")
        self.matrix = name.startswith(_MATRIX)
        self.calls = name.startswith(("s_swappc", "s_call"))

    @cached_property
    def transcendental(self) -> bool:
        return bool(_TRANSCENDENTAL.match(self.name))

    def source(self, n: int) -> int:
        """The registers of source `n`."""
        number = self.i.sources[n]
        return mask_of(registers for registers in self.read_ranges if registers.start == number)


_KNOWN: dict[Gpu, dict[int | tuple[int, ...], Op]] = {}


def read_ops(gpu: Gpu, code: bytes) -> list[Op]:
    known = _KNOWN.setdefault(gpu, {})
    if len(known) > _MOST_KEPT:
        known.clear()
    count = len(code) // 4
    words = struct.unpack_from(f"<{count}I", code)
    ops, at, find = [], 0, known.get
    while at < count:
        # No instruction's words begin another's.
        op = find(words[at]) or find(words[at : at + 2]) or find(words[at : at + 3])
        if op is None:
            op = Op(gpu, code[4 * at : 4 * at + 12])
            if op.name:
                known[words[at] if op.i.size == 4 else words[at : at + op.i.size // 4]] = op
        ops.append(op)
        at += op.i.size // 4
    return ops
