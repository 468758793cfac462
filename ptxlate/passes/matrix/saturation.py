"""`.satfinite` on sums that cannot reach a limit, or not within a loop's first thousands of rounds.

The hardware's own clamp would limit each part of a product, where PTX limits the whole. So the exact way
costs an addition for each element, and only the rounds that might need it should pay.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ptxlate.analysis.loops import Loop, Loops
from ptxlate.ir import ssa
from ptxlate.ir.edit import Cursor
from ptxlate.ir.flow import copy_blocks, link
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Phi, Register, items_of
from ptxlate.ir.values import choices, original
from ptxlate.isa.forms import Trait, any_form
from ptxlate.isa.matrix import dimensions, shape_of
from ptxlate.isa.types import PRED, U32
from ptxlate.passes import pass_
from ptxlate.plan.matrix_cores import Product, method_for
from ptxlate.ptx.tree import Integer

_LIMIT = (1 << 31) - 1
_FEWEST_ROUNDS = 16  # for which a second copy of a loop is worth having

_Bounds = dict[Register, int]  # on magnitudes


@pass_("bound-sums")
def bound_sums(kernel: Kernel) -> bool:
    """Drop `.satfinite` where it can make no difference. A loop goes on in an exact copy of itself."""
    costly = [product for product in kernel.having(Trait.MATRIX) if _is_costly(kernel, product)]
    changed = False
    for function in dict.fromkeys(product.block.function for product in costly):
        own = [product for product in costly if product.block.function is function]
        bounds, loops = _bounds(function.blocks, {}), kernel.get(Loops, function)
        for product in own:
            if product.writes[0] in bounds:
                _stop_saturating(product)
                changed = True
        busy = dict.fromkeys(loops.innermost.get(p.block) for p in own if p.writes[0] not in bounds)
        innermost = [loop for loop in busy if loop and not any(inner.parent is loop for inner in loops.all)]
        safe = {
            loop: rounds for loop in innermost if (rounds := _safe_rounds(loop, bounds)) >= _FEWEST_ROUNDS
        }
        if safe:
            with ssa.variables(function):
                for loop, rounds in safe.items():
                    _split(loop, rounds)
                    link(function)
                    for product in own:
                        if product.block in loop:
                            _stop_saturating(product)
            changed = True
    return changed


def _is_costly(kernel: Kernel, product: Instruction) -> bool:
    method, shape = method_for(kernel.target, product.form), shape_of(product.form)
    return bool(method and product.writes and shape.saturates and not Product(method, shape).clamps)


def _stop_saturating(product: Instruction) -> None:
    product.form = any_form(product.form.opcode.replace(".satfinite", ""))


def _bound(operands: Iterable[Operand], bounds: Mapping[Register, int]) -> int | None:
    largest = 0
    for operand in map(original, operands):
        if isinstance(operand, Integer):
            largest = max(largest, abs(operand.value))
        elif isinstance(operand, Register) and operand in bounds:
            largest = max(largest, bounds[operand])
        else:
            return None
    return largest


def _step(product: Instruction) -> int:
    """The most that it can add to a sum."""
    shape = shape_of(product.form)
    a, b = (1 << fragment.bits - (fragment.element[0] == "s") for fragment in (shape.a, shape.b))
    return a * b * dimensions(product.form.words["shape"])[2]


def _bounds(blocks: Iterable[Block], given: _Bounds) -> _Bounds:
    """Of the sums that start from constants or from `given`, and stay within the limits."""
    bounds = dict(given)
    for instruction in (i for block in blocks for i in (*block.phis, *block.instructions)):
        found = None
        if instruction.form.has(Trait.MATRIX) and shape_of(instruction.form).d.element == "s32":
            start = _bound(items_of(instruction.operands[3]), bounds)
            found = None if start is None else start + _step(instruction)
        elif options := choices(instruction):
            found = _bound(options, bounds)
        if found is not None and found <= _LIMIT:
            bounds.update({register: found for register in instruction.writes if register not in given})
    return bounds


def _safe_rounds(loop: Loop, outside: _Bounds) -> int:
    """No sum of the loop's products can reach a limit in so many."""

    def arriving(phi: Phi, edges: list[Block], bounds: _Bounds) -> int | None:
        return _bound([phi.incoming[edge] for edge in edges], bounds)

    carried = [phi for phi in loop.header.phis if arriving(phi, loop.entries, outside) is not None]
    while True:
        growth = _bounds(loop.blocks, outside | {phi.writes[0]: 0 for phi in carried})
        kept = [phi for phi in carried if arriving(phi, loop.latches, growth) is not None]
        if kept == carried:
            break
        carried = kept
    products = [i for i in loop.instructions() if i.form.has(Trait.MATRIX) and shape_of(i.form).saturates]
    results = [register for product in products for register in product.writes]
    step = _bound([*results, *(phi.incoming[edge] for phi in carried for edge in loop.latches)], growth)
    start = max((arriving(phi, loop.entries, outside) or 0 for phi in carried), default=0)
    return (_LIMIT - start) // step if step and _is_tested_at_its_end(loop) else 0


def _is_tested_at_its_end(loop: Loop) -> bool:
    """LLVM would copy all the sums in each round of a loop with a second way out."""
    latch = loop.latches[0]
    is_only_end = loop.latches == [source for source, _ in loop.exits] == [latch]
    return loop.is_reducible and is_only_end and [r.type for r in latch.terminator.reads] == [PRED]


def _split(loop: Loop, rounds: int) -> None:
    """After so many rounds, go on in a copy of the loop as it is now."""
    header, ((latch, after),), count = loop.header, loop.exits, Register("rounds", U32)
    exact = copy_blocks(list(loop.blocks))[header]
    for entry in loop.entries:
        Cursor.before(entry.terminator).do("mov.u32", count, 0)
    branch = latch.instructions.pop()
    cursor, again = Cursor(latch, branch), branch.reads[0]
    if latch.successors[0] is after:
        again = cursor.value("again", "not.pred", again)
    cursor.do("add.u32", count, count, 1)
    is_safe = cursor.value("safe", "setp.ne.u32", count, rounds)
    check = Block(f"{header.name}.check")
    cursor.branch(cursor.value("again", "and.pred", again, is_safe), header, check)
    Cursor(check, branch).branch(again, exact, after)
