"""Keeps LLVM from folds that change a floating-point result."""

from __future__ import annotations

import re

from ptxlate.codegen.text import FLAGS, NAME, OPERANDS, TYPE, Function, line, replaced, width
from ptxlate.targets import Target

_SUM = line(rf"{NAME} = (?P<opcode>fadd|fsub) {FLAGS}{OPERANDS}")
_HAS_ZERO = re.compile(r"zeroinitializer|(?<![-\d%.])(?:0\.000000e\+00|0x[HR]0000)")


def hide_added_zeros(function: Function, target: Target) -> None:
    """The back end makes 0 - x of -x + 0 too."""

    def hide(match: re.Match[str]) -> str:
        side = "x" if match["opcode"] == "fsub" else "y"
        if match[side][0] == "%" or not _HAS_ZERO.search(match[side]):
            return match[0]
        return replaced(match, **{side: function.hide(match["type"], match[side])})

    function.rewrite(_SUM, hide)


_UNEQUAL = line(rf"{NAME} = fcmp {FLAGS}(?:one|ueq) {OPERANDS}")


def hide_compared_constants(function: Function, target: Target) -> None:
    def hide(match: re.Match[str]) -> str:
        constant = match["y"]
        if constant[0] == "%" or re.search(r"0x7FF0{13}|0xH7C00|0\.000000e\+00", constant):  # never folded
            return match[0]
        return replaced(match, y=function.hide(match["type"], constant))

    if "fcmp" in function.body:
        function.rewrite(_UNEQUAL, hide)


_TO_INTEGER = line(rf"{NAME} = (?P<cast>fpto[su]i {TYPE} (?P<x>{NAME}) to i32)")


def hide_saturated_integers(function: Function, target: Target) -> None:
    """The lowering hides the source of a conversion that relies on the hardware to saturate."""

    def hide(match: re.Match[str]) -> str:
        if ' asm "' not in function.definitions.get(match["x"], ""):
            return match[0]
        return replaced(match, cast=function.copy_of("i32", function.emit(match["cast"])))

    if "fpto" in function.body and "itofp" in function.body:
        function.rewrite(_TO_INTEGER, hide)


_FROM_INTEGER = line(
    rf"(?P<name>{NAME}) = (?P<cast>[su]itofp i(?:32|64) {NAME} to (?P<type>half|float|double))"
)
_FENCED = line(rf"{NAME} = (?P<call>.*@llvm\.arithmetic\.fence\.\w+\((?P<type>{TYPE}) (?P<x>[^()]*)\).*)")


def fence_conversions(module: str) -> str:
    """Before the optimiser, which also joins a conversion to a wider float with one from there to f16."""
    if " to half" not in module:
        return module
    fence = r"call \g<type> @llvm.arithmetic.fence(\g<type> \g<name>-raw)"
    return _FROM_INTEGER.sub(rf"  \g<name>-raw = \g<cast>\n  \g<name> = {fence}", module)


def remove_fences(function: Function, target: Target) -> None:
    """The back end has no such fold, and cannot compile every fence."""
    if "@llvm.arithmetic.fence" in function.body:
        function.rewrite(_FENCED, lambda m: replaced(m, call=f"bitcast {m['type']} {m['x']} to {m['type']}"))


_TO_HALF = line(rf"{NAME} = fptrunc {FLAGS}(?P<type>float|<2 x float>) (?P<x>{NAME}) to (?:half|<2 x half>)")
_MAY_BE_PRODUCT = re.compile(r"f(?:mul|div|add|sub|neg) |.*@llvm\.(?:fma|fabs)\.")


def round_products_twice(function: Function, target: Target) -> None:
    def hide(match: re.Match[str]) -> str:
        if not _MAY_BE_PRODUCT.match(function.definitions.get(match["x"], "")):
            return match[0]
        return replaced(match, x=function.emit(function.copy_of(match["type"], match["x"])))

    if "fptrunc" in function.body:
        function.rewrite(_TO_HALF, hide)


_ATOMIC_SUM = line(
    rf"{NAME} = atomicrmw fadd (?P<type>ptr(?: addrspace\(\d\))?) (?P<address>.*), (?:float|double) "
)


def part_atomic_sums(function: Function, target: Target) -> None:
    """LLVM adds up a wave's terms first if it knows that their address is uniform."""

    def part(match: re.Match[str]) -> str:
        return replaced(match, address=function.emit(function.copy_of(match["type"], match["address"])))

    if "atomicrmw fadd" in function.body:
        function.rewrite(_ATOMIC_SUM, part)


_EXTREME = line(rf"(?P<name>{NAME}) = .*@llvm\.(?:min|max)imumnum\.\w+\({OPERANDS}")
_PASSES_BITS = re.compile(rf"(?:bitcast|trunc|extractelement|and) {FLAGS}({TYPE}) ({NAME})")
_FLOAT = re.compile(r"half|float|double")
_QUIET = re.compile(
    r"f(?:add|sub|mul|div|pext|ptrunc) |[su]itofp |.*@llvm\.(?:fma|m..imumnum|canonicalize)\."
)


def quiet_signalling_nans(function: Function, target: Target) -> None:
    """Before RDNA4, v_min and v_max give a NaN for a signalling one, so it must be made quiet first."""
    if target.family == "RDNA4" or "imumnum" not in function.body:
        return
    definitions = function.definitions

    def is_other_float(value: str, type: str) -> bool:
        while step := _PASSES_BITS.match(definitions.get(value, "")):
            if _FLOAT.search(step[1]) and width(step[1]) != width(type):
                return True
            value = step[2]
        return False

    # Two in a row may become one of three operands. With two constants, that is a clamp, which is right.
    extremes = {match["name"]: match for match in _EXTREME.finditer(function.body)}
    joined = {
        name
        for outer, match in extremes.items()
        for inner in match.group("x", "y")
        if inner in extremes and "%" in (match["y"][0], extremes[inner]["y"][0])
        for name in (outer, inner)
    }

    def quiet(match: re.Match[str]) -> str:
        type, operands = match["type"], {side: match[side] for side in "xy" if match[side][0] == "%"}
        for side, value in operands.items():
            if is_other_float(value, type):
                operands[side] = function.hide(type, value)
            if match["name"] in joined and not _QUIET.match(definitions.get(value, "")):
                operands[side] = function.emit(f"call {type} @llvm.canonicalize({type} {operands[side]})")
        return replaced(match, **operands)

    function.rewrite(_EXTREME, quiet)
