"""Flow graphs, reducible or not, with uniform and divergent branches and many live values.

Each branch backwards spends fuel, and falls through without it. The oracle walks the graph in NumPy.
"""

from dataclasses import dataclass, replace
from functools import cache
from random import Random

import numpy as np

from tests.fuzz import values
from tests.fuzz.batch import HEADER, Batch, Build
from tests.fuzz.operations import OPERATIONS, WIDTHS, Operation, named, register_type

BATCH = 5
_BLOCKS, _THREADS, _FUEL = 2, 64, 6
_LANES = _BLOCKS * _THREADS
# Variables are named by type and number. The odd ones start uniform, and are mostly made of each other.
_VARIABLES = [
    f"{type}_{n}" for type, count in (("b32", 6), ("b64", 2), ("b16", 2), ("pred", 4)) for n in range(count)
]
_SLOTS = len(_VARIABLES) + 1  # of results; the last is for stores and loads on the way
_MEMORY = "memory"


@cache
def _operations():
    """By result. Moves and changes of width come often: they cost nothing, so LLVM moves them about."""
    weights = {
        "sum": 3,
        "xor": 2,
        "product": 1,
        "resize": 2,
        "pack": 4,
        "select": 2,
        "compare": 1,
        "logic": 9,
    }
    found = {}
    for operation in OPERATIONS:
        types = [operation.result, *operation.operands]
        if not any(type.startswith("f") for type in types):
            found.setdefault(operation.result, []).extend([operation] * weights.get(operation.family, 0))
    for type, operations in found.items():
        operations += [Operation(f"mov.{type} $0, $1;", "move", type, (type,), lambda x: x)] * (
            len(operations) // 5
        )
    return found


@dataclass(frozen=True)
class Statement:
    result: str  # a variable, or memory
    operation: Operation | None  # None copies to or from memory
    operands: tuple  # variables and constants
    guard: str | None = None


@dataclass(frozen=True)
class Block:
    statements: tuple[Statement, ...]
    test: str | None = None  # a predicate, or a b32 whose `bit` and those above it choose
    bit: int = 0
    targets: tuple[int, ...] = ()  # the choices; a block past the last is the end, and None falls through
    returns: bool = False


def _type(variable):
    return variable.partition("_")[0]


def generate(seed):
    random = Random(seed)
    size = random.choice((3, 4, 5, 6, 7, 8, 10))
    live = [name for name in _VARIABLES if name in ("b32_0", "b32_1") or random.random() < 0.6]
    uniformity, backwards = random.choice((0, 0.3, 0.5, 1)), random.choice((0, 0.2, 0.4))

    def variable(type, uniform):
        names = [name for name in live if _type(name) == type] or [f"{type}_0", f"{type}_1"]
        return random.choice([name for name in names if int(name[-1]) % 2 >= uniform] or names)

    def statement():
        result, kind = random.choice(live), random.random()
        uniform = int(result[-1]) % 2 and random.random() < 0.9
        guard = variable("pred", uniform) if random.random() < 0.1 else None
        if kind < 0.12:
            return Statement(_MEMORY, None, (variable("b32", False),), guard)
        if kind < 0.17:
            return Statement("b32_0", None, (_MEMORY,), guard)
        if kind < 0.4:
            result = random.choice(("b32_0", "b32_1"))
            return Statement(result, named("mad.lo.u32"), (result, random.getrandbits(30) | 1, size), guard)
        operation = random.choice(_operations()[_type(result)])
        operands = [
            values.bits(random, kind)
            if kind != "pred" and random.random() < 0.15
            else variable(register_type(kind), uniform)
            for kind in operation.operands
        ]
        return Statement(result, operation, tuple(operands), guard)

    def target(number):
        return random.randint(0, number) if random.random() < backwards else random.randint(number + 1, size)

    def block(number):
        statements = tuple(statement() for _ in range(random.choice((0, 1, 1, 2, 3, 4))))
        kind, uniform = random.random(), random.random() < uniformity
        if kind < 0.15:
            return Block(statements, targets=(target(number),), returns=kind < 0.03)
        test = variable("pred" if kind < 0.3 else "b32", uniform)
        if kind > 0.9:
            return Block(statements, test, random.randrange(30), tuple(target(number) for _ in range(4)))
        other = target(number) if random.random() < 0.2 else None
        return Block(statements, test, random.randrange(32), (other, target(number)))

    return tuple(block(number) for number in range(size))


