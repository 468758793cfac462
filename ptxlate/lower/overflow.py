"""Shared memory of which a part lies in global memory.

Rules know nothing of it. The loads, stores and atomics that they have written get new pointers here: into
LDS or the block's slot where the plan knows which, and otherwise a flat one that each lane works out.

A block takes a free slot of the launcher's pool as it starts, and its last thread frees it. The pool has a
slot for each block that can be resident, so launches on any streams share it and none waits for long.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ptxlate.errors import PtxlateError
from ptxlate.interface import OVERFLOW_LOCK_BYTES, OVERFLOW_SHARED_BYTES
from ptxlate.ir.model import Instruction
from ptxlate.lower.builder import GENERIC, GLOBAL, SHARED, Builder, Cell, Value, const, i32
from ptxlate.lower.memory_model import (
    atomic_load,
    atomic_notes,
    atomic_rmw,
    atomic_store,
    compare_and_swap,
    fence,
)
from ptxlate.lower.warps.barriers import Barriers
from ptxlate.lower.warps.warp import Warp
from ptxlate.plan.overflow import Overflow, Place

_SLOT, _ENDED, _FIRST = const(SHARED, 0), const(SHARED, 8), const(SHARED, 12)
_POINTER = (
    r"(?P<type>ptr(?: addrspace\(3\))?) (?P<ref>%[-\w$.]+|inttoptr \(i\d+ (?P<number>-?\d+) to [^,]*?\)+)"
)
_ACCESS = re.compile(
    rf"^(?P<head>  (?:(?:\S+ = load|store) .*?,|\S+ = (?P<opcode>atomicrmw \w+|cmpxchg)) ){_POINTER}"
    r"(?P<tail>(?:[, ][^;\n]*?)??)(?P<note> ;.*)?$",
    re.MULTILINE,
)
_INTRINSIC = re.compile(r"call .*@(llvm\.[\w.]+)\(.*ptr addrspace\(3\) ")


def shared_window(b: Builder) -> Value:
    """Shared memory's generic address. LLVM would fold an offset from a cast of zero to the bare offset."""
    anchor = 16
    return b.offset(b.cast("addrspacecast", const(SHARED, anchor), GENERIC), -anchor)


class Claim(NamedTuple):
    pool: Value
    slots: Value
    needed: Value  # slots in a row; more than one only for a cluster

    def lock(self, b: Builder, index: Value) -> Value:
        return b.bitcast(b.add(self.pool, b.resize(b.mul(index, OVERFLOW_LOCK_BYTES), 64)), GLOBAL)

    def release(self, b: Builder, first: Value, count: Value) -> None:
        left = Cell(b, count)
        with b.loop() as done:
            b.leave_if(b.icmp("eq", left.get(), 0), done)
            left.set(b.sub(left.get(), 1))
            atomic_store(b, i32(0), self.lock(b, b.add(first, left.get())), "relaxed", "gpu")

    def attempt(self, b: Builder, first: Value) -> Value:
        """Take all the slots from `first` on, or none."""
        taken = Cell(b, i32(0))
        with b.loop() as done:
            lock = self.lock(b, b.add(first, taken.get()))
            b.leave_if(b.icmp("ne", compare_and_swap(b, lock, i32(0), i32(1), "acquire", "gpu"), 0), done)
            taken.set(b.add(taken.get(), 1))
            b.leave_if(b.icmp("uge", taken.get(), self.needed), done)
        is_ours = b.icmp("eq", taken.get(), self.needed)
        self.release(b, first, b.select(is_ours, 0, taken.get()))
        return is_ours


def claim_slot(b: Builder, warp: Warp, barriers: Barriers, claim: Claim, trapped: Value | None) -> None:
    """A block that has trapped keeps its slot, so after a trap those that find none free just end."""
    with b.when(b.and_(b.icmp("eq", warp.thread_number(), 0), _is_a_thread(b, warp))):
        row = b.add(b.mul(warp.block_index(2), warp.grid_size(1)), warp.block_index(1))
        number = Cell(b, b.add(b.mul(row, warp.grid_size(0)), warp.block_index(0)))
        found = Cell(b, const("i64", 0))
        with b.loop() as done:
            run = b.binary("urem", number.get(), b.binary("udiv", claim.slots, claim.needed))
            first = b.mul(run, claim.needed)
            is_ours = claim.attempt(b, first)
            start = b.as_integer(claim.lock(b, claim.slots))
            found.set(b.select(is_ours, b.add(start, b.mul(b.resize(first, 64), OVERFLOW_SHARED_BYTES)), 0))
            b.store(first, _FIRST, 4)
            b.leave_if(is_ours, done)
            if trapped:
                b.leave_if(b.icmp("ne", atomic_load(b, "i32", trapped, "relaxed", "sys"), 0), done)
            number.set(b.add(run, 1))
            b.intrinsic("amdgcn.s.sleep", "void", 1)
        b.store(found.get(), _SLOT, 8)
        b.store(i32(0), _ENDED, 4)
    barriers.whole_block()
    if trapped:
        with b.when(b.icmp("eq", b.as_integer(find_slot(b)), 0)):
            b.do("ret void")
            b.label(b.name("ended"))


