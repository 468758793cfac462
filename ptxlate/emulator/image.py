"""Loads a code object into the emulator's memory, as AMD's loader does."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptxlate.codeobject.reader import CodeObject, Kernel, Relocation
from ptxlate.emulator.faults import Fault
from ptxlate.emulator.memory import Memory
from ptxlate.errors import PtxlateError

_ALIGNMENT = 1 << 16

# The size of each dynamic relocation, and its value from the symbol's address plus the addend.
_RELOCATIONS: dict[str, tuple[int, Callable[[int], int]]] = {
    "ABS64": (8, lambda value: value),
    "RELATIVE64": (8, lambda value: value),
    "ABS32": (4, lambda value: value),
    "ABS32_LO": (4, lambda value: value),
    "ABS32_HI": (4, lambda value: value >> 32),
}


class Image:
    def __init__(self, code: CodeObject, memory: Memory) -> None:
        self.code = code
        self._memory = memory
        self.base = -(-memory.reserve(code.size + _ALIGNMENT) // _ALIGNMENT) * _ALIGNMENT
        patches = [(relocation.address, self._patch(relocation)) for relocation in code.relocations]
        for segment in code.segments:
            data = np.zeros(segment.size, np.uint8)
            data[: len(segment.data)] = np.frombuffer(segment.data, np.uint8)
            memory.map(self.base + segment.address, data, "a segment of the module", segment.writable)
        for address, patch in patches:
            memory.view(self.base + address, len(patch))[:] = np.frombuffer(patch, np.uint8)
        self.loaded = True

    def _patch(self, relocation: Relocation) -> bytes:
        if relocation.kind not in _RELOCATIONS:
            raise PtxlateError(f"AMD's loader does not apply R_AMDGPU_{relocation.kind} relocations")
        symbol = relocation.symbol
        if symbol and not symbol.defined:
            raise PtxlateError(f"the code object uses {symbol.name!r}, which it does not define")
        address = self.base + symbol.address if symbol else 0
        target = self.base if relocation.kind == "RELATIVE64" else address
        size, part = _RELOCATIONS[relocation.kind]
        return (part(target + relocation.addend) % (1 << 8 * size)).to_bytes(size, "little")

    def variable(self, name: str) -> tuple[int, int]:
        """The address and the size of an exported variable."""
        self._check_loaded()
        symbol = self.code.symbols.get(name)
        if not (symbol and symbol.defined and symbol.exported and symbol.kind == "object"):
            raise PtxlateError(f"the code object has no variable {name!r}")
        return self.base + symbol.address, symbol.size

    def kernel(self, name: str) -> Kernel:
        self._check_loaded()
        if name not in self.code.kernels:
            raise PtxlateError(f"the code object has no kernel {name!r}")
        return self.code.kernels[name]

    def code_at(self, address: int) -> tuple[bytes, int]:
        """The executable segment that holds a loaded address, and the offset in it."""
        for segment in self.code.segments:
            offset = address - self.base - segment.address
            if segment.executable and 0 <= offset < len(segment.data) and address % 4 == 0:
                return segment.data, offset
        raise Fault(f"jump to {address:#x}, which is not in the module's code")

    def unload(self) -> None:
        if self.loaded:
            self.loaded = False
            for segment in self.code.segments:
                self._memory.unmap(self.base + segment.address)

    def _check_loaded(self) -> None:
        if not self.loaded:
            raise PtxlateError("the code object has been unloaded")
