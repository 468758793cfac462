"""Text to syntax tree, with the Lark grammar."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from ptxlate.limits import MAX_BRANCH_TARGETS
from ptxlate.ptx import constants, tree
from ptxlate.targets import WARP_SIZE

_T = TypeVar("_T")

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_INSTRUCTION = re.compile(
    r"(?:@\s*(!?)\s*([\w$%]+)\s*)?([A-Za-z]\w*+(?:\.[\w.:]*+)?)((?:\s+\.[A-Za-z][\w.:]*+)*+)\s*+([^;]*+);\s*+",
    re.ASCII,
)
_COMMA_IN_BRACKETS = re.compile(r"\[[^][,]*+,")
_OPERAND_PART = re.compile(r"[][(){},]")
_NAME_PLUS_NUMBER = re.compile(r"([A-Za-z_$%][\w$]*)\s*(?:\+\s*(-?(?:[1-9]\d{0,17}|0)))?", re.ASCII)
_PLAIN_LITERAL = re.compile(r"(-?[1-9]\d{0,17})|0f[0-9A-F]{8}", re.ASCII)
_TERMINALS = {
    "$END": "the end",
    "INSTRUCTIONS": "an instruction",
    "INTEGER": "a number",
    "KIND": "'.entry' or '.func'",
    "LABEL": "a label",
    "NAME": "a name",
    "REAL": "a number",
    "REFERENCE": "a name",
    "STRING": "a string",
    "WORD": "a directive",
}


class ParseError(Exception):
    """A fault at `offset` of the text that was being read; the caller knows the file."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause = cause
        self.offset = offset


def _at(token: Token) -> int:
    return token.start_pos or 0


def _evaluate(token: Token, function: Callable[..., _T], *arguments: Any) -> _T:
    try:
        return function(*arguments)
    except ValueError as error:
        raise ParseError(str(error), _at(token)) from None


def _number(token: Token) -> int:
    return _evaluate(token, constants.integer_literal, str(token)).value


def _statements(token: Token) -> Iterator[tree.Statement]:
    base, at = _at(token), 0
    while at < len(token):
        found = _INSTRUCTION.match(token, at)
        if found is None:
            raise ParseError("expected a predicate and an instruction after '@'", base + at)
        negated, guard, opcode, spaced, operands = found.groups()
        if spaced:
            opcode += "".join(spaced.split())
        yield tree.Statement(
            guard, bool(negated), opcode, operands, base + at, base + found.start(3), base + found.start(5)
        )
        at = found.end()


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    """One method for each rule of the grammar, called as the parser reduces it."""

    def function(self, *parts: Any) -> tree.Function:
        at = next(i for i, part in enumerate(parts) if isinstance(part, Token) and part.type == "NAME")
        results, name, formals, settings, *body = parts[at - 1 :]
        return tree.Function(str(name), _at(name), results, formals, settings, body[0] if body else None)

    def _all(self, *parts: Any) -> tuple[Any, ...]:
        return tuple(part for part in parts if part is not None)

    results = formals = settings = _all

    def _nothing(self, *_: Any) -> None:
        return None

    pragma = attribute = _nothing

    def setting(self, word: Token, *values: Token) -> tree.Setting:
        return tree.Setting(word[1:], tuple(map(_number, values)), _at(word))

    def variables(self, qualifiers: tuple[tree.Qualifier, ...], *names: tree.Declarator) -> tree.Variables:
        return tree.Variables(qualifiers, names)

    formal = variables

    def qualifiers(self, *parts: Token | tree.Qualifier | None) -> tuple[tree.Qualifier, ...]:
        return tuple(tree.Qualifier(p[1:], _at(p)) if isinstance(p, Token) else p for p in parts if p)

    def alignment(self, value: Token) -> tree.Qualifier:
        return tree.Qualifier("align", _at(value), _number(value))

    def declarator(
        self, name: Token, count: Token | None, sizes: tuple[Any, ...], value: tree.Initialiser | None
    ) -> tree.Declarator:
        if any(size and not (isinstance(size, tree.Integer) and size.value >= 0) for size in sizes):
            raise ParseError("an array's size must be a constant, and not negative", _at(name))
        dimensions = tuple(size.value if size else None for size in sizes)
        return tree.Declarator(str(name), _at(name), _number(count) if count else None, dimensions, value)

    def dimensions(self, *sizes: tree.Expression | None) -> tuple[tree.Expression | None, ...]:
        return sizes

    def dimension(self, size: tree.Expression | None) -> tree.Expression | None:
        return size

    def number_list(self, token: Token) -> list[int]:
        return [
            int(text)
            if text == "0" or (text[0] != "0" and len(text) < 19)
            else _evaluate(token, constants.integer_literal, text).value
            for text in token[1:-1].replace(",", " ").split()
        ]

    def items(self, *items: tree.Initialiser) -> list[tree.Initialiser]:
        return list(items)

    def block(self, *items: Any) -> tree.Scope:
        scope = tree.Scope([])
        for item in filter(None, items):
            scope.items.extend(_statements(item) if isinstance(item, Token) else [item])
        return scope

    def label(self, token: Token) -> tree.Label:
        return tree.Label(token[:-1].rstrip(), _at(token))

    def prototype(self, label: Token, results: Any, _name: Token, formals: Any, _: Any) -> tree.Prototype:
        return tree.Prototype(self.label(label), results, formals)

    def targets(self, label: Token, *names: tuple[Token, int | None]) -> tree.Targets:
        if sum(count or 1 for _, count in names) > MAX_BRANCH_TARGETS:
            raise ParseError(f"a list may have at most {MAX_BRANCH_TARGETS:,} targets", _at(label))
        spelled = (
            (f"{name}{suffix}", _at(name))
            for name, count in names
            for suffix in ([""] if count is None else range(count))
        )
        return tree.Targets(self.label(label), tuple(spelled))

    def target(self, name: Token, count: Token | None) -> tuple[Token, int | None]:
        return name, _number(count) if count else None

    def conditional(self, test: tree.Expression, mark: Token, yes: Any, no: Any) -> tree.Expression:
        return _evaluate(mark, constants.conditional, test, yes, no)

    def binary(self, left: tree.Expression, symbol: Token, right: tree.Expression) -> tree.Expression:
        return _evaluate(symbol, constants.binary, left, str(symbol), right)

    def unary(self, symbol: Token, value: tree.Expression) -> tree.Expression:
        return _evaluate(symbol, constants.unary, str(symbol), value)

    def integer(self, token: Token) -> tree.Integer:
        return _evaluate(token, constants.integer_literal, str(token))

    def real(self, token: Token) -> tree.Real:
        return constants.real_literal(token)

    def reference(self, name: Token) -> tree.Expression:
        return tree.Integer(WARP_SIZE) if name == "WARP_SZ" else tree.Reference(str(name))

    def element(self, name: Token, index: tree.Expression) -> tree.Reference:
        if not isinstance(index, tree.Integer | tree.Reference):
            raise ParseError("an array index is an integer constant, or a register plus one", _at(name))
        return tree.Reference(str(name), index=index)

    def generic(self, word: Token, value: tree.Expression) -> tree.Reference:
        if word != "generic" or not isinstance(value, tree.Reference):
            raise ParseError("expected generic(VARIABLE)", _at(word))
        return replace(value, generic=True)

    def masked(self, mask: Token, value: tree.Expression) -> tree.Expression:
        return _evaluate(mask, constants.masked, _number(mask), value)


