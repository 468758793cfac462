"""Rounding directions and `.ftz`, which PTX gives each instruction and AMD keeps in a mode register.

A kernel runs rounding to nearest, unless all that rounds in it has one other direction, and flushes f32
subnormals if its instructions ask for that. Additions and multiplications that need another mode switch
to it and back; a run of them shares one switch. All other instructions get their rounding from
`rounding.py`, and flush by code where the mode does not.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from ptxlate.ir import model
from ptxlate.ir.model import Block, Instruction, Operand, Register
from ptxlate.isa.forms import Form, find_form
from ptxlate.isa.types import TYPES
from ptxlate.lower.builder import Builder, Value, i32, lanes_of
from ptxlate.lower.floating import floats
from ptxlate.lower.floating.floats import BF16, DIRECTED
from ptxlate.ptx.tree import Real

if TYPE_CHECKING:
    from ptxlate.lower.kernel import Kernel
    from ptxlate.lower.op import Op

_SWITCHING = ("add", "sub", "mul", "fma", "mad")
_SEE_SUBNORMALS = ("div", "rcp", "sqrt", "rsqrt", "ex2", "lg2", "min", "max", "set", "setp", "slct")
_F32_RANGE = ("f32", "f32x2", *BF16)
# LLVM makes no float arithmetic out of these, so the mode may stay switched across them.
_BLIND = ("ld", "st", "cvta", "shl", "add", "sub", "mul", "mad")
_COPIES = ("mov", "selp", "slct")
_NEVER_ROUND = (*_COPIES, "ld", "ldu", "st", "setp", "testp", "abs", "neg", "copysign", "min", "max")
_SEARCH_DEPTH = 40
_SWAMPING = 0x0D800000  # 2^-100

# Operands of s_setreg: the mode register's two 4-bit fields, in each of which f32 has the low half.
_ROUNDING_FIELD, _SUBNORMAL_FIELD = 0x1801, 0x1901
_ROUNDING_CODES = {"rn": 0, "rp": 1, "rm": 2, "rz": 3}
_ORDERED = " nomerge memory(inaccessiblemem: readwrite)"


class Mode(NamedTuple):
    rounding: int  # the register's field
    flush: bool  # of f32


class _Subnormals(enum.Enum):
    """What an instruction needs of the mode for f32 subnormals."""

    EITHER = enum.auto()
    FLUSHED = enum.auto()
    KEPT = enum.auto()
    KEPT_BY_KERNEL = enum.auto()  # it cannot switch the mode for itself


def _conversion_sees_subnormals(form: Form) -> bool:
    target, source = form.words["dtype"], form.words["type"]
    if source == "f64":
        return target in _F32_RANGE
    rounding = form.words.get("rnd", "rn")
    outward = rounding in ("rmi", "rpi") or (rounding in ("rm", "rp") and target == "f16")
    return source in _F32_RANGE and (outward or target == "f64" or ("sat" in form.words and target == "f32"))


@cache
def _subnormals(form: Form) -> _Subnormals:
    keyword, words = form.rule.keyword, form.words
    type = words.get("type")
    if "ftz" in words and (type in _F32_RANGE or words.get("dtype") == "f32"):
        return _Subnormals.FLUSHED
    if keyword == "cvt":
        sees = _conversion_sees_subnormals(form)
    elif keyword in ("atom", "red"):  # on global memory, f32 atomics flush
        sees = type in BF16 or (type == "f32" and "add" in words.values() and words.get("space") != "global")
    elif type in _F32_RANGE and keyword in _SWITCHING:
        return _Subnormals.KEPT
    else:
        sees = type in _F32_RANGE and keyword in _SEE_SUBNORMALS
    return _Subnormals.KEPT_BY_KERNEL if sees else _Subnormals.EITHER


def _rounds(form: Form) -> bool:
    """Whether an instruction's code can depend on the direction. AMD divides integers through floats."""
    keyword, types = form.rule.keyword, [TYPES[word] for word in form.words.values() if word in TYPES]
    has_floats = any(type.kind in ("float", "format") for type in types)
    return keyword in ("div", "rem") or (has_floats and keyword not in _NEVER_ROUND)


