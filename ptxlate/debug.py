"""The switches in `PTXLATE_DEBUG`, for tracking down a wrong result.

print       the IR on standard error, at the start and after each pass that changes it
verify      check the IR after each pass
skip=NAME   leave out a pass or a workaround; may be repeated
"""

from __future__ import annotations

import os

from ptxlate.errors import PtxlateError

VARIABLE = "PTXLATE_DEBUG"
_FLAGS = ("print", "verify")
_SKIP = "skip="


def switches() -> tuple[str, ...]:
    """Read at each call, so that a test may change them. Code made under any must not be cached."""
    words = tuple(word for part in os.environ.get(VARIABLE, "").split(",") if (word := part.strip()))
    for word in words:
        if word not in _FLAGS and not word.startswith(_SKIP):
            raise PtxlateError(f"{VARIABLE} has {word!r}; expected {', '.join(_FLAGS)} or {_SKIP}NAME")
    return words


def enabled(flag: str) -> bool:
    return flag in switches()


def skips() -> set[str]:
    return {word.removeprefix(_SKIP) for word in switches() if word.startswith(_SKIP)}


def skipped(name: str) -> bool:
    return name in skips()
