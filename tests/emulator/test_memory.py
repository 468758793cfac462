from dataclasses import replace

import numpy as np
import pytest

from ptxlate.emulator import Machine
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.memory import Memory
from ptxlate.errors import PtxlateError
from ptxlate.targets import find_target


def read_words(memory, addresses):
    words = np.zeros(len(addresses), np.uint32)
    for lanes, store, offsets in memory.resolve(np.array(addresses, np.uint64), None, 4, writes=False):
        words[... if lanes is None else lanes] = store.window(4)[offsets].view(np.uint32)
    return words.tolist()


def test_allocations_are_aligned_garbage():
    memory = Memory()
    addresses = [memory.allocate(size) for size in (1, 0, 300_000)]
    assert [address % 256 for address in addresses] == [0, 0, 0]
    assert memory.view(addresses[2], 300_000).all()


def test_a_view_stays_inside_its_allocation():
    memory = Memory()
    address = memory.allocate(10)
    memory.view(address + 2, 8)[:] = 7
    assert memory.view(address + 9, 1) == 7
    for start, size in ((address + 3, 8), (address - 1, 2), (0, 1), (address, -1)):
        with pytest.raises(PtxlateError, match="outside every allocation"):
            memory.view(start, size)


def test_freed_memory_never_comes_back():
    memory = Memory()
    address = memory.allocate(64)
    memory.free(address)
    assert memory.allocate(64) != address
    for misuse in (
        lambda: memory.view(address, 1),
        lambda: memory.free(address),
        lambda: memory.allocate(1 << 50),
    ):
        with pytest.raises(PtxlateError):
            misuse()


def test_lanes_may_reach_several_allocations_at_any_alignment():
    memory = Memory()
    first, second = memory.allocate(8), memory.allocate(8)
    memory.view(first, 8)[:], memory.view(second, 8)[:] = range(8), 255
    assert read_words(memory, [first + 1, second, first + 4]) == [0x04030201, 0xFFFFFFFF, 0x07060504]
    with pytest.raises(Fault, match="offset 5 of an allocation of 8 bytes") as caught:
        read_words(memory, [first, second, second + 5])
    assert caught.value.lane == 2


def test_attachments_share_host_memory_and_may_overlap():
    memory, host = Memory(), np.arange(8, dtype=np.uint32)
    start = host.ctypes.data
    for offset, size in ((0, 20), (16, 16), (0, 20)):
        memory.attach(start + offset, size)
    memory.view(start, 32).view(np.uint32)[7] = 70
    assert host[7] == 70
    memory.detach(start, 20)
    memory.detach(start + 16, 16)
    assert read_words(memory, [start + 16]) == [4]
    with pytest.raises(Fault):
        read_words(memory, [start + 20])
    with pytest.raises(PtxlateError, match="not attached"):
        memory.detach(start + 16, 16)


def test_a_gpu_that_cannot_be_emulated():
    with pytest.raises(PtxlateError, match="cannot run gfx906; it runs gfx1030"):
        Machine(replace(find_target("gfx90a"), name="gfx906"))


def test_a_bad_time_limit(monkeypatch):
    monkeypatch.setenv("PTXLATE_EMULATOR_TIME_LIMIT", "soon")
    with pytest.raises(PtxlateError, match="positive number of seconds"):
        Machine(find_target("gfx1100"))
