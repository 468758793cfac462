"""The launches with hidden arguments: cooperative ones, and those with more shared memory than the GPU."""

from pathlib import Path

import numpy as np
import pytest

import ptxlate
from ptxlate import PtxlateError

PTX = Path(__file__).parent / "data" / "cooperative.ptx"
BLOCKS, THREADS, ROUNDS = 3, 64, 2


def traded():
    cells = np.arange(BLOCKS * THREADS, dtype=np.uint32)
    for _ in range(ROUNDS):
        cells = 2 * np.roll(cells, -THREADS - 1) + np.arange(len(cells), dtype=np.uint32)
    return cells


def trade(device, source=PTX, **how):
    cells = device.to_device(np.arange(BLOCKS * THREADS, dtype=np.uint32))
    device.load(source)["trade"].launch(BLOCKS, THREADS, cells, ROUNDS, **how)
    device.synchronize()
    return cells.to_numpy()


@pytest.mark.parametrize("shared", [0, 100_000])
def test_blocks_meet(device, shared):
    np.testing.assert_array_equal(trade(device, cooperative=True, shared=shared), traded())
    np.testing.assert_array_equal(trade(device, cooperative=True, stream=device.stream()), traded())


def test_cupys_spelling(device):
    cells = device.to_device(np.arange(BLOCKS * THREADS, dtype=np.uint32))
    device.load(PTX)["trade"]((BLOCKS,), (THREADS,), (cells, ROUNDS), cooperative=True)
    np.testing.assert_array_equal(cells.to_numpy(), traded())


def test_an_ordinary_launch_has_no_workspace(device):
    np.testing.assert_array_equal(trade(device), np.arange(BLOCKS * THREADS))


def test_a_grid_that_cannot_be_resident_is_refused(device):
    kernel = device.load(PTX)["trade"]
    most = kernel.resident_blocks(THREADS)
    with pytest.raises(PtxlateError, match=f"can have {most} such blocks on .*, not {most + 1}"):
        kernel.launch(most + 1, THREADS, None, 0, cooperative=True)


def test_a_code_object_must_be_compiled_for_it(emulator):
    def code(**options):
        return ptxlate.compile(PTX, arch=emulator.properties.arch, **options).data

    with pytest.raises(PtxlateError, match="compile it with --cooperative"):
        trade(emulator, code(), cooperative=True)
    with pytest.raises(PtxlateError, match="compile it with --big-shared"):
        trade(emulator, code(), shared=100_000)
    ready = code(cooperative=True, big_shared=True)
    np.testing.assert_array_equal(trade(emulator, ready, cooperative=True, shared=100_000), traded())


def test_all_of_nvidias_shared_memory(device, caplog):
    kernel, most = device.load(PTX)["last_words"], 227 << 10
    out = device.empty((2, 32), np.uint32)
    for shared in (4096, 70_000, most):
        kernel.launch(2, 32, out, shared=shared)
        np.testing.assert_array_equal(out.to_numpy(), shared + np.arange(64).reshape(2, 32)[:, ::-1])
    assert caplog.text.count("the rest lies in global memory") == 1
    with pytest.raises(PtxlateError, match=f"{most + 1} of dynamic shared memory; this GPU has"):
        kernel.launch(2, 32, out, shared=most + 1)
