"""A program as the user gave it: opened cheaply, with nothing parsed until it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from functools import partial
from typing import Any

from ptxlate.codegen.worker import Worker
from ptxlate.compiler import cache
from ptxlate.compiler.sources import BEST_SM, Input, Source, read_sources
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

    def variable_and_targets(self, name: str, worker: Worker | None = None) -> list[Variable]:
        """A variable, then those that its initialiser points to. It is parsed in `worker`, if given."""
        unit = self.variable_unit(name)
        read = partial(worker.call, f"{__name__}:_read_variable") if worker else _read_variable
        records = cache.cached(cache.key_of("variable", unit_key(unit)), lambda: read(unit))
        return list(map(recorded_variable, records))


def open_program(source: Source, capability: int = BEST_SM) -> Program:
    """Of a module's versions, it takes the newest up to the compute `capability`."""
    return Program(read_sources(source, capability))


def unit_key(unit: Unit) -> object:
    """All of a unit but where its text stands, which only errors show, and those are not cached."""
    declarations = [(d.symbol, d.text[d.start :], dict(d.links)) for d in unit.declarations.values()]
    return unit.kernel, declarations, unit.address_taken


def _read_variable(unit: Unit) -> object:
    from ptxlate.pipeline import read_variable

    return [astuple(variable) for variable in read_variable(unit)]


def recorded_variable(record: Any) -> Variable:
    symbol, size, align, data, pointers, constant = record
    return Variable(symbol, size, align, data, tuple(map(tuple, pointers)), constant)
