"""A kernel and its functions to one LLVM module."""

from __future__ import annotations

from ptxlate.ir.model import Symbol
from ptxlate.lower.builder import quoted
from ptxlate.lower.context import KernelContext
from ptxlate.lower.function import lower_function

_HEAD = """\
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32\
-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128\
-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa\""""
_FLAGS = """\
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"""


def lower_module(kernel: KernelContext) -> str:
    functions = [lower_function(kernel, function) for function in kernel.source.functions]
    attributes = ["convergent", "nounwind", f'"target-cpu"="{kernel.target.name}"']
    attributes += ['"uniform-work-group-size"="true"']
    attributes += ['"denormal-fp-math-f32"="preserve-sign,preserve-sign"'] * kernel.floats.flushes
    parts = [
        _HEAD,
        "\n".join(map(_declare, kernel.variables)),
        *(
            f"{name} = private addrspace(1) constant {value}, align 16"
            for value, name in kernel.constants.items()
        ),
        *functions,
        *kernel.helpers.values(),
        f"attributes #0 = {{ {' '.join(attributes)} }}",
        _FLAGS,
    ]
    return "\n\n".join(part for part in parts if part)


def _declare(symbol: Symbol) -> str:
    space = "addrspace(4) constant" if symbol.space == "const" else "addrspace(1) global"
    return f"@{quoted(symbol.link)} = external {space} [{symbol.size} x i8], align {symbol.align}"
