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

The third argument has the instruction's traits, or is a function that gives them for the filled slots.
Analyses and passes know an instruction by these alone, and one without any is plain arithmetic.
"""

from __future__ import annotations

import difflib
import enum
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, TypeVar

from ptxlate.isa.types import TYPES, Type

_Lowering = TypeVar("_Lowering", bound=Callable[..., Any])
_SLOT = re.compile(r"(\{?)\.([\w:]+)\}?")
_OPERAND = re.compile(r"(\w+)(?::(\w+))?([+~]*)(?:\*(\w+))?(\??)")


class OpcodeError(Exception):
    """An opcode that has no rule. `offset` counts its characters."""

    def __init__(self, cause: str, offset: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.offset = offset


class Trait(enum.Flag):
    """What the rest of the compiler must know about an instruction."""

    NONE = 0
    INTERNAL = enum.auto()  # only passes make it: it is not PTX
    EFFECT = enum.auto()  # must run exactly where the program says; other guards become selects

    # Values
    CHEAP = enum.auto()  # costs less than a branch round it
    MOVES = enum.auto()  # its result is its source, packed, unpacked or as it is
    SELECTS = enum.auto()  # its result is one of its first two sources
    ALGEBRAIC = enum.auto()  # the integer operation that its keyword names, with no saturation or flag
    TAKES_CARRY = enum.auto()  # as a last source, which the text leaves out
    GIVES_CARRY = enum.auto()  # as a second result, likewise
    ACCUMULATES = enum.auto()  # its destination is also a first source, which the text leaves out
    VARYING = enum.auto()  # its result can differ between threads although its operands do not
    CASTS_ADDRESS = enum.auto()  # between generic and its slot "space"; from generic, if it has "to"
    RANKS = enum.auto()  # finds which block of the cluster an address is in, or moves it to another

    # Floats. Without these, it rounds, and needs subnormals kept unless it has `.ftz`.
    MODAL = enum.auto()  # one instruction that follows the hardware's mode, so it can switch that
    PRODUCT = enum.auto()  # LLVM may fuse its result into a sum
    SUM = enum.auto()
    CONVERTS = enum.auto()  # from its slot "type" to "dtype"
    EXACT = enum.auto()  # never rounds
    MODELESS = enum.auto()  # gives the same whether or not the hardware flushes subnormals
    SWITCHES_MODE = enum.auto()  # for a moment, whatever the kernel's own is
    USES_FLOATS = enum.auto()  # although its operands are integers

    # Memory: at its operands in brackets, in the space that its slot "space" names
    READS = enum.auto()
    WRITES = enum.auto()
    INVARIANT = enum.auto()  # what it reads does not change while the kernel runs
    POLLS = enum.auto()  # can see what another thread does meanwhile, so a loop may wait on it
    ASYNC = enum.auto()  # `cp.async`, or its load: nothing orders it before its wait
    ATOMIC = enum.auto()
    SWAPS = enum.auto()  # compare-and-swap, whose sources are the address, the expected and the new value
    FENCE = enum.auto()  # lets a later plain load see what another thread did
    BOUNDED = enum.auto()  # touches only the aligned 32 bytes in which its address lies
    BULK = enum.auto()  # an asynchronous copy, which a pass takes apart
    HELPED = enum.auto()  # all active lanes do it together, for each in which its last source holds
    SWIZZLES = enum.auto()  # where its data lies depends on the low ten bits of the shared address
    STACK = enum.auto()  # moves the stack pointer

    # Control
    JUMPS = enum.auto()  # to a label, or one of a list
    RETURNS = enum.auto()
    EXITS = enum.auto()  # ends the thread
    TRAPS = enum.auto()  # ends the launch
    MAY_TRAP = enum.auto()  # for some operands, so it does not end its block
    CALLS = enum.auto()

    # Other threads
    CONVERGENT = enum.auto()  # acts on the lanes of its warp that execute it together
    MASKED = enum.auto()  # waits for the lanes that its last operand names, at this or a like instruction
    BARRIER = enum.auto()  # waits for its whole warp in that way, and then warps meet
    ALIGNED = enum.auto()  # the program promises that the whole warp executes this very instruction
    PUBLISHES = enum.auto()  # what those who meet wrote before it, they all see after it
    BROADCASTS = enum.auto()  # all who meet get the same result
    LANE_MASK = enum.auto()  # its result names lanes that met at it: those in which its predicate holds
    SHUFFLES = enum.auto()  # its result is its first source in another lane
    FRAGMENTS = enum.auto()  # its operands are parts of matrices that are spread over the warp
    MATRIX = enum.auto()  # can run on matrix cores
    SPARSE = enum.auto()  # a product whose A has half its elements left out
    WARPGROUP = enum.auto()  # four warps execute it together
    ROWS = enum.auto()  # moves a matrix whose rows the lanes give the addresses of

    def __or__(self, other: Trait) -> Trait:
        """Flag's own takes five times as long, and the analyses ask about unions for each instruction."""
        return _trait(self._value_ | other._value_)


