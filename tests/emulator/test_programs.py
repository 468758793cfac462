"""Kernels that clang builds give the answers that NumPy does, and wrong ones are reported."""

import numpy as np
import pytest

from ptxlate.errors import PtxlateError
from tests.emulator.disassembly import disagreements
from tests.emulator.support import FAMILIES, SIBLINGS, Gpu, clang_file, samples

pytestmark = pytest.mark.tools

BUILDS = [(arch, "-mcode-object-version=5") for arch in FAMILIES] + [(arch, "-O3") for arch in SIBLINGS]
WIDE_WAVES = [(arch, "-mwavefrontsize64", "-DWAVE64") for arch in ("gfx1030", "gfx1100", "gfx1201")]


@pytest.fixture(params=[*BUILDS, ("gfx1100", "-O0"), ("gfx942", "-O0"), *WIDE_WAVES], ids=" ".join)
def gpu(request):
    return Gpu(request.param[0], clang_file("programs.cl", *request.param))


@pytest.fixture(params=BUILDS[:3], ids=FAMILIES)
def family(request):
    return Gpu(request.param[0], clang_file("programs.cl", *request.param))


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_decoder_agrees_with_objdump(build):
    wrong, compared = disagreements(clang_file("programs.cl", *build))
    assert wrong == []
    assert compared > 300


def test_three_dimensions(gpu):
    out = np.zeros((6, 9, 14), np.uint32)
    gpu.run("coordinates", (2, 3, 2), (7, 3, 3), out)
    z, y, x = np.indices(out.shape)
    assert (out == x | y << 8 | z << 16).all()


def collatz_steps(n):
    return 0 if n <= 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


def test_lanes_and_waves_that_part_ways(gpu):
    values = np.arange(300, dtype=np.uint32)
    gpu.run("collatz", 3, 100, values)
    assert values.tolist() == [collatz_steps(n) for n in range(300)]


@pytest.mark.parametrize("together", [True, False])
def test_barriers_with_waves_that_exit(gpu, together):
    values, sums = samples(np.int32, 3 * 256, 1) >> 10, np.zeros(3, np.int32)
    gpu.machine.waves_together = together
    gpu.run("block_sum", 3, 256, values, sums)
    assert (sums == values.reshape(3, -1).sum(1)).all()


def test_waves_run_apart_expose_a_missing_barrier(family):
    values = np.arange(128, dtype=np.uint32)
    family.machine.waves_together = False
    family.run("reverse_without_barrier", 1, 128, values)
    assert values[-1] == 0
    assert values[0] != 127


def test_scratch(family):
    rows = samples(np.int16, 70 * 100, 2).reshape(70, 100)
    expected = np.sort(rows)
    family.run("sort_privately", 2, 35, rows)
    assert (rows == expected).all()


