"""Loaded modules and their kernels."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ptxlate.errors import KernelFault, PtxlateError
from ptxlate.interface import MAX_SHARED_BYTES, OVERFLOW_SHARED_BYTES, Dim3
from ptxlate.quantities import whole_number
from ptxlate.runtime import clusters, limits
from ptxlate.runtime.arguments import Packer
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import AmdDriver, ArgumentList
from ptxlate.runtime.drivers.cuda import CudaDriver
from ptxlate.runtime.hidden import HiddenArguments
from ptxlate.runtime.loaders import Function, Loader
from ptxlate.runtime.memory import Buffer
from ptxlate.runtime.submission import Submission

if TYPE_CHECKING:
    from ptxlate.emulator import Counts

# With the code so far: for each block, for shared memory that fits the GPU or does not, and for each cluster.
_Prepared = tuple[Packer, dict[tuple[Dim3, bool, Dim3 | None], Function]]
_LOG = logging.getLogger("ptxlate")


class Module:
    """Kernels by name, and the variables that they share."""

    def __init__(self, context: Context, loader: Loader, hidden: HiddenArguments) -> None:
        self._hidden = hidden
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
        cooperative: bool = False,
        cluster: limits.Dimensions | None = None,
    ) -> Counts | None:
        """Queue the kernel, with CUDA's grid and block and `shared` bytes of dynamic shared memory.

        All blocks of a `cooperative` launch run at once, so they can meet at `grid.sync()`.
        `cluster` counts blocks; a kernel with `__cluster_dims__` needs none.
        The emulator returns what it executed; a GPU returns None.
        """
        return self._launch(grid, block, arguments, shared, stream, cooperative, cluster)

    def __call__(
        self,
        grid: limits.Dimensions,
        block: limits.Dimensions,
        args: Sequence[object] = (),
        *,
        shared_mem: int = 0,
        stream: object = None,
        cooperative: bool = False,
    ) -> Counts | None:
        """`launch`, spelled as in CuPy."""
        if not isinstance(args, tuple | list):
            raise PtxlateError(f"the arguments go in a tuple, as in kernel(grid, block, (x,)), not {args!r}")
        return self._launch(grid, block, args, shared_mem, stream, cooperative, None)

    def resident_blocks(self, block: limits.Dimensions, shared: int = 0) -> int:
        """How many such blocks the device runs at once, which is the most for a cooperative launch."""
        self._context.require_open()
        block = limits.dimensions("block", block, limits.MAX_BLOCK)
        shared = whole_number("the size of dynamic shared memory", shared, 0)
        return self._resident_blocks(self._function(block, shared, None), block, shared)

    def _resident_blocks(self, function: Function, block: Dim3, shared: int) -> int:
        (handle, info, _), driver = function, self._context.driver
        threads = math.prod(clusters.work_group(info, block)) * (2 if info.warps == "spread" else 1)
        shared = clusters.joint_shared(info.cluster, shared)
        if info.takes("overflow_pool"):
            slots = math.ceil((info.shared_bytes + shared) / OVERFLOW_SHARED_BYTES)
            groups = min(driver.resident_blocks(handle, threads, 0), self.module._hidden.slots // slots)
        else:
            groups = driver.resident_blocks(handle, threads, shared)
        return groups * math.prod(info.cluster)

    def _launch(
        self,
        grid: limits.Dimensions,
        block: limits.Dimensions,
        arguments: Sequence[object],
        shared: int,
        stream: object,
        cooperative: bool,
        cluster: limits.Dimensions | None,
    ) -> Counts | None:
        context, driver = self._context, self._context.driver
        submission = Submission(context, stream)
        grid = limits.dimensions("grid", grid, limits.MAX_GRID)
        block = limits.dimensions("block", block, limits.MAX_BLOCK)
        shared = whole_number("the size of dynamic shared memory", shared, 0)
        if cluster is not None:
            cluster = limits.dimensions("cluster", cluster, clusters.MAX_CLUSTER)
            clusters.cluster_counts(grid, cluster)
        handle, info, source_lines = function = self._function(block, shared, cluster)
        if cooperative:
            self._check_cooperative(function, grid, block, shared)
        asked = block, shared
        if info.cluster != (1, 1, 1):
            grid, block = clusters.cluster_counts(grid, info.cluster), clusters.work_group(info, block)
            shared = clusters.joint_shared(info.cluster, shared)
        if info.warps == "spread":
            block = 2 * block[0], block[1], block[2]
        if self._on_amd:
            limits.check_amd_grid(grid, block)
        packed = self._packer.pack(arguments, submission)
        if info.hidden:
            packed = self.module._hidden.append(packed, info, grid, *asked, cooperative, submission.stream)
            shared = 0 if info.takes("overflow_pool") else shared
        with context.output.lock:
            try:
                with driver.borrowing(submission.borrowed):
                    if isinstance(driver, AmdDriver) and not cooperative:
                        return driver.launch(handle, grid, block, packed, shared, submission.stream)
                    listed = ArgumentList(packed, [one.offset for one in info.parameters + info.hidden])
                    launch = handle, grid, block, listed, shared, submission.stream
                    if isinstance(driver, CudaDriver):
                        driver.launch(*launch, cooperative, cluster)
                    return driver.launch_cooperative(*launch) if isinstance(driver, AmdDriver) else None
            except PtxlateError as error:
                if isinstance(error, KernelFault) and error.kernel == self.name:
                    self.module._hidden.forget()
                    with suppress(PtxlateError):  # the fault matters more than its line
                        error.add_lines(source_lines(error.address))
                raise context.explain(error) from None

    def _check_cooperative(self, function: Function, grid: Dim3, block: Dim3, shared: int) -> None:
        info = function.info
        if info.syncs_grid and not info.takes("grid_workspace"):
            raise PtxlateError(
                f"{self.name} was not compiled for a cooperative launch; "
                "load its PTX, or compile it with --cooperative"
            )
        if math.prod(grid) > (most := self._resident_blocks(function, block, shared)):
            raise PtxlateError(
                f"a cooperative launch of {self.name} can have {most} such blocks on "
                f"{self._context.driver.name}, not {math.prod(grid)}"
            )

    def _function(self, block: Dim3, shared: int, cluster: Dim3 | None) -> Function:
        room = self._context.driver.properties.shared_bytes
        key = block, room < shared <= MAX_SHARED_BYTES, cluster
        function = self._functions.get(key) or self._prepare(*key)
        if function.info.shared_bytes + clusters.joint_shared(function.info.cluster, shared) > room:
            if shared <= MAX_SHARED_BYTES and not function.info.takes("overflow_pool"):
                function = self._functions.get((block, True, cluster)) or self._prepare(block, True, cluster)
            check = limits.check_shared if function.info.cluster == (1, 1, 1) else limits.check_cluster_shared
            check(function.info, shared, room)
        return function

    def _prepare(self, block: Dim3, big_shared: bool, cluster: Dim3 | None) -> Function:
        with self.module._lock:
            if (key := (block, big_shared, cluster)) not in self._functions:
                function = self.module._loader.function(self.name, block, big_shared, cluster)
                limits.check_block(function.info, block)
                has_said = any(known.info.takes("overflow_pool") for known in self._functions.values())
                if function.info.takes("overflow_pool") and not has_said:
                    _LOG.warning(
                        "ptxlate: %s is on a slower path: %s", self.name, "; ".join(function.info.slow_paths)
                    )
                self._functions[key] = function
            return self._functions[key]
