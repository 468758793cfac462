"""Check the machine code of whole libraries, with the verifier and with LLVM's assembler.

A SOURCE is a file with PTX, whose kernels are compiled; a folder of conformance cases; or, with --native,
a HIP library. Each kernel's findings are added to the log, and a new run goes on where the log ends.
"""

import json
import os
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import click

import ptxlate
from benchmarks.native.bundles import code_objects
from ptxlate.compiler import link, open_program
from ptxlate.compiler.code import options_for
from ptxlate.compiler.jobs import Schedule, make_all
from ptxlate.compiler.kernels import OBJECT
from ptxlate.verifier import verify
from tests.conformance import suite
from tests.verifier.assembler import Encodings

CHUNK = 100  # kernels between two writes of the log


def chunks(items):
    items = iter(items)
    while chunk := list(islice(items, CHUNK)):
        yield chunk


def compiled_library(path, arch, wanted, jobs):
    """Each of these three gives lists of a name with a code object, or with the error that it got."""
    program = open_program(path)
    for symbols in chunks(wanted(program.select(None))):
        outcome = make_all(OBJECT, program, symbols, options_for(arch, None), Schedule(jobs, True))
        yield [*((name, link([built])) for name, built in outcome.made.items()), *outcome.failed.items()]


def compiled_cases(path, arch, wanted, jobs):
    def compiled(case):
        try:
            return ptxlate.compile(case.source, arch=arch, kernels=[case.spec["kernel"]]).data
        except ptxlate.PtxlateError as error:
            return error

    cases = {case.name: case for case in suite.load("", path)}
    for names in chunks(wanted(list(cases))):
        yield [(name, compiled(cases[name])) for name in names]


def native_library(path, arch, wanted, jobs):
    objects = {f"code object {n}": data for n, data in enumerate(code_objects(path, arch))}
    for name in wanted(list(objects)):
        yield [(name, objects[name])]


def checked(chunk):
    """The assembler's complaints go with the first kernel of the chunk."""
    encodings, results = Encodings(), {}
    for name, data in chunk:
        if isinstance(data, Exception):
            results[name] = {"findings": [], "error": str(data).partition("\n")[0]}
        else:
            encodings.add(data)
            results[name] = {"findings": [str(finding) for finding in verify(data)]}
    results[chunk[0][0]]["findings"] += [f"{line} [assembler]" for line in encodings.rejected()]
    return results


@click.command(help=__doc__)
@click.argument("sources", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--arch", "archs", multiple=True, default=["gfx1100"], show_default=True)
@click.option("--every", default=1, metavar="N", help="Only every Nth kernel.")
@click.option("--native", is_flag=True, help="The sources are HIP libraries: check the code that they hold.")
@click.option("--log", type=click.Path(dir_okay=False, path_type=Path), default=os.devnull)
@click.option("--jobs", default=os.cpu_count())
def main(sources, archs, every, native, log, jobs):
    logged = map(json.loads, log.read_text().splitlines() if log.exists() else ())
    done, sound = {tuple(record["key"]): record for record in logged}, True
    for source, arch in ((source, arch) for source in sources for arch in archs):
        keys = []

        def wanted(names, keys=keys, job=(str(source), arch)):
            keys += [(*job, name) for name in names[::every]]
            return [key[-1] for key in keys if key not in done]

        read = native_library if native else compiled_cases if source.is_dir() else compiled_library
        for chunk in read(source, arch, wanted, jobs):
            records = [{"key": (str(source), arch, name), **found} for name, found in checked(chunk).items()]
            with log.open("a") as file:
                file.write("".join(f"{json.dumps(record)}\n" for record in records))
            done.update((record["key"], record) for record in records)
        findings = [f"{key[-1]}: {line}" for key in keys for line in done[key]["findings"]]
        errors = [f"{key[-1]}: {done[key]['error']}" for key in keys if "error" in done[key]]
        rules = Counter(line.rpartition(" ")[2] for line in findings)
        summary = f"{len(keys) - len(errors)} checked, {len(errors)} not compiled, {len(findings)} findings"
        by_rule = "".join(f" {rule} {count}" for rule, count in rules.items())
        click.echo("\n".join([*findings[:10], *errors[:3], f"{source.name} on {arch}: {summary}{by_rule}"]))
        sound &= not findings and len(keys) > len(errors)
    sys.exit(not sound)


if __name__ == "__main__":
    main()
