"""A kernel's code as straight runs of ready-made steps, decoded when first reached."""

from __future__ import annotations

from dataclasses import dataclass

from ptxlate.emulator.encoding.decoder import decode
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.flights import bind_late
from ptxlate.emulator.image import Image
from ptxlate.emulator.semantics.bind import Step, bind
from ptxlate.emulator.semantics.operands import Action, Context
from ptxlate.emulator.waves import Waves


@dataclass(eq=False)
class Run:
    """Instructions that follow each other. Only the last may go anywhere but on."""

    steps: list[Step]
    actions: list[tuple[int, Action]]  # with their positions; hints and waits have none
    end: int  # the loaded address after the last


class Program:
    def __init__(self, image: Image, context: Context) -> None:
        self._image = image
        self._context = context
        self._steps: dict[int, Step] = {}
        self._runs: dict[int, Run] = {}
        self._targets: set[int] = set()  # runs end here, so that waves that parted can meet again

    def run_at(self, pc: int) -> Run:
        run = self._runs.get(pc)
        if run is None:
            run = self._runs[pc] = self._read_run(pc)
        return run

    def _read_run(self, pc: int) -> Run:
        steps: list[Step] = []
        while not (steps and (steps[-1].ends_run or pc in self._targets)):
            if pc not in self._steps:
                self._steps[pc] = self._read_step(pc)
            steps.append(self._steps[pc])
            pc += steps[-1].size
        if steps[-1].target is not None:
            self._targets.add(steps[-1].target)
        return Run(steps, [(n, step.action) for n, step in enumerate(steps) if step.action], pc)

    def _read_step(self, pc: int) -> Step:
        address = pc - self._image.base
        text = "an instruction"
        try:
            instruction = decode(self._context.gpu.family, *self._image.code_at(pc), address)
            text = instruction.mnemonic
            return (bind if self._context.seed is None else bind_late)(instruction, self._context)
        except Fault as fault:
            cause = fault.cause

        # The instructions before it may stop the kernel first, so the fault waits its turn.
        def fail(waves: Waves) -> None:
            raise Fault(cause)

        return Step(address, 0, text, fail, ends_run=True)
