"""Conversions between integers and the float formats of 16 bits and more."""

from __future__ import annotations

from ptxlate.analysis.floats import is_opaque
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, refuse, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import SHARED, Builder, Value
from ptxlate.lower.floating import floats, rounding
from ptxlate.lower.floating.floats import FORMATS, ROUNDINGS
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.op import Op

_INTEGERS = "u8 u16 u32 u64 s8 s16 s32 s64"
_TO_WHOLE = {"rni": "roundeven", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_WHOLE = " ".join(_TO_WHOLE)
_UNARY = "d:dtype+ <- a+"
_TF32_DROPPED = 13

refuse("cvt.rs", "stochastic rounding is not translated")
refuse("cvt.s2f6x2", "this fixed-point format is not translated")


@rule("cvt.dtype.type", "d:dtype+ <- a+~", Trait.ALGEBRAIC, dtype=_INTEGERS, type=_INTEGERS)
@rule("cvt.sat.dtype.type", "d:dtype+ <- a+~", dtype=_INTEGERS, type=_INTEGERS)
def between_integers(b: Builder, op: Op, x: Value) -> Value:
    target, source = TYPES[op["dtype"]], op.type
    if x.type == SHARED and target.bits >= 32 and "sat" not in op:
        return x
    x = b.bitcast(x, source.ir)
    if "sat" in op:
        x = rounding.clamp_integer(b, x, source.signed, target.bits, target.signed)
    return b.resize(x, target.bits, source.signed)


def _source(b: Builder, op: Op, x: Value) -> Value:
    """A float source as an LLVM float. `.ftz` is for f32 alone."""
    if op["type"] == "f32":
        return Floats.of(op).inputs(op, x)[0]
    return floats.operand(b, x, op.type)


@rule("cvt.rnd{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype=_INTEGERS, type="f32")
@rule("cvt.rnd{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype=_INTEGERS, type="f16 bf16 f64")
def to_integer(b: Builder, op: Op, x: Value) -> Value:
    target = TYPES[op["dtype"]]
    # Only rounding up or down can tell a subnormal from zero.
    x = _source(b, op, x) if op["rnd"] in ("rmi", "rpi") else floats.operand(b, x, op.type)
    if x.type == "half":
        x = b.cast("fpext", x, "float")
    whole = x if op["rnd"] == "rzi" else b.intrinsic(_TO_WHOLE[op["rnd"]], x.type, x)
    opcode = "fptosi" if target.signed else "fptoui"
    if target.bits == 64:
        number = b.intrinsic(f"{opcode}.sat", "i64", whole)
    else:  # the hardware saturates and turns NaN into 0, where LLVM would see poison
        number = b.cast(opcode, floats.fence(b, whole), "i32")
        number = rounding.clamp_integer(b, number, target.signed, target.bits, target.signed)
        number = b.resize(number, target.bits)
    if x.type == "double" or target.bits == 64:
        return b.select(b.fcmp("uno", x, x), 1 << target.bits - 1, number)
    return number


def _to_bf16(op: Op, x: Value) -> Value:
    return rounding.to_bf16(op.b, x, op["rnd"] or "rn", op.kernel.floats.converts_bf16)


def _saturated(b: Builder, op: Op, x: Value) -> Value:
    return floats.saturate(b, x) if "sat" in op else x


@rule("cvt.rnd{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f32", type=_INTEGERS)
@rule("cvt.rnd{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f16 f64", type=_INTEGERS)
@rule("cvt.rnd.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="bf16", type=_INTEGERS)
def from_integer(b: Builder, op: Op, x: Value) -> Value:
    signed, target = op.type.signed, TYPES[op["dtype"]]
    if target.name == "bf16":
        return _to_bf16(op, rounding.from_integer(b, x, signed, "float", "odd"))
    if target.name == "f16":  # f32 is exact for all that does not overflow f16
        result = rounding.narrow(b, rounding.from_integer(b, x, signed, "float", "rn"), "half", op["rnd"])
    else:
        result = rounding.from_integer(b, x, signed, target.ir, op["rnd"])
    return _saturated(b, op, result)


@rule("cvt{.rnd}{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype="f32", type="f32")
@rule("cvt{.rnd}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype="f16", type="f16")
@rule("cvt{.rnd}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype="f64", type="f64")
@rule("cvt{.rnd}.dtype.type", _UNARY, Trait.CONVERTS, rnd=_WHOLE, dtype="bf16", type="bf16")
def same_float(b: Builder, op: Op, x: Value) -> Value:
    if "rnd" not in op:
        return _saturated(b, op, Floats.of(op).output(op, x))
    x = _source(b, op, x)
    whole = _saturated(b, op, b.intrinsic(_TO_WHOLE[op["rnd"]], x.type, x))
    return floats.truncate_bf16(b, whole) if op["type"] == "bf16" else whole


@rule("cvt{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, dtype="f32", type="f16")
@rule("cvt{.sat}.dtype.type", _UNARY, Trait.CONVERTS, dtype="f64", type="f16")
@rule("cvt{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, dtype="f64", type="f32")
@rule("cvt{.rnd}{.ftz}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f32", type="bf16")
@rule("cvt{.rnd}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f64", type="bf16")
def widen(b: Builder, op: Op, x: Value) -> Value:
    x, type = _source(b, op, x), TYPES[op["dtype"]].ir
    plan = Floats.of(op)
    return plan.output(op, x) if x.type == type else _saturated(b, op, plan.widen(b, x, type))


def _to_f16(op: Op, x: Value, operand: Operand) -> Value:
    b, direction = op.b, op["rnd"] or "rn"
    if x in Floats.of(op).halves:
        return Floats.of(op).halves[x]
    if x.type == "float" and direction == "rz":
        return b.extract(b.intrinsic("amdgcn.cvt.pkrtz", "<2 x half>", x, x), 0)
    # LLVM would merge a product and its conversion into one instruction, which rounds once and loses -0.
    if x.type == "float" and x.const is None and not is_opaque(operand):
        x = floats.fence(b, x)
    return rounding.narrow(b, x, "half", direction)


@rule("cvt.rnd{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f16", type="f32")
@rule("cvt.rnd{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f16", type="f64")
@rule("cvt{.rnd}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f16", type="bf16")
def to_f16(b: Builder, op: Op, x: Value) -> Value:
    x = _source(b, op, x) if op["rnd"] in ("rm", "rp") else floats.operand(b, x, op.type)
    return _saturated(b, op, _to_f16(op, x, op.operands[1]))


@rule("cvt.rnd{.ftz}{.sat}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="f32", type="f64")
def to_f32(b: Builder, op: Op, x: Value) -> Value:
    return _saturated(b, op, Floats.of(op).output(op, rounding.narrow(b, x, "float", op["rnd"])))


@rule("cvt.rnd{.ftz}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="bf16", type="f32")
@rule("cvt.rnd.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="bf16", type="f64")
@rule("cvt{.rnd}.dtype.type", _UNARY, Trait.CONVERTS, rnd=ROUNDINGS, dtype="bf16", type="f16")
def to_bf16(b: Builder, op: Op, x: Value) -> Value:
    if x.type == "double":
        x = rounding.narrow(b, x, "float", "odd")
    elif x.type == "half":
        x = b.cast("fpext", x, "float")
    return _to_bf16(op, floats.flush(b, x) if "ftz" in op else x)


def _finite(b: Builder, word: Value, infinity: int, step: int = 1) -> Value:
    """`.satfinite`, on a result's bits."""
    size = b.and_(word, infinity | infinity - 1)
    return b.select(b.icmp("eq", size, infinity), b.sub(word, step), word)


@rule(
    "cvt.rnd{.relu}{.satfinite}.dtype.type", _UNARY, Trait.CONVERTS, rnd="rn rz", dtype="f16 bf16", type="f32"
)
@rule(
    "cvt.rnd{.relu}{.satfinite}.dtype.type",
    "d:dtype+ <- a+, b+",
    Trait.CONVERTS,
    rnd="rn rz",
    dtype="f16x2 bf16x2",
    type="f32",
)
def to_halves(b: Builder, op: Op, *values: Value) -> Value:
    """The first source goes to the upper half."""
    name = op["dtype"].removesuffix("x2")
    parts = [floats.relu(b, value) if "relu" in op else value for value in reversed(values)]
    if name == "bf16":
        result = _to_bf16(op, b.pack(parts))
    elif op["rnd"] == "rz" and len(parts) == 2:
        result = b.intrinsic("amdgcn.cvt.pkrtz", "<2 x half>", *parts)
    else:
        result = b.pack([_to_f16(op, *pair) for pair in zip(parts, op.operands[:0:-1], strict=True)])
    if "satfinite" not in op:
        return result
    return _finite(b, b.bitcast(result, "<2 x i16>" if len(parts) == 2 else "i16"), FORMATS[name].infinity)


@rule("cvt.rnd{.satfinite}.dtype.type", "d:dtype <- a+", Trait.CONVERTS, rnd="rna", dtype="tf32", type="f32")
@rule(
    "cvt.rnd{.satfinite}{.relu}.dtype.type",
    "d:dtype <- a+",
    Trait.CONVERTS,
    rnd="rn rz",
    dtype="tf32",
    type="f32",
)
def to_tf32(b: Builder, op: Op, x: Value) -> Value:
    step = 1 << _TF32_DROPPED
    word = rounding.shorten(b, floats.relu(b, x) if "relu" in op else x, _TF32_DROPPED, op["rnd"])
    word = b.and_(word, -step)
    return _finite(b, word, FORMATS["f32"].infinity, step) if "satfinite" in op else word


@rule("cvt.pack.sat.dtype.type", "d:u32 <- a, b", dtype="u16 s16", type="s32")
def pack_halves(b: Builder, op: Op, high: Value, low: Value) -> Value:
    if op["dtype"] == "s16":
        return b.intrinsic("amdgcn.cvt.pk.i16", "<2 x i16>", low, high)
    return b.intrinsic("amdgcn.cvt.pk.u16", "<2 x i16>", *(b.extreme("smax", v, 0) for v in (low, high)))


@rule("cvt.pack.sat.dtype.type.b32", "d:u32 <- a, b, c:b32", dtype="u2 s2 u4 s4 u8 s8", type="s32")
def pack_small(b: Builder, op: Op, high: Value, low: Value, rest: Value) -> Value:
    signed, bits = op["dtype"][0] == "s", int(op["dtype"][1:])
    for value in (high, low):
        field = b.and_(rounding.clamp_integer(b, value, True, bits, signed), (1 << bits) - 1)
        rest = b.or_(b.shl(rest, bits), field)
    return rest
