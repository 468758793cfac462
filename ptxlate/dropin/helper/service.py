"""The functions that c/kernels calls."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import NoReturn

from ptxlate import compiler
from ptxlate.codegen.worker import borrow_worker
from ptxlate.dropin import CAPABILITY
from ptxlate.dropin.helper import images, replies
from ptxlate.dropin.helper.images import INVALID_PTX
from ptxlate.dropin.helper.progress import noting
from ptxlate.dropin.helper.replies import Role
from ptxlate.dropin.remote import Answer, ProgramMemory, Refusal, serve
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import Dim3, Options
from ptxlate.ptx.names import demangle
from ptxlate.ptx.program import OUTPUT_VARIABLE
from ptxlate.runtime.printf import printed_bytes, split_records
from ptxlate.targets import DEFAULT_ARCH, find_target

_INVALID_VALUE, _NOT_FOUND, _OUT_OF_RESOURCES = 1, 500, 701
_TARGET = re.compile(rb"^\s*\.target\s+(?:sm|compute)_(\d+)", re.MULTILINE)
_MANAGED = re.compile(r"[^=]*\.attribute\s*\(\s*\.managed")
_NOT_PTX = re.compile(r"syntax error|unknown instruction|not declared|defined")
_VALIDATED_BYTES = 100_000  # of a module's kernels, the shortest first; the others wait for their launch


class Translator:
    """A module is named by a number that is never used again, and by its image's address."""

    def __init__(self, memory: ProgramMemory) -> None:
        self._memory = memory
        self._capability = int(os.environ.get("PTXLATE_CAPABILITY", CAPABILITY))
        self._program = lru_cache(maxsize=64)(self._open)
        self._built = lru_cache(maxsize=32)(self._build)  # from `translate` to `link`
        self._noted: set[str] = set()

    def gather(self, earlier: int, address: int, size: int) -> bytes:
        """One image that has the inputs of an earlier one, and another."""
        inputs = images.inputs_at(self._memory, earlier) if earlier else []
        return images.gathered(inputs + images.inputs_at(self._memory, address, size))

    def validate(self, module: int, image: int) -> bytes:
        """The kernels' names. What is not PTX fails here; what we cannot translate fails its own launch."""
        program = self._program(module, image)
        for one in program.modules:
            _ = one.index
        budget = _VALIDATED_BYTES
        for name in sorted(program.kernel_names, key=lambda name: program.extent(name)[1]):
            if (budget := budget - program.extent(name)[1]) < 0:
                break
            try:
                compiler.check_kernel(program, name, Options(find_target(DEFAULT_ARCH)), aside=True)
            except SourceError as error:
                if _NOT_PTX.search(error.cause):
                    raise
        return b"".join(name.encode() + b"\0" for name in program.kernel_names)

    def variable(self, module: int, image: int, name: int) -> bytes:
        program, wanted = self._program(module, image), self._memory.text(name)
        symbol = next((s for s in program.variable_symbols() if s.partition(".")[0] == wanted), None)
        if symbol is None:
            raise Refusal(_NOT_FOUND)
        with borrow_worker() as worker:
            variables = program.variable_and_targets(symbol, worker)
        return replies.wants(variables, lambda one: _role(program, one))

    def translate(self, module: int, image: int, name: int, arch: int, x: int, y: int, z: int) -> bytes:
        """The variables that a kernel needs, once it is built for this block, or with zeros for any."""
        built = self._built(module, image, self._memory.text(name), self._memory.text(arch), (x, y, z))
        return replies.wants(built.variables, lambda one: _role(self._program(module, image), one))

    def link(
        self, module: int, image: int, name: int, arch: int, x: int, y: int, z: int, places: int
    ) -> bytes:
        built = self._built(module, image, self._memory.text(name), self._memory.text(arch), (x, y, z))
        addresses = self._memory.unpack(f"{len(built.variables)}Q", places)
        code = compiler.link([built], dict(zip((v.symbol for v in built.variables), addresses, strict=True)))
        program = self._program(module, image)
        target = _TARGET.search(program.modules[program.extent(built.info.name)[0] - 1].text)
        return replies.recipe(built.info, int(target[1]) if target else 0, code)

    def format_output(self, address: int, size: int, wanted: int) -> bytes:
        records = split_records(self._memory.read(address, size))
        return b"".join(printed_bytes(body) for kind, body in records if kind == wanted)

    def _open(self, module: int, image: int) -> compiler.Program:
        return images.open_image(images.inputs_at(self._memory, image), f"module{module}", self._capability)

    def _build(self, module: int, image: int, name: str, arch: str, block: Dim3) -> compiler.Built:
        with _naming(name), noting(name):
            program, target = self._program(module, image), find_target(arch)
            try:
                options = Options(target, block=block if block[0] else None)
                built = compiler.build_kernel(program, name, options, aside=True)
            except SourceError as error:
                general = compiler.check_kernel(program, name, Options(target), aside=True)
                if math.prod(block) <= general.max_threads:
                    raise
                if general.warps != "spread":  # the kernel's own limit, as on NVIDIA
                    raise Refusal(_INVALID_VALUE) from None
                raise Refusal(_OUT_OF_RESOURCES, f"cannot launch {demangle(name)}: {error.cause}") from None
        if built.info.slow_paths and name not in self._noted:
            self._noted.add(name)
            print(f"ptxlate: {demangle(name)}:", *built.info.slow_paths, file=sys.stderr)
        return built


@contextmanager
def _naming(kernel: str) -> Iterator[None]:
    try:
        yield
    except PtxlateError as error:
        raise Refusal(INVALID_PTX, f"cannot translate {demangle(kernel)}: {error}") from None
    except Refusal as refusal:
        if refusal.status != images.NO_PTX:
            raise
        raise Refusal(refusal.status, f"cannot launch {demangle(kernel)}: {refusal.message}") from None


def _role(program: compiler.Program, symbol: str) -> Role:
    if symbol == OUTPUT_VARIABLE:
        return Role.OUTPUT
    if symbol not in program.variable_symbols():  # the compiler's own
        return Role.PLAIN
    declaration = program.variable_unit(symbol).declarations[symbol]
    return Role.MANAGED if _MANAGED.match(declaration.text, declaration.start) else Role.PLAIN


def _start(memory: ProgramMemory) -> Answer:
    translator = Translator(memory)

    def answer(function: str, words: list[int], _: list[int]) -> bytes:
        try:
            return bytes(getattr(translator, function)(*words))
        except PtxlateError as error:
            raise Refusal(INVALID_PTX, str(error)) from None

    return answer


def main() -> NoReturn:
    serve(_start)
