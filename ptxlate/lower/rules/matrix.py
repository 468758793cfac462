"""Warp-wide matrix products."""

from __future__ import annotations

from ptxlate.ir.model import Operand, items_of
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.matrix import Fragment, layout_fault, shape_of
from ptxlate.isa.types import bits_type
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.matrix import cores, portable
from ptxlate.lower.op import Op
from ptxlate.plan.matrix_cores import SMALL_FLOATS, Product

refuse("mma.block_scale", "block-scaled products are not translated")

WARP_WIDE = Trait.EFFECT | Trait.VARYING | Trait.CONVERGENT | Trait.ALIGNED | Trait.FRAGMENTS
_PRODUCT = WARP_WIDE | Trait.MATRIX | Trait.MODAL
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


def read_fragment(op: Op, operand: Operand, fragment: Fragment) -> list[Value]:
    values = op.read_vector(operand, fragment.register_type, fragment.count, keep=True)
    return [op.b.bitcast(value, f"i{fragment.register_type.bits}") for value in values]


def _slots(shapes: str, factors: str, sums: str) -> dict[str, str]:
    types = {"atype": factors, "btype": factors, "ctype": sums, "dtype": sums}
    layouts = {"alayout": "row col", "blayout": "row col"}
    return {"shape": shapes, "rnd": _ROUNDINGS, "logic": "xor and", **types, **layouts}


def product(b: Builder, op: Op, *sources: Operand) -> None:
    """One that the passes did not give to the matrix cores."""
    if fault := layout_fault(op.form):
        raise op.error(fault)
    shape = shape_of(op.form)
    a, bs, c = (read_fragment(op, *pair) for pair in zip(sources, shape.operands[1:], strict=True))
    op.write_vector(op.operands[0], shape.d.register_type, portable.multiply(op, shape, a, bs, c))


for _more, *_row in _MMA:
    _syntax = f"mma.sync.aligned.shape.alayout.blayout{_more}{_TYPES}"
    rule(_syntax, _OPERANDS, _PRODUCT, **_slots(*_row))(product)
for _more, *_row in _WMMA:
    _syntax = "wmma.mma.sync{.aligned}.alayout.blayout.shape" + _more
    rule(_syntax, _OPERANDS, _PRODUCT, **_slots(*_row))(product)


@rule(
    "mma.sync.aligned.shape.alayout.blayout" + _TYPES,
    _OPERANDS,
    WARP_WIDE,
    **_slots("m8n8k4", "f16", "f16 f32"),
)
def quad_pair_products(b: Builder, op: Op, a: Operand, bs: Operand, c: Operand) -> None:
    if (op["dtype"], op["ctype"]) == ("f16", "f32"):
        raise op.error("mma.m8n8k4 cannot give .f16 sums from .f32 ones")
    factor = Fragment("a", "f16", 1, 1, 2)
    start, result = (Fragment("c", op[s], 1, 1, 4 if op[s] == "f16" else 8) for s in ("ctype", "dtype"))
    words = read_fragment(op, a, factor), read_fragment(op, bs, factor), read_fragment(op, c, start)
    op.write_vector(op.operands[0], result.register_type, portable.multiply_quad_pairs(op, *words))


@rule("cores.multiply", "d:raw <- a:raw, b:raw, c:raw", WARP_WIDE | Trait.INTERNAL | Trait.USES_FLOATS)
def multiply_on_cores(b: Builder, op: Op, *sources: Operand) -> None:
    """Its detail is a `Product`."""
    plan: Product = op.instruction.detail
    d, *types = (bits_type(fragment.register_type) for fragment in plan.shape.operands)
    a, bs, c = ([op.read(item, t) for item in items_of(o)] for o, t in zip(sources, types, strict=True))
    op.write_vector(op.operands[0], d, cores.multiply(b, plan, a, bs, c))
