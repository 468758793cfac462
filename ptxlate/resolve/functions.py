"""Syntax tree to a function in SSA form: scopes, names and operands."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache

from ptxlate.ir import model, ssa
from ptxlate.ir.flow import link
from ptxlate.ir.model import Block, Formal, Operand, Register, Symbol, Vector
from ptxlate.isa.forms import OpcodeError, Trait, find_form
from ptxlate.isa.types import PRED
from ptxlate.limits import MAX_DECLARATION_BYTES, MAX_KERNEL_STATEMENTS, MAX_NESTING, MAX_REGISTER_RANGE
from ptxlate.ptx import tree
from ptxlate.ptx.parser import ParseError, parse_declaration, parse_expression, split_operands
from ptxlate.ptx.unit import Declaration, Unit
from ptxlate.resolve.blocks import BlockBuilder, Guard
from ptxlate.resolve.declare import Declared, declared

_AXES = {"x": 0, "y": 1, "z": 2, "w": 3, "r": 0, "g": 1, "b": 2, "a": 3}
_SELECTOR = re.compile(r"[bh]\d+")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}
_SINK = model.Sink()
_IMPLICIT_SOURCE = Trait.TAKES_CARRY | Trait.ACCUMULATES


@dataclass(frozen=True)
class Vocabulary:
    """The names of the special registers."""

    scalar_specials: Collection[str]
    vector_specials: Collection[str]


@dataclass(slots=True)
class _Scope:
    names: dict[str, Operand] = field(default_factory=dict)
    ranges: dict[str, tuple[Declared, tree.Declarator]] = field(default_factory=dict)


def parse(declaration: Declaration) -> tree.Function | tree.Variables:
    if len(declaration.text) > MAX_DECLARATION_BYTES:
        cause = f"a function or variable may have at most {MAX_DECLARATION_BYTES:,} characters"
        raise declaration.error(cause, declaration.start)
    try:
        parser = _parse_variables if declaration.kind == "variable" else parse_declaration
        return parser(declaration.text, declaration.start)
    except ParseError as error:
        raise declaration.error(error.cause, error.offset) from None


_parse_variables = lru_cache(maxsize=32)(parse_declaration)  # many kernels use one large table


def module_variable(declaration: Declaration) -> Symbol:
    variables = parse(declaration)
    if not isinstance(variables, tree.Variables):
        raise declaration.error("expected a variable", declaration.start)
    common = declared(variables, declaration)
    for declarator in variables.declarators:
        if declarator.name == declaration.name and common.space in ("global", "const", "shared"):
            symbol = common.symbol(declarator, declarator.name)
            symbol.link = declaration.symbol
            return symbol
    cause = "outside a function, a variable must be in .global, .const or .shared"
    raise declaration.error(cause, variables.declarators[0].offset)


class Resolver:
    """Resolves the functions of one unit, which share its module variables."""

    def __init__(self, unit: Unit, vocabulary: Vocabulary) -> None:
        self.unit = unit
        self.vocabulary = vocabulary
        self._variables: dict[str, Symbol] = {}
        self._statements = 0

    def variable(self, link: str) -> Symbol:
        if link not in self._variables:
            self._variables[link] = module_variable(self.unit.declarations[link])
        return self._variables[link]

    def top_level(self, user: Declaration, name: str) -> Symbol | model.Callee | None:
        link = user.links.get(name)
        if link is None or link not in self.unit.declarations:
            return None
        kind = self.unit.declarations[link].kind
        return self.variable(link) if kind == "variable" else model.Callee(link, kind == "entry")

    def function(self, link: str) -> model.Function:
        declaration = self.unit.declarations[link]
        self._statements += declaration.text.count(";")
        if self._statements > MAX_KERNEL_STATEMENTS:
            cause = f"a kernel and its functions may have at most {MAX_KERNEL_STATEMENTS:,} statements"
            raise declaration.error(cause, declaration.start)
        syntax = parse(declaration)
        if not isinstance(syntax, tree.Function):
            raise declaration.error("expected a function", declaration.start)
        try:
            return _FunctionResolver(self, declaration).resolve(syntax)
        except ParseError as error:
            raise declaration.error(error.cause, error.offset) from None


class _FunctionResolver:
    _blocks: BlockBuilder

    def __init__(self, resolver: Resolver, declaration: Declaration) -> None:
        self._resolver = resolver
        self._vocabulary = resolver.vocabulary
        self._declaration = declaration
        self._scopes = [_Scope()]  # innermost first
        self._carry = Register("carry", PRED)
        self._symbols: dict[Symbol, None] = {}
        self._specials: set[str] = set()
        self._statics = 0

    def resolve(self, syntax: tree.Function) -> model.Function:
        results, formals = self._formals(syntax.results), self._formals(syntax.formals)
        for source, formal in zip(syntax.results + syntax.formals, results + formals, strict=True):
            declarator = source.declarators[0]
            if self._declaration.kind == "entry":
                if not isinstance(formal, Symbol) or results:
                    raise ParseError("a kernel has only .param parameters, and no result", declarator.offset)
                formal.space = "kernarg"
            if syntax.body:
                self._bind(declarator.name, formal, declarator.offset)
        settings = {setting.word: setting for setting in syntax.settings}
        function = model.Function(self._declaration, syntax.offset, results, formals, settings, [], [], set())
        if syntax.body:
            whole = tree.Statement(None, False, "ret", "", *[syntax.offset] * 3)
            final = model.Instruction(find_form("ret"), (model.Group(results),), self._declaration, whole)
            self._blocks = BlockBuilder(final)
            self._walk(syntax.body)
            function.blocks = self._blocks.finish()
            function.symbols, function.specials = [*self._symbols], self._specials
            link(function)
            ssa.construct(function)
        return function

    def _formals(self, sources: tuple[tree.Variables, ...]) -> tuple[Formal, ...]:
        formals: list[Formal] = []
        for source in sources:
            common, name = declared(source, self._declaration), source.declarators[0]
            if common.space not in ("reg", "param") or name.count is not None:
                raise ParseError("a parameter must be one .param or .reg variable", name.offset)
            formals.append(
                common.register(name.name) if common.space == "reg" else common.symbol(name, name.name)
            )
        return tuple(formals)

    def _walk(self, scope: tree.Scope) -> None:
        if len(self._scopes) > MAX_NESTING:
            raise ParseError(f"braces nest more than {MAX_NESTING} deep", self._declaration.start)
        self._scopes.insert(0, _Scope())
        names = self._scopes[0].names
        for item in scope.items:  # unlike variables, labels are known throughout their scope
            if type(item) is tree.Label:
                self._bind(item.name, Block(item.name), item.offset)
        for item in scope.items:
            match item:
                case tree.Statement():
                    self._instruction(item)
                case tree.Label():
                    block = names[item.name]
                    assert isinstance(block, Block)
                    self._blocks.label(block)
                case tree.Variables():
                    self._declare(item)
                case tree.Scope():
                    self._walk(item)
                case tree.Targets(label, listed):
                    targets = tuple(self._name(name, offset) for name, offset in listed)
                    self._bind(label.name, model.Targets(targets), label.offset)
                case tree.Prototype(label, results, formals):
                    prototype = model.Prototype(self._formals(results), self._formals(formals))
                    self._bind(label.name, prototype, label.offset)
        del self._scopes[0]

    def _bind(self, name: str, meaning: Operand, offset: int) -> None:
        if self._lookup_in(self._scopes[0], name):
            raise ParseError(f"{name} is already declared in this scope", offset)
        self._scopes[0].names[name] = meaning

    def _declare(self, variables: tree.Variables) -> None:
        common = declared(variables, self._declaration)
        ranges = self._scopes[0].ranges
        for declarator in variables.declarators:
            if declarator.count is None:
                self._bind(
                    declarator.name, self._create(common, declarator, declarator.name), declarator.offset
                )
            elif declarator.count > MAX_REGISTER_RANGE:
                raise ParseError(f"a range declares at most {MAX_REGISTER_RANGE:,} names", declarator.offset)
            elif declarator.name in ranges:
                raise ParseError(f"{declarator.name}<> is already declared in this scope", declarator.offset)
            else:
                ranges[declarator.name] = common, declarator

    def _create(self, common: Declared, declarator: tree.Declarator, name: str) -> Operand:
        if common.space == "reg":
            return common.register(name)
        symbol = common.symbol(declarator, name)
        if common.space in ("global", "const"):
            self._statics += 1
            symbol.link = f"{self._declaration.symbol}.{name}.{self._statics}"
        return symbol

    def _lookup_in(self, scope: _Scope, name: str) -> Operand | None:
        found = scope.names.get(name)
        if found is None and scope.ranges:
            for cut in range(len(name.rstrip("0123456789")), len(name)):
                number = name[cut:]
                if name[:cut] in scope.ranges and len(number) < 12 and (number == "0" or number[0] != "0"):
                    common, declarator = scope.ranges[name[:cut]]
                    if int(number) < (declarator.count or 0):
                        found = scope.names[name] = self._create(common, declarator, name)
                        break
        return found

    def _lookup(self, name: str) -> Operand | None:
        for scope in self._scopes:
            if found := scope.names.get(name) or self._lookup_in(scope, name):
                return found
        return None

    def _name(self, text: str, offset: int) -> Operand:
        name, _, suffix = text.partition(".")
        found = self._lookup(name) or self._resolver.top_level(self._declaration, name) or self._builtin(name)
        if found is None:
            raise ParseError(f"{name} is not declared", offset)
        if isinstance(found, Symbol):
            self._symbols[found] = None
        if not suffix:
            return found
        if isinstance(found, Vector) and _AXES.get(suffix, 4) < len(found.items):
            return found.items[_AXES[suffix]]
        if isinstance(found, Register) and _SELECTOR.fullmatch(suffix):
            return model.Selected(found, suffix)
        raise ParseError(f"{name} has no part .{suffix}", offset)

    def _builtin(self, name: str) -> Operand | None:
        if name in self._vocabulary.vector_specials:
            self._specials.add(name)
            return Vector((*(model.Special(name, axis) for axis in range(3)), tree.Integer(0)))
        if name in self._vocabulary.scalar_specials:
            self._specials.add(name)
            return model.Special(name)
        return _SINK if name == "_" else None

    def _instruction(self, statement: tree.Statement) -> None:
        try:
            form = find_form(statement.opcode)
        except OpcodeError as error:
            raise ParseError(error.cause, statement.opcode_offset + error.offset) from None
        guard = None
        if statement.guard:
            named = self._name(statement.guard, statement.start + 1)
            if not isinstance(named, Register) or named.type is not PRED:
                raise ParseError(f"the guard {statement.guard} is not a predicate", statement.start + 1)
            guard = Guard(named, statement.negated)
        operands = self._operands(statement.operands, statement.operands_offset, form.has(Trait.CALLS))
        has_implicit = form.has(_IMPLICIT_SOURCE)
        least, most = form.least - has_implicit, form.most - has_implicit
        if not least <= len(operands) <= most:
            wanted = f"{most} operand{'s' * (most != 1)}" if least == most else f"{least} to {most} operands"
            raise ParseError(f"{form.opcode} takes {wanted}, not {len(operands)}", statement.opcode_offset)
        if has_implicit:
            operands = (*operands, self._carry) if form.has(Trait.TAKES_CARRY) else (operands[0], *operands)
        if form.has(Trait.GIVES_CARRY):
            operands = (model.Pair(operands[0], self._carry), *operands[1:])
        self._blocks.add(model.Instruction(form, operands, self._declaration, statement), guard)

    def _operands(
        self, text: str, offset: int, in_call: bool = False, nested: bool = False
    ) -> tuple[Operand, ...]:
        operands = []
        for part in split_operands(text):
            name = part.strip()
            operand = self._lookup(name) if name[:1] == "%" else None
            if type(operand) is not Register:
                operand = self._operand(name, offset + part.find(name), in_call, nested)
            operands.append(operand)
            offset += len(part) + 1
        return tuple(operands)

    def _operand(self, text: str, offset: int, in_call: bool, nested: bool) -> Operand:
        opener = text[:1]
        if not opener:
            raise ParseError("syntax error: expected an operand", offset)
        if nested or opener not in ("[{(" if in_call else "[{"):
            return self._expression(text, offset)
        vector, bar, second = text.rpartition("|")
        if bar and opener == "{" and vector.rstrip().endswith("}"):
            first_part = self._operand(vector.rstrip(), offset, in_call, nested)
            return model.Pair(first_part, self._name(second.strip(), offset + len(vector) + 1))
        text = text.removesuffix(".unified")
        if text[-1] != _CLOSERS[opener] or len(text) == 1:
            end = text.find(_CLOSERS[opener]) + 1
            if end:
                raise ParseError("syntax error: expected ',' or ';'", offset + end)
            raise ParseError(f"syntax error: this {opener!r} is not closed", offset)
        if opener == "[":
            first, comma, rest = text[1:-1].partition(",")
            address = self._address(first.strip(), offset + text.find(first.strip()))
            if not comma:
                return address
            return model.Group((address, *self._operands(rest, offset + len(first) + 2)))
        items = self._operands(text[1:-1], offset + 1, nested=True)
        return Vector(items) if opener == "{" else model.Group(items)

    def _address(self, text: str, offset: int) -> model.Address:
        match self._expression(text, offset):
            case tree.Integer(value):
                return model.Address(None, value)
            case model.Displaced(base, displacement):
                return model.Address(base, displacement)
            case Register() | Symbol() as base:
                return model.Address(base, 0)
        raise ParseError("an address is a register or a variable, plus a constant", offset)

    def _expression(self, text: str, offset: int) -> Operand:
        try:
            value = parse_expression(text)
        except ParseError as error:
            raise ParseError(error.cause, offset + error.offset) from None
        return self._value(value, text, offset)

    def _value(self, value: tree.Expression, text: str, offset: int) -> Operand:
        match value:
            case tree.Reference(name, displacement, None, False, None):
                base = self._name(name, offset)
                if not displacement:
                    return base
                if isinstance(base, Register | Symbol):
                    return model.Displaced(base, displacement)
            case tree.Reference(name, 0, tree.Integer() | tree.Reference(index=None) as inner, False, None):
                array, index = self._name(name, offset), self._value(inner, text, offset)
                if isinstance(array, Symbol) and isinstance(index, tree.Integer | Register | model.Displaced):
                    return model.Element(array, index)
            case tree.Integer() | tree.Real():
                return value
            case tree.Prefixed(operator, name):
                return (model.Not if operator == "!" else model.Minus)(self._name(name, offset + 1))
            case tree.Both(first, second):
                return model.Pair(self._name(first, offset), self._name(second, offset + text.rfind(second)))
        raise ParseError("this expression cannot be an operand", offset)
