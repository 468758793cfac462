"""Turns machine code into Instructions."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from ptxlate.emulator.encoding.families import Family, Format, opcodes
from ptxlate.emulator.encoding.instruction import (
    A0,
    EXEC,
    LITERAL,
    NULL,
    SHORT_ENCODINGS,
    V0,
    VCC,
    Broadcast,
    Dpp,
    Instruction,
    Sdwa,
    signed,
)
from ptxlate.emulator.faults import Fault

Fields = dict[str, int]

_LONGEST = 12
_PREFIXES = {"S": "s_", "V": "v_", "D": "ds_", "M": "buffer_"}
_SEGMENTS = ("flat_", "scratch_", "global_", "")

# Operands that the encoding implies, or holds in a field of another kind.
_ACCUMULATES = re.compile(r"_f?mac_|_dot\d(c|acc)_")
_MULTIPLIES_BY_LITERAL = re.compile(r"(fma|mad)mk_")
_ADDS_LITERAL = re.compile(r"(fma|mad)ak_")
_WRITES_SCALAR = re.compile(r"v_(cmp|read(first)?lane|s_)")
_WRITES_CARRY = re.compile(r"_co_|div_scale|mad_[iu]64")


def decode(family: Family, code: bytes, offset: int, address: int) -> Instruction:
    """The instruction at `offset` in `code`, which the program knows as `address`."""
    bits = int.from_bytes(code[offset : offset + _LONGEST], "little")
    word = bits & 0xFFFFFFFF
    format = next((f for f in family.formats if word >> f.prefix_shift == f.prefix), None)
    if format is None:
        raise _unknown(word)
    fields = {name: bits >> shift & mask for name, shift, mask in format.fields}
    instruction = Instruction(_mnemonic(family, format, fields, word), format.name, format.size, address)
    _OPERANDS[format.name](instruction, fields, family)
    _read_next_word(instruction, bits >> 8 * format.size & 0xFFFFFFFF, family)
    if family.renumbered:
        _renumber(instruction, family.renumbered, "dst" in fields or format.name == "VOPC")
    if offset + instruction.size > len(code):
        raise Fault("the code ends in the middle of an instruction")
    return instruction


def _unknown(word: int) -> Fault:
    return Fault(f"unknown instruction {word:#010x}")


def _mnemonic(family: Family, format: Format, fields: Fields, word: int) -> str:
    prefix = _SEGMENTS[fields["segment"]] if "segment" in fields else _PREFIXES[format.name[0]]
    name = opcodes(family)[format.name].get(fields["op"])
    if not (name and prefix) or fields.get("gds"):
        raise _unknown(word)
    if fields.get("lds") or fields.get("tfe"):
        raise Fault("the emulator does not have buffer loads with the LDS or the TFE bit")
    return prefix + name


def _renumber(i: Instruction, numbers: dict[int, int], has_destination: bool) -> None:
    i.sources = tuple(numbers.get(source, source) for source in i.sources)
    i.carry = numbers.get(i.carry, i.carry)
    if has_destination:
        i.destination = numbers.get(i.destination, i.destination)
    if i.scalar_offset is not None:
        i.scalar_offset = numbers.get(i.scalar_offset, i.scalar_offset)


def _add_implied_sources(i: Instruction) -> None:
    if _ACCUMULATES.search(i.mnemonic):
        i.sources = (*i.sources[:2], i.destination)
        i.opsel = i.opsel & ~4 | (i.opsel & 8) >> 1
    elif _MULTIPLIES_BY_LITERAL.search(i.mnemonic):
        i.sources = (i.sources[0], LITERAL, i.sources[1])
    elif _ADDS_LITERAL.search(i.mnemonic):
        i.sources = (*i.sources[:2], LITERAL)


def _scalar(i: Instruction, fields: Fields, family: Family) -> None:
    i.destination = fields.get("dst", NULL)
    i.immediate = fields.get("immediate", 0)
    if i.mnemonic == "s_setreg_imm32_b32":
        i.sources = (LITERAL,)
    elif i.mnemonic.startswith("s_sendmsg_rtn"):
        i.immediate = fields["src0"]
    else:
        i.sources = tuple(fields[name] for name in ("src0", "src1") if name in fields)
        _add_implied_sources(i)


def _vector_destination(i: Instruction, number: int) -> int:
    return number if _WRITES_SCALAR.match(i.mnemonic) else V0 + number


def _short_vector(i: Instruction, fields: Fields, family: Family) -> None:
    i.has_short_form = True
    if i.encoding == "VOPC":
        i.destination = EXEC if not family.cdna and i.mnemonic.startswith("v_cmpx") else VCC
    else:
        i.destination = _vector_destination(i, fields["dst"])
    i.sources = (fields["src0"], V0 + fields["src1"], VCC) if "src1" in fields else (fields["src0"],)
    _add_implied_sources(i)
    if i.mnemonic == "v_accvgpr_mov_b32":
        i.destination, i.sources = A0 + fields["dst"], (A0 - V0 + fields["src0"],)


def _vop3(i: Instruction, fields: Fields, family: Family) -> None:
    i.destination = _vector_destination(i, fields["dst"])
    i.sources = (fields["src0"], fields["src1"], fields["src2"], VCC)
    i.neg, i.clamp, i.omod = fields["neg"], bool(fields["clamp"]), fields["omod"]
    if _WRITES_CARRY.search(i.mnemonic):
        i.carry = fields["carry"]
    else:
        i.abs, i.opsel = fields["abs"], fields["opsel"]
    i.has_short_form = fields["op"] < family.first_vop1 + 128
    _add_implied_sources(i)


def _vop3p(i: Instruction, fields: Fields, family: Family) -> None:
    i.destination = V0 + fields["dst"]
    i.sources = (fields["src0"], fields["src1"], fields["src2"])
    if i.mnemonic.startswith(("v_mfma", "v_smfmac")):
        _mfma(i, fields)
    elif i.mnemonic == "v_accvgpr_write_b32":
        i.destination += A0 - V0
    elif i.mnemonic == "v_accvgpr_read_b32":
        i.sources = (fields["src0"] + A0 - V0,)
    else:
        i.neg, i.neg_hi, i.clamp = fields["neg"], fields["neg_hi"], bool(fields["clamp"])
        i.opsel, i.opsel_hi = fields["opsel"], fields["opsel_hi"] | fields["opsel_hi2"] << 2


def _mfma(i: Instruction, fields: Fields) -> None:
    """MFMA gives VOP3P's modifier bits other meanings."""
    in_accumulators = fields["opsel_hi"] | (fields["clamp"] << 2 if "v_mfma" in i.mnemonic else 0)
    i.sources = tuple(
        source + A0 - V0 if source >= V0 and in_accumulators >> n & 1 else source
        for n, source in enumerate(i.sources)
    )
    i.destination += (A0 - V0) * fields["clamp"]
    if "f64" in i.mnemonic:
        i.neg = fields["neg"]
    else:
        i.broadcast = Broadcast(fields["neg_hi"], fields["opsel"] | fields["opsel_hi2"] << 3, fields["neg"])


