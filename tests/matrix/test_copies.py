"""A copy's load and store move apart, but never past what would show it."""

import random
import re

import numpy as np
import pytest

import ptxlate
from tests.matrix import reference
from tests.matrix.reference import GPUS

THREADS, ROWS, SLOTS = 128, 4, 6  # a row or a slot has 16 bytes for each thread
ROW_BYTES = 16 * THREADS


class Pipeline:
    """Statements as PTX, and what they do to `rows` in global memory and `slots` in shared memory."""

    def __init__(self, seed):
        self.rng, self.lines = random.Random(seed), []
        self.rows = np.random.default_rng(seed).integers(0, 2**32, (ROWS, THREADS, 4), np.uint32)
        self.slots, self.total = {}, np.zeros(THREADS, np.uint32)
        self.groups = [[]]  # of (slot, row, data); the last is not committed

    def in_flight(self, field):
        return {copy[field] for group in self.groups for copy in group}

    def copy(self):
        rng, free = self.rng, sorted(set(range(SLOTS)) - self.in_flight(0))
        if not free:
            return
        slot, row, size = rng.choice(free), rng.randrange(ROWS), rng.choice([4, 8, 16])
        odd = np.arange(THREADS) % 2
        amount, counts = rng.choice(
            [("", size + 0 * odd), (", %odd", size * (1 - odd)), (", %all", size * odd), (", %odds", 3 * odd)]
        )
        data = np.where(np.arange(4) < counts[:, None], self.rows[row, ::-1, :1].copy().view(np.uint8), 0)
        self.slots.pop(slot, None)
        self.groups[-1].append((slot, row, data.astype(np.uint8).view(np.uint32)[:, 0]))
        self.lines += [
            f"bar.sync 0; selp.u32 %all, {size}, 0, %odd;",
            f"cp.async.ca.shared.global [%mine+{slot * ROW_BYTES}], [%theirs+{row * ROW_BYTES}],",
            f"{size}{amount};",
        ]

    def commit(self):
        self.groups.append([])
        self.lines.append("cp.async.commit_group;")

    def wait(self):
        count = self.rng.choice([None, 0, 1, 1, 2])
        if count is None:
            self.groups.append([])
        while len(self.groups) > (count or 0) + 1:
            self.slots.update({slot: data for slot, _, data in self.groups.pop(0)})
        self.lines.append("cp.async.wait_all;" if count is None else f"cp.async.wait_group {count};")

    def read(self):
        for slot, data in self.slots.items():
            self.total = 3 * self.total + np.roll(data, 37)
            self.lines.append(
                f"bar.sync 0; ld.shared.u32 %x, [%other+{slot * ROW_BYTES}]; mad.lo.u32 %sum, %sum, 3, %x;"
            )

    def overwrite(self):
        for row in sorted(set(range(ROWS)) - self.in_flight(1))[:1]:
            self.rows[row, :, 0] = self.total + np.uint32(len(self.lines))
            self.lines.append(
                f"bar.sync 0; add.u32 %x, %sum, {len(self.lines)}; st.u32 [%own+{row * ROW_BYTES}], %x;"
            )


def kernel(lines):
    body = f""".reg .b32 %x, %sum, %all, %odds, %mine, %other; .reg .b64 %own, %theirs; .reg .pred %odd;
        and.b32 %x, %t, 1; setp.ne.u32 %odd, %x, 0; mul.lo.u32 %odds, %x, 3; mov.u32 %sum, 0;
        mov.u32 %other, slots; mad.lo.u32 %mine, %t, 16, %other; mad.wide.u32 %own, %t, 16, %rows;
        sub.u32 %x, %t, 37; and.b32 %x, %x, {THREADS - 1}; mad.lo.u32 %other, %x, 16, %other;
        xor.b32 %x, %t, {THREADS - 1}; mad.wide.u32 %theirs, %x, 16, %rows;
        {chr(10).join(lines)}
        mad.wide.u32 %out, %t, 4, %out; st.global.u32 [%out], %sum;"""
    return reference.kernel(["rows", "out"], body, f".shared .align 16 .b8 slots[{SLOTS * ROW_BYTES}];")


@pytest.mark.parametrize("seed", range(12))
def test_a_random_pipeline_gives_what_numpy_does(seed):
    pipeline = Pipeline(seed)
    rows, steps = (
        pipeline.rows.copy(),
        [pipeline.copy, pipeline.commit, pipeline.wait, pipeline.read, pipeline.overwrite],
    )
    for step in pipeline.rng.choices(steps, [4, 3, 2, 2, seed % 2], k=40):
        step()
    arch, out = [*GPUS, "gfx1030"][seed // 3], np.zeros(THREADS, np.uint32)
    got, _ = reference.launch(kernel(pipeline.lines), f"{arch}:strict", THREADS, rows, out)
    assert np.array_equal(got, pipeline.total)


@pytest.mark.parametrize("arch", GPUS)
def test_a_copy_stays_in_flight_across_a_barrier(arch):
    lines = [
        "cp.async.cg.shared.global [%mine], [%theirs], 16; cp.async.commit_group;",
        f"bar.sync 0; ld.shared.u32 %sum, [%other+{ROW_BYTES}]; bar.sync 0; cp.async.wait_group 0;",
    ]
    assembly = ptxlate.compile(kernel(lines), arch=arch).assembly
    events = re.findall(r"global_load|s_barrier(?!_wait)|vmcnt|s_wait_loadcnt|ds_(?:store|write)", assembly)
    assert [event[:9] for event in events[:3]] == ["global_lo", "s_barrier", "s_barrier"]
    assert events[-1].startswith("ds_")
