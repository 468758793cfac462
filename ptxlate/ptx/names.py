"""Matching what a user types against mangled C++ names."""

from __future__ import annotations

import fnmatch
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from ptxlate.errors import PtxlateError

_RUNTIMES = (("libstdc++.so.6", "libc.so.6"), ("libc++abi.dylib", "libSystem.dylib"))
_LONGEST = 4096
_MOST_GROWTH = 1 << 18
_BACK_REFERENCE = re.compile(r"[ST][0-9A-Z]{0,2}_")
_NESTED_NAME = re.compile(r"L?(\d{1,4})")
_SHOWN = 8


def demangle(name: str) -> str:
    """The C++ spelling of a symbol; without a C++ runtime, just its qualified name."""
    mangled, dot, copy = name.partition(".")
    if not mangled.startswith("_Z") or len(mangled) > _LONGEST:
        return name
    # Back-references nest, so a short name could spell more text than memory holds.
    growth = math.prod(Counter(_BACK_REFERENCE.findall(mangled)).values())
    demangler = _runtime_demangler() if growth <= _MOST_GROWTH else None
    readable = (demangler and demangler(mangled)) or qualified_name(mangled)
    return readable + dot + copy if readable else name


def qualified_name(mangled: str) -> str:
    """`a::b` for `_ZN1a1bI...`: the name without template arguments or parameters."""
    nested = mangled.startswith("_ZN")
    at, parts = 2 + nested, list[str]()
    while (nested or not parts) and (length := _NESTED_NAME.match(mangled, at)):
        at = length.end() + int(length[1])
        parts.append(mangled[length.end() : at])
    return "::".join(parts)


def parameter_types(name: str, count: int) -> list[str | None]:
    """The C++ type of each of a kernel's `count` parameters, where its name says."""
    signature = demangle(name.partition(".")[0])
    types, depth = [""], 0
    for character in signature[len(_without_last(signature, "(", ")")) + 1 : -1]:
        depth += (character in "<([{") - (character in ">)]}")
        if character == "," and not depth:
            types.append("")
        else:
            types[-1] += character
    return [text.strip() or None for text in types] if len(types) == count else [None] * count


def matching(names: Iterable[str], pattern: str) -> list[str]:
    """The names that a glob matches in some spelling. One that equals the pattern hides the others."""
    names = list(names)
    if pattern in names:
        return [pattern]
    wanted = pattern.replace(" ", "")
    matches = re.compile(fnmatch.translate(wanted)).match
    if pattern.startswith("_Z"):
        return [name for name in names if matches(name)]
    spelled = {name: _spellings(name) for name in names}
    # In a signature, `*` is a pointer before it is a wildcard.
    exact = [name for name, spellings in spelled.items() if wanted in spellings]
    return exact or [name for name, spellings in spelled.items() if any(map(matches, spellings))]


def selected(symbols: Collection[str], patterns: Sequence[str], origin: str) -> list[str]:
    """The kernels that any glob matches, or all if there is none. One that matches nothing is an error."""
    chosen: set[str] = set()
    names = {symbol.partition(".")[0] for symbol in symbols}
    for pattern in patterns:
        if not (found := [pattern] if pattern in symbols else matching(names, pattern)):
            raise unknown("kernel", symbols, pattern, origin)
        chosen.update(found)
    return [s for s in symbols if not patterns or s in chosen or s.partition(".")[0] in chosen]


def find_symbol(kind: str, symbols: Collection[str], name: str, origin: str) -> str:
    """The one symbol that `name` is, or matches without the number of its module."""
    if name in symbols:
        return name
    names = set(matching({symbol.partition(".")[0] for symbol in symbols}, name))
    found = [symbol for symbol in symbols if symbol.partition(".")[0] in names]
    if len(found) > 1:
        raise ambiguous(kind, found, name, origin)
    if not found:
        raise unknown(kind, symbols, name, origin)
    return found[0]


def unknown(kind: str, names: Collection[str], name: str, origin: str) -> PtxlateError:
    others = f"its {kind}s are:{listing(_nearest_first(names, name))}" if names else "it has none"
    return PtxlateError(f"no {kind} {name!r} in {origin}; {others}")


def ambiguous(kind: str, found: Sequence[str], name: str, origin: str) -> PtxlateError:
    return PtxlateError(f"{name!r} matches {len(found)} {kind}s in {origin}:{listing(found)}")


def listing(names: Sequence[str]) -> str:
    """A few names, one a line, for a message."""
    lines = [name if demangle(name) == name else f"{name}  ({demangle(name)})" for name in names[:_SHOWN]]
    lines += [f"and {len(names) - _SHOWN} more"] if len(names) > _SHOWN else []
    return "".join(f"\n  {line}" for line in lines)


def _nearest_first(names: Iterable[str], wanted: str) -> list[str]:
    from difflib import SequenceMatcher

    @cache
    def likeness(short: str) -> float:
        return SequenceMatcher(None, short[:100], _short(wanted)[:100]).ratio()

    return sorted(names, key=lambda name: -likeness(_short(name)))


def _short(name: str) -> str:
    return qualified_name(name) if name.startswith("_Z") else name


def _spellings(name: str) -> set[str]:
    """`_Z..`, `void a::f<2>(int)`, `a::f<2>(int)`, `a::f<2>`, `a::f` and `f`, without spaces."""
    signature = demangle(name)
    plain = signature.removeprefix("void ")
    function = _without_last(plain, "(", ")")
    template = _without_last(function, "<", ">")
    forms = (name, signature, plain, function, template, template.rpartition("::")[2])
    return {form.replace(" ", "") for form in forms}


def _without_last(text: str, opening: str, closing: str) -> str:
    """`text` without the bracketed group that ends it."""
    depth = 0
    for at in range(len(text) - 1, -1, -1):
        depth += (text[at] == closing) - (text[at] == opening)
        if not depth:
            return text[:at] if text[at] == opening else text
    return text


@cache
def _runtime_demangler() -> Callable[[str], str] | None:
    import ctypes

    for cxx, libc in _RUNTIMES:
        try:
            function, free = ctypes.CDLL(cxx)["__cxa_demangle"], ctypes.CDLL(libc).free
        except (OSError, AttributeError):
            continue
        break
    else:
        return None
    function.restype = ctypes.c_void_p

    def call(mangled: str) -> str:
        address = function(mangled.encode(errors="replace"), None, None, ctypes.byref(ctypes.c_int()))
        readable = ctypes.string_at(address).decode(errors="replace") if address else ""
        free(ctypes.c_void_p(address))
        return readable

    return call
