"""Every choice about how LLVM optimises."""

from __future__ import annotations

import llvmlite.binding as llvm

# PTX is optimised already: higher levels take longer, and their code executes as many instructions.
OPTIMISATION_LEVEL = 1
CODE_GENERATION_LEVEL = 2

LLVM_OPTIONS = (
    # The scratch memory that a lane gets for recursion, and for alloca.
    "-amdgpu-assume-external-call-stack-size=16384",
    "-amdgpu-assume-dynamic-stack-object-size=16384",
    # The PTX has its loops unrolled, but for those whose count only we know, such as over WARP_SZ.
    "-unroll-runtime=false",
    "-unroll-allow-partial=false",
)


def optimise(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """LLVM's standard pipeline, to which the target machine adds the AMDGPU passes."""
    with llvm.create_pipeline_tuning_options(speed_level=OPTIMISATION_LEVEL) as tuning:
        # The SLP vectoriser would move float arithmetic across a switch of the rounding or flushing mode.
        tuning.slp_vectorization = all(f.name != "llvm.amdgcn.s.setreg" for f in module.functions)
        tuning.loop_vectorization = False
        tuning.loop_interleaving = False
        with llvm.create_pass_builder(machine, tuning) as builder:
            passes = builder.getModulePassManager()
            passes.run(module, builder)
            # Closing it would free nothing: llvmlite's class inherits the empty `_dispose` first.
            llvm.NewPassManager._dispose(passes)
            passes.detach()