def _vopd(i: Instruction, fields: Fields, family: Family) -> None:
    name = opcodes(family)["VOPD"].get(fields["y_op"])
    if name is None:
        raise Fault(f"unknown second half {fields['y_op']} of a dual instruction")
    i.partner = Instruction(f"v_{name}", i.encoding, i.size, i.address)
    second = {"src0": fields["y_src0"], "src1": fields["y_src1"]}
    _short_vector(i.partner, {"dst": fields["y_dst"] << 1 | ~fields["dst"] & 1, **second}, family)
    _short_vector(i, fields, family)


@cache
def _offset_mask(family: Family, encoding: str) -> int:
    format = next(f for f in family.formats if f.name == encoding)
    return next(mask for name, _, mask in format.fields if name == "offset")


def _offset(fields: Fields, family: Family, encoding: str) -> int:
    return signed(fields["offset"], _offset_mask(family, encoding).bit_length())


def _smem(i: Instruction, fields: Fields, family: Family) -> None:
    i.destination, i.scalar_address = fields["dst"], fields["base"] * 2
    if fields.get("imm", 1):
        i.immediate = _offset(fields, family, "SMEM")
    else:
        i.scalar_offset = fields["offset"] & 127
    if fields.get("soe", family.renumbered.get(fields["soffset"], fields["soffset"]) != NULL):
        i.scalar_offset = fields["soffset"]


def _data_file(fields: Fields) -> int:
    return A0 if fields.get("acc") else V0


