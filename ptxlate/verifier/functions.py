"""A code object's functions as flow graphs, and data flow over them."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TypeVar

from ptxlate.codeobject import elf
from ptxlate.codeobject.reader import DESCRIPTOR_SIZE, CodeObject, read_code_object
from ptxlate.emulator.descriptor import Descriptor, read_descriptor
from ptxlate.emulator.encoding.decoder import decode
from ptxlate.emulator.encoding.instruction import LITERAL, signed
from ptxlate.emulator.gpus import GPUS, Gpu, in_waves_of
from ptxlate.emulator.semantics.bind import bind
from ptxlate.emulator.semantics.names import canonical
from ptxlate.emulator.semantics.operands import Context
from ptxlate.errors import PtxlateError
from ptxlate.verifier.ops import Op, read_ops

Problem = tuple[int, str, str]  # an instruction's index, the rule, and the cause
State = TypeVar("State")

_NEVER_GO_ON = ("s_branch", "s_setpc", "s_endpgm", "s_trap", "s_code_end")
_ADDRESS_SPAN = 12  # instructions in which s_getpc's result is added to, and jumped to


class Flow:
    """The instructions of one function, which need not be linked."""

    def __init__(self, gpu: Gpu, instructions: bytes, address: int, is_kernel: bool) -> None:
        self.gpu = gpu
        self.is_kernel = is_kernel
        self.ops = read_ops(gpu, instructions)
        self.addresses = list(accumulate((op.i.size for op in self.ops), initial=address))
        self.places: dict[Op, list[int]] = defaultdict(list)
        for index, op in enumerate(self.ops):
            self.places[op].append(index)

    def text(self, index: int) -> str:
        op = self.ops[index]
        if op.problem:
            return op.name or "an instruction"
        return bind(decode(self.gpu.family, op.code, 0, self.addresses[index]), Context(self.gpu, 0)).text

    def where(self, test: Callable[[Op], object]) -> list[int]:
        return [index for op, places in self.places.items() if test(op) for index in places]

    @cached_property
    def relative_addresses(self) -> dict[int, int]:
        """The address that each s_getpc gives, once the constant after it has been added."""
        found = {}
        for index in self.where(lambda op: op.name == "s_getpc_b64"):
            low = self.ops[index].i.destination
            for op in self.ops[index + 1 : index + _ADDRESS_SPAN]:
                if canonical(op.name) == "s_add_u32" and op.i.sources == (low, LITERAL):
                    found[index] = self.addresses[index + 1] + signed(op.i.literal, 32)
                    break
        return found

    @cached_property
    def jumps(self) -> dict[int, tuple[int, ...]]:
        """Where each instruction may go that does not simply go on."""
        indices = {address: index for index, address in enumerate(self.addresses[:-1])}
        jumps = {}
        for index in self.where(lambda op: op.name.startswith(("s_cbranch", *_NEVER_GO_ON))):
            op, following = self.ops[index], self.addresses[index + 1]
            targets = [] if op.name.startswith(_NEVER_GO_ON) else [following]
            if "branch" in op.name:
                targets.append(following + 4 * signed(op.i.immediate, 16))
            elif op.name == "s_setpc_b64":  # a branch too far for 16 bits, or a way out
                near = (n for n in range(index, index - _ADDRESS_SPAN, -1) if n in self.relative_addresses)
                own = (n for n in near if self.ops[n].i.destination == op.i.sources[0])
                targets += [self.relative_addresses[n] for n in own][:1]
            jumps[index] = tuple(indices[target] for target in targets if target in indices)
        return {len(self.ops) - 1: ()} | jumps

    @cached_property
    def successors(self) -> list[tuple[int, ...]]:
        successors: list[tuple[int, ...]] = list(zip(range(1, len(self.ops) + 1)))
        for index, targets in self.jumps.items():
            successors[index] = targets
        return successors

    @cached_property
    def predecessors(self) -> list[tuple[int, ...]]:
        predecessors: list[tuple[int, ...]] = [(), *zip(range(len(self.ops)))]
        for index in self.jumps:
            predecessors[index + 1] = ()
        for index, targets in self.jumps.items():
            for target in targets:
                predecessors[target] += (index,)
        return predecessors

    @cached_property
    def blocks(self) -> dict[int, range]:
        """By their first instruction."""
        starts = {0, *(n for index, targets in self.jumps.items() for n in (index + 1, *targets))}
        return {start: range(start, stop) for start, stop in pairwise(sorted(starts))}

    def flow(
        self,
        entry: State,
        through: Callable[[range, State, list[Problem]], State],
        join: Callable[[State, State], State],
    ) -> Iterator[Problem]:
        """The problems that `through` reports for each block, given all that can reach it."""
        states, problems, queue = {0: entry}, dict[int, list[Problem]](), [0]
        queued = {0}
        while queue:
            start = heapq.heappop(queue)
            queued.remove(start)
            block, problems[start] = self.blocks[start], []
            state = through(block, states[start], problems[start])
            for target in self.jumps.get(block[-1], (block.stop,)):
                joined = join(states.get(target, state), state)
                if target not in states or joined != states[target]:
                    states[target] = joined
                    if target not in queued:
                        queued.add(target)
                        heapq.heappush(queue, target)
        for found in problems.values():
            yield from found


class Function(Flow):
    def __init__(
        self, name: str, address: int, size: int, code: CodeObject, settings: Descriptor, is_kernel: bool
    ) -> None:
        gpu = in_waves_of(GPUS[code.arch], settings.wave_size)
        super().__init__(gpu, loaded(code, address, size), address, is_kernel)
        self.name = name
        self.code = code
        self.settings = settings  # its own descriptor, or that of some kernel that may call it


def loaded(code: CodeObject, address: int, size: int) -> bytes:
    for segment in code.segments:
        if 0 <= address - segment.address <= len(segment.data) - size:
            return segment.data[address - segment.address : address - segment.address + size]
    raise elf.damaged(f"it has no {size} bytes at {address:#x}")


def functions_of(data: bytes) -> Iterable[Function]:
    """All that have a symbol. Local ones may share a name, so the tables are read here."""
    code, file = read_code_object(data), elf.Elf(bytes(data))
    if code.arch not in GPUS:
        raise PtxlateError(f"the verifier does not know {code.arch}; it knows {', '.join(GPUS)}")
    kernels = {}
    for kernel in code.kernels.values():
        descriptor = read_descriptor(loaded(code, kernel.descriptor, DESCRIPTOR_SIZE), GPUS[code.arch])
        kernels[kernel.descriptor + descriptor.entry_offset] = descriptor
    listed = file.all_symbols(elf.SHT_SYMTAB, elf.SHT_DYNSYM)
    symbols = {s.value: s for s in listed if s.type == elf.STT_FUNC and s.size > 3}
    if not kernels.keys() <= symbols.keys():
        raise PtxlateError("a kernel's code has no symbol with a size, so it cannot be checked")
    for address, symbol in symbols.items() if kernels else ():
        settings = kernels.get(address) or next(iter(kernels.values()))
        yield Function(symbol.name, address, symbol.size, code, settings, address in kernels)
