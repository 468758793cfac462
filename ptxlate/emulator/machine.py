"""One emulated GPU."""

from __future__ import annotations

import math
import os
import random
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from ptxlate.codeobject.reader import DESCRIPTOR_SIZE, read_code_object
from ptxlate.emulator.arrays import Array
from ptxlate.emulator.counts import Counts
from ptxlate.emulator.descriptor import Descriptor, read_descriptor
from ptxlate.emulator.dispatch import Dim3, Dispatch
from ptxlate.emulator.gpus import GPUS, in_waves_of
from ptxlate.emulator.image import Image
from ptxlate.emulator.memory import Memory
from ptxlate.emulator.program import Program
from ptxlate.emulator.scheduler import TIME_LIMIT_VARIABLE, RandomScheduler, Scheduler
from ptxlate.emulator.semantics.operands import Context
from ptxlate.emulator.waves import Launch
from ptxlate.errors import PtxlateError
from ptxlate.targets import MAX_BLOCK_THREADS, Target

STRICT_VARIABLE = "PTXLATE_EMULATOR_STRICT"
RESIDENT_THREADS = 1 << 17  # the most of a cooperative launch

_TIME_LIMIT = 30.0
_HIP_STACK_BYTES = 1024  # the default of hipLimitStackSize
_HIP_MOST_STACK_BYTES = 16384  # with the kernel's own frame, whatever the limit or the kernel asks for
_MOST_SCRATCH = 1 << 18  # for a lane


class Machine:
    """With a `seed`, or with one in PTXLATE_EMULATOR_STRICT, it is as unkind as hardware may be.

    Four attributes may be changed between launches.

    `time_limit`: the seconds of CPU time in which some wave must end, or the kernel has run away.
    `stack_bytes`: the least scratch for a thread of a kernel with a dynamic stack, as HIP's limit gives.
    `waves_together`: if false, each wave runs alone as far as it can. That is slow, and exposes code
    that relies on waves keeping step without a barrier.
    `outside_writers`: whether the host may write memory while a kernel runs. A loop that changes nothing
    is then a deadlock only after `time_limit` seconds.
    """

    def __init__(self, target: Target, seed: int | None = None) -> None:
        if target.name not in GPUS:
            raise PtxlateError(f"the emulator cannot run {target.name}; it runs {', '.join(GPUS)}")
        self.target = target
        if seed is None and (setting := os.environ.get(STRICT_VARIABLE)):
            seed = read_seed(setting, STRICT_VARIABLE)
        self.seed = seed
        self._chance = random.Random(seed or 0)
        self.memory = Memory(0 if seed is None else self._chance.randrange(1, 1 << 16))
        self.time_limit = _time_limit()
        self.stack_bytes = _HIP_STACK_BYTES
        self.waves_together = True
        self.outside_writers = False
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
        cooperative: bool = False,
    ) -> Counts:
        """Runs a kernel to its end. `grid` counts blocks, and `arguments` lacks the hidden ones.

        All blocks of a `cooperative` launch are resident from the start, and take turns.
        """
        kernel = image.kernel(kernel_name)
        address = image.base + kernel.descriptor
        descriptor = read_descriptor(bytes(self.memory.view(address, DESCRIPTOR_SIZE)), self._gpu)
        scratch = self._scratch_bytes(descriptor)
        gpu = in_waves_of(self._gpu, descriptor.wave_size)
        dispatch = Dispatch(
            gpu, kernel, descriptor, address, _dim3(grid), _dim3(block), dynamic_shared_bytes, scratch
        )
        self._check(dispatch, arguments, cooperative)
        launch = Launch(self.memory, self._clock)
        given = self._program(image, dispatch), launch, dispatch.describe, self.time_limit
        scheduler = (
            Scheduler(*given, self.waves_together)
            if self.seed is None
            else RandomScheduler(*given, self._chance)
        )
        self._dispatches += 1
        with ExitStack() as mapped, np.errstate(all="ignore"):
            buffer = self._map(mapped, dispatch.arguments(bytes(arguments)), "the kernel's arguments")
            packet = self._map(mapped, dispatch.packet(buffer), "the dispatch packet")
            values = {"arguments": buffer, "packet": packet, "dispatch_id": self._dispatches}
            counts = scheduler.run(dispatch.batches(launch, values), cooperative, self.outside_writers)
        self._clock = launch.clock
        return counts

    def _scratch_bytes(self, descriptor: Descriptor) -> int:
        if not descriptor.scratch_enabled:
            return 0
        size = descriptor.scratch_bytes
        if descriptor.dynamic_stack:
            size = min(max(size, self.stack_bytes), _HIP_MOST_STACK_BYTES)
        return size + -size % 4

    def _program(self, image: Image, dispatch: Dispatch) -> Program:
        key, descriptor = (image, dispatch.kernel.name), dispatch.descriptor
        if key not in self._programs:
            registers = descriptor.vector_registers, descriptor.accumulation_registers
            context = Context(dispatch.gpu, image.base, *registers, self.seed, descriptor.one_cache)
            self._programs[key] = Program(image, context)
        return self._programs[key]

    def _map(self, mapped: ExitStack, data: Array, name: str) -> int:
        address = self.memory.reserve(len(data))
        self.memory.map(address, data, name, writable=False)
        mapped.callback(self.memory.unmap, address)
        return address

    def _check(self, dispatch: Dispatch, arguments: bytes, cooperative: bool) -> None:
        kernel, threads = dispatch.kernel, math.prod(dispatch.block)
        most_threads = min(kernel.max_threads, MAX_BLOCK_THREADS)
        needed = max((a.offset + a.size for a in kernel.arguments if not a.hidden), default=0)
        if dispatch.descriptor.wave_size != dispatch.gpu.wave_size:
            cause = f"{self.target.name} has only {self._gpu.wave_size}-lane waves"
        elif cooperative and threads * math.prod(dispatch.grid) > RESIDENT_THREADS:
            cause = f"a cooperative launch may have at most {RESIDENT_THREADS} threads on the emulator"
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


def read_seed(text: str, origin: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20):
        raise PtxlateError(f"the seed in {origin} must be a whole number below 10^19, not {text!r}")
    return int(text)


def _time_limit() -> float:
    text = os.environ.get(TIME_LIMIT_VARIABLE)
    try:
        seconds = float(text or _TIME_LIMIT)
    except ValueError:
        seconds = 0
    if not seconds > 0:
        raise PtxlateError(f"{TIME_LIMIT_VARIABLE} must be a positive number of seconds, not {text!r}")
    return seconds
