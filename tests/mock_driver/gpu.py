"""The mock's GPUs: the emulator, running dispatch packets in the memory that ROCr has mapped.

This is imported in the program's own process, before the first kernel.
"""

import ctypes
import os
import struct
import sys
import threading
import traceback
from functools import cache
from types import SimpleNamespace

import numpy as np

from ptxlate import PtxlateError
from ptxlate.emulator import Image, Machine
from ptxlate.targets import find_target

DRIVER = ctypes.CDLL(None)
_PACKET = struct.Struct("<4x3H2x3IIIQQ")
_ALLOCATION = [(name, "u8") for name in ("address", "size", "host", "offset")]
_ALLOCATION = np.dtype([*_ALLOCATION, ("flags", "u4"), ("owner", "u4"), ("gpus", "u4")], align=True)
_MOST_ALLOCATIONS, _WRITABLE = 16384, 1 << 31
_TRAP, _BAD_ADDRESS = 0x8000_0000, 0x2000_0000  # as the command processor reports them
_ARGUMENTS_OF_ROCR = 128  # its own copy kernels do not state their size
_LONGEST_INSTRUCTION = 20


class _Code(Image):
    """A kernel that AMD's loader has placed. The hidden arguments are HIP's, so the emulator knows none."""

    def __init__(self, memory, descriptor):
        self._memory, self.base, self.loaded = memory, 0, True
        self.shared_bytes, self.frame_bytes, size = memory.view(descriptor, 12).view("u4").tolist()
        self.found = SimpleNamespace(
            name=f"at {descriptor:#x}",
            descriptor=descriptor,
            arguments=(),
            kernarg_size=size or _ARGUMENTS_OF_ROCR,
            max_threads=1024,
        )

    def kernel(self, name):
        return self.found

    def code_at(self, address):
        return bytes(self._memory.view(address, _LONGEST_INSTRUCTION)), 0


class Gpu:
    def __init__(self, number):
        self.machine = Machine(find_target(os.environ["MOCK_GPUS"].split()[number]))
        self.machine.outside_writers = True  # a kernel may wait for the program
        self.lock = threading.Lock()  # one kernel at a time
        self._bit = 1 << number
        self._table = np.zeros(_MOST_ALLOCATIONS, _ALLOCATION)
        self._mapped = set()
        self._codes, self._loads = {}, 0

    def memory(self):
        """What this GPU can reach now."""
        memory, table = self.machine.memory, self._table[: DRIVER.mock_allocations(self._table.ctypes)]
        mapped = set(table[table["gpus"] & self._bit != 0][["address", "size", "host", "flags"]].tolist())
        for address, *_ in self._mapped - mapped:
            memory.unmap(address)
        for address, size, host, flags in mapped - self._mapped:
            data = np.frombuffer((ctypes.c_uint8 * size).from_address(host), np.uint8)
            memory.map(address, data, "a mapping of the driver's", bool(flags & _WRITABLE))
        self._mapped = mapped
        return memory

    def run(self, packet, cooperative, loads):
        *sizes, private_bytes, shared_bytes, descriptor, arguments = _PACKET.unpack(packet)
        block, threads, memory = sizes[:3], sizes[3:], self.memory()
        if loads != self._loads:
            self._codes, self._loads = {}, loads
        code = self._codes.get(descriptor) or self._codes.setdefault(descriptor, _Code(memory, descriptor))
        if any(count % size for count, size in zip(threads, block, strict=True)):
            raise PtxlateError(f"{threads} threads are no whole number of blocks of {block}")
        if private_bytes < code.frame_bytes:
            raise PtxlateError(
                f"a thread gets {private_bytes} bytes of scratch for a frame of {code.frame_bytes}"
            )
        self.machine.stack_bytes = private_bytes
        grid = [count // size for count, size in zip(threads, block, strict=True)]
        given = bytes(memory.view(arguments, code.found.kernarg_size)) if arguments else b""
        self.machine.dispatch(code, "", grid, block, given, shared_bytes - code.shared_bytes, cooperative)


_making = threading.Lock()
_gpu = cache(Gpu)


def gpu(number):
    with _making:
        return _gpu(number)


@ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_int, ctypes.c_void_p, ctypes.c_bool, ctypes.c_int)
def _run(number, packet, cooperative, loads):
    try:
        with gpu(number).lock:
            gpu(number).run(ctypes.string_at(packet, _PACKET.size), cooperative, loads)
    except PtxlateError as error:
        print(f"mock GPU: {error}", file=sys.stderr, flush=True)
        return _TRAP if getattr(error, "cause", "") == "trap" else _BAD_ADDRESS
    except BaseException:
        traceback.print_exc()
        os.abort()
    return 0


ctypes.c_void_p.in_dll(DRIVER, "mock_run").value = ctypes.cast(_run, ctypes.c_void_p).value
