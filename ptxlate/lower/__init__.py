"""One kernel's PTX to LLVM IR: resolve, plan the kernel, then lower each function by the rules."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from ptxlate.interface import Options, Translation, Variable
from ptxlate.ir.model import Symbol
from ptxlate.isa.forms import operand_traits
from ptxlate.lower import rules, special
from ptxlate.lower.builder import quoted
from ptxlate.lower.function import lower_function
from ptxlate.lower.kernel import Kernel
from ptxlate.ptx import tree
from ptxlate.ptx.unit import Unit
from ptxlate.resolve import variables
from ptxlate.resolve.declare import opaque_kind
from ptxlate.resolve.functions import Resolver, Vocabulary, parse

__all__ = ["read_variable", "rules", "translate"]

_VOCABULARY = Vocabulary(operand_traits, {*special.SCALARS, *special.REFUSED}, special.VECTORS)
_HEAD = """\
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32\
-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128\
-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa\""""
_FLAGS = """\
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
"""


@contextmanager
def _without_collections() -> Iterator[None]:
    """A large kernel makes a million objects and no garbage until its end, so looking for any is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collections()
def translate(unit: Unit, options: Options) -> Translation:
    resolver = Resolver(unit, _VOCABULARY)
    kernel = Kernel(resolver, options)
    functions = [lower_function(kernel, function) for function in kernel.graph.functions]
    attributes = ["convergent", "nounwind", f'"target-cpu"="{options.target.name}"']
    attributes += ['"uniform-work-group-size"="true"', *kernel.attributes]
    parts = [
        _HEAD,
        "\n".join(map(_declare, kernel.variables)),
        *functions,
        *kernel.helpers.values(),
        f"attributes #0 = {{ {' '.join(attributes)} }}",
        _FLAGS,
    ]
    ir = "\n\n".join(part for part in parts if part)
    translation = Translation(ir, kernel.info(), variables.with_targets(resolver, list(kernel.variables)))
    kernel.discard()
    return translation


def _declare(symbol: Symbol) -> str:
    space = "addrspace(4) constant" if symbol.space == "const" else "addrspace(1) global"
    return f"@{quoted(symbol.link)} = external {space} [{symbol.size} x i8], align {symbol.align}"


def read_variable(unit: Unit) -> tuple[Variable, ...]:
    """The variable in `unit`'s kernel's place, then those it points to; none if it has no storage."""
    syntax = parse(unit.declarations[unit.kernel])
    if isinstance(syntax, tree.Variables) and opaque_kind(syntax):
        return ()
    resolver = Resolver(unit, _VOCABULARY)
    symbol = resolver.variable(unit.kernel)
    return () if symbol.external or symbol.space == "shared" else variables.with_targets(resolver, [symbol])
