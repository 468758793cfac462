"""Reading inputs, and writing outputs so that nobody sees half of one."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ptxlate.errors import PtxlateError
from ptxlate.limits import MAX_MODULE_BYTES


@contextmanager
def mapped(path: Path) -> Iterator[bytes | mmap.mmap]:
    """A file's contents, of which only the parts that are looked at get read."""
    try:
        with path.open("rb") as file:
            try:
                view = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            except (OSError, ValueError):  # empty, or a pipe
                view = None
                data = file.read(MAX_MODULE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise PtxlateError(f"cannot read {path}: {_reason(error)}") from None
    if view is None:
        yield data
    else:
        with view:
            yield view


def replace_file(path: Path, data: bytes) -> None:
    temporary = path.with_name(f".ptxlate-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            file.write(data)
        temporary.replace(path)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def write_output(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/null, which must stay what it is
            path.write_bytes(data)
        else:
            replace_file(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise PtxlateError(f"cannot write {path}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
