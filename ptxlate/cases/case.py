"""A launch described as data, which `run`, `record` and `test` all carry out."""

from __future__ import annotations

import io
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ptxlate.cases.elements import Bits, Element
from ptxlate.compiler.files import write_output
from ptxlate.errors import PtxlateError
from ptxlate.ptx.names import listing

if TYPE_CHECKING:
    from ptxlate.emulator import Counts
    from ptxlate.runtime.device import Device
    from ptxlate.runtime.module import Kernel, Module

FILL = 0xCD  # what a case's output buffer holds at first, so that a missing store shows


@dataclass(frozen=True)
class Tolerance:
    """How a buffer may differ from the expected one. By default only a NaN may, from another NaN."""

    ulp: int = 0
    rtol: float = 0.0
    atol: float = 0.0
    sorted: bool = False  # the order of the elements does not count

    def __post_init__(self) -> None:
        for name, allowed in asdict(self).items():
            if not allowed >= 0:  # NaN too
                raise PtxlateError(f"`{name}` must be 0 or more, not {allowed}")


@dataclass(frozen=True)
class BufferArgument:
    element: Element
    initial: Bits
    expected: Bits | None = None
    tolerance: Tolerance = Tolerance()


@dataclass(frozen=True)
class ScalarArgument:
    element: Element
    bits: int

    @property
    def value(self) -> Any:
        """As a NumPy scalar."""
        return self.element.typed(np.array([self.bits], self.element.storage))[0]


Argument = BufferArgument | ScalarArgument | bytes | int | float  # a bare number takes its parameter's type


@dataclass(frozen=True)
class Launch:
    kernel: str | None  # None for the module's only one
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared: int
    arguments: tuple[Argument, ...]

    def find_kernel(self, module: Module) -> Kernel:
        if self.kernel is not None:
            return module[self.kernel]
        names = module.kernel_names
        if not names:
            raise PtxlateError("there is no kernel")
        if len(names) > 1:
            raise PtxlateError(f"name one of the {len(names)} kernels:{listing(names)}")
        return module[names[0]]

    def run(self, device: Device, kernel: Kernel) -> tuple[dict[int, Bits], Counts | None]:
        """What each buffer holds afterwards, by argument number, and what the emulator executed."""
        buffers = {
            index: device.to_device(argument.initial)
            for index, argument in enumerate(self.arguments)
            if isinstance(argument, BufferArgument)
        }
        values = [
            argument.value if isinstance(argument, ScalarArgument) else buffers.get(index, argument)
            for index, argument in enumerate(self.arguments)
        ]
        counts = kernel.launch(self.grid, self.block, *values, shared=self.shared)
        device.synchronize()
        return {index: buffer.to_numpy() for index, buffer in buffers.items()}, counts


@dataclass(frozen=True)
class Case:
    path: Path  # of its .toml
    ptx: tuple[Path, ...]
    launch: Launch
    error: str | None = None  # a part of the error that it must raise, in place of results


def filled(element: Element, count: int, byte: int = FILL) -> Bits:
    try:
        return np.full(count * element.size, byte, np.uint8).view(element.storage)
    except (MemoryError, OverflowError, ValueError):
        raise PtxlateError(f"cannot make a buffer of {count} elements") from None


def load_array(path: Path) -> NDArray[Any]:
    """A .npy file, in C order and this machine's byte order."""
    try:
        with path.open("rb") as file:
            array: NDArray[Any] = np.lib.format.read_array(file)
    except OSError as error:
        raise PtxlateError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # NumPy lets its header parser's errors through, of many types
        raise PtxlateError(f"{path} is no .npy file of numbers: {error}") from None
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def save_array(path: Path, array: NDArray[Any]) -> None:
    contents = io.BytesIO()
    np.save(contents, array)
    write_file(path, contents.getvalue())


def write_file(path: Path, data: bytes) -> None:
    """Write a file, and any folders that it needs."""
    with suppress(OSError):  # the write then fails, and says why
        path.parent.mkdir(parents=True, exist_ok=True)
    write_output(path, data)
