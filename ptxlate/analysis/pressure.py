"""How many vector registers the live values take, and how many a lane can have."""

from __future__ import annotations

from ptxlate.analysis.uniformity import Group, Uniformity
from ptxlate.ir.graphs import reachable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Phi, Register, items_of

_ADDRESSABLE = 256
_SIMDS = 4  # that share a work-group's waves
_REGISTER_FILES = {32: 1024, 64: 512}  # of the smallest SIMD, by wave size
_MARGIN = 32  # for what only the lowering and LLVM add
_REORDERED = 32  # instructions for each further register that its scheduler is taken to use


class Pressure:
    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._uniformity = kernel.get(Uniformity, Group(kernel.layout.threads_per_wave), True)
        waves = -(-kernel.max_threads // (kernel.layout.threads_per_wave * _SIMDS))
        self._limit = min(_ADDRESSABLE, _REGISTER_FILES[kernel.target.wave_size] // waves) - _MARGIN
        self._leaving: dict[Block, set[Register]] = {block: set() for block in function.blocks}
        wanted: dict[Register, list[Block]] = {}  # the blocks at whose ends each is needed
        for instruction in function.instructions():
            block = instruction.block
            for index, register in enumerate(instruction.reads):
                if isinstance(instruction, Phi):
                    wanted.setdefault(register, []).append(instruction.edges[index])
                elif register.definition and register.definition.block is not block:
                    wanted.setdefault(register, []).extend(block.predecessors)
        for register, ends in wanted.items():
            home = register.definition.block if register.definition else None

            def earlier(block: Block, home: Block | None = home) -> list[Block]:
                return block.predecessors if home and block is not home else []

            for block in reachable(ends, earlier):
                self._leaving[block].add(register)

    def _words(self, register: Register) -> int:
        made = register.definition
        words = (register.type.bits + 24) // 32
        if made and made.form.opcode == "cores.multiply":  # with its share of the results that nothing reads
            widening = 2 if made.detail.widens_sums else 1
            return words * widening * len(items_of(made.operands[0])) // len(made.writes)
        return words if self._uniformity.varies(register) else 0

    def spare(self, block: Block) -> int:
        """The registers that are left where most of a block's values are live. It may be negative."""
        for instruction in block.instructions:  # sources first, which settles most results at a glance
            for register in instruction.writes:
                self._uniformity.varies(register)
        live = {register: self._words(register) for register in self._leaving[block]}
        peak = total = sum(live.values())
        for instruction in reversed(block.instructions):
            for register in instruction.writes:
                total -= live.pop(register, 0)
            for register in instruction.reads:
                if register not in live:
                    live[register] = self._words(register)
                    total += live[register]
            peak = max(peak, total)
        return self._limit - peak - len(block.instructions) // _REORDERED
