"""Launches of the kernels here, by name. Each takes a device and gives the array that it wrote."""

import json
from functools import partial
from math import prod
from pathlib import Path

import numpy as np

from ptxlate.tensor_maps import ELEMENT_TYPES, SWIZZLE_BYTES

HERE = Path(__file__).parent
RECORDED = HERE / "recorded.npz"
PROGRAMS = {}
_SIZES = {type.name: type.size for type in ELEMENT_TYPES}
_TILE_WORDS, _TILE_SHARED = 1024, 4096 + 256
_F32_EDGES = [0, 1, 0x7FFFFF, 0x800000, 0x800001, 0xFFF, 0x1000, 0x3000, 0x3F801000, 0x3F803000, 0x3F801001]
_F32_EDGES += [0x3F800FFF, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC12345, 0x7FFFFFFF]


def words(count, seed=0):
    """They repeat, so that the recording is small."""
    return np.resize(np.random.default_rng(seed).integers(0, 1 << 32, 509, np.uint32), count)


def numbers(type, count, seed):
    """Words. Floats are of like size, or infinite, zero or (but for f32) tiny."""
    if type[0] in "us":
        return words(count, seed)
    rng, size = np.random.default_rng(seed), _SIZES[type]
    kind = np.dtype("f4" if type == "bf16" else f"f{size}")
    scales = np.resize([1, 1, 1, 8 if "32" in type else float(np.finfo(kind).tiny)], 512)
    values = rng.standard_normal(512) * scales
    values[seed::37], values[5::23] = np.inf, np.copysign(0, values[5::23])
    values = values.astype(kind)
    return np.resize((values.view("u2")[1::2].copy() if type == "bf16" else values).view("u4"), count)


def kernel(device, file, name):
    return device.load(HERE / f"{file}.ptx")[name]


