"""Keeps the back end from folds that change an integer result, or the lane that it comes from."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache

from ptxlate.codegen.text import CALL, FLAGS, NAME, OPERANDS, TYPE, VALUE, Function, line, replaced, width
from ptxlate.targets import Target

_UNSIGNED_DOT = re.compile(r"@llvm\.amdgcn\.udot4\((i32 [^,]+), ")


def byte_dot_feature(target: Target) -> str:
    """The fold needs both an unsigned and a signed v_dot4, and each GPU has another way to one of them."""
    return "dot7-insts" if "dot4_mixed" in target.features else "dot1-insts"


def use_mixed_dot(function: Function, target: Target) -> None:
    if "dot4_mixed" in target.features:
        function.body = _UNSIGNED_DOT.sub(r"@llvm.amdgcn.sudot4(i1 false, \1, i1 false, ", function.body)


_EXACT_BITS = 22
_DIVISION = line(rf"{NAME} = (?P<sign>[su])(?:div|rem) {FLAGS}{OPERANDS}")
_LIMITED = re.compile(
    rf"and i\d+ {NAME}, (?P<mask>\d+)|zext {FLAGS}i(?P<bits>\d+) |.* range\(i\d+ \d+, (?P<end>\d+)\) "
)


def _is_small(function: Function, value: str) -> bool:
    if limit := _LIMITED.match(function.definitions.get(value, "")):
        return int(limit["bits"] or int(limit["mask"] or limit["end"]).bit_length()) <= _EXACT_BITS
    return value.isdigit() and int(value).bit_length() <= _EXACT_BITS


def hide_divisors(function: Function, target: Target) -> None:
    """A wide division may still shrink to 32 bits, but not a signed one, where -2^31 / -1 would overflow."""

    def hide(match: re.Match[str]) -> str:
        type, dividend, divisor = match.group("type", "x", "y")
        if divisor[0] != "%" or width(type) <= _EXACT_BITS or _is_small(function, dividend):
            return match[0]
        return replaced(match, y=function.hide(type, divisor, signed=False))

    if "div " in function.body or "rem " in function.body:
        function.rewrite(_DIVISION, hide)


_MOVES_BYTES = line(
    rf"(?P<name>{NAME}) = (?P<opcode>ashr|sdiv|lshr|shl|and|sext|zext|trunc) {FLAGS}"
    rf"(?:<\d+ x )?i(?P<bits>\d+)>? (?P<x>{NAME})(?:, (?:splat \(i\d+ )?(?P<y>-?\d+)| to (?P<to>{TYPE}))?"
)
_JOINS_BYTES = line(
    rf"{NAME} = (?:(?P<opcode>or|add|xor) {FLAGS}|{CALL}@llvm\.(?:fsh[lr]|amdgcn\.perm)[\w.]*\(){OPERANDS}"
)


def _sign_copies(function: Function) -> dict[str, int]:
    """For each value with whole bytes that only repeat a sign, the mask of those bits."""
    copies: dict[str, int] = {}
    for match in _MOVES_BYTES.finditer(function.body):
        opcode, old = match["opcode"], copies.get(match["x"], 0)
        if not old and opcode not in ("ashr", "sdiv", "sext"):
            continue
        bits, operand = int(match["bits"]), match["y"] and int(match["y"])
        ones = (1 << bits) - 1
        if match["to"]:
            new = (old | (~ones if opcode == "sext" and bits > 1 else 0)) & ((1 << width(match["to"])) - 1)
        elif opcode == "and":
            new = old & (operand or ones)
        elif opcode == "sdiv":
            new = ones if operand and abs(operand).bit_count() == 1 else 0
        elif not operand or operand % 8:
            new = 0
        elif opcode == "shl":
            new = old << operand & ones
        else:
            new = old >> operand | (ones & ~(ones >> operand) if opcode == "ashr" else 0)
        if new:
            copies[match["name"]] = new
    return copies


def hide_sign_bytes(function: Function, target: Target) -> None:
    """The match starts at an `or` or a funnel shift, and gives up at an operation that it does not know."""
    if not (copies := _sign_copies(function)):
        return

    def has_zero_byte(value: str) -> bool:
        """A sum becomes an `or` if its terms have no bit in common."""
        return function.definitions.get(value, "").startswith(("and", "shl", "lshr", "zext"))

    def hide(match: re.Match[str]) -> str:
        operands = {side: match[side] for side in "xy"}
        if copies.keys().isdisjoint(operands.values()):
            return match[0]
        if match["opcode"] in ("add", "xor") and not all(map(has_zero_byte, operands.values())):
            return match[0]
        hidden = {side: function.hide(match["type"], x) for side, x in operands.items() if x in copies}
        return replaced(match, **hidden)

    function.rewrite(_JOINS_BYTES, hide)


_WIDE_OR = line(rf"{NAME} = or {FLAGS}(?P<type>i64|i128|<\d+ x i32>) (?P<x>{NAME}), (?P<y>{NAME})")
_ONES = re.compile(r"(?!and |getelementptr ).*[ <]-\d|.*[ <]4294967295\b")
_ONES_DEPTH = 4


def hide_halves_of_ones(function: Function, target: Target) -> None:
    """A wide `or` is cut in two late, when only a constant with many ones can have made a half all ones."""

    @cache
    def near_ones(value: str, depth: int) -> bool:
        text = function.definitions.get(value, "load")
        if not depth or text.startswith(("load", "ptrtoint", "zext", "mul")):
            return False
        return bool(_ONES.match(text)) or any(near_ones(x, depth - 1) for x in re.findall(NAME, text))

    def hide(match: re.Match[str]) -> str:
        sides = (side for side in "xy" if near_ones(match[side], _ONES_DEPTH))
        return replaced(match, **{side: function.hide(match["type"], match[side]) for side in sides})

    function.rewrite(_WIDE_OR, hide)


_AND = line(rf"{NAME} = and i32 (?P<x>{NAME}), (?P<y>{NAME})")


def hide_masked_thread_numbers(function: Function, target: Target) -> None:
    def hide(match: re.Match[str]) -> str:
        sides = (x for x in "xy" if "@llvm.amdgcn.workitem.id.x(" in function.definitions.get(match[x], ""))
        return replaced(match, **{side: function.hide("i32", match[side]) for side in sides})

    function.rewrite(_AND, hide)


_WIDE_EQUALITY = line(rf"{NAME} = icmp {FLAGS}(?:eq|ne) (?P<type>i128) {NAME}, (?P<y>-?\d{{19,}})")


def hide_wide_constants(function: Function, target: Target) -> None:
    if " i128 " in function.body:
        function.rewrite(_WIDE_EQUALITY, lambda match: replaced(match, y=function.hide("i128", match["y"])))


_DPP = line(
    rf"(?P<name>{NAME}) = (?P<call>{CALL}@llvm\.amdgcn\.update\.dpp\.\w+\((?P<type>{TYPE}) (?P<old>{VALUE}), "
    rf"{TYPE} (?P<source>{VALUE}), .*)"
)
_BITCAST = re.compile(rf"bitcast (?:i32|float) ({NAME}) to (?:i32|float)$")
_COMMUTES = line(
    rf"{NAME} = (?:fadd {FLAGS}|{CALL}@llvm\.(?:max|min)(?:imum)?num\.f32\()"
    rf"float ({NAME}), (?:float )?({NAME})"
)


def keep_dpp_moves(function: Function, target: Target) -> None:
    """Leave the fold only the steps of a reduction in f32, x + dpp(x), for which every GPU has a form."""
    if "@llvm.amdgcn.update.dpp" not in function.body:
        return

    def origin(value: str) -> str:
        cast = _BITCAST.match(function.definitions.get(value, ""))
        return cast[1] if cast else value

    uses = Counter(re.findall(NAME, function.body))  # with the definition
    steps = {
        (origin(moved), origin(own))
        for pair in _COMMUTES.findall(function.body)
        for moved, own in (pair, pair[::-1])
        if uses[moved] == uses[origin(moved)] == 2
    }

    def keep(match: re.Match[str]) -> str:
        if (match["name"], origin(match["source"])) in steps:
            return match[0]
        return replaced(match, call=function.copy_of(match["type"], function.emit(match["call"])))

    function.rewrite(_DPP, keep)
