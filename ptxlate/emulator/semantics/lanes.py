"""Moves between lanes, between the scalar and vector registers, and through a register index."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import M0, V0
from ptxlate.emulator.semantics import modifiers
from ptxlate.emulator.semantics.operands import WORD, Action, Operands, Reader, Usage, column, word_writer
from ptxlate.emulator.semantics.registry import binds
from ptxlate.emulator.semantics.vector import OPERATIONS, bind_operation, operation
from ptxlate.emulator.waves import Waves, collapse, each, uniform

_INDEXING = 1 << 27  # in the MODE register
_INDEX_SOURCE, _INDEX_DESTINATION = 1 << 12, 1 << 15  # in M0


def _gather(w: Waves, value: Array, sources: Array) -> Array:
    """Each lane's value from lane `sources` of its own wave."""
    return w.spread(value).take(sources + w.first_lanes)


def _gather_active(w: Waves, value: Array, sources: Array) -> Array:
    """The same, with 0 from lanes that are off."""
    return _gather(w, value if w.active is None else value * w.active, sources)


@binds("v_readlane_b32", "v_readfirstlane_b32")
def _read_lane(operands: Operands) -> Action:
    i = operands.instruction
    write, value = operands.scalar_destination(i.destination, "u32"), operands.words(i.sources[0], "u32")
    lane: Reader = _first_active if "first" in i.mnemonic else _selected_lane(operands)
    return lambda w: write(w, collapse(_gather(w, value(w), lane(w)).ravel().tolist()))


def _first_active(w: Waves) -> Array:
    return 0 if w.active is None else w.active.argmax(1)[:, None]


def _selected_lane(operands: Operands) -> Reader:
    number = operands.scalar_source(operands.instruction.sources[1], "u32")
    return lambda w: column(number(w)) % w.shape[1]


@binds("v_writelane_b32")
def _write_lane(operands: Operands) -> Action:
    i = operands.instruction
    write, value = operands.register_writer(i.destination, "u32"), operands.words(i.sources[0], "u32")
    lane, lanes = _selected_lane(operands), np.arange(operands.gpu.wave_size, dtype=np.uint32)
    return lambda w: write(w, value(w), lanes == lane(w))


@binds("v_mbcnt_lo_u32_b32", "v_mbcnt_hi_u32_b32")
def _count_lower_lanes(operands: Operands) -> Action:
    shift = 32 if "_hi_" in operands.instruction.mnemonic else 0
    below = np.array([[(1 << lane) - 1 >> shift & WORD for lane in range(operands.gpu.wave_size)]], np.uint32)
    return bind_operation(
        operands, operation("u32 = u32 u32", lambda mask, b: np.bitwise_count(mask & below) + b)
    )


@binds("v_permlane16_b32", "v_permlanex16_b32", "v_permlane16_var_b32", "v_permlanex16_var_b32")
def _permute_rows(operands: Operands) -> Action:
    i = operands.instruction
    write, value = operands.register_writer(i.destination, "u32"), operands.words(i.sources[0], "u32")
    selectors = [operands.words(number, "u32") for number in i.sources[1 : 2 if "_var_" in i.mnemonic else 3]]
    lane = np.arange(operands.gpu.wave_size, dtype=np.uint32)
    row = lane & 48 ^ (16 if "x16" in i.mnemonic else 0)
    fetch_inactive, zero_inactive = i.opsel & 1, i.opsel & 2

    def run(w: Waves) -> None:
        chosen = selectors[0](w)
        if len(selectors) == 2:
            chosen = np.where(lane & 8, selectors[1](w), chosen) >> 4 * (lane & 7)
        sources = row | chosen & 15
        if w.active is None or fetch_inactive:
            write(w, _gather(w, value(w), sources), w.active)
        else:
            lanes = w.active if zero_inactive else w.active & _gather(w, w.active, sources)
            write(w, _gather_active(w, value(w), sources), lanes)

    return run


