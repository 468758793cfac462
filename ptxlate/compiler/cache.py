"""The disk cache. It may lose an entry or fail to store one, but never returns a wrong one.

An entry is a file named by its key: a checksum of the key and the value, then the value as
MessagePack. Keys cover ptxlate's own source, so an entry's format needs no other version.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from glob import glob
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from ptxlate import debug
from ptxlate.compiler.files import replace_file
from ptxlate.errors import PtxlateError

DEFAULT_LIMIT = "2G"
_ENTRIES = "v1"
_LEDGER = "ledger"  # has a byte for each block stored, so that no writer need measure the cache
_BLOCK = 4096
_AFTER_TRIMMING = 0.75  # of the limit
_CHECKSUM_SIZE = 32
_OUR_FILE = re.compile(r"[0-9a-f]{64}|\.ptxlate-[0-9a-f]+\.tmp")
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([KMGT])i?)?B?", re.IGNORECASE)
_NO_EFFECT_ON_CODE = {"cases", "cli", "dropin", "readiness", "runtime", "__pycache__"}


class Usage(NamedTuple):
    entries: int
    size: int


class _File(NamedTuple):
    used: float
    size: int
    path: str


def folder() -> Path:
    if chosen := os.environ.get("PTXLATE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "ptxlate"


def limit() -> int:
    text = os.environ.get("PTXLATE_CACHE_SIZE") or DEFAULT_LIMIT
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise PtxlateError(
            f"PTXLATE_CACHE_SIZE is {text!r}; expected a size such as 500M or 4G, or 0 for none"
        )
    return int(float(match[1]) * (1 << 10 * " KMGT".index((match[2] or " ").upper())))


def key_of(*parts: object) -> str:
    """The key for a value that depends on `parts` (plain data), the compiler and its debug switches."""
    packed = msgpack.packb((parts, debug.switches()), unicode_errors="surrogatepass")
    return hashlib.sha256(_compiler_digest() + packed).hexdigest()


def load(key: str) -> Any:
    """The value stored for `key`, or None."""
    if not limit() or debug.enabled("print"):
        return None
    path = _path(key)
    try:
        data = path.read_bytes()
    except OSError:
        return None
    packed = data[_CHECKSUM_SIZE:]
    if data[:_CHECKSUM_SIZE] != _checksum(key, packed):
        return None
    with suppress(OSError):
        os.utime(path)
    return msgpack.unpackb(packed)


def store(key: str, value: object) -> None:
    packed, path = msgpack.packb(value), _path(key)
    blocks = _blocks(_CHECKSUM_SIZE + len(packed))
    if blocks * _BLOCK > limit():
        return
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with _ledger().open("ab", buffering=0) as ledger:
            ledger.write(bytes(blocks))
            stored = ledger.tell() * _BLOCK
        replace_file(path, _checksum(key, packed) + packed)
        if stored > limit():
            _trim(int(limit() * _AFTER_TRIMMING))


def cached(key: str, make: Callable[[], object]) -> Any:
    """The value for `key`, made and stored if need be. A stored tuple comes back as a list."""
    value = load(key)
    if value is None:
        value = make()
        store(key, value)
    return value


def usage() -> Usage:
    files = _files()
    return Usage(len(files), sum(file.size for file in files))


def clear() -> None:
    with suppress(OSError):
        _trim(0)
    if usage().entries:
        raise PtxlateError(f"cannot remove all of the cache in {folder()}")


def _path(key: str) -> Path:
    return folder() / _ENTRIES / key[:2] / key


def _ledger() -> Path:
    return folder() / _ENTRIES / _LEDGER


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()


def _blocks(size: int) -> int:
    return size // _BLOCK + 1


def _files() -> list[_File]:
    files = []
    root = folder() / _ENTRIES
    for name in glob("[0-9a-f][0-9a-f]/*", root_dir=root, include_hidden=True):  # Path.glob may raise
        path = root / name
        with suppress(OSError):  # another process may be trimming too
            if _OUR_FILE.fullmatch(path.name):
                status = path.stat()
                files.append(_File(status.st_mtime, status.st_size, str(path)))
    return files


def _trim(size: int) -> None:
    """Remove the entries that were used longest ago."""
    files = sorted(_files(), reverse=True)
    blocks = sum(_blocks(file.size) for file in files)
    while blocks * _BLOCK > size:
        oldest = files.pop()
        blocks -= _blocks(oldest.size)
        with suppress(FileNotFoundError):
            os.unlink(oldest.path)
    os.truncate(_ledger(), blocks)


@cache
def _compiler_digest() -> bytes:
    """Changes with any file of the compiler, and with llvmlite, which it does not import."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    llvmlite = find_spec("llvmlite")
    if llvmlite and llvmlite.origin:
        digest.update(Path(llvmlite.origin).with_name("_version.py").read_bytes())
    # In a checkout, the grammar lies beside the package and not in it.
    for root in (package,) if (package / "grammar").exists() else (package, package.parent / "grammar"):
        for parent, folders, names in os.walk(root):
            folders[:] = sorted(set(folders) - _NO_EFFECT_ON_CODE)
            for name in sorted(names):
                with suppress(FileNotFoundError):  # an editor's temporary file
                    digest.update(
                        hashlib.sha256(os.fsencode(name) + Path(parent, name).read_bytes()).digest()
                    )
    return digest.digest()
