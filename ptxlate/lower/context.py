"""The state of the lowering, for a kernel and for each of its functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.callgraph import CallGraph
from ptxlate.interface import OVERFLOW_SHARED_BYTES, Options
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Formal, Function, Register, Symbol, bits_in, registers_in
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import U32
from ptxlate.lower import abi
from ptxlate.lower.builder import (
    CONSTANT,
    GENERIC,
    GLOBAL,
    Builder,
    Value,
    const,
    quoted,
    undefined,
    vector_of,
)
from ptxlate.lower.overflow import Claim, Router, free_slot
from ptxlate.lower.traps import Traps
from ptxlate.lower.warps.barriers import Barriers
from ptxlate.lower.warps.warp import Warp
from ptxlate.plan.barriers import BarrierPlan
from ptxlate.plan.floats import plan_floats
from ptxlate.plan.memory import plan_memory
from ptxlate.resolve.signature import aligned

_Part = TypeVar("_Part")


class KernelContext:
    def __init__(self, source: Kernel, options: Options) -> None:
        self.source = source
        self.options = options
        self.target = source.target
        self.memory = plan_memory(source, options)
        self.floats = source.get(plan_floats)
        self.addresses = source.get(Addresses)
        self.generic_pointer = GENERIC if self.addresses.has_windows else GLOBAL
        self.traps = Traps(source, options.soft_traps, self.word)
        self.exiting = source.get(CallGraph).reaching(source.having(Trait.EXITS))
        self.variables: dict[Symbol, None] = {}  # the module variables whose address the code takes
        self.constants: dict[str, str] = {}  # the name of each
        self.helpers: dict[str, str] = {}

    def signature(self, function: Function) -> abi.Signature:
        return abi.Signature.of(function, function in self.exiting)

    def word(self, name: str) -> Value:
        """A word of global memory, zero at first, that all the program's kernels share."""
        if not any(variable.link == name for variable in self.variables):
            symbol = Symbol(name, "global", U32, None, 4, self.source.entry.declaration, 0, name)
            self.variables[symbol] = None
        return Value(GLOBAL, f"@{name}")

    def constant(self, value: Value) -> Value:
        """The address of a constant in global memory."""
        name = self.constants.setdefault(repr(value), f"@ptxlate.constant.{len(self.constants)}")
        return Value(GLOBAL, name)

    def hidden(self, b: Builder, name: str) -> Value | None:
        """A hidden argument, if the kernel takes it. A function can find it only from AMD's own."""
        hidden = self.memory.hidden
        found = next((argument for argument in hidden if argument.name == name), None)
        if found is None:
            return None
        back = found.offset - aligned(hidden[-1].offset + hidden[-1].size, 8)
        pointer = b.offset(b.intrinsic("amdgcn.implicitarg.ptr", CONSTANT), back)
        return b.load(f"i{8 * found.size}", pointer, found.size, ", !invariant.load !{}")

    def claim(self, b: Builder) -> Claim | None:
        """What the work-group takes of the overflow pool."""
        pool, slots = self.hidden(b, "overflow_pool"), self.hidden(b, "overflow_slots")
        if not pool or not slots:
            return None
        dynamic = self.hidden(b, "dynamic_shared") if self.source.cluster.blocks > 1 else None
        if not dynamic:
            return Claim(pool, slots, const("i32", 1))
        rounded = b.add(dynamic, self.memory.shared_bytes + OVERFLOW_SHARED_BYTES - 1)
        return Claim(pool, slots, b.binary("udiv", rounded, OVERFLOW_SHARED_BYTES))

    def router(self, b: Builder) -> Router | None:
        """Where shared memory overflows: for the function whose code `b` has just begun."""
        casts = self.source.having(Trait.CASTS_ADDRESS)
        plan = self.memory.overflow
        return Router(b, plan, any(cast.form.space == "shared" for cast in casts)) if plan else None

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
            router = self.router(inner)
            result = body(inner, *parameters)
            text = "\n".join([*inner.allocas, *inner.lines, f"  ret {result}"])
            head = f"define internal {result.type} {callee}({', '.join(map(repr, parameters))}) #0 {{"
            self.helpers[callee] = "\n".join([head, router.route(text) if router else text, "}"])
        type = self.helpers[callee].removeprefix("define internal ").partition(" @")[0]
        return b.call(type, callee, *arguments, suffix="" if inline else " noinline")


@dataclass(frozen=True, eq=False)
class Mark:
    """A place in the IR where code can still be added once lowering has gone past it."""

    lines: list[str]
    index: int


class FunctionContext:
    entry: Mark  # after the prologue

    def __init__(self, kernel: KernelContext, source: Function) -> None:
        self.kernel = kernel
        self.source = source
        self.builder = b = Builder()
        self.warp = Warp(b, kernel.source)
        plan, offset = kernel.source.get(BarrierPlan), kernel.memory.barrier_offset
        self.barriers = Barriers(b, plan, offset, self.warp, kernel.traps)
        self.block = source.blocks[0]
        self.labels = {block: b.name(block.name) for block in source.blocks}
        self.values: dict[Register, Value] = {}  # each in whatever LLVM type its rule gave it
        self.arguments: dict[Formal, Value] = {}  # a kernel's scalars; where large `.reg` results go
        self.frame: dict[Symbol, Value] = {}  # the addresses of `.local` and `.param` variables
        self._parts: dict[object, Any] = {}

    def part(self, kind: Callable[[FunctionContext], _Part]) -> _Part:
        """State that a family of rules keeps for itself, made at first use."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        found: _Part = self._parts[kind]
        return found

    def mark(self) -> Mark:
        return Mark(self.builder.lines, len(self.builder.lines) - 1)

    def read(self, register: Register) -> Value:
        return self.values.get(register) or undefined(register.type.ir)

    def assign(self, formal: Formal, value: Value) -> None:
        """Set a `.param` variable or a register from an integer of its size."""
        b = self.builder
        if isinstance(formal, Symbol):
            b.store(value, self.frame[formal], formal.align)
            return
        registers = registers_in(formal)
        if len(registers) > 1:
            value = b.bitcast(value, vector_of(len(registers), registers[0].type.ir))
        self.values.update(zip(registers, b.unpack(value) if len(registers) > 1 else [value], strict=True))

    def fetch(self, formal: Formal) -> Value:
        """The inverse of `assign`."""
        b, type = self.builder, f"i{bits_in(formal)}"
        if isinstance(formal, Symbol):
            return b.load(type, self.frame[formal], formal.align)
        return b.bitcast(
            b.pack([b.bitcast(self.read(r), f"i{r.type.bits}") for r in registers_in(formal)]), type
        )

    def leave(self, results: Sequence[Formal] | None) -> None:
        """Return. Without results the thread is to end, and so returns from each caller in turn.

        s_endpgm would end all the wave's lanes.
        """
        b = self.builder
        if self.source.is_kernel:
            self.barriers.leave()
            if claim := self.kernel.claim(b):
                free_slot(b, self.warp, claim)
            b.do("ret void")
            return
        signature = self.kernel.signature(self.source)
        given = dict(zip(self.source.results, results or (), strict=False))
        for formal, result in given.items():
            if formal in self.arguments:
                b.store(self.fetch(result), self.arguments[formal])
        values = [self.fetch(given[f]) if given else undefined(abi.passed_as(f)) for f in signature.returned]
        values += [const("i1", results is None)] * (self.source in self.kernel.exiting)
        total = Value(signature.return_type, "poison")
        for index, value in enumerate(values):
            total = b.emit(total.type, f"insertvalue {total}, {value}, {index}")
        b.do(f"ret {total}" if values else "ret void")
