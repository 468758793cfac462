"""Kernels that are large enough for the limits on LLVM's work still give the right results."""

import numpy as np
import pytest

import ptxlate
from benchmarks import shapes
from ptxlate.codegen import growth

MASK = (1 << 32) - 1


def run(text, words, arch="gfx1100"):
    code = ptxlate.compile(text, arch)
    with ptxlate.open_device(f"emu:{arch}") as device:
        buffer = device.to_device(np.uint32(words))
        device.load(code)["k"].launch(1, 1, buffer)
        return buffer.to_numpy().tolist(), code


def test_a_long_chain_of_calls_is_cut_into_a_few_functions():
    expected = 3
    for n in range(40):
        expected = (expected * expected + n) & MASK
    result, code = run(shapes.calls(40), [3])
    assert (result, code.assembly.count("s_swappc")) == ([expected], 2)
    assert "s_swappc" not in run(shapes.calls(15), [3])[1].assembly


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
def test_a_crowded_block_is_cut(arch):
    words = list(range(7, 407))
    result, code = run(shapes.volatile(400), words + [0] * 400, arch)
    assert (result, "s_getpc" in code.assembly) == (words + words, True)
    assert "s_getpc" not in ptxlate.compile(shapes.volatile(90), arch).assembly


@pytest.mark.parametrize(
    ("line", "on"),
    [
        ("  %v{next} = add i32 %v{n}, %x", "01"),
        ("  %v{next} = add i32 %v0, %x", "11"),
        ("  %v{n} = load i32, ptr %p", "10"),
        ("  %v{n} = load i32, ptr %p\n\nb{n}:", "11"),
    ],
)
def test_passes_are_left_out_only_for_their_own_bad_shapes(line, on):
    module = "define void @k() {\n" + "\n".join(line.format(n=n, next=n + 1) for n in range(3000))
    assert "".join(option[-1] for option in growth.options(module)) == on
