"""A program as the user gave it: opened cheaply, with nothing parsed until it is asked for."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple
from typing import Any

from ptxlate.build import cache
from ptxlate.build.sources import Input, Source, read_sources
from ptxlate.interface import Variable
from ptxlate.ptx.program import LinkedModules
from ptxlate.ptx.unit import Declaration


class Program(LinkedModules):
    def __init__(self, inputs: Iterable[Input]) -> None:
        self.inputs = list(inputs)
        modules = [module for one in self.inputs for module in one.modules]
        super().__init__(modules, ", ".join(one.origin for one in self.inputs))

    def variable(self, name: str) -> Variable:
        """The `.global` or `.const` variable that has this symbol, or this mangled or demangled name."""
        declaration = self.variable_declaration(name)

        def read() -> object:
            from ptxlate.lower import read_variable

            variable = read_variable(declaration)
            if variable is None:
                raise declaration.error(f"{name!r} is a texture, sampler or surface", declaration.start)
            return astuple(variable)

        return recorded_variable(cache.cached(cache.key_of("variable", declaration_key(declaration)), read))


def open_program(source: Source) -> Program:
    return Program(read_sources(source))


def declaration_key(declaration: Declaration) -> object:
    """All of a declaration but where it stands, which only errors show, and those are not cached."""
    header = declaration.header
    text = declaration.text[declaration.start :]
    return declaration.symbol, text, dict(declaration.links), header.version, header.sm, header.address_size


def recorded_variable(record: Any) -> Variable:
    symbol, size, align, data, pointers = record
    return Variable(symbol, size, align, data, tuple(map(tuple, pointers)))
