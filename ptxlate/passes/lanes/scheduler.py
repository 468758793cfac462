"""Rebuilds a region: all its stops lead to one loop of turns, and all that follows them hangs from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.dataflow import live_registers
from ptxlate.ir import ssa
from ptxlate.ir.calls import Call, callee_of
from ptxlate.ir.edit import Cursor
from ptxlate.ir.flow import link
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import (
    Block,
    Function,
    Group,
    Instruction,
    Operand,
    Register,
    Symbol,
    items_of,
    mapped,
    registers_in,
)
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import U32, Type
from ptxlate.passes.lanes.meetings import poll_at_barriers, share_meetings
from ptxlate.passes.lanes.regions import Region, may_stop_in
from ptxlate.passes.lanes.stops import State, Stop, StopFinder
from ptxlate.passes.lanes.subroutines import Stack, frame_of, transfer
from ptxlate.passes.lanes.turns import Turns
from ptxlate.plan.barriers import BarrierPlan


@dataclass(eq=False)
class _Part:
    """A function's share of a region. At a stop, its registers lie in slots that follow its callers'."""

    function: Function
    blocks: dict[Block, None]
    stops: list[Stop]
    back: Register = field(default_factory=lambda: Register("return_place", U32))
    slots: dict[Register, Register] = field(default_factory=dict)
    results: tuple[Operand, ...] = ()  # as its `ret` has them
    entry: Block = field(init=False)

    def __post_init__(self) -> None:
        self.entry = self.function.blocks[0]

    def endings(self, traits: Trait) -> list[Block]:
        return [block for block in self.blocks if block.terminator.form.has(traits)]


def schedule(kernel: Kernel, regions: Sequence[Region]) -> None:
    for region in regions:
        functions = _brought_in(kernel, region)
        blocks = [*region.blocks, *(block for function in functions for block in function.blocks)]
        share_meetings(kernel, [i for block in blocks for i in block.instructions], region.kinds)
        kernel.changed()
    if kernel.layout.contended:
        poll_at_barriers(kernel)
        kernel.changed()
        (region,) = regions
        region.blocks = {b: None for b in kernel.entry.blocks[1:] if not b.terminator.form.has(Trait.RETURNS)}
    schedulers = [_Scheduler(kernel, region) for region in regions]
    for scheduler in schedulers:
        scheduler.cut()
    if schedulers:
        with ssa.variables(kernel.entry):
            link(kernel.entry)
            for scheduler in schedulers:
                scheduler.find_live()
            for scheduler in schedulers:
                scheduler.rebuild()


def _brought_in(kernel: Kernel, region: Region) -> list[Function]:
    def called(instructions: list[Instruction]) -> list[Function]:
        return [callee_of(call) for call in instructions if may_stop_in(kernel, call)]

    return list(
        reachable(called(list(region.instructions())), lambda f: called(kernel.get(CallGraph).calls_in[f]))
    )


class _Scheduler:
    def __init__(self, kernel: Kernel, region: Region) -> None:
        self._kernel, self._region = kernel, region
        graph, functions = kernel.get(CallGraph), set(_brought_in(kernel, region))
        self._groups = [group for group in graph.groups if group[0] in functions or group[0] is kernel.entry]
        self._recursive = graph.recursive & functions
        self._has_one_caller = {f for f in functions - self._recursive if len(graph.calls_to[f]) == 1}
        self._counts_exits = kernel.layout.contended and kernel.get(BarrierPlan).counts_exits
        self._finders = [
            StopFinder(
                kernel, f, region.blocks if f.is_kernel else f.blocks, lambda i: may_stop_in(kernel, i)
            )
            for group in self._groups
            for f in group
        ]
        self._parts: dict[Function, _Part] = {}
        self._turns = Turns(region.hazards[0].branch)
        self._stack = Stack(kernel.entry)
        self._returns: dict[Function, Block] = {}  # where those with one caller go on

    def cut(self) -> None:
        for finder in self._finders:
            self._parts[finder.function] = _Part(finder.function, finder.blocks, finder.cut())
        stops = [stop for part in self._parts.values() for stop in part.stops if stop.state is not State.DONE]
        for block in (block for part in self._parts.values() for block in part.blocks) if stops else ():
            for instruction in block.instructions:
                if instruction.form.has(Trait.STACK):
                    reason = self._region.hazards[0].reason
                    raise instruction.error(f"the stack cannot grow where lanes take turns ({reason})")

    def find_live(self) -> None:
        for function, part in self._parts.items():
            if not function.is_kernel:
                ssa.destruct(function)
                for block in part.endings(Trait.RETURNS):
                    part.results = items_of(block.terminator.operands[0])
                    block.terminator.set_operands((*block.terminator.operands, part.back))
            written = {
                r for block in part.blocks for instruction in block.instructions for r in instruction.writes
            }
            written.update([part.back], *map(registers_in, function.formals))
            live = live_registers(
                function, {stop.block for stop in part.stops} | {stop.resume for stop in part.stops}
            )
            for stop in part.stops:
                results = stop.call.writes if stop.call else ()
                stop.live = [
                    r
                    for r in live[stop.resume if stop.call else stop.block]
                    if r in written and r not in results
                ]

    def rebuild(self) -> None:
        self._assign_slots()
        kernel, stack = self._kernel, self._stack
        for function in filter(self._recursive.__contains__, self._parts):
            part = self._parts[function]
            stack.add_frame(
                function, (r for stop in part.stops if self._recurses(part, stop) for r in stop.live)
            )
            stack.relocate(function)
        for part in self._parts.values():
            if part.function in self._recursive:
                self._add_prologue(part)
        for part in self._parts.values():
            for stop in part.stops:
                self._stop(part, stop)
            self._end(part)
            if not part.function.is_kernel:
                own = set(frame_of(part.function)) if part.function in self._recursive else set()
                kernel.entry.symbols += [
                    s for s in (*part.function.symbols, *frame_of(part.function)) if s not in own
                ]
                kernel.entry.specials |= part.function.specials
        first = self._region.above.successors[0]
        entry = _reopened(self._region.above)
        if self._recursive:
            kernel.entry.symbols.append(stack.memory)
            entry.do("mov.u64", stack.top, 0)
        self._turns.build(entry, first, kernel.layout.name == "packed", self._counts_exits)

    def _recurses(self, part: _Part, stop: Stop) -> bool:
        return stop.call is not None and any(
            part.function in g and callee_of(stop.call) in g for g in self._groups
        )

    def _assign_slots(self) -> None:
        """Registers that no stop keeps together share a slot, or all would be live through all turns."""
        slots: dict[tuple[Type, int], Register] = {}
        starts = {function: Counter[Type]() for function in self._parts}
        for group in self._groups:
            start = Counter[Type]()
            for function in group:
                start |= starts[function]
            for part in map(self._parts.__getitem__, group):
                kept = [stop.live for stop in part.stops if not self._recurses(part, stop)]
                kept.append([register for result in part.results for register in registers_in(result)])
                end = start.copy()
                for register, number in _coloured(kept).items():
                    key = register.type, start[register.type] + number
                    part.slots[register] = slots.setdefault(key, Register("kept", register.type))
                    end[register.type] = max(end[register.type], key[1] + 1)
                for stop in part.stops:
                    if stop.call:
                        starts[callee_of(stop.call)] |= end

    def _add_prologue(self, part: _Part) -> None:
        like, overflow = part.entry.terminator, Block("stack_overflow")
        self._turns.trap(Cursor(overflow, like))
        body, part.entry = part.entry, Block("push_frame")
        self._stack.enter(Cursor(part.entry, like), part.function, body, overflow)

    def _stop(self, part: _Part, stop: Stop) -> None:
        resume, target = Block(f"{stop.resume.name}.resume"), stop.resume
        before = _reopened(stop.block)
        after = Cursor(resume, before.like)
        on_stack = self._recurses(part, stop)
        for register in stop.live:
            if on_stack:
                self._stack.save(before, register, part.function)
                self._stack.restore(after, register, part.function)
            else:
                before.do("copy", part.slots[register], register)
                after.do("copy", register, part.slots[register])
        if stop.call:
            stop.block.instructions.remove(stop.call)
            before.like = after.like = stop.call
            self._call(part, stop.call, before, after, on_stack)
        else:
            self._turns.stop(before, self._turns.place_of(resume, stop.state), stop.members)
        after.jump(target)

    def _call(
        self, part: _Part, instruction: Instruction, before: Cursor, after: Cursor, recurses: bool
    ) -> None:
        call, function = Call.of(instruction), callee_of(instruction)
        callee = self._parts[function]

        def place(cursor: Cursor, operand: Operand, owner: Function | None) -> Operand:
            return self._stack.address(cursor, operand, owner) if isinstance(operand, Symbol) else operand

        def variables(*operands: Operand) -> list[Symbol]:
            return [operand for operand in operands if isinstance(operand, Symbol)]

        # A function that calls itself may pass one parameter as another, so all are read before any is set.
        staged = {
            register: register.twin() for formal in function.formals for register in registers_in(formal)
        }
        for formal, argument in zip(function.formals, call.arguments, strict=True):
            target = place(before, mapped(formal, lambda leaf: staged.get(leaf, leaf)), None)
            transfer(
                before, target, place(before, argument, part.function), formal, variables(formal, argument)
            )
        for register, value in staged.items():
            before.do("copy", register, value)
        for formal, result, target in zip(function.results, callee.results, call.results, strict=False):
            source = place(after, mapped(result, lambda leaf: callee.slots.get(leaf, leaf)), None)
            transfer(after, place(after, target, part.function), source, formal, variables(formal, target))
        if function in self._has_one_caller:
            self._returns[function] = after.block
        else:
            before.do("mov.u32", callee.back, self._turns.place_of(after.block))
        if recurses:  # a jump would close a loop that does not pass the turns
            self._turns.stop(before, self._turns.place_of(callee.entry))
        else:
            before.jump(callee.entry)

    @cached_property
    def _exit_place(self) -> int:
        """The region is the whole kernel, or it would have no function in it."""
        entry = self._kernel.entry
        last = next(
            (
                block
                for block in entry.blocks
                if block.instructions and block.terminator.form.has(Trait.RETURNS)
            ),
            None,
        )
        if last is None:
            Cursor(last := Block("exit"), self._region.hazards[0].branch).do("ret", Group(()))
        return self._turns.place_of(last, State.DONE)

    def _end(self, part: _Part) -> None:
        for block in part.endings(Trait.TRAPS):
            self._turns.trap(_reopened(block))
        for block in part.endings(Trait.EXITS):
            self._turns.stop(_reopened(block), self._exit_place)
        for block in part.endings(Trait.RETURNS):
            cursor = _reopened(block)
            for register in (register for result in part.results for register in registers_in(result)):
                cursor.do("copy", part.slots[register], register)
            if part.function in self._recursive:
                self._stack.leave(cursor, part.function)
            if part.function in self._returns:
                cursor.jump(self._returns[part.function])
            else:
                self._turns.stop(cursor, part.back)


def _reopened(block: Block) -> Cursor:
    """Without its terminator."""
    return Cursor(block, block.instructions.pop())


def _coloured(groups: list[list[Register]]) -> dict[Register, int]:
    """A small number for each register, which no other of its type has in any group with it."""
    homes: dict[Register, list[set[tuple[Type, int]]]] = {}
    for group in groups:
        taken: set[tuple[Type, int]] = set()
        for register in group:
            homes.setdefault(register, []).append(taken)
    numbers = {}
    for register, sets in homes.items():
        number = 0
        while any((register.type, number) in taken for taken in sets):
            number += 1
        numbers[register] = number
        for taken in sets:
            taken.add((register.type, number))
    return numbers
