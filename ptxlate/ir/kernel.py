"""A kernel with the functions that it can call, and what is settled about its launch."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar

from ptxlate.errors import SourceError
from ptxlate.interface import Dim3
from ptxlate.ir.graphs import reachable
from ptxlate.ir.model import Function, Instruction, Symbol
from ptxlate.isa.forms import Form, Trait
from ptxlate.targets import WARP_SIZE, Target

_Fact = TypeVar("_Fact")
_Given = ParamSpec("_Given")


@dataclass(frozen=True)
class Layout:
    """How 32-lane warps sit on the GPU's waves."""

    name: Literal["native", "packed", "spread"]
    reason: str
    mirrored: bool = False  # lanes 32 to 63 of a spread warp's wave repeat lanes 0 to 31
    contended: bool = False  # the two warps of a packed wave cannot run in lockstep, and must take turns
    in_step: bool = False  # the two warps of a packed wave reach each product together

    @property
    def work_items_per_thread(self) -> int:
        return 2 if self.name == "spread" else 1

    @property
    def threads_per_wave(self) -> int:
        return 2 * WARP_SIZE if self.name == "packed" else WARP_SIZE


@dataclass(frozen=True)
class Cluster:
    """The blocks that one work-group runs. If they are several, `Kernel.block` becomes the work-group."""

    shape: Dim3
    explicit: bool  # the kernel or the launch has given the shape
    block: Dim3 | None  # CUDA's
    max_threads: int  # of such a block

    @property
    def blocks(self) -> int:
        return math.prod(self.shape)


@dataclass(eq=False)
class Kernel:
    entry: Function
    target: Target
    block: Dim3 | None  # of every launch, if that is known
    max_threads: int
    constants: Callable[[], list[Symbol]]  # gives all the `.const` variables that the program has for it
    cluster: Cluster
    any_launch: bool = False  # as in `Options`
    layout: Layout = Layout("native", "this GPU's waves have 32 lanes")
    independent: str = ""  # why each lane keeps its own place in some part of it; empty if none does
    slow_paths: list[str] = field(default_factory=list)  # a sentence for each costly fallback
    _facts: dict[Hashable, Any] = field(default_factory=dict)

    def get(
        self, analysis: Callable[Concatenate[Kernel, _Given], _Fact], *given: _Given.args, **_: _Given.kwargs
    ) -> _Fact:
        """What an analysis says, which is kept until `changed`."""
        key = analysis, *given
        if key not in self._facts:
            self._facts[key] = analysis(self, *given, **_)
        fact: _Fact = self._facts[key]
        return fact

    def changed(self) -> None:
        self._facts.clear()

    @property
    def functions(self) -> list[Function]:
        return self.get(_Index).functions

    @property
    def uses(self) -> dict[Form, list[Instruction]]:
        """All instructions but phis, by form."""
        return self.get(_Index).uses

    def having(self, traits: Trait) -> Iterator[Instruction]:
        """The instructions with any of these traits."""
        for form, instructions in self.uses.items():
            if form.has(traits):
                yield from instructions

    def has(self, traits: Trait) -> bool:
        return any(form.has(traits) for form in self.uses)

    def error(self, cause: str) -> SourceError:
        return self.entry.declaration.error(cause, self.entry.offset)

    def discard(self) -> None:
        """Free everything now. Left in cycles, it takes Python's collector a tenth of the lowering's time."""
        for function in self.functions:
            function.discard()
        self.changed()


class _Index:
    def __init__(self, kernel: Kernel) -> None:
        self.uses: dict[Form, list[Instruction]] = {}
        self.functions = list(reachable([kernel.entry], self._add))

    def _add(self, function: Function) -> list[Function]:
        callees: list[Function] = []
        for block in function.blocks:
            for instruction in block.instructions:
                self.uses.setdefault(instruction.form, []).append(instruction)
                if instruction.detail and instruction.form.has(Trait.CALLS):
                    callees += instruction.detail
        return callees
