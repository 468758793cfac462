"""The edges along which values flow: from definitions to uses, and through the parameters of calls."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from ptxlate.analysis.callgraph import CallGraph
from ptxlate.ir.calls import Call
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Operand, Phi, Register, items_of, registers_in
from ptxlate.isa.forms import Trait


class Users:
    def __init__(self, kernel: Kernel) -> None:
        self._users = defaultdict[Register, list[Instruction]](list)
        for function in kernel.functions:
            for instruction in function.instructions():
                for register in instruction.reads:
                    self._users[register].append(instruction)

    def of(self, register: Register) -> list[Instruction]:
        return self._users.get(register, [])


class Parameters:
    """For each register that a call fills, in the callee or afterwards, the operands that it can receive."""

    def __init__(self, kernel: Kernel) -> None:
        self.received: dict[Register, list[Operand]] = {}
        graph = kernel.get(CallGraph)
        for function in kernel.functions:
            returned = [items_of(block.terminator.operands[0]) for block in _returning(function)]
            for instruction in graph.calls_to[function]:
                call = Call.of(instruction)
                self._add(function.formals, call.arguments)
                for values in returned:
                    self._add(call.results, values)

    def _add(self, targets: tuple[Operand, ...], sources: tuple[Operand, ...]) -> None:
        for target, source in zip(targets, sources, strict=True):
            for register in registers_in(target):
                self.received.setdefault(register, []).append(source)

    @cached_property
    def passed(self) -> dict[Register, list[Register]]:
        """The inverse of `received`."""
        found: dict[Register, list[Register]] = {}
        for target, sources in self.received.items():
            for source in sources:
                for register in registers_in(source):
                    found.setdefault(register, []).append(target)
        return found


def _returning(function: Function) -> list[Block]:
    return [block for block in function.blocks if block.terminator.form.has(Trait.RETURNS)]


def live_registers(function: Function, wanted: set[Block]) -> dict[Block, list[Register]]:
    """Outside SSA form, for each block in `wanted`, the registers whose value at its start may be read."""
    assert not any(isinstance(instruction, Phi) for instruction in function.instructions())
    readers = defaultdict[Register, list[Block]](list)
    written: dict[Block, set[Register]] = {}
    for block in function.blocks:
        own = written[block] = set()
        for instruction in block.instructions:
            for register in instruction.reads:
                if register not in own:
                    readers[register].append(block)
            own.update(instruction.writes)
    live: dict[Block, list[Register]] = {block: [] for block in wanted}
    for register, blocks in readers.items():

        def earlier(block: Block, register: Register = register) -> list[Block]:
            return [source for source in block.predecessors if register not in written[source]]

        for block in wanted.intersection(reachable(blocks, earlier)):
            live[block].append(register)
    return live
