"""Where addresses lead.

A generic address is a number, and any arithmetic may be done on it. It can lead to shared or local memory
only if it took bits from an address that `cvta` made there, so those are followed wherever they flow,
through memory too. A value keeps its space only while what is added to it has no such bits, or is too
small to reach another space.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_

from ptxlate.analysis.bits import KnownBits
from ptxlate.analysis.dataflow import Parameters, Users
from ptxlate.ir.calls import Call
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Element, Instruction, Operand, Register, Symbol, leaves
from ptxlate.ir.values import choices, named_variable
from ptxlate.isa.forms import Trait

_NEAR = 44  # bits of an offset that cannot leave its space: AMD's windows lie 2^47 from all else


class Origin(enum.IntFlag):
    """What a value may have been made from. Just one of these means: such an address, plus an offset."""

    PLAIN = enum.auto()  # a number, or an address in global memory from the host
    SHARED = enum.auto()  # a generic address of shared memory
    LOCAL = enum.auto()  # a generic address of local memory
    FRAME = enum.auto()  # an address in the local space
    VARIABLE = enum.auto()  # the address of a `.global` or `.const` variable
    MIXED = enum.auto()  # by other arithmetic


_NOTHING = Origin(0)
_WINDOWS = Origin.SHARED | Origin.LOCAL
# LLVM takes a pointer made from one of these to stay within its object.
_OBJECTS = Origin.LOCAL | Origin.FRAME | Origin.VARIABLE
_OF_VARIABLES = {
    "local": Origin.FRAME,
    "param": Origin.FRAME,
    "global": Origin.VARIABLE,
    "const": Origin.VARIABLE,
}
_SPACES_OF_VARIABLES = {"kernarg": "const", "param": "local"}


def _blended(origin: Origin) -> Origin:
    return origin | Origin.MIXED if origin & ~Origin.PLAIN else origin


class Addresses:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._origins: dict[Register, Origin] = {}  # of all values that may be more than plain
        self._pending: dict[Instruction | Register, None] = {}
        self._memory = Origin.PLAIN  # of whatever is loaded
        self.has_windows = any(self._cast(i, _NOTHING) & _WINDOWS for i in kernel.having(Trait.CASTS_ADDRESS))
        self._solve(self._sources())
        # That took the values of a loop's later rounds to be plain until it got to them. Now it knows which.
        self._origins, self._memory = dict.fromkeys(self._origins, _NOTHING), Origin.PLAIN
        received = kernel.get(Parameters).received
        self._solve([node for r in self._origins if (node := r if r in received else r.definition)])

    def _solve(self, starts: Iterable[Instruction | Register]) -> None:
        self._pending = dict.fromkeys(starts)
        while self._pending:
            nodes, self._pending = self._pending, {}
            for node in nodes:
                self._update(node)

    def of(self, operand: Operand) -> Origin:
        if isinstance(operand, Register):
            return self._origins.get(operand, Origin.PLAIN)
        if isinstance(operand, Symbol):
            return _OF_VARIABLES.get(operand.space, Origin.PLAIN)
        parts = [self.of(part) for part in leaves(operand) if part is not operand]
        if isinstance(operand, Element) or len(parts) == 1:
            return parts[0]
        return _blended(reduce(or_, parts, Origin.PLAIN))

    def is_offset(self, base: Operand, step: Operand, width: int) -> bool:
        """Whether `base + step` stays in the space of `base`, and cannot lead into another object."""
        added = self.of(step)
        if added is Origin.PLAIN:
            return True
        is_near = width == 64 and self._kernel.get(KnownBits, False).of(step, width).magnitude <= _NEAR
        return is_near and not (added & _OBJECTS and self.of(base) & _OBJECTS)

    def may_be_in_window(self, address: Operand) -> bool:
        return bool(self.of(address) & _WINDOWS)

    def spaces(self, access: Instruction) -> set[str]:
        """The spaces that an instruction's addresses can lead to: global, const, shared and local."""
        addresses = [operand for operand in access.operands if isinstance(operand, Address | Element)]
        if not addresses or len(addresses) > 1:
            return {"global", "shared"}
        variable, space = named_variable(addresses[0]), access.form.space
        if variable:
            return {_SPACES_OF_VARIABLES.get(variable.space, variable.space)}
        origin = self.of(addresses[0])
        if space == "param":
            return {"local" if origin & Origin.FRAME or access.origin.kind != "entry" else "const"}
        if space != "generic":
            return {space}
        found = {name for name, bit in (("shared", Origin.SHARED), ("local", Origin.LOCAL)) if origin & bit}
        return found | {"global"} if origin & ~_WINDOWS else found

    def _sources(self) -> Iterator[Instruction]:
        for instruction in self._kernel.having(Trait.MOVES | Trait.CASTS_ADDRESS | Trait.STACK):
            if not instruction.form.has(Trait.MOVES) or named_variable(instruction.operands[-1]):
                yield instruction

    def _update(self, node: Instruction | Register) -> None:
        if isinstance(node, Register):
            sources = self._kernel.get(Parameters).received[node]
            self._set(
                node, reduce(or_, (self._memory if isinstance(s, Symbol) else self.of(s) for s in sources))
            )
            return
        if node.form.has(Trait.CALLS | Trait.RETURNS):
            self._pass(node)
            return
        if node.form.has(Trait.WRITES):
            self._store(*(source for source in node.sources if not isinstance(source, Address | Element)))
        origin = self._result(node)
        for register in node.writes:
            self._set(register, origin)

    def _pass(self, instruction: Instruction) -> None:
        """A register that stands for a `.param` variable goes through memory."""
        if instruction.form.has(Trait.CALLS):
            pairs = zip(instruction.detail[0].formals, Call.of(instruction).arguments, strict=True)
            self._store(*(argument for formal, argument in pairs if isinstance(formal, Symbol)))
        elif any(
            isinstance(leaf, Symbol)
            for call in self._kernel.having(Trait.CALLS)
            for leaf in Call.of(call).results
        ):
            self._store(*instruction.reads)

    def _store(self, *values: Operand) -> None:
        stored = _blended(
            reduce(or_, (self.of(v) for v in values if not isinstance(v, Symbol)), self._memory)
        )
        if stored != self._memory:
            self._memory = stored
            self._pending.update(dict.fromkeys(self._kernel.having(Trait.READS)))
            self._pending.update(dict.fromkeys(self._kernel.get(Parameters).received))

    def _set(self, register: Register, origin: Origin) -> None:
        old = self._origins.get(register, _NOTHING)
        is_tracked = register in self._origins or (origin != Origin.PLAIN and register.type.bits > 1)
        if is_tracked and origin | old != old:
            self._origins[register] = old | origin
            self._pending.update(dict.fromkeys(self._kernel.get(Users).of(register)))
            self._pending.update(dict.fromkeys(self._kernel.get(Parameters).passed.get(register, ())))

    def _cast(self, instruction: Instruction, source: Origin) -> Origin:
        form = instruction.form
        is_local = form.space == "local" or (
            form.space == "param" and (source & Origin.FRAME or instruction.origin.kind != "entry")
        )
        if is_local:
            return Origin.FRAME if "to" in form.words else Origin.LOCAL
        if form.space == "shared":
            return Origin.PLAIN if "to" in form.words else Origin.SHARED
        return source & ~_WINDOWS or Origin.PLAIN

    def _result(self, instruction: Instruction) -> Origin:
        form, sources = instruction.form, instruction.sources
        if form.has(Trait.CASTS_ADDRESS):
            return self._cast(instruction, self.of(sources[0]))
        if form.has(Trait.STACK):
            return Origin.FRAME
        if form.has(Trait.READS):
            return Origin.PLAIN if self.spaces(instruction) == {"const"} else self._memory
        if options := choices(instruction):
            return reduce(or_, map(self.of, options))
        if form.operation in ("add", "sub", "mad"):
            return self._sum(instruction)
        everything = reduce(or_, map(self.of, sources), _NOTHING)
        if form.operation == "cvt" and everything == Origin.SHARED and form.words["dtype"][1:] != "64":
            return Origin.PLAIN  # the low half is the address in the shared space
        return _blended(everything) or Origin.PLAIN

    def _sum(self, instruction: Instruction) -> Origin:
        *factors, x, y = instruction.sources
        width, first, second = instruction.form.type.bits, self.of(x), self.of(y)
        if not first or not second:
            return _NOTHING
        if factors:
            is_plain = self.of(factors[0]) | first == Origin.PLAIN
            return second if is_plain else _blended(self.of(factors[0]) | first | second)
        if instruction.form.operation == "sub" and first == second == Origin.SHARED:
            return Origin.PLAIN
        if first != Origin.PLAIN and self.is_offset(x, y, width):
            return first
        if instruction.form.operation == "add" and second != Origin.PLAIN and self.is_offset(y, x, width):
            return second
        return _blended(first | second)
