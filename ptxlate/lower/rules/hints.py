"""Hints that have no effect on results, and are dropped."""

from __future__ import annotations

from typing import Any

from ptxlate.isa.forms import Trait, rule
from ptxlate.lower.builder import Builder, Value, const
from ptxlate.lower.op import Op

_PRIORITIES = {
    "first": "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged",
    "second": "L2::evict_first L2::evict_unchanged",
}


@rule("prefetch{.space}.level", "a:raw", space="global local", level="L1 L2 L2::evict_last L2::evict_normal")
@rule("prefetchu.L1", "a:raw")
@rule("applypriority{.global}.L2::evict_normal", "a:raw, size:u64")
@rule("discard{.global}.L2", "a:raw, size:u64")
@rule("pmevent{.mask}", "event:u32")
@rule("setmaxnreg.action.sync.aligned.u32", "count:u32", action="inc dec")
@rule("griddepcontrol.action", action="launch_dependents wait")
def hint(b: Builder, op: Op, *operands: Any) -> None:
    """For `griddepcontrol`: a stream's kernels never overlap here, so there is nothing to wait for."""


@rule("createpolicy.fractional.first{.second}.b64", "d:b64 <- fraction:f32?", **_PRIORITIES)
@rule("createpolicy.range{.global}.first{.second}.b64", "d:b64 <- a:raw, part:u32, whole:u32", **_PRIORITIES)
@rule("createpolicy.cvt.L2.b64", "d:b64 <- property:b64")
def createpolicy(b: Builder, op: Op, *operands: Any) -> Value:
    """A policy is opaque, and only hints take one."""
    return const("i64", 0)


@rule("nanosleep.type", "nanoseconds", Trait.EFFECT, type="u32")
def nanosleep(b: Builder, op: Op, nanoseconds: Value) -> None:
    """Any time from none to twice what was asked is right. s_sleep counts 64 cycles, about 32 ns."""
    b.intrinsic(
        "amdgcn.s.sleep", "void", 1 if nanoseconds.const is None else min(nanoseconds.const // 32, 127)
    )
