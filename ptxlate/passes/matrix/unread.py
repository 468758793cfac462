"""Values that seem to go round a loop again, on a path that is sure to leave it.

`if (more) reload(); ... while (more)` keeps the old fragments alive all through the code before it, though
no path reads them.
"""

from __future__ import annotations

from ptxlate.analysis.dataflow import Users
from ptxlate.ir.edit import remove_dead_code
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Phi
from ptxlate.ir.values import constant_of, definition_of, original
from ptxlate.isa.forms import Trait
from ptxlate.passes import pass_


@pass_("drop-unread-values")
def drop_unread_values(kernel: Kernel) -> bool:
    """In kernels with products, leave a phi undefined on each edge after which nothing can read it."""
    changed = False
    for block in kernel.entry.blocks if kernel.has(Trait.MATRIX) else ():
        for edge in block.predecessors if block.phis else ():
            if successor := _sure_successor(edge, block):
                changed |= _drop(kernel.get(Users), edge, block, successor)
    if changed:
        remove_dead_code(kernel.entry)
    return changed


def _zero_test(block: Block) -> tuple[Operand, Block, Block] | None:
    """The value that its branch compares with zero, and where it goes if that is zero and if not."""
    test = definition_of(block.terminator.operands[0]) if len(set(block.successors)) == 2 else None
    if not test or test.form.operation != "setp" or test.form.words["cmp"] not in ("eq", "ne"):
        return None
    if test.operands[0] is not original(block.terminator.operands[0]) or constant_of(test.sources[1]) != 0:
        return None
    yes, no = block.successors
    return original(test.sources[0]), *((yes, no) if test.form.words["cmp"] == "eq" else (no, yes))


def _sure_successor(edge: Block, block: Block) -> Block | None:
    """Where a thread goes next, if it came along this edge with a zero."""
    test = _zero_test(block)
    phi = definition_of(test[0]) if test else None
    if not test or not isinstance(phi, Phi) or phi.block is not block:
        return None
    value, earlier = original(phi.incoming[edge]), _zero_test(edge)
    is_zero = constant_of(value) == 0 or (earlier and earlier[0] is value and earlier[1] is block)
    return test[1] if is_zero else None


def _drop(users: Users, edge: Block, block: Block, successor: Block) -> bool:
    ahead = reachable([successor], lambda b: () if b is block else b.successors)

    def can_read(user: Instruction, phi: Phi) -> bool:
        if not isinstance(user, Phi):
            return user.block is block or user.block in ahead
        sources = (source for source, value in user.incoming.items() if value is phi.writes[0])
        return any(user.block is successor if source is block else source in ahead for source in sources)

    unread = [
        phi
        for phi in block.phis
        if phi.incoming[edge].definition and not any(can_read(user, phi) for user in users.of(phi.writes[0]))
    ]
    for phi in unread:
        phi.set_incoming(phi.incoming | {edge: phi.writes[0].twin()})
    return bool(unread)
