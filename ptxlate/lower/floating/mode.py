"""Each instruction in the floating-point mode that the plan has for it. A run shares one switch."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ptxlate.analysis.dataflow import Users
from ptxlate.analysis.floats import Folding, swamps_subnormals
from ptxlate.ir.model import Block, Instruction, Operand
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import BF16
from ptxlate.lower.builder import Builder, Value, i32, lanes_of
from ptxlate.lower.context import FunctionContext
from ptxlate.lower.floating import floats
from ptxlate.lower.op import Op
from ptxlate.plan.floats import ROUNDING_CODES, Mode, Subnormals, subnormals

# Operands of s_setreg: the mode register's two 4-bit fields, in each of which f32 has the low half.
_ROUNDING_FIELD, _SUBNORMAL_FIELD = 0x1801, 0x1901
_ORDERED = " nomerge memory(inaccessiblemem: readwrite)"


def _pin(b: Builder, value: Value) -> Value:
    """Hides a value from LLVM at a point that stays in order with the switches of mode."""
    return b.call(value.type, 'asm sideeffect "", "=v,0"', value, suffix=_ORDERED)


def _switch(b: Builder, old: Mode, new: Mode) -> None:
    def write(field: int, value: int) -> None:
        b.call("void", "@llvm.amdgcn.s.setreg", i32(field), i32(value), suffix=_ORDERED)

    def barrier() -> None:
        b.call("void", "@llvm.amdgcn.sched.barrier", i32(0), suffix=_ORDERED)

    if new.rounding != old.rounding:
        write(_ROUNDING_FIELD, new.rounding)
    if new.flush != old.flush:  # LLVM holds some instructions that flush, such as v_minimum, free of the mode
        barrier()
        write(_SUBNORMAL_FIELD, 0b1100 if new.flush else 0b1111)
        barrier()


def _is_blind(instruction: Instruction) -> bool:
    """Whether LLVM makes no float arithmetic out of it, so that the mode may stay switched across it."""
    form = instruction.form
    is_access = form.has(Trait.READS | Trait.WRITES) and not form.has(Trait.ATOMIC | Trait.CALLS)
    return is_access or form.has(Trait.CASTS_ADDRESS) or form.operation in ("add", "sub", "mul", "mad", "shl")


class Floats:
    def __init__(self, function: FunctionContext) -> None:
        self._kernel = function.kernel.source
        plan = function.kernel.floats
        self.flushes, self.converts_bf16 = plan.flushes, plan.converts_bf16
        self._default = self._current = plan.default
        self._modes = plan.modes
        self._runs: dict[Block, set[Instruction]] = {}
        self.halves: dict[Value, Value] = {}  # the f16 that each of these floats was widened from

    @classmethod
    def of(cls, op: Op) -> Floats:
        return op.function.part(cls)

    def start(self, b: Builder) -> None:
        """Set the kernel's own mode, where it is not the one that a wave starts in."""
        _switch(b, Mode(0, self.flushes), self._default)

    def _continuing(self, block: Block) -> set[Instruction]:
        """The instructions after which the mode stays switched, as the next to care switches it too."""
        if block not in self._runs:
            found = self._runs[block] = set[Instruction]()
            last = None
            for instruction in block.instructions:
                if self._modes[instruction.form] and instruction.form.words.get("type") not in BF16:
                    found.update([last] if last else [])
                    last = instruction
                elif not _is_blind(instruction):
                    last = None
        return self._runs[block]

    def _users(self, op: Op) -> list[Instruction]:
        users = self._kernel.get(Users)
        return [user for register in op.instruction.writes for user in users.of(register)]

    def is_only_summed(self, op: Op) -> bool:
        """Whether nothing reads an instruction's result but sums in its own type."""
        return all(user.form.has(Trait.SUM) and "atype" not in user.form.words for user in self._users(op))

    def shows_subnormal(self, op: Op) -> bool:
        """Whether something reads an instruction's result that can tell a subnormal from zero."""
        return any(
            (subnormals(user.form) is not Subnormals.FLUSHED or user.form.has(Trait.SELECTS))
            and (user.form.words.get("rnd", "rn") != "rn" or not swamps_subnormals(user))
            for user in self._users(op)
        )

    def widen(self, b: Builder, x: Value, type: str) -> Value:
        result = b.cast("fpext", x, type)
        if x.type == "half":
            self.halves[result] = x
        return result

    def may_be_constant(self, operand: Operand) -> bool:
        return self._kernel.get(Folding).may_be_constant(operand)

    def _mode_flushes(self, value: Value) -> bool:
        return self.flushes and lanes_of(value.type)[1] == "float"

    def inputs(self, op: Op, *values: Value) -> Sequence[Value]:
        """The float sources of an instruction that runs in the kernel's mode, flushed if it has `.ftz`."""
        if "ftz" not in op:
            return values
        b = op.b
        if not self._mode_flushes(values[0]):
            return [floats.flush(b, value) for value in values]
        result = [value if value.const is None else floats.flush(b, value) for value in values]
        # LLVM does not always flush when it folds constants, so leave that arithmetic to the hardware.
        sources = op.operands[-1:] if op.form.has(Trait.SELECTS) else op.operands[1 : 1 + len(values)]
        if all(map(self.may_be_constant, sources)) and not all(map(floats.is_ordinary, values)):
            result[0] = floats.fence(b, result[0])
        return result

    def output(self, op: Op, value: Value) -> Value:
        """The result of an instruction that ran in the kernel's mode, flushed if it has `.ftz`."""
        if "ftz" not in op:
            return value
        if not self._mode_flushes(value):
            return floats.flush(op.b, value)
        if not self.shows_subnormal(op):
            return value
        # Free after arithmetic, and a flush where LLVM has made x of x * 1.
        return op.b.intrinsic("canonicalize", value.type, value)

    def compute(self, op: Op, operation: Callable[..., Value], *values: Value) -> Value:
        """An addition, a multiplication or both, which is one machine instruction, in the mode `op` names."""
        mode = self._modes[op.form]
        if mode is None:
            return self.output(op, operation(*self.inputs(op, *values)))
        result = self._switched(op.b, mode, operation, values)
        if op.instruction not in self._continuing(op.function.block):
            self._enter(op.b, self._default)
        return result

    def compute_to_odd(self, b: Builder, operation: Callable[..., Value], *values: Value) -> Value:
        """The same on f32 with its subnormals, rounded to odd."""
        down, up = (
            self._switched(b, Mode(ROUNDING_CODES[rounding], False), operation, values)
            for rounding in ("rm", "rp")
        )
        self._enter(b, self._default)
        return b.select(b.icmp("ne", b.and_(floats.bits(b, down), 1), 0), down, up)

    def _enter(self, b: Builder, mode: Mode) -> None:
        _switch(b, self._current, mode)
        self._current = mode

    def _switched(
        self, b: Builder, mode: Mode, operation: Callable[..., Value], values: Sequence[Value]
    ) -> Value:
        """LLVM knows nothing of modes: pins keep the operation between the switches, and from being folded.

        Other arithmetic stays outside since LLVM selects a block's instructions in source order, and
        `codegen/pipeline.py` leaves out the one pass that would shuffle them.
        """
        self._enter(b, mode)
        first, *rest = values
        pinned = [value if _cannot_simplify(value) else _pin(b, value) for value in rest]
        return _pin(b, operation(_pin(b, first), *pinned))


def _cannot_simplify(value: Value) -> bool:
    """Whether a value is a normal constant other than 1, with which LLVM cannot drop an operation."""
    if value.const is None or value.type[0] == "<":
        return False
    format = floats.format_of(value)
    return value.const & format.infinity != 0 and value.const & ~format.sign != format.one
