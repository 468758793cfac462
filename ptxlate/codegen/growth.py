"""Keeps LLVM's time in step with a kernel's size, on shapes where one of its passes is quadratic or worse.

Each limit is past what ordinary kernels reach. `benchmarks/shapes.py` has the shapes.
"""

from __future__ import annotations

import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate

from ptxlate.codegen.text import NAME, Function, edit_functions

_DEEPEST_INLINING = 16  # calls
_LONGEST_CHAIN = 768  # integer instructions, each on the result of the last
_MOST_ACCESSES = 2048  # in a block
_MOST_WAITING = 96  # loaded values
_PIECE = 32  # loads

_DEFINE = re.compile(r"^define [^@\n]*(@[^(\n]+)\(.*\n(?:.*\n)*?(?=\}$)", re.MULTILINE)
_CALLEE = re.compile(r"(@[^(\n]+)\(")
_INTEGER_OPERATION = r"(?:(?:add|sub|mul|shl|lshr|ashr|or|xor|and) |(?:tail )?call i\d+ @llvm\.fsh)"
_INTEGER = re.compile(rf"^(?:define |  ({NAME}) = {_INTEGER_OPERATION}(.*))", re.MULTILINE)
_ORDERED = re.compile(rf"^  ({NAME}) = load (?:atomic|volatile) ", re.MULTILINE)
_ACCESS = re.compile(r" (?:= load| store) ")
_NAMES = re.compile(NAME)
# A branch that is never taken, though LLVM cannot know it.
_BOUNDARY = """
  %{name}.pc = call i64 @llvm.amdgcn.s.getpc()
  %{name}.never = icmp eq i64 %{name}.pc, 0
  br i1 %{name}.never, label %{name}.aside, label %{name}

{name}.aside:
  call void @llvm.amdgcn.s.nop(i16 0)
  br label %{name}

{name}:"""


def limit_inlining(ir: str) -> str:
    """The inliner simplifies all that it has gathered again at each level, so long chains are cut."""
    if ir.count("\ndefine ") <= _DEEPEST_INLINING:
        return ir
    bodies = {match[1]: match[0] for match in _DEFINE.finditer(ir)}
    callees = {name: set(_CALLEE.findall(body)) & bodies.keys() - {name} for name, body in bodies.items()}
    heights: dict[str, int] = {}
    try:
        for name in TopologicalSorter(callees).static_order():
            heights[name] = 1 + max(
                (heights[callee] % _DEEPEST_INLINING for callee in callees[name]), default=0
            )
    except CycleError:  # LLVM limits inlining through recursion by itself
        return ir

    def marked(match: re.Match[str]) -> str:
        cut = heights[match[1]] == _DEEPEST_INLINING and match[0].startswith("define internal ")
        return match[0].replace(" #0", " noinline #0", 1) if cut else match[0]

    return _DEFINE.sub(marked, ir)


def options(module: str) -> list[str]:
    """LLVM keeps its options for the life of the process, so each is set for every module."""
    # Strength reduction and reassociation walk back along a chain from each of its instructions.
    scalar = _longest_chain(module) <= _LONGEST_CHAIN
    # The vectoriser compares a block's accesses in pairs. A later pass still merges neighbours.
    vectorise = all(len(_ACCESS.findall(block)) <= _MOST_ACCESSES for block in module.split("\n\n"))
    return [f"-amdgpu-scalar-ir-passes={scalar:d}", f"-amdgpu-load-store-vectorizer={vectorise:d}"]


def _longest_chain(module: str) -> int:
    depths: dict[str, int] = {}
    longest = 0
    for name, operands in _INTEGER.findall(module):
        if not name:  # a new function
            depths.clear()
        depths[name] = 1 + max((depths.get(one, 0) for one in _NAMES.findall(operands)), default=0)
        longest = max(longest, depths[name])
    return longest


def cut_blocks(module: str) -> str:
    """Cut blocks in which many loads that cannot be moved wait for their use.

    The register allocator has one block's values evict each other, and tries every register for each.
    Those that leave the block it just spills.
    """
    return edit_functions(module, _cut_function) if len(_ORDERED.findall(module)) > _MOST_WAITING else module


def _cut_function(function: Function) -> None:
    blocks = enumerate(function.blocks().values())
    function.set_blocks({block.label: _cut(block.text.split("\n"), index) for index, block in blocks})


def _cut(lines: list[str], index: int) -> str:
    loads = {match[1]: number for number, line in enumerate(lines) if (match := _ORDERED.match(line))}
    last_uses = {name: n for n, line in enumerate(lines) for name in _NAMES.findall(line) if name in loads}
    changes = Counter(loads.values())
    changes.subtract(last_uses.values())
    waiting = list(accumulate(changes[number] for number in range(len(lines))))
    if max(waiting) > _MOST_WAITING:
        for number in [n for n in sorted(loads.values()) if waiting[n]][_PIECE::_PIECE]:
            lines[number] += _BOUNDARY.format(name=f"cut-{index}-{number}")
    return "\n".join(lines)
