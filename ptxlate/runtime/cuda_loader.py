"""Hands the original PTX to NVIDIA's driver. Nothing is translated, so any kernel may be loaded."""

from __future__ import annotations

from collections.abc import Sequence

from ptxlate import compiler
from ptxlate.errors import PtxlateError
from ptxlate.interface import Dim3, KernelInfo, Parameter
from ptxlate.ptx.module import Module
from ptxlate.ptx.unit import Declaration
from ptxlate.resolve.signature import kernel_parameters
from ptxlate.runtime.context import Context
from ptxlate.runtime.drivers.base import Handle, Region
from ptxlate.runtime.drivers.cuda_library import Cuda
from ptxlate.runtime.loaders import Function, ProgramLoader

_LOG_BYTES = 1 << 14


class CudaLoader(ProgramLoader):
    def __init__(self, context: Context, cuda: Cuda, source: compiler.Source) -> None:
        super().__init__(context, source)
        self._cuda = cuda
        self._images: dict[tuple[Module, ...], Handle] = {}
        self._functions: dict[str, Function] = {}

    def parameters(self, kernel: str) -> tuple[Parameter, ...]:
        api, call = self._cuda.api, self._cuda.call
        declaration = self._program.unit(kernel).declarations[kernel]
        (handle,) = call(api.cuModuleGetFunction, self._image(declaration), declaration.name.encode())
        attributes = api.CUfunction_attribute
        (shared,) = call(api.cuFuncGetAttribute, attributes.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
        (threads,) = call(api.cuFuncGetAttribute, attributes.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle)
        # Past 48 KiB, CUDA gives dynamic shared memory only to a kernel that has asked for it.
        room = self._context.driver.properties.shared_bytes - shared
        call(api.cuFuncSetAttribute, handle, attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, room)
        call(
            api.cuFuncSetAttribute, handle, attributes.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1
        )
        parameters = kernel_parameters(declaration)
        info = KernelInfo(kernel, parameters, shared, threads, None, "native", "NVIDIA's own warps")
        self._functions[kernel] = Function(handle, info)
        return parameters

    def function(self, kernel: str, block: Dim3, big_shared: bool, cluster: Dim3 | None) -> Function:
        return self._functions[kernel]

    def variable(self, name: str) -> Region:
        unit = self._program.variable_unit(name)
        declaration = unit.declarations[unit.kernel]
        image, symbol = self._image(declaration), declaration.name.encode()
        address, size = self._cuda.call(self._cuda.api.cuModuleGetGlobal, image, symbol)
        return Region(int(address), size)

    def _image(self, declaration: Declaration) -> Handle:
        """The loaded module that holds `declaration`. Separately compiled ones are linked into one."""
        modules = self._program.modules
        home = next((module for module in modules if module.origin == declaration.origin), None)
        if home is None:
            raise PtxlateError(f"{declaration.name} is not defined by the program")
        group = tuple(module for module in modules if module.linkable) if home.linkable else (home,)
        if group not in self._images:
            self._images[group] = image = self._load(group)
            self._context.own(self, _unload, self._cuda, image)
        return self._images[group]

    def _load(self, modules: Sequence[Module]) -> Handle:
        api, call = self._cuda.api, self._cuda.call
        log = bytearray(_LOG_BYTES)
        keys = [api.CUjit_option.CU_JIT_ERROR_LOG_BUFFER, api.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        options = len(keys), keys, [log, len(log)]
        try:
            if len(modules) == 1:
                return call(api.cuModuleLoadDataEx, modules[0].text + b"\0", *options)[0]
            (linker,) = call(api.cuLinkCreate, *options)
            try:
                for module in modules:
                    text, kind = module.text + b"\0", api.CUjitInputType.CU_JIT_INPUT_PTX
                    call(api.cuLinkAddData, linker, kind, text, len(text), b"ptx", 0, [], [])
                return call(api.cuModuleLoadData, call(api.cuLinkComplete, linker)[0])[0]
            finally:
                call(api.cuLinkDestroy, linker)
        except PtxlateError as error:
            said = log.partition(b"\0")[0].decode(errors="replace")
            raise PtxlateError(f"{modules[0].origin}: {error}\n{said}".rstrip()) from None


def _unload(cuda: Cuda, image: Handle) -> None:
    cuda.call(cuda.api.cuCtxSynchronize)
    cuda.call(cuda.api.cuModuleUnload, image)
