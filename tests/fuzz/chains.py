"""Short chains of operations, of which only the last result is stored, so that LLVM may fold them freely."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from random import Random

import numpy as np

from tests.fuzz import values
from tests.fuzz.batch import HEADER, Batch, Build
from tests.fuzz.operations import DTYPES, FLOATS, OPERATIONS, WIDTHS, Operation, named, register_type

BATCH = 100
_BLOCKS, _THREADS, _COLUMNS = 4, 64, 6
_LANES = _BLOCKS * _THREADS
_STORED = [type for type in DTYPES if type != "pred"]
# A chain keeps to one of these sets of families, since a fold needs several operations of a kind.
_THEMES = [
    "sum sum product and or xor shift field extreme resize",
    "wide wide sum sum product resize shift divide",
    "and or xor",
    "or or and xor sum unary resize pack select compare",
    "or or and shift shift bytes field resize pack",
    "sum product wide carry divide resize compare select unary count and shift extreme field logic",
    "float_sum float_product float_sign float_extreme float_resize float_round compare select packed bits",
    "to_float to_integer float_sum float_product float_divide float_resize float_sign bits field and xor or",
    "shuffle shuffle sum product and or xor shift field extreme resize compare select float_sum to_float",
    " ".join(dict.fromkeys(operation.family.replace(" ", "_") for operation in OPERATIONS)),
]


@dataclass(frozen=True)
class Input:
    type: str
    column: int
    uniform: bool  # the same for a block, so that it is in a scalar register


@dataclass(frozen=True)
class Constant:
    type: str
    bits: int


@dataclass(frozen=True)
class Step:
    operation: Operation
    operands: tuple

    @property
    def type(self):
        return self.operation.result


@cache
def _taking(family, type):
    """The operations of a family that take a type, with 32-bit results twice."""
    found = defaultdict(list)
    for operation in OPERATIONS:
        if operation.family == family.replace("_", " ") and type in map(register_type, operation.operands):
            found[operation.result].append(operation)
    return [*found.values(), *[found.get("b32")] * 2 * ("b32" in found)]


@cache
def _inputs():
    random = Random(0)
    rows = [[values.bits(random, type) for _ in range(_LANES)] for type in _STORED for _ in range(_COLUMNS)]
    return np.array(rows, "u8")


def _row(node):
    return _STORED.index(node.type) * _COLUMNS + node.column


class _Generator:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.families = random.choice(_THEMES).split()
        self.uniformity = random.choice((0, 0, 0, 0.3, 1))
        self.narrowness = random.choice((0, 0.3, 0.9))
        self.bytewise = random.choice((0, 0.8))
        self.made = []

    def input(self, type):
        return Input(type, self.random.randrange(_COLUMNS), self.random.random() < self.uniformity)

    def field(self):
        operation = self.random.choice(_taking("field", "b32")[0])
        if self.random.random() < self.bytewise:
            operation = named(f"bfe.{self.random.choice('uus')}32 $0, $1, {8 * self.random.randrange(4)}, 8")
        return Step(operation, (self.input("b32"),))

    def fresh(self, type):
        if type == "pred":
            kind = self.random.choice(("b32", "f32"))
            return self.step(self.random.choice(_taking("compare", kind)[0]), self.operand(kind))
        if type in FLOATS or self.random.random() >= self.narrowness:
            return self.input(type)
        if type != "b32":
            sign = self.random.choice("us")
            return Step(named(f"cvt.{sign}{WIDTHS[type]}.{sign}32"), (self.field(),))
        return (
            Step(named("mul.lo.u32"), (self.field(), self.field()))
            if self.random.randrange(2)
            else self.field()
        )

    def operand(self, kind):
        type, choice = register_type(kind), self.random.random()
        earlier = [node for node in self.made if node.type == type]
        if kind != "pred" and choice < (0.3 if kind == type else 0.85):
            node = Constant(type, values.bits(self.random, kind))
        else:
            node = self.random.choice(earlier) if earlier and choice < 0.6 else self.fresh(type)
        self.made.append(node)
        return node

    def step(self, operation, last):
        places = [i for i, kind in enumerate(operation.operands) if kind == last.type]
        place = self.random.choice(places or [len(operation.operands) - 1])
        operands = [last if i == place else self.operand(kind) for i, kind in enumerate(operation.operands)]
        return Step(operation, tuple(operands))

    def chain(self):
        random = self.random
        floating = "float_sign" in self.families and random.random() < 0.7
        last = self.fresh(
            random.choice(("f32", "f32", "f16", "f64") if floating else ("b32", "b32", "b16", "b64"))
        )
        for _ in range(random.randint(2, 6)):
            self.made.append(last)
            if choices := [found for family in self.families if (found := _taking(family, last.type))]:
                last = self.step(random.choice(random.choice(random.choice(choices))), last)
        last = self.step(named("selp.b32"), last) if last.type == "pred" else last
        return _paired(last) if WIDTHS[last.type] < 64 and random.random() < 0.12 else last


def _on_other_inputs(node):
    if isinstance(node, Step):
        return replace(node, operands=tuple(map(_on_other_inputs, node.operands)))
    return replace(node, column=(node.column + 1) % _COLUMNS) if isinstance(node, Input) else node


def _paired(chain):
    """The chain twice, with the results side by side, which invites LLVM to make vectors of them."""
    bits = f"b{WIDTHS[chain.type]}"
    if chain.type != bits:
        chain = Step(named(f"mov.{bits} $0, $1", bits), (chain,))
    return Step(named(f"mov.b{2 * WIDTHS[bits]} $0, {{"), (chain, _on_other_inputs(chain)))


def generate(seed):
    return _Generator(seed).chain()


def smaller(chain):
    if isinstance(chain, Step):
        yield from (node for node in chain.operands if isinstance(node, Step) and node.type != "pred")
        yield from _simpler(chain)


def _simpler(step):
    """The step with one node below it replaced by one of that node's operands, or by an input."""
    for place, node in enumerate(step.operands):
        if isinstance(node, Step):
            others = [operand for operand in node.operands if operand.type == node.type]
            others += [Input(node.type, place, False)] * (node.type != "pred")
            for other in (*others, *_simpler(node)):
                yield replace(step, operands=(*step.operands[:place], other, *step.operands[place + 1 :]))


