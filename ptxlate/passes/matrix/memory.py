"""Loads and stores in a view: each lane does those of other threads, as widely as it can."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ptxlate.analysis.epochs import memory_epochs
from ptxlate.ir.edit import make
from ptxlate.ir.model import Address, Instruction, Operand, Register, Vector
from ptxlate.isa.forms import Trait
from ptxlate.isa.types import B32, TYPES
from ptxlate.passes.matrix.accesses import Access, Kind
from ptxlate.passes.matrix.addressing import HALF, Addressing, Located, ViewOf
from ptxlate.passes.matrix.bundles import Bundle, Facts, View
from ptxlate.passes.matrix.placement import Placement, Spot
from ptxlate.plan.fragments import places


class _Element(NamedTuple):
    register: Register
    at: Located
    position: int


_Elements = defaultdict[tuple[Kind, Register], list[_Element]]  # by their base


class Memory:
    def __init__(self, facts: Facts, placement: Placement, view_of: ViewOf) -> None:
        self._facts, self._placement = facts, placement
        self._addressing = Addressing(facts, placement, view_of)
        self._loads, self._stores = _Elements(list), _Elements(list)

    def load(self, bundle: Bundle, accesses: Sequence[Access], view: View) -> Register:
        kind, placement = accesses[0].kind, self._placement
        if not kind.transposed:
            return self._load(bundle, accesses, view)
        # The halves come from two rows. A lane that needs both halves of a word there reads it once.
        by_words, half = "l2" not in view.lanes, TYPES["b16"]
        parts = [a if by_words else a._replace(kind=kind._replace(type=half, holder=half)) for a in accesses]
        low, high = (
            self._load(bundle, parts, View(view.lanes, view.ones - {"l2"} | h)) for h in places((HALF,))
        )
        if by_words:
            return self._permute(low, high, [2, 3, 6, 7] if "l2" in view.ones else [0, 1, 4, 5])
        return placement.value("mov.b32", Vector((low, high)))

    def gather(self, by_byte: Sequence[tuple[Bundle, Sequence[Access]]], view: View) -> Register:
        """Four bytes from the words that they lie in. The first two steps serve a neighbouring word too."""
        words, indices = [], []
        for bundle, accesses in by_byte:
            at = self._addressing.locate(accesses, view)
            size = min(4, at.base_align)
            kind = accesses[0].kind._replace(type=TYPES["b32" if size == 4 else f"u{8 * size}"], holder=B32)
            indices.append(at.offset % size)
            words.append(self._read(bundle, kind, at._replace(offset=at.offset - indices[-1], align=size)))
        pairs = []
        for low in (0, 2):
            x, y = indices[low] & 2, 4 + (indices[low + 1] & 2)
            pairs.append(self._permute(words[low], words[low + 1], [x, y, x + 1, y + 1]))
        return self._permute(
            pairs[0],
            pairs[1],
            [first + 2 * (index & 1) for first, index in zip((0, 1, 4, 5), indices, strict=True)],
        )

    def _permute(self, low: Register, high: Register, selectors: Sequence[int]) -> Register:
        return self._placement.value("prmt.b32", low, high, sum(s << 4 * n for n, s in enumerate(selectors)))

    def _load(self, bundle: Bundle, accesses: Sequence[Access], view: View) -> Register:
        return self._read(bundle, accesses[0].kind, self._addressing.locate(accesses, view))

    def _read(self, bundle: Bundle, kind: Kind, at: Located) -> Register:
        spot = self._placement.after(bundle)
        elements = self._loads[kind._replace(strided=None), at.base]
        for element in elements:
            if element.at.offset == at.offset and element.position <= spot.position:
                return element.register
        elements.append(_Element(result := Register(bundle[0].name, kind.holder), at, spot.position))
        self._placement.declare(result, spot)
        return result

    def store(self, value: Register, accesses: Sequence[Access], view: View) -> None:
        kind, at = accesses[0].kind, self._addressing.locate(accesses, view)
        self._stores[kind, at.base].append(_Element(value, at, self._facts.position(kind.epoch)))

    def finish(self) -> None:
        """Write the instructions, and fences: a thread's own accesses were in order without any."""
        put = self._placement.put
        for (kind, _), elements in self._loads.items():
            for spot, opcode, data, address in _merged(kind, elements):
                put(
                    spot,
                    make(spot.block.instructions[spot.position], f"ld{opcode}", data, address),
                    first=True,
                )
        for epoch in dict.fromkeys(kind.epoch for kind, _ in self._loads if not kind.align):
            self._fence_loads(epoch)
        for (kind, _), elements in self._stores.items():
            for spot, opcode, data, address in _merged(kind, elements):
                put(spot, make(kind.epoch, f"st{opcode}", address, data))
        for last in dict.fromkeys(kind.epoch for kind, _ in self._stores):
            for first in (True, False):
                put(Spot(last.block, self._facts.position(last)), make(last, "wave.fence"), first)

    def _fence_loads(self, epoch: Instruction) -> None:
        instructions, first = epoch.block.instructions, self._facts.position(epoch)
        end = first + list(self._facts.kernel.get(memory_epochs, epoch.block).values()).count(epoch)
        if not first or not instructions[first - 1].form.has(Trait.PUBLISHES):
            self._placement.put(Spot(epoch.block, first - 1), make(epoch, "wave.fence"))
        if end == len(instructions) or not instructions[end].form.has(Trait.PUBLISHES):
            self._placement.put(
                Spot(epoch.block, min(end, len(instructions) - 1) - 1), make(epoch, "wave.fence")
            )


def _merged(kind: Kind, elements: Sequence[_Element]) -> Iterator[tuple[Spot, str, Operand, Address]]:
    """Neighbours share an instruction. Each comes with its place, modifiers, registers and address."""
    size, pending = kind.type.size, defaultdict[int, list[_Element]](list)
    for element in sorted(elements, key=lambda element: element.at.offset):
        pending[element.at.offset].append(element)
    for offset, own in pending.items():
        while own:
            count = next(
                count
                for count in (4, 2, 1)
                if own[-1].at.align >= count * size
                and all(pending.get(offset + n * size) for n in range(count))
            )
            run = [pending[offset + n * size].pop() for n in range(count)]
            space, vector = f".{kind.space}" * (kind.space != "generic"), f".v{count}" * (count > 1)
            data = Vector(tuple(element.register for element in run)) if count > 1 else run[0].register
            spot = Spot(kind.epoch.block, min(element.position for element in run))
            yield spot, f"{space}{vector}.{kind.type.name}", data, Address(run[0].at.base, offset)
