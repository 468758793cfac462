"""One function of the IR to one LLVM function."""

from __future__ import annotations

import math

from ptxlate.analysis.addresses import Origin
from ptxlate.interface import TRAP_VARIABLE
from ptxlate.ir.model import Block, Function, Instruction, Phi, Symbol, bits_in
from ptxlate.isa.forms import Trait
from ptxlate.limits import MAX_LOCAL_BYTES
from ptxlate.lower import abi
from ptxlate.lower.builder import CONSTANT, GENERIC, LOCAL, Value
from ptxlate.lower.context import FunctionContext, KernelContext
from ptxlate.lower.floating.mode import Floats
from ptxlate.lower.matrix import guards
from ptxlate.lower.op import Op
from ptxlate.lower.overflow import Router, claim_slot

# Lines of IR that LLVM's scheduler may reorder as one region. Its time grows with the square of that.
_LONGEST_REGION = 600
# PTX instructions. Such a kernel has registers to spare, so on CDNA, where a dependent instruction
# often needs an s_nop before it, it is scheduled to keep those apart and not to save registers.
_SMALL_KERNEL = 400


def lower_function(kernel: KernelContext, source: Function) -> str:
    context = FunctionContext(kernel, source)
    text = _Lowering(context).text()
    vars(context).clear()  # as in `Kernel.discard`
    return text


