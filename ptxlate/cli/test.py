"""`ptxlate test`: replays cases."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import click

from ptxlate.cases.reader import find_cases, read_case
from ptxlate.cases.replay import check_golden, check_results, has_golden, update_golden
from ptxlate.cli.launching import device_option
from ptxlate.errors import PtxlateError
from ptxlate.runtime import open_device
from ptxlate.runtime.device import Device


@click.command("test")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@device_option
@click.option("--update", is_flag=True, help="Rewrite the golden IR. Expected buffers are never rewritten.")
def command(paths: tuple[Path, ...], device_name: str | None, update: bool) -> None:
    """Run test cases and compare their buffers and golden IR.

    PATH is a case or a folder of cases; by default, tests/ptx.
    """
    files = [file for path in paths or (Path("tests/ptx"),) for file in find_cases(path)]
    run_cases({file: str(file.with_suffix("")) for file in files}, device_name, update)


def run_cases(files: dict[Path, str], device_name: str | None, update: bool = False) -> None:
    """Report on each case under its label, and exit with status 1 if any fails."""
    verdicts: Counter[str] = Counter()
    with open_device(device_name) as device:
        for file, label in files.items():
            verdict, lines = _judge(file, device, update)
            verdicts[verdict] += 1
            click.echo(f"{verdict:5}{label}")
            for line in lines:
                click.echo(f"{'':5}{line}")
        click.echo(f"{verdicts['ok']} of {len(files) - verdicts['skip']} cases pass on {device}")
    if verdicts["FAIL"]:
        raise SystemExit(1)


def _judge(file: Path, device: Device, update: bool) -> tuple[str, list[str]]:
    problems: list[str] = []
    try:
        case = read_case(file)
        if case.error and not device.properties.emulated:
            return "skip", ["it expects an error, after which a GPU might run nothing more"]
        problems = check_results(case, device)
        if update:
            update_golden(case)
        elif has_golden(case):
            problems += check_golden(case)
    except PtxlateError as error:
        problems += [line for line in str(error).splitlines() if line not in problems]
    return "FAIL" if problems else "ok", problems
