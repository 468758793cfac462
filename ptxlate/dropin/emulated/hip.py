"""HIP's functions, under their own names, with the checks that HIP makes."""

from __future__ import annotations

import itertools
import mmap
import threading
import time
from functools import partial
from queue import SimpleQueue
from typing import Any

import numpy as np

from ptxlate.dropin.emulated import kernels
from ptxlate.dropin.emulated.kernels import Function, Launch, Module, Processor
from ptxlate.dropin.emulated.memory import OUT_OF_MEMORY, AddressSpace, Span
from ptxlate.dropin.emulated.queues import Device, Queue, Step
from ptxlate.dropin.remote import ProgramMemory, Refusal
from ptxlate.emulator import Machine
from ptxlate.emulator.arrays import Array, garbage_bytes
from ptxlate.emulator.memory import CAPACITY

_NO_DEVICE, _INVALID_HANDLE, _NOT_FOUND, _NOT_READY = 100, 400, 500, 600
_PEER_ENABLED, _PEER_NOT_ENABLED = 704, 705
_LOCAL_BYTES = 3  # of a function's attributes; the only other one asked for is its registers
_POLL_SECONDS = 0.001


class Hip:
    def __init__(self, program: ProgramMemory, machine: Machine, count: int) -> None:
        self.program = program
        self.space = AddressSpace(program)
        self.caller = threading.local()  # its `device` is the calling thread's current one
        self.objects: dict[int, Any] = {}
        self._handles = itertools.count(0x1000, 16)
        self._processor = Processor(machine, self.space)
        self._devices = [Device() for _ in range(count)]
        self._peers: set[tuple[int, int]] = set()
        self._host_jobs: SimpleQueue[tuple[int, int, threading.Event]] = SimpleQueue()
        self._host_job: threading.Event | None = None

    def new(self, result: int, value: object) -> None:
        self.objects[handle := next(self._handles)] = value
        self.program.pack("Q", result, handle)

    def _find(self, handle: int) -> Any:
        if handle not in self.objects:
            raise Refusal(_INVALID_HANDLE)
        return self.objects[handle]

    def queue(self, handle: int) -> Queue:
        queue: Queue = self._find(handle) if handle else self._device.null
        return queue

    @property
    def _device(self) -> Device:
        index: int = self.caller.device
        return self._devices[index]

    # Devices

    def hipInit(self, flags: int) -> None:
        if not self._devices:
            raise Refusal(_NO_DEVICE)

    def hipGetDeviceCount(self, count: int) -> None:
        self.program.pack("i", count, len(self._devices))

    def hipGetDevicePropertiesR0600(self, result: int, device: int) -> None:
        arch = self._processor.target.name.encode()
        uuid = b"ptxlate emu %4d" % device
        self.program.pack("256s16s16xQ864x256s", result, arch + b" emulator", uuid, CAPACITY, arch)

    def hipDeviceGetAttribute(self, value: int, attribute: int, device: int) -> None:
        # The clocks in kHz, the bus and the cache are there for programs that divide by them.
        known = {5: 1_000_000, 60: 1_000_000, 59: 256, 19: 4 << 20, 67: device + 1, 63: kernels.PROCESSORS}
        known |= {57: kernels.THREADS_PER_PROCESSOR, 74: self._processor.target.shared_bytes}
        # Managed memory, also while kernels run; cooperative launches; virtual memory; waiting for a word.
        known |= dict.fromkeys((24, 9, 10, 89, 10013), 1)
        self.program.pack("i", value, known.get(attribute, 0))

    def hipDeviceGetStreamPriorityRange(self, least: int, greatest: int) -> None:
        self.program.pack("i", least, 1)
        self.program.pack("i", greatest, -1)

    def hipDeviceCanAccessPeer(self, can: int, device: int, peer: int) -> None:
        self.program.pack("i", can, device != peer)

    def hipDeviceEnablePeerAccess(self, peer: int, flags: int) -> None:
        if (self.caller.device, peer) in self._peers:
            raise Refusal(_PEER_ENABLED)
        self._peers.add((self.caller.device, peer))

    def hipDeviceDisablePeerAccess(self, peer: int) -> None:
        if (self.caller.device, peer) not in self._peers:
            raise Refusal(_PEER_NOT_ENABLED)
        self._peers.remove((self.caller.device, peer))

    def hipDeviceSynchronize(self) -> None:
        self._device.drain()
        self._device.check()

    def hipDeviceReset(self) -> None:
        self._device.drain()
        self._device.failure = 0

    # Memory

    def hipMemGetInfo(self, available: int, total: int) -> None:
        self.program.pack("Q", available, self.space.available)
        self.program.pack("Q", total, CAPACITY)

    def _fresh(self, size: int) -> Array:
        self.space.take(size)
        try:
            return garbage_bytes(size)
        except MemoryError:
            self.space.take(-size)
            raise Refusal(OUT_OF_MEMORY) from None

    def hipMalloc(self, result: int, size: int) -> None:
        data = self._fresh(size)
        self.space.add(span := Span(self.space.reserve(size), data, "an allocation"))
        self.program.pack("Q", result, span.address)

    def share(self, address: int, size: int, file: int) -> None:
        pages = np.frombuffer(mmap.mmap(file, size), np.uint8)
        self.space.add(Span(address, pages, "pinned or managed memory"))

    def free(self, address: int, shared_size: int) -> None:
        for device in self._devices:
            device.drain()
        span = self.space.remove(address)
        if span.data.flags.owndata:
            self.space.take(-len(span.data))
        else:
            self.program.pack("Q", shared_size, len(span.data))

    def hipHostRegister(self, address: int, size: int, flags: int) -> None:
        self.program.read(address + size - 1, 1)
        self.space.add(Span(address, np.empty(size, np.uint8), "registered memory", mirrored=True))

    def hipHostUnregister(self, address: int) -> None:
        self._device.drain()
        self.space.remove(address)

    def hipHostGetDevicePointer(self, result: int, address: int, flags: int) -> None:
        self.program.pack("Q", result, address)

    def hipMemGetAddressRange(self, start: int, size: int, address: int) -> None:
        if not (span := self.space.find(address)):
            raise Refusal(_NOT_FOUND)
        self.program.pack("Q", start, span.address)
        self.program.pack("Q", size, len(span.data))

    def hipMemPrefetchAsync(self, *_: int) -> None:
        """There is one memory, so nothing has anywhere to move."""

    hipMemAdvise = hipMemPrefetchAsync

    def hipMemAddressReserve(self, result: int, size: int, alignment: int, wish: int, flags: int) -> None:
        self.program.pack("Q", result, self.space.reserve(size, alignment))

    def hipMemAddressFree(self, address: int, size: int) -> None:
        """Addresses are never used again."""

    def hipMemCreate(self, result: int, size: int, properties: int, flags: int) -> None:
        self.new(result, self._fresh(size))

    def hipMemRelease(self, chunk: int) -> None:
        self.space.take(-len(self.objects.pop(chunk)))

    def hipMemMap(self, address: int, size: int, offset: int, chunk: int, flags: int) -> None:
        self.space.add(Span(address, self._find(chunk)[:size], "a mapping", readable=False))

    def hipMemUnmap(self, address: int, size: int) -> None:
        self.space.remove(address)

    def hipMemSetAccess(self, address: int, size: int, accesses: int, count: int) -> None:
        span = self.space.remove(address)
        flags = max(self.program.unpack("8xI" * count, accesses), default=0)
        span.readable, span.writable = bool(flags & 1), bool(flags & 2)
        self.space.add(span)

    # Copies and fills

    def hipMemcpyAsync(self, to: int, source: int, size: int, kind: int, stream: int) -> None:
        self.hipMemcpy2DAsync(to, size, source, size, size, 1, kind, stream)

    def hipMemcpy2DAsync(
        self, to: int, to_pitch: int, source: int, pitch: int, width: int, rows: int, kind: int, stream: int
    ) -> None:
        def read() -> list[Array]:
            return [self.space.read(source + row * pitch, width) for row in range(rows)]

        def write(data: list[Array] | None) -> None:
            for row, one in enumerate(data or read()):
                self.space.write(to + row * to_pitch, one)

        self.space.view(to, (rows - 1) * to_pitch + width)
        self.space.view(source, (rows - 1) * pitch + width)
        queue = self.queue(stream)
        if self.space.find(to):  # the host's own memory is read at once
            queue.add(partial(write, None if self.space.find(source) else read()))
        else:  # and written before the call returns
            queue.wait()
            write(None)

    def _fill(self, to: int, pitch: int, value: Array, count: int, rows: int, stream: int) -> None:
        def fill() -> None:
            data = np.full(count, value).view(np.uint8)
            for row in range(rows):
                self.space.write(to + row * pitch, data)

        self.space.view(to, (rows - 1) * pitch + count * value.itemsize)
        self.queue(stream).add(fill)

    def hipMemsetD8Async(self, to: int, value: int, count: int, stream: int) -> None:
        self._fill(to, 0, np.array(value, np.uint8), count, 1, stream)

    def hipMemsetD16Async(self, to: int, value: int, count: int, stream: int) -> None:
        self._fill(to, 0, np.array(value, np.uint16), count, 1, stream)

    def hipMemsetD32Async(self, to: int, value: int, count: int, stream: int) -> None:
        self._fill(to, 0, np.array(value, np.uint32), count, 1, stream)

    def hipMemset2DAsync(self, to: int, pitch: int, value: int, width: int, rows: int, stream: int) -> None:
        self._fill(to, pitch, np.array(value, np.uint8), width, rows, stream)

    # Streams and events

    def hipStreamCreateWithPriority(self, result: int, flags: int, priority: int) -> None:
        self.new(result, self._device.new_queue(blocking=not flags))

    def hipStreamDestroy(self, stream: int) -> None:
        self.objects.pop(stream).close()

    def hipStreamSynchronize(self, stream: int) -> None:
        self.queue(stream).wait()

    def hipStreamQuery(self, stream: int) -> None:
        if not self.queue(stream).is_idle():
            raise Refusal(_NOT_READY)
        self.queue(stream).device.check()

    def hipStreamWaitEvent(self, stream: int, event: int, flags: int) -> None:
        self.queue(stream).add(None, self._find(event))

    def _wait_for_word(
        self, size: int, stream: int, address: int, value: int, comparison: int, _: int
    ) -> None:
        def holds() -> bool:
            word, mask = int.from_bytes(self.space.read(address, size).tobytes(), "little"), 256**size - 1
            ahead = (word - value) & mask <= mask // 2
            return bool((ahead, word == value & mask, word & value, ~(word | value) & mask)[comparison])

        def wait() -> None:
            while not holds():
                time.sleep(_POLL_SECONDS)

        self.queue(stream).add(wait)

    def hipStreamWaitValue32(self, *arguments: int) -> None:
        self._wait_for_word(4, *arguments)

    def hipStreamWaitValue64(self, *arguments: int) -> None:
        self._wait_for_word(8, *arguments)

    def hipStreamWriteValue32(self, stream: int, address: int, value: int, flags: int) -> None:
        self.hipMemsetD32Async(address, value, 1, stream)

    def hipStreamWriteValue64(self, stream: int, address: int, value: int, flags: int) -> None:
        self._fill(address, 0, np.array(value, np.int64), 1, 1, stream)

    def hipLaunchHostFunc(self, stream: int, function: int, data: int) -> None:
        def run() -> None:
            self._host_jobs.put((function, data, finished := threading.Event()))
            finished.wait()

        self.queue(stream).add(run, even_after_failure=True)

    def next_host_function(self, result: int) -> None:
        """The program's thread for host functions has finished one, and waits here for the next."""
        if self._host_job:
            self._host_job.set()
        function, data, self._host_job = self._host_jobs.get()
        self.program.pack("QQ", result, function, data)

    def hipEventCreateWithFlags(self, result: int, flags: int) -> None:
        self.new(result, list[Step]())  # with its last record

    def hipEventDestroy(self, event: int) -> None:
        del self.objects[event]

    def hipEventRecord(self, event: int, stream: int) -> None:
        self._find(event)[:] = [self.queue(stream).add(None)]

    def hipEventSynchronize(self, event: int) -> None:
        for step in self._find(event):
            step.done.wait()
        self._device.check()

    def hipEventQuery(self, event: int) -> None:
        if not all(step.done.is_set() for step in self._find(event)):
            raise Refusal(_NOT_READY)
        self._device.check()

    def hipEventElapsedTime(self, result: int, start: int, end: int) -> None:
        """The time that the emulator took, which says nothing of a GPU's."""
        self.hipEventQuery(start)
        self.hipEventQuery(end)
        self.program.pack("f", result, 1000 * (self._find(end)[0].time - self._find(start)[0].time))

    # Kernels

    def hipModuleLoadData(self, result: int, image: int) -> None:
        self.new(result, Module(self.program, image))

    def hipModuleUnload(self, module: int) -> None:
        self._processor.unload(self.objects.pop(module))

    def hipModuleGetFunction(self, result: int, module: int, name: int) -> None:
        self.new(result, Function(self._find(module), self.program.text(name)))

    def hipFuncGetAttribute(self, value: int, attribute: int, function: int) -> None:
        kernel = self._find(function).kernel
        self.program.pack("i", value, kernel.scratch_bytes if attribute == _LOCAL_BYTES else kernel.vgprs)

    def hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        self, result: int, function: int, threads: int, shared: int
    ) -> None:
        self.program.pack("i", result, self._processor.resident_blocks(self._find(function), threads, shared))

    def hipModuleLaunchKernel(self, function: int, *rest: int) -> None:
        *shape, stream, _, extra = rest
        buffer, size = self.program.unpack("8xQ8xQ", extra) if extra else (0, 0)
        arguments = self.program.read(buffer, self.program.unpack("Q", size)[0]) if extra else b""
        self._launch(self._find(function), shape, arguments, stream, cooperative=False)

    def hipModuleLaunchCooperativeKernel(self, function: int, *rest: int) -> None:
        *shape, stream, pointers = rest
        found, arguments = self._find(function), b""
        addresses = self.program.unpack(f"{len(found.arguments)}Q", pointers)
        for one, address in zip(found.arguments, addresses, strict=True):
            arguments = arguments.ljust(one.offset, b"\0") + self.program.read(address, one.size)
        self._launch(found, shape, arguments, stream, cooperative=True)

    def _launch(
        self, function: Function, shape: list[int], given: bytes, stream: int, cooperative: bool
    ) -> None:
        grid, block = (shape[0], shape[1], shape[2]), (shape[3], shape[4], shape[5])
        launch = Launch(function, grid, block, given, shape[6], cooperative)
        self._processor.check(launch)
        self.queue(stream).add(partial(self._processor.run, launch))
