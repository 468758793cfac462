"""The vector ALU's integer and bit instructions."""

from __future__ import annotations

import operator
from functools import partial, reduce

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.semantics.operands import Action, Operands
from ptxlate.emulator.semantics.registry import binds
from ptxlate.emulator.semantics.vector import bind_operation, define, operation, saturate

_NOT_FOUND = np.uint32(0xFFFFFFFF)
_ONE = np.uint32(1)
_REVERSED_BYTES = np.array([int(f"{byte:08b}"[::-1], 2) for byte in range(256)], np.uint8)


def bytes_of(word: Array) -> Array:
    """The four bytes of each word, along a new last axis."""
    return np.ascontiguousarray(word)[..., None].view(np.uint8)


def pack_halves(low: Array, high: Array) -> Array:
    return low.view(np.uint16).astype(np.uint32) | high.view(np.uint16).astype(np.uint32) << 16


def _pair(high: Array, low: Array) -> Array:
    return high.astype(np.uint64) << 32 | low


def _median(a: Array, b: Array, c: Array) -> Array:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _low24(value: Array, signed: bool) -> Array:
    return ((value & 0xFFFFFF) ^ 0x800000) - 0x800000 if signed else value & 0xFFFFFF


def _high_product(a: Array, b: Array) -> Array:
    wide = f"{a.dtype.kind}8"
    return (a.astype(wide) * b.astype(wide) >> 32).astype(np.uint32)


def _define_comparisons(t: str) -> None:
    for name in ("lt", "eq", "le", "gt", "ne", "ge"):
        define(f"v_cmp_{name}_{t}", f"mask = {t} {t}", getattr(operator, name))
    define(f"v_cmp_f_{t}", f"mask = {t} {t}", lambda a, b: np.zeros(a.shape, bool))
    define(f"v_cmp_t_{t}", f"mask = {t} {t}", lambda a, b: np.ones(a.shape, bool))


def _define_arithmetic(t: str) -> None:
    binary, ternary = f"{t} = {t} {t}", f"{t} = {t} {t} {t}"
    define(f"v_add_nc_{t}", binary, np.add)
    define(f"v_sub_nc_{t}", binary, np.subtract)
    define(f"v_subrev_nc_{t}", binary, lambda a, b: b - a)
    define(f"v_mul_lo_{t}", binary, np.multiply)
    define(f"v_min_{t}", binary, np.minimum)
    define(f"v_max_{t}", binary, np.maximum)
    define(f"v_min3_{t}", ternary, lambda a, b, c: np.minimum(np.minimum(a, b), c))
    define(f"v_max3_{t}", ternary, lambda a, b, c: np.maximum(np.maximum(a, b), c))
    define(f"v_med3_{t}", ternary, _median)
    define(f"v_minmax_{t}", ternary, lambda a, b, c: np.maximum(np.minimum(a, b), c))
    define(f"v_maxmin_{t}", ternary, lambda a, b, c: np.minimum(np.maximum(a, b), c))


def _define_products(kind: str) -> None:
    t, half, low = f"{kind}32", f"{kind}16", partial(_low24, signed=kind == "i")
    define(f"v_mul_hi_{t}", f"{t} = {t} {t}", _high_product)
    define(f"v_mul_{t}_{kind}24", f"{t} = {t} {t}", lambda a, b: low(a) * low(b))
    define(f"v_mul_hi_{t}_{kind}24", f"{t} = {t} {t}", lambda a, b: _high_product(low(a), low(b)))
    define(f"v_mad_{t}_{kind}24", f"{t} = {t} {t} {t}", lambda a, b, c: low(a) * low(b) + c)
    define(f"v_mad_{t}_{half}", f"{t} = {half} {half} {t}", lambda a, b, c: a.astype(c.dtype) * b + c)
    for name in (f"v_mad_{half}", f"v_mad_legacy_{half}"):
        define(name, f"{half} = {half} {half} {half}", lambda a, b, c: a * b + c)
    define(f"v_cvt_{t}_{half}", f"{t} = {half}", lambda a: a.astype(f"{kind}4"))
    limits = np.iinfo(f"{kind}2")
    define(
        f"v_cvt_pk_{half}_{t}",
        f"u32 = {t} {t}",
        lambda a, b: pack_halves(saturate(a, limits), saturate(b, limits)),
    )


