"""The internal instructions by which a lane does the work of other threads."""

from __future__ import annotations

from ptxlate.ir.model import Operand
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value, i32
from ptxlate.lower.matrix.layout import across, rearrange
from ptxlate.lower.op import Op

_OWN = Trait.INTERNAL | Trait.VARYING | Trait.EXACT | Trait.MODELESS
# These have no effect, so those that nothing needs are dropped. Every lane of the wave must be active.
_BETWEEN_LANES = _OWN | Trait.ALIGNED | Trait.FRAGMENTS


@rule("layout.move", "d:raw <- a:raw", _BETWEEN_LANES)
def move(b: Builder, op: Op, sources: Operand) -> None:
    """Its detail is a `Move`."""
    instruction, function = op.instruction, op.function
    bits = instruction.writes[0].type.bits
    words = [b.resize(b.bitcast(function.read(r), f"i{bits}"), max(bits, 32)) for r in instruction.reads]
    moved = rearrange(op, words, *instruction.detail)
    function.values.update(zip(instruction.writes, (b.resize(word, bits) for word in moved), strict=True))


@rule("wave.across", "d:b32 <- a:b32~, mask:u32", _BETWEEN_LANES)
def across_wave(b: Builder, op: Op, value: Value, mask: Value) -> Value:
    assert mask.const
    return across(op, b.bitcast(value, "i32") if value.is_pointer else value, mask.const)


@rule("wave.item", "d:u32 <-", _OWN)
def work_item(b: Builder, op: Op) -> Value:
    """The lane in the wave, and if the block is known, the wave's number above it."""
    warp, kernel = op.function.warp, op.kernel.source
    if not kernel.block:
        return warp.wave_lane()
    if kernel.layout.name != "spread":
        return warp.thread_number()
    return b.or_(b.shl(b.lshr(warp.thread_number(), 5), 6), warp.wave_lane())


@rule("wave.lookup", "d:u32 <- index:u32", _OWN)
def look_up(b: Builder, op: Op, index: Value) -> Value:
    """Its detail is a table."""
    table = op.kernel.constant(b.pack([i32(entry) for entry in op.instruction.detail]))
    return b.load("i32", b.offset(table, b.resize(b.shl(index, 2), 64)), 4)


@rule("wave.fence", "", Trait.INTERNAL | Trait.EFFECT | Trait.FENCE)
def fence(b: Builder, op: Op) -> None:
    """Keeps one lane's accesses in order with another's."""
    op.function.warp.synchronise()


@rule("hide.type", "d <- a", _OWN, type="b32 b64")
def hide(b: Builder, op: Op, value: Value) -> Value:
    """The same value, but LLVM can neither tell that nor move this."""
    suffix = " nounwind willreturn memory(inaccessiblemem: readwrite)"
    return b.call(value.type, 'asm sideeffect "", "=v,0"', value, suffix=suffix)
