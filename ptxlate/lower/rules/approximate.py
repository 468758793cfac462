"""The approximate functions. AMD's f32 instructions for them flush subnormals in every mode."""

from __future__ import annotations

import math

from ptxlate.analysis.floats import may_be_subnormal
from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import BF16
from ptxlate.lower.builder import Builder, Value, real
from ptxlate.lower.floating import floats, rounding
from ptxlate.lower.floating.floats import NORMAL, SUBNORMAL
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.op import Op

_NATIVE = {"rcp": "rcp", "sqrt": "sqrt", "rsqrt": "rsq", "ex2": "exp2", "lg2": "log"}
_SMALLEST_NORMAL = 2.0**-126
_BOOST = 2.0**24  # makes any subnormal normal
_TANH_IS_LINEAR = 2.0**-7  # below this, x is nearer to tanh(x) than the formula gets


def _native(op: Op, function: str, x: Value) -> Value:
    """LLVM would fold the instruction on a constant, but without flushing."""
    if x.const is not None or Floats.of(op).may_be_constant(op.operands[-1]):
        x = floats.fence(op.b, x)
    return op.b.intrinsic(f"amdgcn.{_NATIVE[function]}", x.type, x)


def _boost_if(b: Builder, condition: Value, x: Value, factor: float) -> Value:
    return b.binary("fmul", x, b.select(condition, real(x.type, factor), real(x.type, 1)))


def _is_tiny(b: Builder, x: Value) -> Value:
    return b.fcmp("olt", floats.magnitude(b, x), real("float", _SMALLEST_NORMAL))


def _quotient(b: Builder, x: Value, y: Value, ulps: float) -> Value:
    return b.emit("float", f"fdiv {x}, {y.ref}, !fpmath !{{float {ulps}}}")


@rule("rcp.approx.ftz.type", "d <- a", type="f32")
@rule("sqrt.approx.ftz.type", "d <- a", type="f32")
@rule("rsqrt.approx.ftz.type", "d <- a", type="f32")
@rule("ex2.approx.ftz.type", "d <- a", type="f32")
@rule("lg2.approx.ftz.type", "d <- a", type="f32")
def flushing(b: Builder, op: Op, x: Value) -> Value:
    return _native(op, op.form.rule.keyword, x)


@rule("rcp.approx.type", "d <- a", type="f32")
def reciprocal(b: Builder, op: Op, x: Value) -> Value:
    return _quotient(b, real("float", 1), x, 1.0)


@rule("sqrt.approx.type", "d <- a", type="f32")
@rule("rsqrt.approx.type", "d <- a", type="f32")
def root(b: Builder, op: Op, x: Value) -> Value:
    keyword, tiny = op.form.rule.keyword, _is_tiny(b, x)
    result = b.intrinsic(f"amdgcn.{_NATIVE[keyword]}", "float", _boost_if(b, tiny, x, _BOOST))
    return _boost_if(b, tiny, result, _BOOST ** (0.5 if keyword == "rsqrt" else -0.5))


@rule("ex2.approx.type", "d <- a", type="f32 f16 f16x2")
def exponential(b: Builder, op: Op, x: Value) -> Value:
    if op["type"] == "f32" and not Floats.of(op).shows_subnormal(op):
        return b.intrinsic("amdgcn.exp2", "float", x)
    return b.intrinsic("exp2", x.type, x)


@rule("ex2.approx.ftz.type", "d <- a", type=" ".join(BF16))
def bf16_exponential(b: Builder, op: Op, x: Value) -> Value:
    result = floats.each(b, lambda part: _native(op, "ex2", part), floats.widen_bf16(b, x))
    return rounding.to_bf16(b, result, "rn", op.kernel.floats.converts_bf16)


@rule("lg2.approx.type", "d <- a", type="f32")
def logarithm(b: Builder, op: Op, x: Value) -> Value:
    return b.intrinsic("log2", "float", x)


