"""Finds a module's top-level statements without parsing them, at hundreds of megabytes a second.

Only the outline is checked here. The parser sees a statement when a kernel needs it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ptxlate.errors import SourceError
from ptxlate.limits import MAX_BRACE_DEPTH, MAX_MODULE_NAMES, MAX_NAME_LENGTH, MAX_STATEMENT_NAMES

NEWEST_MAJOR_VERSION = 9  # later minor versions only add instructions, which are refused by name

COMMENT = r"//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+\*/"
STRING = r'"(?:[^"\\\n]++|\\.)*+"'
STRAY_QUOTE = r'"[^\n]*+'  # left for the parser to refuse, so that it fails one kernel and not the module
NAME = r"[A-Za-z][\w$]*+|[_$%][\w$]++"

_GAP = rf"(?:\s++|{COMMENT})*+"
_TOKEN = re.compile(rf"{_GAP}(\.\w++|{NAME}|\d[\w.]*+|{STRING}|{STRAY_QUOTE}|.|\Z)".encode(), re.DOTALL)
_IS_NAME = re.compile(NAME.encode()).fullmatch
_IS_STRING = re.compile(STRING.encode()).fullmatch
_KERNEL_NAME = re.compile(rf"\.entry\b\s*+({NAME})".encode())
_TARGET = re.compile(rb"(?:sm|compute)_(\d{2,4})[af]?")
_VERSION = re.compile(rb"(\d{1,4})\.(\d{1,4})")

_PLAIN = rf'[^{{}}/"]++|{COMMENT}|{STRING}|/(?!\*)'
_TO_NEXT_BRACE = re.compile(rf'(?:{_PLAIN}|\{{[^{{}}/"]*+\}}|{STRAY_QUOTE})*+'.encode())
_TO_NEXT_PUNCTUATION = re.compile(rf"(?:[^{{}}(),;/]++|{COMMENT}|/(?!\*))*+".encode())

_LINKAGES = (b".extern", b".visible", b".weak", b".common")
_SPACES = (b".global", b".const", b".shared", b".local", b".reg", b".param", b".tex")
_TARGET_OPTIONS = (b"debug", b"texmode_unified", b"texmode_independent")
_STARTERS = (*_LINKAGES, *_SPACES, b".entry", b".func", b".version", b".target", b".file", b".section")

# What is often given in place of PTX.
_NOT_PTX = (
    (re.compile(rb"\A(\xff\xfe|\xfe\xff)"), "this is UTF-16 text; save the PTX as ASCII or UTF-8"),
    (re.compile(rb"__global__\s"), "this is CUDA C++, not PTX; give it as a .cu file, or use `nvcc -ptx`"),
)


class Statement(NamedTuple):
    """Where one top-level name is declared. Offsets are in bytes."""

    kind: Literal["entry", "func", "variable"]
    linkage: str  # "extern", "visible", "weak", "common", or empty
    space: str  # a variable's state space, without the dot
    defined: bool
    start: int
    end: int
    line: int


@dataclass(frozen=True)
class Index:
    statements: dict[str, Statement]  # a name's definition, or else its first declaration
    aliases: dict[str, str]


def index_module(text: bytes, origin: str) -> Index:
    return _Indexer(text, origin).run()


def glance_at_kernels(text: bytes) -> list[str] | None:
    """Every kernel's name and any that a comment makes up, far quicker than an index; None if in doubt."""
    names: list[str] = []
    at = text.find(b".entry")
    while at >= 0:
        match = _KERNEL_NAME.match(text, at)
        if not match or len(names) == MAX_MODULE_NAMES:
            return None
        names.append(match[1].decode())
        at = text.find(b".entry", match.end())
    return names


