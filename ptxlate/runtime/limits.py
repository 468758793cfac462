"""The limits on a launch's grid, block and shared memory, checked before any device sees it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import index
from typing import Any

from ptxlate.errors import PtxlateError
from ptxlate.interface import CLUSTER_SHARED_BYTES, MAX_SHARED_BYTES, OVERFLOW_SHARED_BYTES, Dim3, KernelInfo
from ptxlate.quantities import shown
from ptxlate.runtime.clusters import joint_shared
from ptxlate.targets import MAX_BLOCK_THREADS

Dimensions = int | Sequence[int]

MAX_GRID: Dim3 = ((1 << 31) - 1, 65535, 65535)
MAX_BLOCK: Dim3 = (MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64)
_MAX_AMD_THREADS = (1 << 32) - 1  # along one axis: a dispatch packet counts threads, in 32 bits


def dimensions(what: str, given: Any, limits: Dim3) -> Dim3:
    """A grid or a block, given as one to three numbers."""
    try:
        sizes = given if hasattr(given, "__len__") else (given,)
        x, y, z = sizes if len(sizes) >= 3 else (*sizes, 1, 1)[:3]
        x, y, z = index(x), index(y), index(z)
    except (TypeError, ValueError):
        raise PtxlateError(f"the {what} must be one to three whole numbers, not {given!r}") from None
    if not (0 < x <= limits[0] and 0 < y <= limits[1] and 0 < z <= limits[2]):
        raise PtxlateError(f"the {what} must be from (1, 1, 1) to {limits}, not {(x, y, z)}")
    return x, y, z


def check_block(kernel: KernelInfo, block: Dim3) -> None:
    threads = math.prod(block)
    if kernel.required_block not in (None, block):
        raise PtxlateError(f"{kernel.name} requires the block {kernel.required_block}, not {block}")
    if threads > kernel.max_threads:
        problem = f"{kernel.name} takes at most {kernel.max_threads} threads in a block, not {threads}"
        if math.prod(kernel.cluster) > 1:
            problem += f", with its cluster of {math.prod(kernel.cluster)} blocks in one work-group"
        if kernel.warps == "spread":
            problem += f", as each warp needs a 64-lane wave of its own ({kernel.warps_reason})"
        raise PtxlateError(problem)


def check_amd_grid(grid: Dim3, block: Dim3) -> None:
    """`block` is as the GPU gets it."""
    if max(grid[0] * block[0], grid[1] * block[1], grid[2] * block[2]) > _MAX_AMD_THREADS:
        raise PtxlateError(
            f"an AMD GPU takes fewer than 2^32 threads along each axis; the grid {grid} "
            f"times the block {block} is more"
        )


def check_cluster_shared(kernel: KernelInfo, dynamic: int, lds: int) -> None:
    needed, own = (
        kernel.shared_bytes + joint_shared(kernel.cluster, dynamic),
        kernel.declared_shared_bytes + dynamic,
    )
    available = CLUSTER_SHARED_BYTES if kernel.takes("overflow_pool") else lds
    if own > MAX_SHARED_BYTES:
        raise PtxlateError(
            f"{kernel.name} needs {shown(own)} bytes of shared memory; a block has {MAX_SHARED_BYTES}"
        )
    if needed > available:
        raise PtxlateError(
            f"{kernel.name} needs {needed} bytes of shared memory for its cluster, which can have {available}"
            + ". Load its PTX, or compile it with --big-shared, for more" * (available == lds)
        )


def check_shared(kernel: KernelInfo, dynamic: int, lds: int) -> None:
    available = lds
    if kernel.takes("overflow_pool"):
        # The static part has our own state too, which the program does not count.
        available = min(OVERFLOW_SHARED_BYTES, kernel.shared_bytes + MAX_SHARED_BYTES)
    if kernel.shared_bytes + dynamic > available:
        room = f"this GPU has {lds} for a block"
        if kernel.takes("overflow_pool") or (dynamic > MAX_SHARED_BYTES > lds):
            room += f", and with global memory {MAX_SHARED_BYTES}"
        elif kernel.shared_bytes + dynamic <= MAX_SHARED_BYTES:
            room += ". Load its PTX, or compile it with --big-shared, to have the rest in global memory"
        raise PtxlateError(
            f"{kernel.name} needs {kernel.shared_bytes} bytes of static and {shown(dynamic)} of dynamic "
            f"shared memory; {room}"
        )
