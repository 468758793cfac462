"""`ptxlate exec`"""

from __future__ import annotations

import os
import re
import signal
import sys
from pathlib import Path

import click

from ptxlate.dropin import CAPABILITY
from ptxlate.dropin.environment import environment, why_no_gpu
from ptxlate.targets import DEFAULT_ARCH

_CANNOT_RUN, _NOT_FOUND = 126, 127  # as a shell reports them


def _capability(_: click.Context, __: click.Parameter, text: str) -> int:
    if not (match := re.fullmatch(r"(?:sm_)?([1-9]\d?)\.?(\d)", text)):
        raise click.BadParameter(f"{text!r} is not a compute capability, such as 8.9 or 90")
    return int(match[1] + match[2])


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option(
    "--device", metavar="NAME", help="hip, hip:INDEX or emu:ARCH. [default: all AMD GPUs, else the emulator]"
)
@click.option("--trace", is_flag=True, help="Print each CUDA call and its result on standard error.")
@click.option(
    "--capability",
    default=f"{CAPABILITY / 10}",
    show_default=True,
    callback=_capability,
    metavar="X.Y",
    help="The compute capability that the program is told of.",
)
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(
    device: str | None, trace: bool, capability: int, program: str, arguments: tuple[str, ...]
) -> None:
    """Run a CUDA program as it is: ptxlate exec -- PROGRAM ARGUMENTS...

    The program takes this process's place, and its children get the same libraries.
    """
    if device is None:
        reason = why_no_gpu()
        device = "emu" if reason else "hip"
        if reason:
            click.echo(f"ptxlate: {reason}, so kernels run on an emulated {DEFAULT_ARCH}, slowly", err=True)
    settings = environment(_first_environment(), device, trace=trace, capability=capability)
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, which the program would inherit
        signal.signal(ignored, signal.SIG_DFL)
    sys.stderr.flush()
    try:
        os.execvpe(program, [program, *arguments], settings)
    except (OSError, ValueError) as error:
        here = f"; did you mean ./{program}?" if "/" not in program and os.path.isfile(program) else ""
        click.echo(f"error: cannot run {program}: {getattr(error, 'strerror', error)}{here}", err=True)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN)


def _first_environment() -> dict[str, str]:
    """As this process got it: Python changes the C locale for its own sake."""
    entries = (entry.partition(b"=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {os.fsdecode(name): os.fsdecode(value) for name, _, value in entries if name}
