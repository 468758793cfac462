"""The loads and stores that another lane can do as well, and where in memory each of their elements is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from ptxlate.analysis.addresses import Addresses
from ptxlate.analysis.epochs import memory_epochs
from ptxlate.analysis.linear import Linear, LinearForms
from ptxlate.ir.kernel import Kernel
from ptxlate.ir.model import Address, Block, Instruction, Operand, Register, items_of
from ptxlate.isa.forms import ENDS_BLOCK, Trait
from ptxlate.isa.matrix import stored_as
from ptxlate.isa.types import B32, Type, bits_type
from ptxlate.passes.matrix.bundles import Bundle, Facts, root
from ptxlate.passes.matrix.bytes import gathered_bytes
from ptxlate.plan.fragments import Bits

_ROW_BYTES = 16


class Kind(NamedTuple):
    """What the accesses of a bundle must agree in."""

    epoch: Instruction  # for stores, the last of them
    space: str
    type: Type  # of an element
    holder: Type  # of its register
    align: int = 0  # of rows; 0 if each thread has an address of its own
    transposed: bool = False
    strided: Instruction | None = None  # a `wmma.load`


class Access(NamedTuple):
    kind: Kind
    address: Linear  # of its element, or of its row
    block: int = 0  # its number in `ldmatrix`; its first row in `wmma.load`

    def shifted(self, count: int) -> Access:
        return self._replace(address=Linear(self.address.terms, self.address.constant + count))


def _is_shared(kernel: Kernel, access: Instruction) -> bool:
    return access.form.has(Trait.ROWS) or kernel.get(Addresses).spaces(access) == {"shared"}


def _start(kernel: Kernel, address: Operand, is_shared: bool) -> Linear | None:
    if not isinstance(address, Address) or not isinstance(base := address.base, Register):
        return None
    if base.type.bits not in ((32, 64) if is_shared else (64,)):
        return None
    form = kernel.get(LinearForms).of(base) if is_shared else Linear(frozenset([(root(base), 1)]))
    return Linear(form.terms, form.constant + address.offset)


def _element(
    access: Instruction, epoch: Instruction, start: Linear, index: int, register: Register
) -> Access | None:
    """One of `ld` or `st`."""
    type, holder = access.form.type, bits_type(register.type)
    kind = Kind(epoch, "shared", holder if type.bits == holder.bits else type, holder)
    return Access(kind, start).shifted(index * type.size) if type.bits <= holder.bits <= 64 else None


def _count(access: Instruction) -> int:
    words = access.form.words
    return int((words.get("vec") or words.get("count") or "x1")[1:])


class Loads:
    """Weak ones from shared memory, and those of fragments."""

    def __init__(self, facts: Facts) -> None:
        self._facts, self._kernel = facts, facts.kernel
        self._known: dict[Register, Access | None] = {}

    def of(self, bundle: Bundle) -> Sequence[Access] | None:
        for register in bundle:
            if register not in self._known:
                self._known[register] = self._load(register)
        loads = [load for register in bundle if (load := self._known[register])]
        return loads if len(loads) == len(bundle) and len({load.kind for load in loads}) == 1 else None

    def gathered(self, bundle: Bundle, lanes: Bits) -> list[Bundle] | None:
        """The loads of each of its four bytes, in a view in which a lane needs their neighbours too."""
        members = [parts for register in bundle if "l2" not in lanes and (parts := gathered_bytes(register))]
        by_byte = list(zip(*members, strict=True))
        return by_byte if len(members) == len(bundle) and all(map(self.of, by_byte)) else None

    def _load(self, register: Register) -> Access | None:
        made, kernel = register.definition, self._kernel
        if (
            not made
            or made.form.rule.keyword not in ("ld", "ldmatrix", "wmma")
            or not made.form.has(Trait.READS)
        ):
            return None
        form, items, is_shared = made.form, items_of(made.operands[0]), _is_shared(kernel, made)
        epoch, start = (
            kernel.get(memory_epochs, made.block).get(made),
            _start(kernel, made.operands[1], is_shared),
        )
        if not epoch or not start or made.block not in self._facts.whole:
            return None
        index = items.index(register)
        if form.rule.keyword == "wmma":
            stored = stored_as(form)
            if not stored.has_blocks or len(items) != stored.fragment.count or register.type.bits != 32:
                return None
            row, column = stored.corners[index % len(stored.corners)]
            space, align = "shared" if is_shared else form.space, min(_ROW_BYTES, 4 * len(items))
            kind = Kind(epoch, space, B32, B32, align, stored.crosswise, made)
            return Access(kind, start, row).shifted(column * stored.fragment.bits // 8)
        if not is_shared or len(items) != _count(made):
            return None
        if form.has(Trait.ROWS):
            kind = Kind(epoch, "shared", B32, B32, _ROW_BYTES, "trans" in form.words)
            return Access(kind, start, index) if register.type.bits == 32 else None
        return _element(made, epoch, start, index, register)


def _is_plain_store(kernel: Kernel, instruction: Instruction) -> bool:
    is_weak = instruction.form.rule.keyword == "st" and instruction.form.words.get("order", "weak") == "weak"
    return is_weak and _is_shared(kernel, instruction)


def gather_stores(kernel: Kernel, block: Block) -> None:
    """Let each plain store to shared memory wait for the next, if only arithmetic is between them."""
    waiting: list[Instruction] = []
    gathered: list[Instruction] = []
    end = 0
    for instruction in block.instructions:
        if _is_plain_store(kernel, instruction):
            waiting.append(instruction)
            end = len(gathered)
            continue
        if instruction.form.has(Trait.EFFECT | ENDS_BLOCK):
            gathered[end:end] = waiting
            waiting = []
        gathered.append(instruction)
    block.instructions = gathered


def store_runs(
    facts: Facts, block: Block
) -> Iterator[tuple[list[Instruction], list[tuple[Register, Access]]]]:
    """Neighbouring stores whose order makes no difference, with all their elements."""
    kernel = facts.kernel
    for are_stores, group in groupby(block.instructions, lambda i: _is_plain_store(kernel, i)):
        stores, elements = list(group), []
        for store in stores if are_stores else ():
            start, items = _start(kernel, store.operands[0], True), items_of(store.operands[1])
            for index, item in enumerate(items if start and len(items) == _count(store) else ()):
                if (
                    start
                    and isinstance(item, Register)
                    and (access := _element(store, stores[-1], start, index, item))
                ):
                    elements.append((root(item), access))
        if (
            are_stores
            and len(elements) == sum(map(_count, stores))
            and _are_apart(facts, [a for _, a in elements])
        ):
            yield stores, elements


def _are_apart(facts: Facts, accesses: Sequence[Access]) -> bool:
    """Whether no thread has two of them at one address. They are aligned, so one size is enough."""
    splits = [facts.tabulate(access.address) for access in accesses]
    if len({(access.kind, others) for access, (_, others) in zip(accesses, splits, strict=True)}) > 1:
        return False
    return all(len(set(own)) == len(own) for own in zip(*(table for table, _ in splits), strict=True))
