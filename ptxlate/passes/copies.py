"""`cp.async` as a load and a store far apart, so that the work between them hides the load's latency."""

from __future__ import annotations

from ptxlate.analysis.pressure import Pressure
from ptxlate.analysis.quiet import is_ordered, quiet_barriers
from ptxlate.ir.edit import make
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Block, Instruction, Register, Special, Vector
from ptxlate.ir.values import constant_of
from ptxlate.isa.forms import ENDS_BLOCK, Trait
from ptxlate.isa.types import B32
from ptxlate.passes import pass_

_WORD = 4
_MOST_IN_FLIGHT = 32  # words for each thread
_MOST_MOVED = 32  # instructions that work out one address


@pass_("split-copies")
def split_copies(kernel: Kernel) -> bool:
    """Within a block and while there are registers: load as early as can be, and store at the wait."""
    copies = [copy for copy in kernel.having(Trait.ASYNC) if _words(copy)]
    for block in dict.fromkeys(copy.block for copy in copies):
        splitting = _Splitting(kernel, block)
        for copy in [i for i in block.instructions if i.form.has(Trait.ASYNC) and _words(i)]:
            splitting.split(copy)
    return bool(copies)


def _words(copy: Instruction) -> int:
    """0 for what is not a copy, and for one that its rule will find fault with."""
    if "cache" not in copy.form.words or not all(
        isinstance(operand, Address) for operand in copy.operands[:2]
    ):
        return 0
    size = constant_of(copy.operands[2])
    is_valid = size == 16 or (size in (4, 8) and copy.form.words["cache"] == "ca")
    has_policy = "L2::cache_hint" in copy.form.words
    return size // _WORD if size and is_valid and len(copy.operands) <= 4 + has_policy else 0


class _Splitting:
    def __init__(self, kernel: Kernel, block: Block) -> None:
        self._kernel, self._block = kernel, block
        self._quiet = kernel.get(quiet_barriers)
        self._spare = min(kernel.get(Pressure, block.function).spare(block), _MOST_IN_FLIGHT)
        self._stores: dict[Instruction, int] = {}  # those that wait, with their words

    def split(self, copy: Instruction) -> None:
        block, words = self._block, _words(copy)
        data = Vector(tuple(Register("copied", B32) for _ in range(words)))
        amount = copy.operands[3 : -1 if "L2::cache_hint" in copy.form.words else None]
        vector = f".v{words}" * (words > 1)
        load = make(copy, f"fetch.global{vector}", data, copy.operands[1], *amount)
        store = make(copy, f"st.shared{vector}.b32", copy.operands[0], data)
        position = block.instructions.index(copy)
        del block.instructions[position]
        in_flight = sum(self._stores.get(later, 0) for later in block.instructions[position:])
        if in_flight + words > self._spare:
            block.insert(position, load, store)
            return
        block.insert(self._deadline(position), store)
        block.insert(position, load)
        self._stores[store] = words
        self._raise(load, position)

    def _deadline(self, start: int) -> int:
        """The position of the first instruction that may need the copy to be complete."""
        commits = 0
        for position, instruction in enumerate(self._block.instructions[start:], start):
            words, form = instruction.form.words, instruction.form
            if "commit_group" in words:
                commits += 1
            elif "wait_group" in words:
                if commits > (constant_of(instruction.operands[0]) or 0):
                    return position
            elif "wait_all" in words or "mbarrier" in words or form.has(ENDS_BLOCK | Trait.CALLS):
                return position
        raise AssertionError("a block ends with its terminator")

    def _raise(self, load: Instruction, position: int) -> None:
        """Move it up, with the arithmetic that it needs, as far as global memory stays the same."""
        instructions = self._block.instructions
        moved, needed, first = [load], set(load.reads), position
        while first and not self._stops(above := instructions[first - 1]):
            if not needed.isdisjoint(above.writes):
                is_fixed = above.form.has(Trait.EFFECT) or any(type(s) is Special for s in above.sources)
                if is_fixed or len(moved) == _MOST_MOVED:
                    break
                moved.append(above)
                needed.update(above.reads)
            first -= 1
        rest = [instruction for instruction in instructions[first:position] if instruction not in moved]
        instructions[first : position + 1] = [*reversed(moved), *rest]

    def _stops(self, instruction: Instruction) -> bool:
        form = instruction.form
        if (
            form.rule.keyword == "fetch" or instruction in self._stores
        ):  # so no more are in flight than counted
            return True
        if form.has(Trait.PUBLISHES):
            return instruction not in self._quiet
        return is_ordered(self._kernel, instruction)
