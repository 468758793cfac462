"""One kernel's PTX to LLVM IR: resolve it, run the passes in order, then lower it by the rules."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ptxlate import debug
from ptxlate.codegen import workarounds
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo, Options, Translation, Variable
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.printer import print_kernel
from ptxlate.ir.verifier import faults
from ptxlate.isa.specials import GRID_WORKSPACE
from ptxlate.lower import rules, special
from ptxlate.lower.context import KernelContext
from ptxlate.lower.module import lower_module
from ptxlate.passes import Pass
from ptxlate.passes.bulk.expansion import expand_bulk_copies
from ptxlate.passes.bulk.helpers import recruit_helpers
from ptxlate.passes.calls import expand_indirect_calls, promote_parameters
from ptxlate.passes.clusters import join_cluster_barriers, merge_cluster
from ptxlate.passes.copies import split_copies
from ptxlate.passes.if_conversion import if_convert
from ptxlate.passes.lanes import order_leaving, pack_warps, schedule_lanes
from ptxlate.passes.lanes.tails import duplicate_tails
from ptxlate.passes.matrix.bytes import simplify_bytes
from ptxlate.passes.matrix.layouts import assign_layouts, expand_row_loads
from ptxlate.passes.matrix.order import order_products
from ptxlate.passes.matrix.products import form_products
from ptxlate.passes.matrix.rematerialise import rematerialise
from ptxlate.passes.matrix.saturation import bound_sums
from ptxlate.passes.matrix.unread import drop_unread_values
from ptxlate.passes.products.sparse import expand_sparse_products
from ptxlate.passes.products.warpgroup import expand_warpgroup_products
from ptxlate.passes.reconvergence import reconverge_loops
from ptxlate.plan.hidden import specials_of
from ptxlate.plan.memory import declared_shared_bytes
from ptxlate.ptx import tree
from ptxlate.ptx.unit import Unit
from ptxlate.resolve import variables
from ptxlate.resolve.declare import opaque_kind
from ptxlate.resolve.functions import Resolver, Vocabulary, parse
from ptxlate.resolve.kernel import read_kernel
from ptxlate.targets import WARP_SIZE

__all__ = ["PASSES", "read_variable", "resolve", "rules", "run_passes", "translate"]

PASSES = (
    expand_indirect_calls,
    promote_parameters,
    expand_warpgroup_products,
    expand_bulk_copies,
    join_cluster_barriers,
    merge_cluster,
    expand_sparse_products,
    if_convert,
    reconverge_loops,
    simplify_bytes,
    bound_sums,
    order_leaving,
    pack_warps,
    duplicate_tails,
    schedule_lanes,
    recruit_helpers,
    drop_unread_values,
    form_products,
    assign_layouts,
    expand_row_loads,
    rematerialise,
    order_products,
    split_copies,
)

_VOCABULARY = Vocabulary({*special.SCALARS, *special.REFUSED}, special.VECTORS)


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
    kernel = read_kernel(resolver, options)
    declared = declared_shared_bytes(kernel)  # before a cluster's variables become one
    run_passes(kernel)
    context = KernelContext(kernel, options)
    ir = lower_module(context)
    used = variables.with_targets(resolver, list(context.variables))
    translation = Translation(ir, _info(context, declared), used)
    kernel.discard()
    return translation


def resolve(unit: Unit, options: Options) -> Kernel:
    """The IR before any pass."""
    return read_kernel(Resolver(unit, _VOCABULARY), options)


def run_passes(kernel: Kernel, passes: tuple[Pass, ...] = PASSES) -> None:
    skips = debug.skips()
    names = [*(each.name for each in PASSES), *workarounds.NAMES]
    for name in skips.difference(names):
        raise PtxlateError(f"{debug.VARIABLE} skips {name!r}, which is none of: {', '.join(names)}")
    _inspect(kernel, "resolving")
    for each in passes:
        if each.name not in skips and each.run(kernel):
            kernel.changed()
            _inspect(kernel, each.name)


def _inspect(kernel: Kernel, step: str) -> None:
    if debug.enabled("print"):
        print(f"// After {step}\n{print_kernel(kernel)}", file=sys.stderr)
    for fault in faults(kernel) if debug.enabled("verify") else ():
        raise PtxlateError(f"internal error: the IR is malformed after {step}: {fault}")


def _info(context: KernelContext, declared_shared: int) -> KernelInfo:
    kernel, memory = context.source, context.memory
    cluster = kernel.cluster
    row = kernel.max_threads // cluster.blocks // WARP_SIZE * WARP_SIZE
    return KernelInfo(
        kernel.entry.declaration.symbol,
        memory.parameters,
        memory.shared_bytes,
        min(cluster.max_threads, kernel.max_threads if cluster.blocks == 1 else row),
        cluster.block,
        kernel.layout.name,
        kernel.layout.reason,
        lanes="independent" if kernel.independent else "lockstep",
        lanes_reason=kernel.independent or "no lane waits for another that took a different path",
        slow_paths=(*kernel.slow_paths, *memory.slow_paths),
        hidden=memory.hidden,
        syncs_grid=not GRID_WORKSPACE.isdisjoint(specials_of(kernel)),
        cluster=cluster.shape,
        declared_shared_bytes=declared_shared,
    )


def read_variable(unit: Unit) -> tuple[Variable, ...]:
    """The variable in `unit`'s kernel's place, then those it points to; none if it has no storage."""
    syntax = parse(unit.declarations[unit.kernel])
    if isinstance(syntax, tree.Variables) and opaque_kind(syntax):
        return ()
    resolver = Resolver(unit, _VOCABULARY)
    symbol = resolver.variable(unit.kernel)
    return () if symbol.external or symbol.space == "shared" else variables.with_targets(resolver, [symbol])
