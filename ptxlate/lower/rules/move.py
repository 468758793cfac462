"""Moves and address conversions."""

from __future__ import annotations

from ptxlate.ir import model
from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule, space_of
from ptxlate.isa.types import TYPES, Type
from ptxlate.lower import addresses
from ptxlate.lower.addresses import POINTERS, SHARED_WORDS, address_value, convert
from ptxlate.lower.builder import (
    CONSTANT,
    FALSE,
    GENERIC,
    LOCAL,
    SHARED,
    Builder,
    Value,
    i32,
    vector_of,
)
from ptxlate.lower.op import Op
from ptxlate.lower.overflow import shared_window

_SCALARS = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64"
_BITS = Trait.CHEAP | Trait.EXACT | Trait.MODELESS | Trait.MOVES
_SPACES = f"global local const {SHARED_WORDS} param param::entry"


def _element(op: Op, operand: Operand) -> Type | None:
    """The type of each part, if `operand` is a vector that `mov` packs or unpacks."""
    if not isinstance(operand, model.Vector) or len(operand.items) == 1:
        return None
    if op.type.kind != "bits" or len(operand.items) not in (2, 4) or op.type.bits < 8 * len(operand.items):
        raise op.error(f"{op.opcode} cannot pack or unpack {len(operand.items)} values", operand)
    return TYPES[f"b{op.type.bits // len(operand.items)}"]


@rule("mov.type", "d:raw <- a:raw", _BITS, type=f"pred b128 {_SCALARS}")
def mov(b: Builder, op: Op, source: Operand) -> None:
    type, target = op.type, op.operands[0]
    if part := _element(op, source):
        parts = op.read_vector(source, part, type.bits // part.bits, keep=True)
        common = next((p.type for p in parts if p.type in ("half", "float")), part.ir)
        value = b.pack([b.bitcast(p, common) for p in parts])
    else:
        value = address_value(op, source, type)
    if part := _element(op, target):
        count, origin = type.bits // part.bits, value.source or value
        whole = (
            origin if origin.type.startswith(f"<{count} x") else b.bitcast(value, vector_of(count, part.ir))
        )
        op.write_vector(target, part, b.unpack(whole))
    else:
        op.write(target, type, value)


@rule("mov.vec.type", "d*vec <- a~*vec", _BITS, vec="v2 v4", type=_SCALARS)
def mov_vector(b: Builder, op: Op, values: list[Value]) -> list[Value]:
    return values


def _pointer_type(op: Op) -> str:
    space = space_of(op["space"])
    return CONSTANT if space == "param" else POINTERS[space]


@rule("cvta.space.type", "d <- a:raw", Trait.CASTS_ADDRESS, space=_SPACES, type="u64")
def to_generic(b: Builder, op: Op, source: Operand) -> Value:
    value = address_value(op, source, op.type)
    type = LOCAL if value.type == LOCAL else _pointer_type(op)
    if type == SHARED:  # in 64 bits, so that an address below the window's start comes back into it
        return b.offset(shared_window(b), b.bitcast(value, "i64"))
    if type == CONSTANT and isinstance(source, model.Register):
        value = addresses.whole_address(op, source, value, "const" if op["space"] == "const" else "kernarg")
    pointer = convert(b, value, type)
    if type == LOCAL:
        return b.cast("addrspacecast", pointer, GENERIC)
    return addresses.generic_pointer(op, pointer)


@rule("cvta.to.space.type", "d <- a~", Trait.CASTS_ADDRESS, space=_SPACES, type="u64")
def from_generic(b: Builder, op: Op, value: Value) -> Value:
    type = _pointer_type(op)
    if type not in (SHARED, LOCAL):
        return convert(b, value, type)
    pointer = b.cast("addrspacecast", value, type) if value.type == GENERIC else b.bitcast(value, type)
    return b.bitcast(pointer, "i64") if type == SHARED else pointer


def _within(b: Builder, address: Value, start: Value, size: int) -> Value:
    return b.icmp("ult", b.sub(b.bitcast(address, "i64"), b.bitcast(start, "i64")), size)


def _is_in(b: Builder, op: Op, address: Value, space: str) -> Value:
    if space in ("shared", "local"):
        if op.kernel.generic_pointer != GENERIC:
            return FALSE
        name = "amdgcn.is.shared" if space == "shared" else "amdgcn.is.private"
        return b.intrinsic(name, "i1", convert(b, address, GENERIC))
    if space == "param":
        size = max((p.offset + p.size for p in op.kernel.memory.parameters), default=0)
        return _within(b, address, b.intrinsic("amdgcn.kernarg.segment.ptr", CONSTANT), size)
    found = FALSE
    if space == "const":  # AMD keeps constants among global memory, so only the variables tell
        for symbol in op.kernel.source.constants():
            found = b.or_(_within(b, address, addresses.symbol_pointer(op, symbol), symbol.size), found)
        return found
    for other in ("shared", "local", "const"):
        found = b.or_(_is_in(b, op, address, other), found)
    return b.not_(found)


@rule(
    "isspacep.space",
    "p:pred <- a:u64~",
    lambda words: Trait.RANKS if words["space"] in ("shared", "shared::cta") else Trait.NONE,
    space=_SPACES,
)
def isspacep(b: Builder, op: Op, address: Value) -> Value:
    return _is_in(b, op, address, space_of(op["space"]))


@rule("mapa{.space}.type", "d <- a:raw, rank:u32", Trait.RANKS, space="shared::cluster", type="u32 u64")
def mapa(b: Builder, op: Op, source: Operand, rank: Value) -> Value:
    """In a cluster of one block. A pass has replaced those of any other."""
    return address_value(op, source, op.type)


@rule("getctarank{.space}.type", "d:u32 <- a:raw", Trait.RANKS, space="shared::cluster", type="u32 u64")
def getctarank(b: Builder, op: Op, source: Operand) -> Value:
    address_value(op, source, op.type)
    return i32(0)
