"""Reads a case's TOML file."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

from ptxlate.cases.case import (
    Argument,
    BufferArgument,
    Case,
    Key,
    Launch,
    ScalarArgument,
    StructArgument,
    Tolerance,
    filled,
    label,
    load_array,
)
from ptxlate.cases.elements import Bits, Element, find_element
from ptxlate.errors import PtxlateError

VERSION = 1

Table = dict[str, Any]
_CASE_KEYS = ("version", "ptx", "kernel", "grid", "block", "shared", "error", "args", "variables")
_TOLERANCE_KEYS = tuple(field.name for field in fields(Tolerance))
_BUFFER_KEYS = ("type", "values", "count", "expect", *_TOLERANCE_KEYS)


def find_cases(path: Path) -> list[Path]:
    """The case files in or below a folder, or the one named with .toml, .ptx or no suffix."""
    if os.path.isdir(path):
        found = sorted(filter(_is_case, _toml_files(path)))
    elif path.suffix.lower() == ".toml":
        found = [path]
    else:
        found = [_with_suffix(path.with_suffix("") if path.suffix.lower() == ".ptx" else path, ".toml")]
    if not found or not os.path.exists(found[0]):
        raise PtxlateError(f"there is no case at {path}: a case is NAME.ptx beside NAME.toml")
    return found


def read_case(path: Path) -> Case:
    try:
        return _case(path, _table(path))
    except OSError as error:
        raise PtxlateError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PtxlateError(
            f"{path}:{line}: this is not UTF-8, which TOML requires; save the file as UTF-8"
        ) from None
    except (PtxlateError, RecursionError, ValueError) as error:
        raise PtxlateError(f"{path}: {error}") from None


def _table(path: Path) -> Table:
    text = path.read_text(encoding="utf-8-sig")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:  # the line is quoted so that what cannot be seen shows
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:100]) if place else ""
        raise ValueError(f"this is not TOML: {error}{line}") from None


def _toml_files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".")]  # such as .venv and .git
        yield from (Path(folder, name) for name in names if name.lower().endswith(".toml"))


def _is_case(path: Path) -> bool:
    """Other programs' settings are TOML too. A file that cannot be read counts, so that it is reported."""
    try:
        keys = _table(path).keys() - {"version"}
    except (OSError, RecursionError, ValueError):
        return True
    return not keys.isdisjoint(_CASE_KEYS) or os.path.exists(_with_suffix(path.with_suffix(""), ".ptx"))


def _with_suffix(stem: Path, suffix: str) -> Path:
    """The file that exists with this suffix in small letters or in capitals."""
    names = [Path(f"{stem}{spelling}") for spelling in (suffix, suffix.upper(), suffix.title())]
    return next(filter(os.path.exists, names), names[0])


def _case(path: Path, table: Table) -> Case:
    if "version" not in table:
        raise PtxlateError(
            f"a case starts with `version = {VERSION}`, and this " + ("has none" if table else "is empty")
        )
    if table["version"] != VERSION:
        raise PtxlateError(
            f"this ptxlate reads cases with `version = {VERSION}`, not {table.get('version')!r}"
        )
    _only(table, _CASE_KEYS)
    arguments = [_argument(*entry, path.parent) for entry in enumerate(_get(table, "args", list, []))]
    variables = _get(table, "variables", dict, {})
    launch = Launch(
        _get(table, "kernel", str, None),
        _listed(table, "grid", int, 1),
        _listed(table, "block", int, 1),
        _get(table, "shared", int, 0),
        tuple(arguments),
        {name: _argument(name, entry, path.parent) for name, entry in variables.items()},
    )
    error_text = _get(table, "error", str, None)
    if not error_text and all(buffer.expected is None for buffer in launch.buffers().values()):
        raise PtxlateError("it checks nothing: give a buffer an `expect`, or the case an `error`")
    names = _listed(table, "ptx", str, _with_suffix(path.with_suffix(""), ".ptx").name)
    return Case(path, tuple(path.parent / name for name in names), launch, error_text or None)


def _argument(key: Key, table: object, folder: Path) -> Argument:
    try:
        if not isinstance(table, dict):
            raise PtxlateError("expected a table, written [[args]] or [variables.NAME]")
        if "fields" not in table:
            return _plain_argument(table, folder)
        _only(table, ["fields", "in_memory"])
        members, in_memory = _get(table, "fields", list, []), _get(table, "in_memory", bool, False)
    except PtxlateError as error:
        raise PtxlateError(f"{label(key)}: {error}") from None
    return StructArgument(
        tuple(_argument(f"{key}.{n}", one, folder) for n, one in enumerate(members)), in_memory
    )


def _plain_argument(table: Table, folder: Path) -> Argument:
    if "bytes" in table:
        _only(table, ["bytes"])
        try:
            return bytes.fromhex(_get(table, "bytes", str, ""))
        except ValueError:
            raise PtxlateError("`bytes` must be pairs of hexadecimal digits") from None
    if "value" not in table:
        return _buffer(table, folder)
    _only(table, ["type", "value"])
    if "type" not in table:
        number: int | float = _get(table, "value", int | float, 0)
        return number
    element = find_element(table["type"])
    return ScalarArgument(element, int(element.encode([table["value"]])[0]))


def _buffer(table: Table, folder: Path) -> BufferArgument:
    _only(table, _BUFFER_KEYS)
    if "type" not in table:
        raise PtxlateError("it needs a `value`, or for a buffer a `type`")
    element = find_element(table["type"])
    initial, expected = (_contents(table, key, element, folder) for key in ("values", "expect"))
    counts = {len(bits) for bits in (initial, expected) if bits is not None}
    counts |= {_get(table, "count", int, 0)} if "count" in table else set()
    if len(counts) != 1:
        raise PtxlateError("a buffer needs `values`, `expect` or `count`, and they must agree on its length")
    tolerance = Tolerance(
        _get(table, "ulp", int, 0),
        _get(table, "rtol", int | float, 0.0),
        _get(table, "atol", int | float, 0.0),
        _get(table, "sorted", bool, False),
    )
    if not element.is_float and (tolerance.ulp or tolerance.rtol or tolerance.atol):
        raise PtxlateError(f"{element.name} elements are compared exactly: a tolerance is for floats")
    return BufferArgument(
        element, filled(element, *counts) if initial is None else initial, expected, tolerance
    )


def _contents(table: Table, key: str, element: Element, folder: Path) -> Bits | None:
    given = _get(table, key, list | str, None)
    if isinstance(given, str):
        return element.bits_of(load_array(folder / given))
    return None if given is None else element.encode(given)


def _get(table: Table, key: str, kind: Any, default: object) -> Any:
    if key in table and not isinstance(table[key], kind):
        raise PtxlateError(f"`{key}` must be {getattr(kind, '__name__', kind)}, not {table[key]!r}")
    return table.get(key, default)


def _listed(table: Table, key: str, kind: type, default: object) -> tuple[Any, ...]:
    """A value that may be one item or a list of them."""
    given = table.get(key, default)
    return tuple(
        _get({key: item}, key, kind, None) for item in (given if isinstance(given, list) else [given])
    )


def _only(table: Table, known: Iterable[str]) -> None:
    if unknown := table.keys() - known:
        raise PtxlateError(f"unknown key `{min(unknown)}`; expected {', '.join(known)}")