def tile_copy(device, action, type, shape, box, corner, offset=0, edges=False, **options):
    """Gives the shared memory after a load, and the tensor's after any other copy."""
    size, steps = _SIZES[type], options.get("steps", [1] * (len(box) - 1))
    pitch = -(-shape[-1] * size // 16) * 16 + 16
    strides = [pitch * prod(shape[axis:-1]) for axis in range(1, len(shape))]
    contents = [numbers(type, pitch * prod(shape[:-1]) // 4, 1), numbers(type, _TILE_WORDS, 2)]
    if edges:
        contents[action != "load"][:] = np.resize(
            _F32_EDGES + [bits | 1 << 31 for bits in _F32_EDGES], len(contents[action != "load"])
        )
    tensor, data = map(device.to_device, contents)
    described = device.tensor_map(tensor, box, shape=shape, strides=strides, type=type, **options)
    count = size * box[-1] * prod(-(-length // step) for length, step in zip(box, steps, strict=False))
    start = np.array([*corner[::-1], 0, 0, 0, 0][:5], np.int32).tobytes()
    launch = kernel(device, "tensors", f"{action}{len(box)}").launch
    launch(1, 64, described, data, start, offset, count, shared=_TILE_SHARED)
    return (data if action == "load" else tensor).to_numpy()


def add_tile(name, actions, *arguments, **options):
    for action in actions.split():
        PROGRAMS[f"{action}-{name}"] = partial(
            lambda action, device: tile_copy(device, action, *arguments, **options), action
        )


_BOTH = "load store"
add_tile("1d", _BOTH, "u8", (299,), (256,), (64,))
add_tile("2d", _BOTH, "u16", (9, 45), (7, 24), (4, 24), 128)
add_tile("3d", _BOTH, "f64", (4, 5, 7), (3, 3, 6), (2, 1, 2))
add_tile("4d", _BOTH, "s32", (3, 3, 4, 9), (2, 3, 5, 8), (1, 1, 0, 4), swizzle=32)
add_tile("5d", _BOTH, "u8", (2, 3, 2, 4, 21), (2, 2, 3, 3, 32), (1, 1, 0, 2, 0))
add_tile("steps", _BOTH, "u32", (7, 12, 8), (5, 11, 8), (1, 3, 4), steps=(2, 3))
add_tile("outside", _BOTH, "u32", (4, 8), (4, 8), (1 << 30, 1 << 30))
add_tile("before", "load", "u16", (3, 4, 11), (5, 7, 32), (-1, -3, -8), steps=(1, 2))
add_tile("far-before", "load", "u64", (4, 8), (4, 8), (0, -1 << 31))
for _span in (32, 64, 128):
    for _offset in (0, 384):
        add_tile(
            f"swizzle-{_span}-{_offset}",
            _BOTH,
            "f16",
            (20, 69),
            (19, _span // 2),
            (2, 8),
            _offset,
            swizzle=_span,
        )
    add_tile(f"swizzle-{_span}-narrow", _BOTH, "u8", (20, 70), (19, _span // 2), (0, 16), swizzle=_span)
add_tile("swizzle-128-odd", _BOTH, "u8", (20, 70), (19, 48), (0, 16), swizzle=128)
add_tile("swizzle-128-1d", _BOTH, "u8", (200,), (64,), (16,), 640, swizzle=128)
for _type in ("f16", "bf16", "f32", "f64", "f32.ftz", "tf32"):
    add_tile(f"nan-{_type}", "load", _type, (3, 5), (4, 8), (0, 0), fill_nan=True)
for _type in ("f32", "f32.ftz", "tf32", "tf32.ftz"):
    add_tile(f"edges-{_type}", _BOTH, _type, (3, 35), (3, 36), (0, 0), edges=True)
for _actions, _types in {
    "add": "u32 s32 u64 f16 bf16 f32 f32.ftz f64 tf32 tf32.ftz",
    "min max": "u32 s32 u64 s64 f16 bf16",
    "inc dec": "u32",
    "and or xor": "u32 s32 u64",
}.items():
    for _type in _types.split():
        _row = 64 // _SIZES[_type]
        add_tile(_type, _actions, _type, (5, _row - 1), (6, _row), (1, 0), swizzle=64)


def program(name, file, grid, block, *scalars, size, **options):
    """For a kernel whose first parameters are `out` and `in`."""

    def run(device):
        out, launch = device.to_device(words(size, 3)), kernel(device, file, name.partition("-")[0]).launch
        given = () if name.startswith("places") else (device.to_device(words(1 << 15)),)
        launch(grid, block, out, *given, *scalars, **options)
        return out.to_numpy()

    PROGRAMS[name] = run


program("rows", "copies", 1, 80, size=960, shared=3840)
program("pipeline-own-warp", "copies", 1, 96, 64, 5, size=49)
program("pipeline-shared-warp", "copies", 1, 64, 55, 5, size=49)
program("pipeline-1024", "copies", 1, 1024, 64, 3, size=49)
program("through-one-thread", "copies", 1, 1, 100, size=104, shared=400)
program("through-80k", "copies", 1, 64, 20000, size=20004, shared=80000)
program("places-rows", "clusters", 4, 64, size=3072, cluster=2, shared=1024)
program("places-3d", "clusters", (2, 6, 2), (3, 4, 3), size=10368, cluster=(2, 3, 1), shared=20)
program("places-deep", "clusters", (2, 2, 4), (1, 2, 1), size=384, cluster=(1, 2, 2))
program("places-one", "clusters", 2, 32, size=768, cluster=1)
program("places-none", "clusters", 2, 32, size=768)
program("histogram", "clusters", 8, 40, 1, size=128, cluster=4, shared=64)
program("histogram-16", "clusters", 16, 64, 1, size=256, cluster=16, shared=64)
program("histogram-160k", "clusters", 8, 64, 625, size=128, cluster=4, shared=40000)
program("own_barriers", "clusters", 6, 96, size=576, cluster=3)
program("own_barriers-1024", "clusters", 4, 256, size=1024, cluster=4)
program("split_barrier", "clusters", 4, 96, size=384, cluster=2)
program("split_barrier-one", "clusters", 2, 96, size=192)
program("split_barrier-768", "clusters", 8, 96, size=768, cluster=8)
program("send", "clusters", (1, 6), 64, size=6144)


def _reductions(name, type, device):
    out, source = (device.to_device(numbers(type, 1152, seed)) for seed in (1, 2))
    kernel(device, "copies", name).launch(1, 64, out, source, shared=4608)
    return out.to_numpy()


for _type in ("u32", "u64", "f16", "bf16", "f32", "f64"):
    PROGRAMS[f"reduce-{_type}"] = partial(_reductions, f"reduce_{_type.removeprefix('u')}", _type)


def _made_on_device(device):
    data, tensor = device.to_device(words(_TILE_WORDS, 1)), device.to_device(words(512))
    kernel(device, "tensors", "made_on_device").launch(
        1, 64, device.zeros(128), data, tensor, shared=_TILE_SHARED
    )
    return data.to_numpy()


def _multicast(device):
    data, tensor = device.to_device(words(4 * _TILE_WORDS, 1)), device.to_device(words(960).reshape(30, 32))
    described = device.tensor_map(tensor, (8, 32), swizzle=128)
    kernel(device, "tensors", "multicast").launch(4, 64, described, data, shared=_TILE_SHARED)
    return data.to_numpy()


PROGRAMS |= {"made-on-device": _made_on_device, "multicast": _multicast}


def _triton(device, name, grid, *arguments, **options):
    """Triton counts clusters, and adds two pointers to scratch memory."""
    facts = _TRITON[name]
    launch = kernel(device, f"triton/{name}", name.partition("_")[0]).launch
    grid = grid[0] * facts["blocks"], grid[1]
    launch(
        grid,
        facts["threads"],
        *arguments,
        device.zeros(1 << 12),
        None,
        **{"shared": facts["shared"], **options},
    )


def _triton_transpose(device):
    source, target = (device.to_device(words(20 * 44, seed)) for seed in (1, 2))
    _triton(device, "transpose", (2, 2), source, target, 20, 44)
    return target.to_numpy()


def _triton_centre(device):
    source, target = (device.to_device(words(4096, seed)) for seed in (1, 2))
    _triton(device, "centre", (2, 1), source, target)
    return target.to_numpy()


def triton_matmul(name, device, rows, **options):
    """Gives both factors and their product."""
    depth, columns, rng, facts = 136, 56, np.random.default_rng(0), _TRITON[name]
    shapes, arguments = [(rows, depth), (depth, columns), (rows, columns)], []
    matrices = [device.to_device(rng.integers(-2, 3, shape).astype(np.float16)) for shape in shapes]
    for matrix, tile in zip(matrices, facts["maps"], strict=True):
        described = device.tensor_map(matrix, tile["box"], swizzle=SWIZZLE_BYTES[tile["swizzle"]])
        arguments += [described, *matrix.shape, matrix.shape[1], 1]
    _triton(device, name, (-(-rows // (64 * facts["blocks"])), 1), *arguments, depth, **options)
    return [matrix.to_numpy() for matrix in matrices]


def _triton_product(name, device):
    return triton_matmul(name, device, 56 if name == "matmul_specialised" else 104)[2].view(np.uint32).ravel()


_TRITON = json.loads((HERE / "triton" / "launches.json").read_text())
PROGRAMS |= {"triton-transpose": _triton_transpose, "triton-centre": _triton_centre}
PROGRAMS |= {f"triton-{name}": partial(_triton_product, name) for name in _TRITON if "matmul" in name}