def free_slot(b: Builder, warp: Warp, claim: Claim) -> None:
    """For each thread as it ends. Our writes must arrive first: the next owner may have another L2."""
    fence(b, "release", "cta")
    with b.when(_is_a_thread(b, warp)):
        ended = b.add(atomic_rmw(b, "add", _ENDED, i32(1), "relaxed", "cta"), 1)
        with b.when(b.icmp("eq", ended, warp.block_threads())):
            fence(b, "acq_rel", "gpu")
            claim.release(b, b.load("i32", _FIRST, 4), claim.needed)


def _is_a_thread(b: Builder, warp: Warp) -> Value:
    return b.not_(warp.in_upper_half()) if warp.layout.mirrored else const("i1", 1)


def find_slot(b: Builder) -> Value:
    return b.bitcast(b.intrinsic("amdgcn.readfirstlane", "i64", b.load("i64", _SLOT, 8)), GLOBAL)


class Router:
    """For one function. With `generic`, its generic addresses may lead to shared memory."""

    def __init__(self, b: Builder, plan: Overflow, generic: bool) -> None:
        self._b = b
        self._plan = plan
        self._generic = generic
        b.hint = "slot"
        self._slot = find_slot(b)

    def route(self, text: str, source: Instruction | None = None) -> str:
        """Lines of IR, with the instruction that they come from if the plan may know more of that."""
        if found := _INTRINSIC.search(text):
            raise PtxlateError(f"internal error: {found[1]} cannot reach shared memory that overflows")
        place, anchor = (
            (self._plan.places.get(source), self._plan.anchors.get(source, 0)) if source else (None, 0)
        )
        return _ACCESS.sub(lambda access: self._routed(access, place, anchor), text)

    def _routed(self, access: re.Match[str], place: Place | None, anchor: int) -> str:
        b, pointer = self._b, Value(access["type"], access["ref"])
        if pointer.type == GENERIC and not self._generic:
            return access[0]
        b.lines, b.hint = [], "shared"
        if pointer.type == GENERIC and place:
            pointer = self._within(b.bitcast(b.resize(b.as_integer(pointer), 32), SHARED), place)
        elif pointer.type == GENERIC:
            pointer = self._from_generic(pointer)
        elif access["number"] and (known := self._plan.place_of(*[int(access["number"])] * 2)):
            pointer = self._within(pointer, known)
        elif place:
            pointer = self._within(pointer, place)
        else:
            pointer = b.offset(self._flat(b.as_integer(b.offset(pointer, -anchor))), anchor)
        tail = access["tail"]
        if access["opcode"] and access["type"] == SHARED:
            tail += atomic_notes(pointer, "cta")
        lines = [*b.lines, f"{access['head']}{pointer}{tail}"]
        return "\n".join(line + (access["note"] or "") for line in lines)

    def _within(self, pointer: Value, place: Place) -> Value:
        b, plan = self._b, self._plan
        if place is Place.SLOT:
            return b.offset(self._slot, b.resize(b.as_integer(pointer), 64))
        return b.offset(pointer, plan.start_bytes - plan.window.start) if place is Place.WINDOW else pointer

    def _flat(self, address: Value) -> Value:
        b, plan = self._b, self._plan
        in_lds = b.icmp("ult", address, plan.start_bytes)
        if plan.window:
            inner = b.sub(address, plan.window.start)
            in_window = b.icmp("ult", inner, len(plan.window))
            address, in_lds = (
                b.select(in_window, b.add(inner, plan.start_bytes), address),
                b.or_(in_lds, in_window),
            )
        base = b.select(in_lds, shared_window(b), b.cast("addrspacecast", self._slot, GENERIC))
        return b.offset(base, b.resize(address, 64))

    def _from_generic(self, pointer: Value) -> Value:
        b = self._b
        moved = self._flat(b.resize(b.as_integer(pointer), 32))
        return b.select(b.intrinsic("amdgcn.is.shared", "i1", pointer), moved, pointer)
