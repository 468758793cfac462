"""One resolved function to one LLVM function."""

from __future__ import annotations

import math
from functools import cached_property

from ptxlate.ir import model
from ptxlate.ir.model import Block, Formal, Instruction, Register, Symbol
from ptxlate.isa.forms import find_form
from ptxlate.isa.types import PRED
from ptxlate.limits import MAX_LOCAL_BYTES
from ptxlate.lower import abi
from ptxlate.lower.builder import CONSTANT, FALSE, LOCAL, Builder, Cell, Value, vector_of
from ptxlate.lower.flatten import Flattening
from ptxlate.lower.kernel import Kernel
from ptxlate.lower.matrix.state import Matrices
from ptxlate.lower.op import Op
from ptxlate.lower.registers import Registers
from ptxlate.lower.warps.barriers import Barriers
from ptxlate.lower.warps.warp import Warp

# Lines of IR that LLVM's scheduler may reorder as one region. Its time grows with the square of that.
_LONGEST_REGION = 600
# PTX instructions. Such a kernel has registers to spare, so on CDNA, where a dependent instruction
# often needs an s_nop before it, it is scheduled to keep those apart and not to save registers.
_SMALL_KERNEL = 400


def lower_function(kernel: Kernel, source: model.Function) -> str:
    plain: set[Register] = set()
    while True:
        lowering = FunctionLowering(kernel, source, plain)
        lowering.lower_blocks()
        misfits = lowering.registers.misfits(kernel.generic_pointer)
        if not misfits:
            text = lowering.text()
            vars(lowering).clear()  # as in `Kernel.discard`
            return text
        plain |= misfits  # rare: start again with those registers as integers


