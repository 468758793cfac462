"""Kernels of any size, in shapes on which some stage of a compiler is prone to be slow."""

from __future__ import annotations

from collections.abc import Callable

_STEPS = (
    "add.u32 %r{d}, %r{a}, %r{b};",
    "xor.b32 %r{d}, %r{a}, %r{b};",
    "mad.lo.u32 %r{d}, %r{a}, %r{b}, {d};",
    "shf.l.wrap.b32 %r{d}, %r{a}, %r{b}, 7;",
)
_BRANCH = """\
    ld.global.f32 %f{n}, [%rd0+{offset}];
    setp.lt.f32 %p{n}, %f{n}, %f0;
    @%p{n} bra skip{n};
    fma.rn.f32 %f0, %f{n}, %f{n}, %f0;
skip{n}:
    st.global.f32 [%rd0+{offset}], %f0;
"""


def _module(size: int, body: list[str], functions: str = "") -> str:
    """The body finds its thread's number in %r0, a loaded word in %r1, and a buffer at %rd0."""
    lines = "\n".join(body)
    return f""".version 8.0\n.target sm_80\n.address_size 64\n{functions}
.entry k(.param .u64 p) {{
    .reg .b32 %r<{size + 2}>; .reg .f32 %f<{size + 2}>; .reg .pred %p<{size + 2}>; .reg .b64 %rd0;
    ld.param.u64 %rd0, [p]; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 4, %rd0; ld.global.u32 %r1, [%rd0];
{lines}
}}"""


def straight(size: int) -> str:
    """Integer instructions, each on the results of the two before it."""
    steps = [_STEPS[n % len(_STEPS)].format(d=n + 2, a=n + 1, b=n) for n in range(size)]
    return _module(size, [*steps, f"st.global.u32 [%rd0], %r{size + 1};"])


def floats(size: int) -> str:
    """A chain of fused multiply-adds."""
    steps = [f"fma.rn.f32 %f{n + 1}, %f{n}, %f0, {n}.5;" for n in range(size)]
    return _module(size, ["mov.b32 %f0, %r1;", *steps, f"st.global.f32 [%rd0], %f{size};"])


def copies(size: int) -> str:
    """A load, two float instructions and a store, over and over."""
    step = "ld.global.f32 %f0, [%rd0+{}]; fma.rn.f32 %f1, %f0, %f0, 1.5; add.f32 %f0, %f0, %f1;"
    step += " st.global.f32 [%rd0+{}], %f0;"
    return _module(0, [step.format(at, size + at) for at in range(0, size, 4)])


def calls(size: int) -> str:
    """Each function calls the one before it, with parameters as nvcc passes them."""
    call = "{{ .param .b32 a, r; st.param.b32 [a], %r1; call.uni (r), f{}, (a); ld.param.b32 %r1, [r]; }}"
    functions = "".join(
        f""".func (.param .b32 y) f{n}(.param .b32 x) {{
            .reg .b32 %r<2>; ld.param.b32 %r1, [x]; {call.format(n - 1) if n else ""}
            mad.lo.u32 %r1, %r1, %r1, {n}; st.param.b32 [y], %r1; ret;
        }}\n"""
        for n in range(size)
    )
    return _module(0, [call.format(size - 1), "st.global.u32 [%rd0], %r1;"], functions)


def volatile(size: int) -> str:
    """All the loads, then their stores from the last to the first."""
    loads = [f"ld.volatile.global.u32 %r{n + 2}, [%rd0+{4 * n}];" for n in range(size)]
    stores = [f"st.volatile.global.u32 [%rd0+{4 * (size + n)}], %r{n + 2};" for n in range(size)]
    return _module(size, loads + stores[::-1])


def branches(size: int) -> str:
    return _module(size, ["mov.f32 %f0, 1.0;", *(_BRANCH.format(n=n + 1, offset=4 * n) for n in range(size))])


SHAPES: dict[str, tuple[Callable[[int], str], int]] = {  # with the larger of its two sizes
    write.__name__: (write, size)
    for write, size in (
        (straight, 8000),
        (floats, 8000),
        (copies, 8000),
        (calls, 500),
        (volatile, 500),
        (branches, 1000),
    )
}