class _Lowering:
    def __init__(self, context: FunctionContext) -> None:
        self._context = context
        self._kernel, self._source, self._b = context.kernel, context.source, context.builder
        self._parameters: list[str] = []
        self._bodies: dict[Block, list[str]] = {}
        self._last_labels: dict[Block, str] = {}  # a rule may make blocks of its own
        self._router: Router | None = None
        self._accesses: dict[tuple[Block, int], Instruction] = {}  # of lines, where shared memory overflows

    def text(self) -> str:
        for block in self._source.blocks:
            self._lower_block(block)
        if self._router:
            self._route(self._router)
        for block in self._source.blocks:
            if block.phis:
                self._bodies[block][0] += "".join([f"\n  {self._phi(phi)}" for phi in block.phis])
        head = f"{abi.function_name(self._source)}({', '.join(self._parameters)})"
        if self._source.is_kernel:
            head = f"protected amdgpu_kernel void {head} {self._kernel_attributes()}"
        else:
            head = f"internal {self._kernel.signature(self._source).return_type} {head} #0"
        first, *lines = (line for body in self._bodies.values() for line in body)
        return "\n".join([f"define {head} {{", first, *self._b.allocas, *lines, "}"])

    def _lower_block(self, block: Block) -> None:
        b, context = self._b, self._context
        context.block = block
        b.lines = self._bodies[block] = []
        b.label(context.labels[block])
        for phi in block.phis:
            context.values[phi.writes[0]] = Value(self._phi_type(phi), b.name(phi.writes[0].name))
        if block.order == 0:
            self._prologue()
            self._router = self._kernel.router(b)
            context.entry = context.mark()
        if block.pinned:
            b.intrinsic("amdgcn.wave.barrier", "void")  # costs no instruction
        region_start, with_lines = len(b.lines), self._kernel.options.lines
        overflow = self._kernel.memory.overflow
        multiplies = any(instruction.form.opcode == "cores.multiply" for instruction in block.instructions)
        if multiplies:
            guards.enter_products(b, self._kernel.target)
        for instruction in block.instructions:
            if multiplies and instruction is block.terminator:
                guards.leave_products(b, self._kernel.target)
            if len(b.lines) - region_start > _LONGEST_REGION:
                b.intrinsic("amdgcn.sched.barrier", "void", 0)
                region_start = len(b.lines)
            start = len(b.lines)
            Op(context, instruction).lower()
            if overflow and instruction.form.has(Trait.READS | Trait.WRITES):
                self._accesses.update({(block, index): instruction for index in range(start, len(b.lines))})
            if with_lines:
                note = f" ; ptx {instruction.statement.opcode_offset} {instruction.origin.symbol}"
                b.lines[start:] = [line + note for line in b.lines[start:]]
        self._last_labels[block] = b.current_label

    def _route(self, router: Router) -> None:
        """Only now, since rules add code at marks in that of earlier instructions."""
        for block, lines in self._bodies.items():
            for index in range(0 if block.order else self._context.entry.index, len(lines)):
                lines[index] = router.route(lines[index], self._accesses.get((block, index)))

    def _phi_type(self, phi: Phi) -> str:
        """That of a value that comes in, unless it is a pointer that cannot stand for the others."""
        result, values = phi.writes[0], self._context.values
        known = [values[register] for register in phi.reads if register in values]
        type = next((v.type for v in known if v.const is None), known[0].type if known else result.type.ir)
        if type[0] != "p" or type == GENERIC:
            return type
        addresses = self._kernel.addresses
        fits = (
            addresses.of(result) is Origin.FRAME if type == LOCAL else not addresses.may_be_in_window(result)
        )
        return type if fits else result.type.ir

    def _phi(self, phi: Phi) -> str:
        b, result = self._b, self._context.values[phi.writes[0]]
        b.hint, entries = phi.writes[0].name, []
        for source, register in phi.incoming.items():
            b.lines = self._bodies[source]
            terminator = b.lines.pop()
            value = b.bitcast(self._context.read(register), result.type)
            b.lines.append(terminator)
            entries += [f"[{value.ref}, {self._last_labels[source]}]"] * source.successors.count(phi.block)
        return f"{result.ref} = phi {result.type} {', '.join(entries)}"

    def _kernel_attributes(self) -> str:
        kernel = self._kernel.source
        factor = kernel.layout.work_items_per_thread
        most = kernel.max_threads * factor
        text = f'#0 "amdgpu-flat-work-group-size"="{most if kernel.block else 1},{most}"'
        memory = self._kernel.memory
        if shared_bytes := kernel.target.shared_bytes if memory.overflow else memory.shared_bytes:
            text += f' "amdgpu-lds-size"="{shared_bytes}"'
        is_small = sum(map(len, kernel.uses.values())) <= _SMALL_KERNEL and not kernel.has(Trait.FRAGMENTS)
        if is_small and kernel.target.wave_size == 64:
            text += ' "amdgpu-sched-strategy"="max-ilp"'
        if kernel.block:
            x, y, z = kernel.block
            text += f" !reqd_work_group_size !{{i32 {x * factor}, i32 {y}, i32 {z}}}"
        return text

    def _prologue(self) -> None:
        b, source, context = self._b, self._source, self._context
        if source.is_kernel:
            self._kernel_parameters()
            self._allocate_frame()
            b.hint = "setup"
            context.warp.retire_spare_lanes()
            context.barriers.initialise()
            self._claim_slot()
            context.part(Floats).start(b)
            return
        incoming = []
        for formal in self._kernel.signature(source).arguments:
            value = Value(abi.passed_as(formal), b.name(getattr(formal, "name", "vector")))
            self._parameters.append(repr(value))
            if isinstance(formal, Symbol) and value.type == LOCAL:
                context.frame[formal] = value
            elif formal not in source.results:
                incoming.append((formal, value))
            else:
                context.arguments[formal] = value
        self._allocate_frame()
        for formal, value in incoming:
            context.assign(formal, b.load(f"i{bits_in(formal)}", value) if value.type == LOCAL else value)

    def _claim_slot(self) -> None:
        b, kernel, context = self._b, self._kernel, self._context
        if claim := kernel.claim(b):
            trapped = kernel.word(TRAP_VARIABLE) if kernel.options.soft_traps else None
            claim_slot(b, context.warp, context.barriers, claim, trapped)

    def _kernel_parameters(self) -> None:
        for formal in self._source.formals:
            assert isinstance(formal, Symbol)
            name = self._b.name(formal.name)
            if formal.count is None and formal.align == formal.size and formal.size <= 8:
                self._context.arguments[formal] = Value(formal.type.ir, name)
                self._parameters.append(f"{formal.type.ir} {name}")
            else:
                self._parameters.append(f"{CONSTANT} byref([{formal.size} x i8]) align {formal.align} {name}")
        self._parameters += [
            f"i{8 * one.size} {self._b.name(one.name)}" for one in self._kernel.memory.hidden
        ]

    def _allocate_frame(self) -> None:
        source, frame, total = self._source, self._context.frame, 0
        for symbol in dict.fromkeys([*source.symbols, *source.results, *source.formals]):
            if isinstance(symbol, Symbol) and symbol.space in ("local", "param") and symbol not in frame:
                total += symbol.size if symbol.space == "local" else 0
                if max(total, symbol.size) > MAX_LOCAL_BYTES:
                    raise symbol.error(f"too much local memory: a thread can have {MAX_LOCAL_BYTES:,} bytes")
                unit = math.gcd(symbol.size, symbol.align, 4)
                type = f"[{symbol.size // unit} x i{8 * unit}]"
                frame[symbol] = self._b.alloca(type, symbol.align, symbol.name)
