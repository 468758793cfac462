"""Every choice about how LLVM optimises."""

from __future__ import annotations

import llvmlite.binding as llvm

from ptxlate.codegen.workarounds.stack import SPILL_BYTES, STACK_BYTES
from ptxlate.targets import Target

# PTX is optimised already: higher levels take longer, and their code executes as many instructions.
OPTIMISATION_LEVEL = 1
CODE_GENERATION_LEVEL = 2

LLVM_OPTIONS = (
    # The scratch memory that a lane gets for recursion.
    f"-amdgpu-assume-external-call-stack-size={STACK_BYTES + SPILL_BYTES}",
    # The PTX has its loops unrolled, but for those whose count only we know, such as over WARP_SZ.
    "-unroll-runtime=false",
    "-unroll-allow-partial=false",
    # The lowering lays shared memory out, and dynamic shared memory starts where LLVM would put its own.
    "-disable-promote-alloca-to-lds",
)

# The SLP vectoriser would move float arithmetic across a switch of the rounding or flushing mode. It also
# sinks the scaling of MFMA results below all the products, so that the results spill.
_RULE_OUT_SLP = ("llvm.amdgcn.s.setreg", "llvm.amdgcn.mfma")
# In blocks so long that they are cut into regions, CDNA's packed f32 costs more moves than it saves.
_RULE_OUT_PACKED_F32 = (*_RULE_OUT_SLP, "llvm.amdgcn.sched.barrier")


def optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine, target: Target) -> None:
    """LLVM's standard pipeline, to which the target machine adds the AMDGPU passes."""
    switches_mode = any(function.name == "llvm.amdgcn.s.setreg" for function in module.functions)
    rule_out_slp = _RULE_OUT_PACKED_F32 if "packed_f32" in target.features else _RULE_OUT_SLP
    with llvm.create_pipeline_tuning_options(speed_level=OPTIMISATION_LEVEL) as tuning:
        tuning.slp_vectorization = not any(f.name.startswith(rule_out_slp) for f in module.functions)
        tuning.loop_vectorization = False
        tuning.loop_interleaving = False
        with llvm.create_pass_builder(machine, tuning) as builder:
            passes = builder.getModulePassManager()
            passes.add_loop_simplify_pass()  # as the back end will, so that the workarounds see its blocks
            passes.add_instruction_namer_pass()  # numbered values could not be moved in the text
            passes.run(module, builder)
            # Closing it would free nothing: llvmlite's class inherits the empty `_dispose` first.
            llvm.NewPassManager._dispose(passes)
            passes.detach()
    # Without strictfp the backend undoes a switch of mode before each f64 instruction. It comes only now,
    # since the inliner would make constrained intrinsics of a callee, and the backend lacks some of those.
    for function in module.functions if switches_mode else ():
        if not function.is_declaration:
            function.add_function_attribute("strictfp")
