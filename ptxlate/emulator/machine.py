"""One emulated GPU."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from ptxlate.codeobject.reader import DESCRIPTOR_SIZE, Kernel, read_code_object
from ptxlate.emulator.arrays import Array
from ptxlate.emulator.counts import Counts
from ptxlate.emulator.descriptor import Descriptor, read_descriptor
from ptxlate.emulator.dispatch import Dim3, Dispatch
from ptxlate.emulator.gpus import GPUS
from ptxlate.emulator.image import Image
from ptxlate.emulator.memory import Memory
from ptxlate.emulator.program import Program
from ptxlate.emulator.scheduler import TIME_LIMIT_VARIABLE, Scheduler
from ptxlate.emulator.semantics.operands import Context
from ptxlate.emulator.waves import Launch
from ptxlate.errors import PtxlateError
from ptxlate.targets import MAX_BLOCK_THREADS, Target

_TIME_LIMIT = 30.0
_HIP_STACK_BYTES = 1024  # the default of hipLimitStackSize
_MOST_SCRATCH = 1 << 18  # for a lane


class Machine:
    """Three attributes may be changed between launches.

    `time_limit`: the seconds of CPU time in which some wave must end, or the kernel has run away.
    `stack_bytes`: the least scratch for a thread of a kernel with a dynamic stack, as HIP's limit gives.
    `waves_together`: if false, each wave runs alone as far as it can. That is slow, and exposes code
    that relies on waves keeping step without a barrier.
    """

    def __init__(self, target: Target) -> None:
        if target.name not in GPUS:
            raise PtxlateError(f"the emulator cannot run {target.name}; it runs {', '.join(GPUS)}")
        self.target = target
        self.memory = Memory()
        self.time_limit = _time_limit()
        self.stack_bytes = _HIP_STACK_BYTES
        self.waves_together = True
        self._gpu = GPUS[target.name]
        self._programs: dict[tuple[Image, str], Program] = {}
        self._clock = 1 << 16
        self._dispatches = 0

    def load(self, data: bytes) -> Image:
        code = read_code_object(data)
        if code.arch != self.target.name:
            raise PtxlateError(f"the code object is for {code.arch}, and this GPU is a {self.target.name}")
        self._programs = {key: program for key, program in self._programs.items() if key[0].loaded}
        return Image(code, self.memory)

    def dispatch(
        self,
        image: Image,
        kernel_name: str,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: bytes,
        dynamic_shared_bytes: int = 0,
    ) -> Counts:
        """Runs a kernel to its end. `grid` counts blocks, and `arguments` lacks the hidden ones."""
        kernel = image.kernel(kernel_name)
        address = image.base + kernel.descriptor
        descriptor = read_descriptor(bytes(self.memory.view(address, DESCRIPTOR_SIZE)), self._gpu)
        scratch = self._scratch_bytes(descriptor)
        dispatch = Dispatch(
            self._gpu, kernel, descriptor, address, _dim3(grid), _dim3(block), dynamic_shared_bytes, scratch
        )
        self._check(dispatch, arguments)
        launch = Launch(self.memory, self._clock)
        program = self._program(image, kernel, descriptor)
        scheduler = Scheduler(program, launch, dispatch.describe, self.time_limit, self.waves_together)
        self._dispatches += 1
        with ExitStack() as mapped, np.errstate(all="ignore"):
            buffer = self._map(mapped, dispatch.arguments(bytes(arguments)), "the kernel's arguments")
            packet = self._map(mapped, dispatch.packet(buffer), "the dispatch packet")
            values = {"arguments": buffer, "packet": packet, "dispatch_id": self._dispatches}
            counts = scheduler.run(dispatch.batches(launch, values))
        self._clock = launch.clock
        return counts

    def _scratch_bytes(self, descriptor: Descriptor) -> int:
        if not descriptor.scratch_enabled:
            return 0
        size = max(descriptor.scratch_bytes, self.stack_bytes if descriptor.dynamic_stack else 0)
        return size + -size % 4

    def _program(self, image: Image, kernel: Kernel, descriptor: Descriptor) -> Program:
        key = (image, kernel.name)
        if key not in self._programs:
            registers = descriptor.vector_registers, descriptor.accumulation_registers
            self._programs[key] = Program(image, Context(self._gpu, image.base, *registers))
        return self._programs[key]

    def _map(self, mapped: ExitStack, data: Array, name: str) -> int:
        address = self.memory.reserve(len(data))
        self.memory.map(address, data, name, writable=False)
        mapped.callback(self.memory.unmap, address)
        return address

    def _check(self, dispatch: Dispatch, arguments: bytes) -> None:
        kernel, threads = dispatch.kernel, math.prod(dispatch.block)
        most_threads = min(kernel.max_threads, MAX_BLOCK_THREADS)
        needed = max((a.offset + a.size for a in kernel.arguments if not a.hidden), default=0)
        if dispatch.descriptor.wave_size != self._gpu.wave_size:
            cause = f"the emulator runs only {self._gpu.wave_size}-lane waves on {self.target.name}"
        elif threads > most_threads:
            cause = f"a block of {threads} threads is more than the {most_threads} that it was built for"
        elif any(blocks * n >> 32 for blocks, n in zip(dispatch.grid, dispatch.block, strict=True)):
            cause = "a dimension of the grid has 2^32 threads or more"
        elif dispatch.dynamic_lds < 0 or dispatch.lds_bytes > self.target.shared_bytes:
            cause = f"it asks for {dispatch.lds_bytes} bytes of shared memory, of {self.target.shared_bytes}"
        elif dispatch.scratch_bytes > _MOST_SCRATCH:
            cause = f"it asks for {dispatch.scratch_bytes} bytes of scratch a thread, of {_MOST_SCRATCH}"
        elif len(arguments) < needed:
            cause = f"it takes {needed} bytes of arguments, and got {len(arguments)}"
        else:
            return
        raise PtxlateError(f"cannot launch kernel {kernel.name!r}: {cause}")


def _dim3(extent: Sequence[int]) -> Dim3:
    if len(extent) != 3 or min(extent) < 1:
        raise PtxlateError(f"a grid or a block is three positive numbers, not {tuple(extent)}")
    return int(extent[0]), int(extent[1]), int(extent[2])


def _time_limit() -> float:
    text = os.environ.get(TIME_LIMIT_VARIABLE)
    try:
        seconds = float(text or _TIME_LIMIT)
    except ValueError:
        seconds = 0
    if not seconds > 0:
        raise PtxlateError(f"{TIME_LIMIT_VARIABLE} must be a positive number of seconds, not {text!r}")
    return seconds