_trait = cache(Trait)


Words = Mapping[str, str]
ENDS_BLOCK = Trait.JUMPS | Trait.RETURNS | Trait.EXITS | Trait.TRAPS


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
    traits: Trait | Callable[[Words], Trait]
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
    opcode: str
    words: Words
    traits: Trait
    results: tuple[OperandSpec, ...]  # none, one, or two for `d|p`
    sources: tuple[OperandSpec, ...]
    least: int  # operands
    most: int
    bits: int  # of `traits`: a Flag takes ten times as long to test
    operation: str  # its keyword, if it is algebraic

    def has(self, traits: Trait) -> bool:
        """Whether it has any of these."""
        return self.bits & traits._value_ != 0

    @property
    def type(self) -> Type:
        return TYPES[self.words["type"]]

    @property
    def space(self) -> str:
        return space_of(self.words.get("space", ""))


def space_of(word: str) -> str:
    """The state space that a modifier names; generic if there is none."""
    return word.partition("::")[0] or "generic"


RULES: dict[str, list[Rule]] = {}
_INTERNAL: dict[str, list[Rule]] = {}
REFUSALS: dict[str, str] = {}


def rule(
    syntax: str, operands: str = "", traits: Trait | Callable[[Words], Trait] = Trait.NONE, /, **slots: str
) -> Callable[[_Lowering], _Lowering]:
    keyword = re.split(r"[.{]", syntax)[0]
    parsed = tuple(
        Slot(name, tuple(slots.get(name, name).split()), bool(brace)) for brace, name in _SLOT.findall(syntax)
    )

    def register(lower: _Lowering) -> _Lowering:
        table = _INTERNAL if isinstance(traits, Trait) and Trait.INTERNAL in traits else RULES
        table.setdefault(keyword, []).append(Rule(keyword, syntax, operands, parsed, traits, lower))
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


def _form(rule: Rule, opcode: str, words: dict[str, str]) -> Form:
    left, _, right = rule.operands.rpartition("<-")
    results = tuple(_spec(text, words) for text in left.split("|") if text.strip())
    sources = tuple(_spec(text, words) for text in right.split(",") if text.strip())
    most = bool(results) + len(sources)
    least = most - sum(source.optional for source in sources)
    traits = rule.traits if isinstance(rule.traits, Trait) else rule.traits(words)
    operation = rule.keyword if Trait.ALGEBRAIC in traits else ""
    return Form(rule, opcode, words, traits, results, sources, least, most, traits.value, operation)


@lru_cache(maxsize=1 << 14)
def any_form(opcode: str) -> Form:
    """The same as `find_form`, for a pass, which may also use internal instructions."""
    keyword, *modifiers = opcode.split(".")
    for rule in _INTERNAL.get(keyword, ()):
        words, spare, missing = _fill(rule, modifiers)
        if not spare and not missing:
            return _form(rule, opcode, words)
    return find_form(opcode)


@lru_cache(maxsize=1 << 14)
def find_form(opcode: str) -> Form:
    """The rule for an opcode of PTX with its modifiers."""
    keyword, *modifiers = opcode.split(".")
    attempts = [(rule, *_fill(rule, modifiers)) for rule in RULES.get(keyword, ())]
    for rule, words, spare, missing in attempts:
        if not spare and not missing:
            return _form(rule, opcode, words)
    for prefix, cause in REFUSALS.items():
        first, *rest = prefix.split(".")
        if first == keyword and set(rest) <= set(modifiers):
            raise OpcodeError(f"{prefix} is not supported: {cause}")
    if not attempts:
        near = difflib.get_close_matches(keyword[:40], RULES, 1)
        raise OpcodeError(
            f"unknown instruction {keyword!r}" + (f"; did you mean {near[0]!r}?" if near else "")
        )
    _, _, spare, missing = min(attempts, key=lambda attempt: (len(attempt[2]), len(attempt[3])))
    if not spare:
        nearest = (empty[0] for _, _, left, empty in attempts if not left and len(empty) == len(missing))
        choices = sorted({f".{word}" for slot in nearest for word in slot.words})
        raise OpcodeError(f"{opcode} needs {'one of ' * (len(choices) > 1)}{', '.join(choices)}")
    word = modifiers[spare[0]]
    known = any(word in slot.words for rule in RULES[keyword] for slot in rule.slots)
    others = ".".join([keyword, *(m for i, m in enumerate(modifiers) if i != spare[0])])
    cause = (
        f".{word} does not go with {others}"
        if known
        else f"unknown or unsupported modifier .{word} for {keyword}"
    )
    raise OpcodeError(cause, len(".".join([keyword, *modifiers[: spare[0]]])))
