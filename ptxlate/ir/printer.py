"""The IR as text that reads like PTX. Registers and blocks that share a name get a number after it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ptxlate.ir import model
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block, Function, Instruction, Operand, Phi, Register
from ptxlate.isa.forms import Trait
from ptxlate.ptx.tree import Integer, Real


def print_kernel(kernel: Kernel) -> str:
    functions = (_Printer(function).text() for function in kernel.functions)
    return f"// {kernel.target.name}, {kernel.layout.name} warps\n" + "\n".join(functions)


class _Printer:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._names: dict[Register | Block, str] = {}
        self._counts = Counter[str]()
        for formal in (*function.formals, *function.blocks):
            for leaf in model.leaves(formal):
                self._define(leaf)
        for instruction in function.instructions():
            for register in instruction.writes:
                self._define(register)

    def _define(self, thing: Operand) -> None:
        if isinstance(thing, Register | Block) and thing not in self._names:
            count = self._counts[thing.name]
            self._counts[thing.name] += 1
            self._names[thing] = f"{thing.name}.{count}" if count else thing.name

    def text(self) -> str:
        function = self._function
        lines = [f".{function.declaration.kind} {function.declaration.name}({self._list(function.formals)})"]
        for block in function.blocks:
            lines.append(f"{self._names[block]}:{' pinned' * block.pinned}")
            lines += [f"    {self._instruction(i)}".rstrip() for i in (*block.phis, *block.instructions)]
            if block.successors:
                lines[-1] += f" -> {self._list(block.successors)}"
        return "\n".join(lines) + "\n"

    def _instruction(self, instruction: Instruction) -> str:
        operands = self._list(instruction.operands)
        if isinstance(instruction, Phi):
            pairs = (f"[{self._list(pair)}]" for pair in instruction.incoming.items())
            operands = ", ".join([self._operand(instruction.operands[0]), *pairs])
        has_detail = instruction.detail is not None and not instruction.form.has(Trait.CALLS)
        return f"{instruction.form.opcode} {operands}" + (f"  // {instruction.detail}" if has_detail else "")

    def _list(self, operands: Iterable[Operand]) -> str:
        return ", ".join(map(self._operand, operands))

    def _operand(self, operand: Operand) -> str:
        match operand:
            case Register() | Block():
                return self._names.get(operand, "undefined")
            case Integer(value):
                return str(value) if abs(value) < 1 << 16 else hex(value)
            case Real(bits, width):
                return f"0f{bits:08X}" if width == 32 else f"0d{bits:016X}"
            case model.Symbol(name) | model.Callee(name):
                return name
            case model.Special(name, axis):
                return name if axis is None else f"{name}.{'xyz'[axis]}"
            case model.Address(base, offset):
                return f"[{self._operand(model.Displaced(base, offset)) if base else offset}]"
            case model.Displaced(base, offset):
                return self._operand(base) + (f"+{offset}" if offset else "")
            case model.Element(array, index):
                return f"{array.name}[{self._operand(index)}]"
            case model.Vector(items) | model.Targets(items):
                return f"{{{self._list(items)}}}"
            case model.Group(items):
                return f"({self._list(items)})"
            case model.Pair(first, second):
                return f"{self._operand(first)}|{self._operand(second)}"
            case model.Not(inner):
                return f"!{self._operand(inner)}"
            case model.Minus(inner):
                return f"-{self._operand(inner)}"
            case model.Selected(register, selector):
                return f"{self._operand(register)}.{selector}"
        return "_" if isinstance(operand, model.Sink) else "prototype"
