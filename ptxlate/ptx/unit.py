"""One kernel with all the unparsed text that it depends on: the unit of compiling and caching."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ptxlate.errors import SourceError


@dataclass(frozen=True)
class Declaration:
    """One name that a top-level statement declares. `.global .u32 a, b;` gives two with the same text."""

    kind: Literal["entry", "func", "variable"]
    name: str  # as the text spells it
    symbol: str  # unique in the program; the name itself unless modules clash
    text: str  # from the start of the statement's first line to its closing `}` or `;`
    start: int  # where in `text` the statement begins
    origin: str  # the file, for messages
    line: int  # of the first character of `text`
    links: Mapping[str, str]  # the symbol of each top-level name in `text`, aliases followed

    def error(self, cause: str, offset: int) -> SourceError:
        return SourceError.at(cause, self.origin, self.text, offset, self.line)


@dataclass(frozen=True)
class Unit:
    """A kernel and the declarations that it reaches, by symbol.

    A name that the program never defines appears as its `.extern` statement or prototype. With an
    indirect call, the unit also has every function whose address the program takes, and with
    `isspacep.const` or `isspacep.global`, every `.const` variable.
    """

    kernel: str
    declarations: Mapping[str, Declaration]
    address_taken: tuple[str, ...] = ()
