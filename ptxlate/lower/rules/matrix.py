"""Warp-wide matrix products."""

from __future__ import annotations

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.lower.builder import Builder
from ptxlate.lower.matrix import portable
from ptxlate.lower.matrix.hardware import SMALL_FLOATS
from ptxlate.lower.matrix.shapes import Fragment
from ptxlate.lower.matrix.state import read_fragment
from ptxlate.lower.op import Op

refuse("mma.sp mma.sp::ordered_metadata", "sparse matrices are not translated")
refuse("mma.block_scale", "block-scaled products are not translated")

_WARP = Trait.EFFECT | Trait.VARYING
_OPERANDS = "d:raw <- a:raw, b:raw, c:raw"
_ROUNDINGS = "rn rz rm rp"
_TYPES = ".dtype.atype.btype.ctype"
_WMMA_SHAPES = "m16n16k16 m8n32k16 m32n8k16"
# Further modifiers, the shapes, the types of A and B, and those of C and D.
_MMA = (
    ("", "m16n8k8 m16n8k16", "f16", "f16 f32"),
    ("", "m16n8k8 m16n8k16", "bf16", "f32"),
    ("", "m16n8k4 m16n8k8", "tf32", "f32"),
    ("", "m16n8k16 m16n8k32", "e4m3 e5m2", "f16 f32"),
    (".kind::f8f6f4", "m16n8k32", " ".join(SMALL_FLOATS), "f16 f32"),
    ("{.rnd}", "m8n8k4 m16n8k4 m16n8k8 m16n8k16", "f64", "f64"),
    ("{.satfinite}", "m8n8k16 m16n8k16 m16n8k32", "s8 u8", "s32"),
    ("{.satfinite}", "m8n8k32 m16n8k32 m16n8k64", "s4 u4", "s32"),
    (".logic.popc", "m8n8k128 m16n8k128 m16n8k256", "b1", "s32"),
)
_WMMA = (
    (".dtype.ctype", _WMMA_SHAPES, "", "f16 f32"),
    (_TYPES, _WMMA_SHAPES, "bf16", "f32"),
    (_TYPES, "m16n16k8", "tf32", "f32"),
    ("{.rnd}" + _TYPES, "m8n8k4", "f64", "f64"),
    (_TYPES + "{.satfinite}", _WMMA_SHAPES, "s8 u8", "s32"),
    (_TYPES + "{.satfinite}", "m8n8k32", "s4 u4", "s32"),
    (".logic.popc" + _TYPES, "m8n8k128", "b1", "s32"),
)


def _slots(shapes: str, factors: str, sums: str) -> dict[str, str]:
    types = {"atype": factors, "btype": factors, "ctype": sums, "dtype": sums}
    layouts = {"alayout": "row col", "blayout": "row col"}
    return {"shape": shapes, "rnd": _ROUNDINGS, "logic": "xor and", **types, **layouts}


def product(b: Builder, op: Op, *sources: Operand) -> None:
    is_wmma = op.form.rule.keyword == "wmma"
    if (op["alayout"], op["blayout"]) != ("row", "col") and (
        not is_wmma or op["atype"] in ("s4", "u4", "b1")
    ):
        raise op.error(f"{op.instruction.opcode} has only the layouts .row.col")
    if is_wmma and op["atype"] != op["btype"]:
        raise op.error("wmma needs one type for A and B")
    op.function.matrices.multiply(op)


for _more, *_row in _MMA:
    _syntax = f"mma.sync.aligned.shape.alayout.blayout{_more}{_TYPES}"
    rule(_syntax, _OPERANDS, _WARP | Trait.MATRIX, **_slots(*_row))(product)
for _more, *_row in _WMMA:
    _syntax = "wmma.mma.sync{.aligned}.alayout.blayout.shape" + _more
    rule(_syntax, _OPERANDS, _WARP | Trait.MATRIX, **_slots(*_row))(product)


@rule(
    "mma.sync.aligned.shape.alayout.blayout" + _TYPES, _OPERANDS, _WARP, **_slots("m8n8k4", "f16", "f16 f32")
)
def quad_pair_products(b: Builder, op: Op, a: Operand, bs: Operand, c: Operand) -> None:
    if (op["dtype"], op["ctype"]) == ("f16", "f32"):
        raise op.error("mma.m8n8k4 cannot give .f16 sums from .f32 ones")
    factor = Fragment("a", "f16", 1, 1, 2)
    start, result = (Fragment("c", op[s], 1, 1, 4 if op[s] == "f16" else 8) for s in ("ctype", "dtype"))
    words = read_fragment(op, a, factor), read_fragment(op, bs, factor), read_fragment(op, c, start)
    op.write_vector(op.operands[0], result.register_type, portable.multiply_quad_pairs(op, *words))
