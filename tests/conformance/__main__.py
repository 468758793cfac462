"""python -m tests.conformance: run the recorded cases on a device, or only compile them for a GPU."""

import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click

from tests.conformance import suite


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--device", default="emu:gfx1100", show_default=True)
@click.option("--ahead-of-time", is_flag=True, help="Compile without knowing the launch, as for a .hsaco.")
@click.option("--compile-for", metavar="ARCH", help="Only compile, for this GPU.")
@click.option("-k", "pattern", default="", metavar="REGEX", help="Only cases whose group/name matches.")
@click.option("--every", default=1, metavar="N", help="Only every Nth case.")
@click.option("--jobs", default=os.cpu_count())
def main(folders, device, ahead_of_time, compile_for, pattern, every, jobs):
    cases = [case for folder in folders or [suite.CASES] for case in suite.load(pattern, folder)][::every]
    if compile_for:
        check = partial(suite.Case.compile_problems, arch=compile_for)
    else:
        check = partial(suite.Case.problems, device_name=device, ahead_of_time=ahead_of_time)
    passed, total = Counter(), Counter(case.folder.name for case in cases)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for case, problems in zip(cases, pool.map(check, cases, chunksize=4), strict=True):
            passed[case.folder.name] += not problems
            if problems:
                click.echo("\n    ".join([f"FAILED {case.name}", *problems[:4]]))
    for group, count in total.items():
        click.echo(f"{group:12} {passed[group]:5} of {count}")
    click.echo(
        f"{compile_for or device}: {passed.total()} of {len(cases)} {'compile' if compile_for else 'pass'}"
    )
    sys.exit(0 if cases and passed.total() == len(cases) else 1)


if __name__ == "__main__":
    main()
