"""Numbers that users give, and numbers in what they read."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from ptxlate.errors import PtxlateError


def shown(number: float) -> str:
    """A number for a message. Python refuses to print an integer of thousands of digits."""
    if isinstance(number, int) and number.bit_length() > 128:
        return f"a number of {number.bit_length()} bits"
    return repr(number)


def whole_number(what: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an int, which must lie from `low` to `high`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise PtxlateError(f"{what} must be a whole number, not {value!r}") from None
    if not low <= number <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise PtxlateError(f"{what} must be {allowed}, not {shown(number)}")
    return number


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def some_of(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def size_text(size: int) -> str:
    for shift, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >> shift:
            return f"{size / (1 << shift):.1f} {unit}"
    return counted(size, "byte")