def _evaluate(node, known):
    """A node's value in each lane, and the lanes in which PTX does not define it."""
    if node not in known:
        undefined = np.zeros(_LANES, bool)
        if isinstance(node, Constant):
            value = values.from_bits(node.type, np.full(_LANES, node.bits, "u8"))
        elif isinstance(node, Input):
            row = _inputs()[_row(node)]
            value = values.from_bits(node.type, row[:_BLOCKS].repeat(_THREADS) if node.uniform else row)
        else:
            operands, masks = zip(*(_evaluate(operand, known) for operand in node.operands), strict=True)
            value, undefined = node.operation(*operands), np.logical_or.reduce(masks)
            if node.operation.family == "shuffle":
                undefined = node.operation.compute(undefined)
            elif node.operation.undefined:
                with np.errstate(all="ignore"):
                    undefined = undefined | node.operation.undefined(*operands)
        known[node] = value, undefined
    return known[node]


def _emit(node, lines, registers):
    if node not in registers:
        operands = [_emit(operand, lines, registers) for operand in getattr(node, "operands", ())]
        registers[node] = register = f"%{node.type}_{len(registers)}"
        if isinstance(node, Constant):
            lines.append(values.move(node.type, register, node.bits))
        elif isinstance(node, Input):
            address = f"%{'block' if node.uniform else 'thread'}+{8 * _LANES * _row(node)}"
            lines.append(f"ld.global.nc.b{WIDTHS[node.type]} {register}, [{address}];")
        else:
            lines.append(node.operation.ptx(register, *operands))
    return registers[node]


def show(chain):
    lines = []
    _emit(chain, lines, {})
    return "\n".join(lines)


def _source(chains):
    """Each chain has a basic block and registers of its own, behind a branch that is never taken."""
    lines = []
    for number, chain in enumerate(chains):
        body, registers = [], {}
        result = _emit(chain, body, registers)
        lines.append(f"setp.eq.u32 %skip, %even, {2 * number + 1}; @%skip bra END{number};\n{{")
        lines += [f".reg .{node.type} {register};" for node, register in registers.items()]
        store = f"st.global.b{WIDTHS[chain.type]} [%out+{8 * _LANES * number}], {result};"
        lines += [*body, store, f"}}\nEND{number}:"]
    body = "\n".join(lines)
    return f"""{HEADER}
.visible .entry k(.param .u64 inputs, .param .u64 results) {{
.reg .pred %skip; .reg .b32 %t, %b, %even; .reg .b64 %in, %out, %thread, %block;
ld.param.u64 %in, [inputs]; ld.param.u64 %out, [results]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
cvt.u32.u64 %even, %in;
mad.lo.u32 %t, %b, {_THREADS}, %t; mad.wide.u32 %out, %t, 8, %out;
mad.wide.u32 %thread, %t, 8, %in; mad.wide.u32 %block, %b, 8, %in;
{body}
ret;
}}"""


def prepare(chains):
    expected, compared, reals = [], [], []
    for chain in chains:
        value, undefined = _evaluate(chain, {})
        expected.append(values.to_bits(value))
        compared.append(~undefined)
        reals.append(DTYPES[chain.type] if chain.type in FLOATS else None)
    build = Build("", _source(chains), {"k": (_BLOCKS, _THREADS)})
    return Batch([build], _inputs(), np.array(expected), np.array(compared), reals)
