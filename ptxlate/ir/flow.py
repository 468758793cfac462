"""Control flow: basic blocks from labels and branches, their order, and dominators."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

from ptxlate.ir.model import Block, Instruction, Operand, Targets

_Node = TypeVar("_Node", bound=Hashable)
_TERMINATORS = ("bra", "brx", "ret", "exit", "trap")


def reachable(starts: Iterable[_Node], successors: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    found = set(starts)
    pending = list(found)
    while pending:
        for node in successors(pending.pop()):
            if node not in found:
                found.add(node)
                pending.append(node)
    return found


def reverse_post_order(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    seen, order = {entry}, []
    stack = [(entry, iter(successors(entry)))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(successors(node))))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def immediate_dominators(
    order: list[_Node], predecessors: Callable[[_Node], Iterable[_Node]]
) -> dict[_Node, _Node]:
    """Cooper, Harvey and Kennedy's iteration over nodes in reverse post-order. The first maps to itself."""
    number = {node: index for index, node in enumerate(order)}
    parents = [0] + [-1] * (len(order) - 1)
    changed = True
    while changed:
        changed = False
        for index, node in enumerate(order[1:], 1):
            best = -1
            for other in sorted((number[p] for p in predecessors(node) if p in number), reverse=True):
                if parents[other] < 0:
                    continue
                while best >= 0 and other != best:
                    other, best = min(other, best), parents[max(other, best)]
                best = other
            changed |= parents[index] != best
            parents[index] = best
    return {node: order[parent] for node, parent in zip(order, parents, strict=True)}


class FlowBuilder:
    """Takes a function's labels and instructions in the order of the text."""

    def __init__(self) -> None:
        self.exit = Block("exit")
        self._current = Block("start")
        self._blocks = [self._current]
        self._ended = False  # the current block cannot fall through
        self._guarded: Instruction | None = None  # the branch that skips the current block

    def start(self, block: Block) -> None:
        self._close_guard()
        if not self._ended:
            self._current.next = block
        self._current, self._ended = block, False
        self._blocks.append(block)

    def add(self, instruction: Instruction, has_effect: bool) -> None:
        """A guarded instruction with an effect goes in a block of its own, with a branch round it."""
        skip = self._guarded
        shares_guard = skip and instruction.guard is skip.guard and instruction.negated != skip.negated
        is_branch = instruction.opcode.startswith("bra")
        if skip and (not shares_guard or is_branch or self._ended):
            self._close_guard()
        if self._ended:
            self.start(Block("unreachable"))
        guard = instruction.guard
        if guard and has_effect and not is_branch and not self._guarded:
            after = Block(f"endif_{guard.name}")
            skip = replace(
                instruction, opcode="bra", operands=(after,), negated=not instruction.negated, writes=()
            )
            self._current.instructions.append(skip)
            self.start(Block(f"if_{guard.name}"))
            self._guarded = skip
        if self._guarded:
            instruction.guard = None
        self._current.instructions.append(instruction)
        if has_effect and instruction.keyword in _TERMINATORS:
            self._ended = instruction.guard is None
            if not self._ended:
                self.start(Block("next"))
        elif self._guarded and guard in instruction.writes:
            self._close_guard()

    def _close_guard(self) -> None:
        if skip := self._guarded:
            self._guarded = None
            after = skip.operands[0]
            assert isinstance(after, Block)
            self.start(after)

    def finish(self) -> list[Block]:
        self.start(self.exit)
        for block in self._blocks:
            following = [block.next] if block.next else []
            block.successors = list(dict.fromkeys(self._targets(block) + following))
        return link(self._blocks)

    def _targets(self, block: Block) -> list[Block]:
        if not block.instructions:
            return []
        last = block.instructions[-1]
        if last.keyword in ("ret", "exit"):
            return [self.exit]
        if last.keyword not in ("bra", "brx") or not last.operands:
            return []
        target = last.operands[-1]
        listed = target.items if isinstance(target, Targets) else (target,)
        return [item for item in listed if isinstance(item, Block)]


def link(blocks: list[Block]) -> list[Block]:
    """Work out the rest from the successors. Reachable blocks come first, in reverse post-order."""
    for block in blocks:
        block.order, block.predecessors = -1, []
    order = reverse_post_order(blocks[0], lambda block: block.successors)
    for number, block in enumerate(order):
        block.order = number
        for successor in block.successors:
            successor.predecessors.append(block)
    _number_dominator_tree(order)
    return order + [block for block in blocks if block.order < 0]


def redirect(source: Block, old: Block, new: Block) -> None:
    """Make the edge from `source` to `old` lead to `new`."""

    def swapped(operand: Operand) -> Operand:
        if isinstance(operand, Targets):
            return Targets(tuple(map(swapped, operand.items)))
        return new if operand is old else operand

    source.successors = [new if block is old else block for block in source.successors]
    old.predecessors.remove(source)
    new.predecessors.append(source)
    if source.next is old:
        source.next = new
    if source.instructions and source.instructions[-1].keyword in ("bra", "brx"):
        branch = source.instructions[-1]
        branch.operands = tuple(map(swapped, branch.operands))


def split(block: Block, index: int) -> Block:
    """Move the instructions from `index` on into a new block, to which `block` falls through."""
    rest = Block(f"{block.name}.rest", block.instructions[index:], block.successors, next=block.next)
    del block.instructions[index:]
    block.successors, block.next = [rest], rest
    return rest


def natural_loop(head: Block, latches: Iterable[Block]) -> set[Block]:
    """The blocks on the paths from `head` to `latches`, which it dominates."""
    return reachable([head, *latches], lambda block: () if block is head else block.predecessors)


def _number_dominator_tree(order: list[Block]) -> None:
    parent = immediate_dominators(order, lambda block: block.predecessors)
    size = dict.fromkeys(order, 1)
    for block in order[:0:-1]:
        size[parent[block]] += size[block]
    free: dict[Block, int] = {}
    for block in order:
        first = 1 if block is order[0] else free[parent[block]]
        free[parent[block]] = first + size[block]
        free[block] = first + 1
        block.span = (first, first + size[block] - 1)
