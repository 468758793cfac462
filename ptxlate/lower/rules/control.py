"""Control flow and the stack."""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.calls import Call, callee_of
from ptxlate.ir.model import Formal, Operand, Register, Symbol, bits_in, items_of
from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import PRED, TYPES, U32, Type
from ptxlate.lower import abi
from ptxlate.lower.builder import LOCAL, TRUE, Builder, Value
from ptxlate.lower.op import Op

_STACK = Trait.EFFECT | Trait.STACK

# Blocks have their successors apart, so `resolve/blocks.py` takes the labels out of these.


def _watch_for_traps(b: Builder, op: Op, choice: Operand | None) -> None:
    """Only on the way back round a waiting loop, so that a wait that is over at once costs nothing."""
    block, traps = op.function.block, op.kernel.traps
    for index, successor in enumerate(block.successors):
        if (block, successor) in traps.waiting_edges:
            is_taken = TRUE if choice is None or "idx" in op else b.xor(op.read(choice, PRED), index)
            with b.when(is_taken):
                traps.watch(b)


@rule("bra{.uni}", "target:raw", Trait.EFFECT | Trait.JUMPS)
@rule("brx.idx{.uni}", "index:raw, targets:raw", Trait.EFFECT | Trait.JUMPS)
def branch(b: Builder, op: Op, choice: Operand | None, _: None = None) -> None:
    _watch_for_traps(b, op, choice)
    *labels, last = (op.function.labels[successor] for successor in op.function.block.successors)
    if choice is None:
        b.jump(last)
    elif "idx" not in op:
        b.branch(op.read(choice, PRED), labels[0], last)
    else:
        cases = " ".join(f"i32 {number}, label {label}" for number, label in enumerate(labels))
        b.do(f"switch {op.read(choice, U32)}, label {last} [{cases}]")


@rule("ret{.uni}", "", Trait.EFFECT | Trait.RETURNS)
def ret(b: Builder, op: Op) -> None:
    """A function has just one, whose operand is the group of its results."""
    results = items_of(op.operands[0])
    op.function.leave([result for result in results if isinstance(result, Register | Symbol | model.Vector)])


@rule("exit", "", Trait.EFFECT | Trait.EXITS)
def exit(b: Builder, op: Op) -> None:
    op.function.leave(None)


@rule("trap", "", Trait.EFFECT | Trait.TRAPS)
@rule("brkpt", "", Trait.EFFECT | Trait.TRAPS)
def trap(b: Builder, op: Op) -> None:
    """With no debugger attached, `brkpt` ends the launch on NVIDIA too."""
    op.kernel.traps.trap(b)


def _type_of(formal: Formal) -> Type | None:
    """The type that a register or constant must have to stand for `formal`."""
    if isinstance(formal, Register) or (isinstance(formal, Symbol) and formal.count is None):
        return formal.type
    return TYPES.get(f"b{bits_in(formal)}")


def _variable(op: Op, operand: Operand, formal: Formal) -> Formal | None:
    """The operand, if it is a `.param` variable or a vector register; either must have the formal's size."""
    is_vector = isinstance(operand, model.Vector) and all(isinstance(i, Register) for i in operand.items)
    if not (is_vector or (isinstance(operand, Symbol) and operand.space == "param")):
        return None
    assert isinstance(operand, Symbol | model.Vector)
    unsized = isinstance(formal, Symbol) and formal.size == 0
    if bits_in(operand) != bits_in(formal) and not unsized:
        sizes = f"{bits_in(operand) // 8} bytes, but the function's has {bits_in(formal) // 8}"
        raise op.error(f"wrong type: this parameter has {sizes}", operand)
    return operand


def _scalar_type(op: Op, operand: Operand, formal: Formal) -> Type:
    type = _type_of(formal)
    if type is None:
        raise op.error("wrong type: the function needs a .param variable here", operand)
    return type


def _argument(b: Builder, op: Op, operand: Operand, formal: Formal) -> Value:
    variable, passed = _variable(op, operand, formal), abi.passed_as(formal)
    if variable is None:
        return b.bitcast(op.read(operand, _scalar_type(op, operand, formal), wider=True), passed)
    if passed != LOCAL:
        return op.function.fetch(variable)
    if not isinstance(variable, Symbol):
        raise op.error("a vector register of more than 16 bytes cannot be passed", operand)
    return op.function.frame[variable]


@rule(
    "call{.uni}",
    "results:raw <- function:raw?, arguments:raw?, prototype:raw?",
    Trait.EFFECT | Trait.CALLS,
)
def call(b: Builder, op: Op, *operands: Operand | None) -> None:
    """A pass has made direct calls of the indirect ones."""
    if isinstance((parts := Call.of(op.instruction)).target, Register):
        raise op.error("an indirect call is left after the passes")
    callee = callee_of(op.instruction)
    signature = op.kernel.signature(callee)
    given = dict(zip(callee.results + callee.formals, parts.results + parts.arguments, strict=True))
    arguments = [_argument(b, op, given[formal], formal) for formal in signature.arguments]
    returned = b.call(signature.return_type, abi.function_name(callee), *arguments)
    if callee in op.kernel.exiting:
        with b.when(b.field(returned, len(signature.returned), "i1")):
            exit(b, op)
            b.label(b.name("exited"))
    for index, formal in enumerate(signature.returned):
        operand, value = given[formal], b.field(returned, index, signature.return_types[index])
        if variable := _variable(op, operand, formal):
            op.function.assign(variable, value)
        else:
            op.write(operand, _scalar_type(op, operand, formal), value, wider=True)


@rule("alloca.type", "d <- size, align:u32?", _STACK | Trait.VARYING, type="u32 u64")
def alloca(b: Builder, op: Op, size: Value, align: Value | None) -> Value:
    alignment = 8 if align is None else op.constant(align, op.operands[2], "the alignment")
    if alignment.bit_count() != 1 or alignment > 1 << 23:
        raise op.error("the alignment must be a power of two", op.operands[2])
    return b.emit(LOCAL, f"alloca i8, {b.resize(size, 32)}, align {max(alignment, 8)}, addrspace(5)")


@rule("stacksave.type", "d <-", _STACK, type="u32 u64")
def stacksave(b: Builder, op: Op) -> Value:
    return b.intrinsic("stacksave", LOCAL)


@rule("stackrestore.type", "a~", _STACK, type="u32 u64")
def stackrestore(b: Builder, op: Op, saved: Value) -> None:
    b.intrinsic("stackrestore", "void", b.bitcast(saved, LOCAL))
