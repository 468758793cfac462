"""LLVM's faults that only hardware would show: each is found when its workaround is off, and only then."""

from pathlib import Path

import pytest

import ptxlate
from ptxlate.errors import PtxlateError
from ptxlate.verifier import require_verified, verify

CHOLESKY = Path(__file__).parents[2] / "examples" / "cholesky.ptx"
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.global .align 4 .u32 ready;
.global .align 4 .u32 data[2];
.const .align 4 .u32 table[2] = {{3, 4}};
.visible .entry k(.param .u64 buffer, .param .u64 flag, .param .u32 count) {{
    .reg .b16 %h;
    .reg .b32 %t, %x, %y, %s, %i, %at;
    .reg .b64 %p, %q, %d;
    .reg .pred %c;
    .shared .align 4 .b8 a[512];
    ld.param.u64 %p, [buffer];
    ld.param.u64 %q, [flag];
    mov.u32 %t, %tid.x;
    mad.wide.u32 %p, %t, 8, %p;
    {}
}}
"""
LOOP = """
    ld.param.u32 %i, [count];
again:
    .pragma "nounroll";
    bar.sync 0;
    and.b32 %x, %i, 1;  mad.lo.u32 %x, %x, 64, %t;
    xor.b32 %y, %x, 1;  mov.u32 %at, a;  mad.lo.u32 %y, %y, 4, %at;  ld.shared.u32 %s, [%y];
    xor.b32 %x, %x, 64;  mad.lo.u32 %x, %x, 4, %at;  add.u32 %s, %s, 1;  st.shared.u32 [%x], %s;
    sub.u32 %i, %i, 1;  setp.ne.u32 %c, %i, 0;
    @%c bra again;
    st.global.u32 [%p], %s;
"""
PUBLISH = """
    st.global.u32 [%p], %t;  ld.global.u32 %x, [%q+8];  setp.eq.u32 %c, %x, 0;
    @%c ret;
    {}
"""
# It polls once: a loop that spins is rebuilt by the compiler, and then no longer shows the fault.
POLL = """
    ld.global.u32 %y, [data+4];
    atom.global.or.b32 %x, [ready], 2;  and.b32 %x, %x, 1;  setp.eq.u32 %c, %x, 0;
    @%c ret;
    membar.gl;
    {};  mul.lo.u32 %x, %x, %y;  st.global.u32 [%p], %x;
"""
SHUFFLED = (
    "ld.global.v2.u32 {{%x, %y}}, [%p]; shfl.sync.bfly.b32 %s, %x, 1, 31, -1; {}; st.global.u32 [%p], %x;"
)
RDNA, ALL = ("gfx1100", "gfx1201"), ("gfx1030", "gfx1100", "gfx1201", "gfx942")
FAULTS = {
    "barrier at a loop's head": ("barrier-wait", "barrier", ALL, LOOP),
    "cholesky": ("barrier-wait", "barrier", ("gfx1100",), None),
    "fence": (
        "release-wait",
        "release",
        ("gfx942", "gfx950"),
        PUBLISH.format("fence.release.gpu; red.global.add.u32 [%q], 1;"),
    ),
    "release store": (
        "release-wait",
        "release",
        ("gfx942",),
        PUBLISH.format("st.release.gpu.global.u32 [%q], 1;"),
    ),
    "poll": ("scalar-loads barrier-wait", "scalar-load", ALL, POLL.format("ld.global.u32 %x, [data]")),
    "x - s": ("dpp-combine", "operand", ALL, SHUFFLED.format("sub.u32 %x, %x, %s")),
    "y << s": (
        "dpp-combine",
        "operand",
        ("gfx942",),
        SHUFFLED.format("and.b32 %s, %s, 31; shl.b32 %x, %y, %s"),
    ),
    "(short)s": (
        "dpp-combine",
        "operand",
        ("gfx1100",),
        SHUFFLED.format("cvt.u16.u32 %h, %s; cvt.s32.s16 %x, %h"),
    ),
    "s >> 4 & 15": ("dpp-combine", "operand", ("gfx1100",), SHUFFLED.format("bfe.u32 %x, %s, 4, 4")),
    "s < 5 ? y : x": (
        "dpp-combine",
        "operand",
        ("gfx1100",),
        SHUFFLED.format("setp.lt.u32 %c, %s, 5; selp.b32 %x, %y, %x, %c"),
    ),
    "(double)s": (
        "dpp-combine",
        "operand",
        ("gfx1201",),
        SHUFFLED.format("cvt.f64.f32 %d, %s; st.global.f64 [%q], %d"),
    ),
}


def code(body, arch):
    return ptxlate.compile(CHOLESKY if body is None else KERNEL.format(body), arch=arch).data


@pytest.mark.parametrize(("fault", "arch"), [(name, arch) for name, f in FAULTS.items() for arch in f[2]])
def test_a_fault_is_found_without_its_workaround(fault, arch, monkeypatch):
    workarounds, rule, _, body = FAULTS[fault]
    assert verify(code(body, arch)) == []
    monkeypatch.setenv("PTXLATE_DEBUG", ",".join(f"skip={name}" for name in workarounds.split()))
    assert {finding.rule for finding in verify(code(body, arch))} == {rule}


@pytest.mark.parametrize(
    "load", ["ld.param.u32 %x, [count]", "ld.const.u32 %x, [table]", "ld.global.nc.u32 %x, [%q]"]
)
@pytest.mark.parametrize("arch", ALL)
def test_constant_memory_may_be_read_after_an_acquire(arch, load):
    assert verify(code(POLL.format(load), arch)) == []


def test_the_error_names_kernel_address_instruction_and_cause(monkeypatch):
    require_verified(code(LOOP, "gfx942"))
    monkeypatch.setenv("PTXLATE_DEBUG", "skip=barrier-wait")
    message = r"'k' at 0x\w+: s_barrier: no wait for an earlier access to shared memory \[barrier\]"
    with pytest.raises(PtxlateError, match=message):
        require_verified(code(LOOP, "gfx942"))
