"""How an instruction stops the waves that run it."""

from __future__ import annotations


class Fault(Exception):
    """The code did what it must not. The scheduler adds the kernel, block, thread and instruction.

    `lane` counts through all waves of the group that was running. None blames its first active lane.
    """

    def __init__(self, cause: str, lane: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.lane = lane


class Diverged(Exception):
    """The instruction needs one value for the whole group: part the waves by `keys` and run it again."""

    def __init__(self, keys: list[int]) -> None:
        super().__init__()
        self.keys = keys
