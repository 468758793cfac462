"""What holds on every device."""

import gc
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ptxlate
from ptxlate import PtxlateError
from tests.runtime.conftest import KERNELS

RAMP = np.arange(64, dtype=np.float32)
RECORD = np.dtype([("small", np.int8), ("large", np.float64), ("pointer", np.uint64)], align=True)
HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"


def refused(text):
    return pytest.raises(PtxlateError, match=re.escape(text))


def test_a_buffer_is_not_taken_for_a_host_array(device):
    buffer = device.to_device(RAMP)
    with pytest.raises(TypeError, match="to_numpy"):
        np.allclose(buffer, RAMP)
    with refused("expected an array on the host"):
        device.to_device(buffer)


def test_a_big_endian_array_is_refused(device, module):
    swapped = RAMP.astype(">f4")
    with refused("big-endian"):
        module["scale"].launch(2, 32, swapped, 2.0)
    with refused("big-endian"):
        device.copy(device.empty(64, np.float32), swapped)


def test_properties(device):
    properties = device.properties
    assert properties.wave_size in (32, 64)
    assert properties.shared_bytes >= 48 << 10
    assert (properties.memory_bytes is None) == properties.emulated == ("emulator" in str(device))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12, dtype=np.int16).reshape(3, 4),
        np.arange(12.0).reshape(3, 4).T,
        np.arange(10)[::-2],
        np.array(2.5, np.float16),
        np.zeros((0, 3), np.float32),
        np.array([(1, 2.0, 3)] * 2, RECORD),
    ],
    ids=["plain", "transposed", "strided", "scalar", "empty", "records"],
)
def test_an_array_comes_back_as_it_went(device, array):
    back = device.to_device(array).to_numpy()
    assert (back.shape, back.dtype) == (array.shape, array.dtype)
    assert np.array_equal(back, array)


def test_views_share_memory(device, module):
    buffer = device.to_device(RAMP)
    view = buffer.view(8, 4)
    assert view.address == buffer.address + 8
    module["scale"].launch(1, 4, view, 10)
    device.memset(buffer.view(28), 0)
    assert buffer.to_numpy().tolist() == [0, 1, 20, 30, 40, 50, 6] + [0] * 57
    assert buffer.view(4, (2, 2), np.uint8).to_numpy().tolist() == [[0, 0], [0x80, 0x3F]]
    with refused("a view of 8 bytes at 252 overruns a buffer of 256"):
        buffer.view(252, 2)
    with refused("offset must be from 0 to 256, not -4"):
        buffer.view(-4)


def test_a_view_keeps_its_memory_alive(device):
    view = device.to_device(RAMP).view(4 * 60)
    gc.collect()
    assert view.to_numpy().tolist() == [60, 61, 62, 63]


def test_use_after_free_is_an_error(device, module):
    buffer = device.to_device(RAMP)
    view = buffer.view(4)
    buffer.free()
    buffer.free()
    for use in (view.to_numpy, lambda: view.address, lambda: module["scale"].launch(1, 1, buffer, 2)):
        with refused("has been freed"):
            use()


def test_nothing_crosses_to_another_device(device, module, emulator):
    with refused("the buffer belongs to another device"):
        module["scale"].launch(1, 1, emulator.to_device(RAMP), 2)
    with refused("the stream belongs to another device"):
        module["nothing"].launch(1, 1, stream=emulator.stream())
    with refused("the event belongs to another device"):
        device.stream().wait(emulator.stream().record())


def test_a_closed_device_refuses_work_and_leaves_pinned_arrays(device, module):
    buffer, kernel, stream = device.to_device(RAMP), module["nothing"], device.stream()
    pinned, event = device.pinned(4, np.int32), stream.record()
    pinned[:] = 7
    device.close()
    for use in (buffer.to_numpy, stream.record, event.done, device.stream, lambda: kernel.launch(1, 1)):
        with refused("is closed"):
            use()
    assert pinned.tolist() == [7] * 4


def test_pitched_copies(device):
    source = np.arange(35, dtype=np.uint8).reshape(5, 7)
    first, second, back = device.zeros((5, 16)), device.zeros((3, 4)), np.zeros((3, 6), np.uint8)
    device.copy_2d(first, 16, source, 7, 7, 5)
    device.copy_2d(second, 4, first.view(16 + 2), 16, 4, 3)
    device.copy_2d(back, 6, second, 4, 4, 3)
    assert np.array_equal(back, np.pad(source[1:4, 2:6], ((0, 0), (0, 2))))
    with refused("the rows span 16 bytes, but the destination has 12"):
        device.copy_2d(second, 4, first, 16, 4, 4)
    with refused("the source's pitch must be from 4"):
        device.copy_2d(second, 4, first, 3, 4, 1)


