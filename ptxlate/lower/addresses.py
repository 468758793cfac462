"""Addresses in PTX's state spaces as LLVM pointers.

PTX computes addresses as integers. Here a value stays a pointer from the variable or `cvta` that made
it, through additions that keep it in its space, to the access, so that LLVM can keep local arrays in
registers and tell where a generic address leads. Addresses in the shared space are plain numbers.
"""

from __future__ import annotations

from ptxlate.analysis.bits import KnownBits
from ptxlate.ir import model
from ptxlate.ir.calls import function_address
from ptxlate.ir.model import Operand, Register, Symbol
from ptxlate.isa.forms import space_of
from ptxlate.isa.types import TYPES, Type
from ptxlate.lower.builder import CONSTANT, GENERIC, GLOBAL, LOCAL, SHARED, Builder, Value, const, quoted
from ptxlate.lower.op import Op

POINTERS = {
    "generic": GENERIC,
    "global": GLOBAL,
    "const": CONSTANT,
    "kernarg": CONSTANT,
    "shared": SHARED,
    "local": LOCAL,
    "param": LOCAL,
}
SHARED_WORDS = "shared shared::cta shared::cluster"
_SHORT = 40  # bits of a 32-bit address with offsets added
_WIDEST_ELEMENT = 128  # bytes; LLVM keeps no larger array in registers


def _is_offset(op: Op, base_is_first: bool, type: Type) -> bool:
    *first, last = op.instruction.sources
    if base_is_first:
        return op.kernel.addresses.is_offset(first[0], last, type.bits)
    is_product = len(first) > 1
    return all(op.kernel.addresses.is_offset(last, term, 0 if is_product else type.bits) for term in first)


def add_address(op: Op, x: Value, y: Value, type: Type) -> Value:
    """The sum of an instruction's last source `y` and the rest. It stays a pointer where that is proved."""
    b = op.b
    if x.is_pointer != y.is_pointer and _is_offset(op, x.is_pointer, type):
        pointer, step = (x, y) if x.is_pointer else (y, x)
        index, stride = b.multiples.get(step, (step, 0))
        if pointer.type == LOCAL and 0 < stride <= _WIDEST_ELEMENT:  # only so can the array stay in registers
            return b.emit(LOCAL, f"getelementptr [{stride} x i8], {pointer}, {b.resize(index, 32)}")
        return b.offset(pointer, b.resize(b.bitcast(step, type.ir), pointer.bits))
    return b.add(b.bitcast(x, type.ir), b.bitcast(y, type.ir))


def symbol_pointer(op: Op, symbol: Symbol) -> Value:
    b, kernel = op.b, op.kernel
    if symbol.space == "shared":
        return const(SHARED, kernel.memory.offsets[symbol])
    if symbol.space == "kernarg":
        return b.offset(b.intrinsic("amdgcn.kernarg.segment.ptr", CONSTANT), kernel.memory.offsets[symbol])
    if symbol.space in ("local", "param"):
        return op.function.frame[symbol]
    if symbol.external:
        raise op.error(f"{symbol.name} is declared .extern, but no module that was given defines it", symbol)
    kernel.variables[symbol] = None
    return Value(POINTERS[symbol.space], "@" + quoted(symbol.link))


def _element_pointer(op: Op, element: model.Element) -> Value:
    register = next((leaf for leaf in model.leaves(element) if isinstance(leaf, Register)), None)
    type = TYPES[f"s{register.type.bits}"] if register and register.type.bits in (16, 32) else TYPES["s64"]
    pointer = symbol_pointer(op, element.array)
    index = op.b.resize(op.read(element.index, type), pointer.bits, signed=True)
    return op.b.offset(pointer, op.b.mul(index, element.array.type.size))