class _Indexer:
    def __init__(self, text: bytes, origin: str) -> None:
        self._text = text
        self._origin = origin
        self._statements: dict[str, Statement] = {}
        self._aliases: dict[str, str] = {}
        self._line, self._counted = 1, 0
        self._token, self._at, self._end = b"", 0, 0
        self._seek(0)

    def run(self) -> Index:
        self._header()
        directives = {b".file": self._file, b".section": self._section, b".pragma": self._pragma}
        directives |= {b".alias": self._alias, b".loc": self._rest_of_line, b"@": self._rest_of_line}
        while self._token:
            directives.get(self._token, self._declaration)()
        return Index(self._statements, self._aliases)

    # Tokens

    def _seek(self, offset: int) -> None:
        match = _TOKEN.match(self._text, offset)
        assert match  # the pattern takes any character, and the end
        self._token, (self._at, self._end) = match[1], match.span(1)
        if self._text.startswith(b"/*", self._at):
            raise self._error("this comment is never closed")

    def _take(self) -> bytes:
        token = self._token
        self._seek(self._end)
        return token

    def _accept(self, token: bytes) -> bool:
        return self._token == token and bool(self._take())

    def _require(self, found: object, expected: str) -> bytes:
        if not found:
            raise self._unexpected(expected)
        return self._take()

    def _name(self, what: str) -> str:
        if len(self._token) > MAX_NAME_LENGTH:
            raise self._error(f"this name is longer than the limit of {MAX_NAME_LENGTH} characters")
        return self._require(_IS_NAME(self._token), f"the name of {what}").decode()

    def _unexpected(self, expected: str) -> SourceError:
        found = repr(self._token[:40].decode(errors="replace")) if self._token else "the end of the file"
        return self._error(f"syntax error: expected {expected}, found {found}")

    def _error(self, cause: str, offset: int | None = None) -> SourceError:
        offset = min(self._at, len(self._text.rstrip())) if offset is None else offset
        start = self._text.rfind(b"\n", 0, offset) + 1
        before = self._text[start:offset].decode(errors="replace")
        line = before + self._text[offset : offset + 1000].decode(errors="replace")
        return SourceError.at(cause, self._origin, line, len(before), self._text.count(b"\n", 0, start) + 1)

    def _skip_braces(self) -> int:
        """Pass the block that opens here, and return where it ends."""
        text, at, depth = self._text, self._end, 1
        while depth:
            skipped = _TO_NEXT_BRACE.match(text, at)
            assert skipped
            at = skipped.end() + 1
            brace = text[at - 1 : at]
            if brace == b"/":
                raise self._error("this comment is never closed", at - 1)
            if not brace:
                raise self._error("syntax error: this '{' is never closed")
            depth += 1 if brace == b"{" else -1
            if depth > MAX_BRACE_DEPTH:
                raise self._error(f"braces nest deeper than the limit of {MAX_BRACE_DEPTH}", at - 1)
        self._seek(at)
        return at

    def _skip_parentheses(self) -> None:
        depth = 0
        while True:
            if self._token in (b"", b"{", b"}", b";"):
                raise self._unexpected("')'")
            depth += (self._token == b"(") - (self._token == b")")
            if not depth:
                self._take()
                return
            self._skip_to_punctuation()

    def _skip_to_punctuation(self) -> None:
        skipped = _TO_NEXT_PUNCTUATION.match(self._text, self._end)
        assert skipped
        self._seek(skipped.end())

    # Directives

    def _header(self) -> None:
        if self._token != b".version":
            for sign, cause in _NOT_PTX:
                if sign.search(self._text):
                    raise self._error(cause)
        self._require(self._token == b".version", "'.version', with which PTX starts")
        at, version = self._at, _VERSION.fullmatch(self._token)
        self._require(version, "a version such as 8.0")
        assert version
        major, minor = int(version[1]), int(version[2])
        if major > NEWEST_MAJOR_VERSION:
            cause = f"PTX version {major}.{minor} is too new: ptxlate reads up to {NEWEST_MAJOR_VERSION}.x"
            raise self._error(cause, at)
        if major < 2:
            cause = f"PTX version {major}.{minor} is not supported: before 2.0, floats had other semantics"
            raise self._error(f"{cause}; compile the source again", at)
        self._require(self._token == b".target", "'.target'")
        self._target()
        if self._accept(b".address_size"):
            if self._token == b"32":
                raise self._error("32-bit addresses (.address_size 32) are not supported: compile with -m64")
            self._require(self._token == b"64", "an address size of 64")

    def _target(self) -> None:
        at, named = self._at, False
        while True:
            match = _TARGET.fullmatch(self._token)
            if self._token == b"map_f64_to_f32":
                raise self._error("map_f64_to_f32 is not supported: it serves GPUs that have no f64")
            self._require(match or self._token in _TARGET_OPTIONS, "a target such as sm_80")
            named |= bool(match)
            if not self._accept(b","):
                break
        if not named:
            raise self._error("'.target' names no architecture such as sm_80", at)

    def _file(self) -> None:
        self._take()
        self._require(self._token.isdigit(), "a file number")
        self._string()
        if self._token.startswith(b'"'):  # some compilers give a folder and a name
            self._string()
        while self._accept(b","):
            self._require(self._token[:1].isdigit(), "a number")

    def _string(self) -> None:
        self._require(_IS_STRING(self._token), "a quoted string")

    def _section(self) -> None:
        self._take()
        self._require(self._token.startswith(b".") or _IS_NAME(self._token), "the name of a section")
        if self._token != b"{":
            raise self._unexpected("'{'")
        self._skip_braces()

    def _pragma(self) -> None:
        self._take()
        self._string()
        while self._accept(b","):
            self._string()
        self._require(self._token == b";", "';'")

    def _rest_of_line(self) -> None:
        """Pass debugging information of old compilers: `.loc` and `@@DWARF` lines."""
        if not self._text.startswith((b".loc", b"@@DWARF"), self._at):
            raise self._unexpected("a directive such as '.entry', '.func' or '.global'")
        end = self._text.find(b"\n", self._at)
        self._seek(end if end >= 0 else len(self._text))

    def _alias(self) -> None:
        self._take()
        at, alias = self._at, self._name("a function")
        self._require(self._token == b",", "','")
        target_at, target = self._at, self._name("a function")
        self._require(self._token == b";", "';'")
        for name, place in ((alias, at), (target, target_at)):
            if name not in self._statements or self._statements[name].kind != "func":
                raise self._error(f"{name!r} is not a declared function", place)
        if self._statements[alias].defined or alias in self._aliases:
            raise self._error(f"{alias!r} is already defined", at)
        self._aliases[alias] = self._aliases.get(target, target)

    # Declarations

    def _declaration(self) -> None:
        start = self._at
        self._line += self._text.count(b"\n", self._counted, start)
        self._counted = start
        linkage = self._take()[1:].decode() if self._token in _LINKAGES else ""
        if self._token in (b".entry", b".func"):
            self._function(start, linkage)
        elif self._token in (*_SPACES, b".align"):
            self._variables(start, linkage)
        else:
            raise self._unexpected("a directive such as '.entry', '.func' or '.global'")

    def _function(self, start: int, linkage: str) -> None:
        kind: Literal["entry", "func"] = "entry" if self._take() == b".entry" else "func"
        while kind == "func" and (self._accept(b".attribute") or self._token == b"("):
            self._skip_parentheses()
        at, name = self._at, self._name("the kernel" if kind == "entry" else "the function")
        if self._token == b"(":
            self._skip_parentheses()
        while self._token not in (b"{", b";"):
            if self._token == b".pragma":
                self._pragma()
            else:
                tuning = self._token[:1] in (b".", b",") or self._token[:1].isdigit()
                self._require(tuning and self._token not in _STARTERS, "'{' or ';'")
        defined = self._token == b"{"
        end = self._skip_braces() if defined else self._semicolon()
        self._add(name, at, Statement(kind, linkage, "", defined, start, end, self._line))

    def _semicolon(self) -> int:
        end = self._end
        self._require(self._token == b";", "';'")
        return end

    def _variables(self, start: int, linkage: str) -> None:
        space = ""
        while self._token[:1] in (b".", b"(") or self._token[:1].isdigit():
            if self._token == b"(":
                self._skip_parentheses()
            elif self._token in _SPACES and not space:
                space = self._take()[1:].decode()
            else:
                self._require(self._token not in _STARTERS, "the name of a variable")
        names = list(self._declarators())
        statement = Statement(
            "variable", linkage, space, linkage != "extern", start, self._semicolon(), self._line
        )
        for at, name in names:
            self._add(name, at, statement)

    def _declarators(self) -> Iterator[tuple[int, str]]:
        for _ in range(MAX_STATEMENT_NAMES):
            yield self._at, self._name("a variable")
            while self._token not in (b",", b";"):
                if self._token == b"{":
                    self._skip_braces()
                elif self._token == b"(":
                    self._skip_parentheses()
                else:
                    self._require(self._token and self._token not in (b"}", *_STARTERS), "';'")
            if not self._accept(b","):
                return
        raise self._error(f"one statement declares more than the limit of {MAX_STATEMENT_NAMES} names")

    def _add(self, name: str, at: int, statement: Statement) -> None:
        if len(self._statements) == MAX_MODULE_NAMES:
            raise self._error(f"the module has more than the limit of {MAX_MODULE_NAMES} names", at)
        earlier = self._statements.get(name)
        if earlier is None:
            self._statements[name] = statement
            return
        if earlier.kind != statement.kind:
            raise self._error(f"{name!r} is already declared as something else, on line {earlier.line}", at)
        if statement.defined:
            if earlier.defined or name in self._aliases:
                raise self._error(
                    f"duplicate definition: {name!r} is already defined on line {earlier.line}", at
                )
            self._statements[name] = statement
