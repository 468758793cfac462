"""How a module's kernels and variables get onto an AMD device: translated at first use, or ready-made."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from ptxlate import compiler
from ptxlate.codeobject.bundle import code_objects
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler.lines import source_lines
from ptxlate.errors import PtxlateError
from ptxlate.interface import Dim3, KernelInfo, Options, Parameter, Variable
from ptxlate.ptx.names import find_symbol
from ptxlate.ptx.program import OUTPUT_VARIABLE
from ptxlate.runtime import limits
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import ALIGNMENT, DEFAULT_STREAM, AmdDriver, Handle, Region
from ptxlate.runtime.memory import Allocation, upload
from ptxlate.targets import MAX_BLOCK_THREADS, find_target

_CODE_OBJECT = "the code object"
_DESCRIPTOR = ".kd"  # a kernel's descriptor is an exported object too, but no variable
_SPECIALISED_BLOCKS = 4  # a kernel launched with more shapes of block gets one build for all the others


class Function(NamedTuple):
    handle: Handle
    info: KernelInfo  # of this build, which rules its launch
    source_lines: Callable[[int], list[str]] = lambda address: []  # where an instruction came from


class Loader(Protocol):
    @property
    def kernel_names(self) -> Sequence[str]: ...

    def find_kernel(self, name: str) -> str:
        """The one of `kernel_names` that `name` stands for."""

    def parameters(self, kernel: str) -> tuple[Parameter, ...]:
        """This also refuses a kernel that cannot run on the device."""

    def function(self, kernel: str, block: Dim3, big_shared: bool, cluster: Dim3 | None) -> Function:
        """With `big_shared`, if it can, code that has more shared memory than the GPU."""

    def variable(self, name: str) -> Region: ...


class CodeObjectLoader:
    """A .hsaco, ours or any other compiler's."""

    def __init__(self, context: Context, driver: AmdDriver, data: bytes) -> None:
        data = code_objects(data, driver.target.name)[0]
        contents = read_code_object(data)
        if find_target(contents.arch) != driver.target:
            raise PtxlateError(
                f"the code object is for {contents.arch}, but {driver.name} runs {driver.target.name}"
            )
        self._driver = driver
        self._kernels = contents.kernels
        objects = (s.name for s in contents.symbols.values() if s.kind == "object" and s.exported)
        self._variables = {name for name in objects if not name.endswith(_DESCRIPTOR)}
        self._image = driver.load(data)
        context.own(self, driver.unload, self._image)
        self.kernel_names = tuple(self._kernels)
        if OUTPUT_VARIABLE in self._variables:
            upload(context, self.variable(OUTPUT_VARIABLE).address, context.output.descriptor())

    def find_kernel(self, name: str) -> str:
        return find_symbol("kernel", self.kernel_names, name, _CODE_OBJECT)

    def parameters(self, kernel: str) -> tuple[Parameter, ...]:
        return self._kernels[kernel].info.parameters

    def function(self, kernel: str, block: Dim3, big_shared: bool, cluster: Dim3 | None) -> Function:
        info = self._kernels[kernel].info
        if cluster not in (None, info.cluster):
            raise PtxlateError(
                f"{kernel} was compiled for the cluster {info.cluster}, not {cluster}; load its PTX"
            )
        return Function(self._driver.function(self._image, kernel), info)

    def variable(self, name: str) -> Region:
        if name not in self._variables:
            # The linker also exports `x.7` as `x` where no other module has an `x`.
            distinct = [
                s for s in self._variables if "." not in s or s.partition(".")[0] not in self._variables
            ]
            name = find_symbol("variable", sorted(distinct), name, _CODE_OBJECT)
        return self._driver.variable(self._image, name)


class ProgramLoader:
    """What loaders of PTX have in common."""

    def __init__(self, context: Context, source: compiler.Source) -> None:
        self._context = context
        self._program = compiler.open_program(source)

    @property
    def kernel_names(self) -> Sequence[str]:
        return self._program.kernel_names

    def find_kernel(self, name: str) -> str:
        return self._program.find_kernel(name)


