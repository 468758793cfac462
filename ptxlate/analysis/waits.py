"""The loops that may go round until another thread does something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.callgraph import CallGraph
from ptxlate.analysis.loops import Loop, Loops
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Operand, Phi, Register, registers_in
from ptxlate.ir.values import definition_of, original
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import PRED

_MOST_TERMS = 8  # of a condition
# Behind printf and assert. Their atomic only takes room, and their fences are for the host.
_OUTPUT = ("__ptxlate_append", "__assertfail")
_CONTROL = "control"
_NEAR = frozenset({"local", "shared"})
_Node = Instruction | Register | str  # or an address, a space, or all of a loop's branches


class Waits:
    def __init__(self, kernel: Kernel) -> None:
        graph = kernel.get(CallGraph)
        self._kernel = kernel
        self._polls = graph.with_calls(i for i in kernel.having(Trait.POLLS) if i.origin.name not in _OUTPUT)
        self._exits = graph.with_calls(kernel.having(Trait.EXITS))
        self._fences = graph.with_calls(i for i in kernel.having(Trait.FENCE) if i.origin.name not in _OUTPUT)
        self.loops: dict[Function, list[Loop]] = {}
        for function in graph.reaching([*self._polls, *self._fences]):
            if found := [loop for loop in kernel.get(Loops, function).all if self._may_wait(loop)]:
                self.loops[function] = found
        self.recursions = [f for f in graph.reaching(self._polls) if f in graph.recursive]
        """Functions that may wait by calling themselves."""
        waiting = [loop.header.terminator for loops in self.loops.values() for loop in loops]
        waiting += [function.blocks[0].terminator for function in self.recursions]
        self.calls = graph.with_calls(waiting).difference(waiting)
        """The calls within which a thread may wait."""

    def _may_wait(self, loop: Loop) -> bool:
        inside = list(loop.instructions())
        is_fenced = not self._fences.isdisjoint(inside)
        polls = {i for i in inside if i in self._polls or (is_fenced and _reads_changing(i))}
        if not polls or _only_retries(loop):
            return False
        return not polls.isdisjoint(self._deciding(loop, inside))

    def _deciding(self, loop: Loop, inside: list[Instruction]) -> dict[_Node, None]:
        """The instructions of a loop that have a say in when it ends."""
        addresses = self._kernel.get(Addresses)
        branches = [block.terminator for block in loop.blocks if len(block.successors) > 1]
        writers = defaultdict[_Node, list[Instruction]](list)

        def storage(access: Instruction) -> list[_Node]:
            """Where a thread may put a value aside: anywhere near, or at one address in global memory."""
            if access.form.has(Trait.CALLS):
                return [*_NEAR]
            return [*_NEAR.intersection(addresses.spaces(access)), *registers_in(access.sources[0])]

        for instruction in inside:
            if instruction.form.has(Trait.WRITES | Trait.CALLS) and not instruction.form.has(Trait.ATOMIC):
                for place in storage(instruction):
                    writers[place].append(instruction)

        def inputs(node: _Node) -> Iterator[_Node]:
            if not isinstance(node, Instruction):
                yield from branches if node == _CONTROL else writers[node]
                return
            yield from (r.definition for r in node.reads if r.definition and r.definition.block in loop)
            if isinstance(node, Phi):
                is_chosen = node.block is not loop.header or len(loop.latches) > 1
            else:
                is_chosen = node.form.has(Trait.EFFECT) and not all(map(node.block.dominates, loop.latches))
            if is_chosen:
                yield _CONTROL
            if _reads_changing(node) or node.form.has(Trait.CALLS):
                yield from storage(node)

        exits = [source.terminator for source, _ in loop.exits] + [i for i in inside if i in self._exits]
        return reachable(list[_Node](exits), inputs)


def _reads_changing(instruction: Instruction) -> bool:
    return instruction.form.has(Trait.READS) and not instruction.form.has(Trait.INVARIANT)


def _only_retries(loop: Loop) -> bool:
    """Whether it repeats only when a compare-and-swap finds other than it last saw. Alone, it ends."""

    def onward(block: Block) -> Iterator[Block]:
        condition = block.terminator.reads[0] if block.terminator.reads else None
        for index, successor in enumerate(block.successors):
            failed = condition and condition.type is PRED and _shows_failure(loop, condition, holds=not index)
            if successor in loop and not failed:
                yield successor

    return loop.header not in reachable(onward(loop.header), onward)


def _shows_failure(loop: Loop, condition: Operand, holds: bool, budget: int = _MOST_TERMS) -> bool:
    test = definition_of(condition)
    if test is None or not budget or test.writes[0] is not original(condition):
        return False
    if test.form.operation == "not":
        return _shows_failure(loop, test.sources[0], not holds, budget - 1)
    if test.form.operation == ("and" if holds else "or"):
        return any(_shows_failure(loop, term, holds, budget // 2) for term in test.sources)
    relation = test.form.words.get("cmp", "")
    if relation[:2] != ("ne" if holds else "eq") or len(test.sources) != 2:
        return False
    x, y = test.sources
    return _is_fresh_swap(loop, x, y) or _is_fresh_swap(loop, y, x)


def _is_fresh_swap(loop: Loop, found: Operand, expected: Operand) -> bool:
    swap = definition_of(found)
    if not swap or not swap.form.has(Trait.SWAPS) or original(swap.sources[1]) is not original(expected):
        return False
    address, seen = swap.sources[0], definition_of(expected)
    if not seen or seen.block not in loop or not all(_is_invariant(loop, r) for r in registers_in(address)):
        return False

    def reads_address(reader: Instruction | None) -> bool:
        if not reader or reader.block not in loop or not reader.form.has(Trait.POLLS):
            return False
        return reader is swap or (not reader.form.has(Trait.WRITES) and reader.sources[0] == address)

    if isinstance(seen, Phi) and seen.block is loop.header:
        return all(reads_address(definition_of(seen.incoming[latch])) for latch in loop.latches)
    return reads_address(seen)


def _is_invariant(loop: Loop, register: Register) -> bool:
    def inside(value: Register) -> Instruction | None:
        return value.definition if value.definition and value.definition.block in loop else None

    values = reachable([register], lambda value: made.reads if (made := inside(value)) else ())
    return not any(
        isinstance(made, Phi) or made.form.has(Trait.EFFECT) for made in filter(None, map(inside, values))
    )
