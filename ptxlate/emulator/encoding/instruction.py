"""A decoded instruction, with its operands in one numbering for all families."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

# Operand numbers are RDNA3's. Below 128 are scalar registers, and from 256 vector registers.
VCC = 106
TTMP0 = 108
NULL = 124
M0 = 125
EXEC = 126
ZERO, LAST_INTEGER = 128, 208  # inline constants: 0 to 64, then -1 to -16
SHARED_BASE, SHARED_LIMIT, PRIVATE_BASE, PRIVATE_LIMIT = range(235, 239)
SCC = 253
LITERAL = 255
V0 = 256
A0 = 512  # CDNA's accumulation registers

SHORT_ENCODINGS = ("VOP1", "VOP2", "VOPC")


@dataclass(frozen=True)
class Dpp:
    """Takes the first source from another lane."""

    control: int  # a DPP16 pattern, or DPP8's eight 3-bit selectors
    eight: bool = False
    fetch_inactive: bool = False
    zero_invalid: bool = True  # a lane with no source reads 0; otherwise it is not written
    row_mask: int = 15
    bank_mask: int = 15


@dataclass(frozen=True)
class Sdwa:
    """Selects part of each register: 0 to 3 a byte, 4 and 5 a half, 6 all of it."""

    sources: tuple[int, int]
    sign_extend: int  # a bit for each source
    destination: int
    unused: int  # the destination's other bits: 0 zeroed, 1 the sign above and zeros below, 2 kept


class Broadcast(NamedTuple):
    """MFMA's CBSZ, ABID and BLGP, which say from which lanes A and B come."""

    size: int = 0
    block: int = 0
    pattern: int = 0


_NO_BROADCAST = Broadcast()


@dataclass(slots=True)
class Instruction:
    """The decoder fills every field that the encoding has; the operation says which ones it uses.

    `neg`, `neg_hi`, `abs`, `opsel` and `opsel_hi` hold a bit for each source, and bit 3 of `opsel`
    is the destination's. A memory instruction's `sources` are its data.
    """

    mnemonic: str  # as AMD's assembler spells it for this GPU
    encoding: str
    size: int
    address: int = 0
    destination: int = NULL
    carry: int = VCC  # where a second, lane-mask result goes
    sources: tuple[int, ...] = ()
    literal: int = 0
    immediate: int = 0  # a 16-bit constant, or a memory offset
    neg: int = 0
    neg_hi: int = 0
    abs: int = 0
    opsel: int = 0
    opsel_hi: int = 7
    clamp: bool = False
    omod: int = 0
    has_short_form: bool = False  # whether the operation has a 32-bit encoding, used here or not
    dpp: Dpp | None = None
    sdwa: Sdwa | None = None
    partner: Instruction | None = None  # the other half of a dual-issue pair
    vector_address: int | None = None
    scalar_address: int | None = None
    scalar_offset: int | None = None
    returns: bool = False  # whether an atomic gives back the old value
    buffer_index: int | None = None  # the vector register that numbers a buffer's record
    device_wide: bool = False  # whether cache control reaches the device's scope, where it has one
    broadcast: Broadcast = _NO_BROADCAST


def signed(value: int, bits: int) -> int:
    """The low `bits` of `value`, as two's complement."""
    sign = 1 << (bits - 1)
    return ((value & (2 * sign - 1)) ^ sign) - sign
