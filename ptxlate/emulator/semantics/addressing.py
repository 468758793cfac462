"""Where each lane of a memory instruction points: into global memory, LDS or scratch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from ptxlate.emulator.arrays import Array
from ptxlate.emulator.encoding.instruction import ZERO
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE, Part
from ptxlate.emulator.semantics.operands import WORD, Locator, Operands, Reader, column
from ptxlate.emulator.waves import Waves

_ADDS_THREAD_ID = 1 << 23  # in the last word of a buffer resource


def pick(value: Array, lanes: Array | None) -> Array:
    return value.ravel() if lanes is None else value.take(lanes)


def parts(w: Waves, locate: Locator) -> Iterable[Part]:
    if w.active is None:
        return locate(w, None)
    lanes = np.flatnonzero(w.active)
    return locate(w, lanes) if len(lanes) else ()


def blame(lanes: Array | None, wrong: Array) -> int:
    """The first lane for which `wrong` holds."""
    return int(wrong.argmax() if lanes is None else lanes[wrong.argmax()])


def _check(offsets: Array, lanes: Array | None, size: int, writes: bool, limit: int, space: str) -> None:
    if int(offsets.max()) + size > limit:
        wrong = offsets.astype(np.int64) + size > limit
        offset = int(offsets.view(np.int32)[wrong.argmax()])
        access = f"{'write' if writes else 'read'} of {size} bytes at offset {offset}"
        raise Fault(f"{access}, outside the {limit} bytes of {space}", blame(lanes, wrong), "address")


def _in_lds(w: Waves, offsets: Array, lanes: Array | None, size: int, writes: bool) -> Part:
    _check(offsets, lanes, size, writes, w.batch.lds_bytes, "the block's shared memory")
    return lanes, w.batch.lds, pick(w.lds_bases, lanes) + offsets


def _in_scratch(w: Waves, offsets: Array, lanes: Array | None, size: int, writes: bool) -> Part:
    _check(offsets, lanes, size, writes, w.batch.scratch_bytes, "the thread's stack (scratch memory)")
    return lanes, w.batch.scratch, pick(w.scratch_bases, lanes) + offsets


def locator(operands: Operands, size: int, writes: bool, offset: int | None = None) -> Locator:
    """For accesses of `size` bytes, at the instruction's own offset unless another is given."""
    locate = _locator(operands, size, writes, operands.instruction.immediate if offset is None else offset)
    operands.usage.accesses.append((locate, size, writes))
    return locate


def _locator(operands: Operands, size: int, writes: bool, offset: int) -> Locator:
    space = operands.instruction.mnemonic.partition("_")[0]
    if space == "buffer":
        return _buffer(operands, offset, size, writes)
    if space == "global":
        address, displacement = _global_address(operands), np.uint64(offset % (1 << 64))
        return lambda w, lanes: w.launch.memory.resolve(
            pick(address(w), lanes) + displacement, lanes, size, writes
        )
    if space == "flat":
        return _flat(_global_address(operands), offset, size, writes)
    local = _local_address(operands)
    within, wrapped = _in_lds if space == "ds" else _in_scratch, np.uint32(offset & WORD)
    return lambda w, lanes: (within(w, pick(w.spread(local(w)), lanes) + wrapped, lanes, size, writes),)


def _global_address(operands: Operands) -> Reader:
    i = operands.instruction
    assert i.vector_address is not None
    if i.scalar_address is None:
        return operands.words(i.vector_address, "u64")
    offset, base = operands.words(i.vector_address, "u32"), operands.words(i.scalar_address, "u64")
    return lambda w: offset(w).astype(np.uint64) + base(w)


def _local_address(operands: Operands) -> Reader:
    i = operands.instruction
    terms = [operands.words(n, "u32") for n in (i.vector_address, i.scalar_address) if n is not None]
    if len(terms) == 2:
        return lambda w: terms[0](w) + terms[1](w)
    return terms[0] if terms else lambda w: column(0)


def _buffer(operands: Operands, immediate: int, size: int, writes: bool) -> Locator:
    """Lanes outside a buffer's range take no part: they load zeros, and their stores are dropped."""
    i, cdna = operands.instruction, operands.gpu.family.cdna
    assert i.scalar_address is not None and i.scalar_offset is not None
    named = [n for n in (i.buffer_index, i.vector_address) if n is not None]
    if named:
        operands.registers(named[0], len(named))
    operands.scalar_registers(i.scalar_address, 4)
    shared, unnamed = operands.words(i.scalar_offset, "u32"), operands.unnamed()
    resource = [unnamed.words(i.scalar_address + n, "u32") for n in range(4)]
    index, own = (unnamed.words(ZERO if n is None else n, "u32") for n in (i.buffer_index, i.vector_address))

    def locate(w: Waves, lanes: Array | None) -> Iterable[Part]:
        offset, flags = own(w) + np.uint32(immediate), resource[3](w)
        if (flags & _ADDS_THREAD_ID).all():  # scratch, whose scalar offsets count the bytes of a whole wave
            offset = offset + (resource[0](w) + shared(w)) // w.shape[1]
            return (_in_scratch(w, pick(w.spread(offset), lanes), lanes, size, writes),)
        low, high, records = (read(w).astype(np.int64) for read in resource[:3])
        if (high >> (31 if cdna else 30)).any() or (flags & _ADDS_THREAD_ID).any():
            raise Fault("the emulator does not have swizzled buffers")
        stride, offset = high >> 16 & 0x3FFF, offset.astype(np.int64)
        if operands.gpu.generation == "rdna4":
            stride = stride * np.array([1, 4, 8, 32])[flags >> 18 & 3]
        if cdna:
            inside = offset < records if i.buffer_index is None else index(w) < records
        else:
            numbered = index(w) < records
            raw = offset + size <= records - shared(w)
            inside = np.choose(
                flags >> 28 & 3, (numbered & (offset + size <= stride), numbered, records > 0, raw)
            )
        addresses = ((high & 0xFFFF) << 32 | low) + shared(w) + stride * index(w) + offset
        lanes = np.flatnonzero(w.spread(inside)) if lanes is None else lanes[pick(w.spread(inside), lanes)]
        chosen = pick(w.spread(addresses), lanes).view(np.uint64)
        return w.launch.memory.resolve(chosen, lanes, size, writes) if len(lanes) else ()

    return locate


def _flat(address: Reader, offset: int, size: int, writes: bool) -> Locator:
    displacement = np.uint64(offset % (1 << 64))

    def locate(w: Waves, lanes: Array | None) -> Iterator[Part]:
        base = pick(address(w), lanes)
        # The hardware chooses the space before it adds the offset.
        apertures, addresses = base >> 32, base + displacement
        if apertures.max() >= SHARED_APERTURE:
            numbers = np.arange(len(base)) if lanes is None else lanes
            for aperture, within in ((SHARED_APERTURE, _in_lds), (PRIVATE_APERTURE, _in_scratch)):
                if (chosen := apertures == aperture).any():
                    yield within(w, addresses[chosen].astype(np.uint32), numbers[chosen], size, writes)
            rest = (apertures != SHARED_APERTURE) & (apertures != PRIVATE_APERTURE)
            addresses, lanes = addresses[rest], numbers[rest]
        if len(addresses):
            yield from w.launch.memory.resolve(addresses, lanes, size, writes)

    return locate
