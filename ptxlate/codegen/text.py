"""A function of LLVM's printed IR, to read and edit. llvmlite cannot change a module in place."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import count

# Pieces of patterns. LLVM prints one instruction to a line, and no local name of ours has a space or a comma.
INDENT = r"  (?<![^\n]  )"  # with a literal first, unlike `^  `, so that a search can skip ahead
NAME = r"%[^\s,()\[\]<>{}]++"
TYPE = r"(?:<\d+ x \w+>|\w+)"
VALUE = r"(?:<[^>]*>|splat \([^)]*\)|[^\s,()]+)"
FLAGS = r"(?:(?:nuw|nsw|exact|disjoint|nneg|samesign|nnan|ninf|nsz|arcp|contract|afn|reassoc|fast) )*"
CALL = r"(?:tail )?call [^@\n]*+"  # up to the name of the callee
OPERANDS = rf"(?P<type>{TYPE}) (?P<x>{VALUE}), (?:{TYPE} )??(?P<y>{VALUE})(?=[,)\n])"


def line(pattern: str) -> re.Pattern[str]:
    """The pattern at the start of an instruction."""
    return re.compile(rf"{INDENT}{pattern}", re.MULTILINE)


_FUNCTION = re.compile(r"^(define [^@\n]*(@[^(\n]+)\(.*\n)((?:(?!\}\n).*\n)*+)", re.MULTILINE)
_DEFINITION = line(rf"({NAME}) = (.*)")
_LOCATED = re.compile(r"^(  .*), !dbg (!\d+)(.*)", re.MULTILINE)
_TARGET = re.compile(rf"label ({NAME})")
_INCOMING = re.compile(rf", ({NAME}) \]")
_WIDTHS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
# An empty `asm` that returns its operand, in a scalar or a vector register.
_OPAQUE = 'call {type} asm "", "={file},0"({type} {value}) nounwind willreturn memory(none)'


def replaced(match: re.Match[str], **groups: str) -> str:
    """The matched text with other text for these groups, which are given in their order."""
    text, at = "", match.start()
    for group, replacement in groups.items():
        text += match.string[at : match.start(group)] + replacement
        at = match.end(group)
    return text + match.string[at : match.end()]


@dataclass
class Block:
    label: str
    text: str  # from its label to its terminator
    successors: list[str]


class Function:
    def __init__(self, name: str, is_kernel: bool, body: str) -> None:
        self.name = name
        self.is_kernel = is_kernel
        self.body = body
        self._numbers = count()
        self._prologue = ""
        self._before: list[str] = []

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The instruction that makes each value, as it was when first asked for."""
        return dict(_DEFINITION.findall(self.body))

    def blocks(self) -> dict[str, Block]:
        blocks = (
            Block(_label(text), text, _TARGET.findall(text)) for text in self.body.rstrip("\n").split("\n\n")
        )
        return {block.label: block for block in blocks}

    def set_blocks(self, texts: dict[str, str]) -> None:
        """A block's text may have become several blocks, of which the last has its terminator."""
        self.body = "\n\n".join(texts.values()) + "\n"
        lasts = {label: _label(text.rpartition("\n\n")[2]) for label, text in texts.items() if "\n\n" in text}
        if lasts:
            self.body = _INCOMING.sub(lambda match: f", {lasts.get(match[1], match[1])} ]", self.body)

    def rewrite(self, pattern: re.Pattern[str], replacement: Callable[[re.Match[str]], str]) -> None:
        """Replace each match, which starts a line. What `replacement` emits goes above it."""

        def replace(match: re.Match[str]) -> str:
            text = replacement(match)
            before, self._before = self._before, []
            return "".join(before) + text

        self.body = pattern.sub(replace, self.body)

    def new_name(self) -> str:
        return f"%fix-{next(self._numbers)}"  # no PTX name has a hyphen

    def emit(self, instruction: str) -> str:
        name = self.new_name()
        self._before.append(f"  {name} = {instruction}\n")
        return name

    def zero(self) -> str:
        """An i32 that LLVM knows to be uniform, but not to be zero."""
        self._prologue = f"  %fix-zero = {_OPAQUE.format(type='i32', file='s', value=0)}\n"
        return "%fix-zero"

    def hide(self, type: str, value: str, signed: bool = True) -> str:
        """The same value, of which LLVM knows only if it is uniform. Costs one instruction at most.

        Of a wider one it still knows whether it fits 32 bits, with a sign or without.
        """
        lanes, element = _shape(type)
        bits = width(element)
        mask = self.zero()
        if bits != 32:
            mask = self.emit(
                f"{'trunc' if bits < 32 else 'sext' if signed else 'zext'} i32 {mask} to i{bits}"
            )
        whole = f"<{lanes} x i{bits}>" if lanes else f"i{bits}"
        if lanes:
            mask = self.emit(f"insertelement {whole} poison, i{bits} {mask}, i32 0")
            mask = self.emit(f"shufflevector {whole} {mask}, {whole} poison, <{lanes} x i32> zeroinitializer")
        if whole == type:
            return self.emit(f"xor {type} {value}, {mask}")
        hidden = self.emit(f"xor {whole} {self.emit(f'bitcast {type} {value} to {whole}')}, {mask}")
        return self.emit(f"bitcast {whole} {hidden} to {type}")

    def copy_of(self, type: str, value: str) -> str:
        """An instruction whose result is a value in a register of its own, and which makes no code."""
        return _OPAQUE.format(type=type, file="v", value=value)

    def __str__(self) -> str:
        label, _, rest = self.body.partition("\n")
        return f"{label}\n{self._prologue}{rest}"


def _label(block: str) -> str:
    return "%" + block[: block.index(":")]


def _shape(type: str) -> tuple[int, str]:
    lanes, _, element = type.strip("<>").rpartition(" x ")
    return int(lanes or 0), element


def width(type: str) -> int:
    """The bits of a number, or of each element of a vector."""
    element = _shape(type)[1]
    return _WIDTHS.get(element) or int(element[1:])


def edit_functions(module: str, edit: Callable[[Function], None]) -> str:
    def edited(match: re.Match[str]) -> str:
        header, name, body = match.groups()
        # Edits see no debug locations, so the code is the same with them. Unchanged lines keep theirs.
        located: defaultdict[str, deque[str]] = defaultdict(deque)
        for found in _LOCATED.finditer(body) if "!dbg" in header else ():
            located[found[1] + found[3]].append(found[0])
        function = Function(
            name, " amdgpu_kernel " in header, _LOCATED.sub(r"\1\3", body) if located else body
        )
        edit(function)
        if not located:
            return header + str(function)
        lines = str(function).split("\n")
        return header + "\n".join(located[text].popleft() if located.get(text) else text for text in lines)

    return _FUNCTION.sub(edited, module)
