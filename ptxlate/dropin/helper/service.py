"""The functions that c/kernels calls."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import NoReturn

from ptxlate import compiler, textures
from ptxlate.codegen.worker import borrow_worker
from ptxlate.dropin import CAPABILITY
from ptxlate.dropin.helper import images, replies, requests, validation
from ptxlate.dropin.helper.images import INVALID_PTX
from ptxlate.dropin.helper.progress import noting, short_name
from ptxlate.dropin.helper.replies import Role
from ptxlate.dropin.remote import Answer, ProgramMemory, Refusal, serve
from ptxlate.errors import PtxlateError, SourceError
from ptxlate.interface import TRAP_VARIABLE, KernelInfo, Options
from ptxlate.ptx.names import demangle
from ptxlate.ptx.program import OUTPUT_VARIABLE
from ptxlate.runtime.printf import printed_bytes, split_records

_INVALID_VALUE, _NOT_FOUND, _OUT_OF_RESOURCES, _INVALID_CLUSTER = 1, 500, 701, 912
_OWN_ROLES = {OUTPUT_VARIABLE: Role.OUTPUT, TRAP_VARIABLE: Role.TRAP_WORD, "__ptxlate_heap": Role.HEAP}
_TARGET = re.compile(rb"^\s*\.target\s+(?:sm|compute)_(\d+)", re.MULTILINE)
_MANAGED = re.compile(r"[^=]*\.attribute\s*\(\s*\.managed")


class Translator:
    """A module is named by a number that is never used again, and by its image's address."""

    def __init__(self, memory: ProgramMemory) -> None:
        self._memory = memory
        self._capability = int(os.environ.get("PTXLATE_CAPABILITY", CAPABILITY))
        self._program = lru_cache(maxsize=64)(self._open)
        self._built = lru_cache(maxsize=32)(self._build)  # from `translate` to `link`
        self._noted: set[tuple[str, str]] = set()

    def gather(self, earlier: int, address: int, size: int, for_linking: int) -> bytes:
        """One image that has the inputs of an earlier one, and another."""
        new = images.inputs_at(self._memory, address, size)
        if for_linking:
            with suppress(Refusal):  # an input without PTX does no harm unless it is needed
                validation.validate(images.open_image(new, "input", self._capability), whole=False)
        return images.gathered((images.inputs_at(self._memory, earlier) if earlier else []) + new)

    def validate(self, module: int, image: int) -> bytes:
        """The kernels' names."""
        program = self._program(module, image)
        validation.validate(program, whole=True)
        return b"".join(name.encode() + b"\0" for name in program.kernel_names)

    def variable(self, module: int, image: int, name: int) -> bytes:
        program, wanted = self._program(module, image), self._memory.text(name)
        symbol = next((s for s in program.variable_symbols() if s.partition(".")[0] == wanted), None)
        if symbol is None:
            raise Refusal(_NOT_FOUND)
        with borrow_worker() as worker:
            variables = program.variable_and_targets(symbol, worker)
        return replies.wants(variables, partial(_role, program))

    def translate(self, address: int) -> bytes:
        """The variables that a build needs."""
        order = requests.order_at(self._memory, address)
        built = self._built(order)
        return replies.wants(built.variables, partial(_role, self._program(order.module, order.image)))

    def link(self, address: int, places: int) -> bytes:
        order = requests.order_at(self._memory, address)
        program, built = self._program(order.module, order.image), self._built(order)
        addresses = self._memory.unpack(f"{len(built.variables)}Q", places)
        code = compiler.link([built], dict(zip((v.symbol for v in built.variables), addresses, strict=True)))
        target = _TARGET.search(program.modules[program.extent(built.info.name)[0] - 1].text)
        sm = int(target[1]) if target else 0
        self._note(built.info, order, sm)
        return replies.recipe(built, sm, code)

    def texture(self, array: int, resource: int, sampling: int) -> bytes:
        """Its descriptor, or without a `sampling` that of a surface."""
        texels = requests.texels_at(self._memory, array, resource)
        return textures.descriptor(texels, requests.sampling_at(self._memory, sampling) if sampling else None)

    def format_output(self, address: int, size: int, wanted: int) -> bytes:
        records = split_records(self._memory.read(address, size))
        return b"".join(printed_bytes(body) for kind, body in records if kind == wanted)

    def _open(self, module: int, image: int) -> compiler.Program:
        return images.open_image(images.inputs_at(self._memory, image), f"module{module}", self._capability)

    def _build(self, order: requests.Order) -> compiler.Built:
        name, options = order.kernel, order.options
        with _naming(name), noting(name):
            program = self._program(order.module, order.image)
            try:
                return compiler.build_kernel(program, name, options, aside=True)
            except SourceError as error:
                general = compiler.check_kernel(program, name, Options(options.target), aside=True)
                raise _refusal_of_shape(general, options, error) from None

    def _note(self, info: KernelInfo, order: requests.Order, sm: int) -> None:
        notes = []
        # Other slow paths are too common to put in a program's output unasked.
        if info.takes("overflow_pool") or (info.slow_paths and "PTXLATE_TRACE" in os.environ):
            notes.append(f"is on a slower path: {'; '.join(info.slow_paths)}")
        if info.stub and order.options.block and sm > self._capability:
            notes.append(f"does no work in its PTX for sm_{sm}; try `ptxlate exec --capability {sm}`")
        for note in notes:
            if (info.name, note) not in self._noted:
                self._noted.add((info.name, note))
                print(f"ptxlate: {short_name(info.name)} {note}", file=sys.stderr)


def _refusal_of_shape(general: KernelInfo, options: Options, error: SourceError) -> Refusal:
    """For a kernel that can be translated, but not for this launch."""
    alone = general.cluster == (1, 1, 1)
    if not alone and options.cluster not in (None, general.cluster):
        return Refusal(_INVALID_CLUSTER)
    if block := options.block:
        too_large = alone and general.warps != "spread" and math.prod(block) > general.max_threads
        if too_large or general.required_block not in (None, block):  # the kernel's own rule, as on NVIDIA
            return Refusal(_INVALID_VALUE)
    return Refusal(_OUT_OF_RESOURCES, f"cannot launch {demangle(general.name)}: {error}")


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
    if symbol in _OWN_ROLES:
        return _OWN_ROLES[symbol]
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
            raise Refusal(validation.status_of(error), str(error)) from None

    return answer


def main() -> NoReturn:
    serve(_start)
