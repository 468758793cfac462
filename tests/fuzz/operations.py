"""PTX operations, each with its text and its meaning in NumPy, written from the PTX manual.

A value is an array with a lane for each thread. Where PTX leaves a lane's result open, as for the bits of a
NaN or a quotient by zero, `undefined` says so.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np

DTYPES = {"b16": "u2", "b32": "u4", "b64": "u8", "f16": "f2", "f32": "f4", "f64": "f8", "pred": "?"}
WIDTHS = {type: 8 * np.dtype(dtype).itemsize for type, dtype in DTYPES.items()}
INTEGERS, FLOATS = ("b16", "b32", "b64"), ("f16", "f32", "f64")
_ORDERS = {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_ORDERS = {name: getattr(np, ufunc) for name, ufunc in (_ORDERS | {"ge": "greater_equal"}).items()}
_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}


@dataclass(frozen=True, eq=False)
class Operation:
    text: str  # with $0 for the result, and $1 on for the operands
    family: str
    result: str
    operands: tuple[str, ...]  # types, or "count" for a b32 that is best small, or "selector" for prmt's
    compute: Callable
    undefined: Callable | None = None

    def ptx(self, *registers):
        text = self.text
        for number, register in enumerate(registers):
            text = text.replace(f"${number}", register)
        return text

    def __call__(self, *values):
        with np.errstate(all="ignore"):
            return np.asarray(self.compute(*values)).astype(DTYPES[self.result])


OPERATIONS: list[Operation] = []


def register_type(operand):
    return operand if operand in DTYPES else "b32"


def _add(family, text, signature, compute, undefined=None):
    result, *operands = signature.split()
    if "$" not in text:
        text += f" {', '.join(f'${number}' for number in range(len(operands) + 1))};"
    OPERATIONS.append(Operation(text, family, result, tuple(operands), compute, undefined))


def _as(sign, x):
    return x.view(f"{'i' if sign == 's' else 'u'}{x.itemsize}")


def _exact(sign, x):
    """As integers in which no product overflows."""
    return _as(sign, x).astype(object if x.itemsize == 8 else "i8" if sign == "s" else "u8")


def _wrapped(x):
    return x & (1 << 64) - 1 if x.dtype == object else x


def _field(sign, x, start, bits):
    top = x.astype("u8") << np.uint64(64 - start - bits)
    return _as(sign, top) >> 64 - bits


def _divide(sign, x, y):
    x, y = _as(sign, x), _as(sign, np.where(_bad_division(sign, x, y), 1, y).astype(y.dtype))
    return (x - np.fmod(x, y)) // y, np.fmod(x, y)


def _bad_division(sign, x, y):
    return (y == 0) | (sign == "s") & (_as("s", y) == -1) & (_as("s", x) == np.iinfo(_as("s", x).dtype).min)


def _shift_right(sign, x, count):
    bits = 8 * x.itemsize
    shifted = _as(sign, x) >> np.minimum(count, bits - 1).astype(_as(sign, x).dtype)
    return shifted if sign == "s" else np.where(count < bits, shifted, 0)


def _leading_zeros(x):
    for step in (1, 2, 4, 8, 16, 32):
        x = x | x >> step
    return np.bitwise_count(~x)


def _pair(low, high):
    return high.astype("u8") << np.uint64(8 * low.itemsize) | low


def _permute(x, y, selector):
    result = 0
    for place in range(4):
        choice = (selector >> 4 * place).astype("u8")
        byte = _pair(x, y) >> 8 * (choice & 7) & 255
        result |= np.where(choice & 8, 255 * (byte >> 7), byte) << 8 * place
    return result


def _integer_operations(type):
    w = WIDTHS[type]
    one, two = f"{type} {type}", f"{type} {type} {type}"
    _add("sum", f"add.u{w}", two, np.add)
    _add("sum", f"sub.u{w}", two, np.subtract)
    _add("product", f"mul.lo.u{w}", two, np.multiply)
    _add("product", f"mad.lo.u{w}", f"{two} {type}", lambda x, y, z: x * y + z)
    _add("unary", f"neg.s{w}", one, np.negative)
    _add("unary", f"abs.s{w}", one, lambda x: np.abs(_as("s", x)))
    _add("unary", f"not.b{w}", one, np.invert)
    _add("and", f"and.b{w}", two, np.bitwise_and)
    _add("or", f"or.b{w}", two, np.bitwise_or)
    _add("xor", f"xor.b{w}", two, np.bitwise_xor)
    _add("shift", f"shl.b{w}", f"{one} count", lambda x, n: np.where(n < w, x << (n % w).astype(x.dtype), 0))
    if w > 16:
        _add("count", f"popc.b{w}", f"b32 {type}", np.bitwise_count)
        _add("count", f"clz.b{w}", f"b32 {type}", _leading_zeros)
        _add("count", f"brev.b{w}", one, lambda x: sum((x >> i & 1) << w - 1 - i for i in range(w)))
        block = "{.reg .bW t; OP.cc.uW t, $1, $2; OPc.uW $0, $3, $4;}".replace("W", str(w))
        five = f"{two} {one}"
        _add("carry", block.replace("OP", "add"), five, lambda x, y, z, v: z + v + (x + y < x))
        _add("carry", block.replace("OP", "sub"), five, lambda x, y, z, v: z - v - (x < y))
    for sign in "us":
        _signed_operations(type, sign, w)


def _signed_operations(type, sign, w):
    name, one, two = f"{sign}{w}", f"{type} {type}", f"{type} {type} {type}"

    def times(x, y):
        return _exact(sign, x) * _exact(sign, y)

    def bad(x, y):
        return _bad_division(sign, x, y)

    _add("extreme", f"min.{name}", two, lambda x, y: np.minimum(_as(sign, x), _as(sign, y)))
    _add("extreme", f"max.{name}", two, lambda x, y: np.maximum(_as(sign, x), _as(sign, y)))
    _add("shift", f"shr.{name}", f"{one} count", lambda x, n: _shift_right(sign, x, n))
    _add("wide", f"mul.hi.{name}", two, lambda x, y: _wrapped(times(x, y) >> w))
    if w < 64:
        _add("wide", f"mul.wide.{name}", f"b{2 * w} {one}", times)
        _add("divide", f"div.{name}", two, lambda x, y: _divide(sign, x, y)[0], bad)
    _add("divide", f"rem.{name}", two, lambda x, y: _divide(sign, x, y)[1], bad)
    for order, holds in _ORDERS.items():
        _add(
            "compare",
            f"setp.{order}.{name}",
            f"pred {one}",
            lambda x, y, f=holds: f(_as(sign, x), _as(sign, y)),
        )
    for source, bits in product(INTEGERS, (8, 16, 32, 64)):
        if bits != w and (bits == WIDTHS[source] or bits < min(w, WIDTHS[source])):
            text = f"cvt.{name}.{sign}{bits}"
            _add("resize", text, f"{type} {source}", lambda x, bits=bits: _field(sign, x, 0, bits))
    for real in FLOATS:
        _conversions(type, sign, real)


def _conversions(type, sign, real):
    name, limits = f"{sign}{WIDTHS[type]}", np.iinfo(_as(sign, np.zeros(1, DTYPES[type])).dtype)
    if type != "b64" or real == "f64":  # NumPy may round the others twice
        _add("to float", f"cvt.rn.{real}.{name}", f"{real} {type}", lambda x: _as(sign, x).astype("f8"))

    def to_integer(x, whole):
        x = whole(x.astype("f8"))
        inside = np.where((x > limits.min) & (x < limits.max), x, 0).astype(limits.dtype)
        inside[x <= limits.min], inside[x >= limits.max] = limits.min, limits.max
        inside = _as("u", inside)
        inside[np.isnan(x)] = 1 << limits.bits - 1 if "64" in real + type else 0
        return inside

    for mode, whole in _WHOLE.items():
        _add("to integer", f"cvt.{mode}.{name}.{real}", f"{type} {real}", lambda x, f=whole: to_integer(x, f))


def _word_operations(sign):
    def at(x, start, bits):
        return _field(sign, x, start, bits)

    fields = [
        (0, 8),
        (8, 8),
        (16, 8),
        (24, 8),
        (0, 16),
        (16, 16),
        (8, 16),
        (0, 24),
        (0, 24),
        (8, 24),
        (4, 4),
        (3, 23),
    ]
    for start, bits in fields:
        text = f"bfe.{sign}32 $0, $1, {start}, {bits};"
        _add("field", text, "b32 b32", lambda x, field=(start, bits): at(x, *field))
    _add("wide", f"mul24.lo.{sign}32", "b32 b32 b32", lambda x, y: at(x, 0, 24) * at(y, 0, 24))
    _add("wide", f"mul24.hi.{sign}32", "b32 b32 b32", lambda x, y: at(x, 0, 24) * at(y, 0, 24) >> 16)
    four = "b32 b32 b32 b32"
    _add("wide", f"sad.{sign}32", four, lambda x, y, z: z + abs(_as(sign, x).astype("i8") - _as(sign, y)))
    for other in "us":

        def dot(x, y, z, other=other):
            terms = (at(x, i, 8).astype("i8") * _field(other, y, i, 8).astype("i8") for i in (0, 8, 16, 24))
            return z + sum(terms)

        _add("wide", f"dp4a.{sign}32.{other}32", four, dot)
    for to, bits in product("us", (8, 16)):
        low = -(1 << bits - 1) if to == "s" else 0

        def saturate(x, low=low, bits=bits):
            return np.clip(_as(sign, x).astype("i8"), low, low + (1 << bits) - 1)

        _add("extreme", f"cvt.sat.{to}{bits}.{sign}32", "b32 b32", saturate)


def _fused(x, y, z):
    """The sum rounded to odd in f64, so that rounding it again to a narrower type does no harm."""
    p, z = x.astype("f8") * y.astype("f8"), z.astype("f8")
    total = p + z
    error = (p - (total - (total - p))) + (z - (total - p))
    even = (total.view("u8") & 1 == 0) & np.isfinite(total) & (error != 0)
    return np.where(even, np.nextafter(total, np.copysign(np.inf, error)), total)


def _extreme(x, y, largest):
    less = (x < y) | (x == y) & np.signbit(x)
    return np.where(np.isnan(x), y, np.where(np.isnan(y), x, np.where(less != largest, x, y)))


def _saturate(x):
    return np.where(x > 0, np.minimum(x, 1), 0)


def _float_operations(type):
    one, two, bits = f"{type} {type}", f"{type} {type} {type}", f"b{WIDTHS[type]}"
    _add("float sum", f"add.rn.{type}", two, np.add)
    _add("float sum", f"sub.rn.{type}", two, np.subtract)
    _add("float product", f"mul.rn.{type}", two, np.multiply)
    _add("float sign", f"neg.{type}", one, np.negative)
    _add("float sign", f"abs.{type}", one, np.abs)
    _add("float extreme", f"min.{type}", two, lambda x, y: _extreme(x, y, False))
    _add("float extreme", f"max.{type}", two, lambda x, y: _extreme(x, y, True))
    _add("float round", f"cvt.sat.{type}.{type}", one, _saturate)
    _add("bits", f"mov.{bits}", f"{bits} {type}", lambda x: x.view(DTYPES[bits]), np.isnan)
    _add("bits", f"mov.{bits}", f"{type} {bits}", lambda x: x.view(DTYPES[type]))
    if type != "f64":
        _add("float product", f"fma.rn.{type}", f"{two} {type}", _fused)
    if type != "f16":
        _add("float sign", f"copysign.{type}", two, lambda x, y: np.copysign(y, x), lambda x, _: np.isnan(x))
        _add("float divide", f"div.rn.{type}", two, np.divide)
        _add("float divide", f"sqrt.rn.{type}", one, np.sqrt)
    for mode, whole in _WHOLE.items():
        _add("float round", f"cvt.{mode}.{type}.{type}", one, whole)
    for other in FLOATS:
        if other != type:
            mode = ".rn" * (WIDTHS[type] < WIDTHS[other])
            _add("float resize", f"cvt{mode}.{type}.{other}", f"{type} {other}", lambda x: x)
    for (order, holds), unordered in product(_ORDERS.items(), (False, True)):

        def compare(x, y, holds=holds, unordered=unordered):
            return np.where(np.isnan(x) | np.isnan(y), unordered, holds(x, y))

        _add("compare", f"setp.{order}{'u' * unordered}.{type}", f"pred {one}", compare)


def _packed(function):
    return lambda *words: function(*(word.view("f2") for word in words)).astype("f2").view("u4")


def _packed_operations():
    functions = {"add.rn": np.add, "sub.rn": np.subtract, "mul.rn": np.multiply, "fma.rn": _fused}
    functions |= {"min": lambda x, y: _extreme(x, y, False), "max": lambda x, y: _extreme(x, y, True)}
    for name, function in (functions | {"neg": np.negative, "abs": np.abs}).items():
        operands = 3 if function is _fused else 1 if name in ("neg", "abs") else 2

        def has_nan(*words, compute=_packed(function)):  # noqa: B008
            return np.isnan(compute(*words).view("f2")).reshape(-1, 2).any(axis=1)

        _add("packed", f"{name}.f16x2", "b32" + " b32" * operands, _packed(function), has_nan)
    for (name, function), sign in product(
        {"add": np.add, "min": np.minimum, "max": np.maximum}.items(), "us"
    ):

        def halves(x, y, function=function, sign=sign):
            return function(_as(sign, x.view("u2")), _as(sign, y.view("u2"))).view("u4")

        _add("packed", f"{name}.{sign}16x2", "b32 b32 b32", halves)


def _other_operations():
    for type in (*INTEGERS, *FLOATS):
        name = "b16" if type == "f16" else type
        _add("select", f"selp.{name}", f"{type} {type} {type} pred", lambda x, y, p: np.where(p, x, y))
    for name in ("and", "or", "xor"):
        _add("logic", f"{name}.pred", "pred pred pred", getattr(np, f"logical_{name}"))
    _add("logic", "not.pred", "pred pred", np.logical_not)
    for half, whole in (("b16", "b32"), ("b32", "b64")):
        _add("pack", f"mov.{whole} $0, {{$1, $2}};", f"{whole} {half} {half}", _pair)
        _add("pack", f"mov.{whole} {{$0, _}}, $1;", f"{half} {whole}", lambda x: x)
        _add("pack", f"mov.{whole} {{_, $0}}, $1;", f"{half} {whole}", lambda x: x >> 4 * x.itemsize)
    _add("bytes", "prmt.b32", "b32 b32 b32 selector", _permute)
    _add("bytes", "shf.r.wrap.b32", "b32 b32 b32 count", lambda x, y, n: _pair(x, y) >> (n & 31))
    _add("bytes", "shf.l.wrap.b32", "b32 b32 b32 count", lambda x, y, n: _pair(x, y) << (n & 31) >> 32)
    for step, type in product((1, 2, 4, 8, 16), ("b32", "f32")):
        text = f"shfl.sync.bfly.b32 $0, $1, {step}, 31, -1;"
        _add("shuffle", text, f"{type} {type}", lambda x, step=step: x[np.arange(len(x)) ^ step])


for _type in INTEGERS:
    _integer_operations(_type)
for _type in FLOATS:
    _float_operations(_type)
for _sign in "us":
    _word_operations(_sign)
_packed_operations()
_other_operations()


def named(start, result=None):
    return next(x for x in OPERATIONS if x.text.startswith(start) and result in (None, x.result))
