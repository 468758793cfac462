"""`ptxlate inspect`"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ptxlate.cli.compiling import Request, request_options, special_launch, summary
from ptxlate.codeobject.reader import CodeObject, Kernel, read_code_object
from ptxlate.compiler.kernels import OBJECT, link
from ptxlate.compiler.sources import code_object_in
from ptxlate.errors import PtxlateError
from ptxlate.interface import Parameter
from ptxlate.ptx.names import demangle, matching, unknown
from ptxlate.quantities import counted
from ptxlate.targets import find_target

_WARPS = {"native": "one to a wave", "packed": "packed, two to a wave", "spread": "spread, one to a wave"}


@click.command("inspect")
@request_options
def command(**given: Any) -> None:
    """Show each kernel's parameters, registers and memory.

    FILES are code objects (.hsaco), or anything that `compile` takes.
    """
    request = Request(**given)
    ready = {file: data for file in request.files if (data := code_object_in(file))}
    if ready.keys() == set(request.files):
        for file, data in ready.items():
            _show_file(file, data, request)
        return
    outcome = request.make(OBJECT, "Compiling", keep_going=True)
    if outcome.made:
        code = read_code_object(link(outcome.made.values()))
        _show(request.program.origin, code, list(code.kernels))
    if len(request.symbols) == 1 and outcome.failed:
        raise outcome.failed[request.symbols[0]]
    for symbol, error in outcome.failed.items():
        click.echo(f"\n{symbol}\n  cannot be translated: {summary(error)}")
    if outcome.failed:
        raise PtxlateError(
            f"{len(outcome.failed)} of {counted(len(request.symbols), 'kernel')} cannot be translated"
        )


def _show_file(file: Path, data: bytes, request: Request) -> None:
    try:
        code = read_code_object(data)
    except PtxlateError as error:
        raise PtxlateError(f"{file}: {error}") from None
    if request.arch is not None and find_target(request.arch).name != code.arch:
        raise PtxlateError(f"{file} is for {code.arch}, not {request.arch}")
    chosen: set[str] = set()
    for pattern in request.patterns:
        if not (found := matching(code.kernels, pattern)):
            raise unknown("kernel", code.kernels, pattern, str(file))
        chosen.update(found)
    _show(str(file), code, [name for name in code.kernels if name in chosen or not request.patterns])


def _show(origin: str, code: CodeObject, names: list[str]) -> None:
    click.echo(f"{origin}: {counted(len(names), 'kernel')} for {code.target}, code object v{code.version}")
    for name in names:
        rows = (f"  {label:<12}{text}" for label, text in _rows(code.kernels[name]))
        click.echo("\n".join(["", name, *rows]))


def _rows(kernel: Kernel) -> Iterator[tuple[str, str]]:
    info = kernel.info
    if demangle(kernel.name) != kernel.name:
        yield "C++", demangle(kernel.name)
    for index, text in enumerate([_parameter(p) for p in info.parameters] or ["none"]):
        yield "" if index else "parameters", text
    registers = {"VGPRs": kernel.vgprs, "SGPRs": kernel.sgprs}
    registers |= {kind: n for kind, n in (("AGPRs", kernel.agprs), ("spilled", kernel.spills)) if n}
    yield "registers", ", ".join(f"{count} {kind}" for kind, count in registers.items())
    yield "shared", counted(kernel.shared_bytes, "byte")
    yield (
        "scratch",
        f"{counted(kernel.scratch_bytes, 'byte')} a thread" + ", and a call stack" * kernel.dynamic_stack,
    )
    yield "code", counted(kernel.code_bytes, "byte")
    block = info.required_block
    yield "block", "exactly {} x {} x {}".format(*block) if block else f"at most {info.max_threads} threads"
    yield (
        "warps",
        f"{_WARPS[info.warps]} of {kernel.wave_size} lanes"
        + f": {info.warps_reason}" * bool(info.warps_reason),
    )
    if launch := special_launch(info):
        yield "launch", launch


def _parameter(parameter: Parameter) -> str:
    count = "" if parameter.count is None else f"[{parameter.count}]"
    return f"{parameter.type + count:<8} {parameter.name}  (at {parameter.offset})"
