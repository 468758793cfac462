"""The stand-in's HIP runtime. Importing this module connects it to the C library.

It does no work until something waits for it, so a missing wait or a lost buffer gives a wrong answer.
STANDIN_GPUS lists the GPUs.
"""

import ctypes
import itertools
import mmap
import os
import struct
import sys
import threading
import time
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ptxlate import PtxlateError
from ptxlate.emulator import Machine
from ptxlate.targets import find_target
from tests.runtime.standin.blas import BlasCalls

INVALID_VALUE, OUT_OF_MEMORY, NO_DEVICE, INVALID_DEVICE, INVALID_IMAGE = 1, 2, 100, 101, 200
INVALID_HANDLE, NOT_FOUND, NOT_READY, LAUNCH_FAILURE = 400, 500, 600, 719
GPUS = os.environ.get("STANDIN_GPUS", "gfx1100").split()


class Status(Exception):
    pass


@dataclass(eq=False)
class Work:
    action: object
    after: list
    done: bool = False


def put(address, layout, *values):
    data = struct.pack(layout, *values)
    ctypes.memmove(address, data, len(data))


def words(address, count):
    return struct.unpack(f"{count}Q", ctypes.string_at(address, 8 * count))


def attempt(status, function, *arguments):
    try:
        return function(*arguments)
    except PtxlateError:
        raise Status(status) from None


class Gpu(BlasCalls):
    """Each method is the function of its name, and takes the arguments by the header's names."""

    def __init__(self, name):
        self.machine = Machine(find_target(name))
        self.failed = False
        self.tails = {0: None}  # the last work of each stream
        self.objects = {}
        self.pinned = {}

    def keep(self, address, thing):
        handle = next(HANDLES)
        self.objects[handle] = thing
        put(address, "Q", handle)
        return handle

    def find(self, handle):
        if handle not in self.objects:
            raise Status(INVALID_HANDLE)
        return self.objects[handle]

    def queue(self, stream, action, also=None):
        if stream:
            self.find(stream)
        before = [self.tails.get(stream), self.tails[0]] if stream else self.tails.values()
        self.tails[stream] = Work(action, [work for work in (*before, also) if work and not work.done])
        return self.tails[stream]

    def finish(self, *works):
        stack = [work for work in works if work]
        while stack and not self.failed:
            work = stack[-1]
            if work.after:
                stack.append(work.after.pop())
            elif not stack.pop().done:
                work.done = True
                try:
                    work.action()
                except PtxlateError as error:
                    print(f"stand-in: {error}", file=sys.stderr)
                    self.failed = True
        if self.failed:
            raise Status(LAUNCH_FAILURE)

    def bytes_at(self, address, size):
        """Device or pinned memory, else the host's own."""
        try:
            self.machine.memory.view(address, 1)
        except PtxlateError:
            return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)
        return attempt(INVALID_VALUE, self.machine.memory.view, address, size)

    def hipDeviceSynchronize(self, _=None):
        self.finish(*self.tails.values())

    def hipMalloc(self, call):
        put(call.ptr, "Q", attempt(OUT_OF_MEMORY, self.machine.memory.allocate, call.size))

    def hipFree(self, call):
        self.hipDeviceSynchronize()
        attempt(INVALID_VALUE, self.machine.memory.free, call.ptr)

    def hipHostMalloc(self, call):
        pages = mmap.mmap(-1, call.size)
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        self.pinned[address] = pages
        self.machine.memory.attach(address, call.size)
        put(call.ptr, "Q", address)

    def hipHostFree(self, call):
        self.hipDeviceSynchronize()
        self.machine.memory.detach(call.ptr, len(self.pinned.pop(call.ptr)))

    def copy(self, call, to_pitch, source_pitch, width, height, stream):
        def rows(address, pitch):
            memory = self.bytes_at(address, (height - 1) * pitch + width)
            return np.ndarray((height, width), np.uint8, memory, strides=(pitch, 1))

        to, source = rows(call.dst, to_pitch), rows(call.src, source_pitch)
        return self.queue(stream, lambda: np.copyto(to, source))

    def hipMemcpy(self, call):
        self.finish(self.copy(call, 0, 0, call.sizeBytes, 1, 0))

    def hipMemcpyAsync(self, call):
        self.copy(call, 0, 0, call.sizeBytes, 1, call.stream)

    def hipMemcpy2DAsync(self, call):
        self.copy(call, call.dpitch, call.spitch, call.width, call.height, call.stream)

    def hipMemsetAsync(self, call):
        memory = attempt(INVALID_VALUE, self.machine.memory.view, call.dst, call.sizeBytes)
        self.queue(call.stream, lambda: memory.fill(call.value))

    def hipModuleLoad(self, call):
        data = Path(os.fsdecode(ctypes.string_at(call.fname))).read_bytes()
        self.keep(call.module, attempt(INVALID_IMAGE, self.machine.load, data))

    def hipModuleLoadData(self, call):
        # HIP is given no length, and takes the file to end with its table of sections.
        table, entry_size, entries = struct.unpack_from("<Q10xHH", ctypes.string_at(call.image, 64), 40)
        data = ctypes.string_at(call.image, table + entry_size * entries)
        self.keep(call.module, attempt(INVALID_IMAGE, self.machine.load, data))

    def hipModuleUnload(self, call):
        self.find(call.module).unload()
        del self.objects[call.module]

    def hipModuleGetFunction(self, call):
        image, name = self.find(call.module), ctypes.string_at(call.kname).decode()
        self.keep(call.function, (image, attempt(NOT_FOUND, image.kernel, name)))

    def hipModuleGetGlobal(self, call):
        address, size = attempt(
            NOT_FOUND, self.find(call.hmod).variable, ctypes.string_at(call.name).decode()
        )
        put(call.dptr, "Q", address)
        put(call.bytes, "Q", size)

    def hipModuleLaunchKernel(self, call):
        image, kernel = self.find(call.f)
        explicit = [argument for argument in kernel.arguments if not argument.hidden]
        data = b""
        if call.extra:
            buffer_key, buffer, size_key, size, end_key = words(call.extra, 5)
            if (buffer_key, size_key, end_key) != (1, 2, 3) or call.kernelParams or not explicit:
                raise Status(INVALID_VALUE)
            data = ctypes.string_at(buffer, words(size, 1)[0])
        elif call.kernelParams:
            for argument, value in zip(explicit, words(call.kernelParams, len(explicit)), strict=True):
                data = data.ljust(argument.offset, b"\0") + ctypes.string_at(value, argument.size)
        grid, block = ([getattr(call, f"{what}Dim{axis}") for axis in "XYZ"] for what in ("grid", "block"))
        launch = image, kernel.name, grid, block, data, call.sharedMemBytes
        self.queue(call.stream, lambda: self.machine.dispatch(*launch))

    def hipStreamCreate(self, call):
        self.keep(call.stream, "a stream")

    def hipStreamDestroy(self, call):
        del self.objects[call.stream]

    def hipStreamSynchronize(self, call):
        self.finish(self.queue(call.stream, lambda: None))

    def hipStreamWaitEvent(self, call):
        self.queue(call.stream, lambda: None, self.find(call.event).work)

    def hipEventCreate(self, call):
        self.keep(call.event, SimpleNamespace(work=None, time=None))

    def hipEventRecord(self, call):
        event = self.find(call.event)
        event.work = self.queue(call.stream, lambda: setattr(event, "time", time.monotonic()))

    def hipEventDestroy(self, call):
        del self.objects[call.event]

    def hipEventSynchronize(self, call):
        self.finish(self.find(call.event).work)

    def hipEventQuery(self, call):
        return 0 if self.find(call.event).work.done else NOT_READY

    def hipEventElapsedTime(self, call):
        start, stop = self.find(call.start).time, self.find(call.stop).time
        if None in (start, stop):
            raise Status(NOT_READY)
        put(call.ms, "f", 1000 * (stop - start))


