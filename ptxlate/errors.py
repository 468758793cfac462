"""The errors that input can cause."""

from __future__ import annotations

_SHOWN = 160  # characters of a long source line that a message shows


class PtxlateError(Exception):
    """Anything wrong with a program, a file, a launch or a device."""


class SourceError(PtxlateError):
    """A fault at one place in PTX text. Lines and columns count from 1."""

    def __init__(self, cause: str, origin: str, line: int, column: int, text: str) -> None:
        super().__init__(cause, origin, line, column, text)
        self.cause = cause
        self.origin = origin
        self.line = line
        self.column = column
        self.text = text

    @classmethod
    def at(cls, cause: str, origin: str, source: str, offset: int, first_line: int = 1) -> SourceError:
        """The error for character `offset` of `source`, which starts on `first_line` of its file."""
        start = source.rfind("\n", 0, offset) + 1
        end = source.find("\n", offset)
        text = source[start : end if end >= 0 else len(source)].rstrip("\r")
        return cls(cause, origin, first_line + source.count("\n", 0, start), offset - start + 1, text)

    @property
    def summary(self) -> str:
        """The place and the cause, on one line."""
        return f"{self.origin}:{self.line}:{self.column}: {self.cause}"

    def __str__(self) -> str:
        skip = max(0, self.column - 1 - _SHOWN // 2) if len(self.text) > _SHOWN else 0
        shown = "".join(c if c.isprintable() or c == "\t" else "?" for c in self.text[skip : skip + _SHOWN])
        indent = "".join(c if c == "\t" else " " for c in shown[: self.column - 1 - skip])
        return f"{self.summary}\n{shown}\n{indent}^"


class KernelFault(PtxlateError):
    """A kernel that the emulator stopped. `address` is its instruction's, from the code object's start.

    `kind` is "address", "alignment", "trap" or "other".
    """

    def __init__(self, message: str, kernel: str, address: int, kind: str = "other") -> None:
        super().__init__(message, kernel, address, kind)
        self.kind = kind
        self.kernel = kernel
        self.address = address

    def add_lines(self, lines: list[str]) -> None:
        self.args = ("\n  ".join([self.args[0], *lines]), *self.args[1:])

    def __str__(self) -> str:
        return str(self.args[0])
