"""Checks that a kernel is well-formed SSA. Operand types are the lowering's to check."""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.ir.graphs import reverse_post_order
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Register, registers_in
from ptxlate.isa.forms import ENDS_BLOCK, Trait


def faults(kernel: Kernel) -> list[str]:
    return [
        f"{function.declaration.name}, block {block.name}: {fault}"
        for function in kernel.functions
        for block, fault in (*_flow_faults(function), *_value_faults(function))
    ]


def _flow_faults(function: Function) -> Iterator[tuple[Block, str]]:
    entry = function.blocks[0]
    if function.blocks != reverse_post_order(entry, lambda block: block.successors) or entry.predecessors:
        yield entry, "the function is not linked"
    edges = {(block, successor) for block in function.blocks for successor in block.successors}
    linked = {(source, block) for block in function.blocks for source in block.predecessors}
    for source, block in edges ^ linked:
        yield block, f"the edge from {source.name} is known at one end only"
    for block in function.blocks:
        if [i for i in block.instructions if i.form.has(ENDS_BLOCK)] != block.instructions[
            -1:
        ] or not block.instructions:
            yield block, "it must end with its only terminator"
        elif (min(len(block.successors), 2) - 1) != (
            len(block.terminator.operands) if block.terminator.form.has(Trait.JUMPS) else -1
        ):
            yield block, "its terminator does not fit its successors"
        if any(instruction.block is not block for instruction in (*block.phis, *block.instructions)):
            yield block, "an instruction has another block as its own"
        if any(sorted(phi.edges, key=id) != sorted(block.predecessors, key=id) for phi in block.phis):
            yield block, "a phi does not have one value for each predecessor"


def _value_faults(function: Function) -> Iterator[tuple[Block, str]]:
    places = {instruction: index for index, instruction in enumerate(function.instructions())}
    written = {register for formal in function.formals for register in registers_in(formal)}

    def reaches(register: Register, user: Instruction) -> bool:
        definition = register.definition
        if definition is None or definition not in places:
            return definition is None
        if definition.block is user.block:
            return places[definition] < places[user]
        return definition.block.dominates(user.block)

    for block in function.blocks:
        for instruction in (*block.phis, *block.instructions):
            for register in instruction.writes:
                if register in written or register.definition is not instruction:
                    yield block, f"{register.name} has more than one definition"
                written.add(register)
        uses = [(value, edge.terminator) for phi in block.phis for edge, value in phi.incoming.items()]
        uses += [(value, user) for user in block.instructions for value in user.reads]
        for value, user in uses:
            if not reaches(value, user):
                yield block, f"{value.name} is used where its definition does not reach"
