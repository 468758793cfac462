from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import click

import benchmarks.native
from benchmarks.native import bitsandbytes, measure, report, workloads
from benchmarks.native.measure import Job
from benchmarks.native.report import Pair, Side
from ptxlate import PtxlateError
from ptxlate.codeobject.reader import Kernel, read_code_object

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_PARTS = ("bitsandbytes", "workloads", "sizes")
_TUNED_APART = "gemm_4bit_simt"  # has other source on ROCm, so that its size says nothing of the compilers


def _compare(jobs: Iterable[Job], arch: str, ahead_of_time: bool, problems: list[str]) -> dict[str, Pair]:
    pairs: dict[str, Pair] = {}
    for job in jobs:
        try:
            ours = measure.run_translated(job, arch, ahead_of_time)
            native = measure.run(job, job.native, job.native_launch, arch) if job.native else None
        except PtxlateError as error:
            problems.append(f"{job.label} on {arch}: {error}")
            continue
        if job.check:
            problems += [
                f"{job.label} on {arch}, against the reference: {x}" for x in job.check(ours.buffers)
            ]
        if native:
            found = measure.disagreements(ours.buffers, native.buffers)
            problems += [f"{job.label} on {arch}, against the native build: {x}" for x in found]
            sides = [Side(run.kernel, run.counts) for run in (ours, native)]
            if job.label in pairs:
                sides = [
                    Side(a.kernel, a.counts + b.counts) for a, b in zip(sides, pairs[job.label], strict=True)
                ]
            pairs[job.label] = Pair(*sides)
    return pairs


def _twins(package: Path, arch: str, pattern: str) -> list[tuple[Kernel, Kernel]]:
    library = package / bitsandbytes.CUDA_BUILD
    return [
        (
            read_code_object(measure.translate(library, name, arch, None)).kernels[name],
            read_code_object(code).kernels[name],
        )
        for name, code in bitsandbytes.native_kernels(package, arch).items()
        if _TUNED_APART not in name and re.search(pattern, name)
    ]


@click.command(help=benchmarks.native.__doc__)
@click.argument("package", type=_FOLDER)
@click.argument("device_libs", type=_FOLDER)
@click.option("--arch", "arches", multiple=True, default=("gfx1100", "gfx1201", "gfx942"))
@click.option("--part", "parts", multiple=True, type=click.Choice(_PARTS), default=_PARTS)
@click.option("-k", "pattern", default="", metavar="REGEX", help="Only the kernels whose names match.")
@click.option("--ahead-of-time", is_flag=True, help="Translate without knowing the launch, as for a .hsaco.")
@click.option("-v", "--verbose", count=True, help="Every figure of every kernel; twice, also its listing.")
@click.option("--plot", type=click.Path(path_type=Path), help="Draw the ratios into this .svg file.")
def main(
    package: Path,
    device_libs: Path,
    arches: tuple[str, ...],
    parts: tuple[str, ...],
    pattern: str,
    ahead_of_time: bool,
    verbose: int,
    plot: Path | None,
) -> None:
    sets: dict[str, Callable[[str], Iterable[Job]]] = {
        "bitsandbytes": lambda arch: bitsandbytes.jobs(package, arch),
        "workloads": lambda arch: workloads.jobs(arch, device_libs),
    }
    problems: list[str] = []
    results: dict[str, dict[str, dict[str, Pair]]] = {}
    for name in (part for part in parts if part in sets):
        for arch in arches:
            chosen = (job for job in sets[name](arch) if re.search(pattern, job.label))
            if pairs := _compare(chosen, arch, ahead_of_time, problems):
                results.setdefault(name, {})[arch] = pairs
            if verbose and pairs:
                print(f"{name} on {arch}, translated/native:\n\n{report.by_kind(pairs)}", flush=True)
            if verbose > 1:
                print(*map(report.profile, pairs.values()), sep="\n")
        if name in results:
            print(report.ratios(name, results[name]), flush=True)
    if "sizes" in parts:
        twins = {arch: found for arch in arches if (found := _twins(package, arch, pattern))}
        print(*map(report.each_size, twins.values() if verbose else ()), report.sizes(twins), sep="\n")
    if plot:
        report.plot(results, plot)
    sys.exit("\n".join(problems) or None)


main()
