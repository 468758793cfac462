"""Where each family of GPUs puts the fields of an instruction, and what its opcodes are called.

A file in opcodes/ has a `[SECTION]` for each encoding. A number gives the opcode of the next name,
and the names after it count on from there. Names lack their prefix (`v_`, `s_`, `ds_`, ...). A later
file changes an earlier one, with `-` for an opcode that it drops. Graphics instructions are left out.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from importlib import resources

from ptxlate.emulator.encoding.instruction import M0, NULL, SHORT_ENCODINGS


@dataclass(frozen=True)
class Format:
    name: str
    prefix: int  # the leading bits of the first word
    prefix_shift: int
    size: int
    fields: tuple[tuple[str, int, int], ...]  # name, shift, mask


def _formats(*rows: tuple[str, str, int, str]) -> dict[str, Format]:
    """Each row is a name, the leading bits, a size in bytes, and fields as `name:first_bit:width`."""
    formats = {}
    for name, prefix, size, layout in rows:
        parts = [field.split(":") for field in layout.split()]
        fields = tuple((key, int(first), (1 << int(width)) - 1) for key, first, width in parts)
        formats[name] = Format(name, int(prefix, 2), 32 - len(prefix), size, fields)
    return formats


_THREE_SOURCES = "dst:0:8 src0:32:9 src1:41:9 src2:50:9 neg:61:3 clamp:15:1"
_VOP3 = f"op:16:10 {_THREE_SOURCES} abs:8:3 opsel:11:4 carry:8:7 omod:59:2"
_VOP3P = f"op:16:7 {_THREE_SOURCES} neg_hi:8:3 opsel:11:3 opsel_hi2:14:1 opsel_hi:59:2"
_DS = "offset:0:16 address:32:8 data0:40:8 data1:48:8 dst:56:8"
_FLAT = "op:18:7 address:32:8 data:40:8 saddr:48:7 dst:56:8"
_MUBUF = "offset:0:12 returns:14:1 address:32:8 data:40:8 resource:48:5 soffset:56:8"
_RDNA4_MEMORY = "op:14:8 wide:51:1 returns:52:1 address:64:8 offset:72:24"
_RDNA4_BUFFER = "soffset:0:7 tfe:22:1 data:32:8 resource:43:5 offen:62:1 idxen:63:1"

_COMMON = _formats(
    ("SOP1", "101111101", 4, "op:8:8 dst:16:7 src0:0:8"),
    ("SOPC", "101111110", 4, "op:16:7 src0:0:8 src1:8:8"),
    ("SOPP", "101111111", 4, "op:16:7 immediate:0:16"),
    ("SOPK", "1011", 4, "op:23:5 dst:16:7 immediate:0:16"),
    ("SOP2", "10", 4, "op:23:7 dst:16:7 src0:0:8 src1:8:8"),
    ("VOP1", "0111111", 4, "op:9:8 dst:17:8 src0:0:9"),
    ("VOPC", "0111110", 4, "op:17:8 src0:0:9 src1:9:8"),
    ("VOP2", "0", 4, "op:25:6 dst:17:8 src0:0:9 src1:9:8"),
)
_RDNA3 = _COMMON | _formats(
    ("VOP3", "110101", 8, _VOP3),
    ("VOP3P", "11001100", 8, _VOP3P),
    ("VOPD", "110010", 8, "op:22:4 dst:56:8 src0:0:9 src1:9:8 y_op:17:5 y_dst:49:7 y_src0:32:9 y_src1:41:8"),
    ("SMEM", "111101", 8, "op:18:8 base:0:6 dst:6:7 offset:32:21 soffset:57:7"),
    ("DS", "110110", 8, f"op:18:8 {_DS} gds:17:1"),
    ("FLAT", "110111", 8, f"{_FLAT} offset:0:13 returns:14:1 segment:16:2 sve:55:1"),
    ("MUBUF", "111000", 8, f"op:18:8 {_MUBUF} tfe:53:1 offen:54:1 idxen:55:1"),
)
_RDNA2 = {name: format for name, format in _RDNA3.items() if name != "VOPD"} | _formats(
    ("FLAT", "110111", 8, f"{_FLAT} offset:0:12 returns:16:1 segment:14:2"),
    ("MUBUF", "111000", 8, f"op:18:8 {_MUBUF} offen:12:1 idxen:13:1 lds:16:1 tfe:55:1"),
)
_RDNA4 = _RDNA3 | _formats(
    ("SMEM", "111101", 8, "op:13:6 base:0:6 dst:6:7 offset:32:24 soffset:57:7"),
    ("FLAT", "111011", 12, f"{_RDNA4_MEMORY} segment:24:2 saddr:0:7 dst:32:8 sve:49:1 data:55:8"),
    ("MUBUF", "110001", 12, f"{_RDNA4_MEMORY} {_RDNA4_BUFFER}"),
)
_CDNA = _COMMON | _formats(
    ("VOP3P", "110100111", 8, _VOP3P),
    ("VOP3", "110100", 8, _VOP3),
    ("SMEM", "110000", 8, "op:18:8 base:0:6 dst:6:7 soe:14:1 imm:17:1 offset:32:21 soffset:57:7"),
    ("DS", "110110", 8, f"op:17:8 {_DS} gds:16:1 acc:25:1"),
    ("FLAT", "110111", 8, f"{_FLAT} offset:0:13 returns:16:1 segment:14:2 sve:13:1 acc:55:1"),
    ("MUBUF", "111000", 8, f"op:18:7 {_MUBUF} offen:12:1 idxen:13:1 wide:15:1 lds:16:1 acc:55:1"),
)


@dataclass(frozen=True, eq=False)
class Family:
    formats: tuple[Format, ...]  # longest prefix first
    opcode_files: tuple[str, ...]
    first_vop1: int  # the VOP3 opcode of VOP1's opcode 0
    extensions: dict[int, str]  # values of the first source that announce one more word
    extensible: tuple[str, ...]  # the encodings in which they do
    renumbered: dict[int, int]  # operands that RDNA3 numbers otherwise
    no_scalar_address: tuple[int, ...]
    true16: bool  # whether a 32-bit encoding names the half of a register in bit 7 of its number
    cdna: bool  # v_cmpx writes a scalar destination too, and moves have an indexing mode


def _family(formats: dict[str, Format]) -> Family:
    return Family(
        formats=tuple(sorted(formats.values(), key=lambda format: format.prefix_shift)),
        opcode_files=(),
        first_vop1=384,
        extensions={233: "dpp8", 234: "dpp8_inactive", 250: "dpp16"},
        extensible=(*SHORT_ENCODINGS, "VOP3", "VOP3P"),
        renumbered={},
        no_scalar_address=(NULL, 127),
        true16=True,
        cdna=False,
    )


RDNA2 = replace(
    _family(_RDNA2),
    opcode_files=("rdna2",),
    extensions={233: "dpp8", 234: "dpp8_inactive", 249: "sdwa", 250: "dpp16"},
    extensible=SHORT_ENCODINGS,
    renumbered={124: M0, 125: NULL},
    true16=False,
)
RDNA3 = replace(_family(_RDNA3), opcode_files=("rdna3",))
RDNA3_5 = replace(RDNA3, opcode_files=("rdna3", "rdna3.5"))
RDNA4 = replace(_family(_RDNA4), opcode_files=("rdna4",))
CDNA3 = replace(
    _family(_CDNA),
    opcode_files=("cdna3",),
    first_vop1=320,
    extensions={249: "sdwa", 250: "dpp16"},
    extensible=SHORT_ENCODINGS,
    renumbered={124: M0},
    no_scalar_address=(127,),
    true16=False,
    cdna=True,
)
CDNA2 = replace(CDNA3, opcode_files=("cdna3", "cdna2"))
CDNA4 = replace(CDNA3, opcode_files=("cdna3", "cdna4"))


@cache
def opcodes(family: Family) -> dict[str, dict[int, str]]:
    """For each encoding, the name of each opcode."""
    tables: dict[str, dict[int, str]] = {}
    for name in family.opcode_files:
        text = resources.files("ptxlate.emulator.encoding").joinpath(f"opcodes/{name}.txt").read_text("ascii")
        for section in text.split("\n[")[1:]:
            encoding, _, body = section.partition("]")
            _read_section(body, tables.setdefault(encoding, {}))
    for encoding, first in (("VOPC", 0), ("VOP2", 256), ("VOP1", family.first_vop1)):
        tables["VOP3"] = {first + op: name for op, name in tables[encoding].items()} | tables["VOP3"]
    return tables


def _read_section(body: str, table: dict[int, str]) -> None:
    opcode = 0
    for word in body.split():
        if word.isdigit():
            opcode = int(word)
            continue
        if word == "-":
            del table[opcode]
        else:
            table[opcode] = word
        opcode += 1
