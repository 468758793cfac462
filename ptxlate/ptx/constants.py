"""Literals and constant expressions, by section 4.5 of the PTX manual. Faults are ValueErrors."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ptxlate.isa.types import Type
from ptxlate.ptx.tree import Both, Expression, Integer, Prefixed, Real, Reference

_MASK = (1 << 64) - 1
_Operator = Callable[[Any, Any], Any]
_ARITHMETIC: dict[str, _Operator] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: dict[str, _Operator] = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
_COMPARISONS: dict[str, _Operator] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_STRUCT_CODES = {16: "<e", 32: "<f", 64: "<d"}


def wrap(value: int, unsigned: bool) -> Integer:
    value &= _MASK
    return Integer(value if unsigned or value >> 63 == 0 else value - (1 << 64), unsigned)


def integer_literal(text: str) -> Integer:
    digits = text.removesuffix("U")
    octal = digits[0] == "0" and digits.isdigit()
    if octal and ("8" in digits or "9" in digits):
        raise ValueError(f"{text} is not an octal number")
    value = int(digits, 8 if octal else 0) if len(digits) < 200 else _MASK + 1
    if value > _MASK:
        raise ValueError("this number does not fit in 64 bits")
    return Integer(value, digits != text or value >> 63 == 1)


def real_literal(text: str) -> Real:
    if text[1:2] in ("f", "F", "d", "D"):
        return Real(int(text[2:], 16), 4 * (len(text) - 2))
    return _real(float(text))


def _float_bits(value: float, width: int) -> int:
    try:
        packed = struct.pack(_STRUCT_CODES[width], value)
    except OverflowError:
        packed = struct.pack(_STRUCT_CODES[width], math.copysign(math.inf, value))
    return int.from_bytes(packed, "little")


def _real(value: float) -> Real:
    return Real(_float_bits(value, 64), 64)


def _number(real: Real) -> float:
    return float(struct.unpack(_STRUCT_CODES[real.width], real.bits.to_bytes(real.width // 8, "little"))[0])


def bits_of(constant: Integer | Real, type: Type) -> int:
    """The bits that a constant stands for in an operand or initialiser of `type`."""
    if isinstance(constant, Integer):
        if type.kind == "float":
            raise ValueError(f"an integer constant cannot be a .{type.name} value")
        return int(constant.value != 0) if type.kind == "pred" else constant.value & ((1 << type.bits) - 1)
    if type.kind in ("float", "bits") and type.bits == constant.width and type.name != "f16x2":
        return constant.bits
    if type.name == "f64":  # ptxas does not convert a 0f constant: it pads its bits with zeros
        return constant.bits
    if type.name in ("f16", "f32"):
        return _float_bits(_number(constant), type.bits)
    raise ValueError(f"a floating-point constant cannot be a .{type.name} value")


def _is_name(value: Expression) -> bool:
    return isinstance(value, Reference) and value == Reference(value.name)


def unary(symbol: str, value: Expression) -> Expression:
    if isinstance(value, Reference) and _is_name(value) and symbol in "!-":
        return Prefixed(symbol, value.name)
    if isinstance(value, Real) and symbol in "+-":
        return Real(value.bits ^ ((symbol == "-") << (value.width - 1)), value.width)
    if not isinstance(value, Integer):
        raise ValueError(f"{symbol} needs an integer constant")
    match symbol:
        case "+":
            return value
        case "-":
            return wrap(-value.value, value.unsigned)
        case "!":
            return Integer(int(value.value == 0))
        case "~":
            return wrap(~value.value, True)
    return wrap(value.value, "u64" in symbol)


def binary(left: Expression, symbol: str, right: Expression) -> Expression:
    match left, symbol, right:
        case Integer(), _, Integer():
            return _integers(left, symbol, right)
        case Real(), _, Real():
            return _reals(_number(left), symbol, _number(right))
        case Reference(mask=None), "+" | "-", Integer():
            return replace(left, offset=wrap(_ARITHMETIC[symbol](left.offset, right.value), False).value)
        case Integer(), "+", Reference():
            return binary(right, symbol, left)
        case Reference(), "|", Reference() if _is_name(left) and _is_name(right):
            return Both(left.name, right.name)
    raise ValueError(f"{symbol} needs two integer or two floating-point constants")


def _integers(left: Integer, symbol: str, right: Integer) -> Integer:
    if symbol in ("<<", ">>"):
        count = right.value & 63
        return wrap(left.value << count if symbol == "<<" else left.value >> count, left.unsigned)
    if symbol in ("&&", "||"):
        return Integer(int((all if symbol == "&&" else any)((left.value, right.value))))
    unsigned = left.unsigned or right.unsigned or symbol == "%"
    a, b = wrap(left.value, unsigned).value, wrap(right.value, unsigned).value
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol in "/%":
        if b == 0:
            raise ValueError("division by zero")
        quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
        return wrap(quotient if symbol == "/" else a % b, unsigned)
    return wrap((_ARITHMETIC | _BITWISE)[symbol](a, b), unsigned)


def _reals(a: float, symbol: str, b: float) -> Expression:
    if symbol in _COMPARISONS:
        return Integer(int(_COMPARISONS[symbol](a, b)))
    if symbol in _ARITHMETIC:
        return _real(_ARITHMETIC[symbol](a, b))
    if symbol != "/":
        raise ValueError(f"{symbol} needs integer constants")
    if b == 0:
        raise ValueError("division by zero")
    return _real(a / b)


def conditional(test: Expression, yes: Expression, no: Expression) -> Expression:
    match test, yes, no:
        case Integer(), Integer(), Integer():
            return wrap((yes if test.value else no).value, yes.unsigned or no.unsigned)
        case Integer(), Real(), Real():
            return yes if test.value else no
    raise ValueError("?: needs an integer and then two constants of one kind")


def masked(mask: int, value: Expression) -> Expression:
    """`0xFF00(value)`: one byte of a constant or of an address."""
    shift = max(0, mask.bit_length() - 8)
    if mask != 0xFF << shift or shift % 8:
        raise ValueError("a mask must select one whole byte")
    if isinstance(value, Integer):
        return Integer((value.value & mask) >> shift)
    if isinstance(value, Reference) and value.mask is None:
        return replace(value, mask=mask)
    raise ValueError("a mask needs an integer constant or an address")
