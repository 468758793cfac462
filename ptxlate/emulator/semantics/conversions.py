"""Conversions between number formats."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array, join_words
from ptxlate.emulator.semantics.integer import pack_halves
from ptxlate.emulator.semantics.minifloats import minifloat
from ptxlate.emulator.semantics.modifiers import dtype_of
from ptxlate.emulator.semantics.operands import Action, Operands
from ptxlate.emulator.semantics.registry import binds
from ptxlate.emulator.semantics.rounding import bits, narrow, to_bfloat16, wide
from ptxlate.emulator.semantics.vector import OPERATIONS, bind_operation, define, operation, saturate
from ptxlate.emulator.waves import TOWARD_ZERO, FloatMode


def _to_integer(value: Array, dtype: str | np.dtype[Array]) -> Array:
    """Truncates and saturates. NaN gives 0."""
    return saturate(np.where(np.isnan(value), 0, wide(value)), np.iinfo(dtype))


def _to_float(mode: FloatMode, value: Array, dtype: str | np.dtype[Array]) -> Array:
    return narrow(mode, wide(value) * 1, dtype)  # the product quiets a signalling NaN


def _normalised(value: Array, kind: str) -> Array:
    scaled = np.rint(np.clip(wide(value), -1, 1) * np.iinfo(f"{kind}2").max)
    return _to_integer(scaled, f"{kind}2")


def _define_integer_conversions(kind: str) -> None:
    for real, width in (("f16", 16), ("f32", 32), ("f64", 32)):
        whole = f"{kind}{width}"
        define(f"v_cvt_{whole}_{real}", f"{whole} = {real}", partial(_to_integer, dtype=dtype_of(whole)))
        define(f"v_cvt_{real}_{whole}", f"{real} = {whole}", partial(_to_float, dtype=dtype_of(real)), real)
    define(f"v_cvt_norm_{kind}16_f16", f"{kind}16 = f16", partial(_normalised, kind=kind))
    for real in ("f16", "f32"):
        define(
            f"v_cvt_pk_norm_{kind}16_{real}",
            f"u32 = {real} {real}",
            lambda a, b: pack_halves(_normalised(a, kind), _normalised(b, kind)),
        )
    define(
        f"v_cvt_pk_{kind}16_f32",
        "u32 = f32 f32",
        lambda a, b: pack_halves(_to_integer(a, f"{kind}2"), _to_integer(b, f"{kind}2")),
    )


def _define_byte_conversion(byte: int) -> None:
    define(
        f"v_cvt_f32_ubyte{byte}", "f32 = u32", lambda a: (a >> 8 * byte).astype(np.uint8).astype(np.float32)
    )


def _to_halves(mode: FloatMode, a: Array, b: Array) -> Array:
    return pack_halves(_to_float(mode, a, "f2"), _to_float(mode, b, "f2"))


def _insert_byte(value: Array, position: Array, word: Array) -> Array:
    shift = (position & 3) * 8
    return word & ~(np.uint32(255) << shift) | _to_integer(np.rint(value), "u1") << shift


for _kind in "ui":
    _define_integer_conversions(_kind)
for _byte in range(4):
    _define_byte_conversion(_byte)

# Narrowing follows the rounding mode of f16 and f64, even from f64 to f32.
define("v_cvt_f16_f32", "f16 = f32", partial(_to_float, dtype="f2"), "f16")
define("v_cvt_f32_f64", "f32 = f64", partial(_to_float, dtype="f4"), "f64")
define("v_cvt_f32_f16", "f32 = f16", lambda a: a.astype(np.float32) * 1)
define("v_cvt_f64_f32", "f64 = f32", wide)
define("v_cvt_f32_bf16", "f32 = bf16", lambda a: a, denormals="keep")
define("v_cvt_pk_f16_f32", "u32 = f32 f32", _to_halves, "f16")
define(
    "v_cvt_pk_rtz_f16_f32",
    "u32 = f32 f32",
    lambda m, a, b: _to_halves(replace(m, rounding=TOWARD_ZERO), a, b),
    "f16",
)
define("v_cvt_pk_bf16_f32", "u32 = f32 f32", lambda a, b: pack_halves(to_bfloat16(a), to_bfloat16(b)))
define("v_pack_b32_f16", "u32 = f16 f16", pack_halves)
define("v_cvt_nearest_i32_f32", "i32 = f32", lambda a: _to_integer(np.floor(wide(a) + 0.5), "i4"))
define("v_cvt_floor_i32_f32", "i32 = f32", lambda a: _to_integer(np.floor(a), "i4"))
define("v_cvt_off_f32_i4", "f32 = i32", lambda a: (a << 28 >> 28).astype(np.float32) / 16)
define("v_cvt_pk_u8_f32", "u32 = f32 u32 u32", _insert_byte)


@binds("s_cvt_hi_f32_f16")
def _widen_upper_half(operands: Operands) -> Action:
    return bind_operation(operands.changed(opsel=1), OPERATIONS["v_cvt_f32_f16"])


@binds("v_cvt_f32_fp8", "v_cvt_f32_bf8")
def _widen_minifloat(operands: Operands) -> Action:
    i = operands.instruction
    values = minifloat(operands.gpu.fp8, i.mnemonic[-3:]).values
    shift = 16 * (i.opsel & 1) + 8 * (i.opsel >> 1 & 1)
    return bind_operation(operands, operation("f32 = u32", lambda a: values[a >> shift & 255]))


@binds("v_cvt_pk_f32_fp8", "v_cvt_pk_f32_bf8")
def _widen_minifloats(operands: Operands) -> Action:
    words = bits(minifloat(operands.gpu.fp8, operands.instruction.mnemonic[-3:]).values)
    widen = operation("u64 = u16", lambda a: join_words(words[a & 255], words[a >> 8]))
    return bind_operation(operands, widen)


@binds("v_cvt_pk_fp8_f32", "v_cvt_pk_bf8_f32")
def _narrow_to_minifloats(operands: Operands) -> Action:
    encode = minifloat(operands.gpu.fp8, operands.instruction.mnemonic.split("_")[3]).encode

    def both(mode: FloatMode, a: Array, b: Array) -> Array:
        return encode(a, mode.saturate_halves) | encode(b, mode.saturate_halves) << 8

    return bind_operation(operands, operation("u16 = f32 f32", both, "f32"))