def _may_be_constant(operand: Operand, known: dict[Register, bool], depth: int = 0) -> bool:
    """Whether LLVM might come to know an operand's value, on some path."""
    if not isinstance(operand, Register):
        return True
    if operand not in known:
        if depth > _SEARCH_DEPTH:
            return True
        known[operand] = False
        known[operand] = any(_may_fold(writer, known, depth + 1) for writer in operand.writers)
    return known[operand]


def _may_fold(writer: Instruction | None, known: dict[Register, bool], depth: int) -> bool:
    if writer is None:
        return True
    if writer.keyword == "ld":
        return _is_forwarded(writer)
    given = writer.operands[1:3] if writer.keyword in _COPIES else writer.operands[1:]
    sources = (_may_be_constant(leaf, known, depth) for part in given for leaf in model.leaves(part))
    return any(sources) if writer.keyword in _COPIES else all(sources)


def _is_forwarded(load: Instruction) -> bool:
    """Whether a load is from a space that LLVM may turn into registers."""
    if any(isinstance(source, model.Symbol) and source.space == "kernarg" for source in load.reads()):
        return False
    return not find_form(load.opcode).words.get("space", "").startswith(("global", "shared", "const"))


def _swamps_subnormals(instruction: Instruction) -> bool:
    """Whether it is an f32 sum with a constant beside which no subnormal counts, and none can result."""
    if instruction.keyword not in ("add", "sub") or not instruction.opcode.endswith(".f32"):
        return False
    terms = instruction.operands[1:]
    return any(isinstance(t, Real) and t.width == 32 and t.bits & 0x7FFFFFFF >= _SWAMPING for t in terms)


def may_be_subnormal(operand: Operand) -> bool:
    return not (isinstance(operand, Register) and all(w and _swamps_subnormals(w) for w in operand.writers))


def is_opaque(operand: Operand) -> bool:
    """Whether LLVM cannot see arithmetic behind an operand, which it could merge with the next."""
    return not isinstance(operand, Register) or all(
        writer is not None
        and (writer.keyword in ("mma", "wmma") or (writer.keyword == "ld" and not _is_forwarded(writer)))
        for writer in operand.writers
    )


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