def smaller(graph):
    def with_block(number, block):
        return (*graph[:number], block, *graph[number + 1 :])

    for number, block in enumerate(graph):
        if block != Block(()):
            yield with_block(number, Block(()))
        for target in dict.fromkeys(block.targets if block.test else ()):
            yield with_block(number, Block(block.statements, targets=(target,)))
        for place in range(len(block.statements)):
            rest = block.statements[:place] + block.statements[place + 1 :]
            yield with_block(number, replace(block, statements=rest))


@cache
def _inputs():
    return np.random.default_rng(0).integers(0, 1 << 64, (len(_VARIABLES), _LANES), "u8")


def _used(graph):
    names = {block.test for block in graph}
    for block in graph:
        names.update(name for s in block.statements for name in (s.result, s.guard, *s.operands))
    return {name: slot for slot, name in enumerate(_VARIABLES) if name in names}


def _walk(graph):
    state = {_MEMORY: np.zeros(_LANES, "u4")}
    for name, slot in _used(graph).items():
        row = _inputs()[slot][:_BLOCKS].repeat(_THREADS) if slot % 2 else _inputs()[slot]
        state[name] = row & 1 == 1 if _type(name) == "pred" else values.from_bits(_type(name), row)
    place, fuel = np.zeros(_LANES, int), np.full(_LANES, _FUEL)
    returned = len(graph) + 1
    while (number := int(place.min())) < len(graph):
        block, here = graph[number], place == number
        for statement in block.statements:
            kinds = statement.operation.operands if statement.operation else ("b32",)
            operands = [
                state[x] if x in state else values.from_bits(register_type(kind), [x] * _LANES)
                for x, kind in zip(statement.operands, kinds, strict=True)
            ]
            value = statement.operation(*operands) if statement.operation else operands[0]
            lanes = here & state[statement.guard] if statement.guard else here
            state[statement.result] = np.where(lanes, value, state[statement.result])
        targets = np.array([number + 1 if x is None else x for x in block.targets or (None,)])
        test = state[block.test] if block.test else np.zeros(_LANES, bool)
        chosen = targets[test.astype(int) if test.dtype == bool else (test >> block.bit) % len(targets)]
        fuel -= here & (chosen <= number)
        chosen = np.where((chosen <= number) & (fuel < 0), number + 1, chosen)
        place = np.where(here, returned if block.returns else chosen, place)
    results = np.zeros((_SLOTS, _LANES), "u8")
    for name, slot in _used(graph).items():
        results[slot] = np.where(place == returned, 0, state[name])
    results[-1] = state[_MEMORY]
    return results.ravel()


def _statement(statement, memory):
    guard = f"@%{statement.guard} " if statement.guard else ""
    if statement.result == _MEMORY:
        return f"{guard}st.global.u32 {memory}, %{statement.operands[0]};"
    if not statement.operation:
        return f"{guard}ld.global.u32 %{statement.result}, {memory};"
    lines, operands = [], []
    for place, (x, kind) in enumerate(zip(statement.operands, statement.operation.operands, strict=True)):
        operands.append(f"%{x}" if isinstance(x, str) else f"%c{register_type(kind)}_{place}")
        lines += [values.move(register_type(kind), operands[-1], x)] if isinstance(x, int) else []
    return " ".join([*lines, guard + statement.operation.ptx(f"%{statement.result}", *operands)])