class FunctionLowering:
    def __init__(self, kernel: Kernel, source: model.Function, plain: set[Register]) -> None:
        self.kernel = kernel
        self.source = source
        self.builder = b = Builder()
        self.registers = Registers(b, plain)
        self.warp: Warp = Warp(b, kernel)
        self.barriers = Barriers(b, kernel, self.warp)
        self.block = source.blocks[0]
        self.labels = {block: b.name(block.name) for block in source.blocks}
        self.arguments: dict[Formal, Value] = {}  # a kernel's scalars; where large `.reg` results go
        self.frame: dict[Symbol, Value] = {}  # the addresses of `.local` and `.param` variables
        self.host_addresses: set[Register] = set()  # those known to lead to global memory
        self.exited: Cell | None = None  # whether a device function's thread is to end
        self._parameters: list[str] = []
        self._bodies: dict[Block, list[str]] = {}

    @cached_property
    def carry(self) -> Register:
        """The flag of `add.cc` and its kin, which acts as a register written in many places."""
        return Register("carry", PRED, [None, None])

    @cached_property
    def matrices(self) -> Matrices:
        return Matrices(self)

    def lower_blocks(self) -> None:
        b = self.builder
        has_matrices = self.kernel.matrix_plan and self.source in self.kernel.matrix_plan.functions
        flattening = Flattening([] if has_matrices else self.source.blocks)  # their plan counts on each block
        for block in self.source.blocks:
            if block in flattening.absorbed:
                continue
            self.block = block
            b.lines = self._bodies[block] = []
            self.registers.enter(block)
            if block.order == 0:
                self._prologue()
            if block.pinned:
                b.intrinsic("amdgcn.wave.barrier", "void")  # costs no instruction
            if has_matrices:
                self.matrices.enter(block)
            if join := flattening.join_of(block):
                self.lower_instructions(block.instructions[:-1])
                flattening.lower(self, block)
                b.jump(self.labels[join])
                continue
            self.lower_instructions(block.instructions)
            if block is self.source.exit:
                self._epilogue()
            elif block.next and not (block.instructions and block.instructions[-1].keyword == "bra"):
                b.jump(self.labels[block.next])

    def lower_instructions(self, instructions: list[Instruction]) -> None:
        b, region_start = self.builder, len(self.builder.lines)
        for instruction in instructions:
            if len(b.lines) - region_start > _LONGEST_REGION:
                b.intrinsic("amdgcn.sched.barrier", "void", 0)
                region_start = len(b.lines)
            start = len(b.lines)
            Op(self, instruction, find_form(instruction.opcode)).lower()
            if self.kernel.options.lines:
                note = f" ; ptx {instruction.statement.opcode_offset} {self.source.declaration.symbol}"
                b.lines[start:] = [line + note for line in b.lines[start:]]

    def text(self) -> str:
        b, lines = self.builder, []
        for block, body in self._bodies.items():
            terminator = body.pop()
            b.lines = body
            self.registers.store_slots(block)
            lines += [f"{self.labels[block][1:]}:", *body, terminator]
        head = f"{abi.function_name(self.source)}({', '.join(self._parameters)})"
        if self.source.is_kernel:
            head = f"protected amdgpu_kernel void {head} {self._kernel_attributes()}"
        else:
            head = f"internal {self._signature.return_type} {head} #0"
        return "\n".join([f"define {head} {{", lines[0], *b.allocas, *lines[1:], "}"])

    @cached_property
    def _signature(self) -> abi.Signature:
        return abi.Signature.of(self.source, self.source in self.kernel.exiting)

    def _kernel_attributes(self) -> str:
        kernel, factor = self.kernel, self.kernel.layout.work_items_per_thread
        most = kernel.max_threads * factor
        text = f'#0 "amdgpu-flat-work-group-size"="{most if kernel.block else 1},{most}"'
        if kernel.shared_bytes:
            text += f' "amdgpu-lds-size"="{kernel.shared_bytes}"'
        is_small = sum(map(len, kernel.uses.values())) <= _SMALL_KERNEL and not kernel.matrix_plan
        if is_small and kernel.target.wave_size == 64:
            text += ' "amdgpu-sched-strategy"="max-ilp"'
        if kernel.block:
            x, y, z = kernel.block
            text += f" !reqd_work_group_size !{{i32 {x * factor}, i32 {y}, i32 {z}}}"
        return text

    def _prologue(self) -> None:
        b, source = self.builder, self.source
        if source.is_kernel:
            self._kernel_parameters()
            self._allocate_frame()
            b.hint = "setup"
            self.warp.retire_spare_lanes()
            self.barriers.initialise()
            self.kernel.floats.start(b)
            return
        incoming = []
        for formal in self._signature.arguments:
            value = Value(abi.passed_as(formal), b.name(getattr(formal, "name", "vector")))
            self._parameters.append(repr(value))
            if isinstance(formal, Symbol) and value.type == LOCAL:
                self.frame[formal] = value
            elif formal not in source.results:
                incoming.append((formal, value))
            else:
                self.arguments[formal] = value
        self._allocate_frame()
        for formal, value in incoming:
            self.assign(formal, b.load(f"i{abi.bits_in(formal)}", value) if value.type == LOCAL else value)
        if source in self.kernel.exiting:
            b.hint = "exited"
            self.exited = Cell(b, FALSE)

    def _kernel_parameters(self) -> None:
        for formal in self.source.formals:
            assert isinstance(formal, Symbol)
            name = self.builder.name(formal.name)
            if formal.count is None and formal.align == formal.size and formal.size <= 8:
                self.arguments[formal] = Value(formal.type.ir, name)
                self._parameters.append(f"{formal.type.ir} {name}")
            else:
                self._parameters.append(f"{CONSTANT} byref([{formal.size} x i8]) align {formal.align} {name}")

    def _allocate_frame(self) -> None:
        total = 0
        for symbol in dict.fromkeys([*self.source.symbols, *self.source.results, *self.source.formals]):
            if isinstance(symbol, Symbol) and symbol.space in ("local", "param") and symbol not in self.frame:
                total += symbol.size if symbol.space == "local" else 0
                if max(total, symbol.size) > MAX_LOCAL_BYTES:
                    raise symbol.error(f"too much local memory: a thread can have {MAX_LOCAL_BYTES:,} bytes")
                unit = math.gcd(symbol.size, symbol.align, 4)
                type = f"[{symbol.size // unit} x i{8 * unit}]"
                self.frame[symbol] = self.builder.alloca(type, symbol.align, symbol.name)

    def assign(self, formal: Formal, value: Value) -> None:
        """Set a `.param` variable or a register from an integer of its size."""
        b = self.builder
        if isinstance(formal, Symbol):
            b.store(value, self.frame[formal], formal.align)
            return
        registers = [leaf for leaf in model.leaves(formal) if isinstance(leaf, Register)]
        if len(registers) > 1:
            value = b.bitcast(value, vector_of(len(registers), registers[0].type.ir))
        for register, part in zip(registers, b.unpack(value) if len(registers) > 1 else [value], strict=True):
            self.registers.write(register, part)

    def fetch(self, formal: Formal) -> Value:
        """The inverse of `assign`."""
        b, type = self.builder, f"i{abi.bits_in(formal)}"
        if isinstance(formal, Symbol):
            return b.load(type, self.frame[formal], formal.align)
        registers = [leaf for leaf in model.leaves(formal) if isinstance(leaf, Register)]
        return b.bitcast(
            b.pack([b.bitcast(self.registers.read(r), f"i{r.type.bits}") for r in registers]), type
        )

    def _epilogue(self) -> None:
        b = self.builder
        b.hint = "result"
        if self.source.is_kernel:
            self.barriers.leave()
            b.do("ret void")
            return
        for formal in self.source.results:
            if formal in self.arguments:
                b.store(self.fetch(formal), self.arguments[formal])
        values = [self.fetch(formal) for formal in self._signature.returned]
        if self.exited:
            values.append(self.exited.get())
        result = Value(self._signature.return_type, "poison")
        for index, value in enumerate(values):
            result = b.emit(result.type, f"insertvalue {result}, {value}, {index}")
        b.do(f"ret {result}" if values else "ret void")
