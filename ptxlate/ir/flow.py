"""The flow graph: its order and dominators, and edits to its edges that keep phis right."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ptxlate.ir.edit import Cursor, add_phi
from ptxlate.ir.graphs import immediate_dominators, reverse_post_order
from ptxlate.ir.model import Block, Function, Instruction


def link(function: Function) -> None:
    """Work out the rest from the first block and the successors, and drop the blocks that nothing reaches."""
    order = function.blocks = reverse_post_order(function.blocks[0], lambda block: block.successors)
    for number, block in enumerate(order):
        block.function, block.order, block.predecessors = function, number, []
    for block in order:
        for successor in dict.fromkeys(block.successors):
            successor.predecessors.append(block)
    for block in order:
        for phi in block.phis:
            if len(phi.edges) > len(block.predecessors):
                incoming = phi.incoming
                phi.set_incoming({source: incoming[source] for source in block.predecessors})
    _number_dominator_tree(order)


def _number_dominator_tree(order: list[Block]) -> None:
    parent = immediate_dominators(order, lambda block: block.predecessors)
    size = dict.fromkeys(order, 1)
    for block in order[:0:-1]:
        size[parent[block]] += size[block]
    free: dict[Block, int] = {}
    for block in order:
        block.dominator = parent[block] if block.order else None
        first = free[parent[block]] if block.order else 1
        free[parent[block]] = first + size[block]
        free[block] = first + 1
        block.span = (first, first + size[block] - 1)


def common_dominator(blocks: Iterable[Block]) -> Block:
    first, *others = blocks
    for other in others:
        while not first.dominates(other):
            assert first.dominator
            first = first.dominator
    return first


def dominance_frontiers(function: Function) -> dict[Block, list[Block]]:
    frontiers: dict[Block, list[Block]] = {block: [] for block in function.blocks}
    for join in function.blocks:
        for source in join.predecessors if len(join.predecessors) > 1 else ():
            block: Block | None = source
            while block and block is not join.dominator and frontiers[block][-1:] != [join]:
                frontiers[block].append(join)
                block = block.dominator
    return frontiers


def redirect(source: Block, old: Block, new: Block) -> None:
    """Make the edges from `source` to `old` lead to `new`. The phis of both are the caller's to mend."""
    source.successors = [new if block is old else block for block in source.successors]


def merge_edges(sources: Sequence[Block], target: Block, name: str) -> Block:
    """Lead the edges from `sources` to `target` through one new block."""
    block = Block(name)
    Cursor(block, sources[0].terminator).jump(target)
    for source in sources:
        redirect(source, target, block)
    for phi in target.phis:
        incoming = phi.incoming
        moved = {source: incoming.pop(source) for source in sources}
        values = set(moved.values())
        incoming[block] = values.pop() if len(values) == 1 else add_phi(block, phi.writes[0].twin(), moved)
        phi.set_incoming(incoming)
    return block


def split(block: Block, index: int, name: str = "") -> Block:
    """Move the instructions from `index` on into a new block. `block` is left without a terminator."""
    rest = Block(name or f"{block.name}.rest", successors=block.successors)
    rest.function = block.function
    rest.insert(0, *block.instructions[index:])
    del block.instructions[index:]
    block.successors = []
    for successor in dict.fromkeys(rest.successors):
        for phi in successor.phis:
            phi.edges = tuple(rest if edge is block else edge for edge in phi.edges)
    return rest


def cut(block: Block, index: int, name: str = "") -> Block:
    """The same as `split`, with a jump from one part to the other."""
    rest = split(block, index, name)
    Cursor(block, rest.instructions[0]).jump(rest)
    return rest


def copy_blocks(blocks: list[Block]) -> dict[Block, Block]:
    """Outside SSA form. Edges that leave the blocks lead where they did."""
    copies = {block: Block(block.name, pinned=block.pinned) for block in blocks}
    for old, new in copies.items():
        new.successors = [copies.get(successor, successor) for successor in old.successors]
        new.insert(
            0, *(Instruction(i.form, i.operands, i.origin, i.statement, i.detail) for i in old.instructions)
        )
    return copies