@cache
def _parser() -> Lark:
    package = Path(__file__).parent.parent
    # A wheel has the grammar inside the package; a checkout has it alongside.
    folder = next(f for f in (package / "grammar", package.parent / "grammar") if f.is_dir())
    grammar = (folder / "ptx.lark").read_text(encoding="utf-8")
    starts = ["declaration", "expression"]
    return Lark(grammar, parser="lalr", start=starts, transformer=_Build(), g_regex_flags=re.ASCII)


def _describe(error: UnexpectedInput, text: str) -> ParseError:
    at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    offset = len(text.rstrip()) if at_end else error.pos_in_stream or 0
    found = re.match(r"[\w$%.]{1,40}|.", text[offset:])
    cause = f"unexpected {found[0]!r}" if found and not at_end else "the statement ends too soon"
    expected = getattr(error, "expected", None) or getattr(error, "allowed", None) or ()
    if "INSTRUCTIONS" in expected and found and found[0][0].isalpha():
        return ParseError("syntax error: this instruction has no closing ';'", offset)
    patterns = {terminal.name: terminal.pattern for terminal in _parser().terminals}
    literals = {
        repr(patterns[name].value) for name in expected if name in patterns and patterns[name].type == "str"
    }
    choices = sorted(literals | {_TERMINALS[name] for name in expected if name in _TERMINALS})
    hint = f"; expected {' or '.join(choices)}" if 0 < len(choices) <= 6 else ""
    return ParseError(f"syntax error: {cause}{hint}", offset)


def _parse(text: str, start: str) -> Any:
    try:
        return _parser().parse(text, start)
    except UnexpectedInput as error:
        raise _describe(error, text) from None


def parse_declaration(text: str, start: int) -> tree.Function | tree.Variables:
    """The statement that begins at `start`."""
    plain = _COMMENT_OR_STRING.sub(lambda m: m[0] if m[0][0] == '"' else " " * len(m[0]), text[start:])
    result: tree.Function | tree.Variables = _parse(" " * start + plain, "declaration")
    return result


@lru_cache(maxsize=1 << 14)
def parse_expression(text: str) -> tree.Expression:
    """One operand, or the inside of an address's brackets. The commonest forms skip Lark, for speed."""
    simple = _NAME_PLUS_NUMBER.fullmatch(text)
    if simple and simple[1] != "WARP_SZ":
        return tree.Reference(simple[1], int(simple[2] or 0))
    if literal := _PLAIN_LITERAL.fullmatch(text):
        return tree.Integer(int(text)) if literal[1] else constants.real_literal(text)
    result: tree.Expression = _parse(text, "expression")
    return result


def _top_level_commas(text: str) -> Iterator[int]:
    depth = 0
    for mark in _OPERAND_PART.finditer(text):
        if mark[0] != ",":
            depth += 1 if mark[0] in "[({" else -1
        elif depth == 0:
            yield mark.start()


def split_operands(text: str) -> list[str]:
    """The comma-separated parts of `text`, white space kept so that their lengths give their offsets."""
    if not text or text.isspace():
        return []
    if "{" not in text and "(" not in text and not _COMMA_IN_BRACKETS.search(text):
        return text.split(",")
    ends = [*_top_level_commas(text), len(text)]
    return [text[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)]
