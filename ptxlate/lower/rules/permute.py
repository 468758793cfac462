"""Byte permutation."""

from __future__ import annotations

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value, i32
from ptxlate.lower.op import Op

# Each mode is the default mode with one of four selectors.
_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}
_SIGN = (
    8  # in PTX's selector: replicate the byte's sign. v_perm_b32 can do that for odd bytes, as 8 + byte // 2.
)
_SIGNS_OF_EACH = (10, 8, 11, 9)  # of the low word's bytes, where the high word is it shifted left by 8


def _perm(b: Builder, low: Value, high: Value, selector: Value) -> Value:
    return b.intrinsic("amdgcn.perm", "i32", high, low, selector)


def _word(bytes: list[int] | tuple[int, ...]) -> Value:
    return i32(int.from_bytes(bytes, "little"))


def _nibbles(selector: int) -> list[int]:
    return [selector >> 4 * i & 0xF for i in range(4)]


def _single_byte(b: Builder, low: Value, high: Value, nibbles: list[int]) -> Value | None:
    """One byte extended, in a form that LLVM can merge into the instructions that use it."""
    first, *rest = nibbles
    signed = all(nibble == first | _SIGN for nibble in rest)
    if first & _SIGN or not (signed or all((high if nibble & 4 else low).const == 0 for nibble in rest)):
        return None
    return b.resize(b.resize(b.lshr(high if first & 4 else low, 8 * (first & 3)), 8), 32, signed)


def _constant(b: Builder, low: Value, high: Value, nibbles: list[int]) -> Value:
    if byte := _single_byte(b, low, high, nibbles):
        return byte
    if all(nibble & 1 for nibble in nibbles if nibble & _SIGN):
        return _perm(b, low, high, _word([8 + (n & 7) // 2 if n & _SIGN else n for n in nibbles]))
    if len({nibble & 4 for nibble in nibbles}) == 1:  # one word has all the bytes
        plain = high if nibbles[0] & 4 else low
    else:
        plain = _perm(b, low, high, _word([nibble & 7 for nibble in nibbles]))
        nibbles = [nibble & _SIGN | i for i, nibble in enumerate(nibbles)]
    again = [_SIGNS_OF_EACH[nibble & 3] if nibble & _SIGN else nibble & 3 for nibble in nibbles]
    return _perm(b, plain, b.shl(plain, 8), _word(again))


@rule("prmt.type", "d <- a, b, selector", Trait.CHEAP, type="b32")
def prmt(b: Builder, op: Op, low: Value, high: Value, selector: Value) -> Value:
    if selector.const is not None:
        return _constant(b, low, high, _nibbles(selector.const))
    even, odd = b.and_(selector, 0x0707), b.and_(b.lshr(selector, 4), 0x0707)
    plain = _perm(b, low, high, _perm(b, even, odd, _word((0, 4, 1, 5))))
    # Masks that LLVM folds away where the selector has no sign bits, as after CUDA's __byte_perm.
    flags = b.and_(selector, 0x8888)
    flags = b.and_(b.or_(flags, b.shl(flags, 8)), 0x00880088)
    mask = b.mul(b.and_(b.or_(b.lshr(flags, 3), b.shl(flags, 1)), 0x01010101), 0xFF)
    signs = _perm(b, plain, b.shl(plain, 8), _word(_SIGNS_OF_EACH))
    return b.or_(b.and_(signs, mask), b.and_(plain, b.not_(mask)))


@rule("prmt.type.mode", "d <- a, b, selector", Trait.CHEAP, type="b32", mode=" ".join(_MODES))
def prmt_mode(b: Builder, op: Op, low: Value, high: Value, selector: Value) -> Value:
    if selector.const is not None:
        return _constant(b, low, high, _nibbles(_MODES[op["mode"]][selector.const & 3]))
    words = [_word(_nibbles(choice)) for choice in _MODES[op["mode"]]]
    odd, upper = (b.icmp("ne", b.and_(selector, bit), 0) for bit in (1, 2))
    return _perm(
        b, low, high, b.select(upper, b.select(odd, words[3], words[2]), b.select(odd, words[1], words[0]))
    )
