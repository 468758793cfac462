"""`trap`, as the hardware's or as one that only tells the launcher and ends its own wave.

Other waves then run on. Those that might wait for the one that has gone end too, when they next go round.
"""

from __future__ import annotations

from collections.abc import Callable

from ptxlate.analysis.waits import Waits
from ptxlate.interface import TRAP_VARIABLE
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Block
from ptxlate.isa.forms import Trait
from ptxlate.lower.builder import Builder, Value, i32
from ptxlate.lower.memory_model import atomic_load, atomic_store, fence

_ENDING = "ptxlate.ending"  # the launcher's word may be in the host's memory, which is too far to poll


class Traps:
    def __init__(self, kernel: Kernel, soft: bool, word: Callable[[str], Value]) -> None:
        self._soft = soft
        self._word = word
        self._is_watched = soft and kernel.has(Trait.TRAPS | Trait.MAY_TRAP)
        loops = kernel.get(Waits).loops.values() if self._is_watched else ()
        self.waiting_edges: set[tuple[Block, Block]] = {
            (latch, loop.header) for found in loops for loop in found for latch in loop.latches
        }

    def trap(self, b: Builder) -> None:
        """This ends the builder's block."""
        if self._soft:
            for name in (TRAP_VARIABLE, _ENDING):
                atomic_store(b, i32(1), self._word(name), "release", "sys")
            fence(b, "sc", "sys")
            b.intrinsic("amdgcn.endpgm", "void")
        else:
            b.intrinsic("trap", "void")
        b.do("unreachable")

    def watch(self, b: Builder) -> None:
        """For each round of a wait."""
        if self._is_watched:
            with b.when(b.icmp("ne", atomic_load(b, "i32", self._word(_ENDING), "relaxed", "gpu"), 0)):
                b.intrinsic("amdgcn.endpgm", "void")
                b.do("unreachable")
                b.label(b.name("ended"))
