"""The `ptxlate` command. Each subcommand is the `command` of the module of its name."""

from __future__ import annotations

import io
import sys
import warnings
from contextlib import suppress
from importlib import import_module

import click

from ptxlate import PtxlateError, __version__

_COMMANDS = (
    "exec",
    "compile",
    "check",
    "list",
    "inspect",
    "extract",
    "run",
    "test",
    "record",
    "cache",
    "doctor",
)
_INTERRUPTED = 130  # as a shell reports Ctrl-C


class _Commands(click.Group):
    """Imports only the subcommand that runs, and turns its errors into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> object:
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
            sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be text
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"warning: {message}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly
            raise
        except (PtxlateError, OSError) as error:  # such as standard output on a full disk
            click.echo(f"error: {error}", err=True)
            _drop_unwritable_output()
            ctx.exit(1)
        except MemoryError:
            click.echo("error: out of memory", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(_INTERRUPTED)


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and end with a second message and another status."""
    try:
        print(end="", flush=True)
    except OSError:
        with suppress(OSError):
            sys.stdout.close()


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="ptxlate")
def main() -> None:
    """Run CUDA-compiled kernels on AMD GPUs."""
