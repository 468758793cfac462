"""The calls into LLVM. Import this only in a worker."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import llvmlite.binding as llvm

from ptxlate.codegen import growth, workarounds
from ptxlate.codegen.pipeline import CODE_GENERATION_LEVEL, LLVM_OPTIONS, optimise
from ptxlate.errors import PtxlateError
from ptxlate.targets import find_target

_TRIPLE = "amdgcn-amd-amdhsa"

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
for _option in LLVM_OPTIONS:
    llvm.set_option("ptxlate", _option)


def emit_object(ir: str, arch: str) -> bytes:
    return _unspoilt(ir, arch)[1]


def emit_assembly(ir: str, arch: str) -> str:
    """The listing of the code that `emit_object` gives."""
    if workarounds.retries(find_target(arch)):
        ir = _unspoilt(ir, arch)[0]
    with _optimised(ir, arch) as (machine, module):
        return str(machine.emit_assembly(module))


def merge(modules: Sequence[str]) -> str:
    """One module with all of these, in which LLVM has renamed internal names that clash."""
    with llvm.create_context() as context, _parse(modules[0], context) as merged:
        for ir in modules[1:]:
            merged.link_in(_parse(ir, context))
        return str(merged)


def _unspoilt(ir: str, arch: str) -> tuple[str, bytes]:
    def emit(attempt: str) -> bytes:
        with _optimised(attempt, arch) as (machine, module):
            return workarounds.patch(bytes(machine.emit_object(module)))

    return workarounds.first_unspoilt(ir, find_target(arch), emit)


@cache
def _machine(arch: str, features: str) -> llvm.TargetMachine:
    machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(
        arch, features, opt=CODE_GENERATION_LEVEL, reloc="pic", codemodel="small"
    )
    machine.set_asm_verbosity(True)
    return machine


@contextmanager
def _optimised(ir: str, arch: str) -> Iterator[tuple[llvm.TargetMachine, llvm.ModuleRef]]:
    target = find_target(arch)
    machine = _machine(arch, workarounds.features(target, ir))
    for option in workarounds.options():
        llvm.set_option("ptxlate", option)
    # A context of its own keeps the code independent of what the process compiled before.
    with llvm.create_context() as context:
        with _parse(growth.limit_inlining(workarounds.prepare(ir)), context) as module:
            module.data_layout = str(machine.target_data)
            optimise(module, machine, target)
            text = str(module)
        for option in growth.options(text):
            llvm.set_option("ptxlate", option)
        with _parse(workarounds.edit(growth.cut_blocks(text), target), context) as module:
            yield machine, module


def _parse(ir: str, context: llvm.ContextRef) -> llvm.ModuleRef:
    try:
        with ExitStack() as on_failure:  # a module that outlives its context crashes the process
            module = on_failure.enter_context(llvm.parse_assembly(ir, context))
            module.verify()
            on_failure.pop_all()
    except RuntimeError as error:
        raise PtxlateError(f"internal error: LLVM refuses the translation: {str(error)[:2000]}") from None
    return module
