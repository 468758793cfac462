"""Fragments and formats as the PTX manual gives them, in NumPy, and a way to run kernels on them."""

import re

import numpy as np

import ptxlate

GPUS = ["gfx1100", "gfx1201", "gfx942"]
LANE = np.arange(32)
GROUP, THREAD = LANE // 4, LANE % 4
# The bits of the exponent and of the mantissa, and how far up its byte the number lies.
SMALL_FLOATS = {"e4m3": (4, 3, 0), "e5m2": (5, 2, 0), "e3m2": (3, 2, 0), "e2m3": (2, 3, 0), "e2m1": (2, 1, 2)}
NUMPY = {"f16": "f2", "f32": "f4", "tf32": "f4", "f64": "f8", "s32": "i4", "s8": "i1", "u8": "u1"}


def small_float_values(type):
    """What each byte means."""
    exponent_bits, mantissa_bits, shift = SMALL_FLOATS[type]
    code = np.arange(256) >> shift
    mantissa, exponent = code % 2**mantissa_bits, (code >> mantissa_bits) % 2**exponent_bits
    scale = 2.0 ** (np.maximum(exponent, 1) - (2 ** (exponent_bits - 1) - 1))
    values = scale * ((exponent > 0) + mantissa / 2**mantissa_bits)
    if type == "e4m3":
        values[code % 128 == 127] = np.nan
    if type == "e5m2":
        values[exponent == 31] = np.where(mantissa[exponent == 31], np.nan, np.inf)
    return np.where(code >> exponent_bits + mantissa_bits & 1, -values, values)


def encode(values, type):
    """Numbers that the type holds exactly, as an array with their bits."""
    if type in SMALL_FLOATS:
        return np.argmax(values[..., None] == small_float_values(type), axis=-1).astype(np.uint8)
    if type == "bf16":
        return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(NUMPY[type])


def size_of(type):
    return encode(np.zeros(1), type).itemsize


def dimensions(shape):
    return tuple(map(int, re.findall(r"\d+", shape)))


def factor_places(lines, k, size):
    """The line and the k of each element of A, or of B with 8 lines, by lane and element."""
    per_register = max(1, 4 // size)
    places = [
        (GROUP + line, first + THREAD * per_register + i)
        for first in range(0, k, 4 * per_register)
        for line in range(0, lines, 8)
        for i in range(per_register)
    ]
    return tuple(np.stack(axis, axis=1) for axis in zip(*places, strict=True))


def sum_places(rows):
    places = [(GROUP + row, 2 * THREAD + i) for row in range(0, rows, 8) for i in range(2)]
    return tuple(np.stack(axis, axis=1) for axis in zip(*places, strict=True))


def braces(registers):
    return "{" + ", ".join(registers) + "}"


def kernel(parameters, body, before="", settings=""):
    """Each parameter is a global address, in a register of its name. %t is the thread."""
    formals = ", ".join(f".param .u64 {name}" for name in parameters)
    loads = "".join(f".reg .b64 %{name}; ld.param.u64 %{name}, [{name}];\n" for name in parameters)
    return f""".version 8.7
.target sm_120a
.address_size 64
{before}
.visible .entry k({formals}) {settings}
{{
.reg .b32 %t; mov.u32 %t, %tid.x;
{loads}{body}
ret;
}}
"""


def launch(source, arch, threads, *arrays, ahead_of_time=True):
    """The last array after the launch, and the counts."""
    with ptxlate.open_device(f"emu:{arch}") as device:
        buffers = [device.to_device(np.ascontiguousarray(array)) for array in arrays]
        module = device.load(ptxlate.compile(source, arch=arch.split(":")[0]) if ahead_of_time else source)
        counts = module["k"].launch(1, threads, *buffers)
        return buffers[-1].to_numpy(), counts
