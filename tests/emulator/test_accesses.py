"""Buffer instructions, and when strict mode lets an access finish."""

import numpy as np
import pytest

from ptxlate.emulator import RESIDENT_THREADS
from ptxlate.errors import PtxlateError
from tests.emulator.disassembly import disagreements
from tests.emulator.support import FAMILIES, Gpu, clang

pytestmark = pytest.mark.tools

BUFFERS = """
#include "common.h"
#ifdef __GFX9__
#define RAW 0x27000
#else
#define RAW 0x31027000
#endif
#define BUFFER(p, bytes) __builtin_amdgcn_make_buffer_rsrc(p, 0, bytes, RAW)

KERNEL copy(global uint *to, global uint *from, uint readable, uint writable) {
    uint4 words = __builtin_amdgcn_raw_buffer_load_b128(BUFFER(from, readable), 16 * ID, 0, 0);
    __builtin_amdgcn_raw_buffer_store_b128(words + 1, BUFFER(to, writable), 16 * ID, 0, 0);
}
KERNEL bytes(global uint *to, global uchar *from, uint skipped) {
    to[ID] = __builtin_amdgcn_raw_buffer_load_b8(BUFFER(from, 1000), ID % 2 ? 1 << 31 : ID + 3, skipped, 0);
}
KERNEL count(global uint *found, global uint *totals) {
    found[ID] = __builtin_amdgcn_raw_ptr_buffer_atomic_add_i32(2, BUFFER(totals, 8), ID % 3 * 4, 0, 0);
}
"""
LATE = r"""
#include "common.h"
KERNEL late(global uint4 *data) {{
    uint4 v = data[THREAD];
    __asm__ volatile("s_waitcnt vmcnt(0)\n {}" : "+{{v[0:3]}}"(v) : "{{v[4:5]}}"(data + THREAD) : "memory");
    __asm__ volatile("s_waitcnt vmcnt(0)" : "+{{v[0:3]}}"(v));
    data[THREAD] = v;
}}
"""
LOADS = "global_load_b32 v1, v[4:5], off offset:8; global_load_b32 v2, v[4:5], off offset:12"
STORE = "global_store_b32 v[4:5], v1, off offset:12"
# Each thread starts with 10, 11, 12, 13. What v0 then holds by default, and in strict mode.
ORDERS = [
    (f"{LOADS}; v_mov_b32 v0, v1", 12, 11),
    (f"{LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v0, v1", 12, 12),
    (f"{LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v0, v2", 13, 12),
    (f"{LOADS}; s_waitcnt lgkmcnt(0); v_mov_b32 v0, v1", 12, 11),
    ("global_load_b32 v0, v[4:5], off offset:12; v_mov_b32 v0, 5", 5, 13),
    (f"{STORE}; v_mov_b32 v1, 0; global_load_b32 v0, v[4:5], off offset:12", 11, 11),
    (f"global_load_b32 v0, v[4:5], off offset:12; {STORE}; s_waitcnt_vscnt null, 0", 13, 13),
    (
        "global_load_d16_b16 v0, v[4:5], off offset:4; global_load_d16_hi_b16 v0, v[4:5], off",
        0xA000B,
        0xA000B,
    ),
]
COUNTING_BARRIER = """
#include "common.h"
KERNEL meet(global uint *arrived, global uint *spins, uint blocks) {
    uint n = 0;
    if (THREAD == 0) {
        ADD(arrived, 1);
        while (LOAD(arrived) < blocks) n++;
        spins[BLOCK] = n + 1;
    }
}
"""


@pytest.mark.parametrize("strict", ["", "1"])
@pytest.mark.parametrize("arch", [*FAMILIES, "gfx1030", "gfx90a"])
def test_buffers_check_their_range_word_by_word(arch, strict, monkeypatch):
    monkeypatch.setenv("PTXLATE_EMULATOR_STRICT", strict)
    gpu = Gpu(arch, clang(BUFFERS, arch))
    source, out = np.arange(50, dtype=np.uint32) * 7, np.zeros(256, np.uint32)
    gpu.run("copy", 1, 64, out, source, np.uint32(200), np.uint32(4 * 101))
    assert out.tolist() == [*(source + 1), *[1] * 51, *[0] * 155]
    gpu.run("bytes", 1, 64, out, np.arange(100, dtype=np.uint8), np.uint32(20))
    assert out[:64].tolist() == [0 if n % 2 else n + 23 for n in range(64)]
    totals = np.array([0, 100, 7], np.uint32)
    gpu.run("count", 1, 9, out, totals)
    assert (out[:9].tolist(), totals.tolist()) == ([0, 100, 0, 2, 102, 0, 4, 104, 0], [6, 106, 7])
    assert disagreements(clang(BUFFERS, arch))[0] == []


def test_a_buffer_whose_range_is_not_allocated():
    gpu, words = Gpu("gfx1100", clang(BUFFERS, "gfx1100")), np.zeros(4, np.uint32)
    with pytest.raises(
        PtxlateError, match=r"(?s)offset 16 of an allocation.*thread \(1, 0, 0\).*buffer_load"
    ):
        gpu.run("copy", 1, 2, words, words, np.uint32(32), np.uint32(16))


@pytest.mark.parametrize(("code", "by_default", "in_strict_mode"), ORDERS)
def test_an_access_finishes_as_late_as_it_may(code, by_default, in_strict_mode, monkeypatch):
    for strict, expected in (("", by_default), ("1", in_strict_mode)):
        monkeypatch.setenv("PTXLATE_EMULATOR_STRICT", strict)
        data = np.tile(np.arange(10, 14, dtype=np.uint32), (32, 1))
        Gpu("gfx1100", clang(LATE.format(code.replace(";", r"\n")), "gfx1100")).run("late", 1, 32, data)
        assert (data[:, 0] == expected).all()


@pytest.mark.parametrize("strict", ["", "1"])
def test_all_blocks_of_a_cooperative_launch_make_progress(strict, monkeypatch):
    """The loop counts, so it never looks stuck, and that alone would not let more blocks start."""
    monkeypatch.setenv("PTXLATE_EMULATOR_STRICT", strict)
    gpu, arrived, spins = (
        Gpu("gfx942", clang(COUNTING_BARRIER, "gfx942")),
        np.zeros(1, "u4"),
        np.zeros(20, "u4"),
    )
    gpu.run("meet", 20, 1024, arrived, spins, np.uint32(20), cooperative=True)
    assert arrived[0] == 20
    assert spins.all()
    with pytest.raises(PtxlateError, match=f"at most {RESIDENT_THREADS} threads"):
        gpu.run("meet", RESIDENT_THREADS + 1, 1, arrived, spins, np.uint32(0), cooperative=True)
