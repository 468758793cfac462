"""The emulator cannot show a missing fence, so the orderings are checked on the IR."""

import re

import pytest

from tests.lower.kernels import lowered

SHARED = ".shared .align 16 .b8 s[64];"
BLOCK, GPU, WARP = 'syncscope("workgroup")', 'syncscope("agent")', 'syncscope("wavefront")'


def events(body, arch="gfx1100"):
    """The kernel's ordered accesses, fences and barriers, without their operands."""
    found = []
    for line in lowered(body, SHARED, arch=arch).ir.splitlines():
        what = re.search(
            r"\b(load atomic|store atomic|load volatile|store volatile|atomicrmw|cmpxchg|fence)\b", line
        )
        if what:
            how = re.findall(r'syncscope\("\w+"\)|\b(?:monotonic|acquire|release|acq_rel|seq_cst)\b', line)
            found.append(" ".join([what[1], *how]))
        elif barrier := re.search(r"amdgcn\.(s|wave)\.barrier", line):
            found.append(f"{barrier[1]}.barrier")
    return found


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("ld.global.u32 %r1, [%at];", []),
        ("ld.weak.global.u32 %r1, [%at];", []),
        ("ld.volatile.global.u32 %r1, [%at];", ["load atomic monotonic"]),
        ("st.volatile.global.u32 [%at], 1;", ["store atomic monotonic"]),
        ("ld.volatile.shared.u32 %r1, [s];", [f"load atomic {BLOCK} monotonic"]),
        ("ld.relaxed.cta.global.u32 %r1, [%at];", [f"load atomic {BLOCK} monotonic"]),
        ("ld.acquire.gpu.global.f32 %f1, [%at];", [f"load atomic {GPU} acquire"]),
        ("ld.acquire.sys.v2.u32 {%r1, %r2}, [%at];", ["load atomic acquire"]),
        ("st.release.gpu.global.u64 [%at], 1;", [f"store atomic {GPU} release"]),
        ("st.release.cluster.global.u8 [%at], 1;", [f"store atomic {BLOCK} release"]),
        ("ld.acquire.gpu.global.v2.u64 {%d1, %d2}, [%at];", ["load volatile", f"fence {GPU} acquire"]),
        ("st.release.sys.global.v2.u64 [%at], {1, 2};", ["fence release", "store volatile"]),
        ("ld.global.cg.u32 %r1, [%at];", ["load volatile"]),
        ("atom.global.add.u32 %r1, [%at], 1;", [f"atomicrmw {GPU} monotonic"]),
        ("atom.acq_rel.sys.global.exch.b32 %r1, [%at], 1;", ["atomicrmw acq_rel"]),
        ("red.release.cta.global.or.b32 [%at], 1;", [f"atomicrmw {BLOCK} release"]),
        ("atom.acquire.gpu.cas.b32 %r1, [%at], 0, 1;", [f"cmpxchg {GPU} acquire acquire"]),
        ("atom.release.gpu.cas.b32 %r1, [%at], 0, 1;", [f"cmpxchg {GPU} release monotonic"]),
        ("membar.cta;", [f"fence {BLOCK} seq_cst"]),
        ("membar.gl;", [f"fence {GPU} seq_cst"]),
        ("membar.sys;", ["fence seq_cst"]),
        ("fence.gpu;", [f"fence {GPU} acq_rel"]),
        ("fence.sc.cta;", [f"fence {BLOCK} seq_cst"]),
        ("fence.release.sys;", ["fence release"]),
        ("bar.sync 0;", [f"fence {BLOCK} release", "s.barrier", f"fence {BLOCK} acquire"]),
        ("bar.warp.sync -1;", [f"fence {WARP} release", "wave.barrier", f"fence {WARP} acquire"]),
        (
            "mbarrier.test_wait.parity.shared.b64 %p1, [s], 0;",
            [f"load atomic {BLOCK} monotonic", f"fence {BLOCK} acquire"],
        ),
    ],
)
@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_orderings_and_scopes(instruction, expected, arch):
    assert events(instruction, arch) == expected


def test_a_counted_barrier_releases_before_it_arrives_and_acquires_after_it_waits():
    after_setup = events("bar.sync 1, 64;")[3:]
    assert (after_setup[0], after_setup[-1]) == (f"fence {BLOCK} release", f"fence {BLOCK} acquire")


def test_an_mbarrier_arrival_releases_first():
    assert events("mbarrier.arrive.shared.b64 _, [s];")[0] == f"fence {BLOCK} release"


def test_system_atomics_make_no_promise_about_where_the_memory_is():
    assert "no.remote.memory" in lowered("red.global.add.f32 [%at], 1.0;").ir
    assert "no.remote.memory" not in lowered("red.sys.global.add.f32 [%at], 1.0;").ir