@binds("v_permlane64_b32")
def _swap_wave_halves(operands: Operands) -> Action | None:
    """It does nothing on a 32-lane wave."""
    i = operands.instruction
    write, value = operands.register_writer(i.destination, "u32"), operands.words(i.sources[0], "u32")
    if operands.gpu.wave_size == 32:
        return None
    return lambda w: write(w, np.roll(w.spread(value(w)), 32, 1), w.active)


@binds("v_permlane16_swap_b32", "v_permlane32_swap_b32")
def _swap_rows(operands: Operands) -> Action:
    i = operands.instruction
    first, second = (operands.registers(number, 1)[0] for number in (i.destination, i.sources[0]))
    write_first, write_second = (operands.unnamed().register_writer(n, "u32") for n in (first, second))
    lane, distance = np.arange(operands.gpu.wave_size), 16 if "16" in i.mnemonic else 32
    odd = lane & distance != 0

    def run(w: Waves) -> None:
        a, b = w.v[first], w.v[second]
        write_first(w, np.where(odd, b.take(lane ^ distance, 1), a), w.active)
        write_second(w, np.where(odd, b, a.take(lane ^ distance, 1)), w.active)

    return run


@binds("v_swap_b32", "v_swap_b16")
def _swap(operands: Operands) -> Action:
    i, type = operands.instruction, f"u{operands.instruction.mnemonic[-2:]}"
    mirrored = operands.changed(destination=i.sources[0], sources=(i.destination,)).unnamed()
    moves = [(modifiers.destination(o, type), modifiers.source(o, 0, type)) for o in (operands, mirrored)]

    def run(w: Waves) -> None:
        for write, value in [(write, read(w)) for write, read in moves]:
            write(w, value, w.active)

    return run


def _lane_addressed(operands: Operands) -> tuple[Callable[[Waves, Array], None], Reader, Reader]:
    """The result's writer, the lane that each lane names, and the data."""
    i = operands.instruction
    assert i.vector_address is not None
    write = operands.register_writer(i.destination, "u32")
    address, value = operands.words(i.vector_address, "u32"), operands.words(i.sources[0], "u32")
    lanes = operands.gpu.wave_size
    last = 31 if operands.gpu.generation.startswith(("rdna2", "rdna3")) else lanes - 1  # within a half
    half = np.arange(lanes, dtype=np.uint32) & (lanes - 1 ^ last)

    def lane(w: Waves) -> Array:
        named = address(w) + i.immediate >> 2 & last
        return named if last + 1 == lanes else named | half

    return lambda w, result: write(w, result, w.active), lane, value


@binds("ds_bpermute_b32", "ds_bpermute_fi_b32")
def _pull(operands: Operands) -> Action:
    write, lane, value = _lane_addressed(operands)
    gather = _gather if "_fi_" in operands.instruction.mnemonic else _gather_active
    return lambda w: write(w, gather(w, value(w), lane(w)))


@binds("ds_permute_b32")
def _push(operands: Operands) -> Action:
    write, lane, value = _lane_addressed(operands)

    def run(w: Waves) -> None:
        senders = ... if w.active is None else w.active
        received = np.zeros(w.shape, np.uint32)
        received.put((lane(w) + w.first_lanes)[senders], value(w)[senders])
        write(w, received)

    return run


def _swizzled_lane(pattern: int, lane: int) -> int:
    mask, within = pattern & 31, lane & 31
    if pattern >= 0xE000:
        source = int(f"{within:05b}"[::-1], 2) >> mask.bit_count() | within & mask
    elif pattern >= 0xC000:
        rotation = (pattern >> 5 & 31) * (-1 if pattern >> 10 & 1 else 1)
        source = within & mask | (within + rotation) & ~mask & 31
    elif pattern >= 0x8000:
        source = within & ~3 | pattern >> 2 * (within & 3) & 3
    else:
        source = (within & mask | pattern >> 5 & 31) ^ pattern >> 10 & 31
    return lane & 32 | source


