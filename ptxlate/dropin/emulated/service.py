"""The emulator's process."""

from __future__ import annotations

import os
from itertools import takewhile
from typing import NoReturn

from ptxlate.dropin.emulated.blas import Hipblas
from ptxlate.dropin.emulated.hip import Hip
from ptxlate.dropin.remote import Answer, ProgramMemory, serve
from ptxlate.emulator import Machine
from ptxlate.targets import find_target


def _visible_count() -> int:
    """How many GPUs to emulate. CUDA_VISIBLE_DEVICES hides them as it does real ones."""
    count = int(os.environ.get("PTXLATE_EMULATED_GPUS", "1"))
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return count
    return len(set(takewhile(lambda one: one.strip().isdigit() and int(one) < count, chosen.split(","))))


def _start(program: ProgramMemory) -> Answer:
    hip = Hip(program, Machine(find_target(os.environ["PTXLATE_EMULATED_ARCH"])), _visible_count())
    hipblas = Hipblas(hip)

    def answer(function: str, words: list[int], files: list[int]) -> None:
        hip.caller.device, *arguments = words
        if function.startswith("hipblas"):
            hipblas.call(function, arguments)
        else:
            getattr(hip, function)(*arguments, *files)

    return answer


def main() -> NoReturn:
    serve(_start)
