"""From an address in a kernel's machine code back to its PTX line, and from there to its CUDA line.

Code is built without line tables. After a fault the kernel is built again with them, which leaves its
instructions as they were.
"""

from __future__ import annotations

import io
import re
from dataclasses import replace

from ptxlate.codegen.worker import borrow_worker
from ptxlate.codeobject import elf
from ptxlate.codeobject.elf import Elf
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler.kernels import IR, make
from ptxlate.compiler.program import Program
from ptxlate.errors import SourceError
from ptxlate.interface import Options

_MARK = re.compile(r" ; ptx (\d+) (\S+)$")
_INSTRUCTION = re.compile(r"  [%a-z]")
_LOCATION = re.compile(rb"\.loc\s+(\d+)\s+(\d+)")
_UNIT = (
    1_000_002  # the number of our metadata node, past any of the lowering's; a node for each function follows
)
_FILE = '!DIFile(filename: "ptx", directory: "")'
_TABLES = f"""
!llvm.dbg.cu = !{{!{_UNIT}}}
!llvm.module.flags = !{{!{_UNIT - 1}, !{_UNIT - 2}}}
!{_UNIT - 2} = !{{i32 7, !"Dwarf Version", i32 4}}
!{_UNIT - 1} = !{{i32 2, !"Debug Info Version", i32 3}}
!{_UNIT} = distinct !DICompileUnit(language: DW_LANG_C, file: {_FILE}, emissionKind: LineTablesOnly)
"""
_FUNCTION = (
    f"file: {_FILE}, unit: !{_UNIT}, spFlags: DISPFlagDefinition, type: !DISubroutineType(types: !{{}})"
)

_Place = tuple[str, int]  # a declaration's symbol, and an offset in its text


def source_lines(
    program: Program, kernel: str, options: Options, built: bytes, linked: bytes, address: int
) -> list[str]:
    """Where the instruction at `address` of the code object `linked` came from; nothing if from no one line.

    `built` is the kernel's object, made with `options`.
    """
    unit = program.unit(kernel)
    with borrow_worker() as worker:
        ir, places = _with_locations(make(IR, unit, replace(options, lines=True), worker))
        twin: bytes = worker.call("ptxlate.codegen.llvm:emit_object", ir, options.target.name)
    (code, start), (twin_code, _) = _code(built, kernel), _code(twin, kernel)
    if code != twin_code:
        return []
    number = _line_at(twin, address - read_code_object(linked).symbols[kernel].address + start)
    if not number:
        return []
    symbol, offset = places[number - 1]
    place = unit.declarations[symbol].error("", offset)
    homes = [module.text for module in program.modules if module.origin == place.origin]
    cuda = homes and _cuda_line(homes[0], unit.declarations[symbol].text[:offset].encode())
    return [f"from {place.origin}:{place.line}: {_statement(place)}", *([f"from {cuda}"] if cuda else [])]


def _statement(place: SourceError) -> str:
    return " ".join(place.text[place.column - 1 :][:200].split())


def _with_locations(ir: str) -> tuple[str, list[_Place]]:
    """The lowering's comments as debug locations, whose line numbers count the places from 1."""
    places: dict[_Place, int] = {}
    lines: list[str] = []
    nodes: list[str] = []
    for line in ir.splitlines():
        number = 0
        if mark := _MARK.search(line):
            line, number = line[: mark.start()], places.setdefault((mark[2], int(mark[1])), len(places) + 1)
        if line.startswith("define "):
            nodes.append(f"!{_UNIT + len(nodes) + 1} = distinct !DISubprogram({_FUNCTION})")
            line = f"{line.removesuffix('{')}!dbg !{_UNIT + len(nodes)} {{"
        elif _INSTRUCTION.match(line):
            line += f", !dbg !DILocation(line: {number}, scope: !{_UNIT + len(nodes)})"
        lines.append(line)
    return "\n".join([*lines, _TABLES, *nodes]), list(places)


def _code(data: bytes, kernel: str) -> tuple[bytes, int]:
    """An object's machine code, and where in it the kernel starts."""
    file = Elf(data)
    table = next(section for section in file.sections if section.type == elf.SHT_SYMTAB)
    entry = next(symbol for symbol in file.symbols(table) if symbol.name == kernel)
    return file.contents(file.section(entry.section)), entry.value


def _line_at(data: bytes, address: int) -> int:
    from elftools.elf.elffile import ELFFile

    dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info(relocate_dwarf_sections=False)
    tables = filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs()))
    rows = [entry.state for table in tables for entry in table.get_entries() if entry.state]
    # Each function's rows count from its own start, which a relocation would add.
    starts = iter(_function_starts(data))
    start, found = next(starts, 0), 0
    for row in rows:
        if row.end_sequence:
            start = next(starts, 0)
        elif start + row.address <= address:
            found = row.line
    return found


def _function_starts(data: bytes) -> list[int]:
    file = Elf(data)
    names = file.contents(file.section(file.header.section_names))
    table = next(s for s in file.sections if names.startswith(b".rela.debug_line\0", s.name))
    symbols = file.symbols(file.section(table.link))
    return [symbols[entry.symbol].value + entry.addend for entry in file.relocations(table)]


def _cuda_line(module: bytes, before: bytes) -> str | None:
    """The file and line of the last `.loc` in the text `before` an instruction."""
    locations = [(file, int(line)) for file, line in _LOCATION.findall(before) if int(line)]
    if not locations:
        return None
    number, line = locations[-1]
    file = re.search(rb'\.file\s+%s\s+"([^"\n]*)"(?:[ \t]*"([^"\n]*)")?' % number, module)
    return file and f"{b'/'.join(filter(None, file.groups())).decode(errors='replace')}:{line}"
