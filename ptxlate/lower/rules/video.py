"""Scalar video instructions. Their intermediate results have up to 34 bits, so they are computed in 64."""

from __future__ import annotations

import re

from ptxlate.ir import model
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import rule
from ptxlate.isa.types import U32
from ptxlate.lower.builder import FALSE, Builder, Value
from ptxlate.lower.floating.rounding import clamp_integer
from ptxlate.lower.op import Op

TYPE_SLOTS = {"dtype": "u32 s32", "atype": "u32 s32", "btype": "u32 s32"}
RELATIONS = "eq ne lt le gt ge"
_SECOND = "add min max"
_PART = "b[0-3]|h[01]"
_OPERANDS = "d:raw <- a:raw, b:raw, c:u32?"


def selected(op: Op, operand: Operand, pattern: str, wanted: str) -> tuple[Operand, str]:
    """An operand's register, and its selector, which is empty or matches `pattern`."""
    if not isinstance(operand, model.Selected):
        return operand, ""
    if not re.fullmatch(pattern, operand.selector):
        raise op.error(f"{op.opcode} needs {wanted} here, not .{operand.selector}", operand)
    return operand.register, operand.selector


def primary(b: Builder, operation: str, x: Value, y: Value) -> Value:
    """An operation, or a comparison that gives 0 or 1, on signed integers too wide to overflow."""
    match operation:
        case "add" | "sub":
            return b.binary(operation, x, y)
        case "absdiff":
            return b.intrinsic("abs", x.type, b.sub(x, y), FALSE)
        case "min" | "max":
            return b.extreme(f"s{operation}", x, y)
        case "avrg":  # rounds away from zero
            total = b.add(x, y)
            return b.ashr(b.select(b.icmp("slt", total, 0), total, b.add(total, 1)), 1)
    return b.cast("zext", b.icmp(operation if operation in ("eq", "ne") else f"s{operation}", x, y), x.type)


def _field(op: Op, operand: Operand) -> tuple[Operand, int, int]:
    """An operand's register, and the offset and width of the part it selects."""
    register, selector = selected(op, operand, _PART, "one of .b0 to .b3, .h0 and .h1")
    width = {"b": 8, "h": 16, "": 32}[selector[:1]]
    return register, width * int(selector[1:] or 0), width


def _read(b: Builder, op: Op, operand: Operand, type: str) -> Value:
    register, offset, width = _field(op, operand)
    return b.resize(b.resize(b.lshr(op.read(register, U32), offset), width), 64, type == "s32")


def _finish(b: Builder, op: Op, result: Value, third: Value | None) -> None:
    """Saturate, apply the second operation or merge, and write the destination."""
    register, offset, width = _field(op, op.operands[0])
    signed, merges = op["dtype"] == "s32", width < 32
    if merges + ("second" in op) != (third is not None):
        cause = "takes a fourth operand with either a second operation or a selector on its destination"
        raise op.error(f"{op.form.rule.keyword} {cause}")
    if "sat" in op:
        result = clamp_integer(b, result, True, width, signed)
    if third is not None and not merges:
        result = primary(b, op["second"], result, b.resize(third, 64, signed))
    word = b.resize(result, 32)
    if third is not None and merges:
        mask = (1 << width) - 1 << offset
        word = b.or_(b.and_(b.shl(word, offset), mask), b.and_(third, ~mask))
    op.write(register, U32, word)


@rule("vadd.dtype.atype.btype{.sat}{.second}", _OPERANDS, second=_SECOND, **TYPE_SLOTS)
@rule("vsub.dtype.atype.btype{.sat}{.second}", _OPERANDS, second=_SECOND, **TYPE_SLOTS)
@rule("vabsdiff.dtype.atype.btype{.sat}{.second}", _OPERANDS, second=_SECOND, **TYPE_SLOTS)
@rule("vmin.dtype.atype.btype{.sat}{.second}", _OPERANDS, second=_SECOND, **TYPE_SLOTS)
@rule("vmax.dtype.atype.btype{.sat}{.second}", _OPERANDS, second=_SECOND, **TYPE_SLOTS)
@rule("vset.atype.btype.cmp{.second}", _OPERANDS, cmp=RELATIONS, second=_SECOND, **TYPE_SLOTS)
def arithmetic(b: Builder, op: Op, first: Operand, second: Operand, third: Value | None) -> None:
    x, y = _read(b, op, first, op["atype"]), _read(b, op, second, op["btype"])
    _finish(b, op, primary(b, op["cmp"] or op.form.rule.keyword[1:], x, y), third)


@rule("vshl.dtype.atype.u32{.sat}.mode{.second}", _OPERANDS, mode="clamp wrap", second=_SECOND, **TYPE_SLOTS)
@rule("vshr.dtype.atype.u32{.sat}.mode{.second}", _OPERANDS, mode="clamp wrap", second=_SECOND, **TYPE_SLOTS)
def shift(b: Builder, op: Op, first: Operand, second: Operand, third: Value | None) -> None:
    x, count = _read(b, op, first, op["atype"]), _read(b, op, second, "u32")
    count = b.extreme("umin", count, 32) if op["mode"] == "clamp" else b.and_(count, 31)
    left = op.form.rule.keyword == "vshl"
    _finish(b, op, b.resize(b.resize(b.shl(x, count), 34), 64, True) if left else b.ashr(x, count), third)


def _without_minus(operand: Operand) -> tuple[Operand, bool]:
    return (operand.operand, True) if isinstance(operand, model.Minus) else (operand, False)


@rule(
    "vmad.dtype.atype.btype{.po}{.sat}{.scale}",
    "d:u32 <- a:raw, b:raw, c:raw",
    scale="shr7 shr15",
    **TYPE_SLOTS,
)
def vmad(b: Builder, op: Op, *operands: Operand) -> Value:
    (first, minus_a), (second, minus_b), (third, minus_c) = map(_without_minus, operands)
    minus_product = minus_a != minus_b
    if ("po" in op and (minus_a or minus_b or minus_c)) or (minus_product and minus_c):
        raise op.error("vmad can negate the product or the addend, or take .po, but only one of these")
    signed = "s32" in (op["atype"], op["btype"]) or minus_product or minus_c
    product = b.mul(_read(b, op, first, op["atype"]), _read(b, op, second, op["btype"]))
    addend = op.read(third, U32)
    addend = b.resize(b.not_(addend) if minus_c else addend, 64, signed)
    total = b.sub(addend, product) if minus_product else b.add(product, addend)
    total = b.add(total, int("po" in op or minus_c))
    total = b.binary("ashr" if signed else "lshr", total, int(op["scale"][3:] or 0))
    return b.resize(clamp_integer(b, total, signed, 32, signed) if "sat" in op else total, 32)
