"""How an instruction stops the waves that run it."""

from __future__ import annotations


class Fault(Exception):
    """The code did what it must not. The scheduler adds the kernel, block, thread and instruction.

    `lane` counts through all waves of the group that was running. None blames its first active lane.
    `kind` becomes KernelFault's.
    """

    def __init__(self, cause: str, lane: int | None = None, kind: str = "other") -> None:
        super().__init__(cause)
        self.cause = cause
        self.lane = lane
        self.kind = kind


class Diverged(Exception):
    """The instruction needs one value for the whole group: part the waves by `keys` and run it again."""

    def __init__(self, keys: list[int]) -> None:
        super().__init__()
        self.keys = keys
