"""Links the objects that LLVM emits, and the variables that they use, into one shared code object."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ptxlate.codeobject import elf
from ptxlate.codeobject.elf import Elf
from ptxlate.codeobject.metadata import info_record, read_notes, write_notes
from ptxlate.codeobject.writer import Definition, Place, Pointer, SharedObject
from ptxlate.errors import PtxlateError
from ptxlate.interface import KernelInfo, Variable


class _Distance(NamedTuple):
    """A relocation that stores how far away its target is."""

    size: int
    shift: int
    through_got: bool


_DISTANCES = {
    "REL32": _Distance(4, 0, False),
    "REL32_LO": _Distance(4, 0, False),
    "REL32_HI": _Distance(4, 32, False),
    "REL64": _Distance(8, 0, False),
    "GOTPCREL": _Distance(4, 0, True),
    "GOTPCREL32_LO": _Distance(4, 0, True),
    "GOTPCREL32_HI": _Distance(4, 32, True),
}
_OUTPUTS = (".text", ".data.rel.ro", ".data", ".bss")  # each takes the sections whose names start so


class _Reference(NamedTuple):
    place: Place
    kind: str
    target: Definition | str  # the name, where another object or a variable defines it
    addend: int


def link_objects(
    objects: Sequence[bytes],
    kernels: Iterable[KernelInfo] = (),
    variables: Iterable[Variable] = (),
    addresses: Mapping[str, int] | None = None,
) -> bytes:
    """One code object. The variables in `addresses` are not stored in it: it uses them where they lie."""
    files = [Elf(data) for data in objects]
    kinds = {(file.header.ident, file.header.flags) for file in files}
    if len(kinds) != 1:
        raise PtxlateError("a code object needs at least one kernel, and all compiled for the same GPU")
    linker = _Linker(addresses or {})
    for file in files:
        linker.add_object(file)
    variables = list(variables)
    linker.add_variables(variables)
    notes = read_notes(file.contents(s) for file in files for s in file.sections if s.type == elf.SHT_NOTE)
    notes.own.update((info.name, info_record(info)) for info in kernels)
    constants = tuple(dict.fromkeys(variable.symbol for variable in variables if variable.constant))
    linker.output.sections[".note"].append(write_notes(replace(notes, constants=constants)))
    linker.relocate()
    return linker.output.write(*kinds.pop())


class _Linker:
    def __init__(self, addresses: Mapping[str, int]) -> None:
        self.output = SharedObject()
        self._addresses = addresses
        self._exported: dict[str, Definition] = {}
        self._references: list[_Reference] = []
        self._got: dict[Definition | str, Place] = {}

    def add_object(self, file: Elf) -> None:
        places = {
            index: self._add_section(file, section)
            for index, section in enumerate(file.sections)
            if section.flags & elf.SHF_ALLOC and section.type != elf.SHT_NOTE
        }
        table = next(section for section in file.sections if section.type == elf.SHT_SYMTAB)
        targets = [self._add_symbol(entry, places) for entry in file.symbols(table)]
        for section in file.sections:
            if section.type == elf.SHT_RELA and section.info in places:
                self._references += (
                    _Reference(
                        places[section.info] + r.offset, elf.RELOCATIONS[r.type], targets[r.symbol], r.addend
                    )
                    for r in file.relocations(section)
                )

    def add_variables(self, variables: Iterable[Variable]) -> None:
        stored = {v.symbol: v for v in variables if v.symbol not in self._addresses}
        for variable in stored.values():
            section = self.output.sections[".data" if any(variable.data) or variable.pointers else ".bss"]
            # The loader finds a symbol's segment by its address, so even an empty one takes a byte.
            place = section.append(variable.data, variable.align, max(variable.size, 1))
            self._define(Definition(variable.symbol, place, variable.size, elf.STT_OBJECT))
            for offset, symbol, addend in variable.pointers:
                self._references.append(_Reference(place + offset, "ABS64", symbol, addend))
        # A host asks for `table`, not for `table.7`, its symbol in a program of several modules.
        names = {symbol: symbol.partition(".")[0] for symbol in stored}
        uses = Counter(names.values())
        for symbol, name in names.items():
            if uses[name] == 1 and name not in self._exported:
                self._define(replace(self._exported[symbol], name=name))

    def relocate(self) -> None:
        distances = []
        for place, kind, target, addend in self._references:
            if kind == "ABS64":
                self._point(place, target, addend)
            elif kind in _DISTANCES:
                form = _DISTANCES[kind]
                goal = self._got_entry(target) if form.through_got else self._resolve(target).place
                distances.append((place, form, goal + addend))
            else:
                raise PtxlateError(f"cannot link a relocation of type R_AMDGPU_{kind}")
        self.output.lay_out()
        for place, form, goal in distances:
            place.write((goal.address - place.address) >> form.shift, form.size)

    def _add_section(self, file: Elf, section: elf.SectionHeader) -> Place:
        names = file.contents(file.section(file.header.section_names))
        name = next((name for name in _OUTPUTS if names.startswith(name.encode(), section.name)), ".rodata")
        data = b"" if section.type == elf.SHT_NOBITS else file.contents(section)
        return self.output.sections[name].append(data, max(section.align, 1), section.size)

    def _add_symbol(self, entry: elf.SymbolEntry, places: Mapping[int, Place]) -> Definition | str:
        if entry.section not in places:
            return entry.name
        place = places[entry.section] + entry.value
        symbol = Definition(entry.name, place, entry.size, entry.type, entry.binding, entry.visibility)
        if entry.binding != elf.STB_LOCAL:
            self._define(symbol)
        elif entry.type == elf.STT_FUNC:  # for disassemblers and fault reports
            self.output.symbols.append(symbol)
        return symbol

    def _define(self, symbol: Definition) -> None:
        if self._exported.setdefault(symbol.name, symbol) is not symbol:
            raise PtxlateError(f"cannot link: {symbol.name!r} is defined twice")
        self.output.symbols.append(symbol)

    def _resolve(self, target: Definition | str) -> Definition:
        if isinstance(target, Definition):
            return target
        if target not in self._exported:
            raise PtxlateError(f"cannot link: nothing defines {target!r}")
        return self._exported[target]

    def _point(self, place: Place, target: Definition | str, addend: int) -> None:
        if isinstance(target, str) and target in self._addresses:
            place.write(self._addresses[target] + addend, 8)
        else:
            signed = (addend + (1 << 63)) % (1 << 64) - (1 << 63)
            self.output.pointers.append(Pointer(place, self._resolve(target), signed))

    def _got_entry(self, target: Definition | str) -> Place:
        if target not in self._got:
            self._got[target] = self.output.sections[".got"].append(bytes(8), 8)
            self._point(self._got[target], target, 0)
        return self._got[target]
