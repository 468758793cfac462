"""One instruction as its rule sees it: modifiers, and operands read and written with their types checked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ptxlate.errors import SourceError
from ptxlate.ir import model
from ptxlate.ir.model import Instruction, Operand, Register
from ptxlate.isa.forms import OperandSpec
from ptxlate.isa.types import PRED, TYPES, Type
from ptxlate.lower.builder import Value, const
from ptxlate.lower.context import FunctionContext
from ptxlate.lower.special import REFUSED, read_special
from ptxlate.ptx.constants import bits_of
from ptxlate.ptx.tree import Integer, Real


class Op:
    __slots__ = ("b", "form", "function", "instruction", "kernel", "operands")

    def __init__(self, function: FunctionContext, instruction: Instruction) -> None:
        self.function = function
        self.kernel = function.kernel
        self.b = function.builder
        self.instruction = instruction
        self.operands = instruction.operands
        self.form = instruction.form

    def __getitem__(self, slot: str) -> str:
        """The word in a slot, or "" if it is empty."""
        return self.form.words.get(slot, "")

    def __contains__(self, slot: str) -> bool:
        return slot in self.form.words

    @property
    def type(self) -> Type:
        return TYPES[self.form.words["type"]]

    @property
    def opcode(self) -> str:
        """As the PTX spells it, for messages."""
        return self.instruction.statement.opcode

    def has_feature(self, feature: str) -> bool:
        return feature in self.kernel.target.features

    def error(self, cause: str, operand: Operand | None = None, written: bool = False) -> SourceError:
        """An error at the opcode, or at the last operand that holds `operand` (the first, if `written`)."""
        places = [
            index
            for index, outer in enumerate(self.operands)
            if outer is operand or any(leaf is operand for leaf in model.leaves(outer))
        ]
        return self.instruction.error(cause, places[0 if written else -1] if places else None)

    def lower(self) -> None:
        """Read the sources, apply the rule, and write the results."""
        form, operands, instruction = self.form, self.operands, self.instruction
        self.b.hint = instruction.writes[0].name if instruction.writes else form.rule.keyword
        given = operands[1:] if form.results else operands
        sources = [self._source(operand, spec) for operand, spec in zip(given, form.sources, strict=False)]
        if len(sources) < len(form.sources):
            sources += [None] * (len(form.sources) - len(sources))
        result = form.rule.lower(self.b, self, *sources)
        if len(form.results) == 1:
            self._result(operands[0], form.results[0], result)
        elif form.results:
            first = operands[0]
            targets = (first.first, first.second) if isinstance(first, model.Pair) else (first,)
            for target, spec, value in zip(targets, form.results, result, strict=False):
                self._result(target, spec, value)

    @property
    def wants_second(self) -> bool:
        """Whether the `p` of `d|p` is there. If not, the rule may give None for it."""
        return isinstance(self.operands[0], model.Pair)

    def _source(self, operand: Operand, spec: OperandSpec) -> Any:
        if spec.type is None:
            return operand
        if spec.count is None:
            return self.read(operand, spec.type, spec.wider, spec.keep)
        return self.read_vector(operand, spec.type, spec.count, spec.wider, spec.keep)

    def _result(self, operand: Operand, spec: OperandSpec, value: Any) -> None:
        if spec.type is None:
            return
        if spec.count is None:
            self.write(operand, spec.type, value, spec.wider)
        else:
            self.write_vector(operand, spec.type, value, spec.wider)

    def _check(self, register: Register, type: Type, wider: bool, written: bool = False) -> None:
        if not register.type.holds(type, wider):
            cause = f"{self.opcode} needs a .{type.name} operand here"
            raise self.error(
                f"wrong type: {register.name} is .{register.type.name}, but {cause}", register, written
            )

    def read(self, operand: Operand, type: Type, wider: bool = False, keep: bool = False) -> Value:
        """A source operand as `type.ir`; with `keep`, as any LLVM type that stands for those bits."""
        b = self.b
        if isinstance(operand, Register):
            if operand.type is not type:
                self._check(operand, type, wider)
            value = self.function.read(operand)
            if operand.type.bits != type.bits:
                value = b.resize(b.bitcast(value, f"i{operand.type.bits}"), type.bits)
            return value if keep or value.type == type.ir else b.bitcast(value, type.ir)
        match operand:
            case Integer() | Real():
                try:
                    bits = bits_of(operand, type)
                except ValueError as error:
                    raise self.error(f"wrong type: {error}", operand) from None
                as_float = keep and type.kind == "bits" and isinstance(operand, Real)
                return const(TYPES[f"f{type.bits}"].ir if as_float else type.ir, bits)
            case model.Not(inner) if type is PRED:
                return b.not_(self.read(inner, PRED))
            case model.Special() if type.kind != "float":
                if operand.name in REFUSED:
                    raise self.error(f"{operand.name} is not supported: {REFUSED[operand.name]}", operand)
                value = read_special(self.function, operand)
                if (value.type == "i1") == (type is PRED):
                    return b.bitcast(b.resize(value, type.bits), type.ir)
            case model.Displaced(Register() as base, offset) if type.ir[0] == "i":
                return b.add(self.read(base, type, wider), offset)
            case model.Vector((only,)):
                return self.read(only, type, wider, keep)
        raise self.error(f"{self.opcode} needs a .{type.name} register or constant here", operand)

    def items(self, operand: Operand, count: int) -> tuple[Operand, ...]:
        """The elements of a vector operand. One element needs no braces."""
        items = operand.items if isinstance(operand, model.Vector) else (operand,)
        if len(items) != count:
            wanted = "one register" if count == 1 else f"a vector of {count}"
            raise self.error(f"{self.opcode} needs {wanted} here, not {len(items)}", operand)
        return items

    def read_vector(
        self, operand: Operand, type: Type, count: int, wider: bool = False, keep: bool = False
    ) -> list[Value]:
        return [self.read(item, type, wider, keep) for item in self.items(operand, count)]

    def constant(self, value: Value, operand: Operand, what: str) -> int:
        if value.const is None:
            raise self.error(f"{what} must be a constant", operand)
        return value.const

    def write(self, operand: Operand, type: Type, value: Value, wider: bool = False) -> None:
        """Set a destination. `value` has `type`'s width, in any LLVM type."""
        if not isinstance(operand, Register):
            if isinstance(operand, model.Vector) and len(operand.items) == 1:
                self.write(operand.items[0], type, value, wider)
            elif not isinstance(operand, model.Sink):
                raise self.error(f"{self.opcode} needs a register to write here", operand)
            return
        b = self.b
        if operand.type is not type:
            self._check(operand, type, wider, written=True)
            if operand.type.bits != type.bits:
                value = b.resize(b.bitcast(value, f"i{type.bits}"), operand.type.bits, type.signed)
        self.function.values[operand] = value

    def write_vector(
        self, operand: Operand, type: Type, values: Sequence[Value], wider: bool = False
    ) -> None:
        for item, value in zip(self.items(operand, len(values)), values, strict=True):
            self.write(item, type, value, wider)

    def choose(self, condition: Value, yes: Value, no: Value, type: Type) -> Value:
        """A select between two values of `type`'s width whose LLVM types may differ."""
        if yes.type != no.type:
            common = yes.type if no.const is not None and not yes.is_pointer else no.type
            if yes.is_pointer or no.is_pointer:
                common = type.ir
            yes, no = self.b.bitcast(yes, common), self.b.bitcast(no, common)
        return self.b.select(condition, yes, no)
