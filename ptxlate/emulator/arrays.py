"""Array helpers that the whole emulator shares."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

# The element type of a register's value depends on the instruction that reads it, so it cannot be
# checked before the code runs.
Array = Any

_POOL_BYTES = 1 << 18


@cache
def _pool() -> Array:
    """Bytes that look random, and are the same in every run so that a failure repeats."""
    words = np.arange(1, _POOL_BYTES // 4 + 1, dtype=np.uint32) * np.uint32(0x9E3779B1)
    words = (words ^ words >> 15) * np.uint32(0x85EBCA6B)
    pool = ((words ^ words >> 13) | np.uint32(0x01010101)).view(np.uint8)
    pool.flags.writeable = False
    return pool


def garbage_bytes(size: int, seed: int = 0) -> Array:
    """Fresh memory, with no byte zero."""
    data, pool = np.empty(size, np.uint8), np.roll(_pool(), seed) if seed else _pool()
    whole = size - size % _POOL_BYTES
    data[:whole].reshape(-1, _POOL_BYTES)[:] = pool
    data[whole:] = pool[: size - whole]
    return data


def garbage_words(count: int, seed: int) -> Array:
    """Read-only 32-bit garbage, which differs with `seed`."""
    start = seed * 37 % (_POOL_BYTES // 8)
    words = _pool().view(np.uint32)[start : start + count]
    return words if len(words) == count else np.resize(words, count)


def join_words(low: Array, high: Array) -> Array:
    joined = np.empty((*low.shape, 2), np.uint32)
    joined[..., 0] = low
    joined[..., 1] = high
    return joined.view(np.uint64)[..., 0]
