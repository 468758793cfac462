"""Sparse products on AMD's sparse instructions. The conformance cases have every form."""

import pytest

import ptxlate
from tests.conformance import suite

INSTRUCTIONS = {"gfx1201": "v_swmmac_f32_16x16x32_f16", "gfx942": "v_smfmac_f32_16x16x32_f16"}


@pytest.mark.parametrize("arch", INSTRUCTIONS)
def test_two_products_with_one_a_make_one_instruction(arch):
    (case,) = suite.load("^warpgroup/f16_f16_f32_n=16_row=128_selector=1$")
    with ptxlate.open_device(f"emu:{arch}") as device:
        buffers, counts = case.launch(device, device.load(case.source)["k"])
    assert case.mismatches(buffers) == []
    assert counts.matrix == counts.by_mnemonic[INSTRUCTIONS[arch]] == 4  # one for each warp
