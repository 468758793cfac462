"""What AMD's manuals ask of the code, where the emulator would give the right result without it."""

import re

import pytest

import ptxlate
from tests.lower.kernels import module


@pytest.mark.parametrize(("hint", "bits"), [("", ""), (".cs", ""), (".cg", " sc1"), (".wt", " sc0 sc1")])
def test_a_store_past_the_chiplet_s_cache(hint, bits):
    assembly = ptxlate.compile(module(f"st.global{hint}.u32 [%at], %t;"), "gfx942").assembly
    assert re.findall(r"global_store_dword .*?((?: sc\d)*)$", assembly, re.MULTILINE) == [bits]


@pytest.mark.parametrize(("arch", "step"), [("gfx90a", 40), ("gfx942", 10)])
def test_a_tick_of_the_clock_in_nanoseconds(arch, step):
    body = "mov.u64 %d1, %globaltimer; cvt.u32.u64 %r1, %d1; st.global.u32 [%at], %r1;"
    assert re.search(rf"s_mul_i32 s\d+, s\d+, {step}\b", ptxlate.compile(module(body), arch).assembly)
