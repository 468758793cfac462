"""Compile speed and coverage on real CUDA libraries. docs/compile-speed.md has the method."""

from __future__ import annotations

import json
import os
import random
import re
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import click

from benchmarks.shapes import SHAPES
from ptxlate import PtxlateError, SourceError
from ptxlate.codegen.worker import borrow_worker, peak_memory
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler import Built, Program, link, open_program
from ptxlate.interface import Options
from ptxlate.ptx.unit import Unit
from ptxlate.targets import DEFAULT_ARCH, find_target

Record = dict[str, Any]  # of one kernel, as the log keeps it

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LIBRARY = click.argument("library", type=_FILE)
_ARCH = click.option("--arch", default=DEFAULT_ARCH)
_MOST_GROWTH = 15


class Cost(NamedTuple):
    wall: float
    cpu: float


def run(*command: object, cache: str = "", folder: str | None = None) -> Cost:
    """Time a command, with the processes that it starts."""
    environment = os.environ | {"PTXLATE_CACHE_DIR": cache}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        list(map(str, command)), check=True, env=environment, cwd=folder, stdout=subprocess.DEVNULL
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def run_compile(source: Path, cache: str, *options: object) -> Cost:
    return run(
        sys.executable, "-m", "ptxlate", "compile", source, "-o", f"{cache}/out", *options, cache=cache
    )


def timed_build(unit: Unit, options: Options, generate: bool) -> tuple[Built, Record]:
    """Runs in a worker."""
    from ptxlate.codegen.llvm import emit_object
    from ptxlate.pipeline import translate

    start = time.process_time()
    translation = translate(unit, options)
    translated = time.process_time()
    code = emit_object(translation.ir, options.target.name) if generate else b""
    times = {"own": translated - start, "llvm": time.process_time() - translated, "memory": peak_memory()}
    return Built(translation.info, translation.variables, code), times


def measure(program: Program, symbol: str, options: Options, generate: bool = True) -> Record:
    """Build one kernel without the cache, link it, and read it back."""
    record: Record = {"kernel": symbol, "own": 0, "llvm": 0, "memory": 0, "lines": 0, "cause": None}
    start = time.thread_time()
    try:
        unit = program.unit(symbol)
        record["lines"] = sum(declaration.text.count("\n") + 1 for declaration in unit.declarations.values())
        with borrow_worker() as worker:
            built, times = worker.call("benchmarks.compile:timed_build", unit, options, generate)
        record |= times
        if generate:
            record["scratch"] = read_code_object(link([built])).kernels[symbol].scratch_bytes
    except PtxlateError as error:
        cause, where = (
            (error.cause, error.summary) if isinstance(error, SourceError) else (str(error), symbol)
        )
        record |= {"cause": " ".join(cause.split())[:300], "where": where.partition(": ")[0]}
    record["own"] += time.thread_time() - start
    return record


def totals(records: Sequence[Record]) -> str:
    own, llvm, lines = (sum(record[key] for record in records) for key in ("own", "llvm", "lines"))
    good = sum(record["cause"] is None for record in records)
    memory = max((record["memory"] for record in records), default=0) >> 20
    ratio = f" ({(own + llvm) / llvm:.2f} x LLVM)" if llvm > own / 100 else ""
    times = f"own {own:.1f} s + LLVM {llvm:.1f} s{ratio}"
    return f"{good} of {len(records)} kernels, {lines} lines, {times}, peak {memory} MiB"


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_LIBRARY
@_ARCH
@click.option("--kernel", default="_Z13mul_mat_vec_qIL9ggml_type2ELi1ELb0E*")
@click.option("--cuobjdump", default="cuobjdump")
@click.option("--repeats", default=5)
def start(library: Path, arch: str, kernel: str, cuobjdump: str, repeats: int) -> None:
    """One kernel out of a library, cold and warm, beside cuobjdump unpacking it."""
    costs: dict[str, list[Cost]] = {"cuobjdump": [], "cold": [], "warm": []}
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            costs["cuobjdump"].append(run(cuobjdump, "-xptx", "all", library.absolute(), folder=folder))
            for state in ("cold", "warm"):
                costs[state].append(run_compile(library, folder, "--arch", arch, "--kernel", kernel))
    medians = {name: Cost(*map(median, zip(*runs, strict=True))) for name, runs in costs.items()}
    for name, cost in medians.items():
        ratio = cost.wall / medians["cuobjdump"].wall
        print(f"{name:10} {cost.wall:.2f} s ({ratio:.2f} x), CPU {cost.cpu:.2f} s")


