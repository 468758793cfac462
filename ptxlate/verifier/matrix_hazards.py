"""The wait states round an MFMA, from the CDNA manuals' tables of dependency resolution.

They grow with the passes, of four cycles each, that the first instruction takes.
"""

from __future__ import annotations

from ptxlate.emulator.semantics.matrix import Shape, shape_of
from ptxlate.verifier.ops import Op


def _shape(op: Op) -> Shape:
    shape = shape_of(op.name)
    assert shape
    return shape


def _is_xdl(op: Op) -> bool:
    """Whether it runs on the matrix core proper. From CDNA3 on, products of f32 do not."""
    return _shape(op).left != "f64" and (_shape(op).left != "f32" or op.gpu.generation == "cdna2")


def _passes(op: Op) -> int:
    shape = _shape(op)
    halved = shape.blocks == 1 and _is_xdl(op) and op.gpu.generation != "cdna2"
    return shape.m // (4 if halved else 2)


def addend(op: Op) -> int:
    """The registers of C."""
    if not op.matrix:
        return 0
    return op.writes if _shape(op).sparse else op.source(2)


def after_read(first: Op, second: Op) -> int:
    return _passes(first) - 1 if _is_xdl(first) else 0


def after_result(first: Op, second: Op) -> int:
    generation, passes = first.gpu.generation, _passes(first)
    as_addend = second.matrix and not first.writes & (second.source(0) | second.source(1))
    as_addend = as_addend and bool(first.writes & addend(second))
    whole = as_addend and addend(second) == first.writes
    if _shape(first).left == "f64":
        small, longer = _shape(first).m == 4, 8 * (generation == "cdna4")
        if as_addend:
            return 0 if _is_xdl(second) or (whole and not small) else 4 if small else 9 + longer
        return (6 if small else 11 + longer) if second.valu else 9 if small else 18
    if whole:
        return 2 if passes == 2 and generation != "cdna2" else 0
    if generation == "cdna2":
        return passes + (not _is_xdl(second)) if as_addend else passes + 3
    slower = generation == "cdna4" and _is_xdl(first)
    if not as_addend:
        return passes + 2 + _is_xdl(first) + (slower and passes > 2)
    if generation == "cdna4" and _is_xdl(second) and not slower:
        return 0
    return passes + _is_xdl(first) + (slower and _is_xdl(second))
