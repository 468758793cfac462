"""One PTX module, read and indexed only when something in it is needed."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from functools import cached_property, lru_cache

from ptxlate.errors import PtxlateError
from ptxlate.ptx.index import Index, index_module

_LONGEST_INDENT = 4096  # bounds the text before a statement, should a whole module be on one line


class Module:
    """`linkable` is false for a module compiled as a whole program, which shares no names with others."""

    def __init__(self, origin: str, read: Callable[[], bytes], linkable: bool = True) -> None:
        self.origin = origin
        self.linkable = linkable
        self._read = read

    @classmethod
    def of(cls, text: bytes, origin: str) -> Module:
        return cls(origin, lambda: text)

    @property
    def text(self) -> bytes:
        return _recent_text(self._read)

    @property
    def index(self) -> Index:
        if isinstance(self._index_or_error, PtxlateError):
            raise self._index_or_error.with_traceback(None)
        return self._index_or_error

    @property
    def is_sound(self) -> bool:
        """Whether it has an index. A damaged module of a library fails its own kernels alone."""
        return isinstance(self._index_or_error, Index)

    def possible_kernels(self) -> list[str]:
        """The name of every kernel, and perhaps of others."""
        return [name for name, s in self.index.statements.items() if s.kind == "entry" and s.defined]

    def excerpt(self, name: str) -> tuple[str, int]:
        """The statement that declares `name`, from the start of its line, and where in that it begins."""
        statement, text = self.index.statements[name], self.text
        earliest = max(statement.start - _LONGEST_INDENT, 0)
        line = max(text.rfind(b"\n", earliest, statement.start) + 1, earliest)
        indent = text[line : statement.start].decode(errors="replace")
        return indent + text[statement.start : statement.end].decode(errors="replace"), len(indent)

    def _make_index(self) -> Index:
        return index_module(self.text, self.origin)

    @cached_property
    def _index_or_error(self) -> Index | PtxlateError:
        try:
            return self._make_index()
        except PtxlateError as error:
            return error


@lru_cache(maxsize=3)  # a library's text may be gigabytes, and work moves through it a module at a time
def _recent_text(read: Callable[[], bytes]) -> bytes:
    text = read().removeprefix(codecs.BOM_UTF8)
    text = text if b"\n" in text else text.replace(b"\r", b"\n")  # or one comment would hide all the rest
    # As a C string it ends in NUL, after which an editor or `echo` may have put a line's end.
    end = text.find(b"\0", len(text.rstrip(b"\0 \t\r\n")))
    return text if end < 0 else text[:end]
