"""Keeps native builds and counts between runs, so that a rerun costs only what has changed."""

from __future__ import annotations

import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ptxlate-benchmarks")


def remembered(key: object, make: Callable[[], T]) -> T:
    """`make()`, or what it gave before for a `key` with the same `repr`."""
    path = FOLDER / hashlib.sha256(repr(key).encode()).hexdigest()
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(make()))
        partial.replace(path)
    result: T = pickle.loads(path.read_bytes())
    return result


def stored(data: bytes, suffix: str) -> Path:
    """A file with these contents."""
    path = FOLDER / f"{hashlib.sha256(data).hexdigest()}{suffix}"
    FOLDER.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path
