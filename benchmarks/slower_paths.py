"""Prints the rows of docs/slower-paths.md: what the emulator executes on each slower path, and without it.

With llama.cpp's and Marlin's libraries, as big_shared.py takes them, it also counts those two kernels.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import click
import numpy as np

import ptxlate
from benchmarks import big_shared
from ptxlate.emulator import Machine
from ptxlate.runtime.device import Device
from ptxlate.runtime.drivers.emulated import EmulatedDriver
from ptxlate.targets import find_target

GPUS = ("gfx1100", "gfx1201", "gfx942")
ROUNDS = 8
FITS, OVERFLOWS = 48 << 10, 96 << 10
# A round has the integer %i and the float %x, which both vary, and %zero, which the compiler cannot know.
KERNEL = """.version 8.1
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 pool[];
.visible .entry k(.param .u64 out, .param .u64 object, .param .u32 rounds, .param .u32 zero)
{{
.reg .pred %p; .reg .b32 %v<4>, %i, %x, %s, %sum, %round, %zero; .reg .b64 %o, %a;
ld.param.u64 %o, [object]; ld.param.u32 %round, [rounds]; ld.param.u32 %zero, [zero]; mov.u32 %sum, 0;
again: .pragma "nounroll";
mov.u32 %i, %tid.x; xor.b32 %i, %i, %round; and.b32 %i, %i, 31; cvt.rn.f32.u32 %x, %i;
mov.u32 %s, pool; mad.lo.u32 %s, %i, 16, %s; mad.wide.u32 %a, %i, 4, %o;
{};
xor.b32 %sum, %sum, %v0;
sub.u32 %round, %round, 1; setp.ne.u32 %p, %round, 0; @%p bra again;
ld.param.u64 %a, [out]; st.global.u32 [%a], %sum;
ret;
}}"""
ALL = "{%v0, %v1, %v2, %v3}"
MERGE = "xor.b32 %v0, %v0, %v1; xor.b32 %v0, %v0, %v2; xor.b32 %v0, %v0, %v3"
LOAD = "ld.global.u32 %v0, [%a]"


class Row(NamedTuple):
    label: str
    slower: Callable[[Device], float]
    ordinary: Callable[[Device], float]


def _executed(device, body, rounds, shared=0, make=None):
    kernel = device.load(KERNEL.format(body))["k"]
    given = make(device) if make else device.zeros(64, np.uint32)
    return kernel.launch(1, 32, device.zeros(4), given, rounds, 0, shared=shared).total


def per_round(device, body, **how):
    return (_executed(device, body, 2 * ROUNDS, **how) - _executed(device, body, ROUNDS, **how)) / ROUNDS


def _shared(label, body):
    return Row(label, *(partial(per_round, body=body, shared=size) for size in (OVERFLOWS, FITS)))


def _texture(label, body, shape, dtype=np.float32, channels=1, **sampling):
    def make(device):
        if len(shape) == 1:
            return device.texture(device.zeros(shape, dtype))
        image = device.image(shape, dtype, channels=channels)
        return device.surface(image) if "suld" in body else device.texture(image, **sampling)

    return Row(label, partial(per_round, body=body, make=make), partial(per_round, body=LOAD))


def _products(label, *bodies):
    """Each gets a loop of its own, after which its 32 sums are read."""
    again = "add.u32 %i, %i, 1; sub.u32 %round, %round, 1; setp.ne.u32 %p, %round, 0; @%p bra inner"
    total = "; ".join(f"xor.b32 %sum, %sum, {name}" for name in SUMS)
    start = ".reg .b32 %c<32>, %b<4>; .reg .b64 %where; mov.b32 %v0, %laneid; shl.b32 %s, %v0, 4"
    loops = [f"{start}; inner: bar.sync 0; {body}; {again}; {total}; mov.u32 %round, 1" for body in bodies]
    return Row(label, *(partial(per_round, body=loop, shared=FITS) for loop in loops))


def _dense(steps):
    """16 rows by 64 columns, with B from shared memory."""
    lines = []
    for index in range(4 * steps):
        lines.append(f"ldmatrix.sync.aligned.m8n8.x4.shared.b16 {{%b0, %b1, %b2, %b3}}, [%s+{512 * index}]")
        for half, b in enumerate(("%b0, %b1", "%b2, %b3")):
            sums = ", ".join(SUMS[index % 4 * 8 + half * 4 :][:4])
            lines.append(
                f"mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {{{sums}}}, {A}, {{{b}}}, {{{sums}}}"
            )
    return "; ".join(lines)


def _wgmma(form, sparsity=""):
    product = f"wgmma.mma_async{form}.f32.f16.f16 {{{', '.join(SUMS)}}}, {A}, %where, {sparsity}1, 1, 1, 0"
    return f"mov.b64 %where, 0x4000004000000000; mad.lo.u32 %b0, %i, %zero, 0x44444444; {product}"


SUMS = [f"%c{number}" for number in range(32)]
A = "{%i, %x, %x, %i}"
ANYWHERE = "add.u32 %s, %s, %zero; "
FLAT, LINEAR = f"tex.2d.v4.f32.f32 {ALL}, [%o, {{%x, %y}}]", {"filter_mode": "linear"}
COORDINATES = ".reg .b32 %y, %z; mul.f32 %y, %x, 0.75; mul.f32 %z, %x, 0.5; "
ROWS = [
    Row(
        "An empty kernel, which takes and frees its slot",
        *(partial(_executed, body="mov.u32 %v0, %i", rounds=1, shared=size) for size in (OVERFLOWS, FITS)),
    ),
    _shared("`ld.shared`, known to be in LDS", "ld.shared.u32 %v0, [%s]"),
    _shared("`ld.shared`, at any address", f"{ANYWHERE}ld.shared.u32 %v0, [%s]"),
    _shared("`atom.shared`, at any address", f"{ANYWHERE}atom.shared.add.u32 %v0, [%s], %i"),
    _shared(
        "`ldmatrix.x4`, at any address",
        f"{ANYWHERE}ldmatrix.sync.aligned.m8n8.x4.shared.b16 {ALL}, [%s]; {MERGE}",
    ),
    _texture("`tex1Dfetch`", f"tex.1d.v4.f32.s32 {ALL}, [%o, {{%i}}]", (32,)),
    _texture("`tex2D<float>`, point", COORDINATES + FLAT, (32, 32)),
    _texture("`tex2D<float>`, linear", COORDINATES + FLAT, (32, 32), **LINEAR),
    _texture(
        "`tex2D<float4>` of bytes, linear, normalised",
        f"{COORDINATES}{FLAT}; {MERGE}",
        (32, 32, 4),
        np.uint8,
        4,
        normalized_coords=True,
        normalized_read=True,
        **LINEAR,
    ),
    _texture(
        "`tex3D<float>`, linear",
        f"{COORDINATES}tex.3d.v4.f32.f32 {ALL}, [%o, {{%x, %y, %z, %z}}]",
        (4, 4, 4),
        **LINEAR,
    ),
    _texture("`surf2Dread`", "shl.b32 %s, %i, 2; suld.b.2d.b32.trap %v0, [%o, {%s, %i}]", (32, 32)),
    _products("`wgmma`", _wgmma(".sync.aligned.m64n64k16"), _dense(1)),
    _products("Sparse `wgmma`, twice as deep", _wgmma(".sp.sync.aligned.m64n64k32", "%b0, 0, "), _dense(2)),
]


def _library(label, library, problem):
    """The ordinary path is that of the same GPU, imagined with enough LDS."""

    def total(device):
        counts, error = big_shared.solve(device, library, problem)
        assert error <= big_shared.BOUND
        return counts.total

    def roomy(device):
        target = replace(find_target(device.properties.arch), shared_bytes=OVERFLOWS)
        return total(Device(EmulatedDriver(Machine(target))))

    return Row(label, total, roomy)


@click.command(help=__doc__)
@click.option("--libraries", nargs=2, type=big_shared.FILE, metavar="LLAMA MARLIN")
@click.option("-k", "part", default="", help="Only rows whose label has this.")
def main(libraries, part):
    logging.getLogger("ptxlate").setLevel(logging.ERROR)
    rows = list(ROWS)
    if libraries:
        rows.append(
            _library("llama.cpp's flash attention, 70,176 bytes", libraries[0], big_shared.flash_attention())
        )
        rows.append(_library("Marlin, 96 KiB", libraries[1], big_shared.marlin(blocks=2)))
    devices = [ptxlate.open_device(f"emu:{arch}") for arch in GPUS]
    for label, slower, ordinary in (row for row in rows if part in row.label):
        cells = [f"{slower(device):,.0f} ({ordinary(device):,.0f})" for device in devices]
        click.echo(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
