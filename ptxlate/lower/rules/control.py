"""Control flow and the stack."""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.model import Block, Formal, Function, Operand, Register, Symbol
from ptxlate.isa.forms import Trait, rule
from ptxlate.isa.types import PRED, TYPES, U64, Type
from ptxlate.lower import abi
from ptxlate.lower.builder import LOCAL, TRUE, Builder, Value
from ptxlate.lower.callgraph import Call
from ptxlate.lower.op import Op


def _label(op: Op, operand: Operand) -> str:
    if not isinstance(operand, Block):
        raise op.error(f"{op.instruction.opcode} needs a label here", operand)
    return op.function.labels[operand]


@rule("bra{.uni}", "target:raw", Trait.EFFECT)
def bra(b: Builder, op: Op, target: Operand) -> None:
    guard, after = op.instruction.guard, op.function.block.next
    if guard is None or after is None:
        b.jump(_label(op, target))
        return
    labels = _label(op, target), op.function.labels[after]
    b.branch(op.read(guard, PRED), *(labels[::-1] if op.instruction.negated else labels))


@rule("brx.idx{.uni}", "index:u32, targets:raw", Trait.EFFECT)
def brx(b: Builder, op: Op, index: Value, targets: Operand) -> None:
    if not isinstance(targets, model.Targets) or not targets.items:
        raise op.error("brx.idx needs the label of a .branchtargets list here", targets)
    *labels, last = (_label(op, target) for target in targets.items)
    cases = " ".join(f"i32 {number}, label {label}" for number, label in enumerate(labels))
    b.do(f"switch {index}, label {last} [{cases}]")


@rule("ret{.uni}", "", Trait.EFFECT)
def ret(b: Builder, op: Op) -> None:
    b.jump(op.function.labels[op.function.source.exit])


@rule("exit", "", Trait.EFFECT)
def exit(b: Builder, op: Op) -> None:
    """s_endpgm would end all the wave's lanes, so a thread leaves by returning from each caller in turn."""
    if op.function.exited:
        op.function.exited.set(TRUE)
    ret(b, op)


@rule("trap", "", Trait.EFFECT)
def trap(b: Builder, op: Op) -> None:
    b.intrinsic("trap", "void")
    b.do("unreachable")


@rule("brkpt", "", Trait.EFFECT)
def brkpt(b: Builder, op: Op) -> None:
    """With no debugger attached it ends the launch on NVIDIA too."""
    b.intrinsic("trap", "void")


def _type_of(formal: Formal) -> Type | None:
    """The type that a register or constant must have to stand for `formal`."""
    if isinstance(formal, Register) or (isinstance(formal, Symbol) and formal.count is None):
        return formal.type
    return TYPES.get(f"b{abi.bits_in(formal)}")


def _variable(op: Op, operand: Operand, formal: Formal) -> Formal | None:
    """The operand, if it is a `.param` variable or a vector register; either must have the formal's size."""
    is_vector = isinstance(operand, model.Vector) and all(isinstance(i, Register) for i in operand.items)
    if not (is_vector or (isinstance(operand, Symbol) and operand.space == "param")):
        return None
    assert isinstance(operand, Symbol | model.Vector)
    unsized = isinstance(formal, Symbol) and formal.size == 0
    if abi.bits_in(operand) != abi.bits_in(formal) and not unsized:
        sizes = f"{abi.bits_in(operand) // 8} bytes, but the function's has {abi.bits_in(formal) // 8}"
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


def _call_directly(b: Builder, op: Op, call: Call, callee: Function) -> Value:
    signature = abi.Signature.of(callee, callee in op.kernel.exiting)
    given = dict(zip(callee.results + callee.formals, call.results + call.arguments, strict=True))
    arguments = [_argument(b, op, given[formal], formal) for formal in signature.arguments]
    returned = b.call(signature.return_type, abi.function_name(callee), *arguments)
    if callee in op.kernel.exiting:
        with b.when(b.field(returned, len(signature.returned), "i1")):
            exit(b, op)
            b.label(b.name("exited"))
    return returned


def _call_indirectly(b: Builder, op: Op, call: Call, types: list[str]) -> list[Value]:
    address = op.read(call.target, U64)
    results = [b.alloca(type) for type in types]
    after = b.name("called")
    for callee in call.callees:
        with b.when(b.icmp("eq", address, abi.function_address(callee.declaration.symbol))):
            returned = _call_directly(b, op, call, callee)
            for index, (type, result) in enumerate(zip(types, results, strict=True)):
                b.store(b.field(returned, index, type), result)
            b.jump(after)
            b.label(b.name("unused"))
    trap(b, op)
    b.label(after)
    return [b.load(type, result) for type, result in zip(types, results, strict=True)]


@rule(
    "call{.uni}",
    "results:raw <- function:raw?, arguments:raw?, prototype:raw?",
    Trait.EFFECT | Trait.READS | Trait.WRITES,
)
def call(b: Builder, op: Op, *operands: Operand | None) -> None:
    call = op.kernel.graph.calls[op.instruction]
    formals = call.callees[0].results if call.callees else ()
    for callee in call.callees[1:]:
        if abi.sizes(callee.results) != abi.sizes(formals):
            raise op.error("the functions of this call differ in their results")
    small = [
        (operand, formal)
        for operand, formal in zip(call.results, formals, strict=False)
        if abi.passed_as(formal) != LOCAL
    ]
    types = [abi.passed_as(formal) for _, formal in small]
    if isinstance(call.target, model.Callee):
        returned = _call_directly(b, op, call, call.callees[0])
        values = [b.field(returned, index, type) for index, type in enumerate(types)]
    else:
        values = _call_indirectly(b, op, call, types)
    for (operand, formal), value in zip(small, values, strict=True):
        if variable := _variable(op, operand, formal):
            op.function.assign(variable, value)
        else:
            op.write(operand, _scalar_type(op, operand, formal), value, wider=True)


@rule("alloca.type", "d <- size, align:u32?", Trait.EFFECT | Trait.VARYING, type="u32 u64")
def alloca(b: Builder, op: Op, size: Value, align: Value | None) -> Value:
    alignment = 8 if align is None else op.constant(align, op.operands[2], "the alignment")
    if alignment.bit_count() != 1 or alignment > 1 << 23:
        raise op.error("the alignment must be a power of two", op.operands[2])
    return b.emit(LOCAL, f"alloca i8, {b.resize(size, 32)}, align {max(alignment, 8)}, addrspace(5)")


@rule("stacksave.type", "d <-", Trait.EFFECT, type="u32 u64")
def stacksave(b: Builder, op: Op) -> Value:
    return b.intrinsic("stacksave", LOCAL)


@rule("stackrestore.type", "a~", Trait.EFFECT, type="u32 u64")
def stackrestore(b: Builder, op: Op, saved: Value) -> None:
    b.intrinsic("stackrestore", "void", b.bitcast(saved, LOCAL))
