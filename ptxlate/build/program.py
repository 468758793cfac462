"""A program as the user gave it: opened cheaply, with nothing parsed until it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

from ptxlate.build import cache
from ptxlate.build.sources import Input, Source, read_sources
from ptxlate.errors import PtxlateError
from ptxlate.interface import Variable
from ptxlate.ptx.program import LinkedModules
from ptxlate.ptx.unit import Unit


class Program(LinkedModules):
    def __init__(self, inputs: Iterable[Input]) -> None:
        self.inputs = list(inputs)
        modules = [module for one in self.inputs for module in one.modules]
        super().__init__(modules, ", ".join(one.origin for one in self.inputs))

    def variable(self, name: str) -> Variable:
        """The `.global` or `.const` variable that has this symbol, or this mangled or demangled name."""
        variables = self.variable_and_targets(name)
        if not variables:
            raise PtxlateError(f"{name!r} is a texture, sampler or surface, which ptxlate does not support")
        return variables[0]

    def variable_and_targets(self, name: str) -> list[Variable]:
        """A variable, then those that its initialiser points to."""
        unit = self.variable_unit(name)

        def read() -> object:
            from ptxlate.lower import read_variable

            return [astuple(variable) for variable in read_variable(unit)]

        return list(map(recorded_variable, cache.cached(cache.key_of("variable", unit_key(unit)), read)))


def open_program(source: Source) -> Program:
    return Program(read_sources(source))


def unit_key(unit: Unit) -> object:
    """All of a unit but where its text stands, which only errors show, and those are not cached."""
    declarations = [
        (d.symbol, d.text[d.start :], dict(d.links), astuple(d.header)) for d in unit.declarations.values()
    ]
    return unit.kernel, declarations, unit.address_taken


def recorded_variable(record: Any) -> Variable:
    symbol, size, align, data, pointers = record
    return Variable(symbol, size, align, data, tuple(map(tuple, pointers)))
