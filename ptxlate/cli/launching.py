"""The options by which `run` and `record` describe a launch."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ptxlate.cases.case import Argument, BufferArgument, ScalarArgument, filled, load_array
from ptxlate.cases.elements import Element, element_of, find_element
from ptxlate.errors import PtxlateError

_Command = TypeVar("_Command", bound=Callable[..., Any])

ARGUMENT_HELP = """\b
Give one --arg for each parameter, in order:
  7  -0.5  0x1f    a number, converted to the parameter's type
  f32:2            a number of a given type
  x.npy            a buffer with the file's array
  bf16:x.npy       the same bytes, as elements of a given type
  f32[64]          a buffer of zeros
  u32[]:1,2,0xff   a buffer with these elements
  bytes:00ff1234   a struct passed by value
The types are u8 to u64, s8 to s64, f16, bf16, f32, f64, e4m3 and e5m2."""

_TYPED = re.compile(r"(\w+)(?:\[(\d*)\])?(?::(.*))?", re.DOTALL)


def device_option(command: _Command, default: str | None = None) -> _Command:
    fallback = default or "an AMD GPU, else the emulator"
    text = f"hip, hip:INDEX, emu:ARCH, cuda or cuda:INDEX. [default: {fallback}]"
    return click.option("--device", "device_name", metavar="NAME", default=default, help=text)(command)


def launch_options(command: _Command) -> _Command:
    """Adds `sources`, and the fields of a `Launch` by their names."""
    for option in (
        click.option(
            "--arg", "-a", "arguments", multiple=True, callback=_arguments, metavar="VALUE", help="See below."
        ),
        click.option(
            "--shared", type=click.IntRange(0), default=0, metavar="BYTES", help="Dynamic shared memory."
        ),
        click.option(
            "--block", required=True, callback=_sizes, metavar="X[,Y[,Z]]", help="Threads in a block."
        ),
        click.option(
            "--grid", default="1", callback=_sizes, metavar="X[,Y[,Z]]", help="Blocks. [default: 1]"
        ),
        click.option("--kernel", "-k", metavar="NAME", help="Needed if there are several."),
        click.argument(
            "sources", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="FILE..."
        ),
    ):
        command = option(command)
    return command


def _sizes(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d{1,20}(, ?\d{1,20}){0,2}", text):
        raise click.BadParameter(f"expected one to three numbers, such as 8 or 8,8, not {text!r}")
    return tuple(int(size) for size in text.split(","))


def _arguments(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> tuple[Argument, ...]:
    return tuple(_file(text) if text.endswith(".npy") else _literal(text) for text in texts)


def _file(text: str) -> BufferArgument:
    kind, colon, name = text.partition(":")
    typed = bool(colon) and not os.path.exists(text)
    array = load_array(Path(name if typed else text))
    element = find_element(kind) if typed else element_of(array.dtype)
    bits = element.bits_of(array)
    return BufferArgument(element, bits.reshape(array.shape) if bits.size == array.size else bits)


def _literal(text: str) -> Argument:
    try:
        match = _TYPED.fullmatch(text)
        if not match or match.lastindex == 1:
            return _number(text)
        kind, count, listed = match.groups()
        if kind == "bytes" and count is None:
            return bytes.fromhex(listed)
        element = find_element(kind)
        if listed is None:
            return BufferArgument(element, filled(element, int(count), byte=0))
        if count is None:
            return ScalarArgument(element, int(element.encode([_item(element, listed)])[0]))
        bits = element.encode([_item(element, item) for item in listed.split(",")])
        if count and int(count) != len(bits):
            raise PtxlateError(f"it lists {len(bits)} elements, not {count}")
        return BufferArgument(element, bits)
    except ValueError:
        raise click.BadParameter(f"cannot make sense of {text!r}; --help lists the forms") from None
    except PtxlateError as error:
        raise click.BadParameter(f"{text}: {error}") from None


def _item(element: Element, text: str) -> object:
    """Hexadecimal stays text, which for a float type means its bits."""
    text = text.strip()
    if text.lower().startswith("0x"):
        return text
    return float(text) if element.is_float else _number(text)


def _number(text: str) -> int | float:
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        return float(text)
