"""Pairs of instructions that the hardware does not keep apart by itself.

CDNA's are its manuals' tables of required wait states. RDNA's manuals have the hazards of WMMA and of
s_setreg; the other two are errata that LLVM's hazard recogniser names.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from ptxlate.emulator.encoding.instruction import M0, ZERO
from ptxlate.verifier import matrix_hazards
from ptxlate.verifier.functions import Function, Problem
from ptxlate.verifier.ops import EXEC_PAIR, SCALARS, VCC_PAIR, VECTORS, Op

Part = Callable[[Op], int]  # the registers by which an instruction takes one side of a hazard, or 0

_OVER = 99  # a distance after which no hazard is left
_CDNA3, _RDNA3 = ("cdna3", "cdna4"), ("rdna3", "rdna3.5", "rdna4")
_CDNA = ("cdna2", *_CDNA3)
_SDWA_WHOLE = 6
_CARRY_IN = ("v_addc", "v_subb")
_ONE_LANE = ("v_readlane", "v_readfirstlane", "v_writelane")


def _wait_states(op: Op) -> int:
    return (op.i.immediate & 15) + 1 if op.name == "s_nop" else 1


@dataclass(frozen=True, eq=False)
class Hazard:
    generations: tuple[str, ...]
    what: str  # that the first instruction does
    first: Part
    second: Part
    distance: int  # the most that must lie between them
    needs: Callable[[Op, Op], int] | None = None  # where that depends on the two
    unit: str = "wait states"
    length: Callable[[Op], int] = _wait_states  # what an instruction between them counts for
    supersedes: bool = False  # a later first instruction takes over the registers that it writes


def _valu_writes(op: Op) -> int:
    return op.writes if op.valu and not op.matrix else 0


def _valu_reads(op: Op) -> int:
    return op.reads if op.valu else 0


def _hardware_register(*prefixes: str) -> Part:
    return lambda op: 1 << (op.i.immediate & 63) if op.name.startswith(prefixes) else 0


def _named(prefixes: tuple[str, ...], part: Part) -> Part:
    return lambda op: part(op) if op.name.startswith(prefixes) else 0


def _wide_data(op: Op) -> int:
    if not (op.vmem and op.stores) or (op.i.scalar_offset is not None and op.i.scalar_offset < ZERO):
        return 0
    return op.source(0) if op.source(0).bit_count() > 2 else 0


def _constants(op: Op) -> int:
    carry = op.source(2) if op.name.startswith(_CARRY_IN) else 0
    return _valu_reads(op) & SCALARS & ~carry


def _shifted_result(op: Op) -> int:
    shifted = (
        op.i.sdwa.destination != _SDWA_WHOLE if op.i.sdwa else op.i.encoding == "VOP3" and op.i.opsel & 8
    )
    return op.writes & VECTORS if shifted else 0


def _after_dot(first: Op, second: Op) -> int:
    """The same operation may take the result as its addend, and overwrite it."""
    if first.name != second.name:
        return 3
    return 3 if first.writes & (second.source(0) | second.source(1)) else 0


def _vector_users(op: Op) -> int:
    return op.touches & VECTORS if op.valu and not op.matrix else op.reads & VECTORS


def _until_written_back(op: Op) -> int:
    """Memory instructions wait for all vector results, as s_waitcnt_depctr can. So do two transcendentals."""
    drains = op.vmem or op.i.encoding == "DS" or (op.name == "s_waitcnt_depctr" and op.i.immediate >> 12 == 0)
    return _OVER if drains else 3 if op.transcendental else int(op.valu)


def _after_transcendental(first: Op, second: Op) -> int:
    """The other half of a register is not the result."""
    for number, half, written in first.halves:
        uses = sum(number in registers for registers in second.read_ranges)
        if written and uses == second.halves.count((number, ".h" if half == ".l" else ".l", False)):
            return 0
    return 6


def _wmma_inputs(op: Op) -> int:
    return (
        op.source(0) | op.source(1) | (op.source(2) if op.name.startswith("v_s") else 0) if op.matrix else 0
    )


_SETS, _VALU = _hardware_register("s_setreg"), "a vector instruction's write"
_HAZARDS = (
    Hazard(_CDNA, "a write of the hardware register", _SETS, _hardware_register("s_setreg", "s_getreg"), 2),
    Hazard(("rdna2",), "a write of the hardware register", _SETS, _SETS, 1),
    Hazard(_CDNA, _VALU, _valu_writes, _named(("v_readlane", "v_writelane"), lambda op: op.source(1)), 4),
    Hazard(_CDNA, _VALU, _valu_writes, _named(("v_div_fmas",), lambda op: VCC_PAIR), 4),
    Hazard(_CDNA, _VALU, _valu_writes, lambda op: op.reads & SCALARS if op.vmem else 0, 5),
    Hazard(_CDNA, _VALU, _valu_writes, lambda op: op.reads & VECTORS if op.i.dpp else 0, 2),
    Hazard(_CDNA, _VALU, _valu_writes, lambda op: EXEC_PAIR if op.i.dpp else 0, 5),
    Hazard(_CDNA, _VALU, _valu_writes, lambda op: op.reads & VECTORS if op.matrix else 0, 2),
    Hazard(_CDNA, _VALU, lambda op: _valu_writes(op) & EXEC_PAIR, lambda op: EXEC_PAIR * op.matrix, 4),
    Hazard(_CDNA3, _VALU, lambda op: _valu_writes(op) & SCALARS, _constants, 2),
    Hazard(
        _CDNA3, _VALU, lambda op: _valu_writes(op) & EXEC_PAIR, _named(_ONE_LANE, lambda op: EXEC_PAIR), 4
    ),
    Hazard(_CDNA3, _VALU, _valu_writes, _named(_ONE_LANE[:2], lambda op: op.source(0)), 1),
    Hazard(("cdna4",), _VALU, _valu_writes, _named(("v_permlane",), lambda op: op.reads), 2),
    Hazard(("cdna4",), _VALU, _valu_writes, _named(("v_permlane",), lambda op: EXEC_PAIR), 4),
    Hazard(
        _CDNA,
        "a write of m0",
        lambda op: op.writes & 1 << M0,
        _named(("s_sendmsg", "s_movrel"), lambda op: 1 << M0),
        1,
    ),
    Hazard(("cdna2",), "a wide store's read", _wide_data, _valu_writes, 1),
    Hazard(_CDNA3, "a wide store's read", _wide_data, _valu_writes, 2),
    Hazard(_CDNA3, "a write of part of the register", _shifted_result, _valu_reads, 1),
    Hazard(
        _CDNA3,
        "a transcendental result",
        lambda op: op.writes * op.transcendental,
        lambda op: 0 if op.transcendental else _valu_reads(op),
        1,
    ),
    Hazard(
        _CDNA,
        "a dot product",
        _named(("v_dot",), lambda op: op.writes),
        lambda op: 0 if op.matrix else _vector_users(op),
        3,
        _after_dot,
    ),
    Hazard(
        _CDNA,
        "a matrix result",
        lambda op: op.writes * op.matrix,
        _vector_users,
        20,
        matrix_hazards.after_result,
        supersedes=True,
    ),
    Hazard(
        _CDNA, "a matrix product's read", matrix_hazards.addend, _valu_writes, 15, matrix_hazards.after_read
    ),
    Hazard(
        _RDNA3,
        "a matrix result",
        lambda op: op.writes * op.matrix,
        _wmma_inputs,
        1,
        unit="vector instructions",
        length=lambda op: op.valu,
    ),
    Hazard(
        _RDNA3,
        "v_cmpx",
        _named(("v_cmpx",), lambda op: EXEC_PAIR),
        _named(("v_permlane",), lambda op: EXEC_PAIR),
        1,
        unit="vector instructions",
        length=lambda op: op.valu and op.name != "v_nop",
    ),
    Hazard(
        ("rdna3",),
        "a transcendental result",
        lambda op: op.writes * op.transcendental,
        _valu_reads,
        6,
        _after_transcendental,
        unit="vector instructions, or s_waitcnt_depctr,",
        length=_until_written_back,
    ),
)


@cache
def _hazards_of(generation: str) -> list[Hazard]:
    return [hazard for hazard in _HAZARDS if generation in hazard.generations]


@lru_cache(maxsize=1 << 16)
def _parts(op: Op) -> list[tuple[tuple[Hazard, int], int]]:
    """The sides, 0 and 1, that an instruction takes in each hazard."""
    hazards = () if op.problem else _hazards_of(op.gpu.generation)
    return [
        ((h, side), mask) for h in hazards for side, mask in ((0, h.first(op)), (1, h.second(op))) if mask
    ]


def _too_near(
    function: Function, hazard: Hazard, start: int, mask: int, others: dict[Op, int], forward: bool
) -> Iterator[Problem]:
    edges = function.successors if forward else function.predecessors
    ahead, nearest = [(index, 0, mask) for index in edges[start]], dict[tuple[int, int], int]()
    while ahead:
        index, distance, mask = ahead.pop()
        if nearest.get((index, mask), _OVER) <= distance:
            continue
        nearest[index, mask], op = distance, function.ops[index]
        if others.get(op, 0) & mask:
            first, second = (start, index) if forward else (index, start)
            needed = (
                hazard.needs(function.ops[first], function.ops[second]) if hazard.needs else hazard.distance
            )
            if distance < needed:
                after = f"{hazard.what} at {function.addresses[first]:#x}"
                yield second, "hazard", f"it needs {needed} {hazard.unit} after {after}, and has {distance}"
        distance += hazard.length(op)
        if hazard.supersedes:
            mask &= ~hazard.first(op)
        if mask and distance < hazard.distance and not op.calls:
            ahead += [(following, distance, mask) for following in edges[index]]


def check(function: Function) -> Iterator[Problem]:
    sides: dict[tuple[Hazard, int], dict[Op, int]] = defaultdict(dict)
    for op in function.places:
        for side, mask in _parts(op):
            sides[side][op] = mask
    for hazard in _hazards_of(function.gpu.generation):
        firsts, seconds = sides[hazard, 0], sides[hazard, 1]
        forward = len(firsts) < len(seconds)  # the search starts from the rarer side
        starts, others = (firsts, seconds) if forward else (seconds, firsts)
        for op, mask in starts.items():
            for start in function.places[op]:
                yield from _too_near(function, hazard, start, mask, others, forward)
