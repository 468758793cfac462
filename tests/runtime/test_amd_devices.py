"""What holds on HIP and on the emulator: code objects, AMD's limits and device output."""

import numpy as np
import pytest

import ptxlate
from ptxlate import PtxlateError, SourceError
from ptxlate.runtime import output
from tests.codegen.test_workarounds import CALL, LARGE, RECURSIVE
from tests.lower import kernels
from tests.runtime.conftest import KERNELS
from tests.runtime.test_device import HEADER, RAMP, refused
from tests.toolchain import samples


def text(device, string):
    return device.to_device(string.encode() + b"\0")


def compiled(device, *names):
    return ptxlate.compile(KERNELS, arch=device.properties.arch, kernels=names)


def test_a_code_object_in_every_form(device, tmp_path):
    code = compiled(device, "scale")
    (tmp_path / "k.hsaco").write_bytes(code.data)
    buffer = device.to_device(RAMP)
    for source in (code, code.data, tmp_path / "k.hsaco"):
        device.load(source)["scale"].launch(2, 32, buffer, 2)
    assert np.array_equal(buffer.to_numpy(), 8 * RAMP)
    with refused("no kernel 'add' in the code object; its kernels are:\n  scale"):
        device.load(code)["add"]


def test_a_code_object_has_variables_and_prints(device, capsys):
    module = device.load(compiled(device, "count", "say"))
    module["count"].launch(1, 1)
    module["say"].launch(1, 1, text(device, "hello"))
    assert module.variable("counter").view(dtype=np.int32).to_numpy().tolist() == [15]
    assert capsys.readouterr().out == "hello\n"


def test_a_code_object_takes_the_names_that_its_source_does(device):
    sources = [
        samples.module(".global .u32 _ZN2ns5tableE = 7;", samples.kernel("_Z1fPi"), samples.kernel("_Z1fPf")),
        samples.module(".global .u32 plain = 8;", samples.kernel("g")),
    ]
    for source in (sources, ptxlate.compile(sources, arch=device.properties.arch)):
        loaded = device.load(source)
        assert [loaded.variable(name).to_numpy()[0] for name in ("ns::table", "plain")] == [7, 8]
        assert loaded["f(float*)"].name == "_Z1fPf"
        with refused("'f' matches 2 kernels"):
            loaded["f"]
        with refused("no variable 'g'"):
            loaded.variable("g")


def test_a_code_object_for_another_gpu(device):
    other = "gfx1030" if device.properties.arch != "gfx1030" else "gfx1100"
    with refused(f"the code object is for {other}"):
        device.load(ptxlate.compile(KERNELS, arch=other, kernels=["nothing"]))


def test_a_bad_kernel_fails_when_looked_up_and_alone(device):
    module = device.load(HEADER + ".entry good() { ret; }\n.entry bad() { frobnicate; }")
    module["good"].launch(1, 1)
    with pytest.raises(SourceError, match=r":5:16: .*frobnicate"):
        module["bad"]


def test_a_variable_is_aligned_as_declared(device, module):
    device.empty(1)
    assert module.variable("aligned").address % 1024 == 0


def test_a_required_block(device):
    kernel = device.load(HEADER + ".entry k() .reqntid 8, 4 { ret; }")["k"]
    kernel.launch(1, (8, 4))
    with refused("k requires the block (8, 4, 1), not (32, 1, 1)"):
        kernel.launch(1, 32)


def test_too_many_threads_along_an_axis(module):
    with refused("fewer than 2^32 threads along each axis"):
        module["nothing"].launch(1 << 27, 32)


def test_recursion_beside_a_large_array(device):
    data = device.to_device(np.uint32([40] * 32))
    device.load(kernels.module(LARGE + CALL, RECURSIVE))["k"].launch(1, 32, data, 0)
    assert data.to_numpy().tolist() == [sum(range(41))] * 32


def test_malloc_and_free(device, module):
    def take(threads, size):
        blocks = device.empty(2 * threads, np.uint64)
        module["take"].launch(2, threads, blocks, size)
        return blocks, np.sort(blocks.to_numpy())

    blocks, first = take(40, 100)
    assert first[0] and np.diff(first).min() >= 100 and not (first % 16).any()
    module["give_back"].launch(2, 40, blocks)
    assert np.array_equal(take(40, 100)[1], first)
    assert not take(1, 1 << 40)[1].any()
    blocks, large = take(1, 8 << 20)
    assert large[0] == 0 < large[1]
    module["give_back"].launch(2, 1, blocks)
    assert np.array_equal(take(1, 8 << 20)[1], large)


def test_printf_shows_at_synchronisation(device, module, capsys):
    module["greet"].launch(1, 2, text(device, "né"), -(2**40), 3.14159)
    assert capsys.readouterr().out == ""
    device.synchronize()
    lines = [f"thread {thread}: né  | 3.14|-1099511627776|0xff|z|  -7|100%" for thread in (0, 1)]
    assert sorted(capsys.readouterr().out.splitlines()) == lines
    module["say"].launch(1, 1, text(device, "%d again"))
    device.close()
    assert capsys.readouterr().out == "%d again\n"


def test_lost_output_is_reported(device, module, capsys, monkeypatch):
    monkeypatch.setattr(output, "CAPACITY", 256)
    module["say"].launch(1, 32, text(device, "0123456789"))
    device.synchronize()
    shown = capsys.readouterr()
    assert shown.out == "0123456789\n" * 10  # records of 24 bytes
    assert "device output was lost" in shown.err
    module["say"].launch(1, 1, text(device, "room again"))
    device.synchronize()
    assert tuple(capsys.readouterr()) == ("room again\n", "")


def test_a_failed_assertion(device, module, capsys):
    """On a GPU this leaves the process unable to launch anything more, so it comes last."""
    module["insist"].launch(1, 8, 8)
    with pytest.raises(PtxlateError) as raised:
        module["insist"].launch(1, 8, 7)
        device.synchronize()
    where = "kernels.cu:67: void insist(int): block: [0,0,0], thread: [7,0,0]"
    assert str(raised.value).startswith(f"{where} Assertion `threadIdx.x < limit` failed.\n")
    assert capsys.readouterr().out == "before\nbefore\n"
