"""Float formats, and small operations on values that the float rules share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ptxlate.isa.types import BF16, Type
from ptxlate.lower.builder import Builder, Value, const, lanes_of, real, splat, vector_of

# Classes for `is_class`.
NAN, INFINITE, NORMAL, SUBNORMAL, ZERO = 0x003, 0x204, 0x108, 0x090, 0x060
_AT_MOST_ZERO = 0x07C

ROUNDINGS = "rn rz rm rp"


@dataclass(frozen=True)
class Format:
    exponent: int  # bits
    fraction: int

    @property
    def bias(self) -> int:
        return (1 << self.exponent - 1) - 1

    @property
    def sign(self) -> int:
        return 1 << self.exponent + self.fraction

    @property
    def infinity(self) -> int:
        return self.sign - (1 << self.fraction)

    @property
    def one(self) -> int:
        return self.bias << self.fraction


FORMATS = {"f16": Format(5, 10), "bf16": Format(8, 7), "f32": Format(8, 23), "f64": Format(11, 52)}
_BY_LLVM_TYPE = {"half": FORMATS["f16"], "float": FORMATS["f32"], "double": FORMATS["f64"]}


def format_of(value: Value) -> Format:
    return _BY_LLVM_TYPE[lanes_of(value.type)[1]]


def is_ordinary(value: Value) -> bool:
    """Whether a value is an f32 constant so near 1 that arithmetic on such cannot meet subnormals."""
    return value.const is not None and value.type == "float" and 96 < value.const >> 23 & 0xFF < 160


def bits(b: Builder, value: Value) -> Value:
    """The same bits as an integer, or as a vector of them."""
    count = lanes_of(value.type)[0]
    element = f"i{value.bits // count}"
    return b.bitcast(value, vector_of(count, element) if count > 1 else element)


def each(b: Builder, function: Callable[..., Value], *values: Value) -> Value:
    """Apply a function of scalars to scalars, or to each element of vectors."""
    return b.pack([function(*parts) for parts in zip(*map(b.unpack, values), strict=True)])


def fence(b: Builder, value: Value) -> Value:
    """The same value, of which LLVM knows nothing. Costs a move at most.

    Not llvm.arithmetic.fence, which LLVM fails to compile for a uniform value in a vector register.
    """
    return b.call(value.type, 'asm "", "=v,0"', value, suffix=" nounwind willreturn memory(none)")


def negate(b: Builder, value: Value) -> Value:
    return b.emit(value.type, f"fneg {value}")


def magnitude(b: Builder, value: Value) -> Value:
    return b.intrinsic("fabs", value.type, value)


def fma(b: Builder, x: Value, y: Value, z: Value) -> Value:
    return b.intrinsic("fma", x.type, x, y, z)


def is_class(b: Builder, value: Value, classes: int) -> Value:
    count = lanes_of(value.type)[0]
    return b.intrinsic("is.fpclass", vector_of(count, "i1") if count > 1 else "i1", value, classes)


def flush(b: Builder, value: Value) -> Value:
    """Subnormals become zeros of the same sign, whatever the hardware's mode."""
    format = format_of(value)
    if value.const is not None and value.type[0] != "<":
        return value if value.const & format.infinity else const(value.type, value.const & format.sign)
    zero = b.bitcast(b.and_(bits(b, value), format.sign), value.type)
    return b.select(is_class(b, value, SUBNORMAL), zero, value)


def saturate(b: Builder, value: Value) -> Value:
    """`.sat`, which becomes the clamp bit of the instruction that made the value."""
    positive = b.intrinsic("maximumnum", value.type, value, splat(value.type, 0))
    return b.intrinsic("minimumnum", value.type, positive, real(value.type, 1))


def relu(b: Builder, value: Value) -> Value:
    return b.select(is_class(b, value, _AT_MOST_ZERO), splat(value.type, 0), value)


def widen_bf16(b: Builder, value: Value) -> Value:
    """One bf16 as a float, or a pair as a vector of floats."""
    if value.bits == 16:
        return b.bitcast(b.shl(b.resize(value, 32), 16), "float")
    return b.pack([b.bitcast(word, "float") for word in (b.shl(value, 16), b.and_(value, 0xFFFF0000))])


def truncate_bf16(b: Builder, value: Value) -> Value:
    """The inverse of `widen_bf16`."""
    return b.as_integer(each(b, lambda part: b.resize(b.lshr(b.as_integer(part), 16), 16), value))


def operand(b: Builder, value: Value, type: Type) -> Value:
    """An operand as an LLVM float. Arithmetic on bf16 is done in f32."""
    return widen_bf16(b, value) if type.name in BF16 else value