class TranslatingLoader(ProgramLoader):
    """PTX, or a binary that holds some.

    Each kernel is compiled for the block it is launched with, and linked alone. The module's
    variables therefore live outside the code objects, which are linked against their addresses.
    """

    def __init__(self, context: Context, driver: AmdDriver, source: compiler.Source) -> None:
        super().__init__(context, source)
        self._driver = driver
        self._options = Options(driver.target, cooperative=True, any_launch=True)
        self._checked: dict[str, KernelInfo] = {}
        self._specialised: Counter[str] = Counter()
        self._general: dict[tuple[str, Options], Function] = {}
        self._addresses: dict[str, int] = {}
        self._allocations: list[Allocation] = []

    def parameters(self, kernel: str) -> tuple[Parameter, ...]:
        self._checked[kernel] = compiler.check_kernel(self._program, kernel, self._options)
        return self._checked[kernel].parameters

    def function(self, kernel: str, block: Dim3, big_shared: bool, cluster: Dim3 | None) -> Function:
        options = replace(self._options, big_shared=big_shared, cluster=cluster)
        general, threads = self._checked[kernel], math.prod(block)
        if cluster or math.prod(general.cluster) > 1:
            return self._build(kernel, replace(options, block=block))
        # Knowing the block may let two warps share a wave after all, and so lift the limit on threads.
        may_pack = general.warps == "spread" and general.max_threads < threads <= MAX_BLOCK_THREADS
        if not may_pack:
            limits.check_block(general, block)
        if may_pack or self._specialised[kernel] < _SPECIALISED_BLOCKS:
            self._specialised[kernel] += 1
            return self._build(kernel, replace(options, block=block))
        if (kernel, options) not in self._general:
            self._general[kernel, options] = self._build(kernel, options)
        return self._general[kernel, options]

    def variable(self, name: str) -> Region:
        variable = self._program.variable(name)
        self._place(self._program.variable_and_targets(variable.symbol))
        return Region(self._addresses[variable.symbol], variable.size)

    def _build(self, kernel: str, options: Options) -> Function:
        built = compiler.build_kernel(self._program, kernel, options)
        self._place(built.variables)
        linked = compiler.link([built], self._addresses)
        image = self._driver.load(linked)
        self._context.own(self, self._driver.unload, image)
        lines = partial(source_lines, self._program, kernel, options, built.object, linked)
        return Function(self._driver.function(image, built.info.name), built.info, lines)

    def _place(self, variables: Sequence[Variable]) -> None:
        """Allocate and initialise those that are new. They may point at each other."""
        new = [variable for variable in variables if variable.symbol not in self._addresses]
        addresses = self._addresses | {variable.symbol: self._allocate(variable) for variable in new}
        for variable in new:
            if contents := self._contents(variable, addresses):
                upload(self._context, addresses[variable.symbol], contents)
        if new:
            self._driver.synchronize_stream(DEFAULT_STREAM)  # the launch may go on any stream
        self._addresses = addresses

    def _allocate(self, variable: Variable) -> int:
        size = max(variable.size, 1) + max(variable.align - ALIGNMENT, 0)
        allocation = Allocation(self._context, size)
        self._allocations.append(allocation)
        self._driver.memset(Region(allocation.address, size), 0, DEFAULT_STREAM)
        return allocation.address + -allocation.address % variable.align

    def _contents(self, variable: Variable, addresses: dict[str, int]) -> bytes:
        if variable.symbol == OUTPUT_VARIABLE:
            return self._context.output.descriptor()
        end = max((offset + 8 for offset, _, _ in variable.pointers), default=0)
        data = bytearray(variable.data.ljust(end, b"\0"))
        for offset, symbol, addend in variable.pointers:
            data[offset : offset + 8] = ((addresses[symbol] + addend) % (1 << 64)).to_bytes(8, "little")
        return bytes(data)
