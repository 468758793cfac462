"""`ptxlate compile`"""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ptxlate.cli.compiling import Request, note, request_options, special_launch, summary
from ptxlate.cli.inputs import STANDARD_INPUT
from ptxlate.codeobject.bundle import write_bundle
from ptxlate.codeobject.reader import CodeObject, Kernel, read_code_object
from ptxlate.compiler.code import link_program, merged_ir
from ptxlate.compiler.files import write_output
from ptxlate.compiler.jobs import Outcome
from ptxlate.compiler.kernels import ASSEMBLY, IR, OBJECT, Built, Product
from ptxlate.errors import PtxlateError
from ptxlate.interface import Options
from ptxlate.ptx.program import OUTPUT_VARIABLE
from ptxlate.quantities import counted

_FORMS: dict[str, tuple[Product[Any], str]] = {
    "hsaco": (OBJECT, ".hsaco"),
    "ll": (IR, ".ll"),
    "asm": (ASSEMBLY, ".s"),
}
_SPREAD = ", with one warp to a wave"
_NOTES_SHOWN = 10
_HEAVY_SPILLS = 64  # registers
_ROOMY_BLOCK = 256  # threads, each of which can have all the registers that its instructions can name


@click.command("compile")
@request_options
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, allow_dash=True, readable=False),
    metavar="FILE",
    help="Where to write; - is standard output. Default: named after the first input, in this folder.",
)
@click.option(
    "--emit",
    type=click.Choice(list(_FORMS)),
    default="hsaco",
    help="A code object (the default), LLVM IR before optimisation, or assembly.",
)
@click.option("--keep-going", is_flag=True, help="Write the kernels that compile, and list the others.")
@click.option("--verify", is_flag=True, help="Check the machine code against the hardware's rules.")
@click.option("--cooperative", is_flag=True, help="Give kernels that use grid.sync the argument for it.")
@click.option(
    "--big-shared", is_flag=True, help="Let shared memory overflow into global memory, which is slower."
)
@click.option(
    "--any-launch", is_flag=True, help="On CDNA, let matrix kernels put two warps in a wave, and not one."
)
def command(
    output: Path | None,
    emit: str,
    keep_going: bool,
    verify: bool,
    cooperative: bool,
    big_shared: bool,
    any_launch: bool,
    **given: Any,
) -> None:
    """Compile PTX to an AMD code object, or with several --arch to a bundle of them.

    FILES are .ptx or .cu files, fatbins, objects, libraries or programs, which are linked together.
    - is standard input.
    """
    request = Request(**given)
    if emit != "hsaco" and (verify or len(request.targets) > 1):
        raise click.UsageError(
            f"--emit {emit} writes text for one GPU, so it takes one --arch and no --verify"
        )
    first = request.files[0]
    output = output or Path(("stdin" if first == STANDARD_INPUT else first.stem) + _FORMS[emit][1])
    if os.path.isfile(output) and any(
        os.path.exists(file) and output.samefile(file) for file in request.files
    ):
        raise PtxlateError(f"the output would overwrite the input {output}")
    targets = [
        replace(options, cooperative=cooperative, big_shared=big_shared, any_launch=any_launch)
        for options in request.targets
    ]
    results = {o.target.name: _compile(request, o, emit, keep_going) for o in targets}
    objects = {arch: data for arch, (data, _) in results.items()}
    if verify:
        from ptxlate.verifier import require_verified

        for data in objects.values():
            require_verified(data)
    data = write_bundle(objects) if len(objects) > 1 else next(iter(objects.values()))
    if str(output) == "-":
        click.echo(data, nl=False)
    else:
        write_output(output, data)
    for arch, (_, outcome) in results.items():
        if outcome.failed:
            kernels = counted(len(request.symbols), "kernel") + f" for {arch}" * (len(results) > 1)
            note(f"wrote {len(outcome.made)} of {kernels} to {output}")


def _compile(request: Request, options: Options, emit: str, keep_going: bool) -> tuple[bytes, Outcome[Any]]:
    outcome = request.make(_FORMS[emit][0], request.program, request.symbols, options, keep_going)
    data = b""
    if outcome.made and emit == "hsaco":
        data = link_program(request.program, outcome, whole=not request.patterns, keep_going=keep_going)
        _explain(outcome, read_code_object(data), f"on {options.target.name}, " * (len(request.targets) > 1))
    elif outcome.made:
        texts = list(outcome.made.values())
        data = (merged_ir(texts) if emit == "ll" else "\n".join(texts)).encode()
    for symbol, error in outcome.failed.items():
        click.echo(f"skipped {symbol}: {summary(error)}", err=True)
    if not data:
        raise PtxlateError("no kernel compiled, so nothing was written")
    return data, outcome


def _explain(outcome: Outcome[Built], code: CodeObject, prefix: str) -> None:
    """Say which kernels a HIP program cannot just launch by their CUDA name and block, or will find slow."""
    launches = [
        f"{symbol} needs a special launch{_SPREAD * (built.info.warps == 'spread')}: {launch}"
        for symbol, built in outcome.made.items()
        if (launch := special_launch(built.info))
    ]
    renamed = [
        f"{symbol.partition('.')[0]} is also the name of a different kernel, so this one is {symbol}"
        for symbol in outcome.made
        if "." in symbol
    ]
    if any(v.symbol == OUTPUT_VARIABLE for built in outcome.made.values() for v in built.variables):
        note("the text of device printf and assert shows only when ptxlate's runtime launches the kernel")
    spilling = sorted(
        (k for k in code.kernels.values() if k.spills >= _HEAVY_SPILLS), key=lambda k: -k.spills
    )
    for notes in (launches, renamed, list(map(_spill_note, spilling))):
        for text in notes[:_NOTES_SHOWN]:
            note(prefix + text)
        if len(notes) > _NOTES_SHOWN:
            note(f"the same goes for {len(notes) - _NOTES_SHOWN} more; `ptxlate inspect` shows them all")


def _spill_note(kernel: Kernel) -> str:
    text = f"{kernel.name} spills {kernel.spills:,} registers to memory, which is slow"
    most = kernel.info.max_threads
    if kernel.info.required_block is None and most > _ROOMY_BLOCK:
        advice = f"if its blocks are that small, --max-threads {_ROOMY_BLOCK} gives each thread more"
        return f"{text}; it is built for {most} threads a block, and {advice}"
    return f"{text}; only a variant that keeps fewer values at once, such as a smaller tile, would help"
