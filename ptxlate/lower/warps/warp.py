"""Threads and 32-lane warps in terms of work-items and waves.

A "spread" warp has a 64-lane wave to itself, and the launch doubles the block's x. Lanes 32 to 63
end at once, or, for matrix cores, which use every lane, they mirror lanes 0 to 31: they compute,
branch, load and store alike, and only atomic and ordered accesses, which could tell the two
apart, leave them out (`Warp.once`).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from ptxlate.ir.kernel import Kernel
from ptxlate.lower.builder import CONSTANT, GENERIC, TRUE, Builder, Cell, Value, i32, undefined, vector_of
from ptxlate.lower.memory_model import fence
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE

_BLOCK_COUNTS, _GROUP_SIZES = 0, 12  # offsets in code object v5's hidden arguments
_INVARIANT = ", !invariant.load !{}"


class Warp:
    def __init__(self, builder: Builder, kernel: Kernel) -> None:
        self._b = builder
        self._kernel = kernel
        self.layout = kernel.layout

    # The launch

    def _hidden(self, type: str, offset: int, end: int) -> Value:
        b = self._b
        pointer = b.offset(b.intrinsic("amdgcn.implicitarg.ptr", CONSTANT), offset)
        suffix = f"{_INVARIANT}, !range !{{{type} 1, {type} {end}}}, !noundef !{{}}"
        return b.resize(b.load(type, pointer, 4 if type == "i32" else 2, suffix), 32)

    def block_index(self, axis: int) -> Value:
        flags = f"range(i32 0, {(1 << 31) - 1 if axis == 0 else 65535})"
        return self._b.intrinsic(f"amdgcn.workgroup.id.{'xyz'[axis]}", "i32", flags=flags)

    def grid_size(self, axis: int) -> Value:
        return self._hidden("i32", _BLOCK_COUNTS + 4 * axis, -(1 << 31) if axis == 0 else 65536)

    def block_size(self, axis: int) -> Value:
        if self._kernel.block:
            return i32(self._kernel.block[axis])
        size = self._hidden("i16", _GROUP_SIZES + 2 * axis, MAX_BLOCK_THREADS + 1)
        return self._b.lshr(size, 1) if axis == 0 and self.layout.name == "spread" else size

    def block_threads(self) -> Value:
        return self._b.mul(self._b.mul(self.block_size(0), self.block_size(1)), self.block_size(2))

    def _work_item(self, axis: int) -> Value:
        block = self._kernel.block
        if block and block[axis] == 1 and (axis or self.layout.name != "spread"):
            return i32(0)
        return self._b.intrinsic(f"amdgcn.workitem.id.{'xyz'[axis]}", "i32")

    def thread_number(self) -> Value:
        """The thread's place in its block, x fastest."""
        b = self._b
        row = b.add(b.mul(self._work_item(2), self.block_size(1)), self._work_item(1))
        width = b.mul(self.block_size(0), self.layout.work_items_per_thread)
        flat = b.add(self._work_item(0), b.mul(row, width))
        return b.or_(b.shl(b.lshr(flat, 6), 5), b.and_(flat, 31)) if self.layout.name == "spread" else flat

    def thread_index(self, axis: int) -> Value:
        b, block = self._b, self._kernel.block
        if self.layout.name != "spread":
            return self._work_item(axis)
        if block and block[0] % WARP_SIZE == 0:  # each row is whole waves
            x = self._work_item(axis)
            return x if axis else b.or_(b.shl(b.lshr(x, 6), 5), b.and_(x, 31))
        number = b.resize(self.thread_number(), 16)
        for below in range(axis):
            number = b.binary("udiv", number, b.resize(self.block_size(below), 16))
        return b.resize(b.binary("urem", number, b.resize(self.block_size(axis), 16)), 32)

    def retire_spare_lanes(self) -> None:
        """End the work-items of a spread launch that stand for no thread."""
        if self.layout.name != "spread":
            return
        b, block = self._b, self._kernel.block
        if self.layout.mirrored and block and math.prod(block) % WARP_SIZE == 0:
            return
        number, threads, upper = self.thread_number(), self.block_threads(), self.in_upper_half()
        if self.layout.mirrored:  # a partial warp has too few work-items for a whole mirror
            upper = b.and_(upper, b.icmp("uge", b.or_(number, 31), threads))
        spare = b.name("spare")
        stay = b.name("stay")
        b.branch(b.or_(upper, b.icmp("uge", number, threads)), spare, stay)
        b.label(spare)
        b.do("ret void")
        b.label(stay)

    # Lanes

    def wave_lane(self) -> Value:
        """The lane in the hardware's wave."""
        b, block, size = self._b, self._kernel.block, self._kernel.target.wave_size
        if block and (block[1:] == (1, 1) or block[0] * self.layout.work_items_per_thread % size == 0):
            return b.and_(self._work_item(0), size - 1)
        low = b.intrinsic("amdgcn.mbcnt.lo", "i32", -1, 0, flags="range(i32 0, 32)" if size == 32 else "")
        return low if size == 32 else b.intrinsic("amdgcn.mbcnt.hi", "i32", -1, low, flags="range(i32 0, 64)")

    def lane(self) -> Value:
        lane = self.wave_lane()
        return lane if self.layout.name == "native" else self._b.and_(lane, 31)

    def in_upper_half(self) -> Value:
        return self._b.icmp("uge", self.wave_lane(), 32)

    def ballot(self, predicate: Value = TRUE) -> Value:
        """The mask of this warp's active lanes in which `predicate` holds."""
        b = self._b
        mask = b.intrinsic("amdgcn.ballot", f"i{self._kernel.target.wave_size}", predicate)
        if self.layout.name == "packed":
            return b.select(self.in_upper_half(), b.resize(b.lshr(mask, 32), 32), b.resize(mask, 32))
        return b.resize(mask, 32)

    def first_lane(self, mask: Value) -> Value:
        return self._b.intrinsic("cttz", "i32", mask, TRUE)

    def first_wave_lane(self) -> Value:
        """The `wave_lane` of this warp's first active thread."""
        first = self.first_lane(self.ballot())
        return (
            self._b.or_(first, self._b.and_(self.wave_lane(), 32)) if self.layout.name == "packed" else first
        )

    def shuffle(self, value: Value, lane: Value) -> Value:
        """`value`, of whole 32-bit words, as it is in lane `lane` (0 to 31) of this warp."""
        b = self._b
        if lane.const is not None and self.layout.name != "packed":
            return self.by_words(value, lambda word: b.intrinsic("amdgcn.readlane", "i32", word, lane))
        source = b.or_(lane, b.and_(self.wave_lane(), 32)) if self.layout.name == "packed" else lane
        address = b.shl(source, 2)
        return self.by_words(value, lambda word: b.intrinsic("amdgcn.ds.bpermute", "i32", address, word))

    def by_words(self, value: Value, move: Callable[[Value], Value]) -> Value:
        b, bits = self._b, value.bits
        if bits < 32:
            return b.bitcast(b.resize(move(b.resize(b.as_integer(value), 32)), bits), value.type)
        words = b.unpack(b.bitcast(value, vector_of(bits // 32, "i32") if bits > 32 else "i32"))
        return b.bitcast(b.pack([move(word) for word in words]), value.type)

    def once(self, type: str, action: Callable[[], Value]) -> Value:
        """Do `action`, which gives a `type`, once for each thread, mirrored or not."""
        if not self.layout.mirrored:
            return action()
        b = self._b
        result = Cell(b, undefined(type))
        with b.when(b.not_(self.in_upper_half())):
            result.set(action())
        return self.shuffle(result.get(), self.lane())

    def writing_once(self, pointer: Value) -> AbstractContextManager[None]:
        """Leave the mirror lanes out of a write, unless it is to their own local memory."""
        if not self.layout.mirrored:
            return nullcontext()
        b = self._b
        writes = b.not_(self.in_upper_half())
        if pointer.type == GENERIC:
            writes = b.or_(writes, b.intrinsic("amdgcn.is.private", "i1", pointer))
        return b.when(writes)

    def synchronise(self) -> None:
        """Order this warp's memory accesses. Its lanes are in step already, so this costs no instruction."""
        fence(self._b, "release", "warp")
        self._b.intrinsic("amdgcn.wave.barrier", "void")
        fence(self._b, "acquire", "warp")
