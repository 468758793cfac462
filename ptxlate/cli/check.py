"""`ptxlate check`"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import click

from ptxlate.cli.compiling import STUBS, Request, request_options, summary
from ptxlate.compiler.kernels import INFO
from ptxlate.compiler.program import Program
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import KernelInfo, Options
from ptxlate.ptx.names import demangle, matching, unknown
from ptxlate.quantities import counted, some_of
from ptxlate.readiness.binaries import Host
from ptxlate.readiness.packages import is_package
from ptxlate.readiness.parts import Part, survey
from ptxlate.readiness.verdict import Answer, Findings, Verdict, judge, lacking, lacking_in_static_runtime

JSON_VERSION = 1

_ANSWERS = {Answer.YES: "will run", Answer.MAYBE: "may run", Answer.NO: "will not run"}
_RUNTIMES = {
    "static": "static, with its symbols",
    "stripped": "static, with no symbols",
    "old": "static, from before CUDA 12",
}
_OTHER_KERNELS = {
    "stubs": "stubs that only trap or are empty",
    "failed": "cannot be translated",
    "without_ptx": "without PTX",
}


@click.command("check")
@request_options
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(as_json: bool, **given: Any) -> None:
    """Say whether CUDA code will run, and if not, why and what to do.

    FILES are what `compile` takes, wheels, folders, or the names of installed packages.
    Exits with 1 if a kernel cannot be translated, if there is no PTX, or if a package will not run.
    """
    request = Request(**given)
    packages = [path for path in request.files if is_package(path)]
    found = survey(replace(request, files=[f for f in request.files if f not in packages]).sources, packages)
    origin = ", ".join(map(str, request.files))
    if not found.parts and not found.sources:
        raise PtxlateError(
            f"{origin} has no CUDA device code and calls no CUDA library, so there is nothing to check"
        )
    chosen = _choose(found.parts, request.patterns, origin)
    reports, fails = [], False
    for options in request.targets:
        findings = [_examine(request, options, choice) for choice in chosen]
        verdict, arch = judge(found, findings, all_needed=not packages), options.target.name
        fails |= any(one.failed or one.part.lacks_all_ptx for one in findings)
        fails |= bool(packages) and verdict.answer is Answer.NO
        reports.append(_report(arch, findings, verdict))
        if not as_json:
            click.echo(
                "\n".join(_text(arch, findings, verdict, each_kernel=bool(request.patterns or not packages)))
            )
    if as_json:
        click.echo(json.dumps(reports[-1] | {"other_archs": reports[:-1]}, indent=2))
    if fails:
        raise SystemExit(1)


class _Choice(NamedTuple):
    part: Part
    program: Program | None
    symbols: list[str]
    without_ptx: list[str]


def _choose(parts: Sequence[Part], patterns: Sequence[str], origin: str) -> list[_Choice]:
    """A pattern must match in some part. Matching spares the reading of all a library's modules."""
    choices, matched = [], set()
    for part in parts:
        program, bare = part.program(), set(part.machine_code)
        if program and bare:
            bare -= set(program.kernel_names)
        here = {pattern for pattern in patterns if program and program.has_kernel(pattern)}
        symbols = program.select(here if patterns else None) if program else []
        if patterns:
            found = {pattern: matching(bare, pattern) for pattern in patterns}
            bare = {name for names in found.values() for name in names}
            matched |= here | {pattern for pattern, names in found.items() if names}
        if symbols or bare or not patterns:
            choices.append(_Choice(part, program, symbols, sorted(bare)))
    if missing := [pattern for pattern in patterns if pattern not in matched]:
        names = [name for choice in _choose(parts, (), origin) for name in choice.symbols]
        raise unknown("kernel", names, missing[0], origin)
    if len(choices) == 1 and program and not (choices[0].symbols or choices[0].without_ptx or part.hosts):
        raise PtxlateError(f"{origin} has no kernels")
    return choices


def _examine(request: Request, options: Options, choice: _Choice) -> Findings:
    part, program, symbols, bare = choice
    kernels: dict[str, KernelInfo | PtxlateError] = {}
    if program and symbols:
        outcome = request.make(INFO, program, symbols, options, keep_going=True)
        kernels = {symbol: outcome.made.get(symbol) or outcome.failed[symbol] for symbol in symbols}
    return Findings(part, kernels, bare)


def _causes(findings: Sequence[Findings]) -> list[tuple[str, int]]:
    errors = (error for one in findings for error in one.failed.values())
    causes = (error.cause if isinstance(error, SourceError) else str(error) for error in errors)
    return Counter(" ".join(cause.splitlines()) for cause in causes).most_common()


def _totals(findings: Sequence[Findings]) -> dict[str, int]:
    counts = [one.counts() for one in findings] or [Findings(Part(""), {}, ()).counts()]
    return {key: sum(one[key] for one in counts) for key in counts[0]}


