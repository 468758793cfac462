"""What is known and decided about a whole kernel before its instructions are lowered."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from ptxlate.interface import Dim3, KernelInfo, Options
from ptxlate.ir.model import Function, Instruction, Operand, Register, Symbol
from ptxlate.isa.forms import Form, find_form
from ptxlate.isa.types import U32
from ptxlate.lower.builder import GENERIC, GLOBAL, Builder, Value, quoted
from ptxlate.lower.callgraph import CallGraph
from ptxlate.lower.floating.mode import FloatPlan
from ptxlate.lower.matrix.plan import plan_matrices
from ptxlate.lower.special import GROUPS_SCRATCH, GROUPS_SCRATCH_BYTES
from ptxlate.lower.warps.barriers import BarrierPlan
from ptxlate.lower.warps.convergence import shape_control_flow
from ptxlate.lower.warps.influence import origins
from ptxlate.lower.warps.packing import choose_layout
from ptxlate.resolve.functions import Resolver
from ptxlate.resolve.signature import aligned, place_parameters
from ptxlate.targets import MAX_BLOCK_THREADS

_LOCK = "ptxlate.lock"
_HINTS = {"maxnreg", "minnctapersm", "maxnctapersm", "maxclusterrank", "explicitcluster", "noreturn"}
_HINTS |= {"abi_preserve", "abi_preserve_control"}
_SHARED_START = 1024  # the address of the first shared variable on NVIDIA's GPUs since sm_80


def _is_shared_start(operand: Operand) -> bool:
    return any(
        isinstance(v, Symbol) and v.space == "shared" for v in origins(operand, ("mov", "cvt", "cvta"))
    )


class Kernel:
    scratch_offset: int
    shared_bytes: int

    def __init__(self, resolver: Resolver, options: Options) -> None:
        self.resolver = resolver
        self.target = options.target
        self.options = options
        self.graph = CallGraph(resolver)
        self.source = self.graph.kernel
        if not self.source.blocks:
            raise self.error("this kernel is declared, but no module that was given defines it")
        shape_control_flow(self.graph)
        self.uses: dict[Form, list[tuple[Function, Instruction]]] = {}
        for function in self.graph.functions:
            for instruction in function.instructions():
                self.uses.setdefault(find_form(instruction.opcode), []).append((function, instruction))
        self.exiting = self.graph.with_callers([function for _, function, _ in self.uses_of("exit")])
        # Without a cvta that makes one, no generic address can lead to shared or local memory.
        windows = any(
            "to" not in form.words and form.words["space"].startswith(("shared", "local"))
            for form, _, _ in self.uses_of("cvta")
        )
        self.generic_pointer = GENERIC if windows else GLOBAL
        self.block, self.max_threads = self._block_limits(options)
        self.barriers = BarrierPlan(self)
        self.layout = choose_layout(self)
        if self.layout.name == "spread":
            self.max_threads = min(self.max_threads, MAX_BLOCK_THREADS // 2)
            if self.block and math.prod(self.block) > self.max_threads:
                raise self.error(
                    f"a block of {math.prod(self.block)} threads is too large for this kernel on "
                    f"{self.target.name}: the limit is {self.max_threads}, as each warp needs a 64-lane wave "
                    f"of its own ({self.layout.reason})"
                )
        formals = [formal for formal in self.source.formals if isinstance(formal, Symbol)]
        self.parameters = place_parameters(formals)
        # Of parameters and shared variables, each in their space.
        self.offsets = {
            formal: placed.offset for formal, placed in zip(formals, self.parameters, strict=True)
        }
        self.barrier_offset, self.scratch_offset, self.shared_bytes = self._place_shared()
        self.variables: dict[Symbol, None] = {}  # the module variables whose address the code takes
        self.floats = FloatPlan(self)
        self.attributes = self.floats.attributes  # for every function
        self.helpers: dict[str, str] = {}
        self.matrix_plan = plan_matrices(self)

    def error(self, cause: str) -> Exception:
        return self.source.declaration.error(cause, self.source.offset)

    def uses_of(self, *keywords: str) -> Iterator[tuple[Form, Function, Instruction]]:
        for form, uses in self.uses.items():
            if form.rule.keyword in keywords:
                for function, instruction in uses:
                    yield form, function, instruction

    def info(self) -> KernelInfo:
        name, layout = self.source.declaration.symbol, self.layout
        return KernelInfo(
            name, self.parameters, self.shared_bytes, self.max_threads, self.block, layout.name, layout.reason
        )

    def discard(self) -> None:
        """Free everything now. Left in cycles, it takes Python's collector a tenth of the lowering's time."""
        for function in self.graph.functions:
            function.discard()
        vars(self).clear()

    def lock(self) -> Value:
        """A word of global memory, zero at first, that all the program's kernels share."""
        symbol = Symbol(_LOCK, "global", U32, None, 4, self.source.declaration, 0, _LOCK)
        if not any(variable.link == _LOCK for variable in self.variables):
            self.variables[symbol] = None
        return Value(GLOBAL, f"@{_LOCK}")

    def call_helper(
        self,
        b: Builder,
        name: str,
        body: Callable[..., Value],
        arguments: Sequence[Value],
        inline: bool = True,
    ) -> Value:
        """Call a function that `body(builder, *parameters)` writes at first use; for long sequences."""
        callee = "@" + quoted(f"ptxlate.{name}")
        if callee not in self.helpers:
            inner = Builder()
            parameters = [Value(argument.type, inner.name("in")) for argument in arguments]
            result = body(inner, *parameters)
            head = f"define internal {result.type} {callee}({', '.join(map(repr, parameters))}) #0 {{"
            self.helpers[callee] = "\n".join([head, *inner.allocas, *inner.lines, f"  ret {result}", "}"])
        type = self.helpers[callee].removeprefix("define internal ").partition(" @")[0]
        return b.call(type, callee, *arguments, suffix="" if inline else " noinline")

    def _dimensions(self, word: str) -> Dim3 | None:
        setting = self.source.settings.get(word)
        if setting is None:
            return None
        if not 1 <= len(setting.values) <= 3 or 0 in setting.values:
            raise self.source.declaration.error(
                f".{word} needs one to three sizes above zero", setting.offset
            )
        x, y, z = (*setting.values, 1, 1)[:3]
        return x, y, z

    def _block_limits(self, options: Options) -> tuple[Dim3 | None, int]:
        for function in self.graph.functions:
            for word, setting in function.settings.items():
                if word not in (*_HINTS, "maxntid", "reqntid", "reqnctapercluster"):
                    raise function.declaration.error(f"unknown directive .{word}", setting.offset)
        if math.prod(self._dimensions("reqnctapercluster") or ()) > 1:
            cause = ".reqnctapercluster is not supported: AMD GPUs have no clusters of blocks"
            raise self.source.declaration.error(cause, self.source.settings["reqnctapercluster"].offset)
        bound = self._dimensions("maxntid") or (MAX_BLOCK_THREADS,)
        most = min(math.prod(bound), options.max_threads or MAX_BLOCK_THREADS, MAX_BLOCK_THREADS)
        block = self._dimensions("reqntid") or options.block
        if block and math.prod(block) > most:
            raise self.error(
                f"a block of {math.prod(block)} threads is too large; this kernel's limit is {most}"
            )
        return block, math.prod(block) if block else most

    def _counts_down_to_shared(self) -> bool:
        """Whether it may loop like `for (p = last; p >= array; p--)`, which cannot end at address 0."""
        return any(
            _is_shared_start(operand)
            for form, _, instruction in self.uses_of("setp")
            if form.words.get("type") in ("u32", "u64")
            for operand in instruction.operands[1:3]
            if isinstance(operand, Register) and len(operand.writers) == 1
        )

    def _place_shared(self) -> tuple[int, int, int]:
        """Static variables, our own state, then the dynamic part, which all `.extern` arrays share."""
        used = {s: None for function in self.graph.functions for s in function.symbols if s.space == "shared"}
        dynamic = [symbol for symbol in used if symbol.external]
        limit, end = self.target.shared_bytes, 0
        if used and self._counts_down_to_shared():
            room = limit - sum(aligned(symbol.size, 16) for symbol in used) - self.barriers.state_bytes
            end = max(0, min(room, _SHARED_START))
        for symbol in sorted((s for s in used if not s.external), key=lambda s: -s.align):
            self.offsets[symbol] = aligned(end, symbol.align)
            end = self.offsets[symbol] + symbol.size
            if end > limit:
                raise symbol.error(
                    f"too much shared memory: with {symbol.name} the kernel needs {end:,} bytes, "
                    f"and {self.target.name} has {limit:,} for a block"
                )
        barrier_offset = aligned(end, 8)
        if self.barriers.state_bytes:
            end = barrier_offset + self.barriers.state_bytes
        scratch_offset = aligned(end, 16)
        if any(GROUPS_SCRATCH in function.specials for function in self.graph.functions):
            end = scratch_offset + GROUPS_SCRATCH_BYTES
        if dynamic:
            end = aligned(end, max(16, *(symbol.align for symbol in dynamic)))
            self.offsets.update(dict.fromkeys(dynamic, end))
        if end > limit:
            raise self.error(
                f"too much shared memory: with padding and the state of its barriers the kernel needs "
                f"{end:,} bytes, and {self.target.name} has {limit:,} for a block"
            )
        return barrier_offset, scratch_offset, end
