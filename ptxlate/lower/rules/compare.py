"""Comparison and selection, of integers, floats and halves."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import Builder, Value, const, splat
from ptxlate.lower.floating import floats
from ptxlate.lower.floating.floats import FORMATS
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.op import Op

_ORDER = ("lt", "le", "gt", "ge")
_EQUALITY = {"eq": "eq", "ne": "ne"}
_UNSIGNED = {word: f"u{word}" for word in _ORDER} | {"lo": "ult", "ls": "ule", "hi": "ugt", "hs": "uge"}
_FLOAT = {word: f"o{word}" for word in (*_EQUALITY, *_ORDER)}
_FLOAT |= {f"{word}u": f"u{word}" for word in _FLOAT} | {"num": "ord", "nan": "uno"}
# By the first letter of the type: LLVM's name for each of PTX's relations.
_RELATIONS = {"b": _EQUALITY, "s": _EQUALITY | {w: f"s{w}" for w in _ORDER}, "u": _EQUALITY | _UNSIGNED}

_WORDS = "u32 s32 f32"
_SCALARS = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64"
# The compared types, their relations, whether they take .ftz, and the types that `set` can give.
_COMPARISONS = (
    ("b16 b32 b64", _RELATIONS["b"], "", f"{_WORDS} f16 bf16"),
    ("s16 s32 s64", _RELATIONS["s"], "", f"{_WORDS} f16 bf16"),
    ("u16 u32 u64", _RELATIONS["u"], "", f"{_WORDS} f16 bf16"),
    ("f32", _FLOAT, "{.ftz}", f"{_WORDS} f16 bf16"),
    ("f64", _FLOAT, "", f"{_WORDS} f16 bf16"),
    ("f16", _FLOAT, "{.ftz}", "u16 s16 u32 s32 f16 bf16"),
    ("bf16", _FLOAT, "", "u16 s16 u32 s32 bf16"),
    ("f16x2", _FLOAT, "{.ftz}", "u32 s32 f16x2"),
    ("bf16x2", _FLOAT, "", "u32 s32 bf16x2"),
)


_SELECTS = Trait.SELECTS | Trait.EXACT


def _comparison(keyword: str, result: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a lowering for every row of `_COMPARISONS`, with and without a Boolean operator."""

    def register(lower: Callable[..., Any]) -> Callable[..., Any]:
        dtype = ".dtype" if keyword == "set" else ""
        for types, relations, ftz, dtypes in _COMPARISONS:
            slots = {"cmp": " ".join(relations), "bool": "and or xor", "dtype": dtypes, "type": types}
            traits = Trait.NONE if keyword == "set" else Trait.CHEAP | Trait.EXACT
            plain = (
                Trait.ALGEBRAIC if keyword == "setp" and types[:2] != "bf" and types[0] != "f" else Trait.NONE
            )
            rule(f"{keyword}.cmp{ftz}{dtype}.type", f"{result} <- a, b", traits | plain, **slots)(lower)
            rule(f"{keyword}.cmp.bool{ftz}{dtype}.type", f"{result} <- a, b, c:pred", traits, **slots)(lower)
        return lower

    return register


def _compare(b: Builder, op: Op, x: Value, y: Value) -> list[Value]:
    """One truth value, or two for packed halves."""
    type = op.type
    if type.kind not in ("float", "format"):
        return [b.icmp(_RELATIONS[type.name[0]][op["cmp"]], x, y)]
    x, y = Floats.of(op).inputs(op, floats.operand(b, x, type), floats.operand(b, y, type))
    return [b.fcmp(_FLOAT[op["cmp"]], *pair) for pair in zip(b.unpack(x), b.unpack(y), strict=True)]


def _combine(b: Builder, op: Op, truths: list[Value], other: Value | None) -> list[Value]:
    return truths if other is None else [b.binary(op["bool"], truth, other) for truth in truths]


@_comparison("setp", "p:pred|q:pred")
def setp(b: Builder, op: Op, x: Value, y: Value, other: Value | None = None) -> list[Value]:
    truths = _compare(b, op, x, y)
    if len(truths) == 1 and op.wants_second:
        truths.append(b.not_(truths[0]))
    return _combine(b, op, truths, other)


def _equal_pairs(b: Builder, op: Op, x: Value, y: Value) -> Value | None:
    """For `set.eq.f16x2` with normal constants, 1 or 0 in each half, by packed arithmetic on the bits."""
    if (op["cmp"], op["type"], op["bool"]) != ("eq", "f16x2", "") or y.const is None:
        return None
    exponent = FORMATS["f16"].infinity
    if any(y.const >> shift & exponent in (0, exponent) for shift in (0, 16)):
        return None
    difference = b.xor(*(b.bitcast(value, "<2 x i16>") for value in (x, y)))
    ones = floats.fence(b, splat("<2 x i16>", 1))  # or LLVM makes two comparisons of it again
    return b.intrinsic("usub.sat", "<2 x i16>", ones, difference)


@_comparison("set", "d:dtype")
def set_value(b: Builder, op: Op, x: Value, y: Value, other: Value | None = None) -> Value:
    format = FORMATS.get(op["dtype"].removesuffix("x2"))
    if equal := _equal_pairs(b, op, x, y):
        return b.as_integer(b.mul(equal, format.one if format else -1))
    truths = _combine(b, op, _compare(b, op, x, y), other)
    true = const(f"i{TYPES[op['dtype']].bits // len(truths)}", format.one if format else -1)
    return b.as_integer(b.pack([b.select(truth, true, 0) for truth in truths]))


@rule("selp.type", "d <- a~, b~, c:pred", _SELECTS | Trait.CHEAP | Trait.MODELESS, type=_SCALARS)
def selp(b: Builder, op: Op, x: Value, y: Value, condition: Value) -> Value:
    return op.choose(condition, x, y, op.type)


@rule("slct.dtype.type", "d:dtype <- a:dtype~, b:dtype~, c", _SELECTS, dtype=_SCALARS, type="s32")
@rule("slct{.ftz}.dtype.type", "d:dtype <- a:dtype~, b:dtype~, c", _SELECTS, dtype=_SCALARS, type="f32")
def slct(b: Builder, op: Op, x: Value, y: Value, number: Value) -> Value:
    if op.type.signed:
        condition = b.icmp("sge", number, 0)
    else:
        condition = b.fcmp("oge", Floats.of(op).inputs(op, number)[0], const("float", 0))
    return op.choose(condition, x, y, TYPES[op["dtype"]])
