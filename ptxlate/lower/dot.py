"""The dot product of four bytes, for any mix of signs."""

from __future__ import annotations

from ptxlate.lower.builder import FALSE, Builder, Value, const
from ptxlate.lower.op import Op


def dot4(b: Builder, op: Op, x: Value, x_signed: bool, y: Value, y_signed: bool, z: Value) -> Value:
    if not x_signed and not y_signed:
        return b.intrinsic("amdgcn.udot4", "i32", x, y, z, FALSE)
    if op.has_feature("dot4_mixed"):
        return b.intrinsic(
            "amdgcn.sudot4", "i32", const("i1", x_signed), x, const("i1", y_signed), y, z, FALSE
        )
    if x_signed != y_signed:  # an unsigned byte u is the signed byte u - 128, less the signed byte -128
        signed, unsigned = (x, y) if x_signed else (y, x)
        x, y = signed, b.xor(unsigned, 0x80808080)
        z = b.sub(z, b.intrinsic("amdgcn.sdot4", "i32", signed, 0x80808080, 0, FALSE))
    return b.intrinsic("amdgcn.sdot4", "i32", x, y, z, FALSE)
