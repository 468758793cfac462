"""What only a launcher of its own asks for: traps that end no process, and grids in several dispatches."""

import struct

import numpy as np
import pytest

from ptxlate import compiler
from ptxlate.codeobject.reader import read_code_object
from ptxlate.emulator import Machine
from ptxlate.interface import OVERFLOW_SLOT_BYTES, TRAP_VARIABLE, Options
from ptxlate.targets import find_target
from tests.lower.kernels import GPUS, module


class Launcher:
    def __init__(self, arch, body, before="", **options):
        program = compiler.open_program(module(body, before))
        self.built = compiler.build_kernel(program, "k", Options(find_target(arch), **options))
        self.code = compiler.link([self.built])
        self.machine = Machine(find_target(arch))
        self.image = self.machine.load(self.code)
        self.data = self.zeros(1024)

    def zeros(self, size):
        address = self.machine.memory.allocate(size)
        self.machine.memory.view(address, size).fill(0)
        return address

    def launch(self, blocks, threads, n=0, **hidden):
        arguments = struct.pack("<QI", self.data, n)
        for one in self.built.info.hidden:
            arguments = arguments.ljust(one.offset, b"\0") + hidden[one.name].to_bytes(one.size, "little")
        block = threads << (self.built.info.warps == "spread"), 1, 1
        self.machine.dispatch(self.image, "k", (blocks, 1, 1), block, arguments)
        return self.machine.memory.view(self.data, 1024).view(np.uint32)

    def trapped(self):
        return int(self.machine.memory.view(*self.image.variable(TRAP_VARIABLE)).view(np.uint32)[0])


@pytest.mark.parametrize("arch", GPUS)
@pytest.mark.parametrize("trap", ["trap", "call stop"])
def test_a_soft_trap_sets_a_word_and_ends_its_wave(arch, trap):
    body = f"setp.eq.u32 %p1, %t, %n; st.u32 [%at], 1; @%p1 {trap}; bar.sync 0; st.u32 [%at], 2;"
    launcher = Launcher(arch, body, ".func stop() { trap; }", soft_traps=True)
    assert (launcher.launch(1, 128, n=500)[:128] == 2).all() and launcher.trapped() == 0
    data = launcher.launch(1, 128, n=70)
    assert launcher.trapped() == 1 and data[70] == 1 and (data[:64] == 2).all()


WAITS = {
    "a named barrier": "bar.sync 1, 128;",
    "a flag": "@%p1 st.volatile.u32 [%data], 1; again: ld.volatile.u32 %r1, [%data]; setp.eq.u32 %p2, %r1, 0;"
    "@%p2 bra again;",
    "an mbarrier": "mbarrier.arrive.shared.b64 %d1, [m]; again: mbarrier.try_wait.shared.b64 %p2, [m], %d1;"
    "@!%p2 bra again;",
}


@pytest.mark.parametrize("arch", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("wait", WAITS)
def test_no_wave_waits_for_one_that_has_trapped(arch, wait):
    start = "setp.eq.u32 %p1, %t, 100; @%p1 mbarrier.init.shared.b64 [m], 128; bar.sync 0;"
    body = f"{start} setp.ge.u32 %p3, %t, %n; @%p3 trap; {WAITS[wait]} st.u32 [%at+4], 2;"
    launcher = Launcher(arch, body, ".shared .b64 m;", soft_traps=True)
    assert (launcher.launch(1, 128, n=500)[1:129] == 2).all() and launcher.trapped() == 0
    launcher.data = launcher.zeros(1024)
    assert launcher.launch(1, 128, n=64)[1] == 0 and launcher.trapped() == 1


@pytest.mark.parametrize("arch", GPUS)
def test_blocks_do_not_wait_for_the_slot_of_one_that_has_trapped(arch):
    launcher = Launcher(arch, "trap;", soft_traps=True, big_shared=True)
    launcher.launch(3, 64, overflow_pool=launcher.zeros(OVERFLOW_SLOT_BYTES), overflow_slots=1)
    assert launcher.trapped() == 1


PLACE = """.func (.reg .b32 r) place() { .reg .b32 x, n;
mov.u32 x, %ctaid.x; mov.u32 n, %nctaid.x; mad.lo.u32 r, n, 100, x; ret; }"""


@pytest.mark.parametrize("arch", GPUS)
def test_a_grid_in_two_dispatches(arch):
    body = "call (%r1), place; mov.u32 %r2, %ctaid.x; mad.wide.u32 %d1, %r2, 4, %data; st.u32 [%d1], %r1;"
    launcher = Launcher(arch, body, PLACE, split_grid=True)
    launcher.launch(3, 1, first_block=0, grid_x=5)
    assert launcher.launch(2, 1, first_block=3, grid_x=5)[:6].tolist() == [500, 501, 502, 503, 504, 0]


def test_declared_shared_memory_leaves_our_state_out():
    body = "st.shared.u8 [a], 0; st.shared.u8 [b], 0; bar.sync 1, 32;"
    info = Launcher("gfx1100", body, ".shared .align 4 .b8 a[6]; .shared .b8 b[1];").built.info
    assert info.declared_shared_bytes == 7 < info.shared_bytes


def test_the_note_keeps_hidden_arguments_and_the_first_version_without_any():
    body = "mov.u32 %r1, %ctaid.x; st.u32 [%at], %r1;"
    plain, split = (Launcher("gfx1100", body, cooperative=True, split_grid=on) for on in (False, True))
    assert [(one.name, one.offset) for one in split.built.info.hidden] == [("first_block", 12)]
    assert read_code_object(split.code).kernels["k"].info == split.built.info
    assert b"\xa7version\x01" in plain.code and b"\xa7version\x02" in split.code
