"""Turns a launch into a case: what it leaves in its buffers becomes what is expected."""

from __future__ import annotations

import json
import os
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ptxlate.cases.case import (
    Argument,
    BufferArgument,
    Key,
    Launch,
    ScalarArgument,
    StructArgument,
    Tolerance,
    file_name,
    save_array,
    write_file,
)
from ptxlate.cases.elements import Bits, Element
from ptxlate.cases.reader import VERSION
from ptxlate.compiler import Source, open_program
from ptxlate.compiler.files import mapped
from ptxlate.errors import PtxlateError

if TYPE_CHECKING:
    from ptxlate.runtime.device import Device

_INLINE_ELEMENTS = 256  # a longer buffer goes into a .npy file beside the case
_LINE_WIDTH = 110


def record(device: Device, sources: Source, launch: Launch, tolerance: Tolerance, path: Path) -> int:
    """Write the case to `path`, and return how many buffers the kernel changed.

    Every buffer is expected as the kernel left it; `tolerance` holds for the floats that it changed.
    """
    kernel = launch.find_kernel(device.load(sources))
    results, _ = launch.run(device, kernel)
    lines = [
        f"# Recorded on {device}",
        f"version = {VERSION}",
        f"ptx = {_toml(_keep_ptx(sources, kernel.name, path))}",
        f"kernel = {_toml(kernel.name.partition('.')[0])}",
        f"grid = {list(launch.grid)}",
        f"block = {list(launch.block)}",
        *[f"shared = {launch.shared}"] * bool(launch.shared),
    ]

    def table(header: str, name: str, key: Key, argument: Argument) -> Iterator[str]:
        yield from ("", header)
        if isinstance(argument, BufferArgument):
            yield from _buffer(argument, results[key], tolerance, path.with_suffix(f".{file_name(key)}"))
        elif isinstance(argument, ScalarArgument):
            yield f'type = "{argument.element.name}"'
            yield f"value = {_item(argument.element, argument.bits)}"
        elif isinstance(argument, StructArgument):
            yield from ["in_memory = true"] * argument.in_memory
            for number, member in enumerate(argument.fields):
                yield from table(f"[[{name}.fields]]", f"{name}.fields", f"{key}.{number}", member)
        else:
            yield f'bytes = "{argument.hex()}"' if isinstance(argument, bytes) else f"value = {argument}"

    for index, argument in enumerate(launch.arguments):
        lines += table("[[args]]", "args", index, argument)
    for variable, argument in launch.variables.items():
        name = f"variables.{_toml(variable)}"
        lines += table(f"[{name}]", name, variable, argument)
    write_file(path, "".join(f"{line}\n" for line in lines).encode())
    return sum(results[key].tobytes() != buffer.initial.tobytes() for key, buffer in launch.buffers().items())


def _keep_ptx(sources: Source, kernel: str, path: Path) -> list[str]:
    """The files beside the case that hold the modules which `kernel` needs, its own first."""
    names = []
    for number, module in enumerate(open_program(sources).modules_of(kernel), 1):
        file = Path(module.origin)
        if not (os.path.isfile(file) and file.parent.resolve() == path.parent.resolve()):
            file = path.with_suffix(".ptx" if number == 1 else f".{number}.ptx")
            if os.path.exists(file) and not os.path.exists(path) and not _holds(file, module.text):
                raise PtxlateError(
                    f"the case would overwrite {file}, which is other PTX; choose another name"
                )
            write_file(file, module.text)
        names.append(file.name)
    return names


def _holds(file: Path, text: bytes) -> bool:
    with mapped(file) as data:
        return data[:] == text


def _buffer(argument: BufferArgument, result: Bits, tolerance: Tolerance, stem: Path) -> list[str]:
    element = argument.element
    values = _contents(element, argument.initial, Path(f"{stem}.values.npy"))
    lines = [f'type = "{element.name}"', f"values = {values}"]
    if result.tobytes() == argument.initial.tobytes():
        return [*lines, f"expect = {values}"]
    lines.append(f"expect = {_contents(element, result, Path(f'{stem}.expect.npy'))}")
    allowed = asdict(tolerance) if element.is_float else {}
    return lines + [f"{key} = {str(value).lower()}" for key, value in allowed.items() if value]


def _contents(element: Element, bits: Bits, side_file: Path) -> str:
    if bits.size > _INLINE_ELEMENTS:
        save_array(side_file, element.typed(bits))
        return _toml(side_file.name)
    items = ", ".join(_item(element, one) for one in bits.ravel())
    if len(items) < _LINE_WIDTH - len("values = []"):
        return f"[{items}]"
    wrapped = textwrap.wrap(items, _LINE_WIDTH - 4, break_on_hyphens=False)
    return "[\n" + "".join(f"    {line}\n" for line in wrapped) + "]"


def _item(element: Element, bits: int) -> str:
    """A decimal where that gives the same bits back. TOML's integers end at 2^63."""
    text = element.text(bits)
    value = float(text) if element.is_float else int(text)
    exact = element.encode([value])[0] == bits and (element.is_float or value < 1 << 63)
    return text if exact else f'"{element.hexadecimal(bits)}"'


def _toml(value: object) -> str:
    """A string or a list of them. JSON's escapes are TOML's."""
    one = value[0] if isinstance(value, list) and len(value) == 1 else value
    text = json.dumps(one, ensure_ascii=False)
    if text.encode(errors="replace").decode() != text:
        raise PtxlateError(f"a case cannot name the file {one!r}, which is not UTF-8")
    return text.replace("\x7f", "\\u007f")
