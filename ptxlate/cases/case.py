"""A launch described as data, which `run`, `record` and `test` all carry out."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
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
    from ptxlate.runtime.memory import Buffer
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


@dataclass(frozen=True)
class StructArgument:
    """Fields laid out as in C. A buffer among them stands for its address."""

    fields: tuple[Argument, ...]
    in_memory: bool = False  # it stands for its own address


# A bare number takes its parameter's type.
Argument = BufferArgument | ScalarArgument | StructArgument | bytes | int | float
Key = int | str  # of a buffer: an argument's number or a variable's name, then `.N` for each field on the way


@dataclass(frozen=True)
class Launch:
    kernel: str | None  # None for the module's only one
    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared: int
    arguments: tuple[Argument, ...]
    variables: Mapping[str, Argument] = field(default_factory=dict)  # set first; a buffer is the contents

    def buffers(self) -> dict[Key, BufferArgument]:
        def within(key: Key, argument: Argument) -> Iterator[tuple[Key, BufferArgument]]:
            if isinstance(argument, BufferArgument):
                yield key, argument
            elif isinstance(argument, StructArgument):
                for number, member in enumerate(argument.fields):
                    yield from within(f"{key}.{number}", member)

        roots: list[tuple[Key, Argument]] = [*enumerate(self.arguments), *self.variables.items()]
        return dict(found for key, argument in roots for found in within(key, argument))

    def find_kernel(self, module: Module) -> Kernel:
        if self.kernel is not None:
            return module[self.kernel]
        names = module.kernel_names
        if not names:
            raise PtxlateError("there is no kernel")
        if len(names) > 1:
            raise PtxlateError(f"name one of the {len(names)} kernels:{listing(names)}")
        return module[names[0]]

    def run(self, device: Device, kernel: Kernel) -> tuple[dict[Key, Bits], Counts | None]:
        """What each of `buffers` holds afterwards, and what the emulator executed."""
        memory = _Memory(device)
        for name, argument in self.variables.items():
            memory.set_variable(name, kernel.module.variable(name), argument)
        values = [memory.value(index, argument) for index, argument in enumerate(self.arguments)]
        counts = kernel.launch(self.grid, self.block, *values, shared=self.shared)
        device.synchronize()
        return {key: memory.buffers[key].to_numpy() for key in self.buffers()}, counts


def label(key: Key) -> str:
    return f"argument {key}" if is_argument(key) else f"variable {key}"


def file_name(key: Key) -> str:
    """A C++ name may hold any character."""
    return re.sub(r"[^\w.]", "_", str(key))


def is_argument(key: Key) -> bool:
    return str(key)[:1].isdigit()


class _Memory:
    """Puts a launch's data on a device, and keeps it there."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self.buffers: dict[Key, Buffer] = {}

    def value(self, key: Key, argument: Argument) -> Any:
        """What `Kernel.launch` takes for it."""
        if isinstance(argument, ScalarArgument):
            return argument.value
        if isinstance(argument, BufferArgument):
            self.buffers[key] = self._device.to_device(argument.initial)
        elif isinstance(argument, StructArgument):
            data, _ = self._laid_out(key, argument)
            if not argument.in_memory:
                return data
            self.buffers[key] = self._device.to_device(data)
        return self.buffers.get(key, argument)

    def set_variable(self, name: str, variable: Buffer, argument: Argument) -> None:
        data = (
            argument.initial.tobytes()
            if isinstance(argument, BufferArgument)
            else self._bytes(name, argument)[0]
        )
        # An array may be given in part. Anything else of the wrong size is of the wrong type.
        if len(data) > variable.nbytes or (
            len(data) < variable.nbytes and not isinstance(argument, BufferArgument)
        ):
            raise PtxlateError(f"the variable {name} has {variable.nbytes} bytes, not {len(data)}")
        self._device.copy(variable.view(0, len(data)), data)
        if isinstance(argument, BufferArgument):
            self.buffers[name] = variable.view(0, argument.initial.shape, argument.initial.dtype)

    def _bytes(self, key: Key, argument: Argument) -> tuple[bytes, int]:
        """Its bytes as a field, and their alignment."""
        if isinstance(argument, int | float):
            raise PtxlateError(f"{label(key)}: PTX does not say what type {argument} should have; give one")
        if isinstance(argument, bytes):
            return argument, 1
        if isinstance(argument, ScalarArgument):
            return argument.value.tobytes(), argument.element.size
        if isinstance(argument, StructArgument) and not argument.in_memory:
            return self._laid_out(key, argument)
        return self.value(key, argument).address.to_bytes(8, "little"), 8

    def _laid_out(self, key: Key, struct: StructArgument) -> tuple[bytes, int]:
        data, widest = bytearray(), 1
        for number, member in enumerate(struct.fields):
            part, align = self._bytes(f"{key}.{number}", member)
            data += bytes(-len(data) % align) + part
            widest = max(widest, align)
        return bytes(data) + bytes(-len(data) % widest), widest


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
