"""A note on the terminal while a translation takes its time."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ptxlate.ptx.names import qualified_name

_PATIENCE = 0.4  # seconds
# The program may be amid a line, which has to stay as it is.
_SAVE, _RESTORE_AND_ERASE = "\x1b7", "\x1b8\x1b[J"
_showing = threading.Lock()


def short_name(kernel: str) -> str:
    return (kernel.startswith("_Z") and qualified_name(kernel)) or kernel


@contextmanager
def noting(kernel: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()
    thread = threading.Thread(target=_show, args=(kernel, finished), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _show(kernel: str, finished: threading.Event) -> None:
    if finished.wait(_PATIENCE) or not _showing.acquire(blocking=False):
        return
    with suppress(OSError):
        os.write(2, f"{_SAVE}[ptxlate: translating {short_name(kernel)[:40]}]".encode())
        finished.wait()
        os.write(2, _RESTORE_AND_ERASE.encode())
    _showing.release()
