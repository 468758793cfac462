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
from ptxlate.ir.flow import cut, link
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
    registers_in,
)
from ptxlate.ir.values import named_variable
from ptxlate.isa.forms import Trait
from ptxlate.isa.specials import GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES, SHARED_SIZES
from ptxlate.isa.types import TYPES
from ptxlate.passes import pass_
from ptxlate.plan.hidden import specials_of
from ptxlate.plan.memory import shared_variables
from ptxlate.ptx.tree import Integer
from ptxlate.resolve.signature import aligned
from ptxlate.targets import MAX_BLOCK_THREADS, WARP_SIZE

_Number = Operand | int
_THREAD, _RANK = Special("%tid", 0), Special("%tid", 1)
_DESCRIBED = (1 << 18) - 1  # the bits of an address that a descriptor of wgmma holds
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
        self._start = Cursor(Block("block_start"), function.blocks[0].terminator)
        self._values: dict[tuple[str, tuple[_Number, ...]], Register] = {}

    def run(self) -> None:
        function, block = self._function, self._cluster.block
        for instruction in [i for part in function.blocks for i in part.instructions]:
            instruction.set_operands(tuple(self._rewritten(o, instruction) for o in instruction.operands))
            if instruction.form.rule.keyword == "unwrap":
                self._unwrap(instruction)
            elif instruction.form.has(Trait.RANKS):
                self._find_block(instruction)
        if function.is_kernel and (not block or math.prod(block) % WARP_SIZE):
            threads = self._product(*self._block)
            is_spare = self._compute("setp.ge.u32", self._compute("mov.u32", _THREAD), threads)
            self._start.branch(is_spare, _exit_of(function), function.blocks[0])
        else:
            self._start.jump(function.blocks[0])
        function.blocks.insert(0, self._start.block)
        link(function)
        function.symbols = [*(s for s in function.symbols if s.space != "shared"), self._memory.whole]
        function.specials -= {GROUPS_SCRATCH, *SHARED_SIZES}

    def _compute(self, opcode: str, *sources: _Number) -> Register:
        if (opcode, sources) not in self._values:
            self._values[opcode, sources] = self._start.value("cluster", opcode, *sources)
        return self._values[opcode, sources]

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

    def _rewritten(self, operand: Operand, instruction: Instruction) -> Operand:
        def special(leaf: Operand) -> Operand:
            value = self._special(leaf) if isinstance(leaf, Special) else None
            if isinstance(value, int):
                return Integer(value)
            return _sized(value, instruction) if value else leaf

        variable = named_variable(operand)
        if variable not in self._memory.offsets:
            rewritten: Operand = mapped(operand, special)
            return rewritten
        cursor, form, base = Cursor.before(instruction), instruction.form, self._base
        offset = self._memory.offsets[variable]
        if isinstance(operand, Address | Displaced):
            offset += operand.offset
        elif isinstance(operand, Element):
            bits = next((register.type.bits for register in registers_in(operand)), 32)
            index = cursor.value(
                "index", f"cvt.s32.s{bits}", cursor.value("index", f"mov.s{bits}", operand.index)
            )
            base = cursor.value("element", "mad.lo.s32", index, variable.type.size, base)
        if not isinstance(operand, Address) and not form.has(Trait.READS | Trait.WRITES):
            return _sized(cursor.value(variable.name, "add.u32", base, offset), instruction)
        if not any(word.startswith("shared") for word in form.words.values()):
            base = cursor.value("generic", "cvta.shared.u64", cursor.value("wide", "cvt.u64.u32", base))
        return Address(base, offset)

    def _unwrap(self, instruction: Instruction) -> None:
        cursor, (result, low) = Cursor.before(instruction), instruction.operands
        offset = cursor.value(
            "offset", "and.b32", cursor.value("offset", "sub.u32", low, self._base), _DESCRIBED
        )
        cursor.do("add.u32", result, self._base, offset)
        instruction.block.instructions.remove(instruction)

    def _find_block(self, instruction: Instruction) -> None:
        """For `getctarank`, `mapa` and `isspacep`. The low half of a generic address is the shared one."""
        cursor, keyword = Cursor.before(instruction), instruction.form.rule.keyword
        type = instruction.form.words.get("type", "u64")
        result, source, *wanted = instruction.operands
        address = cursor.value("address", f"mov.{type}", source)
        low = cursor.value("address", f"cvt.u32.{type}", address)
        inner = cursor.value("offset", "sub.u32", low, self._compute("mov.u32", self._memory.whole))
        rank = cursor.value("rank", "div.u32", inner, self._share)
        if keyword == "mapa":
            steps = cursor.value("steps", "sub.s32", wanted[0], rank)
            cursor.do(f"mad.{'lo' if type == 'u32' else 'wide'}.s32", result, steps, self._share, address)
        elif keyword == "getctarank":
            cursor.do("mov.u32", result, rank)
        else:
            is_shared = cursor.value("is_shared", "isspacep.shared::cluster", address)
            cursor.do("setp.eq.and.u32", result, rank, self._compute("mov.u32", _RANK), is_shared)
        instruction.block.instructions.remove(instruction)


def _sized(value: Operand, user: Instruction) -> Operand:
    """A 32-bit value, for an instruction that may read fewer or more bits."""
    bits = user.form.type.bits if "type" in user.form.words else 32
    return Cursor.before(user).value("sized", f"cvt.u{bits}.u32", value) if bits in (16, 64) else value


def _exit_of(kernel: Function) -> Block:
    """A block that only returns."""
    for block in kernel.blocks:
        if block.terminator.form.has(Trait.RETURNS):
            return cut(block, len(block.instructions) - 1, "exit")
    Cursor(end := Block("exit"), kernel.blocks[0].terminator).do("ret", Group(()))
    return end