def _define_bits(bits: int) -> None:
    b, u, i, count = f"b{bits}", f"u{bits}", f"i{bits}", f"u{min(bits, 32)}"
    define(f"v_mov_{b}", f"{u} = {b}", lambda a: a)
    define(f"v_cndmask_{b}", f"{u} = {b} {b} mask", lambda a, b, chosen: np.where(chosen, b, a))
    define(f"v_not_{b}", f"{u} = {u}", np.invert)
    define(f"v_and_{b}", f"{u} = {u} {u}", np.bitwise_and)
    define(f"v_or_{b}", f"{u} = {u} {u}", np.bitwise_or)
    define(f"v_xor_{b}", f"{u} = {u} {u}", np.bitwise_xor)
    define(f"v_lshlrev_{b}", f"{u} = {count} {u}", lambda n, a: a << (n & bits - 1))
    define(f"v_lshrrev_{b}", f"{u} = {count} {u}", lambda n, a: a >> (n & bits - 1))
    define(f"v_ashrrev_{i}", f"{i} = i{count[1:]} {i}", lambda n, a: a >> (n & bits - 1))


for _type in ("u16", "i16", "u32", "i32"):
    _define_arithmetic(_type)
for _kind in "ui":
    _define_products(_kind)
for _bits in (16, 32, 64):
    _define_bits(_bits)
    _define_comparisons(f"u{_bits}")
    _define_comparisons(f"i{_bits}")


