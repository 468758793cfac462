"""Names across a program's modules, and the unit of text that each kernel needs.

In a program of one module every name is its own symbol. In one of several, a function or variable
`x` of module 7 has the symbol `x.7`, which no PTX name can be; so finding a symbol never means
reading the rest of a library. A kernel keeps its name unless an earlier module has a different
kernel of that name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ptxlate.ptx.index import Statement
from ptxlate.ptx.mentions import Mentions, mentions_in, values_in
from ptxlate.ptx.module import Module
from ptxlate.ptx.names import ambiguous, find_symbol, matching, unknown
from ptxlate.ptx.unit import Declaration, Unit

OUTPUT_VARIABLE = "__ptxlate_output"  # of builtins.ptx: where printf and assert write

_MANY_MODULES = 16
_STORED_SPACES = ("global", "const")
_FUNCTION_NUMBER = re.compile(r"(\$L__BB|__local_depot)\d+")  # nvcc counts a module's functions


class _Place(NamedTuple):
    module: Module
    name: str

    @property
    def statement(self) -> Statement:
        return self.module.index.statements[self.name]


@cache
def _builtins() -> Module:
    """The functions that CUDA's driver would supply, such as `vprintf`."""
    return Module.of(Path(__file__).with_name("builtins.ptx").read_bytes(), "builtins.ptx")