class Runtime(threading.local):
    """The calls that need no GPU. Each thread has its own current device."""

    current = 0

    def hipGetDeviceCount(self, call):
        put(call.count, "i", len(GPUS))
        return 0 if GPUS else NO_DEVICE

    def hipGetDevice(self, call):
        put(call.deviceId, "i", self.current)

    def hipSetDevice(self, call):
        if not 0 <= call.deviceId < len(GPUS):
            raise Status(INVALID_DEVICE)
        self.current = call.deviceId

    def hipGetDevicePropertiesR0600(self, call):
        arch = GPUS[call.deviceId]
        put(call.prop, "256s", b"Stand-in")
        put(call.prop + 288, "QQii", 1 << 30, 1 << 16, 0, 64 if arch.startswith("gfx9") else 32)
        put(call.prop + 388, "i", 2)
        put(call.prop + 1160, "256s", arch.encode())

    def hipRuntimeGetVersion(self, call):
        put(call.runtimeVersion, "i", 70_100_002)

    def hipGetLastError(self, _):
        pass


HANDLES = itertools.count(0x1000)
RUNTIME, OPENED, LOCK = Runtime(), {}, threading.RLock()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_int64))
def serve(function, names, values):
    name = function.decode().removesuffix("_v2")
    call = SimpleNamespace(
        **{key: values[index] for index, key in enumerate(names.decode().replace(",", " ").split())}
    )
    try:
        with LOCK:
            if hasattr(RUNTIME, name):
                return getattr(RUNTIME, name)(call) or 0
            if RUNTIME.current not in OPENED:
                OPENED[RUNTIME.current] = Gpu(GPUS[RUNTIME.current])
            return getattr(OPENED[RUNTIME.current], name)(call) or 0
    except Status as status:
        return status.args[0]
    except BaseException:  # ctypes would swallow it, and report success
        traceback.print_exc()
        os._exit(70)


LIBRARY = ctypes.CDLL(os.path.join(os.environ["ROCM_PATH"], "lib", "libamdhip64.so"))
ctypes.c_void_p.in_dll(LIBRARY, "standin_server").value = ctypes.cast(serve, ctypes.c_void_p).value
