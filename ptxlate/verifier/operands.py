"""Operands that an encoding can express, but that the manuals forbid or silicon gets wrong."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from ptxlate.emulator.encoding.instruction import A0, LITERAL, V0, Instruction
from ptxlate.emulator.semantics.dpp import moved_source
from ptxlate.verifier.functions import Function, Problem
from ptxlate.verifier.ops import Op, first_register, mask_of

_NO_DPP = re.compile(
    r"v_(mul_lo_u32|mul_hi_[iu]32$|read|writelane|swap|permlane|div_(scale|fmas|fixup_f32)|fma[am]k|s_|"
    r"pk_(?!fmac)|dot[48]_[iu]|wmma|swmmac)"
)
_WIDE_SHIFT = re.compile(r"v_[al]sh[lr]rev_[bi]64")
_ROW_BROADCASTS = range(0x150, 0x160)  # the only DPP that CDNA has on 64 bits
_BANKS = (4, 4, 2)  # that the registers of a dual instruction's sources must differ in


def _dpp(op: Op) -> Iterator[str]:
    i, gpu = op.i, op.gpu
    assert i.dpp
    wide = any(len(r) > 1 and r.start >= V0 for r in op.read_ranges + op.written_ranges)
    if _NO_DPP.match(op.name) or (wide and not (gpu.family.cdna and i.dpp.control in _ROW_BROADCASTS)):
        yield "this operation cannot have DPP"
    if LITERAL in i.sources:
        yield "an instruction with DPP cannot have a literal"
    # The field of a source that the operation lacks is zero, which reads as s0.
    second = i.sources[1] if len(i.sources) > 1 else V0
    if gpu.generation == "rdna3" and second < V0 and (second or op.source(1)):
        yield "with DPP, the second source must be a vector register"
    if moved_source(i, gpu):
        yield "silicon applies DPP to the other source of a reversed operation"


def _scalar_values(op: Op) -> Iterator[str]:
    i, cdna = op.i, op.gpu.family.cdna
    scalars = [r for r in op.read_ranges if r.start < V0]
    halves = {r.start + 1 for r in scalars if len(r) > 1}
    literal = LITERAL in i.sources or (i.partner is not None and LITERAL in i.partner.sources)
    count, limit = (
        len({r.start for r in scalars} - halves) + literal,
        1 if cdna or _WIDE_SHIFT.match(op.name) else 2,
    )
    if count > limit and op.name != "v_writelane_b32":
        yield f"it reads {count} scalar values, and the limit is {limit}"
    if literal and cdna and i.encoding in ("VOP3", "VOP3P"):
        yield "this encoding cannot have a literal"


def _ports(i: Instruction) -> list[int]:
    """The operand at each of the three ports of the register file, or 0."""
    if "_mov_" in i.mnemonic:
        return [i.sources[0], 0, 0]
    return [number if number >= V0 else 0 for number in i.sources[:3]]


def _dual(op: Op, partner: Instruction) -> Iterator[str]:
    rdna4 = op.gpu.generation == "rdna4"
    if op.gpu.wave_size != 32:
        yield "a dual instruction needs a wave of 32 lanes"
    if rdna4 and "_mov_" in op.name and "_mov_" in partner.mnemonic:
        return  # the second move uses the third port
    for x, y, banks in zip(_ports(op.i), _ports(partner), _BANKS, strict=True):
        if min(x, y) >= V0 and (x - y) % banks == 0 and not (rdna4 and x == y):
            yield f"v{x - V0} and v{y - V0} are in one bank"


@lru_cache(maxsize=1 << 16)
def _causes(op: Op) -> tuple[str, ...]:
    if op.problem:
        return (f"it cannot be checked: {op.problem}",)
    causes = [*_scalar_values(op)] if op.valu else []
    if op.i.dpp:
        causes += _dpp(op)
    if op.i.partner:
        causes += _dual(op, op.i.partner)
    for registers in op.read_ranges + op.written_ranges:
        vector = registers.start >= V0
        alignment = 1 if len(registers) == 1 or (vector and not op.gpu.family.cdna) else 2
        alignment = 4 if not vector and len(registers) > 2 else alignment
        if registers.start % alignment:
            causes.append(f"{first_register(1 << registers.start)} is not a multiple of {alignment}")
    return tuple(causes)


def check(function: Function) -> Iterator[Problem]:
    settings = function.settings
    missing = [
        range(V0 + settings.vector_registers, A0),
        range(A0 + settings.accumulation_registers, A0 + 256),
    ]
    beyond = mask_of(r for r in missing if r) if function.is_kernel else 0
    for op, places in function.places.items():
        causes = _causes(op)
        if op.touches & beyond:
            causes += (f"the kernel's descriptor does not ask for {first_register(op.touches & beyond)}",)
        if causes:
            yield from ((index, "operand", cause) for cause in causes for index in places)