@rule("sin.approx{.ftz}.type", "d <- a", Trait.MODELESS, type="f32")
@rule("cos.approx{.ftz}.type", "d <- a", Trait.MODELESS, type="f32")
def trigonometric(b: Builder, op: Op, x: Value) -> Value:
    turns = b.binary("fmul", Floats.of(op).inputs(op, x)[0], real("float", 0.5 / math.pi))
    return b.intrinsic(f"amdgcn.{op.form.rule.keyword}", "float", turns)


def _tanh(b: Builder, x: Value) -> Value:
    """1 - 2 / (e^2x + 1)."""
    one = real("float", 1)
    power = b.intrinsic("amdgcn.exp2", "float", b.binary("fmul", x, real("float", 2 / math.log(2))))
    result = floats.fma(
        b, b.intrinsic("amdgcn.rcp", "float", b.binary("fadd", power, one)), real("float", -2), one
    )
    return b.select(b.fcmp("olt", floats.magnitude(b, x), real("float", _TANH_IS_LINEAR)), x, result)


@rule("tanh.approx.type", "d <- a", Trait.MODELESS, type="f32 f16 f16x2 bf16 bf16x2")
def tanh(b: Builder, op: Op, x: Value) -> Value:
    if op["type"] == "f32":
        return _tanh(b, x)
    if op["type"] in BF16:
        result = floats.each(b, lambda part: _tanh(b, part), floats.widen_bf16(b, x))
        return rounding.to_bf16(b, result, "rn", op.kernel.floats.converts_bf16)
    return floats.each(b, lambda part: b.cast("fptrunc", _tanh(b, b.cast("fpext", part, "float")), "half"), x)


@rule("div.approx{.ftz}.type", "d <- a, b", type="f32")
def divide_fast(b: Builder, op: Op, x: Value, y: Value) -> Value:
    """As on NVIDIA's GPUs, the reciprocal of a divisor past 2^126 is flushed to zero."""
    plan = Floats.of(op)
    if "ftz" in op:
        x = plan.inputs(op, x)[0]
    elif may_be_subnormal(op.operands[2]):
        tiny = _is_tiny(b, y)
        x, y = _boost_if(b, tiny, x, _BOOST), _boost_if(b, tiny, y, _BOOST)
    inverse = _quotient(b, real("float", 1), y, 1.0) if floats.is_ordinary(y) else _native(op, "rcp", y)
    return plan.output(op, b.binary("fmul", x, inverse))


@rule("div.full{.ftz}.type", "d <- a, b", type="f32")
def divide_full_range(b: Builder, op: Op, x: Value, y: Value) -> Value:
    plan = Floats.of(op)
    x, y = plan.inputs(op, x, y)
    return plan.output(op, _quotient(b, x, y, 2.5))


@rule("rcp.approx.ftz.type", "d <- a", type="f64")
@rule("rsqrt.approx.ftz.type", "d <- a", type="f64")
def upper_word(b: Builder, op: Op, x: Value) -> Value:
    """These read and write only the upper 32 bits."""

    def shortened(value: Value) -> Value:
        return floats.flush(b, b.bitcast(b.and_(b.as_integer(value), -1 << 32), "double"))

    return shortened(b.intrinsic(f"amdgcn.{_NATIVE[op.form.rule.keyword]}", "double", shortened(x)))


@rule("rsqrt.approx.type", "d <- a", type="f64")
def double_reciprocal_root(b: Builder, op: Op, x: Value) -> Value:
    """One third-order step takes the hardware's 23 bits to nearly all 53, which programs count on."""
    guess = b.intrinsic("amdgcn.rsq", "double", x)
    error = floats.fma(b, b.binary("fmul", floats.negate(b, x), guess), guess, real("double", 1))
    series = floats.fma(b, error, real("double", 0.375), real("double", 0.5))
    refined = floats.fma(b, b.binary("fmul", guess, error), series, guess)
    return b.select(floats.is_class(b, guess, NORMAL | SUBNORMAL), refined, guess)