def address_value(op: Op, operand: Operand, type: Type) -> Value:
    """The source of `mov` or `cvta`, which may be the address of a variable or a function."""
    base, offset = (operand.base, operand.offset) if isinstance(operand, model.Displaced) else (operand, 0)
    if not isinstance(base, Symbol | model.Element | model.Callee):
        return op.read(operand, type, keep=True)
    b = op.b
    if type.kind == "float" or type.bits not in (16, 32, 64):
        raise op.error(f"wrong type: an address cannot be a .{type.name} value", operand)
    if isinstance(base, model.Callee):
        if base.is_kernel:
            raise op.error("a kernel's address is not supported: kernels cannot launch kernels", operand)
        if type.bits != 64:
            raise op.error("a function's address needs 64 bits", operand)
        return const("i64", function_address(base.symbol))
    pointer = (
        b.offset(symbol_pointer(op, base), offset) if isinstance(base, Symbol) else _element_pointer(op, base)
    )
    return b.bitcast(pointer, type.ir) if pointer.type == SHARED or type.bits < pointer.bits else pointer


def convert(b: Builder, value: Value, type: str) -> Value:
    """An address in a register as a pointer into the space of `type`."""
    if value.is_pointer and value.type != type and value.bits == 64 and type not in (SHARED, LOCAL):
        return b.cast("addrspacecast", value, type)
    return b.bitcast(value, type)


def generic_pointer(op: Op, value: Value) -> Value:
    return convert(op.b, value, op.kernel.generic_pointer)


def whole_address(op: Op, register: Register, value: Value, space: str) -> Value:
    """One of a constant or a kernel parameter may have had 32 bits: take the nearest to others there."""
    b = op.b
    if register.type.bits == 64:
        may_be_short = space in ("kernarg", "const") and not value.is_pointer
        if not may_be_short or op.kernel.source.get(KnownBits, False).of(register, 64).magnitude > _SHORT:
            return value
    low = b.resize(b.as_integer(value), 32)
    if space == "kernarg":
        near = b.intrinsic("amdgcn.kernarg.segment.ptr", CONSTANT)
    elif space == "const" and (variables := op.kernel.source.constants()):
        near = symbol_pointer(op, variables[0])
    else:
        raise op.error(f"wrong type: a {space} address has 64 bits, but {register.name} has fewer", register)
    return b.offset(near, b.resize(b.sub(low, b.bitcast(near, "i32")), 64, signed=True))


def pointer_to(op: Op, operand: Operand, word: str) -> Value:
    """Where the operand `[base+offset]` leads, in the state space that the modifier `word` names."""
    if not isinstance(operand, model.Address | model.Element):
        raise op.error(f"{op.opcode} needs an address in brackets here", operand)
    b, space = op.b, space_of(word)
    base = operand.array if isinstance(operand, model.Element) else operand.base
    if isinstance(base, Symbol):
        declared = "param" if base.space == "kernarg" else base.space
        if space not in ("generic", declared) and (space, base.space) != ("local", "param"):
            raise op.error(f"{base.name} is in .{declared}, not in .{space}", base)
        if isinstance(operand, model.Element):
            return _element_pointer(op, operand)
        return b.offset(symbol_pointer(op, base), operand.offset)
    assert isinstance(operand, model.Address)
    if base is None:
        return const(POINTERS[space], operand.offset)
    if base.type.kind in ("float", "pred") or base.type.bits > 64:
        raise op.error(f"wrong type: {base.name} is .{base.type.name}, which cannot be an address", base)
    value = op.function.read(base)
    if space == "param" and value.type != LOCAL:
        of_kernel = op.instruction.origin.kind == "entry" or word == "param::entry" or value.type == CONSTANT
        space = "kernarg" if of_kernel and word != "param::func" else "param"
    if POINTERS[space] not in (SHARED, LOCAL):
        value = whole_address(op, base, value, space)
    if space == "generic" and not op.kernel.addresses.may_be_in_window(base):
        space = "global"
    pointer = generic_pointer(op, value) if space == "generic" else convert(b, value, POINTERS[space])
    return b.offset(pointer, operand.offset)
