"""Each family's matrix cores: the instructions that ptxlate uses, and where they keep their elements.

The dense ones compute the transpose of D, with B as the first operand, so that a lane keeps to one row of the
result, as it must for its next product's A. The hardware's row and column numbers need not be PTX's, and
the terms of a sum may come in any order, as long as the operands agree.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ptxlate.isa.forms import Form, Trait
from ptxlate.isa.matrix import Shape, shape_of
from ptxlate.targets import Target


@dataclass(frozen=True)
class Tile:
    """Where the bits of PTX's row (m) and column (n) go in a result, lowest first."""

    lanes: tuple[str, ...]
    elements: tuple[str, ...]
    first: tuple[str, ...]  # the lane bits that give the first operand's line: B's column, if it is dense

    @property
    def second(self) -> tuple[str, ...]:
        """The lane bits that give the other operand's."""
        return self.lanes[: len(self.first)]

    def interleaved(self, columns: int) -> Tile:
        """Every second or fourth of so many columns, as far as the lanes can do without those bits."""
        beyond = [f"n{bit}" for bit in range(len(self.first), columns.bit_length() - 1)]
        names = dict(zip([bit for bit in self.elements if bit < "n2"], beyond, strict=False))
        elements, first = (tuple(names.get(bit, bit) for bit in bits) for bits in (self.elements, self.first))
        return Tile(self.lanes, elements, first)


_ROWS = ("m0", "m1", "m2", "m3")
_RDNA3_TILE = Tile((*_ROWS, "n2"), ("n0", "n1", "n3"), ("n2", "n0", "n1", "n3"))
_RDNA4_TILE = Tile(_RDNA3_TILE.lanes, _RDNA3_TILE.elements, ("n0", "n1", "n3", "n2"))
_CDNA_TILE = Tile((*_ROWS, "n1", "n2"), ("n0", "n3"), ("n0", "n3", "n1", "n2"))
_CDNA_F64_TILE = Tile(_CDNA_TILE.lanes, _CDNA_TILE.elements, ("n1", "n2", "n0", "n3"))
_CDNA_LARGE_TILE = Tile((*_ROWS, "m4", "n2"), ("n0", "n1", "n3", "n4"), ("n0", "n1", "n2", "n3", "n4"))

Recoding = Literal["none", "widen", "fnuz", "truncate", "signed"]


@dataclass(frozen=True)
class Method:
    """An instruction, and how PTX's elements become ones that it takes."""

    intrinsic: str
    operand: str  # LLVM's type for each factor
    sums: str
    tile: Tile
    k_lanes: int  # lane bits that tell parts of k apart; with none, lanes 16 to 31 repeat lanes 0 to 15
    recoding: Recoding = "none"
    sparse: str = ""  # LLVM's type for a sparse A, which is then the first operand


Methods = Mapping[tuple[str, str, bool], Method]  # by the types of A and B, and whether sums are f16

_FP8 = {"e4m3": "fp8", "e5m2": "bf8"}
SMALL_FLOATS = (*_FP8, "e3m2", "e2m3", "e2m1")
_BYTES = ("s8", "u8")


def _family(
    tile: Tile, k_lanes: int, rows: Mapping[str, tuple[str, str, str]], **recodings: Recoding
) -> Methods:
    """`rows` has the intrinsic and its types for each kind of operand that the family has."""

    def method(kind: str, recoding: Recoding = "none", **names: str) -> Method:
        intrinsic, operand, sums = rows[kind]
        place = _CDNA_F64_TILE if kind == "f64" else tile
        return Method(intrinsic.format(**names), operand, sums, place, k_lanes, recodings.get(kind, recoding))

    found = {(kind, kind, False): method(kind) for kind in ("f16", "bf16", "f64") if kind in rows}
    if "tf32" in rows:
        found["tf32", "tf32", False] = method("tf32", "truncate")
    found |= {(a, b, False): method("bytes") for a in _BYTES for b in _BYTES}
    found |= {(a, b, False): method("f16", "widen") for a in SMALL_FLOATS for b in SMALL_FLOATS}
    for a, b in [(a, b) for a in _FP8 for b in _FP8] if "fp8" in rows else ():
        if recodings.get("fp8") != "fnuz" or "e5m2" not in (a, b):  # FNUZ has no infinities
            found[a, b, False] = method("fp8", first=_FP8[b], second=_FP8[a])
    found |= {(a, b, True): wide for (a, b, _), wide in found.items() if a in ("f16", *SMALL_FLOATS)}
    if "f16 sums" in rows:
        found["f16", "f16", True] = method("f16 sums")
    return found