def _report(arch: str, findings: Sequence[Findings], verdict: Verdict) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "arch": arch,
        "kernels": [
            {
                "name": name,
                "ok": isinstance(found, KernelInfo),
                "reason": None if isinstance(found, KernelInfo) else summary(found),
                "demangled": demangle(name),
                "file": one.part.name,
                "stub": getattr(found, "stub", None),
                "slow_paths": getattr(found, "slow_paths", []),
            }
            for one in findings
            for name, found in one.kernels.items()
        ],
        "causes": [{"cause": cause, "kernels": count} for cause, count in _causes(findings)],
        "counts": _totals(findings),
        "files": [
            {
                "name": one.part.name,
                "verdict": _ANSWERS[one.answer],
                "counts": one.counts(),
                "without_ptx": one.without_ptx,
                "hosts": [_host_report(name, host) for name, host in one.part.hosts.items()],
            }
            for one in findings
        ],
        "verdict": _ANSWERS[verdict.answer],
        "reasons": verdict.reasons,
        "next_step": verdict.next_step,
    }


def _host_report(name: str, host: Host) -> dict[str, Any]:
    libraries = [
        {
            "name": library,
            "linked": library in host.imports,
            "functions": functions,
            "provided": (missing := lacking(library, functions)) is not None,
            "lacking": functions if missing is None else missing,
        }
        for library, functions in (host.imports | host.opens).items()
    ]
    static = {"functions": host.static_calls, "lacking": lacking_in_static_runtime(host)}
    return {
        "name": name,
        "runtime": host.runtime,
        "static": static,
        "needs_cuda_pytorch": host.needs_torch,
        "libraries": libraries,
    }


def _text(arch: str, findings: Sequence[Findings], verdict: Verdict, each_kernel: bool) -> Iterator[str]:
    for one in findings if each_kernel else ():
        yield from _kernel_lines(one)
    for one in findings:
        if len(findings) > 1 or one.part.hosts or not each_kernel:
            yield f"\n{one.part.name}: {_ANSWERS[one.answer]}" + " by itself" * (
                one.part.with_torch and one.answer > Answer.NO
            )
            yield from (f"  {label:<9}{text}" for label, text in _rows(one))
    slow = Counter(
        path for one in findings for info in one.translated if not info.stub for path in info.slow_paths
    )
    for title, ranking in (
        ("Slower paths, by the kernels that take them:", slow.most_common()),
        ("Causes, by the kernels that they block:", _causes(findings)),
    ):
        if ranking:
            yield f"\n{title}"
            yield from (f"{count:6}  {text}" for text, count in ranking)
    totals = _totals(findings)
    if totals["total"]:
        kernels = counted(totals["total"], "kernel")
        yield f"\n{totals['can_run']} of {kernels} can run on {arch}{_others(totals)}"
    proviso = ", if it keeps away from these" * (verdict.answer is Answer.MAYBE)
    yield f"verdict: {_ANSWERS[verdict.answer]}{proviso}"
    yield from (f"  - {reason}" for reason in verdict.reasons)
    yield f"next: {verdict.next_step}"


def _kernel_lines(findings: Findings) -> Iterator[str]:
    for name, found in findings.kernels.items():
        if isinstance(found, PtxlateError):
            yield f"FAIL  {name}\n      {summary(found)}"
        elif found.stub:
            yield f"stub  {name}\n      {STUBS[found.stub]}"
        else:
            yield "\n      slower: ".join([f"ok    {name}", *found.slow_paths])
    yield from (f"none  {name}\n      it has no PTX" for name in findings.without_ptx)


def _others(counts: dict[str, int]) -> str:
    slower = f" ({counts['slower']} on a slower path)" * bool(counts["slower"])
    return slower + "".join(f"; {text}: {counts[key]}" for key, text in _OTHER_KERNELS.items() if counts[key])


def _rows(findings: Findings) -> Iterator[tuple[str, str]]:
    counts = findings.counts()
    if counts["total"]:
        yield "kernels", f"{counts['can_run']} of {counts['total']} can run{_others(counts)}"
    for host in findings.part.hosts.values():
        if host.runtime in _RUNTIMES:
            calls = f": {_uses(host.static_calls, lacking_in_static_runtime(host))}" * bool(host.static_calls)
            yield "runtime", _RUNTIMES[host.runtime] + calls
        for label, libraries in (("imports", host.imports), ("may load", host.opens)):
            for library, functions in libraries.items():
                yield label, f"{library}: {_uses(functions, lacking(library, functions))}"
        if host.needs_torch:
            yield "imports", "the CUDA build of PyTorch"


def _uses(functions: Sequence[str], missing: Sequence[str] | None) -> str:
    served = (
        "lacks this library" if missing is None else f"lacks {some_of(missing)}" if missing else "has them"
    )
    return f"{counted(len(functions), 'function')}; exec {served}"
