"""Small kernels for tests, written as just their bodies."""

import numpy as np

import ptxlate
from ptxlate.compiler import open_program
from ptxlate.interface import Options
from ptxlate.pipeline import translate
from ptxlate.targets import find_target

GPUS = ["gfx1100", "gfx1201", "gfx942"]


def module(body, before="", settings=""):
    """The body has registers of each kind, %t for the thread's x, and %at for the address of data[%t]."""
    return f""".version 8.7
.target sm_90
.address_size 64
{before}
.visible .entry k(.param .u64 data, .param .u32 n) {settings}
{{
.reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<20>, %t, %n; .reg .f32 %f<9>; .reg .b64 %d<9>, %data, %at;
ld.param.u64 %data, [data]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mad.wide.u32 %at, %t, 4, %data;
{body}
ret;
}}
"""


def lowered(body, before="", settings="", arch="gfx1100", block=None):
    unit = open_program(module(body, before, settings)).unit("k")
    return translate(unit, Options(find_target(arch), block=block))


def run(body, data, before="", arch="gfx1100", block=None, grid=1, n=0, shared=0):
    """The u32 array `data` after a launch, by default with a thread for each element."""
    data = np.asarray(data, np.uint32)
    with ptxlate.open_device(f"emu:{arch}") as device:
        buffer = device.to_device(data)
        kernel = device.load(ptxlate.compile(module(body, before), arch=arch))["k"]
        kernel.launch(grid, block or len(data), buffer, n, shared=shared)
        return buffer.to_numpy()
