"""A kernel and the functions that it can call, resolved."""

from __future__ import annotations

from dataclasses import dataclass

from ptxlate.ir import model
from ptxlate.ir.flow import reachable
from ptxlate.ir.model import Function, Instruction, Operand
from ptxlate.lower import abi
from ptxlate.resolve.functions import Resolver


@dataclass(frozen=True)
class Call:
    results: tuple[Operand, ...]
    target: Operand
    arguments: tuple[Operand, ...]
    callees: tuple[Function, ...]  # one, unless the call is indirect


class CallGraph:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._resolved: dict[str, Function] = {}
        self.kernel = self._function(resolver.unit.kernel)
        self.calls: dict[Instruction, Call] = {}
        self.functions = [self.kernel]
        self._callers: dict[Function, list[Function]] = {self.kernel: []}
        for caller in self.functions:  # grows as callees are found
            for instruction in caller.instructions():
                if instruction.opcode.startswith("call"):
                    call = self.calls[instruction] = self._call(caller, instruction)
                    for callee in call.callees:
                        if callee not in self._callers:
                            self.functions.append(callee)
                        self._callers.setdefault(callee, []).append(caller)

    def with_callers(self, functions: list[Function]) -> set[Function]:
        """These functions, and all that call them, however indirectly."""
        return reachable(functions, self._callers.__getitem__)

    def with_calls(self, uses: list[tuple[Function, Instruction]]) -> set[Instruction]:
        """These instructions, each given with its function, and the calls that can lead to one."""
        functions = self.with_callers([function for function, _ in uses])
        calls = {i for i, call in self.calls.items() if functions.intersection(call.callees)}
        return calls | {instruction for _, instruction in uses}

    def _function(self, symbol: str) -> Function:
        if symbol not in self._resolved:
            self._resolved[symbol] = self._resolver.function(symbol)
        return self._resolved[symbol]

    def _call(self, caller: Function, instruction: Instruction) -> Call:
        def fail(cause: str) -> Exception:
            return caller.declaration.error(cause, instruction.statement.opcode_offset)

        rest = list(instruction.operands)

        def group() -> tuple[Operand, ...]:
            return rest.pop(0).items if rest and isinstance(rest[0], model.Group) else ()  # type: ignore[union-attr]

        results = group()
        target = rest.pop(0) if rest else None
        arguments = group()
        match target, rest:
            case model.Callee(symbol), []:
                callees = [self._function(symbol)]
            case model.Register(), [model.Targets(items)] if all(isinstance(i, model.Callee) for i in items):
                callees = [self._function(item.symbol) for item in items if isinstance(item, model.Callee)]
            case model.Register(), [model.Prototype() as prototype]:
                shape = abi.sizes(prototype.results), abi.sizes(prototype.formals)
                callees = [
                    f for f in self._address_taken() if (abi.sizes(f.results), abi.sizes(f.formals)) == shape
                ]
            case model.Register(), [model.Symbol() as table]:
                listed = set(table.declaration.links.values())
                callees = [f for f in self._address_taken() if f.declaration.symbol in listed]
            case _:
                raise fail(
                    "expected call (results), function, (arguments); or a register with a prototype or list"
                )
        for callee in callees:
            name = callee.declaration.name
            if callee.is_kernel:
                raise fail(f"{name} is a kernel, which cannot be called")
            if not callee.blocks:
                raise fail(f"{name} is declared, but no module that was given defines it")
            if (len(results), len(arguments)) != (len(callee.results), len(callee.formals)):
                raise fail(
                    f"{name} takes {len(callee.formals)} arguments and gives {len(callee.results)} results"
                )
        assert target is not None
        return Call(results, target, arguments, tuple(dict.fromkeys(callees)))

    def _address_taken(self) -> list[Function]:
        unit = self._resolver.unit
        return [self._function(s) for s in unit.address_taken if unit.declarations[s].kind == "func"]