def _add(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    return total, total < a


def _add_with_carry(a: Array, b: Array, carry: Array) -> tuple[Array, Array]:
    partial_sum = a + b
    total = partial_sum + carry
    return total, (partial_sum < a) | (total < partial_sum)


def _subtract_with_borrow(a: Array, b: Array, borrow: Array) -> tuple[Array, Array]:
    return a - b - borrow, (a < b) | ((a == b) & borrow)


def _signed_wide_mad(a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """The mask is bit 64 of the exact result, which is its sign."""
    product = a.astype(np.int64) * b
    return product + c, (product >> 1) + (c >> 1) + (product & c & 1) < 0


define("v_add_co_u32", "u32 carry = u32 u32", _add)
define("v_sub_co_u32", "u32 carry = u32 u32", lambda a, b: (a - b, a < b))
define("v_subrev_co_u32", "u32 carry = u32 u32", lambda a, b: (b - a, b < a))
define("v_add_co_ci_u32", "u32 carry = u32 u32 mask", _add_with_carry)
define("v_sub_co_ci_u32", "u32 carry = u32 u32 mask", _subtract_with_borrow)
define(
    "v_subrev_co_ci_u32", "u32 carry = u32 u32 mask", lambda a, b, borrow: _subtract_with_borrow(b, a, borrow)
)
define("v_mad_u64_u32", "u64 carry = u32 u32 u64", lambda a, b, c: _add(a.astype(np.uint64) * b, c))
define("v_mad_i64_i32", "i64 carry = i32 i32 i64", _signed_wide_mad)
define("v_lshl_add_u64", "u64 = u64 u32 u64", lambda a, n, c: (a << (n & 7)) + c)


def _signed_field(value: Array, first: Array, width: Array) -> Array:
    unused = 32 - (width & 31)  # NumPy shifts by 32 to zero, which an empty field needs
    return (value >> (first & 31)) << unused >> unused


def _permute(high: Array, low: Array, selector: Array) -> Array:
    if selector.size == 1:
        return _permute_alike(high, low, int(selector[0, 0]))
    pair, choices = _pair(high, low)[..., None], bytes_of(selector)
    plain = (pair >> (choices & 7) * 8).astype(np.uint8)
    signs = (pair >> (choices & 3) * 16 + 15 & 1).astype(np.uint8) * 255
    chosen = np.where(choices < 8, plain, np.where(choices < 12, signs, (choices > 12) * np.uint8(255)))
    return np.ascontiguousarray(chosen).view(np.uint32)[..., 0]


def _permute_alike(high: Array, low: Array, selector: int) -> Array:
    """The usual case, of one selector for all lanes, in far fewer steps."""
    result: Array = np.zeros((1, 1), np.uint32)
    for place, choice in enumerate(selector.to_bytes(4, "little")):
        if choice < 8:
            result = result | ((low, high)[choice // 4] >> choice % 4 * 8 & 255) << 8 * place
        elif choice < 12:
            result = result | ((low, high)[choice // 2 % 2] >> choice % 2 * 16 + 15 & 1) * 255 << 8 * place
        elif choice > 12:
            result = result | 255 << 8 * place
    return result


def _leading_zeros(value: Array) -> Array:
    return np.where(value == 0, _NOT_FOUND, (32 - np.frexp(value)[1]).astype(np.uint32))


def _trailing_zeros(value: Array) -> Array:
    return np.where(value == 0, _NOT_FOUND, np.bitwise_count(~value & value - 1).astype(np.uint32))


def _differences(a: Array, b: Array, width: int, skip_zeros: bool = False) -> Array:
    mask, total = (1 << width) - 1, 0
    for first in range(0, 32, width):
        x, y = a >> first & mask, b >> first & mask
        total = total + (np.maximum(x, y) - np.minimum(x, y)) * (y != 0 if skip_zeros else True)
    return total


def _average_bytes(a: Array, b: Array, c: Array) -> Array:
    parts = (((a >> n & 255) + (b >> n & 255) + (c >> n & 1)) >> 1 << n for n in range(0, 32, 8))
    return reduce(np.bitwise_or, parts)


def _saturated_bytes(low: Array, high: Array, kind: str) -> Array:
    limits = np.iinfo(f"{kind}1")
    low, high = (saturate(value, limits).view(np.uint8).astype(np.uint16) for value in (low, high))
    return low | high << 8


_UNARY, _BINARY, _TERNARY = "u32 = u32", "u32 = u32 u32", "u32 = u32 u32 u32"
define("v_xnor_b32", _BINARY, lambda a, b: ~(a ^ b))
define("v_or3_b32", _TERNARY, lambda a, b, c: a | b | c)
define("v_xor3_b32", _TERNARY, lambda a, b, c: a ^ b ^ c)
define("v_and_or_b32", _TERNARY, lambda a, b, c: a & b | c)
define("v_add3_u32", _TERNARY, lambda a, b, c: a + b + c)
define("v_xad_u32", _TERNARY, lambda a, b, c: (a ^ b) + c)
define("v_lshl_add_u32", _TERNARY, lambda a, n, c: (a << (n & 31)) + c)
define("v_add_lshl_u32", _TERNARY, lambda a, b, n: a + b << (n & 31))
define("v_lshl_or_b32", _TERNARY, lambda a, n, c: a << (n & 31) | c)
define("v_bfe_u32", _TERNARY, lambda a, first, width: a >> (first & 31) & (_ONE << (width & 31)) - 1)
define("v_bfe_i32", "i32 = i32 i32 i32", _signed_field)
define("v_bfi_b32", _TERNARY, lambda mask, a, b: mask & a | ~mask & b)
define("v_bfm_b32", _BINARY, lambda width, first: (_ONE << (width & 31)) - 1 << (first & 31))
_ALIGN = "u32 = u32 u32 u16"  # OPSEL can take the count from an upper half
define("v_alignbit_b32", _ALIGN, lambda a, b, n: (_pair(a, b) >> (n & 31)).astype(np.uint32))
define("v_alignbyte_b32", _ALIGN, lambda a, b, n: (_pair(a, b) >> (n & 3) * 8).astype(np.uint32))
define("v_perm_b32", _TERNARY, _permute)
define("v_bfrev_b32", _UNARY, lambda a: _REVERSED_BYTES[bytes_of(a.byteswap())].view(np.uint32)[..., 0])
define("v_bcnt_u32_b32", _BINARY, lambda a, b: np.bitwise_count(a) + b)
define("v_clz_i32_u32", _UNARY, _leading_zeros)
define("v_cls_i32", "u32 = i32", lambda a: _leading_zeros(a ^ a >> 31))
define("v_ctz_i32_b32", _UNARY, _trailing_zeros)
define("v_sad_u8", _TERNARY, lambda a, b, c: _differences(a, b, 8) + c)
define("v_sad_hi_u8", _TERNARY, lambda a, b, c: (_differences(a, b, 8) << 16) + c)
define("v_sad_u16", _TERNARY, lambda a, b, c: _differences(a, b, 16) + c)
define("v_sad_u32", _TERNARY, lambda a, b, c: _differences(a, b, 32) + c)
define("v_msad_u8", _TERNARY, lambda a, b, c: _differences(a, b, 8, skip_zeros=True) + c)
define("v_lerp_u8", _TERNARY, _average_bytes)
define("v_sat_pk_u8_i16", "u16 = i32", lambda a: _saturated_bytes(a << 16 >> 16, a >> 16, "u"))
define(
    "v_ashr_pk_i8_i32", "u16 = i32 i32 i32", lambda a, b, n: _saturated_bytes(a >> n % 32, b >> n % 32, "i")
)
define(
    "v_ashr_pk_u8_i32", "u16 = i32 i32 i32", lambda a, b, n: _saturated_bytes(a >> n % 32, b >> n % 32, "u")
)


@binds("v_bitop3_b16", "v_bitop3_b32")
def _truth_table(operands: Operands) -> Action:
    i = operands.instruction
    table, t = i.omod << 6 | i.abs << 3 | i.neg, f"u{i.mnemonic[-2:]}"

    def combine(a: Array, b: Array, c: Array) -> Array:
        rows = (row for row in range(8) if table >> row & 1)
        terms = ((a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) for row in rows)
        return reduce(np.bitwise_or, terms, a & 0)

    return bind_operation(operands, operation(f"{t} = {t} {t} {t}", combine))
