"""`wgmma` as warp-wide products: each of the four warps multiplies its own 16 rows of A by all of B."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ptxlate.ir.edit import Cursor
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Instruction, Operand, Special, Vector
from ptxlate.ir.values import constant_of
from ptxlate.ir.words import Word
from ptxlate.isa.forms import Trait
from ptxlate.isa.matrix import BLOCK, ELEMENT_BITS, dimensions, register_type
from ptxlate.passes import pass_
from ptxlate.passes.products.descriptors import Described
from ptxlate.passes.products.operands import immediate, mma_opcode, vector
from ptxlate.plan.barriers import number_and_count
from ptxlate.ptx.tree import Integer

_SIGNS = {8: 0x80808080, 16: 0x80008000, 32: 0x80000000}


@pass_("expand-warpgroup-products")
def expand_warpgroup_products(kernel: Kernel) -> bool:
    """Replace each product, and make a warp that has waited for one wait for the other three warps too."""
    waits = [i for i in kernel.having(Trait.WARPGROUP) if "wait_group" in i.form.words]
    for wait in list(filter(_may_release_operands, waits)):
        Cursor.before(wait).do("bar.warpgroup")
    for block in dict.fromkeys(product.block for product in kernel.having(Trait.ACCUMULATES)):
        instructions, block.instructions = block.instructions, []
        for instruction in instructions:
            if instruction.form.has(Trait.ACCUMULATES):
                _Product(Cursor(block, instruction), instruction, kernel).expand()
            else:
                block.append(instruction)
    return bool(waits) or kernel.has(Trait.ACCUMULATES)


def _may_release_operands(wait: Instruction) -> bool:
    """Whether a thread may go on to overwrite shared memory, or let another do so, with no barrier first."""

    def is_full_barrier(instruction: Instruction) -> bool:
        number, count = number_and_count(instruction) if instruction.form.has(Trait.BARRIER) else (None, None)
        return number is not None and count is None

    def signals(instruction: Instruction) -> bool:
        form = instruction.form
        leaves = form.has(Trait.RETURNS) and not instruction.block.function.is_kernel
        writes = form.has(Trait.WRITES) and (form.space not in ("global", "local") or form.has(Trait.ATOMIC))
        return leaves or writes or form.has(Trait.BARRIER | Trait.CALLS)

    def first_event(instructions: Sequence[Instruction]) -> Instruction | None:
        return next(filter(signals, instructions), None)

    def onward(block: Block) -> list[Block]:
        return [] if first_event(block.instructions) else block.successors

    rest = wait.block.instructions[wait.block.instructions.index(wait) :]
    events = [first_event(rest)]
    if not events[0]:
        events = [first_event(block.instructions) for block in reachable(wait.block.successors, onward)]
    return any(event and not is_full_barrier(event) for event in events)


class _Product:
    def __init__(self, cursor: Cursor, instruction: Instruction, kernel: Kernel) -> None:
        self._cursor, self._instruction, self._kernel = cursor, instruction, kernel
        self._words = words = instruction.form.words
        self._bits = ELEMENT_BITS[words["atype"]]
        self._tiles = dimensions(words["shape"])[1] // BLOCK
        self._is_sparse = "sp" in words
        roles = "b" if isinstance(instruction.operands[2], Vector) else "ab"
        names = ["d", "c", "a", "b", *["metadata", "selector"] * self._is_sparse, "scale-d"]
        names += ["scale-a", "scale-b"] * (words["dtype"] != "s32")
        names += [f"trans-{role}" for role in roles if self._bits == 16]
        if len(names) != len(instruction.operands):
            count = len(instruction.operands) - 1
            raise instruction.error(f"{instruction.form.opcode} takes {len(names) - 1} operands, not {count}")
        self._operands = dict(zip(names, instruction.operands, strict=True))

    def expand(self) -> None:
        words, count = self._words, 2 if self._words["dtype"] == "f16" else 4
        opcode = mma_opcode(words, words["dtype"], sparse=self._is_sparse, saturates="satfinite" in words)
        d, c = (vector(self._instruction, self._operands[name], count * self._tiles, "D") for name in "dc")
        sparsity = [self._operands[name] for name in ("metadata", "selector") if self._is_sparse]
        a, addends = self._rows(), self._addends(c)
        for tile, b in enumerate(self._columns()):
            part = slice(count * tile, count * (tile + 1))
            self._cursor.do(opcode, Vector(d[part]), a, b, Vector(addends[part]), *sparsity)

    def _setting(self, name: str, *allowed: int) -> int:
        """The first value is also the default."""
        return immediate(self._instruction, self._operands.get(name, Integer(allowed[0])), allowed, name)

    def _described(self, role: str) -> Described:
        transposed = bool(self._setting(f"trans-{role}", 0, 1))
        return Described(self._cursor, self._kernel, self._operands[role], transposed)

    def _rows(self) -> Vector:
        rows: Sequence[Operand]
        if isinstance(self._operands["a"], Vector):
            rows = vector(self._instruction, self._operands["a"], 4, "A")
        else:
            matrix, warp = self._described("a"), Word.of(self._cursor, Special("%warpid")) & 3
            (rows,) = matrix.load((warp << 1) + matrix.lane.field(3, 1), matrix.lane >> 4, [(0, 0, 4)])
        if self._setting("scale-a", 1, -1) != self._setting("scale-b", 1, -1):
            rows = [(Word.of(self._cursor, row) ^ _SIGNS[self._bits]).operand for row in rows]
        return Vector(tuple(rows))

    def _columns(self) -> Iterator[Vector]:
        """B for each tile of eight columns. One load serves two tiles."""
        matrix, steps = self._described("b"), (0, 2) if self._is_sparse else (0,)
        starts = range(0, self._tiles, 2)
        places = [(tile, step, 2 * min(2, self._tiles - tile)) for tile in starts for step in steps]
        loads = matrix.load(matrix.lane >> 4, matrix.lane.field(3, 1), places)
        for tile in range(self._tiles):
            if tile % 2 == 0:
                pair = [next(loads) for _ in steps]
            yield Vector(tuple(register for blocks in pair for register in blocks[tile % 2 * 2 :][:2]))

    def _addends(self, c: tuple[Operand, ...]) -> tuple[Operand, ...]:
        adds, type = self._operands["scale-d"], register_type(self._words["dtype"])
        if (known := constant_of(adds)) is not None:
            return c if known else (self._cursor.value("zero", "mov.b32", 0, type=type),) * len(c)
        return tuple(self._cursor.value("addend", "selp.b32", item, 0, adds, type=type) for item in c)
