"""Compares translated matrix kernels with AMD's own builds on the emulator, and fails unless they agree.

A main loop's figures are those of a launch less those of one that is half as long. Needs Triton and
clang-22.
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import click

from benchmarks.matrix import builtins, cycles, libraries, triton
from benchmarks.matrix.subject import Subject
from benchmarks.native import measure, report
from benchmarks.native.measure import Job
from benchmarks.native.report import Pair, Side

_STAND_IN = "gfx1100"  # its native build is the baseline for a GPU that has none
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Measured(NamedTuple):
    whole: Side
    loop: Counter[str]  # by mnemonic
    cycles: float  # of `loop`


Results = dict[str, dict[str, tuple[Measured, Measured]]]  # by label, then GPU: translated and native


def _run(job: Job, arch: str, is_native: bool) -> measure.Run:
    run = (
        measure.run(job, job.native, job.native_launch, arch)
        if is_native
        else measure.run_translated(job, arch)
    )
    if problems := job.check(run.buffers):
        sys.exit(f"{job.label}, {'native' if is_native else 'translated'} for {arch}: {', '.join(problems)}")
    return run


def _measure(subject: Subject, arch: str, is_native: bool) -> Measured:
    """Each side is checked against the same result from NumPy."""
    job = subject.job(arch, subject.length)
    if is_native and not job.native:
        other = _measure(subject, _STAND_IN, is_native)
        return other._replace(cycles=cycles.estimate(other.loop, arch))
    run = _run(job, arch, is_native)
    loop = run.counts.by_mnemonic.copy()
    if subject.has_loop:
        loop -= _run(subject.job(arch, subject.length // 2), arch, is_native).counts.by_mnemonic
    return Measured(Side(run.kernel, run.counts), loop, cycles.estimate(loop, arch))


def _table(title: str, results: Results, figure: Callable[[Measured], float]) -> str:
    rows = [
        [label, *(figure(ours) / figure(native) for ours, native in pairs.values())]
        for label, pairs in results.items()
    ]
    columns = list(zip(*rows, strict=True))[1:]
    rows += [["geometric mean", *map(geometric_mean, columns)], ["largest", *map(max, columns)]]
    return report.table([title, *next(iter(results.values()))], rows)


def _tables(results: Results, archs: Sequence[str], verbosity: int) -> Iterator[str]:
    yield _table("instructions, whole kernel", results, lambda side: side.whole.counts.total)
    yield _table("instructions, main loop", results, lambda side: side.loop.total())
    yield _table("estimated cycles, main loop", results, lambda side: side.cycles)
    for arch in archs if verbosity else ():
        pairs = {label: Pair(*(side.whole for side in sides[arch])) for label, sides in results.items()}
        yield f"{arch}\n\n{report.by_kind(pairs)}"
        for label, pair in pairs.items() if verbosity > 1 else ():
            ours, native = (side.loop for side in results[label][arch])
            rows = ([name, ours[name], native[name]] for name, _ in (ours | native).most_common())
            yield report.table([f"{label}, main loop", "translated", "native"], rows)
            if verbosity > 2:
                yield report.profile(pair)


def _scratch(
    results: Results, archs: Sequence[str], llama: tuple[Path, Path] | None, marlin: Path | None, pattern: str
) -> Iterator[list[str]]:
    """Translated/native."""
    for label, pairs in results.items():
        sizes = [[side.whole.kernel.scratch_bytes for side in sides] for sides in pairs.values()]
        if any(ours for ours, _ in sizes) or label.startswith("mul_mat_q"):
            yield [label, *("{}/{}".format(*pair) for pair in sizes)]
    others = (
        ("flash attention, head 128", *(llama or (None, None)), libraries.FLASH_ATTENTION, (32, 4, 1), 36864),
        ("flash attention, decoding", *(llama or (None, None)), libraries.FLASH_DECODING, (32, 4, 1), 70176),
        ("Marlin", marlin, None, libraries.MARLIN, (256, 1, 1), 96 << 10),
    )
    for label, cuda, hip, part, block, shared in others:
        if cuda and re.search(pattern, label):
            ours = (libraries.translated(cuda, part, block, shared, arch).scratch_bytes for arch in archs)
            twins = (libraries.twin(hip, part, arch) if hip else None for arch in archs)
            yield [
                label,
                *(
                    f"{o}/{twin.scratch_bytes if twin else 'none'}"
                    for o, twin in zip(ours, twins, strict=True)
                ),
            ]


@click.command(help=__doc__)
@click.option("--arch", "archs", multiple=True, default=["gfx1100", "gfx1201", "gfx942"])
@click.option("--llama", nargs=2, type=_FILE, help="llama.cpp's libggml-cuda.so and libggml-hip.so.")
@click.option("--marlin", type=_FILE, help="auto-gptq's library with the Marlin kernels.")
@click.option("-k", "pattern", default="", help="Only the kernels whose label matches.")
@click.option(
    "-v", "verbosity", count=True, help="Counts by kind; twice, by mnemonic; three times, listings."
)
def main(
    archs: Sequence[str], llama: tuple[Path, Path] | None, marlin: Path | None, pattern: str, verbosity: int
) -> None:
    everything: Results = {}
    for subjects in (triton.subjects(), builtins.subjects(), libraries.subjects(*llama) if llama else ()):
        results = {
            subject.label: {
                arch: (_measure(subject, arch, False), _measure(subject, arch, True)) for arch in archs
            }
            for subject in subjects
            if re.search(pattern, subject.label)
        }
        for table in _tables(results, archs, verbosity) if results else ():
            click.echo(table)
        everything |= results
    click.echo(
        report.table(["bytes of scratch", *archs], _scratch(everything, archs, llama, marlin, pattern))
    )


if __name__ == "__main__":
    main()
