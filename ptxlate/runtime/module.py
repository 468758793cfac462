"""Loaded modules and their kernels."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ptxlate.errors import KernelFault, PtxlateError
from ptxlate.interface import Dim3
from ptxlate.quantities import whole_number
from ptxlate.runtime import limits
from ptxlate.runtime.arguments import Packer
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import AmdDriver
from ptxlate.runtime.loaders import Function, Loader
from ptxlate.runtime.memory import Buffer
from ptxlate.runtime.submission import Submission

if TYPE_CHECKING:
    from ptxlate.emulator import Counts

_Prepared = tuple[Packer, dict[Dim3, Function]]  # with the code for each block so far


class Module:
    """Kernels by name, and the variables that they share."""

    def __init__(self, context: Context, loader: Loader) -> None:
        self._context = context
        self._loader = loader
        self._lock = threading.Lock()  # a loader serves one thread at a time
        self._kernels: dict[str, _Prepared] = {}

    @property
    def kernel_names(self) -> tuple[str, ...]:
        """Listing them indexes all of a library, which looking one up does not."""
        return tuple(self._loader.kernel_names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.kernel_names)

    def __getitem__(self, name: str) -> Kernel:
        """The kernel `name`. One that cannot be translated fails here; code is made at its first launch."""
        self._context.require_open()
        if not isinstance(name, str):
            raise PtxlateError(f"a kernel's name is a string, not {name!r}")
        if name not in self._kernels:
            with self._lock:
                name = self._loader.find_kernel(name)
                if name not in self._kernels:
                    self._kernels[name] = Packer(name, self._loader.parameters(name)), {}
        return Kernel(self, name)

    def variable(self, name: str) -> Buffer:
        """The bytes of a `.global` or `.const` variable, in place."""
        self._context.require_open()
        with self._lock:
            address, size, _ = self._loader.variable(str(name))
        return Buffer(self._context, self._loader, address, size, np.uint8)


class Kernel:
    def __init__(self, module: Module, name: str) -> None:
        self.name = name
        self._packer, self._functions = module._kernels[name]
        self.parameters = self._packer.parameters
        self.module = module
        self._context = module._context
        self._on_amd = isinstance(self._context.driver, AmdDriver)

    def __repr__(self) -> str:
        return f"<Kernel {self.name} on {self._context.driver.name}>"

    def launch(
        self,
        grid: limits.Dimensions,
        block: limits.Dimensions,
        *arguments: object,
        shared: int = 0,
        stream: object = None,
    ) -> Counts | None:
        """Queue the kernel, with CUDA's grid and block and `shared` bytes of dynamic shared memory.

        The emulator returns what it executed; a GPU returns None.
        """
        return self._launch(grid, block, arguments, shared, stream)

    def __call__(
        self,
        grid: limits.Dimensions,
        block: limits.Dimensions,
        args: Sequence[object] = (),
        *,
        shared_mem: int = 0,
        stream: object = None,
    ) -> Counts | None:
        """`launch`, spelled as in CuPy."""
        if not isinstance(args, tuple | list):
            raise PtxlateError(f"the arguments go in a tuple, as in kernel(grid, block, (x,)), not {args!r}")
        return self._launch(grid, block, args, shared_mem, stream)

    def _launch(
        self,
        grid: limits.Dimensions,
        block: limits.Dimensions,
        arguments: Sequence[object],
        shared: int,
        stream: object,
    ) -> Counts | None:
        context, driver = self._context, self._context.driver
        submission = Submission(context, stream)
        grid = limits.dimensions("grid", grid, limits.MAX_GRID)
        block = limits.dimensions("block", block, limits.MAX_BLOCK)
        shared = whole_number("the size of dynamic shared memory", shared, 0)
        handle, info, source_lines = self._functions.get(block) or self._prepare(block)
        limits.check_shared(info, shared, driver.properties.shared_bytes)
        if info.warps == "spread":
            block = 2 * block[0], block[1], block[2]
        if self._on_amd:
            limits.check_amd_grid(grid, block)
        packed = self._packer.pack(arguments, submission)
        with context.output.lock:
            try:
                with driver.borrowing(submission.borrowed):
                    return driver.launch(handle, grid, block, packed, shared, submission.stream)
            except PtxlateError as error:
                if isinstance(error, KernelFault) and error.kernel == self.name:
                    with suppress(PtxlateError):  # the fault matters more than its line
                        error.add_lines(source_lines(error.address))
                raise context.explain(error) from None

    def _prepare(self, block: Dim3) -> Function:
        with self.module._lock:
            if block not in self._functions:
                function = self.module._loader.function(self.name, block)
                limits.check_block(function.info, block)
                self._functions[block] = function
            return self._functions[block]
