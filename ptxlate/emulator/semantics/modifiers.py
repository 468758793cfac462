"""Vector ALU operands as typed values: halves, SDWA, DPP, abs and neg on the way in and out."""

from __future__ import annotations

from typing import Any

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import SHORT_ENCODINGS, V0, Sdwa
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics.dpp import moved_source, permuted
from ptxlate.emulator.semantics.operands import UNSIGNED, Operands, Reader, Writer, bits_of, half_writer
from ptxlate.emulator.waves import Waves, collapse, lanes_to_mask, mask_to_lanes

_SDWA_WHOLE = 6
_SDWA_SIGN_EXTEND, _SDWA_PRESERVE = 1, 2


def dtype_of(type: str) -> np.dtype[Any]:
    """bf16 has no NumPy type, and is read as the f32 of the same value."""
    return np.dtype("f4" if type == "bf16" else f"{type[0].replace('b', 'u')}{bits_of(type) // 8}")


def source(operands: Operands, n: int, type: str) -> Reader:
    """Source `n`. The type "mask" is a scalar operand, as a bool for each lane."""
    i = operands.instruction
    if type == "mask":
        mask = operands.scalar_source(i.sources[n], operands.mask_type)
        return lambda w: mask_to_lanes(mask(w), w.shape)
    bits = bits_of(type)
    number, high, suffix = _locate(operands, i.sources[n], n, bits)
    read = operands.words(number, type, suffix)
    if i.dpp and n == moved_source(i, operands.gpu):
        read = permuted(read, i.dpp, operands.gpu.wave_size)
    if i.sdwa and n < 2:
        read = _selected(read, i.sdwa.sources[n], bool(i.sdwa.sign_extend >> n & 1))
    if bits == 16:
        read = _half(read, high)
    if type[0] in "fb" and (i.abs | i.neg) >> n & 1:
        read = _sign_changed(read, bits, bool(i.abs >> n & 1), bool(i.neg >> n & 1))
    return _typed(read, type)


def _locate(operands: Operands, number: int, opsel_bit: int, bits: int) -> tuple[int, bool, str]:
    """The register that an operand means, whether its upper half, and how that is written."""
    i = operands.instruction
    if i.sdwa and bits == 64 and not _widens_bytes(operands):
        raise Fault("SDWA cannot select from 64 bits")
    true16 = bits == 16 and operands.gpu.family.true16 and number >= V0 and i.encoding != "VOP3P"
    if true16 and i.encoding in SHORT_ENCODINGS:
        number, high = number & ~128, bool(number & 128)
    else:
        high = bool(i.opsel >> opsel_bit & 1)
    return number, high, (".h" if high else ".l") if true16 else ""


def _widens_bytes(operands: Operands) -> bool:
    """Conversions from FP8 heed only SDWA's choice of source."""
    return operands.instruction.mnemonic.endswith(("fp8", "bf8"))


def _half(read: Reader, high: bool) -> Reader:
    if high:
        return lambda w: (read(w) >> 16).astype(np.uint16)
    return lambda w: read(w).astype(np.uint16)


def _field(selector: int) -> tuple[int, int]:
    """The first bit and the width of an SDWA selector."""
    return (8 * selector, 8) if selector < 4 else (16 * (selector - 4), 16)


def _selected(read: Reader, selector: int, sign_extend: bool) -> Reader:
    if selector >= _SDWA_WHOLE:
        return read
    first, width = _field(selector)
    narrow = np.dtype(f"{'i' if sign_extend else 'u'}{width // 8}")
    return lambda w: (read(w) >> first).astype(narrow).astype(np.uint32)


def _sign_changed(read: Reader, bits: int, absolute: bool, negate: bool) -> Reader:
    sign = UNSIGNED[bits](1 << bits - 1)
    if not absolute:
        return lambda w: read(w) ^ sign
    return (lambda w: read(w) | sign) if negate else (lambda w: read(w) & ~sign)


def _typed(read: Reader, type: str) -> Reader:
    dtype = dtype_of(type)
    if type == "bf16":
        return lambda w: (read(w).astype(np.uint32) << 16).view(dtype)
    return read if dtype.kind == "u" else lambda w: read(w).view(dtype)


def destination(operands: Operands, type: str) -> Writer:
    """The writer takes an array whose elements have the type's width."""
    i = operands.instruction
    if type == "mask":
        return mask_destination(operands, i.destination)
    bits = bits_of(type)
    unsigned = np.dtype(UNSIGNED[bits])
    number, high, suffix = _locate(operands, i.destination, 3, bits)
    if number < V0:
        scalar = operands.scalar_destination(number, type)
        return lambda w, value, lanes: scalar(w, collapse(value.view(unsigned)[:, 0].tolist()))
    write = operands.register_writer(number, type, suffix)
    if i.sdwa and not _widens_bytes(operands):
        write = _sdwa_writer(write, number, i.sdwa)
    elif bits == 16:
        zeroes = i.has_short_form or "_legacy_" in i.mnemonic
        write = half_writer(number, high, operands.gpu.short_results_preserve or not zeroes)
    return lambda w, value, lanes: write(w, value if value.dtype is unsigned else value.view(unsigned), lanes)


def mask_destination(operands: Operands, number: int) -> Writer:
    """Lanes that are not written get 0, unlike in a vector register."""
    write = operands.scalar_destination(number, operands.mask_type)
    return lambda w, value, lanes: write(
        w, lanes_to_mask(w.spread(value) if lanes is None else value & lanes)
    )


def _sdwa_writer(write: Writer, number: int, sdwa: Sdwa) -> Writer:
    if sdwa.destination >= _SDWA_WHOLE:
        return lambda w, value, lanes: write(w, value.astype(np.uint32, copy=False), lanes)
    first, width = _field(sdwa.destination)
    narrow = np.dtype(f"{'i' if sdwa.unused == _SDWA_SIGN_EXTEND else 'u'}{width // 8}")
    others = ~np.uint32((1 << width) - 1 << first)

    def write_field(w: Waves, value: Array, lanes: Array | None) -> None:
        word = value.astype(narrow).astype(np.uint32) << first
        write(w, word | w.v[number] & others if sdwa.unused == _SDWA_PRESERVE else word, lanes)

    return write_field