class LinkedModules:
    """The modules of a program, as one space of names."""

    def __init__(self, modules: Sequence[Module], origin: str) -> None:
        self.modules = tuple(modules)
        self.origin = origin
        self._numbers = {module: number for number, module in enumerate(modules, 1)}
        self._copies: dict[str, dict[str, _Place]] = {}
        self._taken: dict[Module, list[_Place]] = {}

    # Kernels

    @cached_property
    def kernel_names(self) -> tuple[str, ...]:
        """Every kernel's symbol, in order of first appearance."""
        return tuple(symbol for name in self._kernel_homes for symbol in self._kernels_named(name))

    def select(self, patterns: Iterable[str] | None) -> list[str]:
        """The kernels that any of the globs match, or all. A glob that matches none is an error."""
        if patterns is None:
            return list(self.kernel_names)
        chosen = {symbol for pattern in patterns for symbol in self._matching(pattern)}
        names = {symbol.partition(".")[0] for symbol in chosen}
        ordered = (s for name in self._kernel_homes if name in names for s in self._kernels_named(name))
        return [symbol for symbol in ordered if symbol in chosen]

    def has_kernel(self, pattern: str) -> bool:
        return bool(self._matches(pattern))

    def find_kernel(self, name: str) -> str:
        """The symbol of the one kernel that has this mangled or demangled name."""
        found = self._matching(name)
        if len(found) > 1 and name not in found:
            raise ambiguous("kernel", found, name, self.origin)
        return found[0]

    def extent(self, symbol: str) -> tuple[int, int]:
        """A kernel's module number, and the size of its text."""
        module, name = self._kernel(symbol)
        statement = module.index.statements[name] if module.is_sound else None
        return self._numbers[module], statement.end - statement.start if statement else 0

    def unit(self, symbol: str) -> Unit:
        return self._unit(self._kernel(symbol), symbol)

    def modules_of(self, symbol: str) -> list[Module]:
        """The program's modules that a kernel needs, its own first."""
        modules = dict.fromkeys(place.module for place in self._reach(self._kernel(symbol), symbol)[0])
        return [module for module in modules if module in self._numbers]

    @cached_property
    def _kernel_homes(self) -> dict[str, list[Module]]:
        homes: dict[str, list[Module]] = {}
        for module, names in zip(self.modules, _possible_kernels(self.modules), strict=True):
            for name in dict.fromkeys(names):
                homes.setdefault(name, []).append(module)
        return homes

    def _kernel(self, symbol: str) -> _Place:
        return self._kernels_named(symbol.partition(".")[0])[symbol]

    def _matching(self, pattern: str) -> list[str]:
        if not (found := self._matches(pattern)):
            raise unknown("kernel", self._kernel_homes, pattern, self.origin)
        return found

    def _matches(self, pattern: str) -> list[str]:
        if pattern in (copies := self._kernels_named(pattern.partition(".")[0])):
            return [pattern] if "." in pattern else list(copies)
        return [s for name in matching(self._kernel_homes, pattern) for s in self._kernels_named(name)]

    def _kernels_named(self, name: str) -> dict[str, _Place]:
        """The different kernels of one name, by symbol. Those of a damaged module fail when used."""
        if name not in self._copies:
            homes = self._kernel_homes.get(name, ())
            places = [_Place(m, name) for m in homes if not m.is_sound or _defines_kernel(m, name)]
            if len(places) > 1:
                distinct: dict[object, _Place] = {}
                for place in places:
                    distinct.setdefault(self._identity(place), place)
                places = list(distinct.values())
            self._copies[name] = {self._symbol(p) if index else name: p for index, p in enumerate(places)}
        return self._copies[name]

    def _identity(self, kernel: _Place) -> object:
        """Equal for two copies of a kernel that have the same code and use the same variables."""
        if not kernel.module.is_sound:
            return kernel
        return frozenset(
            place if place.statement.space in _STORED_SPACES else _without_numbering(place)
            for place in self._reach(kernel, kernel.name)[0]
        )

    # Variables

    def variable_symbols(self) -> list[str]:
        """Every `.global` and `.const` variable that the program defines."""
        sound = (module for module in self.modules if module.is_sound)
        places = (self._resolve(m, name) for m in sound for name in _variables(m, _STORED_SPACES))
        return list(dict.fromkeys(map(self._symbol, places)))

    def variable_unit(self, name: str) -> Unit:
        """The `.global` or `.const` variable that has this symbol, or this mangled or demangled name."""
        place = self._variable_with_symbol(name)
        if place is None:
            return self.variable_unit(find_symbol("variable", self.variable_symbols(), name, self.origin))
        return self._unit(place, self._symbol(place))

    def _variable_with_symbol(self, symbol: str) -> _Place | None:
        name, _, number = symbol.partition(".")
        homes = [m for m, n in self._numbers.items() if str(n) == number or len(self.modules) == 1]
        for module in (*homes, _builtins()):
            statement, place = module.index.statements.get(name), _Place(module, name)
            if (
                statement
                and statement.defined
                and statement.space in _STORED_SPACES
                and self._symbol(place) == symbol
            ):
                return place
        return None

    # Linking

    def _symbol(self, place: _Place) -> str:
        if place.module in self._numbers:
            return place.name if len(self.modules) == 1 else f"{place.name}.{self._numbers[place.module]}"
        own = self.modules[0].index.statements.get(place.name) if len(self.modules) == 1 else None
        return f"{place.name}.0" if own and own.defined else place.name

    @cached_property
    def _exports(self) -> dict[str, _Place]:
        """What separately compiled modules offer each other: the first strong definition, or else weak."""
        exports: dict[str, _Place] = {}
        linkable = [module for module in self.modules if module.linkable and module.is_sound]
        for linkages in (("visible",), ("weak", "common")):
            for module in linkable:
                index = module.index
                for name, statement in index.statements.items():
                    if statement.linkage in linkages and (statement.defined or name in index.aliases):
                        exports.setdefault(name, _Place(module, index.aliases.get(name, name)))
        return exports

    def _resolve(self, module: Module, name: str) -> _Place:
        """What `name` means in `module`."""
        own = _Place(module, module.index.aliases.get(name, name))
        statement = own.statement
        if statement.kind == "entry" or (statement.defined and statement.linkage not in ("weak", "common")):
            return own
        other = self._exports.get(own.name) if module.linkable and statement.linkage else None
        if other is None and not statement.defined and own.name in _builtins().index.statements:
            other = _Place(_builtins(), own.name)
        fits = other and (other.statement.kind, other.statement.space) == (statement.kind, statement.space)
        return other if other and fits else own

    def _declaration(self, place: _Place, root: _Place, root_symbol: str) -> tuple[Declaration, Mentions]:
        def symbol(target: _Place) -> str:
            return root_symbol if target == root else self._symbol(target)

        module, statement = place.module, place.statement
        text, start = module.excerpt(place.name)
        mentions = mentions_in(text[start:])
        targets = self._targets(module, mentions.names | {place.name})
        links = {name: symbol(target) for name, target in targets.items()}
        declaration = Declaration(
            statement.kind, place.name, symbol(place), text, start, module.origin, statement.line, links
        )
        return declaration, mentions

    def _targets(self, module: Module, names: set[str]) -> dict[str, _Place]:
        return {name: self._resolve(module, name) for name in sorted(module.index.statements.keys() & names)}

    def _unit(self, root: _Place, symbol: str) -> Unit:
        declarations, taken = self._reach(root, symbol)
        return Unit(symbol, {d.symbol: d for d in declarations.values()}, tuple(map(self._symbol, taken)))

    def _reach(self, root: _Place, symbol: str) -> tuple[dict[_Place, Declaration], list[_Place]]:
        """All that `root` may use, and the functions that its indirect calls may go to."""
        found: dict[_Place, Declaration] = {}
        taken: list[_Place] = []
        constants: list[_Place] = []
        pending = [root]
        for place in pending:  # it grows meanwhile
            if place in found:
                continue
            found[place], mentions = self._declaration(place, root, symbol)
            if place.statement.kind == "entry" and place != root:
                continue
            targets = self._targets(place.module, mentions.names)
            pending += targets.values()
            direct = all(n in targets and targets[n].statement.kind == "func" for n in mentions.called)
            if (mentions.has_indirect_call or not direct) and not taken:
                taken = [p for module in self._linked_with(root.module) for p in self._taken_in(module)]
                pending += taken
            if mentions.tests_for_constants and not constants:
                linked = self._linked_with(root.module)
                constants = [self._resolve(m, name) for m in linked for name in _variables(m, ("const",))]
                pending += constants
        return found, list(dict.fromkeys(taken))

    def _linked_with(self, module: Module) -> list[Module]:
        return [m for m in self.modules if m is module or (module.linkable and m.linkable and m.is_sound)]

    def _taken_in(self, module: Module) -> list[_Place]:
        """The functions whose address `module` takes."""
        if module not in self._taken:
            excerpts = (module.excerpt(name) for name in module.index.statements)
            values = {value for text, start in excerpts for value in values_in(text[start:])}
            targets = self._targets(module, values).values()
            self._taken[module] = [place for place in targets if place.statement.kind == "func"]
        return self._taken[module]


def _possible_kernels(modules: Sequence[Module]) -> list[list[str]]:
    if len(modules) < _MANY_MODULES:
        return [module.possible_kernels() for module in modules]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:  # one decompresses, without the GIL, while the other searches
        return list(pool.map(lambda module: module.possible_kernels(), modules))


def _defines_kernel(module: Module, name: str) -> bool:
    statement = module.index.statements.get(name)
    return statement is not None and statement.kind == "entry" and statement.defined


def _variables(module: Module, spaces: tuple[str, ...]) -> Iterator[str]:
    return (name for name, s in module.index.statements.items() if s.defined and s.space in spaces)


def _without_numbering(place: _Place) -> str:
    text, start = place.module.excerpt(place.name)
    return _FUNCTION_NUMBER.sub(r"\1", text[start:])
