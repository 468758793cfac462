"""The verifier notices each way in which a pass can break the IR."""

import pytest

from ptxlate import pipeline
from ptxlate.compiler import open_program
from ptxlate.interface import Options
from ptxlate.ir.verifier import faults
from ptxlate.targets import find_target
from tests.lower.kernels import module

LOOP = "TOP: add.u32 %t, %t, 1; setp.lt.u32 %p1, %t, %n; @%p1 bra TOP; st.u32 [%at], %t;"
DAMAGE = {
    "does not reach": lambda loop: loop.instructions.insert(0, loop.instructions.pop(1)),
    "more than one definition": lambda loop: loop.instructions.insert(0, loop.instructions[0]),
    "only terminator": lambda loop: loop.instructions.insert(0, loop.terminator),
    "each predecessor": lambda loop: loop.phis[0].set_incoming({loop: loop.phis[0].incoming[loop]}),
    "one end only": lambda loop: loop.predecessors.remove(loop),
    "does not fit": lambda loop: loop.terminator.set_operands(()),
}


@pytest.mark.parametrize("fault", DAMAGE)
def test_damage_is_found(fault):
    kernel = pipeline.resolve(open_program(module(LOOP)).unit("k"), Options(find_target("gfx1100")))
    assert not faults(kernel)
    DAMAGE[fault](kernel.entry.blocks[1])
    assert any(fault in found for found in faults(kernel))