_RDNA3 = {
    "f16": ("wmma.f32.16x16x16.f16", "<16 x half>", "<8 x float>"),
    "f16 sums": ("wmma.f16.16x16x16.f16", "<16 x half>", "<16 x half>"),
    "bf16": ("wmma.f32.16x16x16.bf16", "<16 x i16>", "<8 x float>"),
    "bytes": ("wmma.i32.16x16x16.iu8", "<4 x i32>", "<8 x i32>"),
}
_RDNA4 = {
    "f16": ("wmma.f32.16x16x16.f16", "<8 x half>", "<8 x float>"),
    "f16 sums": ("wmma.f16.16x16x16.f16", "<8 x half>", "<8 x half>"),
    "bf16": ("wmma.f32.16x16x16.bf16", "<8 x i16>", "<8 x float>"),
    "bytes": ("wmma.i32.16x16x16.iu8", "<2 x i32>", "<8 x i32>"),
    "fp8": ("wmma.f32.16x16x16.{first}.{second}", "<2 x i32>", "<8 x float>"),
}
_CDNA2 = {
    "f16": ("mfma.f32.16x16x16f16", "<4 x half>", "<4 x float>"),
    "bf16": ("mfma.f32.16x16x16bf16.1k", "<4 x i16>", "<4 x float>"),
    "bytes": ("mfma.i32.16x16x16i8", "i32", "<4 x i32>"),
    "tf32": ("mfma.f32.16x16x4f32", "float", "<4 x float>"),
    "f64": ("mfma.f64.16x16x4f64", "double", "<4 x double>"),
}
_CDNA4 = _CDNA2 | {
    "bytes": ("mfma.i32.16x16x32.i8", "i64", "<4 x i32>"),
    "fp8": ("mfma.f32.16x16x32.{first}.{second}", "i64", "<4 x float>"),
}
_CDNA3 = _CDNA4 | {"tf32": ("mfma.f32.16x16x8.xf32", "<2 x float>", "<4 x float>")}

METHODS: Mapping[str, Methods] = {
    "RDNA2": {},
    "RDNA3": _family(_RDNA3_TILE, 0, _RDNA3),
    "RDNA4": _family(_RDNA4_TILE, 1, _RDNA4),
    "CDNA2": _family(_CDNA_TILE, 2, _CDNA2, bytes="signed"),
    "CDNA3": _family(_CDNA_TILE, 2, _CDNA3, bytes="signed", fp8="fnuz"),
    "CDNA4": _family(_CDNA_TILE, 2, _CDNA4, bytes="signed"),
}


_CDNA2_LARGE = {
    "f16": ("mfma.f32.32x32x8f16", "<4 x half>", "<16 x float>"),
    "bf16": ("mfma.f32.32x32x8bf16.1k", "<4 x i16>", "<16 x float>"),
    "bytes": ("mfma.i32.32x32x8i8", "i32", "<16 x i32>"),
}
_CDNA3_LARGE = _CDNA2_LARGE | {
    "bytes": ("mfma.i32.32x32x16.i8", "i64", "<16 x i32>"),
    "fp8": ("mfma.f32.32x32x16.{first}.{second}", "i64", "<16 x float>"),
}
# Those with a result of 32 by 32.
_LARGE_METHODS: Mapping[str, Methods] = {
    "CDNA2": _family(_CDNA_LARGE_TILE, 1, _CDNA2_LARGE, bytes="signed"),
    "CDNA3": _family(_CDNA_LARGE_TILE, 1, _CDNA3_LARGE, bytes="signed", fp8="fnuz"),
    "CDNA4": _family(_CDNA_LARGE_TILE, 1, _CDNA3_LARGE, bytes="signed"),
}


def _sparse(intrinsic: str, tile: Tile, k_lanes: int) -> Methods:
    kept, sums = 16 >> k_lanes, f"<{1 << len(tile.elements)} x float>"
    return {
        (name, name, False): Method(
            f"{intrinsic}.f32.16x16x32.{name}",
            f"<{2 * kept} x {type}>",
            sums,
            tile,
            k_lanes,
            sparse=f"<{kept} x {type}>",
        )
        for name, type in (("f16", "half"), ("bf16", "i16"))
    }


_COLUMNS = ("n1", "n2", "n0", "n3")
_SMFMAC = _sparse("smfmac", Tile((*_COLUMNS, "m2", "m1"), ("m3", "m0"), ("m3", "m0", "m2", "m1")), 2)
_SWMMAC = _sparse("swmmac", Tile((*_COLUMNS, "m2"), ("m3", "m0", "m1"), ("m3", "m0", "m1", "m2")), 1)
SPARSE_METHODS: Mapping[str, Methods] = {"RDNA4": _SWMMAC, "CDNA3": _SMFMAC, "CDNA4": _SMFMAC}


def method_for(target: Target, form: Form, large: bool = False) -> Method | None:
    """How the target's matrix cores do an instruction, if they can."""
    if Trait.MATRIX not in form.traits or form.words.get("rnd", "rn") != "rn":
        return None
    shape = shape_of(form)
    half_sums = shape.c.element == shape.d.element == "f16"
    by_family = _LARGE_METHODS if large else METHODS
    if "indexed" in form.words:
        by_family = {} if large else SPARSE_METHODS
    methods = by_family.get(target.family, {})
    return methods.get((shape.a.element, shape.b.element, half_sums))


@dataclass(frozen=True)
class Product:
    """The detail of `cores.multiply`: one tile of a result."""

    method: Method
    shape: Shape

    @property
    def clamps(self) -> bool:
        """Whether the hardware does `.satfinite`. Two instructions in a row would each clamp a part."""
        return self.shape.saturates and self.method.intrinsic.startswith("wmma") and self.shape.a.depth == 1

    @property
    def widens_sums(self) -> bool:
        """Whether the hardware has a register for each f16 sum."""
        return self.shape.d.element == "f16" and self.method.sums != "<8 x half>"

    def __str__(self) -> str:
        return self.method.intrinsic
