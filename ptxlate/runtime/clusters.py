"""A launch with clusters as AMD's GPUs get it: one work-group for each."""

from __future__ import annotations

import math

from ptxlate.errors import PtxlateError
from ptxlate.interface import CLUSTER_SHARED_STEP, MAX_CLUSTER_BLOCKS, Dim3, KernelInfo
from ptxlate.targets import WARP_SIZE

MAX_CLUSTER: Dim3 = (MAX_CLUSTER_BLOCKS,) * 3


def _rounded(number: int, step: int) -> int:
    return number + -number % step


def cluster_counts(grid: Dim3, cluster: Dim3) -> Dim3:
    if grid[0] % cluster[0] or grid[1] % cluster[1] or grid[2] % cluster[2]:
        raise PtxlateError(f"the grid {grid} must be whole clusters of {cluster}")
    return grid[0] // cluster[0], grid[1] // cluster[1], grid[2] // cluster[2]


def work_group(info: KernelInfo, block: Dim3) -> Dim3:
    """In threads, of which a spread warp has two work-items for each."""
    blocks = math.prod(info.cluster)
    return block if blocks == 1 else (_rounded(math.prod(block), WARP_SIZE), blocks, 1)


def joint_shared(cluster: Dim3, shared: int) -> int:
    """The dynamic shared memory of a work-group."""
    blocks = math.prod(cluster)
    return shared if blocks == 1 else blocks * _rounded(shared, CLUSTER_SHARED_STEP)
