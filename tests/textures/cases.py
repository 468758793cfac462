"""One texture or surface instruction each, on seeded texels and coordinates."""

import zlib
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from ptxlate.textures import ADDRESS_MODES

THREADS = 64
# Each thread loads %c0 to %c3 and %e0 to %e3, and stores %d0 to %d3.
_KERNEL = """.version 8.1
.target sm_80
.address_size 64
.visible .entry k(.param .u64 object, .param .u64 in, .param .u64 out)
{{
.reg .pred %p; .reg .b16 %h<4>; .reg .b32 %c<4>, %e<4>, %d<4>, %t; .reg .b64 %o, %a, %w;
mov.u32 %t, %tid.x; ld.param.u64 %o, [object]; ld.param.u64 %a, [in]; mad.wide.u32 %a, %t, 32, %a;
ld.global.v4.b32 {{%c0, %c1, %c2, %c3}}, [%a]; ld.global.v4.b32 {{%e0, %e1, %e2, %e3}}, [%a+16];
mov.b32 %d0, 0; mov.b32 %d1, 0; mov.b32 %d2, 0; mov.b32 %d3, 0; mov.b64 %w, {{%e0, %e1}};
{};
ld.param.u64 %a, [out]; mad.wide.u32 %a, %t, 16, %a; st.global.v4.b32 [%a], {{%d0, %d1, %d2, %d3}};
ret;
}}"""
_ALL = "{%d0, %d1, %d2, %d3}"
_FIRST = "{%d0, %c1, %c2, %c3}"  # the others are never used
_SHAPES = {
    "1d": (9,),
    "2d": (5, 8),
    "3d": (3, 5, 7),
    "a1d": (3, 9),
    "a2d": (3, 5, 7),
    "cube": (6, 4, 4),
    "acube": (2, 6, 4, 4),
}
_FLAT = ("1d", "2d", "3d", "a1d", "a2d")
_FORMATS = ("u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4")
_FILTERS = ("point", "linear")
_ODD = [
    np.nan,
    np.inf,
    -np.inf,
    1e30,
    -3e9,
    1e7 + 1,
    -70000.3,
    -1e-40,
    -1e-30,
    -1e-7,
    -0.0,
    1,
    -1,
    0.99999994,
]
_RANDOM = np.random.RandomState(0)  # unlike a Generator's, its numbers are the same in every NumPy


@dataclass
class Case:
    name: str
    instruction: str
    texels: np.ndarray
    inputs: np.ndarray
    geometry: str = "2d"
    channels: int = 1
    in_buffer: bool = False
    sampling: dict = field(default_factory=dict)
    rounds: bool = False  # a filter of floats, whose sum is not exact

    @property
    def source(self):
        return _KERNEL.format(self.instruction)

    @property
    def digest(self):
        return zlib.crc32(
            f"{self.instruction}{self.sampling}".encode() + self.texels.tobytes() + self.inputs.tobytes()
        )

    def run(self, device, kernel):
        """The threads' results as bytes, or the texels if it writes them."""
        if self.in_buffer:
            source = device.to_device(self.texels)
        else:
            kind = {"layered": self.geometry[0] == "a", "cube": "cube" in self.geometry}
            source = device.image(self.texels.shape, self.texels.dtype, channels=self.channels, **kind)
            source.copy_from(self.texels)
        if self.instruction.startswith("su"):
            handle = device.surface(source)
        else:
            handle = device.texture(source, channels=self.channels, **self.sampling)
        out = device.zeros((len(self.inputs), 4), np.uint32)
        kernel.launch(1, len(self.inputs), handle, device.to_device(self.inputs), out)
        written = source if self.instruction.startswith(("sust", "sured")) else out
        return written.to_numpy().view(np.uint8).ravel()


def _inputs(coordinates, extras=()):
    table = np.zeros((THREADS, 8), np.uint32)
    for index, column in [*enumerate(coordinates), *enumerate(extras, 4)]:
        column = np.asarray(column)
        table[:, index] = column.astype("f4").view("u4") if column.dtype.kind == "f" else column.astype("u4")
    return table


