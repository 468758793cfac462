"""One launch: what the runtime and the command processor prepare before the first instruction."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ptxlate.codeobject.reader import Kernel
from ptxlate.emulator.arrays import Array, garbage_bytes, garbage_words
from ptxlate.emulator.descriptor import Descriptor
from ptxlate.emulator.encoding.instruction import EXEC, TTMP0, V0
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.gpus import Gpu
from ptxlate.emulator.memory import PRIVATE_APERTURE, SHARED_APERTURE
from ptxlate.emulator.semantics.bind import Step
from ptxlate.emulator.waves import SCC_SLOT, Batch, Launch, Scalar, Waves, collapse, each, lanes_to_mask
from ptxlate.errors import KernelFault

Dim3 = tuple[int, int, int]

_BATCH_LANES = 8192  # enough to hide Python's cost, and few enough for registers to stay in the cache
_BATCH_BYTES = 32 << 20  # of LDS and scratch
_PACKET = struct.Struct("<HHHHH2xIIIIIQQ16x")
_PACKET_HEADER = 2 | 1 << 8 | 1 << 9 | 1 << 11  # a kernel dispatch, with a barrier and device-wide fences
_ADDS_THREAD_ID = 1 << 119  # in a buffer resource: what makes it scratch
_PRELOAD_PROLOGUE = 256  # bytes of code that hardware which preloads arguments skips


@dataclass(frozen=True)
class Dispatch:
    gpu: Gpu
    kernel: Kernel
    descriptor: Descriptor
    descriptor_address: int
    grid: Dim3
    block: Dim3
    dynamic_lds: int
    scratch_bytes: int  # of a lane

    @property
    def lds_bytes(self) -> int:
        return self.descriptor.lds_bytes + self.dynamic_lds

    @property
    def waves_per_block(self) -> int:
        return -(-math.prod(self.block) // self.gpu.wave_size)

    def arguments(self, explicit: bytes) -> Array:
        """The whole argument buffer: the caller's part, then the hidden arguments."""
        size = self.kernel.kernarg_size
        buffer = garbage_bytes(size + -size % 16)
        given = explicit[:size]
        buffer[: len(given)] = np.frombuffer(given, np.uint8)
        hidden = self._hidden_values()
        for argument in self.kernel.arguments:
            if argument.hidden:
                value = hidden.get(argument.kind.removeprefix("hidden_"), 0) % (1 << 8 * argument.size)
                buffer[argument.offset :][: argument.size] = list(value.to_bytes(argument.size, "little"))
        return buffer

    def _hidden_values(self) -> dict[str, int]:
        return {
            **{f"block_count_{axis}": n for axis, n in zip("xyz", self.grid, strict=True)},
            **{f"group_size_{axis}": n for axis, n in zip("xyz", self.block, strict=True)},
            "grid_dims": 3,  # HIP gives no other
            "dynamic_lds_size": self.dynamic_lds,
            "shared_base": SHARED_APERTURE,
            "private_base": PRIVATE_APERTURE,
        }

    def packet(self, arguments_address: int) -> Array:
        """The HSA packet that would have started the kernel."""
        extents = [blocks * threads for blocks, threads in zip(self.grid, self.block, strict=True)]
        sizes = (*self.block, *extents, self.scratch_bytes, self.lds_bytes)
        packet = _PACKET.pack(_PACKET_HEADER, 3, *sizes, self.descriptor_address, arguments_address)
        return np.frombuffer(packet, np.uint8)

    def batches(self, launch: Launch, user_values: dict[str, int]) -> Iterator[Waves]:
        """The grid, a few work-groups at a time. `user_values` has addresses that a kernel may ask for."""
        lanes = self.waves_per_block * self.gpu.wave_size
        memory = self.lds_bytes + lanes * self.scratch_bytes
        step = max(1, min(_BATCH_LANES // lanes, _BATCH_BYTES // max(1, memory)))
        common = self._common_scalars(launch, user_values)
        thread_ids, present = self._threads()
        entry = self.descriptor_address + self.descriptor.entry_offset
        entry += _PRELOAD_PROLOGUE if self.descriptor.preloaded else 0
        blocks = range(math.prod(self.grid))
        for first in range(0, blocks.stop, step):
            chosen = blocks[first : first + step]
            batch = Batch(
                launch, chosen, self.waves_per_block, self.gpu.wave_size, self.lds_bytes, self.scratch_bytes
            )
            ids = np.arange(len(chosen) * self.waves_per_block)
            scalars = list(common)
            mask = lanes_to_mask(np.tile(present, (len(chosen), 1)))
            scalars[EXEC : EXEC + 2] = each(lambda m: m & 0xFFFFFFFF, mask), each(lambda m: m >> 32, mask)
            self._set_system_scalars(scalars, first + ids // self.waves_per_block, ids % self.waves_per_block)
            waves = Waves(batch, ids, entry, self.descriptor.mode, scalars)
            waves.v.update((V0 + n, np.tile(ids, (len(chosen), 1))) for n, ids in enumerate(thread_ids))
            yield waves

    def _threads(self) -> tuple[list[Array], Array]:
        """For each lane of a work-group, its first registers and whether it holds a thread."""
        threads = np.arange(self.waves_per_block * self.gpu.wave_size).reshape(self.waves_per_block, -1)
        ids = _coordinates(threads, self.block)[: self.descriptor.thread_ids]
        if self.gpu.packed_thread_ids:
            ids = (sum((ids[n] & 1023) << 10 * n for n in range(len(ids))),)
        return [register.astype(np.uint32) for register in ids], threads < math.prod(self.block)

    def _common_scalars(self, launch: Launch, user_values: dict[str, int]) -> list[Scalar]:
        values = {
            "scratch_resource": PRIVATE_APERTURE << 32 | _ADDS_THREAD_ID,
            "scratch_bytes": self.scratch_bytes,
        } | user_values
        words = [
            values.get(name, 0) >> 32 * n & 0xFFFFFFFF
            for name, count in self.descriptor.user_values.items()
            for n in range(count)
        ]
        if preloaded := self.descriptor.preloaded:
            data = launch.memory.view(values["arguments"] + 4 * preloaded.start, 4 * len(preloaded))
            words += data.view(np.uint32).tolist()
        scalars: list[Scalar] = [*garbage_words(SCC_SLOT, 1 + launch.memory.noise).tolist(), 1]
        scalars[: len(words)] = words
        return scalars

    def _set_system_scalars(self, scalars: list[Scalar], blocks: Array, waves: Array) -> None:
        x, y, z = ids = _coordinates(blocks, self.grid)
        enabled = self.descriptor.block_ids
        if self.gpu.block_ids_in_ttmp:
            values = {TTMP0 + 9: x, TTMP0 + 8: waves << 25}
            if 1 in enabled or 2 in enabled:
                values[TTMP0 + 7] = y & 0xFFFF | (z & 0xFFFF) << 16
        else:
            following = [ids[dimension] for dimension in enabled]
            if self.descriptor.block_info:
                following.append((waves == 0).astype(np.int64) << 31 | waves << 20 | self.waves_per_block)
            if self.gpu.scratch_through_buffers and self.descriptor.scratch_enabled:
                following.append(np.zeros_like(waves))
            values = dict(enumerate(following, self.descriptor.user_registers))
        for number, value in values.items():
            scalars[number] = collapse(value.tolist())

    def describe(self, waves: Waves, fault: Fault, step: Step) -> KernelFault:
        first_active = 0 if waves.active is None else int(waves.active.argmax())
        row, lane = divmod(first_active if fault.lane is None else fault.lane, self.gpu.wave_size)
        block, wave = divmod(int(waves.ids[row]), self.waves_per_block)
        return KernelFault(
            f"kernel {self.kernel.name!r} failed on the emulator: {fault.cause}\n"
            f"  in block {_coordinates(waves.batch.blocks[block], self.grid)}, "
            f"thread {_coordinates(wave * self.gpu.wave_size + lane, self.block)}\n"
            f"  at {step.address:#x}: {step.text}",
            self.kernel.name,
            step.address,
            fault.kind,
        )


def _coordinates(number: Array, extent: Dim3) -> tuple[Array, Array, Array]:
    return number % extent[0], number // extent[0] % extent[1], number // (extent[0] * extent[1])
