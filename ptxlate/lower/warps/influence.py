"""Which registers and branches of a kernel depend on some set of sources, through data or control.

The analysis ignores the order of instructions, which loses little on code in near-SSA form.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator

from ptxlate.ir import model
from ptxlate.ir.flow import immediate_dominators, reachable, reverse_post_order
from ptxlate.ir.model import Block, Function, Instruction, Operand, Register, Special, Symbol
from ptxlate.isa.forms import Trait, find_form
from ptxlate.lower.callgraph import CallGraph

LOCAL_MEMORY = "local memory"  # one node for all of it, as addresses are not followed
_END = Block("end")


class Regions:
    """What each branch of a function decides, among the blocks that matter."""

    def __init__(self, function: Function, blocks: set[Block]) -> None:
        self.blocks = blocks
        ends: dict[Block, None] = {}
        reaching: set[Block] = set()
        for block in reversed(function.blocks):  # where nothing leads out, the last block is the way out
            if block in blocks and block not in reaching:
                ends[block] = None
                reaching.update(reachable([block], lambda b: set(b.predecessors) - reaching))
        order = reverse_post_order(_END, lambda block: ends if block is _END else block.predecessors)
        self._meets = immediate_dominators(order, lambda b: self.successors(b) + [_END] * (b in ends))

    def successors(self, block: Block) -> list[Block]:
        return [successor for successor in block.successors if successor in self.blocks]

    def decided_by(self, block: Block) -> set[Block]:
        """The blocks between the branch that ends `block` and the one where its paths meet."""
        if block not in self.blocks or len(self.successors(block)) < 2:
            return set()
        meet = self._meets[block]

        def onward(source: Block) -> list[Block]:
            return [successor for successor in self.successors(source) if successor is not meet]

        return reachable(onward(block), onward)


def origins(operand: Operand, keywords: tuple[str, ...] = ("mov",)) -> set[Operand]:
    """The operand, and the registers and variables that such instructions copy into it."""

    def copied(value: Operand) -> list[Operand]:
        writers = value.writers if isinstance(value, Register) else []
        sources = (writer.operands[-1] for writer in writers if writer and writer.keyword in keywords)
        return [source for source in sources if isinstance(source, Register | Symbol)]

    return reachable([operand], copied) if isinstance(operand, Register) else set()


def _nodes(operands: Iterable[Operand]) -> Iterator[Hashable]:
    for operand in operands:
        for leaf in model.leaves(operand):
            if isinstance(leaf, Register | Special) or (isinstance(leaf, Symbol) and leaf.space == "param"):
                yield leaf


class Dependences:
    """A graph whose nodes are registers, `.param` variables, instructions, and blocks for their branches."""

    def __init__(self, graph: CallGraph) -> None:
        self._users: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._function: dict[Block, Function] = {}
        for function in graph.functions:
            for block in function.blocks:
                self._function[block] = function
                for instruction in block.instructions:
                    self._add(graph, block, instruction)

    def _add(self, graph: CallGraph, block: Block, instruction: Instruction) -> None:
        users, form = self._users, find_form(instruction.opcode)
        keyword = form.rule.keyword
        if call := graph.calls.get(instruction):
            for node in _nodes([call.target]):
                users[node].append(instruction)
            users[instruction] += _nodes(call.results)
            for callee in call.callees:
                sources, targets = call.arguments + callee.results, callee.formals + call.results
                for source, target in zip(sources, targets, strict=True):
                    for node in _nodes([source]):
                        users[node] += _nodes([target])
            return
        for node in _nodes(instruction.reads()):
            users[node].append(instruction)
        users[instruction] += [block] if keyword in ("bra", "brx") else instruction.writes
        if keyword in ("ld", "st") and instruction.operands:
            variables = [n for n in _nodes(instruction.operands) if isinstance(n, Symbol)]
            space = form.words.get("space", "")
            private = [] if variables or space[:5] not in ("", "local", "param") else [LOCAL_MEMORY]
            if keyword == "st":
                users[instruction] += [*variables, *private]
            elif private and not (space.startswith("param") and self._function[block].is_kernel):
                users[LOCAL_MEMORY].append(instruction)
        elif Trait.READS not in form.traits:  # with its address taken, a `.param` variable is local memory
            users[LOCAL_MEMORY] += [n for n in _nodes(instruction.operands) if isinstance(n, Symbol)]

    def specials(self) -> list[Special]:
        return [node for node in self._users if isinstance(node, Special)]

    def spread(
        self, sources: Iterable[Hashable], regions: Callable[[Function], Regions]
    ) -> tuple[set[Hashable], dict[Block, set[Block]]]:
        """All that depends on `sources`, and for each dependent branch, in order, the blocks it decides."""
        branches: dict[Block, set[Block]] = {}
        decided: set[Block] = set()

        def users(node: Hashable) -> Iterator[Hashable]:
            yield from self._users.get(node, ())
            if isinstance(node, Block):
                branches[node] = regions(self._function[node]).decided_by(node)
                for block in branches[node] - decided:
                    decided.add(block)
                    yield from block.instructions

        found = reachable(sources, users)
        return found, {block: branches[block] for block in self._function if block in branches}
