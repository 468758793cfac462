"""`ptxlate inspect`"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import click

from ptxlate.cli.compiling import STUBS, Request, request_options, special_launch, summary
from ptxlate.cli.inputs import name_of
from ptxlate.codeobject.bundle import code_objects
from ptxlate.codeobject.metadata import info_record
from ptxlate.codeobject.reader import CodeObject, Kernel, read_code_object
from ptxlate.compiler.kernels import OBJECT, link
from ptxlate.compiler.sources import code_object_in
from ptxlate.errors import PtxlateError
from ptxlate.interface import Options, Parameter
from ptxlate.ptx.names import demangle, parameter_types, selected
from ptxlate.quantities import counted
from ptxlate.targets import find_target

JSON_VERSION = 1

_WARPS = {"native": "one to a wave", "packed": "packed, two to a wave", "spread": "spread, one to a wave"}
_MEASURES = ("vgprs", "sgprs", "agprs", "spills", "scratch_bytes", "dynamic_stack", "code_bytes", "wave_size")


class _Subject(NamedTuple):
    origin: str
    arch: str
    code: CodeObject | None  # None if no kernel could be translated
    kernels: list[Kernel]
    failed: Mapping[str, PtxlateError]


@click.command("inspect")
@request_options
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(as_json: bool, **given: Any) -> None:
    """Show each kernel's parameters, registers and memory.

    FILES are code objects (.hsaco), or anything that `compile` takes.
    """
    request = Request(**given)
    ready = [(name_of(source), data) for source in request.sources if (data := code_object_in(source))]
    if len(ready) == len(request.sources):
        subjects = [subject for origin, data in ready for subject in _read(origin, data, request)]
    else:
        subjects = [_compile(request, options) for options in request.targets]
    worst = max(subjects, key=lambda subject: len(subject.failed))
    if as_json:
        click.echo(json.dumps({"version": JSON_VERSION, "objects": list(map(_record, subjects))}, indent=2))
    elif len(worst.failed) == 1 and not worst.kernels:
        raise next(iter(worst.failed.values()))
    else:
        for subject in subjects:
            _show(subject)
    if worst.failed:
        raise PtxlateError(
            f"{len(worst.failed)} of {counted(len(request.symbols), 'kernel')} cannot be translated"
        )


def _compile(request: Request, options: Options) -> _Subject:
    outcome = request.make(OBJECT, request.program, request.symbols, options, keep_going=True)
    code = read_code_object(link(outcome.made.values())) if outcome.made else None
    kernels = list(code.kernels.values()) if code else []
    return _Subject(request.program.origin, options.target.name, code, kernels, outcome.failed)


def _read(origin: str, data: bytes, request: Request) -> Iterator[_Subject]:
    try:
        codes = list(map(read_code_object, code_objects(data)))
    except PtxlateError as error:
        raise PtxlateError(f"{origin}: {error}") from None
    present, wanted = [code.arch for code in codes], [find_target(arch).name for arch in request.archs]
    if absent := [arch for arch in wanted if arch not in present]:
        raise PtxlateError(f"{origin} is for {', '.join(present)}, not {absent[0]}")
    for code in codes:
        if code.arch in (wanted or present):
            names = selected(code.kernels, request.patterns, origin)
            yield _Subject(origin, code.arch, code, [code.kernels[name] for name in names], {})


def _record(subject: _Subject) -> dict[str, Any]:
    kernels = []
    for kernel in subject.kernels:
        record = {**info_record(kernel.info), "demangled": demangle(kernel.name)}
        types = parameter_types(kernel.name, len(kernel.info.parameters))
        record["parameters"] = [p | {"cpp_type": t} for p, t in zip(record["parameters"], types, strict=True)]
        kernels.append(record | {key: getattr(kernel, key) for key in _MEASURES})
    failed = [{"name": name, "reason": summary(error)} for name, error in subject.failed.items()]
    return {"file": subject.origin, "arch": subject.arch, "kernels": kernels, "failed": failed}


def _show(subject: _Subject) -> None:
    if code := subject.code:
        count = counted(len(subject.kernels), "kernel")
        click.echo(f"{subject.origin}: {count} for {code.target}, code object v{code.version}")
    for kernel in subject.kernels:
        rows = (f"  {label:<12}{text}" for label, text in _rows(kernel))
        click.echo("\n".join(["", kernel.name, *rows]))
    for symbol, error in subject.failed.items():
        click.echo(f"\n{symbol}\n  cannot be translated: {summary(error)}")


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
    yield "lanes", info.lanes + f": {info.lanes_reason}" * bool(info.lanes_reason)
    yield from (("slower", text) for text in info.slow_paths)
    if info.stub:
        yield "stub", STUBS[info.stub]
    if launch := special_launch(info):
        yield "launch", launch


def _parameter(parameter: Parameter) -> str:
    count = "" if parameter.count is None else f"[{parameter.count}]"
    return f"{parameter.type + count:<8} {parameter.name}  (at {parameter.offset})"
