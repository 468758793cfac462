"""The tables that the other modules fill: how to bind each instruction, by its canonical name."""

from __future__ import annotations

from collections.abc import Callable

from ptxlate.emulator.semantics.operands import Action, Operands

# Returns None for an instruction that has no effect here.
Binder = Callable[[Operands], Action | None]

BINDERS: dict[str, Binder] = {}

# For names of a regular form, such as those of loads. Each returns None for a name that is not its own.
FAMILIES: list[Callable[[str], Binder | None]] = []


def binds(*names: str) -> Callable[[Binder], Binder]:
    def register(binder: Binder) -> Binder:
        BINDERS.update(dict.fromkeys(names, binder))
        return binder

    return register


def binds_family(find: Callable[[str], Binder | None]) -> Callable[[str], Binder | None]:
    FAMILIES.append(find)
    return find
