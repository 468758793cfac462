"""`ptxlate test`: replays cases."""

from __future__ import annotations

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
    failed = 0
    with open_device(device_name) as device:
        for file, label in files.items():
            problems = _problems(file, device, update)
            failed += bool(problems)
            click.echo(f"{'FAIL' if problems else 'ok  '} {label}")
            for line in problems:
                click.echo(f"     {line}")
        click.echo(f"{len(files) - failed} of {len(files)} cases pass on {device}")
    if failed:
        raise SystemExit(1)


def _problems(file: Path, device: Device, update: bool) -> list[str]:
    problems: list[str] = []
    try:
        case = read_case(file)
        problems = check_results(case, device)
        if has_golden(case):
            if update:
                update_golden(case)
            problems += check_golden(case)
    except PtxlateError as error:
        problems += [line for line in str(error).splitlines() if line not in problems]
    return problems