class FloatPlan:
    """A kernel's own mode, and how each of its instructions gets the one it asks for."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        needs = Counter[_Subnormals]()
        for form, uses in kernel.uses.items():
            needs[_subnormals(form)] += len(uses)
        self.flushes = (
            needs[_Subnormals.FLUSHED] > needs[_Subnormals.KEPT] and not needs[_Subnormals.KEPT_BY_KERNEL]
        )
        self._default = self._current = Mode(0, self.flushes)
        self._modes = {form: self._mode_of(form) for form in kernel.uses}
        if only := self._only_mode():
            self._default = self._current = only
            self._modes = {form: mode and only for form, mode in self._modes.items()}
        self._runs: dict[Block, set[Instruction]] = {}
        self._constants: dict[Register, bool] = {}
        self.halves: dict[Value, Value] = {}  # the f16 that each of these floats was widened from

    @property
    def attributes(self) -> list[str]:
        return ['"denormal-fp-math-f32"="preserve-sign,preserve-sign"'] if self.flushes else []

    @cached_property
    def may_switch(self) -> bool:
        return any(
            mode or (form.rule.keyword == "fma" and form.words["type"] in BF16)
            for form, mode in self._modes.items()
        )

    @property
    def converts_bf16(self) -> bool:
        """Whether the hardware rounds f32 to bf16 as PTX does."""
        return "bf16_convert" in self._kernel.target.features and not self.flushes

    def _mode_of(self, form: Form) -> Mode | None:
        """The mode that an addition or a multiplication switches to, if it does."""
        if form.rule.keyword not in (*_SWITCHING, "mma", "wmma"):
            return None
        rounding = form.words.get("rnd", "rn")
        if form.words.get("type", form.words.get("atype")) == "f64":
            return Mode(_ROUNDING_CODES[rounding] << 2, self.flushes) if rounding in DIRECTED else None
        mode = Mode(_ROUNDING_CODES[rounding], "ftz" in form.words)
        return mode if form.words.get("type") in _F32_RANGE and mode != self._default else None

    def _only_mode(self) -> Mode | None:
        """The directed mode that serves the whole kernel, if there is one."""
        rounding = [form for form in self._modes if _rounds(form)]
        directions = {form.words.get("rnd") for form in rounding}
        for form in rounding:
            mode = self._modes[form]
            if (
                not mode
                or mode.flush != self.flushes
                or form.words.get("type") not in ("f32", "f32x2", "f64")
            ):
                return None
        # Spread threads find their place by division.
        if len(directions) != 1 or self._kernel.layout.name == "spread":
            return None
        return Mode(_ROUNDING_CODES[directions.pop() or "rn"] * 0b0101, self.flushes)

    def start(self, b: Builder) -> None:
        """Set the kernel's own mode, where it is not the one that a wave starts in."""
        _switch(b, Mode(0, self.flushes), self._default)

    def _continuing(self, block: Block) -> set[Instruction]:
        """The instructions after which the mode stays switched, as the next to care switches it too."""
        if block not in self._runs:
            found = self._runs[block] = set[Instruction]()
            last = None
            for instruction in block.instructions:
                form = find_form(instruction.opcode)
                type = form.words.get("type", "")
                if self._modes[form] and type not in BF16:
                    found.update([last] if last else [])
                    last = instruction
                elif form.rule.keyword not in _BLIND or (form.rule.keyword in _SWITCHING and "f" in type):
                    last = None
        return self._runs[block]

    @cached_property
    def _escaping(self) -> set[Register]:
        """The registers that something reads which can tell a subnormal from zero."""
        read: list[Operand] = []
        for form, uses in self._kernel.uses.items():
            if _subnormals(form) is not _Subnormals.FLUSHED or form.rule.keyword == "slct":
                for _, instruction in uses:
                    if form.words.get("rnd", "rn") != "rn" or not _swamps_subnormals(instruction):
                        read += instruction.reads()
        for function in self._kernel.graph.functions:
            read += (leaf for result in function.results for leaf in model.leaves(result))
        return {operand for operand in read if isinstance(operand, Register)}

    @cached_property
    def _not_only_summed(self) -> set[Operand]:
        return {
            operand
            for form, uses in self._kernel.uses.items()
            if form.rule.keyword not in ("add", "sub") or "atype" in form.words
            for _, instruction in uses
            for operand in instruction.reads()
            if isinstance(operand, Register)
        }

    def is_only_summed(self, op: Op) -> bool:
        """Whether nothing reads an instruction's result but sums in its own type."""
        return self._not_only_summed.isdisjoint(op.instruction.writes)

    def shows_subnormal(self, op: Op) -> bool:
        """Whether it can matter that an instruction's result is subnormal, and not zero."""
        return not self._escaping.isdisjoint(op.instruction.writes)

    def widen(self, b: Builder, x: Value, type: str) -> Value:
        result = b.cast("fpext", x, type)
        if x.type == "half":
            self.halves[result] = x
        return result

    def may_be_constant(self, operand: Operand) -> bool:
        return _may_be_constant(operand, self._constants)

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
        sources = op.operands[-1:] if op.form.rule.keyword == "slct" else op.operands[1 : 1 + len(values)]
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
            self._switched(b, Mode(_ROUNDING_CODES[rounding], False), operation, values)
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