def test_indexed_registers(gpu):
    rows, index = samples(np.uint32, 128 * 16, 3).reshape(128, 16), np.arange(128, dtype=np.uint32) * 7 % 16
    expected, threads = rows.copy(), np.arange(128)
    expected[threads, index] = rows[threads, index[threads // 64]] + 1
    gpu.run("index_registers", 2, 64, rows, index)
    assert (rows == expected).all()


def test_recursion(gpu):
    values = np.arange(80, dtype=np.uint32) % 8
    gpu.run("recurse", 1, 80, values)
    assert values.tolist() == [0, 1, 1, 2, 3, 5, 8, 13] * 10


def test_no_setting_gives_a_stack_more_than_hip_does(family):
    family.machine.stack_bytes = 1 << 17
    with pytest.raises(PtxlateError, match="outside the 16384 bytes of the thread's stack"):
        family.run("recurse", 1, 1, np.array([5000], np.uint32))


def test_the_stack_has_a_limit(family):
    with pytest.raises(PtxlateError, match="outside the 1024 bytes of the thread's stack"):
        family.run("recurse", 1, 1, np.array([500], np.uint32))


def test_variables_and_relocations(gpu):
    address, size = gpu.image.variable("squares")
    gpu.machine.memory.view(address, size).view(np.int32)[3] = 100
    out = np.zeros(4, np.int32)
    gpu.run("use_variables", 1, 4, out)
    assert out.tolist() == [100, 101, 104, 200]


def test_generic_pointers(gpu):
    values = np.zeros(96, np.int32)
    gpu.run("generic_pointers", 1, 96, values)
    assert values.tolist() == [200101, 201100, 200101] * 32


def test_atomics(gpu):
    keys, bins = samples(np.uint32, 200, 4) >> 1, np.zeros(18, np.uint32)
    tickets, total = np.zeros(200, np.uint32), np.zeros(1, np.float32)
    gpu.run("histogram", 2, 100, keys, bins, tickets, total)
    assert bins.tolist() == [*np.bincount(keys % 16, minlength=16), 200, keys.max()]
    assert sorted(tickets) == list(range(200))
    assert total[0] == (keys % 16).sum()


def test_waves_that_wait_for_each_other(gpu):
    order = np.zeros(12, np.uint32)
    gpu.run("relay", 3, 4 * gpu.lanes, np.zeros(1, np.uint32), order, np.uint32(12))
    assert order.tolist() == list(range(11, -1, -1))


def test_blocks_that_wait_for_the_whole_grid(family):
    seen = np.zeros(40 * 512, np.uint32)
    family.run("grid_barrier", 40, 512, np.zeros(1, np.uint32), seen, np.uint32(40))
    assert (seen == 40).all()


def test_moves_across_lanes(gpu):
    values, out = samples(np.int32, 128, 5).reshape(-1, gpu.lanes), np.zeros((128, 8), np.int32)
    gpu.run("across_lanes", 1, 128, values, out)
    lane = np.arange(gpu.lanes)
    reach = 32 if gpu.machine.target.family in ("RDNA2", "RDNA3") else gpu.lanes  # of a permute
    expected = [
        values[:, lane & -reach | (lane * 5 + 1) % reach],
        values[:, lane ^ 5],
        np.where(lane % 16 >= 2, values[:, lane - 2], -1),
        values + values[:, lane ^ 3],
        values[:, 7:8],
        (values > 0).sum(1, keepdims=True),
        values[:, lane & -reach | (lane - 3) % reach],
        np.where(lane > 4, values[:, 5:6], 0),
    ]
    assert (out == np.stack(np.broadcast_arrays(*expected), -1).reshape(128, 8)).all()


def test_clocks_advance(gpu):
    elapsed = np.zeros(1, np.uint64)
    gpu.run("time_a_nap", 1, 1, elapsed)
    ticks = elapsed[0] * (4 if gpu.machine.target.name == "gfx90a" else 1)  # its clock runs at 25 MHz
    assert 128 <= ticks < 250


def test_counts(family):
    one, three = (
        family.run("block_sum", n, 256, np.ones(768, np.int32), np.zeros(3, np.int32)) for n in (1, 3)
    )
    assert three.total == 3 * one.total == (one + one + one).total
    assert one.total == one.vector + one.scalar + one.shared + one.memory == one.by_address.total()
    assert one.by_mnemonic["s_endpgm"] == one.by_address[min(one.by_address)] == 256 // family.lanes
    assert one.between(0, min(one.by_address) + 1).total == 256 // family.lanes


def test_a_bad_access_names_kernel_block_thread_and_instruction(family):
    with pytest.raises(PtxlateError) as caught:
        family.run("store_at", 2, 128, np.zeros(10, np.int32), np.int32(10))
    for part in ("'store_at'", "block (1, 0, 0)", "thread (70, 0, 0)", "global_store_", "offset 40 of"):
        assert part in str(caught.value)


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        ("store_at", (np.zeros(10, np.int32), np.int32(-1)), "write of 4 bytes .* at offset -4"),
        ("store_at", (np.uint64(0), np.int32(0)), "at 0x0, outside every allocation"),
        (
            "load_shared_at",
            (np.zeros(128, np.int32), np.int32(64)),
            r"256 bytes of .*shared.*\n.*thread \(3,",
        ),
        ("add_at", (np.zeros(16, np.int8), np.int32(2)), "not aligned"),
        ("trap_in", (np.uint32(133),), r"trap\n  in block \(1, 0, 0\), thread \(5, 0, 0\)"),
        ("wait_for", (np.zeros(1, np.uint32),), "deadlock"),
        ("count_for_ever", (np.zeros(1, np.uint32),), "runaway loop"),
        ("run_nonsense", (), "unknown instruction 0xffffffff"),
        ("store_at", (np.uint64(0),), "takes 12 bytes of arguments, and got 8"),
    ],
)
def test_faults(family, kernel, arguments, message):
    family.machine.time_limit = 0.1
    with pytest.raises(PtxlateError, match=message):
        family.run(kernel, 2, 128, *arguments)


def test_registers_and_shared_memory_start_as_garbage(family):
    registers, shared = np.zeros(64, np.uint32), np.zeros(64, np.uint32)
    family.run("use_garbage", 1, 64, registers)
    family.run("load_shared_at", 1, 64, shared, np.int32(9))
    assert shared.all()
    assert shared[3] != shared[0]
    assert len(set(registers)) == 64
