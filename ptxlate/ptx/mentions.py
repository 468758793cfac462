"""What a statement's text seems to refer to, found without parsing it.

A register or a label that shadows a top-level name counts too, so this may find more than the
parser does, but never less.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from ptxlate.ptx.index import COMMENT, NAME, STRAY_QUOTE, STRING

_NOISE = re.compile(f"{COMMENT}|{STRING}|{STRAY_QUOTE}")
# Dots stay inside words, so that `add.s32` does not mention a kernel called `add`.
_SEPARATORS = {code: " " for code in range(128) if not re.fullmatch(r"[\w$%.]", chr(code))}
_CALL = re.compile(rf"call(?<![\w$.%]call)(?:\s*+\.uni)?\b\s*+(?:\([^()]*+\)\s*+,\s*+)?({NAME})", re.ASCII)
_SPACE_TEST = re.compile(r"isspacep\s*+\.(?:const|global)")


@dataclass(frozen=True)
class Mentions:
    names: set[str]
    called: set[str]  # the target of each call: a function or a register
    has_indirect_call: bool
    tests_for_constants: bool


def mentions_in(text: str) -> Mentions:
    code = _NOISE.sub(" ", text)
    return Mentions(
        names=_words(code),
        called=set(_CALL.findall(code)),
        has_indirect_call=".callprototype" in code or ".calltargets" in code,
        tests_for_constants=bool(_SPACE_TEST.search(code)),
    )


def values_in(text: str) -> set[str]:
    """The names in a body or an initialiser, other than as the target of a call."""
    code = _NOISE.sub(" ", text)
    start = re.search("[{=]", code)
    return _words(_CALL.sub(" ", code[start.end() :]) if start else "")


def _words(code: str) -> set[str]:
    words = set(code.translate(_SEPARATORS).split())
    return words | {word[:-2] for word in words if word[-2:-1] == "."}  # `v.x` is an element of `v`
