"""Calls in the one form that analyses follow: direct, with their scalars in registers."""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.ir import ssa
from ptxlate.ir.calls import Call, function_address
from ptxlate.ir.edit import Cursor, make
from ptxlate.ir.flow import split
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import (
    Address,
    Block,
    Callee,
    Function,
    Group,
    Instruction,
    Operand,
    Register,
    Symbol,
    bits_in,
    leaves,
    mapped,
)
from ptxlate.ir.values import named_variable
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import TYPES
from ptxlate.passes import pass_
from ptxlate.ptx.tree import Integer, Real


@pass_("expand-indirect-calls")
def expand_indirect_calls(kernel: Kernel) -> bool:
    """Turn each indirect call into tests of its address, with a direct call for each function it can mean."""
    calls = [call for call in kernel.having(Trait.CALLS) if isinstance(Call.of(call).target, Register)]
    for function in dict.fromkeys(call.block.function for call in calls):
        with ssa.variables(function):
            for call in calls:
                if call.block.function is function:
                    _expand(call)
    return bool(calls)


def _expand(instruction: Instruction) -> None:
    call, test = Call.of(instruction), instruction.block
    assert call.target
    after = split(test, test.instructions.index(instruction) + 1, "called")
    test.instructions.pop()
    for callee in instruction.detail:
        symbol = callee.declaration.symbol
        direct, other = Block("call"), Block("other_callee")
        cursor = Cursor(test, instruction)
        cursor.branch(
            cursor.value("meant", "setp.eq.u64", call.target, function_address(symbol)), direct, other
        )
        cursor = Cursor(direct, instruction)
        cursor.do("call", Group(call.results), Callee(symbol), Group(call.arguments), detail=(callee,))
        cursor.jump(after)
        test = other
    Cursor(test, instruction).do("trap")


@pass_("promote-parameters")
def promote_parameters(kernel: Kernel) -> bool:
    """Make a register of each `.param` variable that is only ever loaded, stored whole, or passed."""
    chosen = {function: _promotable(function) for function in kernel.functions if kernel.has(Trait.CALLS)}
    for call in kernel.having(Trait.CALLS) if any(chosen.values()) else ():
        _settle_constants(call)
    for function, registers in chosen.items():
        if registers:
            with ssa.variables(function):
                _promote(function, registers)
    return any(chosen.values())


def _promotable(function: Function) -> dict[Symbol, Register]:
    candidates = (
        s for s in (*function.symbols, *function.formals, *function.results) if isinstance(s, Symbol)
    )
    symbols = {
        symbol: None for symbol in candidates if symbol.space == "param" and symbol.size in (1, 2, 4, 8)
    }
    for instruction in function.instructions() if symbols else ():
        for symbol in _needing_memory(instruction):
            symbols.pop(symbol, None)
    return {symbol: Register(symbol.name, TYPES[f"b{8 * symbol.size}"]) for symbol in symbols}


def _needing_memory(instruction: Instruction) -> Iterator[Symbol]:
    form = instruction.form
    if form.has(Trait.CALLS):  # the lowering reports sizes that differ
        call, callee = Call.of(instruction), instruction.detail[0]
        for given, formal in zip(call.results + call.arguments, callee.results + callee.formals, strict=True):
            if isinstance(given, Symbol) and bits_in(given) != bits_in(formal):
                yield given
    elif not form.has(Trait.RETURNS):
        for operand in instruction.operands:
            if isinstance(operand, Address) and isinstance(symbol := operand.base, Symbol):
                is_plain = (
                    form.space == "param" and form.words.keys() == {"space", "type"} and not operand.offset
                )
                fits = is_plain and (
                    form.type.size == symbol.size
                    or (form.type.size < symbol.size and bool(instruction.writes))
                )
                yield from [symbol] * (not fits)
            elif type(operand) is not Register:
                yield from (leaf for leaf in leaves(operand) if isinstance(leaf, Symbol))


def _settle_constants(instruction: Instruction) -> None:
    """A constant takes its meaning from its parameter's type, which a promoted one no longer has."""
    call, arguments = Call.of(instruction), list[Operand]()
    for argument, formal in zip(call.arguments, instruction.detail[0].formals, strict=True):
        if isinstance(argument, Integer | Real) and isinstance(formal, Symbol) and formal.count is None:
            argument = Cursor.before(instruction).value(formal.name, f"move.{formal.type.name}", argument)
        arguments.append(argument)
    assert call.target
    instruction.set_operands((Group(call.results), call.target, Group(tuple(arguments))))


def _promote(function: Function, registers: dict[Symbol, Register]) -> None:
    def promoted(leaf: Operand) -> Operand:
        return registers.get(leaf, leaf) if isinstance(leaf, Symbol) else leaf

    for block in function.blocks:
        for index, instruction in enumerate(block.instructions):
            if instruction.form.has(Trait.CALLS | Trait.RETURNS):
                instruction.set_operands(tuple(mapped(operand, promoted) for operand in instruction.operands))
            elif instruction.form.space == "param" and any(
                named_variable(o) in registers for o in instruction.operands
            ):
                operands = [
                    registers.get(variable, o) if (variable := named_variable(o)) else o
                    for o in instruction.operands
                ]
                block.instructions[index] = move = make(
                    instruction, f"move.{instruction.form.type.name}", *operands[:2]
                )
                move.block = block
    function.formals = tuple(mapped(formal, promoted) for formal in function.formals)
    function.results = tuple(mapped(result, promoted) for result in function.results)
    function.symbols = [symbol for symbol in function.symbols if symbol not in registers]
