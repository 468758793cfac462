"""What the benchmark compares."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from benchmarks.native.measure import Job


class Subject(NamedTuple):
    """A kernel whose main loop, if it has one, runs half as often for half the `length`."""

    label: str
    job: Callable[[str, int], Job]  # for a GPU and a length
    length: int
    has_loop: bool = True
