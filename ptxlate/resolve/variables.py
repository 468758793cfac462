"""The contents of `.global` and `.const` variables."""

from __future__ import annotations

import math
from collections.abc import Iterator

from ptxlate.interface import Variable
from ptxlate.ir.calls import function_address
from ptxlate.ir.model import Callee, Symbol
from ptxlate.limits import MAX_STORED_BYTES
from ptxlate.ptx import tree
from ptxlate.ptx.constants import bits_of
from ptxlate.resolve.functions import Resolver

_Element = int | tree.Expression


def _elements(
    symbol: Symbol, value: tree.Initialiser, shape: tuple[int, ...], at: int
) -> Iterator[tuple[int, _Element]]:
    """Each initialised element with its index."""
    if isinstance(value, list) != bool(shape):
        raise symbol.error(f"the braces of this initialiser do not match the shape of {symbol.name}")
    if not isinstance(value, list):
        yield at, value
        return
    if len(value) > shape[0]:
        raise symbol.error(f"{len(value)} initialisers for a dimension of {shape[0]}")
    stride = math.prod(shape[1:])
    for index, item in enumerate(value):
        if len(shape) == 1 and type(item) is int:
            yield at + index, item
        else:
            yield from _elements(symbol, item, shape[1:], at + index * stride)


class _Contents:
    def __init__(self, resolver: Resolver, symbol: Symbol) -> None:
        self._resolver = resolver
        self._symbol = symbol
        self.data = bytearray()
        self.targets: list[Symbol] = []
        self._bytes: dict[tuple[int, str, int], int] = {}  # how many bytes of each address were given

    def put(self, index: int, element: _Element) -> None:
        symbol, size = self._symbol, self._symbol.type.size
        if isinstance(element, int) and symbol.type.kind != "float":
            bits = element
        elif isinstance(element, int | tree.Integer | tree.Real):
            type = symbol.type
            try:
                bits = bits_of(tree.Integer(element) if isinstance(element, int) else element, type)
            except ValueError as error:
                raise symbol.error(f"wrong type: {error}") from None
        elif isinstance(element, tree.Reference):
            bits = self._address(index * size, element)
        else:
            raise symbol.error("an initialiser is a constant or an address")
        if index * size > MAX_STORED_BYTES:
            raise symbol.error(f"a variable can have {MAX_STORED_BYTES:,} initialised bytes")
        self.data += bytes(index * size - len(self.data)) + (bits % (1 << 8 * size)).to_bytes(size, "little")

    def _address(self, offset: int, reference: tree.Reference) -> int:
        symbol = self._symbol
        target = self._resolver.top_level(symbol.declaration, reference.name)
        byte = 0 if reference.mask is None else reference.mask.bit_length() // 8 - 1
        if symbol.type.size != (8 if reference.mask is None else 1):
            raise symbol.error("an address fills a 64-bit element, or eight bytes with a mask each")
        if isinstance(target, Callee):
            return function_address(target.symbol) >> 8 * byte
        if target is None or target.external or target.space == "shared":
            raise symbol.error(
                f"{reference.name} is not a defined .global or .const variable, nor a function"
            )
        index = reference.index or tree.Integer(0)
        if not isinstance(index, tree.Integer):
            raise symbol.error("an index in an initialiser must be a constant")
        self.targets.append(target)
        key = offset - byte, target.link, reference.offset + index.value * target.type.size
        self._bytes[key] = self._bytes.get(key, 0) + symbol.type.size
        return 0

    def pointers(self) -> tuple[tuple[int, str, int], ...]:
        if any(count != 8 for count in self._bytes.values()):
            raise self._symbol.error(
                "part of an address is not supported: all eight bytes must stand in order"
            )
        return tuple(self._bytes)


def contents(resolver: Resolver, symbol: Symbol) -> tuple[Variable, list[Symbol]]:
    """A variable's bytes, and the variables that it points to."""
    found = _Contents(resolver, symbol)
    if symbol.initialiser is not None:
        for index, element in _elements(symbol, symbol.initialiser, symbol.shape, 0):
            found.put(index, element)
    return Variable(
        symbol.link, symbol.size, symbol.align, bytes(found.data), found.pointers(), symbol.space == "const"
    ), found.targets


def with_targets(resolver: Resolver, symbols: list[Symbol]) -> tuple[Variable, ...]:
    """These variables and all that they point to."""
    variables: dict[str, Variable] = {}
    for symbol in symbols:  # grows as targets are found
        if symbol.link not in variables:
            variables[symbol.link], targets = contents(resolver, symbol)
            symbols += targets
    return tuple(variables.values())
