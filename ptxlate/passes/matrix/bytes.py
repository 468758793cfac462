"""Factors that are taken apart into bytes or halves, only to be put together again.

Triton carries its fragments round a loop in that state. As whole words, they can be traced to their loads.
"""

from __future__ import annotations

from collections.abc import Sequence

from ptxlate.analysis.bits import KnownBits
from ptxlate.ir.edit import Cursor, add_phi, make, remove_dead_code
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Instruction, Operand, Phi, Register, items_of, registers_in
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import Trait, any_form
from ptxlate.isa.types import B32, TYPES
from ptxlate.passes import pass_

_Byte = tuple[Register, int]
_Word = tuple[_Byte, ...]
_SIGN = 8  # in a selector of `prmt`


@pass_("simplify-bytes")
def simplify_bytes(kernel: Kernel) -> bool:
    """In kernels with products, drop the byte shuffles that cancel, and those that spread a known sign."""
    products = list(kernel.having(Trait.MATRIX))
    permutes = kernel.uses.get(any_form("prmt.b32"), []) if products else []
    zeros = [permute for permute in permutes if _gives_zero(permute, kernel.get(KnownBits, False))]
    for permute in zeros:
        instructions = permute.block.instructions
        instructions[instructions.index(permute)] = zero = make(permute, "mov.b32", permute.operands[0], 0)
        zero.block = permute.block
    joining, changed = _Joining(), set()
    for product in products:
        factors = [r for operand in product.operands[1:3] for r in registers_in(operand) if r.type.bits == 32]
        if words := {factor: word for factor in factors if (word := joining.whole(factor))}:
            product.replace_reads(words)
            changed.add(product.block.function)
    joining.finish()
    for function in changed:
        remove_dead_code(function)
    return bool(zeros or changed)


def _selectors(permute: Instruction) -> list[int] | None:
    selector = constant_of(permute.operands[3])
    return None if selector is None else [selector >> 4 * byte & 0xF for byte in range(4)]


def _gives_zero(permute: Instruction, known: KnownBits) -> bool:
    selectors = _selectors(permute)
    if not selectors or not all(selector & _SIGN for selector in selectors):
        return False
    low, high = (known.of(source, 32).possible for source in permute.sources[:2])
    return not any((high << 32 | low) >> 8 * (selector & 7) & 0x80 for selector in selectors)


def _earlier(register: Register, byte: int) -> tuple[Operand, int] | None:
    """The operand from which its instruction copied a byte."""
    made = register.definition
    if not made or isinstance(made, Phi):
        return None
    form = made.form
    if form is any_form("prmt.b32") and (selectors := _selectors(made)):
        return None if selectors[byte] & _SIGN else (made.sources[selectors[byte] >> 2], selectors[byte] & 3)
    if form.operation == "cvt":
        return (
            (made.sources[0], byte) if byte < min(form.type.size, TYPES[form.words["dtype"]].size) else None
        )
    if form.rule.keyword != "mov" or "vec" in form.words or len(made.operands) != 2:
        return None
    results, sources = map(items_of, made.operands)
    if register.type.size * len(results) != form.type.size or form.type.size % len(sources):
        return None
    part, byte = divmod(results.index(register) * register.type.size + byte, form.type.size // len(sources))
    return sources[part], byte


def _origin(register: Register, byte: int) -> _Byte:
    while (
        (found := _earlier(register, byte))
        and isinstance(found[0], Register)
        and found[1] < found[0].type.size
    ):
        register, byte = found[0], found[1]
    return register, byte


def gathered_bytes(word: Register) -> list[Register] | None:
    """The results of four loads of a byte each, if the word is put together from those."""
    origins = [_origin(word, byte) for byte in range(4)] if word.type.bits == 32 else []
    loads = [register.definition for register, byte in origins if not byte]
    is_gathered = [load and load.form.rule.keyword == "ld" and load.form.type.bits for load in loads] == [
        8
    ] * 4
    return [register for register, _ in origins] if is_gathered else None


class _Joining:
    def __init__(self) -> None:
        self._phis: dict[_Word, Register] = {}
        self._open: list[_Word] = []

    def whole(self, factor: Register) -> Register | None:
        """An earlier register with the same value, if there is one, or a new phi."""
        word = tuple(_origin(factor, byte) for byte in range(4))
        found = self._existing(word)
        return found if found and found is not factor and found.type in (B32, factor.type) else None

    def _existing(self, word: _Word) -> Register | None:
        first = word[0][0]
        if first.type.bits == 32 and word == tuple((first, byte) for byte in range(4)):
            return first
        phis = [register.definition for register, _ in word]
        if word not in self._phis and all(
            isinstance(p, Phi) and phis[0] and p.block is phis[0].block for p in phis
        ):
            self._phis[word] = Register(f"{first.name}.word", B32)
            self._open.append(word)
        return self._phis.get(word)

    def finish(self) -> None:
        for word in self._open:  # grows as more are found
            phis = [phi for register, _ in word if isinstance(phi := register.definition, Phi)]
            incoming = {}
            for edge in phis[0].edges:
                parts = tuple(
                    _origin(phi.incoming[edge], byte) for phi, (_, byte) in zip(phis, word, strict=True)
                )
                incoming[edge] = self._existing(parts) or _assembled(Cursor.before(edge.terminator), parts)
            add_phi(phis[0].block, self._phis[word], incoming)


def _assembled(cursor: Cursor, word: Sequence[_Byte]) -> Register:
    def widened(register: Register, byte: int) -> _Byte:
        bits = register.type.bits
        value = cursor.value(register.name, f"mov.b{bits}", register) if bits > 8 else register
        if byte > 3:
            value = cursor.value(register.name, f"shr.b{bits}", value, 32)
        return (
            value if bits == 32 else cursor.value(register.name, f"cvt.u32.u{bits}", value, type=B32)
        ), byte & 3

    def pair(low: _Byte, high: _Byte) -> Register:
        (x, first), (y, second) = widened(*low), widened(*high)
        return cursor.value(x.name, "prmt.b32", x, y, first | 4 + second << 4)

    return cursor.value(word[0][0].name, "prmt.b32", pair(*word[:2]), pair(*word[2:]), 0x5410)