@binds("ds_swizzle_b32")
def _swizzle(operands: Operands) -> Action:
    i = operands.instruction
    assert i.vector_address is not None
    write, value = operands.register_writer(i.destination, "u32"), operands.words(i.vector_address, "u32")
    sources = np.array([_swizzled_lane(i.immediate, lane) for lane in range(operands.gpu.wave_size)])
    return lambda w: write(w, _gather_active(w, value(w), sources), w.active)


def _indexed_move(operands: Operands, offsets: Callable[[int], tuple[int, int]]) -> Action:
    """A move with `offsets(M0)` added to its source's and its destination's numbers.

    Past the kernel's registers, the hardware reads v0 and drops a write. Compilers rely on that being
    harmless, for an index whose result is never used.
    """
    i, end = operands.instruction, V0 + operands.context.vector_registers
    operands.registers(i.destination, 1, written=True)
    plain = operands.words(i.sources[0], "u32")

    def run(w: Waves) -> None:
        source_offset, destination_offset = offsets(uniform(w.s[M0]))
        source, destination = i.sources[0] + source_offset, i.destination + destination_offset
        value = w.v[source if source < end else V0] if source_offset and i.sources[0] >= V0 else plain(w)
        if destination < end:
            word_writer(destination)(w, value, w.active)

    return run


@binds("v_movrels_b32", "v_movreld_b32", "v_movrelsd_b32")
def _relative_move(operands: Operands) -> Action:
    indexed = operands.instruction.mnemonic.split("_")[1].removeprefix("movrel")
    return _indexed_move(operands, lambda m0: (m0 * ("s" in indexed), m0 * ("d" in indexed)))


@binds("v_mov_b32")
def _move(operands: Operands) -> Action:
    """CDNA has an indexing mode in place of relative moves. Compilers use it on moves alone."""
    plain = bind_operation(operands, OPERATIONS["v_mov_b32"])
    if not operands.gpu.family.cdna:
        return plain
    indexed = _indexed_move(
        operands.unnamed(),
        lambda m0: ((m0 & 255) * bool(m0 & _INDEX_SOURCE), (m0 & 255) * bool(m0 & _INDEX_DESTINATION)),
    )
    return lambda w: indexed(w) if w.mode & _INDEXING else plain(w)


@binds("s_set_gpr_idx_on")
def _start_indexing(operands: Operands) -> Action:
    index, roles = operands.instruction.sources
    read = operands.scalar_source(index, "u32")

    def run(w: Waves) -> None:
        w.s[M0] = each(lambda m0, value: m0 & ~0xF0FF | (roles & 15) << 12 | value & 255, w.s[M0], read(w))
        w.set_mode(w.mode | _INDEXING)

    return run


@binds("s_set_gpr_idx_off")
def _stop_indexing(operands: Operands) -> Action:
    return lambda w: w.set_mode(w.mode & ~_INDEXING)


@binds("s_movrels_b32", "s_movrels_b64", "s_movreld_b32", "s_movreld_b64")
def _relative_scalar_move(operands: Operands) -> Action:
    i, type = operands.instruction, f"u{operands.instruction.mnemonic[-2:]}"
    operands.scalar_destination(i.destination, type)
    operands.scalar_source(i.sources[0], type)
    indexes_source = "movrels" in i.mnemonic

    def run(w: Waves) -> None:
        index, indexed = uniform(w.s[M0]), Operands(i, operands.context, [], Usage())
        if (i.sources[0] if indexes_source else i.destination) + index >= operands.gpu.scalar_registers:
            if not indexes_source:
                return
            index = -i.sources[0]
        value = indexed.scalar_source(i.sources[0] + index * indexes_source, type)(w)
        indexed.scalar_destination(i.destination + index * (not indexes_source), type)(w, value)

    return run
