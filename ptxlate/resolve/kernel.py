"""A unit's kernel as IR: its functions, whom each call can mean, and the limits on its block."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from ptxlate.interface import Dim3, Options
from ptxlate.ir import model
from ptxlate.ir.calls import Call
from ptxlate.ir.kernel import Cluster, Kernel
from ptxlate.ir.model import Formal, Function, Instruction, Symbol, bits_in
from ptxlate.isa.forms import Trait
from ptxlate.resolve.functions import Resolver
from ptxlate.targets import MAX_BLOCK_THREADS

_HINTS = {"maxnreg", "minnctapersm", "maxnctapersm", "maxclusterrank", "explicitcluster", "noreturn"}
_HINTS |= {"abi_preserve", "abi_preserve_control"}


def read_kernel(resolver: Resolver, options: Options) -> Kernel:
    calls = _Calls(resolver)
    entry = calls.function(resolver.unit.kernel)
    if not entry.blocks:
        cause = "this kernel is declared, but no module that was given defines it"
        raise entry.declaration.error(cause, entry.offset)
    functions = [entry]
    seen = {entry}
    for caller in functions:  # grows as callees are found
        _check_settings(caller)
        for instruction in caller.instructions():
            if instruction.form.has(Trait.CALLS):
                instruction.detail = calls.callees(instruction)
                functions += [callee for callee in instruction.detail if callee not in seen]
                seen.update(instruction.detail)

    def constants() -> list[Symbol]:
        declared = [
            resolver.variable(s) for s, d in resolver.unit.declarations.items() if d.kind == "variable"
        ]
        return [symbol for symbol in declared if symbol.space == "const" and not symbol.external]

    limits, shape = _block_limits(entry, options), _cluster_shape(entry, options)
    cluster = Cluster(shape or (1, 1, 1), shape is not None, *limits)
    return Kernel(entry, options.target, *limits, constants, cluster, any_launch=options.any_launch)


def _sizes(formals: Sequence[Formal]) -> list[int]:
    return [bits_in(formal) for formal in formals]


class _Calls:
    def __init__(self, resolver: Resolver) -> None:
        self._unit = resolver.unit
        self.function = cache(resolver.function)

    def callees(self, instruction: Instruction) -> tuple[Function, ...]:
        call = Call.of(instruction)
        callees = tuple(dict.fromkeys(self._candidates(instruction, call)))
        for callee in callees:
            name = callee.declaration.name
            if callee.is_kernel:
                raise instruction.error(f"{name} is a kernel, which cannot be called")
            if not callee.blocks:
                raise instruction.error(f"{name} is declared, but no module that was given defines it")
            if (len(call.results), len(call.arguments)) != (len(callee.results), len(callee.formals)):
                counts = f"takes {len(callee.formals)} arguments and gives {len(callee.results)} results"
                raise instruction.error(f"{name} {counts}")
            if _sizes(callee.results) != _sizes(callees[0].results):
                raise instruction.error("the functions of this call differ in their results")
        return callees

    def _candidates(self, instruction: Instruction, call: Call) -> list[Function]:
        match call.target, call.rest:
            case model.Callee(symbol), ():
                return [self.function(symbol)]
            case model.Register(), (model.Targets(items),) if all(isinstance(i, model.Callee) for i in items):
                return [self.function(item.symbol) for item in items if isinstance(item, model.Callee)]
            case model.Register(), (model.Prototype() as prototype,):
                shape = _sizes(prototype.results), _sizes(prototype.formals)
                return [f for f in self._address_taken() if (_sizes(f.results), _sizes(f.formals)) == shape]
            case model.Register(), (Symbol() as table,):
                listed = set(table.declaration.links.values())
                return [f for f in self._address_taken() if f.declaration.symbol in listed]
        raise instruction.error(
            "expected call (results), function, (arguments); or a register with a prototype or list"
        )

    def _address_taken(self) -> list[Function]:
        unit = self._unit
        return [self.function(s) for s in unit.address_taken if unit.declarations[s].kind == "func"]


def _check_settings(function: Function) -> None:
    for word, setting in function.settings.items():
        if word not in (*_HINTS, "maxntid", "reqntid", "reqnctapercluster"):
            raise function.declaration.error(f"unknown directive .{word}", setting.offset)


def _dimensions(entry: Function, word: str) -> Dim3 | None:
    setting = entry.settings.get(word)
    if setting is None:
        return None
    if not 1 <= len(setting.values) <= 3 or 0 in setting.values:
        raise entry.declaration.error(f".{word} needs one to three sizes above zero", setting.offset)
    x, y, z = (*setting.values, 1, 1)[:3]
    return x, y, z


def _cluster_shape(entry: Function, options: Options) -> Dim3 | None:
    required = _dimensions(entry, "reqnctapercluster")
    if required and options.cluster not in (None, required):
        cause = f"this kernel requires the cluster {required}, not {options.cluster}"
        raise entry.declaration.error(cause, entry.settings["reqnctapercluster"].offset)
    return required or options.cluster


def _block_limits(entry: Function, options: Options) -> tuple[Dim3 | None, int]:
    bound = _dimensions(entry, "maxntid") or (MAX_BLOCK_THREADS,)
    most = min(math.prod(bound), options.max_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
    block = _dimensions(entry, "reqntid") or options.block
    if block and math.prod(block) > most:
        cause = f"a block of {math.prod(block)} threads is too large; this kernel's limit is {most}"
        raise entry.declaration.error(cause, entry.offset)
    return block, math.prod(block) if block else most
