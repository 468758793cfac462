"""SIMD video instructions, on the two halves or four bytes of a word."""

from __future__ import annotations

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import rule
from ptxlate.isa.types import U32
from ptxlate.lower.builder import Builder, Value
from ptxlate.lower.op import Op
from ptxlate.lower.rules.video import RELATIONS, TYPE_SLOTS, primary, selected

_OPERANDS = "d:raw <- a:raw, b:raw, c:u32"
_PAIR = "<2 x i16>"
_TOPS, _ODD_BYTES = 0x80808080, 0xFF00FF00
# By the number of lanes: what a source's and the destination's selector look like, and how to say so.
_SOURCES = {2: ("h[0-3]{2}", "a selector such as .h10"), 4: ("b[0-7]{4}", "a selector such as .b3210")}
_MASKS = {2: ("h(?=.)1?0?", "one of .h0, .h1 and .h10"), 4: ("b(?=.)3?2?1?0?", "a mask such as .b310")}


def _permute(b: Builder, low: Value, high: Value, indices: list[int]) -> Value:
    """The word whose equal parts, lowest first, are these parts of two words."""
    count = len(indices)
    if indices in (list(range(count)), list(range(count, 2 * count))):
        return high if indices[0] else low
    size = 4 // count
    selector = bytes(index * size + byte for index in indices for byte in range(size))
    return b.intrinsic("amdgcn.perm", "i32", high, low, int.from_bytes(selector, "little"))


def _sources(b: Builder, op: Op, count: int, *operands: Operand) -> list[Value]:
    registers, selectors = zip(
        *(selected(op, operand, *_SOURCES[count]) for operand in operands), strict=True
    )
    low, high = (op.read(register, U32) for register in registers)
    return [
        _permute(b, low, high, [int(digit) for digit in selector[:0:-1]]) if selector else own
        for selector, own in zip(selectors, (low, high), strict=True)
    ]


def _widen(b: Builder, word: Value, count: int, signed: bool) -> list[Value]:
    """The even and the odd lanes, each in twice its width."""
    whole, width = b.bitcast(word, _PAIR if count == 4 else "i32"), 32 // count
    return [b.binary("ashr" if signed else "lshr", part, width) for part in (b.shl(whole, width), whole)]


def _narrow(b: Builder, even: Value, odd: Value) -> Value:
    """The inverse of `_widen`."""
    indices = [0, 4, 2, 6] if even.type == _PAIR else [0, 2]
    return _permute(b, b.as_integer(even), b.as_integer(odd), indices)


def _wide_results(b: Builder, op: Op, operation: str, count: int, x: Value, y: Value) -> list[Value]:
    xs, ys = _widen(b, x, count, op["atype"] == "s32"), _widen(b, y, count, op["btype"] == "s32")
    results = [primary(b, operation, *pair) for pair in zip(xs, ys, strict=True)]
    if "sat" not in op:
        return results
    span = 1 << 32 // count
    least = -span // 2 if op["dtype"] == "s32" else 0
    return [b.extreme("smin", b.extreme("smax", result, least), least + span - 1) for result in results]


def _bytes_equal(b: Builder, relation: str, x: Value, y: Value) -> Value:
    difference = b.xor(x, y)
    differs = b.or_(b.add(b.and_(difference, ~_TOPS), ~_TOPS), difference)
    return b.and_(b.lshr(differs if relation == "ne" else b.not_(differs), 7), _TOPS >> 7)


def _bytes_wrapping(b: Builder, operation: str, x: Value, y: Value) -> Value:
    """With each byte's top bit set aside, no carry crosses into the next."""
    if operation == "add":
        return b.xor(b.add(b.and_(x, ~_TOPS), b.and_(y, ~_TOPS)), b.and_(b.xor(x, y), _TOPS))
    return b.xor(b.sub(b.or_(x, _TOPS), b.and_(y, ~_TOPS)), b.and_(b.not_(b.xor(x, y)), _TOPS))


def _packed(b: Builder, intrinsic: str, count: int, x: Value, y: Value) -> Value:
    """By an instruction on 16-bit pairs. A byte saturates and compares as the top of a half does."""

    def apply(*words: Value) -> Value:
        return b.as_integer(b.intrinsic(intrinsic, _PAIR, *(b.bitcast(word, _PAIR) for word in words)))

    if count == 2:
        return apply(x, y)
    even = apply(*(b.as_integer(b.shl(b.bitcast(word, _PAIR), 8)) for word in (x, y)))
    return _permute(b, even, apply(x, b.and_(y, _ODD_BYTES)), [1, 5, 3, 7])


def _results(b: Builder, op: Op, operation: str, count: int, x: Value, y: Value) -> Value:
    """All lanes' results in one word."""
    sign = op["atype"][0] if op["atype"] == op["btype"] else ""
    if operation in ("add", "sub") and "sat" not in op:
        if count == 4:
            return _bytes_wrapping(b, operation, x, y)
        return b.as_integer(b.binary(operation, b.bitcast(x, _PAIR), b.bitcast(y, _PAIR)))
    if sign and operation in ("eq", "ne") and count == 4:
        return _bytes_equal(b, operation, x, y)
    if sign and operation in ("add", "sub", "min", "max") and op["dtype"][0] == sign:
        return _packed(b, sign + operation + (".sat" if operation in ("add", "sub") else ""), count, x, y)
    return _narrow(b, *_wide_results(b, op, operation, count, x, y))


def _accumulate(
    b: Builder, op: Op, operation: str, count: int, lanes: list[int], x: Value, y: Value, total: Value
) -> Value:
    if operation == "absdiff" and len(lanes) == count and op["atype"] == op["btype"] == "u32":
        return b.intrinsic(f"amdgcn.sad.u{32 // count}", "i32", x, y, total)
    groups = [b.unpack(group) for group in _wide_results(b, op, operation, count, x, y)]
    for lane in lanes:
        total = b.add(total, b.resize(groups[lane % 2][lane // 2], 32, True))
    return total


def simd(b: Builder, op: Op, first: Operand, second: Operand, third: Value) -> None:
    keyword = op.form.rule.keyword
    operation, count = op["cmp"] or keyword[1:-1], int(keyword[-1])
    register, mask = selected(op, op.operands[0], *_MASKS[count])
    lanes = [int(digit) for digit in mask[1:]] or list(range(count))
    x, y = _sources(b, op, count, first, second)
    if "add" in op:
        result = _accumulate(b, op, operation, count, lanes, x, y, third)
    else:
        merge = [lane if lane in lanes else count + lane for lane in range(count)]
        result = _permute(b, _results(b, op, operation, count, x, y), third, merge)
    op.write(register, U32, result)


for _count in _SOURCES:
    for _name in ("vadd", "vsub", "vavrg", "vabsdiff", "vmin", "vmax"):
        rule(f"{_name}{_count}.dtype.atype.btype{{.sat}}", _OPERANDS, **TYPE_SLOTS)(simd)
        rule(f"{_name}{_count}.dtype.atype.btype.add", _OPERANDS, **TYPE_SLOTS)(simd)
    rule(f"vset{_count}.atype.btype.cmp{{.add}}", _OPERANDS, cmp=RELATIONS, **TYPE_SLOTS)(simd)
