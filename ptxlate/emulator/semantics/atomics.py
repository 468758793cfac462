"""Atomic operations on LDS and global memory. Lanes take their turns in order."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.semantics.addressing import blame, locator, parts, pick
from ptxlate.emulator.semantics.floating import extreme
from ptxlate.emulator.semantics.integer import pack_halves
from ptxlate.emulator.semantics.loads import words_reader, words_writer
from ptxlate.emulator.semantics.modifiers import dtype_of
from ptxlate.emulator.semantics.operands import Action, Operands, bits_of
from ptxlate.emulator.semantics.registry import Binder, binds_family
from ptxlate.emulator.semantics.rounding import bits, flush, to_bfloat16
from ptxlate.emulator.waves import Waves

Update = Callable[..., Array]  # from the old value and the data to the new value

_ATOMIC = re.compile(r"(?:ds|(?:global|flat|buffer)_atomic)_([a-z_]+?)(?:_num)?(?:_rtn)?_(b?[biuf]\d\d)")


def _add_halves(old: Array, data: Array) -> Array:
    return (old.view(np.float16) + data.view(np.float16)).view(np.uint32)


def _add_bfloats(old: Array, data: Array) -> Array:
    low = (old << 16).view(np.float32) + (data << 16).view(np.float32)
    high = (old & 0xFFFF0000).view(np.float32) + (data & 0xFFFF0000).view(np.float32)
    return pack_halves(to_bfloat16(low), to_bfloat16(high))


def _swap_if_equal(old: Array, new: Array, expected: Array) -> Array:
    return np.where(old == expected, new, old)


_UPDATES: dict[str, Update] = {
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
    "rsub": lambda old, data: data - old,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "cond_sub": lambda old, data: np.where(old >= data, old - data, old),
    **dict.fromkeys(("csub", "sub_clamp"), lambda old, data: np.where(old >= data, old - data, 0)),
    **dict.fromkeys(("swap", "storexchg"), lambda old, data: data),
    **dict.fromkeys(("cmpswap", "cmpstore"), _swap_if_equal),
    "cmpst": lambda old, expected, new: _swap_if_equal(old, new, expected),
    "mskor": lambda old, mask, data: old & ~mask | data,
}
_FLOAT_UPDATES: dict[str, Update] = {
    "min": partial(extreme, largest=False, nans="none"),
    "max": partial(extreme, largest=True, nans="none"),
}
_TWO_DATA = ("cmpswap", "cmpstore", "cmpst", "mskor")


@binds_family
def _atomics(name: str) -> Binder | None:
    found = _ATOMIC.fullmatch(name)
    if not found:
        return None
    kind, type = found.groups()
    if kind == "pk_add":
        return partial(_bind, kind=kind, type="u32", update=_add_halves if type == "f16" else _add_bfloats)
    update = (_FLOAT_UPDATES.get(kind) if type[0] == "f" else None) or _UPDATES.get(kind)
    return update and partial(_bind, kind=kind, type=type, update=update)


def _data_registers(operands: Operands, words: int, count: int) -> list[range]:
    i = operands.instruction
    if i.encoding == "DS":
        return [operands.registers(number, words) for number in i.sources[:count]]
    registers = operands.registers(i.sources[0], words * count)
    return [registers[n * words :][:words] for n in range(count)]


def _bind(operands: Operands, kind: str, type: str, update: Update) -> Action:
    i, size, dtype = operands.instruction, bits_of(type) // 8, dtype_of(type)
    result = operands.unnamed() if i.encoding == "MUBUF" else operands  # there it replaces the data
    write = words_writer(result.registers(i.destination, size // 4, written=True)) if i.returns else None
    locate, operands.usage.atomic = locator(operands, size, writes=True), True
    readers = [words_reader(r) for r in _data_registers(operands, size // 4, 1 + (kind in _TWO_DATA))]
    always_flushes = kind == "add" and operands.gpu.global_float_add_flushes

    def flushing(*values: Array) -> Array:
        return flush(update(*map(flush, values)))

    def run(w: Waves) -> None:
        data = [read(w).view(dtype) for read in readers]
        returned = np.zeros(w.count * w.shape[1], dtype)
        for lanes, store, offsets in parts(w, locate):
            in_lds = w.batch.lds_bytes > 0 and store is w.batch.lds
            misaligned = (offsets + store.address) % size != 0
            if misaligned.any():
                cause = f"an atomic on {size} bytes is not aligned to them"
                raise Fault(cause, blame(lanes, misaligned), "alignment")
            flushes = type == "f32" and (w.modes[0].flush_inputs or (always_flushes and not in_lds))
            memory = store.window(size).view(dtype)
            before = memory[offsets]
            old = _in_turn(flushing if flushes else update, memory, offsets, [pick(d, lanes) for d in data])
            returned[... if lanes is None else lanes] = old
            w.launch.epoch += not np.array_equal(bits(before), bits(memory[offsets]))
        if write:
            write(w, returned)

    return run


def _in_turn(update: Update, memory: Array, offsets: Array, data: list[Array]) -> Array:
    """Applies the update for each lane after the other, and gives what each one found."""
    order = np.argsort(offsets, kind="stable")
    _, starts, counts = np.unique(offsets[order], return_index=True, return_counts=True)
    found = np.empty(len(offsets), memory.dtype)
    if isinstance(update, np.ufunc) and len(starts) < counts.max():
        for lanes in np.split(order, starts[1:]):
            offset = offsets[lanes[0]]
            values = update.accumulate(np.append(memory[offset], data[0][lanes]), dtype=memory.dtype)
            found[lanes], memory[offset] = values[:-1], values[-1]
        return found
    for turn in range(counts.max()):
        lanes = order[starts[counts > turn] + turn]
        at = offsets[lanes]
        found[lanes] = old = memory[at]
        memory[at] = update(old, *(values[lanes] for values in data))
    return found