def _texels(dtype, shape, channels=1):
    shape = (*shape, channels)[: len(shape) + (channels > 1)]
    if dtype[0] == "f":
        return _RANDOM.normal(size=shape).astype(dtype)
    return _RANDOM.randint(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)


def _whole_numbers(shape):
    """Their weighted sums are exact."""
    return _RANDOM.randint(1, 1 << 15, shape).astype("f4")


def _place(geometry):
    return (
        "[%o, {"
        + {"1d": "%c0", "2d": "%c0, %c1", "a1d": "%c0, %c1"}.get(geometry, "%c0, %c1, %c2, %c3")
        + "}]"
    )


def _coordinates(geometry, normalized=False, whole=False):
    layered = geometry[0] == "a"
    layers = [_RANDOM.randint(0, 4, THREADS)] * layered
    if "cube" in geometry:
        directions = _RANDOM.normal(size=(3, THREADS))
        directions[:, :16] = _RANDOM.choice([-2, -1, 1, 2], (3, 16))  # edges and corners
        return layers + list(directions)
    sizes = _SHAPES[geometry][layered:][::-1]
    if whole:
        return layers + [_RANDOM.randint(-2, size + 2, THREADS) for size in sizes]
    return layers + [_RANDOM.uniform(-0.4, 1.4, THREADS) * (1 if normalized else size) for size in sizes]


def _samplers():
    for mode, normalized, filter_mode in product(ADDRESS_MODES, (False, True), _FILTERS):
        yield {"address_mode": mode, "normalized_coords": normalized, "filter_mode": filter_mode}
    for modes in (("border", "wrap", "mirror"), ("mirror", "clamp", "border"), ("clamp", "border", "wrap")):
        yield {"address_mode": modes, "normalized_coords": True, "filter_mode": "linear"}


def _geometries():
    lookups = [("tex", geometry, "") for geometry in _SHAPES]
    lookups += [("tld4.r", geometry, "") for geometry in ("2d", "a2d", "cube", "acube")]
    lookups += [("tex", "a1d", ", {%e0}"), ("tex", "3d", ", {%e0, %e1, %e2, %e3}")]
    lookups += [(head, "2d", ", {%e0, %e1}") for head in ("tex", "tld4.r")]
    for (head, geometry, tail), (number, sampling) in product(lookups, enumerate(_samplers())):
        instruction = (
            f"{head}.{geometry}.v4.f32.f32 {_FIRST if head == 'tex' else _ALL}, {_place(geometry)}{tail}"
        )
        offsets = _RANDOM.randint(-8, 8, (4, THREADS))
        inputs = _inputs(_coordinates(geometry, sampling["normalized_coords"]), offsets)
        name, texels = (
            f"{head}.{geometry}{'.offset' * bool(tail)}/{number}",
            _whole_numbers(_SHAPES[geometry]),
        )
        sampling |= {"border": (-7, 0, 0, 0)}
        yield Case(
            name, instruction, texels, inputs, geometry, 1, geometry == "2d" and number % 3 == 0, sampling
        )


def _near_steps(size, normalized):
    """Odd coordinates, and ones within two ulps of where a weight changes."""
    steps = _RANDOM.randint(-256 * size, 768 * size, THREADS) / 512
    near = (steps / size if normalized else steps).astype("f4")
    near = (near.view("i4") + _RANDOM.randint(-2, 3, THREADS) * (near != 0)).astype("i4").view("f4")
    return _RANDOM.permutation([*_ODD, *near[len(_ODD) :]])


