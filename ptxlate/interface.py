"""What the compiler is asked for, and what it tells the linker and the runtime about a kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ptxlate.targets import Target

Dim3 = tuple[int, int, int]

TRAP_VARIABLE = "__ptxlate_trapped"
GRID_WORKSPACE_BYTES = 8
MAX_CLUSTER_BLOCKS = 16
CLUSTER_SHARED_STEP = 1024
MAX_SHARED_BYTES = 227 << 10  # for a block, as on NVIDIA's largest GPUs
# The overflow pool has a lock for each slot, then for each room for a block's shared memory with our state.
OVERFLOW_LOCK_BYTES = 256
OVERFLOW_SHARED_BYTES = 232 << 10
OVERFLOW_SLOT_BYTES = OVERFLOW_LOCK_BYTES + OVERFLOW_SHARED_BYTES
CLUSTER_SHARED_BYTES = 4 * OVERFLOW_SHARED_BYTES  # a cluster takes slots in a row, and every GPU has four


@dataclass(frozen=True)
class Options:
    """All that affects a kernel's code, besides its text."""

    target: Target
    max_threads: int | None = None  # no launch has a larger block
    block: Dim3 | None = None  # every launch has this block
    lines: bool = False  # end each line of IR with a comment that says which PTX statement made it
    soft_traps: bool = False  # `trap` sets TRAP_VARIABLE and ends its wave; after s_trap, ROCm aborts
    split_grid: bool = False  # a launch may come as several dispatches along x
    cooperative: bool = False  # a launch may be cooperative
    any_launch: bool = False  # the launch will be what the kernel's `KernelInfo` asks for, whatever that is
    big_shared: bool = False  # shared memory may be more than the GPU has
    cluster: Dim3 | None = None  # every launch gives this cluster


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # PTX's, without the dot: "u64", "f32"; the element's for an array or a vector
    count: int | None  # elements of an array or a vector
    offset: int  # in the argument buffer, as CUDA lays it out
    size: int


@dataclass(frozen=True)
class KernelInfo:
    """How to launch a kernel.

    `warps` is how 32-lane warps sit on the GPU's waves: "native" on 32-lane waves, "packed" for two
    in a 64-lane wave, and "spread" for one to a 64-lane wave. Only "spread" changes the launch:
    the block's x is doubled.

    `lanes` is "lockstep" where a warp's lanes may wait for each other wherever paths join, and
    "independent" where each keeps its own place. `stub` says that the PTX does no work: it is
    "empty", or can only "trap". `slow_paths` has a sentence for each costly fallback that it takes.

    `hidden` has the arguments that follow the parameters, as far as the kernel and its options need them:

        grid_workspace  zero, or in a cooperative launch the address of GRID_WORKSPACE_BYTES, zero at first
        overflow_pool   the address of slots of OVERFLOW_SLOT_BYTES, zero at first, which any launches may
                        share. With this, the dispatch itself gets no dynamic shared memory
        overflow_slots  their number: at least that of the blocks with all the LDS that can be resident
        dynamic_shared  the launch's bytes of dynamic shared memory
        first_block     the x of this dispatch's first block
        grid_x          the x of the whole launch's grid
        block_shared    in a cluster, the bytes of dynamic shared memory for each block
        block_x, _y, _z in a cluster, the block

    A `cluster` of n blocks, n > 1, is one work-group, and `shared_bytes` is for them all. Before all else
    the launch changes: its grid counts clusters, its block is (the threads rounded up to whole warps, n, 1),
    and its dynamic shared memory is n times a block's, rounded up to CLUSTER_SHARED_STEP.

    `syncs_grid` says that it asks for the grid's workspace. Without that argument it finds none.
    """

    name: str
    parameters: tuple[Parameter, ...]
    shared_bytes: int  # static, with the padding before dynamic shared memory
    max_threads: int  # of a CUDA block
    required_block: Dim3 | None
    warps: Literal["native", "packed", "spread"]
    warps_reason: str
    lanes: Literal["lockstep", "independent"] = "lockstep"
    lanes_reason: str = ""
    stub: Literal["empty", "trap"] | None = None
    slow_paths: tuple[str, ...] = ()
    hidden: tuple[Parameter, ...] = ()
    syncs_grid: bool = False
    cluster: Dim3 = (1, 1, 1)
    declared_shared_bytes: int = 0  # of a block's static variables alone, which is what CUDA counts

    def takes(self, hidden: str) -> bool:
        return any(argument.name == hidden for argument in self.hidden)


@dataclass(frozen=True)
class Variable:
    """A `.global` or `.const` variable. Code reaches it through the GOT, so all kernels share one copy."""

    symbol: str
    size: int
    align: int
    data: bytes  # the start of its contents; zeros follow
    pointers: tuple[tuple[int, str, int], ...]  # (offset, symbol, addend) of each 8-byte address in it
    constant: bool = False  # `.const`: no kernel writes it


@dataclass(frozen=True)
class Translation:
    ir: str  # a whole LLVM module, before optimisation, whose one external function is the kernel
    info: KernelInfo
    variables: tuple[Variable, ...]  # those that the code uses, and those that they point to
