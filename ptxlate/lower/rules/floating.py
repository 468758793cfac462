"""Exactly rounded arithmetic on f64, f32, f16 and bf16, their pairs, and in mixed precision."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import TypeVar

from ptxlate.analysis.floats import may_be_product
from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import BF16
from ptxlate.lower.builder import Builder, Value, real, splat
from ptxlate.lower.floating import floats, rounding
from ptxlate.lower.floating.floats import FORMATS, INFINITE, NAN, NORMAL, ROUNDINGS, SUBNORMAL, ZERO
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.op import Op

_Lowering = TypeVar("_Lowering", bound=Callable[..., Value])
_F16 = "f16 f16x2"
_BF16 = " ".join(BF16)
_BF16_SIGNS = 0x80008000
_LEAST_NORMAL_F16 = 2.0**-14
_OUT_OF_BOUNDS = 0x7FF7  # the NaN with which tensor copies fill what lies outside a tensor
_CLASSES = {
    "finite": NORMAL | SUBNORMAL | ZERO,
    "infinite": INFINITE,
    "number": NORMAL | SUBNORMAL | ZERO | INFINITE,
    "notanumber": NAN,
    "normal": NORMAL | ZERO,
    "subnormal": SUBNORMAL,
}


_ARITHMETIC = Trait.MODAL | Trait.CHEAP
_SIGNS = Trait.EXACT | Trait.MODELESS
_TRAITS = {
    **dict.fromkeys(("add", "sub"), _ARITHMETIC | Trait.SUM),
    "mul": _ARITHMETIC | Trait.PRODUCT,
    **dict.fromkeys(("fma", "mad"), _ARITHMETIC),
    **dict.fromkeys(("div", "rcp", "sqrt"), Trait.NONE),
    "abs": _SIGNS | Trait.CHEAP,
    "neg": _SIGNS | Trait.CHEAP | Trait.PRODUCT,
    **dict.fromkeys(("min", "max"), Trait.EXACT | Trait.CHEAP),
}


def _rules(keywords: str, syntax: str, operands: str, **slots: str) -> Callable[[_Lowering], _Lowering]:
    """The same rule for several keywords."""

    def register(lower: _Lowering) -> _Lowering:
        for keyword in keywords.split():
            switches = Trait.SWITCHES_MODE if keyword == "fma" and _BF16 in slots["type"] else Trait.NONE
            rule(keyword + syntax, operands, _TRAITS[keyword] | switches, **{"rnd": ROUNDINGS} | slots)(lower)
        return lower

    return register


def _add_widened(b: Builder, op: Op, x: Value, y: Value) -> Value:
    """v_fma_mix_f32 widens f16 operands for nothing, and x * 1 + y is the same sum."""
    if x in Floats.of(op).halves or y in Floats.of(op).halves:
        return floats.fma(b, x, floats.fence(b, real("float", 1)), y)
    return b.binary("fadd", x, y, flags="" if "rnd" in op else "contract")


def _operation(b: Builder, op: Op) -> Callable[..., Value]:
    keyword = op.form.rule.keyword
    if keyword in ("fma", "mad"):
        return partial(floats.fma, b)
    if keyword == "add" and op["type"] == "f32" and not any(map(may_be_product, op.operands[1:])):
        return partial(_add_widened, b, op)
    # A rounding modifier forbids fusing. So does bf16, which is rounded after each step.
    may_fuse = "rnd" not in op and op["type"] not in BF16
    if keyword == "mul" and op["type"] in _F16.split():  # LLVM would fuse it through a conversion to f32 too
        may_fuse = may_fuse and Floats.of(op).is_only_summed(op)
    return partial(b.binary, f"f{keyword}", flags="contract" if may_fuse else "")


def _limit(b: Builder, op: Op, result: Value) -> Value:
    if "sat" in op:
        return floats.saturate(b, result)
    return floats.relu(b, result) if "relu" in op else result


@_rules("add sub mul", "{.rnd}{.ftz}{.sat}.type", "d <- a, b", type="f32")
@_rules("add sub mul", "{.rnd}{.ftz}.type", "d <- a, b", type="f32x2")
@_rules("add sub mul", "{.rnd}.type", "d <- a, b", type="f64")
@_rules("fma", ".rnd{.ftz}{.sat}.type", "d <- a, b, c", type="f32")
@_rules("mad", "{.rnd}{.ftz}{.sat}.type", "d <- a, b, c", type="f32")
@_rules("fma", ".rnd{.ftz}.type", "d <- a, b, c", type="f32x2")
@_rules("fma", ".rnd.type", "d <- a, b, c", type="f64")
@_rules("mad", "{.rnd}.type", "d <- a, b, c", type="f64")
def arithmetic(b: Builder, op: Op, *values: Value) -> Value:
    return _limit(b, op, Floats.of(op).compute(op, _operation(b, op), *values))


@_rules("add sub mul", "{.rnd}{.ftz}{.sat}.type", "d <- a, b", rnd="rn", type=_F16)
@_rules("fma", ".rnd{.ftz}{.sat}.type", "d <- a, b, c", rnd="rn", type=_F16)
@_rules("fma", ".rnd{.ftz}.relu.type", "d <- a, b, c", rnd="rn", type=_F16)
def f16_arithmetic(b: Builder, op: Op, *values: Value) -> Value:
    operation = _operation(b, op)
    if "ftz" not in op:
        return _limit(b, op, operation(*values))
    x, y, *addend = (floats.flush(b, value) for value in values)
    result = floats.flush(b, operation(x, y, *addend))
    if op.form.rule.keyword in ("mul", "fma"):
        # NVIDIA flushes what is subnormal when rounded to full precision, as twice the result is here.
        twice = operation(b.binary("fadd", x, x), y, *(b.binary("fadd", z, z) for z in addend))
        tiny = b.fcmp("olt", floats.magnitude(b, twice), real(x.type, 2 * _LEAST_NORMAL_F16))
        result = b.select(tiny, b.intrinsic("copysign", x.type, splat(x.type, 0), result), result)
    return _limit(b, op, result)


@_rules("add sub", "{.rnd}{.sat}.type.atype", "d <- a:atype, c", type="f32", atype="f16 bf16")
@_rules("fma", ".rnd{.sat}.type.atype", "d <- a:atype, b:atype, c", type="f32", atype="f16 bf16")
def mixed_precision(b: Builder, op: Op, *values: Value) -> Value:
    widen = floats.widen_bf16 if op["atype"] == "bf16" else lambda b, half: b.cast("fpext", half, "float")
    return arithmetic(b, op, *(widen(b, value) for value in values[:-1]), values[-1])


def _rounds_once(op: Op, values: tuple[Value, ...]) -> bool:
    """Whether rounding to f32 and then to bf16 does no harm, as with a lone sum or product."""
    if len(values) == 2:
        return True
    ones = FORMATS["bf16"].one * (0x10001 if op["type"] == "bf16x2" else 1)
    _, y, z = (None if value.const is None else value.const & ~_BF16_SIGNS for value in values)
    return y == ones or z == 0


@_rules("add sub mul", "{.rnd}.type", "d <- a, b", rnd="rn", type=_BF16)
@_rules("fma", ".rnd{.relu}.type", "d <- a, b, c", rnd="rn", type=_BF16)
def bf16_arithmetic(b: Builder, op: Op, *values: Value) -> Value:
    plan, operation = Floats.of(op), _operation(b, op)
    wide = [floats.widen_bf16(b, value) for value in values]
    if _rounds_once(op, values):
        result = plan.compute(op, operation, *wide)
    else:
        result = plan.compute_to_odd(b, operation, *wide)
    return rounding.to_bf16(b, _limit(b, op, result), "rn", plan.converts_bf16)


@_rules("fma", ".rnd.oob{.relu}.type", "d <- a, b, c", rnd="rn", type=f"{_F16} {_BF16}")
@_rules("fma", ".rnd.oob.sat.type", "d <- a, b, c", rnd="rn", type=_F16)
def fma_out_of_bounds(b: Builder, op: Op, x: Value, y: Value, z: Value) -> Value:
    halves = "<2 x i16>" if op.type.bits == 32 else "i16"
    result = (bf16_arithmetic if op["type"] in BF16 else f16_arithmetic)(b, op, x, y, z)
    outside = [b.icmp("eq", b.and_(b.bitcast(v, halves), 0x7FFF), _OUT_OF_BOUNDS) for v in (x, y)]
    return b.select(b.or_(*outside), 0, b.bitcast(result, halves))


@_rules("div", ".rnd{.ftz}.type", "d <- a, b", type="f32")
@_rules("div", ".rnd.type", "d <- a, b", type="f64")
@_rules("rcp", ".rnd{.ftz}.type", "d <- a", type="f32")
@_rules("rcp", ".rnd.type", "d <- a", type="f64")
def divide(b: Builder, op: Op, *values: Value) -> Value:
    plan = Floats.of(op)
    x, y = (real(op.type.ir, 1), *plan.inputs(op, *values))[-2:]
    return plan.output(op, rounding.divide(b, x, y, op["rnd"]))


@_rules("sqrt", ".rnd{.ftz}.type", "d <- a", type="f32")
@_rules("sqrt", ".rnd.type", "d <- a", type="f64")
def square_root(b: Builder, op: Op, x: Value) -> Value:
    return rounding.square_root(b, Floats.of(op).inputs(op, x)[0], op["rnd"])


@_rules("abs neg", "{.ftz}.type", "d <- a", type=f"f32 {_F16}")
@_rules("abs neg", ".type", "d <- a", type="f64")
def change_sign(b: Builder, op: Op, x: Value) -> Value:
    change = floats.negate if op.form.rule.keyword == "neg" else floats.magnitude
    return Floats.of(op).output(op, change(b, x))


@_rules("abs neg", ".type", "d <- a", type=_BF16)
def change_bf16_sign(b: Builder, op: Op, x: Value) -> Value:
    return b.xor(x, _BF16_SIGNS) if op.form.rule.keyword == "neg" else b.and_(x, ~_BF16_SIGNS)


@rule("copysign.type", "d <- a, b", _SIGNS, type="f32 f64")
def copysign(b: Builder, op: Op, sign: Value, size: Value) -> Value:
    return b.intrinsic("copysign", size.type, size, sign)


@rule("testp.property.type", "p:pred <- a", _SIGNS, property=" ".join(_CLASSES), type="f32 f64")
def testp(b: Builder, op: Op, x: Value) -> Value:
    return floats.is_class(b, x, _CLASSES[op["property"]])


@_rules("min max", "{.ftz}{.NaN}.type", "d <- a, b, c?", type="f32")
@_rules("min max", "{.ftz}{.NaN}.abs.type", "d <- a, b, c", type="f32")
@_rules("min max", "{.ftz}{.NaN}.type", "d <- a, b", type=_F16)
@_rules("min max", "{.ftz}{.NaN}.xorsign.abs.type", "d <- a, b", type=f"f32 {_F16}")
@_rules("min max", "{.NaN}.type", "d <- a, b", type=_BF16)
@_rules("min max", "{.NaN}.xorsign.abs.type", "d <- a, b", type=_BF16)
@_rules("min max", ".type", "d <- a, b", type="f64")
def extreme(b: Builder, op: Op, *sources: Value | None) -> Value:
    """LLVM's minnum and maxnum would not do: they leave signalling NaNs and the sign of zero open."""
    plan, type = Floats.of(op), op.type
    values = plan.inputs(op, *(floats.operand(b, value, type) for value in sources if value))
    name = op.form.rule.keyword + ("imum" if "NaN" in op else "imumnum")
    if "abs" not in op and all(value in plan.halves for value in values):  # as f16 is compared before sm_80
        half = reduce(lambda x, y: b.intrinsic(name, "half", x, y), map(plan.halves.__getitem__, values))
        return plan.widen(b, half, type.ir)
    sizes = [floats.magnitude(b, value) for value in values] if "abs" in op else values
    result = reduce(lambda x, y: b.intrinsic(name, x.type, x, y), sizes)
    if "xorsign" in op:
        sign = b.bitcast(b.xor(*(floats.bits(b, value) for value in values)), result.type)
        result = b.intrinsic("copysign", result.type, result, sign)
    if type.name in BF16:
        return floats.truncate_bf16(b, result)
    return plan.output(op, result) if plan.flushes else result
