"""A cluster as one work-group.

The work-group has a row of whole warps for each block, so the real `%tid.y` is the block's rank. The blocks'
shared memory lies one after another in a single variable, and an address in any block is an ordinary one.
Later passes see a plain kernel; only barriers need to know (`plan/barriers.py`).
"""

from __future__ import annotations

import math
from functools import cached_property

from ptxlate.interface import CLUSTER_SHARED_STEP, MAX_CLUSTER_BLOCKS
from ptxlate.ir.edit import Cursor, remove
from ptxlate.ir.flow import cut, link, split
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import (
    Address,
    Block,
    Displaced,
    Element,
    Function,
    Group,
    Instruction,
    Operand,
    Register,
    Special,
    Symbol,
    mapped,
)
from ptxlate.ir.values import named_variable
from ptxlate.isa.forms import Trait
from ptxlate.isa.specials import GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES, SHARED_SIZES
from ptxlate.isa.types import TYPES, U32
from ptxlate.passes import pass_
from ptxlate.plan.hidden import specials_of
from ptxlate.plan.memory import shared_variables
from ptxlate.ptx.tree import Integer
from ptxlate.resolve.signature import aligned
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE

_Number = Operand | int
_THREAD, _RANK = Special("%tid", 0), Special("%tid", 1)
_MAY_WAIT = Trait.BARRIER | Trait.POLLS | Trait.CALLS | Trait.JUMPS | Trait.RETURNS | Trait.EXITS


@pass_("join-cluster-barriers")
def join_cluster_barriers(kernel: Kernel) -> bool:
    """Drop the arrivals at the cluster's barrier if each comes straight to a wait, which then does it all."""
    ours = [i for i in kernel.having(Trait.BARRIER) if i.form.words.get("group") == "cluster"]
    arrivals = [barrier for barrier in ours if "arrive" in barrier.form.words]

    def following(arrival: Instruction) -> Instruction | None:
        rest = arrival.block.instructions[arrival.block.instructions.index(arrival) + 1 :]
        return next((instruction for instruction in rest if instruction.form.has(_MAY_WAIT)), None)

    if not arrivals or set(map(following, arrivals)) != set(ours).difference(arrivals):
        return False
    remove(arrivals)
    return True


@pass_("merge-cluster")
def merge_cluster(kernel: Kernel) -> bool:
    """Rewrite each block's special registers and shared addresses in terms of the work-group's."""
    blocks = kernel.cluster.blocks
    if blocks == 1:
        return False
    row = aligned(kernel.max_threads, WARP_SIZE)
    _check_size(kernel, row if kernel.block else WARP_SIZE)
    memory = _Memory(kernel)
    for function in kernel.functions:
        _Rewriting(kernel, function, memory).run()
    kernel.block = (row, blocks, 1) if kernel.block else None
    kernel.max_threads = min(row * blocks, MAX_BLOCK_THREADS)
    return True


def _check_size(kernel: Kernel, row: int) -> None:
    blocks = kernel.cluster.blocks
    if blocks > MAX_CLUSTER_BLOCKS:
        raise kernel.error(f"a cluster can have {MAX_CLUSTER_BLOCKS} blocks, not {blocks}")
    if blocks * row > MAX_BLOCK_THREADS:
        raise kernel.error(
            f"a cluster of {blocks} blocks of {row} threads is too large: AMD GPUs have no clusters, "
            f"so it must fit one work-group of {MAX_BLOCK_THREADS} threads"
        )


class _Memory:
    """A block's share has its static variables, then its dynamic part. It ends after `p + size` does."""

    def __init__(self, kernel: Kernel) -> None:
        used = shared_variables(kernel)
        self.offsets: dict[Symbol, int] = {}
        end = GROUPS_SCRATCH_BYTES * (GROUPS_SCRATCH in specials_of(kernel))
        for symbol in sorted(used, key=lambda symbol: (symbol.external, -used[symbol])):
            self.offsets[symbol] = aligned(end, max(used[symbol], 16 * symbol.external))
            end = self.offsets[symbol] + (0 if symbol.external else symbol.size)
        self.static_bytes = end
        self.is_dynamic = any(symbol.external for symbol in used)
        align = max([16, *used.values()])
        self.static_share = aligned(end + 1, align)
        size, entry = kernel.cluster.blocks * self.static_share, kernel.entry
        name = "the other blocks of its cluster"
        self.whole = Symbol(name, "shared", TYPES["b8"], size, align, entry.declaration, entry.offset)