def test_bad_copies(device):
    buffer = device.zeros(16)
    with refused("cannot copy 8 bytes into 16"):
        device.copy(buffer, np.zeros(8, np.uint8))
    with refused("read-only"):
        device.copy(bytes(16), buffer)
    with refused("not contiguous"):
        device.copy(buffer, np.zeros(32, np.uint8)[::2])
    with refused("not in C order"):
        device.copy(buffer, np.zeros((4, 4), np.uint8).T)
    with refused("cannot hold elements of type object"):
        device.to_device([None])
    with refused("length must be from 0"):
        device.empty(-1)
    with refused("size must be from 0"):
        device.empty((0, 1 << 40, 1 << 40))


def test_streams_joined_by_events(device, module):
    upload, compute, download = device.stream(), device.stream(), device.stream()
    source, result = device.pinned(64, np.float32), device.pinned(64, np.float32)
    source[:], result[:] = RAMP, 0
    start = upload.record()
    buffer = device.to_device(source, upload)
    compute.wait(upload.record())
    module["scale"].launch(2, 32, buffer, 3, stream=compute)
    download.wait(compute.record())
    device.copy(result, buffer, download)
    end = download.record()
    end.synchronize()
    assert end.done()
    assert np.array_equal(result, 3 * RAMP)
    elapsed = start.elapsed_ms(end)
    assert elapsed is None if device.properties.emulated else elapsed >= 0


def test_an_ordinary_array_may_change_as_soon_as_its_copy_returns(device):
    stream, source = device.stream(), RAMP.copy()
    buffer = device.to_device(source, stream)
    source[:] = 0
    assert np.array_equal(buffer.to_numpy(stream), RAMP)


def test_kernels_work_on_pinned_memory_in_place(device, module):
    pinned = device.pinned(64, np.float32)
    pinned[:] = RAMP
    module["scale"].launch(1, 32, pinned[32:], -1)
    device.synchronize()
    assert np.array_equal(pinned, np.where(RAMP < 32, RAMP, -RAMP))


def test_queued_work_outlives_its_module_and_buffers(device):
    sums = device.empty(64, np.float32)
    device.load(KERNELS)["add"].launch(1, 64, device.to_device(RAMP), device.to_device(RAMP), sums)
    gc.collect()
    assert np.array_equal(sums.to_numpy(), 2 * RAMP)


def test_every_kind_of_argument(device, module):
    out, target = device.empty(9, np.float64), device.to_device(np.int32([42]))
    record = np.array((-3, 0.125, target.address), RECORD)
    expected = [-128, 1e300, 65535, 0.5, -3, 0.125, 42, -2, -(2**63)]
    for struct_value in (record, record[()], record.reshape(1), record.tobytes()):
        device.memset(out, 0)
        module["echo"].launch(1, 1, out, -128, 1e300, 65535, 0.5, struct_value, -2, -(2**63))
        assert out.to_numpy().tolist() == expected
    scalars = np.int8(-128), np.float64(1e300), np.int16(-1), np.uint32(0x3F000000)
    module["echo"].launch(1, 1, out.address, *scalars, record, np.int32(-2), np.uint64(2**63))
    assert out.to_numpy().tolist() == expected


def test_floats_for_untyped_parameters(device):
    source = HEADER + (
        ".entry k(.param .b64 out, .param .b32 a, .param .b64 b) { .reg .b32 %a; .reg .b64 %b, %p;"
        "ld.param.b64 %p, [out]; ld.param.b32 %a, [a]; ld.param.b64 %b, [b];"
        "st.global.b64 [%p], %b; st.global.b32 [%p+8], %a; ret; }"
    )
    out = device.empty(12)
    device.load(source)["k"].launch(1, 1, out, 1.5, 0.1)
    assert struct.unpack("<df", out.to_numpy()) == (0.1, 1.5)


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        (1, 256, "256 is out of range"),
        (1, -129, "-129 is out of range"),
        pytest.param(1, 1 << 20000, "a number of 20001 bits is out of range", id="vast"),
        (3, 1.0, "expected an integer, not 1.0"),
        (4, 1e39, "out of range for a 32-bit float"),
        (4, np.float64(1), "expected 4 bytes, but this float64 has 8"),
        (5, bytes(23), "expected 24 bytes, but this bytes has 23"),
        (5, 3, "expected 24 bytes"),
        (6, None, "it is no pointer"),
        (0, "text", "expected a buffer, a number, bytes or a NumPy record, not str"),
    ],
)
def test_wrong_arguments_say_what_was_expected(module, index, value, cause):
    arguments = [None, 0, 0, 0, 0, bytes(24), 0, 0]
    arguments[index] = value
    with pytest.raises(
        PtxlateError, match=rf"argument {index} of echo \(.*_{index}.*\): .*{re.escape(cause)}"
    ):
        module["echo"].launch(1, 1, *arguments)


