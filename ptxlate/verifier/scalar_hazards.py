"""RDNA4's s_wait_alu. Once a vector instruction has read from a pair of scalar registers, each later
write to that pair must be waited for before it is read (its manual, "Data Dependency Resolution").

The state has the pairs that were read, and those of their registers that either ALU has since written.
As in LLVM, a scalar load or a buffer access waits for both ALUs, and a scalar read waits for the vector ALU.
"""

from __future__ import annotations

from collections.abc import Iterator

from ptxlate.emulator.encoding.instruction import TTMP0
from ptxlate.verifier.functions import Flow, Problem
from ptxlate.verifier.ops import VCC_PAIR, first_register

State = tuple[int, int, int]

_ALL = (1 << TTMP0) - 1  # with VCC
_EVEN = _ALL // 3
_SALU_FIELD, _VCC_FIELD, _VALU_FIELD = 1, 2, 7 << 9  # of s_wait_alu, in which zero waits


def _join(a: State, b: State) -> State:
    return a[0] | b[0], a[1] | b[1], a[2] | b[2]


def check(function: Flow) -> Iterator[Problem]:
    if function.gpu.generation != "rdna4":
        return
    ops = function.ops
    concerned = {op for op in function.places if op.touches & _ALL or op.name == "s_wait_alu"}

    def through(block: range, state: State, problems: list[Problem]) -> State:
        read, by_salu, by_valu = state
        for index in block:
            if (op := ops[index]) not in concerned:
                continue
            if op.name == "s_wait_alu":
                fields = op.i.immediate
                by_salu *= fields & _SALU_FIELD
                by_valu &= (VCC_PAIR if fields & _VCC_FIELD else 0) | (
                    ~VCC_PAIR if fields & _VALU_FIELD else 0
                )
            elif op.valu or op.salu:
                reads = op.reads & _ALL
                if early := reads & (by_salu | by_valu * op.valu):
                    problems.append(
                        (index, "hazard", f"no s_wait_alu for the write of {first_register(early)}")
                    )
                if op.valu:
                    read |= ((reads | reads >> 1) & _EVEN) * 3
                    by_valu |= op.writes & read
                    by_salu &= ~(op.writes & VCC_PAIR)  # a later read is of this value
                else:
                    by_valu &= ~(VCC_PAIR if reads & VCC_PAIR else 0) & (
                        VCC_PAIR if reads & ~VCC_PAIR else -1
                    )
                    by_salu |= op.writes & read
                if op.calls:
                    read, by_salu, by_valu = _ALL, 0, 0
            elif op.i.encoding in ("SMEM", "MUBUF"):
                by_salu = by_valu = 0
        return read, by_salu, by_valu

    yield from function.flow((0 if function.is_kernel else _ALL, 0, 0), through, _join)