class _Rewriting:
    """Of one function. What depends on the block alone is computed at its start."""

    def __init__(self, kernel: Kernel, function: Function, memory: _Memory) -> None:
        self._cluster, self._function, self._memory = kernel.cluster, function, memory
        self._instructions = [i for block in function.blocks for i in block.instructions]
        self._start = Cursor(function.blocks[0], function.blocks[0].terminator, 0)
        self._values: dict[tuple[_Number, ...], Register] = {}

    def run(self) -> None:
        function = self._function
        for instruction in self._instructions:
            self._rewrite(instruction)
            if instruction.form.has(Trait.RANKS):
                self._find_block(instruction)
        block = self._cluster.block
        if function.is_kernel and (not block or math.prod(block) % WARP_SIZE):
            self._retire_spare_threads()
        function.symbols = [*(s for s in function.symbols if s.space != "shared"), self._memory.whole]
        function.specials -= {GROUPS_SCRATCH, *SHARED_SIZES}

    def _compute(self, opcode: str, *sources: _Number) -> Register:
        key = (Special(opcode), *sources)
        if key not in self._values:
            self._values[key] = self._start.value("cluster", opcode, *sources)
        return self._values[key]

    def _product(self, *factors: _Number) -> _Number:
        known = math.prod(factor for factor in factors if isinstance(factor, int))
        result: _Number = known
        for factor in factors:
            if not isinstance(factor, int):
                result = self._compute("mul.lo.u32", factor, result)
        return result

    def _coordinate(self, number: Special, sizes: tuple[_Number, ...], axis: int) -> _Number:
        if sizes[axis] == 1:
            return 0
        value = self._compute("mov.u32", number)
        if (below := self._product(*sizes[:axis])) != 1:
            value = self._compute("div.u32", value, below)
        if all(size == 1 for size in sizes[axis + 1 :]):
            return value
        whole = self._product(self._compute("div.u32", value, sizes[axis]), sizes[axis])
        return self._compute("sub.u32", value, whole)

    @property
    def _block(self) -> tuple[_Number, ...]:
        return self._cluster.block or tuple(self._compute(f"hidden.block_{axis}.u32") for axis in "xyz")

    @cached_property
    def _share(self) -> _Number:
        if not self._memory.is_dynamic:
            return self._memory.static_share
        padded = self._compute("add.u32", self._compute("hidden.block_shared.u32"), CLUSTER_SHARED_STEP - 1)
        dynamic = self._compute("and.b32", padded, -CLUSTER_SHARED_STEP)
        return self._compute("add.u32", dynamic, self._memory.static_share)

    @property
    def _base(self) -> Register:
        first = self._compute("mov.u32", self._memory.whole)
        return self._compute("mad.lo.u32", self._compute("mov.u32", _RANK), self._share, first)

    def _special(self, register: Special) -> _Number | None:
        shape, axis = self._cluster.shape, register.axis or 0
        match register.name:
            case "%tid":
                return self._coordinate(_THREAD, self._block, axis)
            case "%ntid":
                return self._block[axis]
            case "%warpid":
                return self._compute("shr.u32", self._compute("mov.u32", _THREAD), 5)
            case "%ctaid":
                index = self._compute("mov.u32", Special("%clusterid", axis))
                return self._compute("mad.lo.u32", index, shape[axis], self._coordinate(_RANK, shape, axis))
            case "%nctaid":
                return self._product(self._compute("mov.u32", Special("%nclusterid", axis)), shape[axis])
            case "%cluster_ctaid":
                return self._coordinate(_RANK, shape, axis)
            case "%cluster_nctaid":
                return shape[axis]
            case "%cluster_ctarank":
                return _RANK
            case "%cluster_nctarank":
                return self._cluster.blocks
            case name if name in SHARED_SIZES:
                static = 0 if name == "%dynamic_smem_size" else self._memory.static_bytes
                return self._compute("add.u32", self._compute("hidden.block_shared.u32"), static)
        return self._base if register.name == GROUPS_SCRATCH else None

    def _sized(self, value: _Number, instruction: Instruction) -> Operand:
        """A 32-bit value, for an instruction that may read fewer or more bits."""
        bits = instruction.form.type.bits if "type" in instruction.form.words else 32
        if isinstance(value, int):
            return Integer(value)
        return self._compute(f"cvt.u{bits}.u32", value) if bits in (16, 64) else value

    def _rewrite(self, instruction: Instruction) -> None:
        def special(leaf: Operand) -> Operand:
            value = self._special(leaf) if isinstance(leaf, Special) else None
            return leaf if value is None else self._sized(value, instruction)

        operands = (
            self._relocated(mapped(operand, special), instruction) for operand in instruction.operands
        )
        instruction.set_operands(tuple(operands))

    def _relocated(self, operand: Operand, instruction: Instruction) -> Operand:
        variable = named_variable(operand)
        if variable not in self._memory.offsets:
            return operand
        base, offset = self._base, self._memory.offsets[variable] + getattr(operand, "offset", 0)
        if operand is variable:
            offset = self._memory.offsets[variable]
        cursor, form = Cursor.before(instruction), instruction.form
        if isinstance(operand, Element):
            index = cursor.value("index", f"mov.u{_bits_of(operand.index)}", operand.index)
            index = cursor.value("index", f"cvt.s32.s{index.type.bits}", index)
            base = cursor.value("element", "mad.lo.u32", index, variable.type.size, base)
        is_access = form.has(Trait.READS | Trait.WRITES) and isinstance(operand, Element)
        if not is_access and not isinstance(operand, Address):
            address = cursor.value(variable.name, "add.u32", base, offset)
            bits = form.type.bits if "type" in form.words else 32
            return cursor.value(variable.name, f"cvt.u{bits}.u32", address) if bits in (16, 64) else address
        if not any(word.startswith("shared") for word in form.words.values()):
            base = cursor.value("generic", "cvta.shared.u64", cursor.value("wide", "cvt.u64.u32", base))
        return Address(base, offset)

    def _find_block(self, instruction: Instruction) -> None:
        """`getctarank` and `mapa`. A generic address has the shared one in its low half."""
        cursor, type = Cursor.before(instruction), instruction.form.type
        result, source, *wanted = instruction.operands
        address = cursor.value("address", f"mov.{type.name}", source)
        low = cursor.value("address", f"cvt.u32.{type.name}", address)
        inner = cursor.value("offset", "sub.u32", low, self._compute("mov.u32", self._memory.whole))
        rank = cursor.value("rank", "div.u32", inner, self._share)
        if wanted:
            steps = cursor.value("steps", "sub.s32", wanted[0], rank)
            half = "lo" if type is U32 else "wide"
            cursor.do(f"mad.{half}.s32", result, steps, self._share, address)
        else:
            cursor.do("mov.u32", result, rank)
        remove([instruction])

    def _retire_spare_threads(self) -> None:
        function, start = self._function, self._start
        is_spare = self._compute(
            "setp.ge.u32", self._compute("mov.u32", _THREAD), self._product(*self._block)
        )
        assert is_spare.definition
        body = split(start.block, start.block.instructions.index(is_spare.definition) + 1, "thread")
        last = next((b for b in (body, *function.blocks[1:]) if b.terminator.form.has(Trait.RETURNS)), None)
        if last:
            end = cut(last, len(last.instructions) - 1, "exit")
        else:
            Cursor(end := Block("exit"), start.like).do("ret", Group(()))
        Cursor(start.block, start.like).branch(is_spare, end, body)
        link(function)


def _bits_of(index: Integer | Register | Displaced) -> int:
    register = index.base if isinstance(index, Displaced) else index
    return register.type.bits if isinstance(register, Register) else 32
