"""Loads and stores, in every address space."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from functools import partial

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import NULL
from ptxlate.emulator.semantics.addressing import locator, parts, pick
from ptxlate.emulator.semantics.operands import WORD, Action, Locator, Operands, half_writer, word_writer
from ptxlate.emulator.semantics.registry import Binder, binds_family
from ptxlate.emulator.waves import Waves, collapse, each

_ACCESS = re.compile(r"(?:ds|global|flat|scratch|buffer)_(load|store)_([biu])(\d+)(_d16(?:_hi)?)?")
_PAIR = re.compile(r"ds_(load|store)_2addr(_stride64)?_b(\d+)")
_SCALAR_LOAD = re.compile(r"s_load_([biu])(\d+)")


@binds_family
def _accesses(name: str) -> Binder | None:
    if found := _ACCESS.fullmatch(name):
        size, half = int(found[3]) // 8, found[4] or ""
        if found[1] == "store":
            return partial(_bind_store, size=size, half=half)
        return partial(_bind_load, size=size, signed=found[2] == "i", half=half)
    if found := _PAIR.fullmatch(name):
        bind = _bind_load_pair if found[1] == "load" else _bind_store_pair
        return partial(bind, size=int(found[3]) // 8, stride=64 if found[2] else 1)
    if found := _SCALAR_LOAD.fullmatch(name):
        return partial(_bind_scalar_load, size=int(found[2]) // 8, signed=found[1] == "i")
    return None


def fetch(w: Waves, locate: Locator, size: int) -> Array:
    """`size` bytes for each lane of the group, in one dimension. Lanes that are off get zeros."""
    data = None
    for lanes, store, offsets in parts(w, locate):
        if lanes is None:
            return store.window(size)[offsets]
        if data is None:
            data = np.zeros(w.count * w.shape[1], f"V{size}")
        data[lanes] = store.window(size)[offsets]
    return np.zeros(w.count * w.shape[1], f"V{size}") if data is None else data


def words_writer(registers: range) -> Callable[[Waves, Array], None]:
    """Spreads what `fetch` gives over the registers."""
    writers = [word_writer(number) for number in registers]

    def write(w: Waves, data: Array) -> None:
        words = data.view(np.uint32).reshape(*w.shape, len(writers))
        for n, writer in enumerate(writers):
            writer(w, np.ascontiguousarray(words[..., n]), w.active)

    return write


def words_reader(registers: range) -> Callable[[Waves], Array]:
    """The registers' bytes as one element for each lane."""
    element = np.dtype(f"V{4 * len(registers)}")

    def read(w: Waves) -> Array:
        words = np.empty((*w.shape, len(registers)), np.uint32)
        for n, number in enumerate(registers):
            words[..., n] = w.v[number]
        return words.view(element)

    return read


def _bind_load(operands: Operands, size: int, signed: bool, half: str) -> Action:
    registers = operands.registers(operands.instruction.destination, max(1, size // 4), written=True)
    if size > 4 and operands.instruction.encoding == "MUBUF":
        return _loader(_word_locators(operands, size, writes=False), registers)
    locate = locator(operands, size, writes=False)
    if size >= 4:
        write_words = words_writer(registers)
        return lambda w: write_words(w, fetch(w, locate, size))
    element, extended = np.dtype(f"{'i' if signed else 'u'}{size}"), np.uint16 if half else np.uint32
    write = word_writer(registers[0])
    if half:
        write = half_writer(registers[0], half.endswith("hi"), operands.gpu.half_loads_preserve)
    return lambda w: write(
        w, fetch(w, locate, size).view(element).astype(extended).reshape(w.shape), w.active
    )


def _storer(locate: Locator, read: Callable[[Waves], Array], size: int) -> Action:
    def store_lanes(w: Waves) -> None:
        data = read(w)
        for lanes, store, offsets in parts(w, locate):
            store.window(size)[offsets] = pick(data, lanes)
        w.launch.epoch += 1

    return store_lanes


def _bind_store(operands: Operands, size: int, half: str) -> Action:
    if size > 4 and operands.instruction.encoding == "MUBUF":
        words = operands.registers(operands.instruction.sources[0], size // 4)
        return _storers(_word_locators(operands, size, writes=True), [range(n, n + 1) for n in words])
    locate = locator(operands, size, writes=True)
    registers = operands.registers(operands.instruction.sources[0], max(1, size // 4))
    if size >= 4:
        return _storer(locate, words_reader(registers), size)
    shift = 16 if half else 0
    return _storer(locate, lambda w: (w.v[registers[0]] >> shift).astype(f"u{size}").view(f"V{size}"), size)


def _pair_locators(operands: Operands, size: int, stride: int, writes: bool) -> list[Locator]:
    second, first = divmod(operands.instruction.immediate, 256)
    views = ((operands, first), (operands.unnamed(), second))
    return [locator(view, size, writes, offset * size * stride) for view, offset in views]


def _word_locators(operands: Operands, size: int, writes: bool) -> list[Locator]:
    """A buffer's range is checked for each word."""
    first = operands.instruction.immediate
    return [locator(operands.unnamed() if n else operands, 4, writes, first + n) for n in range(0, size, 4)]


def _loader(locators: list[Locator], registers: range) -> Action:
    """Equal shares of the registers come each from its own place."""
    share = len(registers) // len(locators)
    writers = [words_writer(registers[n : n + share]) for n in range(0, len(registers), share)]

    def load(w: Waves) -> None:
        for write, data in zip(writers, [fetch(w, locate, 4 * share) for locate in locators], strict=True):
            write(w, data)

    return load


def _storers(locators: list[Locator], shares: list[range]) -> Action:
    stores = [
        _storer(at, words_reader(share), 4 * len(share)) for at, share in zip(locators, shares, strict=True)
    ]

    def store_all(w: Waves) -> None:
        for store in stores:
            store(w)

    return store_all


def _bind_load_pair(operands: Operands, size: int, stride: int) -> Action:
    registers = operands.registers(operands.instruction.destination, size // 2, written=True)
    return _loader(_pair_locators(operands, size, stride, writes=False), registers)


def _bind_store_pair(operands: Operands, size: int, stride: int) -> Action:
    locators = _pair_locators(operands, size, stride, writes=True)
    return _storers(
        locators, [operands.registers(number, size // 4) for number in operands.instruction.sources]
    )


def _bind_scalar_load(operands: Operands, size: int, signed: bool) -> Action:
    i, count = operands.instruction, max(1, size // 4)
    assert i.scalar_address is not None
    operands.scalar_registers(i.destination, count, written=True)
    base = operands.scalar_source(i.scalar_address, "u64")
    offset = (operands.unnamed() if i.scalar_offset is None else operands).scalar_source(
        NULL if i.scalar_offset is None else i.scalar_offset, "u32"
    )
    layout = f"<{count}I" if size >= 4 else {1: "<b", 2: "<h"}[size]
    unpack = struct.Struct(layout if signed else layout.upper()).unpack
    alignment = -min(size, 4)  # the hardware ignores an address's low bits

    def load(w: Waves) -> None:
        address = each(lambda a, b: (a + b + i.immediate & alignment) % (1 << 64), base(w), offset(w))
        addresses = address if isinstance(address, list) else [address]
        read = w.launch.memory.read_scalar
        rows = [unpack(read(at, size, wave * w.shape[1])) for wave, at in enumerate(addresses)]
        for n, values in enumerate(zip(*rows, strict=True)):
            w.s[i.destination + n] = collapse([value & WORD for value in values])

    return load
