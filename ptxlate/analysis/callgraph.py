"""Who calls whom, and what each function does, its callees included."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ptxlate.ir.graphs import components, reachable, reverse_post_order
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Function, Instruction
from ptxlate.isa.forms import Trait


class CallGraph:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self.calls_in: dict[Function, list[Instruction]] = {function: [] for function in kernel.functions}
        self.calls_to: dict[Function, list[Instruction]] = {function: [] for function in kernel.functions}
        for call in kernel.having(Trait.CALLS):
            self.calls_in[call.block.function].append(call)
            for callee in call.detail:
                self.calls_to[callee].append(call)

    def callees(self, function: Function) -> list[Function]:
        return [callee for call in self.calls_in[function] for callee in call.detail]

    def callers(self, function: Function) -> list[Function]:
        return [call.block.function for call in self.calls_to[function]]

    def reaching(self, instructions: Iterable[Instruction]) -> dict[Function, None]:
        """The functions that hold these instructions, and all that call those, however indirectly."""
        return reachable((instruction.block.function for instruction in instructions), self.callers)

    def with_calls(self, instructions: Iterable[Instruction]) -> set[Instruction]:
        """These instructions, and the calls that can lead to one."""
        found = set(instructions)
        return found.union(*(self.calls_to[function] for function in self.reaching(found)))

    @cached_property
    def groups(self) -> list[list[Function]]:
        """The functions, callers first, with those that call each other together."""
        return components(reverse_post_order(self._kernel.entry, self.callees), self.callers)

    @cached_property
    def recursive(self) -> set[Function]:
        return {f for group in self.groups for f in group if len(group) > 1 or f in self.callees(f)}