def _ds(i: Instruction, fields: Fields, family: Family) -> None:
    file = _data_file(fields)
    i.destination, i.sources = file + fields["dst"], (file + fields["data0"], file + fields["data1"])
    i.vector_address, i.immediate = V0 + fields["address"], fields["offset"]
    i.returns = "_rtn" in i.mnemonic


def _flat(i: Instruction, fields: Fields, family: Family) -> None:
    file = _data_file(fields)
    i.destination, i.sources = file + fields["dst"], (file + fields["data"],)
    i.immediate, i.returns = _offset(fields, family, "FLAT"), bool(fields["returns"])
    i.device_wide = bool(fields.get("wide"))
    scalar = family.renumbered.get(fields["saddr"], fields["saddr"])
    if i.mnemonic.startswith("flat_"):
        if i.size == 8:  # before RDNA4, its offset has no sign and the top bit is ignored
            i.immediate &= _offset_mask(family, "FLAT") >> 1
    elif scalar not in family.no_scalar_address:
        i.scalar_address = scalar
    if fields.get("sve", scalar == NULL) or not i.mnemonic.startswith("scratch_"):
        i.vector_address = V0 + fields["address"]


def _mubuf(i: Instruction, fields: Fields, family: Family) -> None:
    i.destination = _data_file(fields) + fields["data"]
    i.sources, i.immediate = (i.destination,), fields["offset"]
    i.returns, i.device_wide = bool(fields["returns"]), bool(fields.get("wide"))
    i.scalar_address, i.scalar_offset = fields["resource"] * 4, fields["soffset"]
    i.buffer_index = V0 + fields["address"] if fields["idxen"] else None
    i.vector_address = V0 + fields["address"] + fields["idxen"] if fields["offen"] else None


_OPERANDS: dict[str, Callable[[Instruction, Fields, Family], None]] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), _scalar),
    **dict.fromkeys(SHORT_ENCODINGS, _short_vector),
    "VOP3": _vop3,
    "VOP3P": _vop3p,
    "VOPD": _vopd,
    "SMEM": _smem,
    "DS": _ds,
    "FLAT": _flat,
    "MUBUF": _mubuf,
}


def _read_next_word(i: Instruction, word: int, family: Family) -> None:
    """Takes in the literal constant, DPP word or SDWA word that may follow an instruction."""
    extension = family.extensions.get(i.sources[0]) if i.encoding in family.extensible else None
    if extension == "sdwa":
        _sdwa(i, word)
    elif extension:
        _dpp(i, word, extension)
    elif LITERAL in i.sources or (i.partner and LITERAL in i.partner.sources):
        i.literal = word
        if i.partner:
            i.partner.literal = word
    else:
        return
    i.size += 4


def _dpp(i: Instruction, word: int, extension: str) -> None:
    i.sources = (V0 + (word & 255), *i.sources[1:])
    if extension != "dpp16":
        i.dpp = Dpp(word >> 8, eight=True, fetch_inactive=extension == "dpp8_inactive")
        return
    i.dpp = Dpp(
        word >> 8 & 511, False, bool(word >> 18 & 1), bool(word >> 19 & 1), word >> 28, word >> 24 & 15
    )
    if i.size == 4:
        i.neg, i.abs = _bit_of_each(word, 20, 22), _bit_of_each(word, 21, 23)


def _sdwa(i: Instruction, word: int) -> None:
    sources = [(word & 255) + (0 if word >> 23 & 1 else V0), *i.sources[1:]]
    if word >> 31 and len(sources) > 1:
        sources[1] -= V0
    i.sources = tuple(sources)
    i.neg, i.abs = _bit_of_each(word, 20, 28), _bit_of_each(word, 21, 29)
    selected, extended = (word >> 16 & 7, word >> 24 & 7), _bit_of_each(word, 19, 27)
    if i.encoding == "VOPC":
        if word >> 15 & 1 and i.destination != EXEC:
            i.destination = word >> 8 & 127
        i.sdwa = Sdwa(selected, extended, 6, 0)
    else:
        i.clamp, i.omod = bool(word >> 13 & 1), word >> 14 & 3
        i.sdwa = Sdwa(selected, extended, word >> 8 & 7, word >> 11 & 3)


def _bit_of_each(word: int, first: int, second: int) -> int:
    return word >> first & 1 | (word >> second & 1) << 1
