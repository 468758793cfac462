"""The options by which `run` and `record` describe a launch."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ptxlate.cases.case import (
    Argument,
    BufferArgument,
    Launch,
    ScalarArgument,
    StructArgument,
    filled,
    load_array,
)
from ptxlate.cases.elements import Element, element_of, find_element
from ptxlate.cli.inputs import input_options, read_inputs
from ptxlate.compiler.sources import Named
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
  '{x.npy; s32:8}' a struct of these fields, a buffer standing for its address
  '&{x.npy; s32:8}'  the address of such a struct in device memory
The types are u8 to u64, s8 to s64, f16, bf16, f32, f64, e4m3 and e5m2."""

_TYPED = re.compile(r"(\w+)(?:\[(\d*)\])?(?::(.*))?", re.DOTALL)
_STRUCT = re.compile(r"(&?)\{(.*)\}", re.DOTALL)
_DEEPEST_STRUCT = 32
_C_FLOAT = re.compile(r"([-+]?[\d.]+(?:e[-+]?\d+)?)f", re.IGNORECASE)
_C_INTEGER = re.compile(r"([-+]?(?:0x[\da-f]+|\d+))(?:ul{0,2}|l{1,2}u?)", re.IGNORECASE)


def device_option(command: _Command, default: str | None = None) -> _Command:
    fallback = default or "an AMD GPU, else the emulator"
    text = f"hip, hip:INDEX, emu:ARCH[:strict], cuda or cuda:INDEX. [default: {fallback}]"
    return click.option("--device", "device_name", metavar="NAME", default=default, help=text)(command)


def launch_options(command: _Command) -> _Command:
    """Adds the arguments of `read_inputs`, and the fields of a `Launch` by their names."""
    for option in (
        click.option(
            "--set",
            "variables",
            multiple=True,
            callback=_variables,
            metavar="NAME=VALUE",
            help="Set a module variable first, as --arg would.",
        ),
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
    ):
        command = option(command)
    return input_options(command)


def launch_from(
    files: Sequence[Path], include_dirs: Sequence[str], defines: Sequence[str], **fields: Any
) -> tuple[list[Path | Named], Launch]:
    """The program and the launch that the values of `launch_options` describe."""
    return read_inputs(files, include_dirs, defines), Launch(**fields)


def _sizes(_context: click.Context, _option: click.Parameter, text: str) -> tuple[int, ...]:
    sizes = _items(text)
    if len(sizes) > 3 or not all(re.fullmatch(r"[0-9]{1,20}", size) for size in sizes):
        raise click.BadParameter(f"expected one to three numbers, such as 8 or 8,8, not {text!r}")
    return tuple(map(int, sizes))


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.strip().removesuffix(",").split(",")]


def _arguments(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> tuple[Argument, ...]:
    return tuple(map(_argument, texts))


def _variables(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Argument]:
    pairs = [text.partition("=") for text in texts]
    if not all(name.strip() and value for name, _, value in pairs):
        raise click.BadParameter("expected NAME=VALUE, such as gain=f32:2")
    return {name.strip(): _argument(value) for name, _, value in pairs}


def _argument(text: str) -> Argument:
    if struct := _STRUCT.fullmatch(text.strip()):
        return StructArgument(tuple(map(_argument, _fields(struct[2]))), in_memory=bool(struct[1]))
    return _file(text) if text.lower().endswith(".npy") else _literal(text.strip())


def _fields(text: str) -> list[str]:
    fields, depth = [""], 0
    for character in text.strip().removesuffix(";"):
        depth += (character == "{") - (character == "}")
        if depth > _DEEPEST_STRUCT:
            raise click.BadParameter(f"structs nest deeper than the limit of {_DEEPEST_STRUCT}")
        if character == ";" and not depth:
            fields.append("")
        else:
            fields[-1] += character
    return [field.strip() for field in fields]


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
        bits = element.encode([_item(element, item) for item in _items(listed)])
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
        return text.rstrip("uUlL")
    number = _number(text)
    return float(text.rstrip("uUlL")) if element.is_float and isinstance(number, int) else number


def _number(text: str) -> int | float:
    """It may have C's suffix, as in `2.5f` and `7u`."""
    if suffixed := _C_FLOAT.fullmatch(text):
        return float(suffixed[1])
    if suffixed := _C_INTEGER.fullmatch(text):
        text = suffixed[1]
    try:
        return int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        return float(text)
