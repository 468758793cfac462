"""The calls into LLVM. Import this only in a worker."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import llvmlite.binding as llvm

from ptxlate.codegen.pipeline import CODE_GENERATION_LEVEL, LLVM_OPTIONS, optimise
from ptxlate.errors import PtxlateError
from ptxlate.targets import TARGETS, find_target

_TRIPLE = "amdgcn-amd-amdhsa"
_TRAP = re.compile(r"^ +(?:tail )?call void @llvm\.trap\(\).*", re.MULTILINE)

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
for _option in LLVM_OPTIONS:
    llvm.set_option("ptxlate", _option)


def emit_object(ir: str, arch: str) -> bytes:
    with _optimised(ir, arch) as module:
        return bytes(_machine(arch).emit_object(module))


def emit_assembly(ir: str, arch: str) -> str:
    with _optimised(ir, arch) as module:
        return str(_machine(arch).emit_assembly(module))


def merge(modules: Sequence[str]) -> str:
    """One module with all of these, in which LLVM has renamed internal names that clash."""
    with llvm.create_context() as context, _parse(modules[0], context) as merged:
        for ir in modules[1:]:
            merged.link_in(_parse(ir, context))
        return str(merged)


@cache
def _machine(arch: str) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(_TRIPLE)
    machine = target.create_target_machine(arch, opt=CODE_GENERATION_LEVEL, reloc="pic", codemodel="small")
    machine.set_asm_verbosity(True)
    return machine


@contextmanager
def _optimised(ir: str, arch: str) -> Iterator[llvm.ModuleRef]:
    machine = _machine(arch)
    # A context of its own keeps the code independent of what the process compiled before.
    with llvm.create_context() as context, _parse(ir, context) as module:
        module.data_layout = str(machine.target_data)
        optimise(module, machine, find_target(arch))
        if "simulated_trap" in TARGETS[arch].features and "@llvm.trap(" in ir:
            with _parse(_pad_traps(str(module)), context) as padded:
                yield padded
        else:
            yield module


def _pad_traps(ir: str) -> str:
    """Follow each trap with an instruction that makes no code, which the optimiser would remove.

    When LLVM 22 expands a simulated trap that ends a block, it goes on from the end of the function,
    and so leaves pseudo-instructions in all later blocks that it then cannot encode.
    """
    return _TRAP.sub(r"\g<0>\n  call void @llvm.amdgcn.wave.barrier()", ir)


def _parse(ir: str, context: llvm.ContextRef) -> llvm.ModuleRef:
    try:
        with ExitStack() as on_failure:  # a module that outlives its context crashes the process
            module = on_failure.enter_context(llvm.parse_assembly(ir, context))
            module.verify()
            on_failure.pop_all()
    except RuntimeError as error:
        raise PtxlateError(f"internal error: LLVM refuses the translation: {str(error)[:2000]}") from None
    return module
