"""Instructions that only passes make."""

from __future__ import annotations

from ptxlate.ir.model import Operand, Register
from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import TRUE, Builder, Value
from ptxlate.lower.op import Op

_TYPES = "pred b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 f32 f64"
_BITS = Trait.INTERNAL | Trait.CHEAP | Trait.EXACT | Trait.MODELESS


@rule("phi", "d:raw <-", _BITS)
@rule("copy", "d:raw <- a:raw", _BITS)
@rule("unwrap.type", "d <- a", _BITS | Trait.RANKS, type="u32")
def never_lowered(b: Builder, op: Op, *sources: Operand) -> None:
    """Phis are the function's to write, and copies exist only outside SSA form.

    `unwrap`, which goes with the cluster's merging, is the block's own shared address with these low 18 bits.
    """
    raise AssertionError(op.form.opcode)


@rule("select", "d:raw <- yes:raw, no:raw, condition:pred", _BITS | Trait.SELECTS)
def select(b: Builder, op: Op, yes: Register, no: Register, condition: Value) -> None:
    """Between registers of one type, whichever that is."""
    function, result = op.function, op.instruction.writes[0]
    function.values[result] = op.choose(condition, function.read(yes), function.read(no), result.type)


@rule("move.type", "d+ <- a+~", _BITS | Trait.MOVES, type=_TYPES)
def move(b: Builder, op: Op, value: Value) -> Value:
    """What a store and a load of this type would do, so either register may be wider."""
    return value


@rule("hidden.name.type", "d <-", _BITS, name="block_x block_y block_z block_shared", type="u32")
def hidden(b: Builder, op: Op) -> Value | None:
    return op.kernel.hidden(b, op["name"])


@rule(
    "wave.follow.type", "d <- a, own:pred", Trait.INTERNAL | Trait.EFFECT | Trait.CONVERGENT, type="pred u32"
)
def follow(b: Builder, op: Op, value: Value, own: Value) -> Value:
    """The lane's value if `own` holds, or else that of the wave's first lane in which it does."""
    leaders = b.intrinsic("amdgcn.ballot", f"i{op.kernel.target.wave_size}", own)
    leader = b.resize(b.intrinsic("cttz", leaders.type, leaders, TRUE), 32)
    theirs = b.intrinsic("amdgcn.readlane", "i32", b.resize(value, 32), leader)
    return b.select(own, value, b.resize(theirs, value.bits))


@rule("wave.any", "d:pred <- p:pred", Trait.INTERNAL | Trait.EFFECT | Trait.CONVERGENT | Trait.BROADCASTS)
def any_in_wave(b: Builder, op: Op, predicate: Value) -> Value:
    """A vote among all the active lanes of the wave, which may be those of two warps."""
    return b.icmp("ne", b.intrinsic("amdgcn.ballot", f"i{op.kernel.target.wave_size}", predicate), 0)