def _positions():
    """Each texel holds its index, so the result is the position as the hardware has rounded it."""
    instruction = f"tex.2d.v4.f32.f32 {_ALL}, {_place('2d')}"
    for shape in ((1, 1), (7, 1000), (1, 8192), (1, 8193), (3, 40001), (1, 131071), (20001, 3)):
        y, x = np.indices(shape)
        texels = np.stack([x % 256, x // 256, y % 256, y // 256 + 1], -1).astype("f4")
        for number, sampling in enumerate(_samplers()):
            inputs = _inputs([_near_steps(size, sampling["normalized_coords"]) for size in shape[::-1]])
            yield Case(f"positions/{shape}/{number}", instruction, texels, inputs, "2d", 4, False, sampling)


def _formats():
    lookups = {
        "formats": ("2d", f"tex.2d.v4.f32.f32 {_ALL}, {_place('2d')}"),
        "formats in 3d": ("3d", f"tex.3d.v4.f32.f32 {_ALL}, {_place('3d')}"),
        "second channel": ("1d", f"tex.1d.v4.u32.f32 {{%c1, %d1, %c2, %c3}}, {_place('1d')}"),
        "third channel": ("2d", f"tld4.b.2d.v4.s32.f32 {_ALL}, {_place('2d')}"),
        "fetch": ("1d", f"tex.1d.v4.s32.s32 {_ALL}, {_place('1d')}"),
    }
    for group, dtype, channels in product(lookups, _FORMATS, (1, 2, 4)):
        geometry, instruction = lookups[group]
        for normalized in (False, True) if dtype[0] != "f" and dtype[1] != "4" else (False,):
            gives_floats = normalized or dtype[0] == "f"
            for filter_mode in _FILTERS[: 1 + gives_floats]:
                border = _RANDOM.uniform(-1.1, 1.1, 4) if gives_floats else _RANDOM.randint(-70000, 70000, 4)
                sampling = {"address_mode": "border", "border": border.tolist(), "filter_mode": filter_mode}
                yield Case(
                    f"{group}/{dtype}x{channels}/{normalized}/{filter_mode}",
                    instruction,
                    _texels(dtype, _SHAPES[geometry], channels),
                    _inputs(_coordinates(geometry, whole=group == "fetch")),
                    geometry,
                    channels,
                    group == "fetch",
                    sampling | {"normalized_read": normalized},
                    dtype[0] == "f" and filter_mode == "linear" and instruction.startswith("tex"),
                )


def _other_forms():
    place, linear = _place("2d"), {"filter_mode": "linear"}
    forms = {
        "halves": f"tex.2d.v4.f16.f32 {{%h0, %h1, %h2, %h3}}, {place}; mov.b32 %d0, {{%h0, %h3}}",
        "pairs of halves": f"tex.2d.v2.f16x2.f32 {{%d0, %d1}}, {place}",
        "resident": f"tex.base.2d.v4.f32.f32 {_ALL}|%p, {place}; selp.b32 %d3, 1, 0, %p",
        "level": f"tex.level.2d.v4.f32.f32 {_FIRST}, {place}, %e0",
        "gradient": f"tex.grad.2d.v4.f32.f32 {_FIRST}, {place}, {{%e0, %e1}}, {{%e2, %e3}}",
    }
    for name, instruction in forms.items():
        inputs = _inputs(_coordinates("2d"), _RANDOM.uniform(-3, 3, (4, THREADS)))
        yield Case(f"forms/{name}", instruction, _whole_numbers((5, 8, 4)), inputs, "2d", 4, False, linear)
    odd = np.array([0, -0.0, 1, np.inf, -np.inf, np.nan, 65504, -65504])
    for dtype in ("f2", "f4"):
        texels = np.array(list(product(odd, odd)), dtype).ravel()
        for weight in (0, 0.5, 1):
            inputs = _inputs([2 * np.arange(THREADS) + 0.5 + weight])
            instruction = f"tex.1d.v4.f32.f32 {_FIRST}, {_place('1d')}"
            yield Case(f"forms/odd {dtype} {weight}", instruction, texels, inputs, "1d", 1, False, linear)
    for geometry in _FLAT[1:]:
        inputs = _inputs(_coordinates(geometry, whole=True), _RANDOM.randint(-1, 2, (4, THREADS)))
        head, tail = {"2d": ("tex.level", ", %e0"), "a2d": ("tex", ", {%e0, %e1}")}.get(geometry, ("tex", ""))
        instruction = f"{head}.{geometry}.v4.f32.s32 {_FIRST}, {_place(geometry)}{tail}"
        yield Case(f"indices/{geometry}", instruction, _whole_numbers(_SHAPES[geometry]), inputs, geometry)
    for keyword, (geometry, shape) in product(("txq", "suq"), _SHAPES.items()):
        asked = [f"{keyword}.{word}.b32 %d{i}, [%o]" for i, word in enumerate(("width", "height", "depth"))]
        asked += ["txq.level.width.b32 %d3, [%o], %c0"] * (keyword == "txq")
        inputs = _inputs([np.arange(THREADS) % 3])
        yield Case(f"queries/{keyword}/{geometry}", "; ".join(asked), _whole_numbers(shape), inputs, geometry)


def _surfaces():
    for geometry, bounds in product(_FLAT, ("zero", "clamp")):
        coordinates = _coordinates(geometry, whole=True)
        coordinates[geometry[0] == "a"] *= 4
        texels, place = _texels("u4", _SHAPES[geometry]), _place(geometry)
        values = [sum(index * part for index, part in enumerate(coordinates, 1)) * (bounds == "zero")]
        for instruction in (
            f"suld.b.{geometry}.b32.{bounds} %d0, {place}",
            f"sust.b.{geometry}.b32.{bounds} {place}, %e0",
        ):
            name = f"{instruction[:4]}/{geometry}/{bounds}"
            yield Case(name, instruction, texels, _inputs(coordinates, values), geometry)
    place = _place("2d")
    loads = {
        1: "b8.{} %h0, {}; cvt.u32.u16 %d0, %h0",
        4: "cg.v2.b16.{} {{%h0, %h1}}, {}; mov.b32 %d0, {{%h0, %h1}}",
        8: "b64.{} %w, {}; mov.b64 {{%d0, %d1}}, %w",
        16: "v4.b32.{} {{%d0, %d1, %d2, %d3}}, {}",
    }
    for (size, text), bounds, width in product(loads.items(), ("zero", "clamp"), (3, 37)):
        inputs = _inputs([size * _RANDOM.randint(-1, 48 // size, THREADS), _RANDOM.randint(-1, 4, THREADS)])
        yield Case(
            f"sizes/{size}/{bounds}/{width}",
            "suld.b.2d." + text.format(bounds, place),
            _texels("u1", (3, width)),
            inputs,
        )
    y, x = np.indices((8, 8)).reshape(2, -1)
    for dtype, channels in product(_FORMATS, (1, 2, 4)):
        values = _RANDOM.randint(-(1 << 31), 1 << 31, (4, THREADS)) >> _RANDOM.randint(0, 31, (4, THREADS))
        inputs = _inputs([x, y], values / 1024 if dtype[0] == "f" else values)
        instruction = f"sust.p.2d.v4.b32.zero {place}, {{%e0, %e1, %e2, %e3}}"
        yield Case(
            f"formatted/{dtype}x{channels}",
            instruction,
            _texels(dtype, (7, 6), channels),
            inputs,
            "2d",
            channels,
        )
    forms = ("b.add.2d.u32", "b.min.2d.s32", "b.max.2d.u64", "b.or.2d.b32", "p.min.2d.b32", "p.max.2d.b64")
    for form, dtype in product(forms, ("u4", "i4")):
        channels, (x, y) = int(form[-2:]) // 32, _coordinates("2d", whole=True)
        inputs = _inputs([x * (4 * channels if form[0] == "b" else 1), y], _texels("u4", (2, THREADS)))
        instruction = f"sured.{form}.clamp {place}, {'%w' if channels == 2 else '%e0'}"
        yield Case(
            f"sured/{form}/{dtype}", instruction, _texels(dtype, (5, 8), channels), inputs, "2d", channels
        )


CASES = [case for kind in (_geometries, _positions, _formats, _other_forms, _surfaces) for case in kind()]