def _branch(block, number):
    """Branches backwards go through a block that spends the fuel, but for the usual loop's."""

    def label(target):
        return (
            f"B{number + 1}" if target is None else f"B{target}" if target > number else f"B{number}_{target}"
        )

    if block.returns:
        return ["ret;"]
    targets = block.targets or (None,)
    labels, test = [label(target) for target in targets], "%p"
    lines = []
    if len(targets) == 4:
        lines += [f"bfe.u32 %choice, %{block.test}, {block.bit}, 2;"]
        lines += [f"T{number}: .branchtargets {', '.join(labels)};", f"brx.idx %choice, T{number};"]
    elif len(targets) == 2:
        if _type(block.test) == "pred":
            test = f"%{block.test}"
        else:
            lines += [f"and.b32 %choice, %{block.test}, {1 << block.bit:#x}; setp.ne.u32 %p, %choice, 0;"]
        if targets[0] is None and targets[1] <= number:
            spend = f"@{test} sub.s32 %fuel, %fuel, 1; setp.ge.and.s32 %p, %fuel, 0, {test};"
            return [*lines, f"{spend} @%p bra B{targets[1]};"]
        lines += [f"@{test} bra {labels[1]}; bra {labels[0]};"]
    else:
        lines += [f"bra {labels[0]};"]
    for target in dict.fromkeys(x for x in targets if x is not None and x <= number):
        spend = "sub.s32 %fuel, %fuel, 1; setp.ge.s32 %p, %fuel, 0;"
        lines += [f"{label(target)}: {spend} @%p bra B{target}; bra B{number + 1};"]
    return lines


def show(graph):
    def result(slot):
        return f"[%out+{8 * _LANES * slot}]"

    lines = [f"mov.u32 %fuel, {_FUEL};"]
    for name, slot in _used(graph).items():
        source = f"[%{'block' if slot % 2 else 'thread'}+{8 * _LANES * slot}]"
        if _type(name) == "pred":
            lines += [f"ld.global.nc.u32 %t, {source}; and.b32 %t, %t, 1; setp.ne.u32 %{name}, %t, 0;"]
        else:
            lines += [f"ld.global.nc.{_type(name)} %{name}, {source};"]
    for number, block in enumerate(graph):
        lines += [f"B{number}:", *(_statement(x, result(_SLOTS - 1)) for x in block.statements)]
        lines += _branch(block, number)
    lines += [f"B{len(graph)}:"]
    for name, slot in _used(graph).items():
        if _type(name) == "pred":
            lines += [f"selp.u32 %t, 1, 0, %{name}; st.global.u32 {result(slot)}, %t;"]
        else:
            lines += [f"st.global.b{WIDTHS[_type(name)]} {result(slot)}, %{name};"]
    return "\n".join([*lines, "ret;"])


def source(graphs):
    """The grid's y chooses the graph."""
    registers = "".join(f".reg .{type} %{type}_<6>, %c{type}_<4>; " for type in ("b16", "b32", "b64", "pred"))
    parts = [
        f"setp.ne.u32 %p, %y, {n}; @%p bra NEXT{n};\n{{\n{registers}\n{show(graph)}\n}}\nNEXT{n}:"
        for n, graph in enumerate(graphs)
    ]
    body = "\n".join(parts)
    return f"""{HEADER}
.visible .entry k(.param .u64 inputs, .param .u64 results) {{
.reg .pred %p; .reg .b32 %t, %b, %y, %fuel, %choice; .reg .b64 %in, %out, %thread, %block;
ld.param.u64 %in, [inputs]; ld.param.u64 %out, [results];
mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %y, %ctaid.y; mad.lo.u32 %t, %b, {_THREADS}, %t;
mad.wide.u32 %out, %t, 8, %out; mad.wide.u32 %out, %y, {8 * _LANES * _SLOTS}, %out;
mad.wide.u32 %thread, %t, 8, %in; mad.wide.u32 %block, %b, 8, %in;
{body}
ret;
}}"""


def prepare(graphs):
    build = Build("", source(graphs), {"k": ((_BLOCKS, len(graphs)), _THREADS)})
    return Batch([build], _inputs(), np.array([_walk(graph) for graph in graphs]))
