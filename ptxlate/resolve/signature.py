"""A kernel's parameters, laid out as CUDA lays them out."""

from __future__ import annotations

from collections.abc import Iterable

from ptxlate.interface import Parameter
from ptxlate.ir.model import Symbol
from ptxlate.limits import MAX_PARAMETER_BYTES
from ptxlate.ptx import tree
from ptxlate.ptx.unit import Declaration
from ptxlate.resolve.declare import declared
from ptxlate.resolve.functions import parse


def aligned(offset: int, align: int) -> int:
    return -(-offset // align) * align


def place_parameters(formals: Iterable[Symbol]) -> tuple[Parameter, ...]:
    parameters, end = [], 0
    for formal in formals:
        offset = aligned(end, formal.align)
        end = offset + formal.size
        if end > MAX_PARAMETER_BYTES or not formal.size:
            raise formal.error(f"a kernel's parameters take from 1 to {MAX_PARAMETER_BYTES:,} bytes")
        parameters.append(Parameter(formal.name, formal.type.name, formal.count, offset, formal.size))
    return tuple(parameters)


def kernel_parameters(declaration: Declaration) -> tuple[Parameter, ...]:
    """From the syntax alone, so it works for kernels whose instructions we do not translate."""
    syntax = parse(declaration)
    assert isinstance(syntax, tree.Function)
    names = ((declared(formal, declaration), formal.declarators[0]) for formal in syntax.formals)
    return place_parameters(common.symbol(name, name.name) for common, name in names)
