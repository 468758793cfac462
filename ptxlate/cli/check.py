"""`ptxlate check`"""

from __future__ import annotations

import json
from typing import Any

import click

from ptxlate.cli.compiling import Request, ranked_causes, request_options, summary
from ptxlate.compiler.kernels import INFO
from ptxlate.quantities import counted

JSON_VERSION = 1


@click.command("check")
@request_options
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(as_json: bool, **given: Any) -> None:
    """Say which kernels can be translated, without generating code.

    Exits with 1 if any cannot.
    """
    request = Request(**given)
    failed = request.make(INFO, "Checking", keep_going=True).failed
    reasons = {symbol: summary(failed[symbol]) if symbol in failed else None for symbol in request.symbols}
    causes, arch = ranked_causes(failed), request.options.target.name
    if as_json:
        kernels = [
            {"name": symbol, "ok": reason is None, "reason": reason} for symbol, reason in reasons.items()
        ]
        ranking = [{"cause": cause, "kernels": count} for cause, count in causes]
        click.echo(
            json.dumps(
                {"version": JSON_VERSION, "arch": arch, "kernels": kernels, "causes": ranking}, indent=2
            )
        )
    else:
        for symbol, reason in reasons.items():
            click.echo(f"FAIL  {symbol}\n      {reason}" if reason else f"ok    {symbol}")
        if causes:
            click.echo("\nCauses, by the kernels that they block:")
        for cause, count in causes:
            click.echo(f"{count:6}  {cause}")
        click.echo(f"\n{len(reasons) - len(failed)} of {counted(len(reasons), 'kernel')} can run on {arch}")
    if failed:
        raise SystemExit(1)
