"""Asynchronous copies as their parts, done at once, which is one of the timings that PTX allows."""

from __future__ import annotations

from ptxlate.ir import ssa
from ptxlate.ir.edit import Cursor
from ptxlate.ir.flow import split
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import (
    Address,
    Block,
    Displaced,
    Group,
    Instruction,
    Operand,
    Pair,
    Register,
    Sink,
    items_of,
)
from ptxlate.isa.forms import Trait, space_of
from ptxlate.isa.types import PRED
from ptxlate.passes import pass_

_TRUE = 1


@pass_("expand-bulk-copies")
def expand_bulk_copies(kernel: Kernel) -> bool:
    """Turn each into a plain copy or store for each block that it goes to, and a count at its mbarrier."""
    copies = list(kernel.having(Trait.BULK))
    for function in dict.fromkeys(copy.block.function for copy in copies):
        with ssa.variables(function):
            for copy in copies:
                if copy.block.function is function:
                    _expand(copy, kernel.cluster.blocks)
    return bool(copies)


def _expand(instruction: Instruction, blocks: int) -> None:
    form, cursor = instruction.form, Cursor.before(instruction)
    instruction.block.instructions.remove(instruction)
    if form.rule.keyword == "tensormap":
        _publish_map(cursor, instruction)
    elif form.rule.keyword != "cp":
        _write(cursor, instruction)
    elif "multicast" in form.words:
        _multicast(cursor, instruction, blocks)
    else:
        _copy(cursor, instruction, _operands(instruction))


def _operands(copy: Instruction) -> list[Operand]:
    """Without the cache policy."""
    form, operands = copy.form, list(copy.operands)
    needed = form.least + ("multicast" in form.words)
    most = needed + ("hint" in form.words)
    if not needed <= len(operands) <= most:
        raise copy.error(f"{form.opcode} takes {most} operands, not {len(operands)}")
    return operands[:needed]


def _copy(cursor: Cursor, copy: Instruction, operands: list[Operand]) -> None:
    words = copy.form.words
    route = [space_of(words["to"]), space_of(words["from"])]
    opcode = ".".join(["bulk", *route, *(words[slot] for slot in ("dim", "op", "type") if slot in words)])
    if "dim" in words:
        index = route.index("global")
        tensor, tile = operands[index], operands[1 - index]
        if not isinstance(tensor, Group) or len(tensor.items) != 2:
            raise copy.error(f"{copy.form.opcode} needs [map, {{coordinates}}] here", index)
        size: Operand = cursor.value("bytes", opcode, tile, *tensor.items, _TRUE)
    else:
        size = operands[2]
        cursor.do(opcode, *operands[:3], _TRUE)
    if route[0] == "shared":
        _complete(cursor, operands[copy.form.least - 1], size, ["shared::cluster"])


def _complete(cursor: Cursor, barrier: Operand, size: Operand | int, space: list[str]) -> None:
    cursor.do("fence.release.cluster")
    cursor.do(".".join(["mbarrier.complete_tx.relaxed.cluster", *space, "b64"]), barrier, size)


def _multicast(cursor: Cursor, copy: Instruction, blocks: int) -> None:
    *operands, mask = _operands(copy)
    left = cursor.value("blocks", "and.b32", cursor.value("mask", "cvt.u32.u16", mask), (1 << blocks) - 1)
    assert left.definition
    after = split(cursor.block, cursor.block.instructions.index(left.definition) + 1, "multicast")
    test, body = Block("next_block"), Block("to_block")
    Cursor(cursor.block, copy).jump(test)
    cursor = Cursor(test, copy)
    cursor.branch(cursor.value("more", "setp.ne.b32", left, 0), body, after)
    cursor = Cursor(body, copy)
    rank = cursor.value("rank", "bfind.u32", left)
    cursor.do("xor.b32", left, left, cursor.value("bit", "shl.b32", 1, rank))
    for index in (0, -1):
        address = operands[index]
        if not isinstance(address, Address) or address.base is None:
            raise copy.error(f"{copy.form.opcode} needs an address in brackets here", index % len(operands))
        type = f"u{address.base.type.bits}" if isinstance(address.base, Register) else "u32"
        own = cursor.value("own", f"mov.{type}", Displaced(address.base, address.offset))
        operands[index] = Address(cursor.value("theirs", f"mapa.shared::cluster.{type}", own, rank), 0)
    _copy(cursor, copy, operands)
    cursor.jump(test)


def _write(cursor: Cursor, instruction: Instruction) -> None:
    """`st.async` and `red.async`."""
    form, (address, value, *barrier) = instruction.form, instruction.operands
    kept = ("space", "op", "vec", "type") if barrier else ("mmio", "order", "scope", "space", "op", "type")
    modifiers = [form.words[slot] for slot in kept if slot in form.words]
    cursor.do(".".join([form.rule.keyword, *modifiers]), address, value)
    if barrier:
        size = form.type.size * len(items_of(value))
        _complete(cursor, barrier[0], size, form.words.get("space", "").split())


def _publish_map(cursor: Cursor, instruction: Instruction) -> None:
    is_first = Register("is_first", PRED)
    cursor.do("bar.warp.sync", -1)
    cursor.do("elect.sync", Pair(Sink(), is_first), -1)
    cursor.do("bulk.global.shared", *instruction.operands, is_first)
    cursor.do(f"fence.release.{instruction.form.words['scope']}")
