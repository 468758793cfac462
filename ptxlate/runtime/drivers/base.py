"""What a device must be able to do. Arguments arrive checked, so a driver only passes them on."""

from __future__ import annotations

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

from ptxlate.interface import Dim3
from ptxlate.targets import Target
from ptxlate.tensor_maps import TensorMap

if TYPE_CHECKING:
    from ptxlate.blas.calls import Library
    from ptxlate.emulator import Counts

Handle = Any  # a driver's own name for loaded code or for one kernel in it
DEFAULT_STREAM = 0
ALIGNMENT = 256  # of every allocation
_NOTHING = nullcontext()


class MemoryKind(IntEnum):
    """Where an array lives, numbered as DLPack's device types."""

    CPU = 1
    CUDA = 2
    ROCM = 10


@dataclass(frozen=True)
class Properties:
    """What a device is. The emulator has None for what only hardware has."""

    name: str
    arch: str  # "gfx1100", "sm_90"
    emulated: bool
    wave_size: int
    shared_bytes: int  # for one block
    memory_bytes: int | None
    compute_units: int | None


class Region(NamedTuple):
    """Contiguous memory."""

    address: int
    nbytes: int
    pageable: bool = False  # ordinary host memory, which a GPU reaches only through a copy


class LaunchExtra(ctypes.Structure):
    """The `extra` list by which HIP takes a kernel's arguments as one block of bytes.

    It copies the block during the call, so it need not outlive it.
    """

    _fields_ = (
        ("buffer_key", ctypes.c_size_t),
        ("buffer", ctypes.c_char_p),
        ("size_key", ctypes.c_size_t),
        ("size_address", ctypes.c_size_t),
        ("end_key", ctypes.c_size_t),
        ("size", ctypes.c_size_t),
    )

    @classmethod
    def holding(cls, arguments: bytes) -> LaunchExtra:
        extra = cls(1, arguments, 2, 0, 3, len(arguments))
        extra.size_address = ctypes.addressof(extra) + cls.size.offset
        return extra


class ArgumentList:
    """The pointer to each argument, which is how CUDA and HIP's cooperative launch take them."""

    def __init__(self, arguments: bytes, offsets: Sequence[int]) -> None:
        self._bytes = ctypes.create_string_buffer(arguments)
        start = ctypes.addressof(self._bytes)
        self.pointers = (ctypes.c_void_p * (len(offsets) + 1))(*(start + offset for offset in offsets))
        self.arguments = arguments


class Driver(ABC):
    name: str  # as `open_device` takes it
    index: int = 0  # among the GPUs of its vendor
    memory_kind: MemoryKind  # of the arrays that its kernels can work on in place
    properties: Properties

    @abstractmethod
    def allocate(self, size: int) -> int: ...

    @abstractmethod
    def free(self, address: int) -> None:
        """Wait for the work that may use the memory, then release it."""

    @abstractmethod
    def allocate_pinned(self, size: int) -> int:
        """Host memory that kernels reach at the same address."""

    @abstractmethod
    def free_pinned(self, address: int) -> None: ...

    @abstractmethod
    def copy(self, to: Region, source: Region, stream: int) -> None: ...

    @abstractmethod
    def copy_2d(
        self, to: Region, to_pitch: int, source: Region, source_pitch: int, width: int, rows: int, stream: int
    ) -> None: ...

    @abstractmethod
    def memset(self, to: Region, value: int, stream: int) -> None: ...

    @abstractmethod
    def resident_blocks(self, function: Handle, threads: int, shared: int) -> int:
        """How many blocks of this size the whole device runs at once."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def create_stream(self) -> int: ...

    @abstractmethod
    def destroy_stream(self, stream: int) -> None: ...

    @abstractmethod
    def synchronize_stream(self, stream: int) -> None: ...

    @abstractmethod
    def record_event(self, stream: int) -> int:
        """A new event that happens once the stream's work so far is done."""

    @abstractmethod
    def destroy_event(self, event: int) -> None: ...

    @abstractmethod
    def wait_event(self, stream: int, event: int) -> None: ...

    @abstractmethod
    def synchronize_event(self, event: int) -> None: ...

    @abstractmethod
    def event_done(self, event: int) -> bool: ...

    @abstractmethod
    def elapsed_ms(self, start: int, end: int) -> float | None: ...

    @abstractmethod
    def open_blas(self) -> Library: ...

    def encode_tensor_map(self, map: TensorMap) -> bytes:
        return map.encode()

    def borrowing(self, regions: Sequence[Region]) -> AbstractContextManager[None]:
        """Let kernels reach other people's arrays of `memory_kind`. A GPU reaches them anyway."""
        return _NOTHING


class AmdDriver(Driver):
    """A device that runs AMD code objects."""

    target: Target

    @abstractmethod
    def launch(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: bytes, shared: int, stream: int
    ) -> Counts | None: ...

    @abstractmethod
    def launch_cooperative(
        self, function: Handle, grid: Dim3, block: Dim3, arguments: ArgumentList, shared: int, stream: int
    ) -> Counts | None: ...

    @abstractmethod
    def load(self, code: bytes) -> Handle: ...

    @abstractmethod
    def unload(self, image: Handle) -> None: ...

    @abstractmethod
    def function(self, image: Handle, name: str) -> Handle: ...

    @abstractmethod
    def variable(self, image: Handle, name: str) -> Region: ...
