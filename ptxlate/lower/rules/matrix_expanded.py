"""Sparse and warpgroup matrix products. Passes turn them into the warp-wide ones."""

from __future__ import annotations

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.op import Op
from ptxlate.lower.rules.matrix import WARP_WIDE
from ptxlate.plan.matrix_cores import SMALL_FLOATS

_WARPGROUP = Trait.EFFECT | Trait.WARPGROUP | Trait.SWIZZLES
# Further modifiers, the depths, the types of A and B, and those of C and D.
_SPARSE = (
    ("", (16, 32), "f16", "f16 f32"),
    ("", (16, 32), "bf16", "f32"),
    ("", (8, 16), "tf32", "f32"),
    ("", (64,), "e4m3 e5m2", "f16 f32"),
    (".kind::f8f6f4", (64,), " ".join(SMALL_FLOATS), "f16 f32"),
    ("{.satfinite}", (32, 64), "s8 u8", "s32"),
    ("{.satfinite}", (64, 128), "s4 u4", "s32"),
)
# The same for `wgmma`, whose depth is 32 bytes, and twice that if it is sparse.
_WIDE = (
    ("", 16, "f16", "f16 f32"),
    ("", 16, "bf16", "f32"),
    ("", 8, "tf32", "f32"),
    ("", 32, "e4m3 e5m2", "f16 f32"),
    ("{.satfinite}", 32, "s8 u8", "s32"),
    (".and.popc", 256, "b1", "s32"),
)


def expanded(b: Builder, op: Op, *operands: Operand | None) -> None:
    raise op.error(f"{op.opcode} cannot be translated without the pass that expands it")


def ill_formed(b: Builder, op: Op, *operands: Operand) -> None:
    raise op.error(
        "the matrix cores cannot take this sparse product: check the types and number of its operands"
    )


for _more, _depths, _factors, _sums in _SPARSE:
    rule(
        f"mma.sparse.sync.aligned.shape.row.col{_more}.dtype.atype.btype.ctype",
        "d:raw <- a:raw, b:raw, c:raw, metadata:raw, selector:raw",
        WARP_WIDE | Trait.SPARSE,
        sparse="sp sp::ordered_metadata",
        shape=" ".join(f"m16n8k{k}" for k in _depths),
        **dict.fromkeys(("atype", "btype"), _factors),
        **dict.fromkeys(("ctype", "dtype"), _sums),
    )(expanded)

# For the sparse matrix cores. Each two registers of A are followed by two with their rising indices.
rule(
    "mma.indexed.shape.alayout.blayout.dtype.atype.btype.ctype",
    "d:raw <- a:raw, b:raw, c:raw",
    WARP_WIDE | Trait.INTERNAL | Trait.MATRIX | Trait.MODAL,
    shape="m16n8k32",
    alayout="row",
    blayout="col",
    **dict.fromkeys(("atype", "btype"), "f16 bf16"),
    **dict.fromkeys(("ctype", "dtype"), "f32"),
)(ill_formed)

for _more, _depth, _factors, _sums in _WIDE:
    for _is_sparse in (False, True)[: 1 if _factors == "b1" else 2]:
        rule(
            f"wgmma.mma_async{'.sp' * _is_sparse}.sync.aligned.shape.dtype.atype.btype{_more}",
            "d:raw <- c:raw, a:raw, b:raw, scale:raw" + ", more:raw?" * 6,
            _WARPGROUP | WARP_WIDE | Trait.ACCUMULATES,
            shape=" ".join(f"m64n{n}k{_depth << _is_sparse}" for n in range(8, 257, 8)),
            dtype=_sums,
            **dict.fromkeys(("atype", "btype"), _factors),
        )(expanded)


@rule("wgmma.step.sync.aligned", "", _WARPGROUP, step="fence commit_group")
@rule("wgmma.wait_group.sync.aligned", "pending:u32", _WARPGROUP)
def warpgroup_order(b: Builder, op: Op, *operands: Value) -> None:
    """A warp's part of a product is complete when it is issued."""
