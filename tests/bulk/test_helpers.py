"""Random branches and loops round bulk copies, against a model that runs one thread at a time."""

import random

import numpy as np
import pytest

import ptxlate
from tests.bulk.programs import words
from tests.lower.kernels import GPUS, module

_THREADS, _SLOTS = 64, 8
_ROW = 4 * _SLOTS + 4  # a thread's words: its slots, then its state
_START = f"""
.shared .align 16 .u32 tile[{4 * _THREADS}];
.reg .b32 %state, %left<4>, %source; .reg .b64 %row;
mad.wide.u32 %row, %t, {4 * _ROW}, %data; ld.global.u32 %state, [%row+{16 * _SLOTS}];
mov.u32 %source, tile; mad.lo.u32 %source, %t, 16, %source;
"""
_ADVANCE = "mad.lo.u32 %state, %state, 1664525, 1013904223;"


class Program:
    """PTX and Python side by side. Each thread's state decides its way, and is what it copies."""

    def __init__(self, seed):
        self._rng, self._labels = random.Random(seed), iter(range(1000))
        self.ptx, self.python = [_START], []
        self._block(0, None)
        self.ptx.append(f"end: st.global.u32 [%row+{16 * _SLOTS}], %state;")

    def _add(self, depth, ptx, python):
        self.ptx.append(ptx)
        self.python.append(" " * (depth + 1) + python)

    def _condition(self):
        if self._rng.random() < 0.3:
            lane = self._rng.randrange(32)
            return f"and.b32 %r0, %t, 31; setp.eq.u32 %p0, %r0, {lane};", f"t % 32 == {lane}"
        bound = self._rng.choice([1 << 29, 1 << 31, 7 << 29])
        return f"setp.lo.u32 %p0, %state, {bound};", f"row[-4] < {bound}"

    def _block(self, depth, loop):
        for _ in range(self._rng.randint(2, 3)):
            self._add(depth, _ADVANCE, "row[-4] = (row[-4] * 1664525 + 1013904223) % 2**32")
            nested = [self._branch, self._branch, self._loop] if depth < 3 else []
            self._rng.choice([self._copy, self._copy, self._count, *nested, *[self._leave] * bool(depth)])(
                depth, loop
            )

    def _copy(self, depth, loop):
        at = 4 * self._rng.randrange(1, _SLOTS)
        ptx = "st.shared.v4.u32 [%source], {%state, %t, %state, %t}; fence.proxy.async;"
        ptx += f"cp.async.bulk.global.shared::cta.bulk_group [%row+{4 * at}], [%source], 16;"
        ptx += "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
        self._add(depth, ptx, f"row[{at}:{at + 4}] = [row[-4], t] * 2")

    def _count(self, depth, loop):
        ptx = "atom.global.add.u32 %r1, [%row], 1; xor.b32 %state, %state, %r1;"
        self._add(depth, ptx, "row[-4] ^= row[0]; row[0] = (row[0] + 1) % 2**32")

    def _leave(self, depth, loop):
        (ptx, python), ways = self._condition(), {"return": "end"}
        if loop is not None:
            ways |= {"break": f"after{loop}", "continue": f"loop{loop}"}
        way = self._rng.choice(list(ways))
        self._add(depth, f"{ptx} @%p0 bra {ways[way]};", f"if {python}: {way}")

    def _branch(self, depth, loop):
        (ptx, python), label = self._condition(), next(self._labels)
        self._add(depth, f"{ptx} @!%p0 bra else{label};", f"if {python}:")
        self._block(depth + 1, loop)
        self._add(depth, f"bra after{label}; else{label}:", "else:")
        self._add(depth + 1, "", "pass")
        if self._rng.random() < 0.5:
            self._block(depth + 1, loop)
        self.ptx.append(f"after{label}:")

    def _loop(self, depth, loop):
        label, left = next(self._labels), f"%left{depth}"
        ptx = f"shr.u32 {left}, %state, 30; loop{label}: setp.eq.u32 %p0, {left}, 0; @%p0 bra after{label};"
        self._add(depth, f"{ptx} sub.u32 {left}, {left}, 1;", "for _ in range(row[-4] >> 30):")
        self._block(depth + 1, label)
        self.ptx.append(f"bra loop{label}; after{label}:")

    def model(self, rows):
        names = {}
        exec("\n".join(["def thread(t, row):", *self.python]), names)
        for t, row in enumerate(rows):
            names["thread"](t, row)
        return rows


@pytest.mark.parametrize("seed", range(9))
def test_helpers_change_no_result(seed):
    program, data = Program(seed), words(_THREADS * _ROW, seed).reshape(_THREADS, _ROW)
    with ptxlate.open_device(f"emu:{GPUS[seed % 3]}") as device:
        buffer = device.to_device(data)
        device.load(module("\n".join(program.ptx)))["k"].launch(1, _THREADS, buffer, 0)
        np.testing.assert_array_equal(buffer.to_numpy(), program.model(data.tolist()))
