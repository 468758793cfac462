"""The scalar ALU's integer instructions, as functions of Python ints."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial

from ptxlate.emulator.encoding.instruction import EXEC, signed
from ptxlate.emulator.semantics.operands import Action, Operands, ScalarReader, bits_of
from ptxlate.emulator.semantics.registry import BINDERS
from ptxlate.emulator.waves import SCC_SLOT, Waves, each

Function = Callable[..., int]


def _define(name: str, signature: str, function: Function, flag: Function | None = None) -> None:
    """`signature` is "result = sources". A function's result is cut to its type afterwards.

    A source is a type, `scc`, or a type after `d:` for the destination's old value or after `k:` for the
    instruction's constant. `flag` gives SCC from the uncut result and the sources.
    """
    result, _, *sources = signature.split()
    BINDERS[name] = partial(_bind, result=result, sources=sources, function=function, flag=flag)


def _source(operands: Operands, position: int, source: str) -> ScalarReader:
    i = operands.instruction
    role, _, type = source.rpartition(":")
    if source == "scc":
        return lambda w: w.s[SCC_SLOT]
    if role == "k":
        operands.names.append(hex(i.immediate))
        value = signed(i.immediate, 16) if type[0] == "i" else i.immediate
        return lambda w: value
    return operands.scalar_source(i.destination if role else i.sources[position], type)


def _bind(
    operands: Operands, result: str, sources: list[str], function: Function, flag: Function | None
) -> Action:
    write = None if result == "scc" else operands.scalar_destination(operands.instruction.destination, result)
    readers = [_source(operands, position, source) for position, source in enumerate(sources)]
    mask = (1 << bits_of(result)) - 1 if write else 1

    def run(w: Waves) -> None:
        values = [read(w) for read in readers]
        uncut = each(function, *values)
        if flag:
            w.s[SCC_SLOT] = each(flag, uncut, *values)
        if write:
            write(w, each(operator.and_, uncut, mask))
        else:
            w.s[SCC_SLOT] = each(int, uncut)

    return run


def _nonzero(bits: int) -> Function:
    mask = (1 << bits) - 1
    return lambda result, *_: 1 if result & mask else 0


def _carry(result: int, *_: int) -> int:
    return 1 if result >> 32 else 0


def _overflow(result: int, *_: int) -> int:
    return 0 if -(1 << 31) <= result < 1 << 31 else 1


def _extract(value: int, field: int, bits: int, is_signed: bool) -> int:
    width = field >> 16 & 127
    extracted = value >> field % bits & (1 << width) - 1
    return signed(extracted, width) if is_signed and width else extracted


def _leading_zeros(value: int, bits: int) -> int:
    return bits - value.bit_length() if value else -1


def _by_quads(value: int, bits: int, spacing: int, filling: int) -> int:
    return sum(filling << spacing * quad for quad in range(bits // 4) if value >> 4 * quad & 15)


_LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
    "and_not0": lambda a, b: ~a & b,
    "or_not0": lambda a, b: ~a | b,
    "and_not1": lambda a, b: a & ~b,
    "or_not1": lambda a, b: a | ~b,
}
_COMPARISONS: dict[str, Function] = {"lg": operator.ne} | {
    name: getattr(operator, name) for name in ("eq", "gt", "ge", "lt", "le")
}


def _bind_exec_update(operands: Operands, function: Function, bits: int, saves_old: bool) -> Action:
    i, type, mask = operands.instruction, f"u{bits}", (1 << bits) - 1
    save, read = operands.scalar_destination(i.destination, type), operands.scalar_source(i.sources[0], type)
    implied = operands.unnamed()
    read_exec, write_exec = implied.scalar_source(EXEC, type), implied.scalar_destination(EXEC, type)

    def run(w: Waves) -> None:
        old = read_exec(w)
        new = each(lambda a, b: function(a, b) & mask, read(w), old)
        save(w, old if saves_old else new)
        write_exec(w, new)
        w.s[SCC_SLOT] = each(lambda value: 1 if value else 0, new)

    return run


def _define_for_width(bits: int) -> None:
    u, i, nonzero = f"u{bits}", f"i{bits}", _nonzero(bits)
    for name, function in _LOGIC.items():
        _define(f"s_{name}_b{bits}", f"{u} = {u} {u}", function, nonzero)
        update = partial(_bind_exec_update, function=function, bits=bits)
        BINDERS[f"s_{name}_saveexec_b{bits}"] = partial(update, saves_old=True)
        BINDERS[f"s_{name}_wrexec_b{bits}"] = partial(update, saves_old=False)
    _define(f"s_mov_b{bits}", f"{u} = {u}", int)
    _define(f"s_not_b{bits}", f"{u} = {u}", operator.invert, nonzero)
    _define(f"s_cmov_b{bits}", f"{u} = {u} d:{u} scc", lambda a, old, scc: a if scc else old)
    _define(f"s_cselect_b{bits}", f"{u} = {u} {u} scc", lambda a, b, scc: a if scc else b)
    _define(f"s_lshl_b{bits}", f"{u} = {u} u32", lambda a, n: a << n % bits, nonzero)
    _define(f"s_lshr_b{bits}", f"{u} = {u} u32", lambda a, n: a >> n % bits, nonzero)
    _define(f"s_ashr_i{bits}", f"{u} = {i} u32", lambda a, n: a >> n % bits, nonzero)
    _define(f"s_bfe_u{bits}", f"{u} = {u} u32", partial(_extract, bits=bits, is_signed=False), nonzero)
    _define(f"s_bfe_i{bits}", f"{u} = {i} u32", partial(_extract, bits=bits, is_signed=True), nonzero)
    _define(f"s_bfm_b{bits}", f"{u} = u32 u32", lambda width, first: (1 << width % bits) - 1 << first % bits)
    _define(f"s_brev_b{bits}", f"{u} = {u}", lambda a: int(f"{a:0{bits}b}"[::-1], 2))
    _define(f"s_bcnt0_i32_b{bits}", f"u32 = {u}", lambda a: bits - a.bit_count(), nonzero)
    _define(f"s_bcnt1_i32_b{bits}", f"u32 = {u}", int.bit_count, nonzero)
    _define(f"s_ctz_i32_b{bits}", f"u32 = {u}", lambda a: (a & -a).bit_length() - 1)
    _define(f"s_ff0_i32_b{bits}", f"u32 = {i}", lambda a: (~a & a + 1).bit_length() - 1)
    _define(f"s_clz_i32_u{bits}", f"u32 = {u}", partial(_leading_zeros, bits=bits))
    _define("s_cls_i32" + "_i64" * (bits == 64), f"u32 = {i}", lambda a: _leading_zeros(max(a, ~a), bits))
    _define(f"s_bitset0_b{bits}", f"{u} = u32 d:{u}", lambda n, old: old & ~(1 << n % bits))
    _define(f"s_bitset1_b{bits}", f"{u} = u32 d:{u}", lambda n, old: old | 1 << n % bits)
    _define(f"s_bitcmp0_b{bits}", f"scc = {u} u32", lambda a, n: ~a >> n % bits & 1)
    _define(f"s_bitcmp1_b{bits}", f"scc = {u} u32", lambda a, n: a >> n % bits & 1)
    _define(f"s_wqm_b{bits}", f"{u} = {u}", lambda a: _by_quads(a, bits, 4, 15), nonzero)
    _define(f"s_quadmask_b{bits}", f"{u} = {u}", lambda a: _by_quads(a, bits, 1, 1), nonzero)


def _define_for_type(t: str) -> None:
    for name, function in _COMPARISONS.items():
        _define(f"s_cmp_{name}_{t}", f"scc = {t} {t}", function)
        _define(f"s_cmpk_{name}_{t}", f"scc = d:{t} k:{t}", function)
    _define(f"s_min_{t}", f"u32 = {t} {t}", min, lambda _, a, b: int(a < b))
    _define(f"s_max_{t}", f"u32 = {t} {t}", max, lambda _, a, b: int(a >= b))
    _define(f"s_mul_hi_{t}", f"u32 = {t} {t}", lambda a, b: a * b >> 32)


def _define_shifted_add(n: int) -> None:
    _define(f"s_lshl{n}_add_u32", "u32 = u32 u32", lambda a, b: (a << n) + b, _carry)


for _bits in (32, 64):
    _define_for_width(_bits)
for _type in ("u32", "i32"):
    _define_for_type(_type)
for _shift in (1, 2, 3, 4):
    _define_shifted_add(_shift)

_define("s_add_u32", "u32 = u32 u32", operator.add, _carry)
_define("s_sub_u32", "u32 = u32 u32", operator.sub, _carry)
_define("s_addc_u32", "u32 = u32 u32 scc", lambda a, b, carry: a + b + carry, _carry)
_define("s_subb_u32", "u32 = u32 u32 scc", lambda a, b, borrow: a - b - borrow, _carry)
_define("s_add_i32", "u32 = i32 i32", operator.add, _overflow)
_define("s_sub_i32", "u32 = i32 i32", operator.sub, _overflow)
_define("s_mul_i32", "u32 = u32 u32", operator.mul)
_define("s_add_nc_u64", "u64 = u64 u64", operator.add)
_define("s_sub_nc_u64", "u64 = u64 u64", operator.sub)
_define("s_mul_u64", "u64 = u64 u64", operator.mul)
_define("s_abs_i32", "u32 = i32", abs, _nonzero(32))
_define("s_absdiff_i32", "u32 = i32 i32", lambda a, b: abs(signed(a - b, 32)), _nonzero(32))
_define("s_sext_i32_i8", "u32 = u32", lambda a: signed(a, 8))
_define("s_sext_i32_i16", "u32 = u32", lambda a: signed(a, 16))
_define("s_pack_ll_b32_b16", "u32 = u32 u32", lambda a, b: a & 0xFFFF | b << 16)
_define("s_pack_lh_b32_b16", "u32 = u32 u32", lambda a, b: a & 0xFFFF | b & 0xFFFF0000)
_define("s_pack_hl_b32_b16", "u32 = u32 u32", lambda a, b: a >> 16 | b << 16)
_define("s_pack_hh_b32_b16", "u32 = u32 u32", lambda a, b: a >> 16 | b & 0xFFFF0000)
_define("s_bitreplicate_b64_b32", "u64 = u32", lambda a: 3 * int(f"{a:b}", 4))
_define("s_cmp_eq_u64", "scc = u64 u64", operator.eq)
_define("s_cmp_lg_u64", "scc = u64 u64", operator.ne)
_define("s_movk_i32", "u32 = k:i32", int)
_define("s_cmovk_i32", "u32 = k:i32 d:u32 scc", lambda k, old, scc: k if scc else old)
_define("s_addk_i32", "u32 = d:i32 k:i32", operator.add, _overflow)
_define("s_mulk_i32", "u32 = d:u32 k:i32", operator.mul)
