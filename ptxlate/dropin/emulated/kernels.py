"""Code objects and dispatches."""

from __future__ import annotations

import math
import threading
from collections import deque
from typing import NamedTuple

from ptxlate.codeobject.reader import Kernel, read_code_object
from ptxlate.dropin.emulated.memory import INVALID_VALUE, AddressSpace
from ptxlate.dropin.remote import ProgramMemory, Refusal
from ptxlate.emulator import Image, Machine
from ptxlate.errors import KernelFault, PtxlateError
from ptxlate.interface import Dim3

PROCESSORS = 4  # few, since programs size their grids by it and every wave costs time
THREADS_PER_PROCESSOR = 2048
_INVALID_CONFIGURATION, _NOT_FOUND, _LAUNCH_FAILED = 9, 500, 719
_FAULTS = {"address": 700, "alignment": 716}


class Module:
    def __init__(self, program: ProgramMemory, address: int) -> None:
        sections, size, count = program.unpack("40xQ10xHH", address)
        self.data = program.read(address, sections + size * count)  # the section headers come last
        self.kernels = read_code_object(self.data).kernels
        self.image: Image | None = None


class Function:
    def __init__(self, module: Module, name: str) -> None:
        if name not in module.kernels:
            raise Refusal(_NOT_FOUND)
        self.module = module
        self.kernel: Kernel = module.kernels[name]
        self.arguments = [argument for argument in self.kernel.arguments if not argument.hidden]


class Launch(NamedTuple):
    function: Function
    grid: Dim3
    block: Dim3
    arguments: bytes
    shared: int
    cooperative: bool


class Processor:
    """Runs one kernel at a time. Only its turn touches the machine."""

    def __init__(self, machine: Machine, space: AddressSpace) -> None:
        self.target = machine.target
        self._machine = machine
        machine.outside_writers = True  # the program, and copies on other streams
        self._space = space
        self._turn = threading.Lock()
        self._unloaded: deque[Module] = deque()

    def unload(self, module: Module) -> None:
        self._unloaded.append(module)

    def resident_blocks(self, function: Function, threads: int, shared: int) -> int:
        """On one processor."""
        by_threads = THREADS_PER_PROCESSOR // (threads + -threads % self.target.wave_size)
        return min(by_threads, self.target.shared_bytes // max(function.kernel.shared_bytes + shared, 1))

    def check(self, launch: Launch) -> None:
        function, threads = launch.function, math.prod(launch.block)
        if any(blocks * size >> 32 for blocks, size in zip(launch.grid, launch.block, strict=True)):
            raise Refusal(_INVALID_CONFIGURATION)
        fits = threads <= function.kernel.max_threads and self.resident_blocks(function, 1, launch.shared)
        if not fits or bool(launch.arguments) != bool(function.arguments):
            raise Refusal(INVALID_VALUE)

    def run(self, launch: Launch) -> None:
        with self._turn:
            while self._unloaded:
                if image := self._unloaded.pop().image:
                    image.unload()
            mirrors, module = self._space.before_kernel(self._machine.memory), launch.function.module
            try:
                module.image = module.image or self._machine.load(module.data)
                self._machine.dispatch(module.image, launch.function.kernel.name, *launch[1:])
            except PtxlateError as error:
                kind = error.kind if isinstance(error, KernelFault) else ""
                raise Refusal(_FAULTS.get(kind, _LAUNCH_FAILED), str(error)) from None
            finally:
                self._space.after_kernel(mirrors)