@main.command()
@_LIBRARY
@click.argument("numbers", nargs=-1, type=int, required=True)
@_ARCH
@click.option("--ptxas", default="ptxas")
def modules(library: Path, numbers: tuple[int, ...], arch: str, ptxas: str) -> None:
    """Whole modules through the command: against LLVM's share, against ptxas, and with two jobs."""
    found = open_program(library).modules
    for module in (found[number - 1] for number in numbers):
        with TemporaryDirectory() as folder, TemporaryDirectory() as other:
            path = Path(folder, module.origin)
            path.write_bytes(module.text)
            program = open_program(path)
            records = [
                measure(program, symbol, Options(find_target(arch))) for symbol in program.kernel_names
            ]
            one = run_compile(path, folder, "--arch", arch, "-j", 1)
            two = run_compile(path, other, "--arch", arch, "-j", 2)
            if Path(folder, "out").read_bytes() != Path(other, "out").read_bytes():
                raise click.ClickException(f"one job and two gave different code for {module.origin}")
            sm = re.search(rb"\.target\s+(sm_\w+)", module.text)[1].decode()
            nvidia = run(ptxas, f"-arch={sm}", path, "-o", f"{folder}/cubin")
        llvm = sum(record["llvm"] for record in records)
        print(f"{module.origin}: {totals(records)}")
        print(f"  the command: CPU {one.cpu:.1f} s = {one.cpu / llvm:.2f} x LLVM; ptxas {nvidia.cpu:.1f} s")
        gain = one.wall / two.wall
        print(
            f"  one job {one.wall:.1f} s, two {two.wall:.1f} s (CPU {two.cpu:.1f} s): {gain:.2f} x",
            flush=True,
        )
    print(f"largest process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10} MiB")


@main.command()
@_ARCH
@click.argument("names", nargs=-1, type=click.Choice(list(SHAPES)))
@click.option("--repeats", default=3)
def growth(arch: str, names: tuple[str, ...], repeats: int) -> None:
    """The time for a kernel of each shape, and for one ten times its size. Fails past 15 times."""
    options, worst = Options(find_target(arch)), 0.0

    def cost(text: str) -> tuple[float, float]:
        records = [measure(open_program(text), "k", options) for _ in range(repeats)]
        if records[0]["cause"]:
            raise click.ClickException(records[0]["cause"])
        return min(((record["own"], record["llvm"]) for record in records), key=sum)

    for name in names or SHAPES:
        write, size = SHAPES[name]
        cost(write(1))  # warms the worker up
        small, large = cost(write(size // 10)), cost(write(size))
        worst = max(worst, ratio := sum(large) / sum(small))
        times = (f"own {own:.3f} s + LLVM {llvm:.3f} s" for own, llvm in (small, large))
        print(
            f"{name}: {size // 10} take {next(times)}; {size} take {next(times)}: {ratio:.1f} x", flush=True
        )
    sys.exit(worst > _MOST_GROWTH)


@main.command("library")
@_LIBRARY
@_ARCH
@click.option(
    "--log", type=click.Path(path_type=Path), required=True, help="Kernels that it has as done are skipped."
)
@click.option("--check", is_flag=True, help="Translate only, as `ptxlate check` does.")
@click.option("--fraction", default=1.0, help="Of the kernels, drawn at random.")
@click.option("--seed", default=1)
@click.option("-j", "--jobs", default=2)
def whole_library(
    library: Path, arch: str, log: Path, check: bool, fraction: float, seed: int, jobs: int
) -> None:
    """Every kernel of a library. Can be stopped and started again, which retries the failures."""
    program, options = open_program(library), Options(find_target(arch))
    names = program.kernel_names
    chosen = random.Random(seed).sample(names, round(len(names) * fraction))
    task = {"library": library.name, "arch": arch, "check": check}
    done = {record["kernel"]: record for record in _read_log(log) if task.items() <= record.items()}
    pending = sorted(
        (s for s in chosen if s not in done or done[s]["cause"]), key=lambda s: (program.extent(s), s)
    )
    with log.open("a", buffering=1) as file, ThreadPoolExecutor(jobs) as pool:
        results = pool.map(lambda symbol: measure(program, symbol, options, not check), pending)
        try:
            for number, group in groupby(results, key=lambda record: program.extent(record["kernel"])[0]):
                records = []
                for record in group:
                    records.append(record)
                    done[record["kernel"]] = record
                    print(json.dumps(task | record), file=file)
                print(f"{program.modules[number - 1].origin}: {totals(records)}", flush=True)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            failures = _report(
                [done[symbol] for symbol in chosen if symbol in done], f"{library.name} for {arch}"
            )
    sys.exit(bool(failures))


def _read_log(log: Path) -> Iterator[Record]:
    for line in log.read_text().splitlines() if log.exists() else ():
        if line.endswith("}"):  # a killed run may leave half a line
            yield json.loads(line)


def _report(records: Sequence[Record], title: str) -> int:
    print(f"\n{title}: {totals(records)}; this process {peak_memory() >> 20} MiB")
    failed = [record for record in records if record["cause"]]
    examples = {record["cause"]: record["where"] for record in failed}
    for cause, count in Counter(record["cause"] for record in failed).most_common():
        print(f"{count:6}  {cause}  [{examples[cause]}]")
    return len(failed)


if __name__ == "__main__":
    main()
