"""Rules: an instruction's modifiers, operands and lowering, declared together.

    @rule("mul.wide.type", "d:wide <- a, b", type="u16 u32 s16 s32")
    def mul_wide(b: Builder, op: Op, x: Value, y: Value) -> Value: ...

The syntax reads like the PTX manual's. `{.name}` is optional. A name with a keyword argument is a
slot for one of those words, and any other stands for itself. Modifiers match in any order.

Each operand is `name` or `name:type`, where `type` is a PTX type, a slot that holds one (by default the
slot "type"), `wide` for twice that, or `raw` for an operand that the rule handles itself. After it:

    +      the register may be wider, as for ld, st and cvt
    ~      the value comes in whatever LLVM type it has, for rules that only move bits
    *vec   a list of values, as long as the slot `vec` says (one if it is empty); `*4` for four
    ?      may be left out, and then comes as None

The rule gets the sources as arguments and returns the destination's value: a list for a vector, and a
tuple for `d|p:pred`, whose second register may be left out. With `raw`, it writes through `op`.
"""

from __future__ import annotations

import difflib
import enum
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from ptxlate.isa.types import TYPES, Type
from ptxlate.ptx.parser import ParseError

_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])
_SLOT = re.compile(r"(\{?)\.([\w:]+)\}?")
_OPERAND = re.compile(r"(\w+)(?::(\w+))?([+~]*)(?:\*(\w+))?(\??)")


class Trait(enum.Flag):
    """What the rest of the compiler must know about an instruction."""

    NONE = 0
    EFFECT = enum.auto()  # must not run where its guard is false; other guards become selects
    VARYING = enum.auto()  # its result can differ between threads although its operands do not
    BARRIER = enum.auto()  # warps meet at it
    POLLS = enum.auto()  # can see what another warp does meanwhile, so a loop may wait on it
    READS = enum.auto()  # memory, in the space that its slot "space" names
    WRITES = enum.auto()
    MATRIX = enum.auto()  # can run on matrix cores


@dataclass(frozen=True)
class Slot:
    name: str
    words: tuple[str, ...]
    optional: bool


@dataclass(frozen=True, eq=False)
class Rule:
    keyword: str
    syntax: str
    operands: str
    slots: tuple[Slot, ...]
    traits: Trait
    lower: Callable[..., Any]


@dataclass(frozen=True, slots=True)
class OperandSpec:
    type: Type | None  # None for `raw`
    wider: bool
    keep: bool
    count: int | None
    optional: bool


@dataclass(frozen=True, slots=True, eq=False)
class Form:
    """A rule with its slots filled by one opcode."""

    rule: Rule
    words: Mapping[str, str]
    traits: Trait
    results: tuple[OperandSpec, ...]  # none, one, or two for `d|p`
    sources: tuple[OperandSpec, ...]
    least: int  # operands
    most: int


RULES: dict[str, list[Rule]] = {}
REFUSALS: dict[str, str] = {}


def rule(
    syntax: str, operands: str = "", traits: Trait = Trait.NONE, /, **slots: str
) -> Callable[[_Lowering], _Lowering]:
    keyword = re.split(r"[.{]", syntax)[0]
    parsed = tuple(
        Slot(name, tuple(slots.get(name, name).split()), bool(brace)) for brace, name in _SLOT.findall(syntax)
    )

    def register(lower: _Lowering) -> _Lowering:
        RULES.setdefault(keyword, []).append(Rule(keyword, syntax, operands, parsed, traits, lower))
        return lower

    return register


def refuse(prefixes: str, cause: str) -> None:
    """Give the reason why opcodes that have these keywords and modifiers are not translated."""
    REFUSALS.update(dict.fromkeys(prefixes.split(), cause))


def _fill(rule: Rule, modifiers: list[str]) -> tuple[dict[str, str], list[int], list[Slot]]:
    """The filled slots, the modifiers that found none, and the required slots left empty."""
    words: dict[str, str] = {}
    spare = []
    later = rule.slots  # than the last type: types alone keep their order
    for index, word in enumerate(modifiers):
        open_slots = later if word in TYPES else rule.slots
        slot = next((s for s in open_slots if word in s.words and s.name not in words), None)
        if slot:
            words[slot.name] = word
            later = later[later.index(slot) + 1 :] if word in TYPES else later
        else:
            spare.append(index)
    return words, spare, [slot for slot in rule.slots if not slot.optional and slot.name not in words]


def _spec(text: str, words: Mapping[str, str]) -> OperandSpec:
    parts = _OPERAND.fullmatch(text.strip())
    assert parts, text
    _, kind, marks, length, optional = parts.groups()
    kind = kind or "type"
    type = (
        None
        if kind == "raw"
        else TYPES[words["type"]].wide
        if kind == "wide"
        else TYPES[words.get(kind, kind)]
    )
    count = None if not length else int(length) if length.isdigit() else int(words.get(length, "v1")[1:])
    return OperandSpec(type, "+" in marks, "~" in marks, count, bool(optional))


def _form(rule: Rule, words: dict[str, str]) -> Form:
    left, _, right = rule.operands.rpartition("<-")
    results = tuple(_spec(text, words) for text in left.split("|") if text.strip())
    sources = tuple(_spec(text, words) for text in right.split(",") if text.strip())
    most = bool(results) + len(sources)
    return Form(rule, words, rule.traits, results, sources, most - sum(s.optional for s in sources), most)


@lru_cache(maxsize=1 << 14)
def find_form(opcode: str) -> Form:
    """The rule for an opcode with its modifiers, or a ParseError whose offset is within the opcode."""
    keyword, *modifiers = opcode.split(".")
    attempts = [(rule, *_fill(rule, modifiers)) for rule in RULES.get(keyword, ())]
    for rule, words, spare, missing in attempts:
        if not spare and not missing:
            return _form(rule, words)
    for prefix, cause in REFUSALS.items():
        first, *rest = prefix.split(".")
        if first == keyword and set(rest) <= set(modifiers):
            raise ParseError(f"{prefix} is not supported: {cause}", 0)
    if not attempts:
        near = difflib.get_close_matches(keyword[:40], RULES, 1)
        raise ParseError(
            f"unknown instruction {keyword!r}" + (f"; did you mean {near[0]!r}?" if near else ""), 0
        )
    _, _, spare, missing = min(attempts, key=lambda attempt: (len(attempt[2]), len(attempt[3])))
    if not spare:
        nearest = (empty[0] for _, _, left, empty in attempts if not left and len(empty) == len(missing))
        choices = sorted({f".{word}" for slot in nearest for word in slot.words})
        raise ParseError(f"{opcode} needs {'one of ' * (len(choices) > 1)}{', '.join(choices)}", 0)
    word = modifiers[spare[0]]
    known = any(word in slot.words for rule in RULES[keyword] for slot in rule.slots)
    others = ".".join([keyword, *(m for i, m in enumerate(modifiers) if i != spare[0])])
    cause = (
        f".{word} does not go with {others}"
        if known
        else f"unknown or unsupported modifier .{word} for {keyword}"
    )
    raise ParseError(cause, len(".".join([keyword, *modifiers[: spare[0]]])))


@lru_cache(maxsize=1 << 14)
def operand_traits(opcode: str) -> tuple[bool, bool]:
    """Whether an opcode has an effect, and whether it writes its first operand."""
    form = find_form(opcode)
    return Trait.EFFECT in form.traits, bool(form.results)