@pytest.mark.parametrize(
    ("grid", "block", "shared", "cause"),
    [
        (0, 1, 0, "the grid must be from (1, 1, 1)"),
        ((1, 65536), 1, 0, "the grid must be from"),
        ((1, 1, 1, 1), 1, 0, "one to three whole numbers"),
        ((), 1, 0, "one to three whole numbers"),
        (1, 2.0, 0, "one to three whole numbers"),
        (1, (1, 1, 65), 0, "the block must be from"),
        (1, 65, 0, "bounded takes at most 64 threads in a block, not 65"),
        (1, 1, -1, "dynamic shared memory must be at least 0"),
        (1, 1, 1 << 20, "1048576 of dynamic shared memory; this GPU has"),
    ],
)
def test_wrong_launches_say_what_was_expected(module, grid, block, shared, cause):
    with refused(cause):
        module["bounded"].launch(grid, block, None, shared=shared)


def test_wrong_names_and_counts(module):
    with refused("scale takes 2 arguments, not 1: (.u64 scale_param_0, .f32 scale_param_1)"):
        module["scale"].launch(1, 1, None)
    with pytest.raises(PtxlateError, match=r"(?s)no kernel 'scael'.*scale"):
        module["scael"]
    with refused("no variable 'missing'"):
        module.variable("missing")


def test_many_shapes_of_block(device, module):
    for block in [(32,), (7, 3), (4, 4, 4), (96,), (1, 40), (5, 1, 2), (33, 2)]:
        count = 6 * np.prod(block)
        out = device.zeros(count, np.uint32)
        module["number_threads"].launch((3, 1, 2), block, out)
        assert np.array_equal(out.to_numpy(), np.arange(count))


def test_a_table_of_addresses(device, module):
    numbers = device.to_device(np.int32([10, 20, 30]))
    table = device.to_device(np.uint64([numbers.address + 4 * index for index in (2, 0, 1)]))
    out = device.empty(3, np.int32)
    module["gather"].launch(1, 3, table, out)
    assert out.to_numpy().tolist() == [30, 10, 20]


def test_all_the_dynamic_shared_memory(device, module):
    values = device.to_device(np.arange(96, dtype=np.int32))
    module["reverse"].launch(1, 96, values, shared=device.properties.shared_bytes)
    assert values.to_numpy().tolist() == list(range(95, -1, -1))


def test_kernels_of_a_module_share_its_variables(device, module):
    def report(loaded):
        out = device.empty(3, np.int32)
        loaded["report"].launch(1, 1, out)
        return out.to_numpy().tolist()

    assert (
        module.variable("chosen").view(dtype=np.uint64).to_numpy()[0] == module.variable("steps").address + 4
    )
    module["count"].launch(1, 1)
    device.copy(module.variable("steps"), np.int32([2, 20, 200]))
    module["count"].launch(1, 1)
    assert report(module) == [35, 200, 0]
    assert module.variable("counter").view(dtype=np.int32).to_numpy().tolist() == [35]
    assert report(device.load(KERNELS)) == [5, 100, 0]


def test_modules_compiled_apart(device):
    library = HEADER + ".visible .global .u32 answer = 42;"
    user = HEADER + (
        ".extern .global .u32 answer; .visible .entry k(.param .u64 out) { .reg .b32 %a; .reg .b64 %p;"
        "ld.param.u64 %p, [out]; ld.global.u32 %a, [answer]; st.global.u32 [%p], %a; ret; }"
    )
    out = device.empty(1, np.uint32)
    device.load([user, library])["k"].launch(1, 1, out)
    assert out.to_numpy()[0] == 42


def test_several_threads_use_one_device(device, module):
    def work(factor):
        stream, buffer = device.stream(), device.to_device(RAMP)
        for _ in range(5):
            module["scale"].launch(2, 32, buffer, factor, stream=stream)
            device.empty(1000)
        return buffer.to_numpy(stream)

    with ThreadPoolExecutor(4) as pool:
        for factor, result in enumerate(pool.map(work, range(8))):
            assert np.array_equal(result, RAMP * factor**5)


@pytest.mark.parametrize("name", ["gpu", "hip:x", "hip:-1", "cuda:", ""])
def test_unknown_devices(name):
    with refused("expected hip, hip:INDEX, emu, emu:ARCH"):
        ptxlate.open_device(name)
