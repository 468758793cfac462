"""Turns a decoded instruction into a step that is ready to run."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from ptxlate.emulator.encoding.instruction import Instruction
from ptxlate.emulator.faults import Fault

# Importing a module of instructions enters them in the registry.
from ptxlate.emulator.semantics import (  # noqa: F401
    atomics,
    control,
    conversions,
    division,
    floating,
    integer,
    lanes,
    loads,
    matrix,
    packed,
    scalar,
    vector,
)
from ptxlate.emulator.semantics.names import canonical
from ptxlate.emulator.semantics.operands import Action, Context, Operands, Usage
from ptxlate.emulator.semantics.registry import BINDERS, FAMILIES, Binder


@dataclass(slots=True)
class Step:
    address: int  # in the code object
    size: int
    text: str  # the mnemonic and the operands, without modifiers
    action: Action | None
    ends_run: bool = False
    target: int | None = None  # of a branch, as loaded


@cache
def find_binder(mnemonic: str) -> Binder | None:
    name = canonical(mnemonic)
    return BINDERS.get(name) or next(filter(None, (find(name) for find in FAMILIES)), None)


def bind(instruction: Instruction, context: Context, usage: Usage | None = None) -> Step:
    """Notes in `usage` what the instruction touches."""
    operands = Operands(instruction, context, [], usage or Usage())
    binder = packed.bind_dual if instruction.partner else find_binder(instruction.mnemonic)
    if binder is None:
        raise Fault("the emulator does not know this instruction")
    action = binder(operands)
    if instruction.encoding == "FLAT":  # AMD's syntax has the scalar address after the data
        operands.names.sort(key=lambda name: name.startswith(("s", "vcc")))
    text = f"{instruction.mnemonic} {operands.listed()}".rstrip()
    ends_run = instruction.mnemonic.startswith(control.ENDS_RUN)
    return Step(instruction.address, instruction.size, text, action, ends_run, control.target(operands))
