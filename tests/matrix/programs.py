"""Random programs that use products in all the ways that the compiler's analyses must tell apart.

Each statement is its PTX and what NumPy does for it. The factors are bytes, so any register will do for
any operand, and every result is exact.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tests.matrix import reference
from tests.matrix.reference import GROUP, LANE, THREAD, braces

WARPS = 2
SUMS = [[f"%r{4 * group + i}" for i in range(4)] for group in range(5)]
FACTORS = [[f"%r{20 + 4 * group + i}" for i in range(4)] for group in range(3)]
REGISTERS = 32
ROWS = 64  # of 16 bytes, in each warp's shared memory
ROW_OF_LANE = LANE * 7 % 32


@dataclass
class Warp:
    number: int
    registers: dict
    shared: np.ndarray  # words
    noted: np.ndarray  # what each lane last stored in global memory


class Statement(NamedTuple):
    text: str
    run: Callable[[Warp], None]


def sequence(statements):
    def run(warp):
        for statement in statements:
            statement.run(warp)

    return Statement("\n".join(statement.text for statement in statements), run)


def assignment(text, targets, compute):
    return Statement(text, lambda warp: warp.registers.update(zip(targets, compute(warp), strict=True)))


def mma(shape, types, d, a, b, c):
    m, _, k = reference.dimensions(shape)
    d, a, b, c = d[: m // 4], a[: m * k // 128], b[: k // 16], c[: m // 4]

    def matrix(warp, names, lines, type):
        values = np.zeros((lines, k), np.int64)
        words = np.stack([warp.registers[name] for name in names], axis=1)
        values[reference.factor_places(lines, k, 1)] = words.view(reference.NUMPY[type])
        return values

    def compute(warp):
        product = matrix(warp, a, m, types[0]) @ matrix(warp, b, 8, types[1]).T
        added = product[reference.sum_places(m)].T.astype(np.uint32)
        return [warp.registers.get(name, 0) + part for name, part in zip(c, added, strict=True)]

    operands = ", ".join(map(braces, (d, a, b, c)))
    return assignment(f"mma.sync.aligned.{shape}.row.col.s32.{'.'.join(types)}.s32 {operands};", d, compute)


def ldmatrix(targets, transposed, first_row, address):
    def compute(warp):
        rows = warp.shared.reshape(ROWS, 4)[ROW_OF_LANE + first_row].view(np.uint16).reshape(4, 8, 8)
        blocks = (rows.transpose(0, 2, 1) if transposed else rows).copy().view(np.uint32)
        return [block[GROUP, THREAD] for block in blocks[: len(targets)]]

    opcode = f"ldmatrix.sync.aligned.m8n8.x{len(targets)}{'.trans' * transposed}.shared.b16"
    return assignment(f"{opcode} {braces(targets)}, [{address}];", targets, compute)


class Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.labels = 0
        self.shape = rng.choice(["m16n8k32", "m16n8k32", "m16n8k16", "m8n8k16"])
        self.types = rng.choice([("s8", "s8"), ("s8", "s8"), ("u8", "s8")])
        self.disorder = rng.choice([0.03, 0.1, 0.3])  # how often an operand is not the obvious one

    def label(self):
        self.labels += 1
        return f"L{self.labels}"

    def register(self):
        return f"%r{self.rng.randrange(REGISTERS)}"

    def vary(self, usual):
        if self.rng.random() > self.disorder:
            return usual
        return self.rng.choice([self.rng.sample(usual, 4), self.rng.choice(SUMS + FACTORS)])

    def product(self, sums, a, b):
        c = ["0"] * 4 if self.rng.random() < self.disorder else self.vary(sums)
        return mma(self.shape, self.types, self.vary(sums), self.vary(a), b, c)

    def products(self):
        """One to three with the same A, and now and then something between them."""
        rng, statements = self.rng, []
        a, b = self.vary(FACTORS[0]), self.vary(rng.choice(FACTORS[1:]))
        first = rng.choice([0, 2])
        for i in range(rng.choice([1, 2, 2, 2, 3])):
            statements += [self.product(SUMS[first + i], a, b[i % 2 :: 2])]
            statements += [self.simple() for _ in range(rng.choice([0, 0, 0, 1, 3]))]
        return sequence(statements)

    def load(self):
        rng = self.rng
        first_row = rng.choice([0, 8, 32])
        address = rng.choice([f"%row+{16 * first_row}", f"%later+{16 * first_row - 128}"])
        targets = self.vary(rng.choice(FACTORS))
        if rng.random() < 0.3:
            parts = targets[::2], targets[1::2]
            return ldmatrix(rng.choice(parts), rng.random() < 0.3, first_row, address)
        return ldmatrix(targets, rng.random() < 0.3, first_row, address)

    def load_word(self):
        target, word = self.register(), 32 * self.rng.randrange(8)
        text = f"ld.shared.b32 {target}, [%word+{4 * word}];"
        return assignment(text, [target], lambda warp: [warp.shared[word + LANE]])

    def overwrite(self):
        source, word = self.register(), 32 * self.rng.randrange(8)
        text = f"bar.warp.sync -1; st.shared.b32 [%word+{4 * word}], {source}; bar.warp.sync -1;"
        return Statement(text, lambda warp: warp.shared.put(word + LANE, warp.registers[source]))

    def copy(self):
        rng, (to, source) = self.rng, self.rng.sample([0, 2], 2)
        targets = (SUMS[to] + SUMS[to + 1])[: rng.choice([1, 4, 8, 8])]
        sources = rng.choice([["0"] * 8, SUMS[source] + SUMS[source + 1]])

        def move(target, name):
            zero = np.zeros(32, np.uint32)
            return assignment(f"mov.b32 {target}, {name};", [target], lambda w: [w.registers.get(name, zero)])

        return sequence([move(*pair) for pair in zip(targets, sources, strict=False)])

    def add(self):
        target, source, guarded = self.register(), self.register(), self.rng.random() < 0.5

        def compute(warp):
            old = warp.registers[target]
            return [np.where((LANE % 2 == 0) & guarded, old, warp.registers[source] + np.uint32(3))]

        return assignment(f"{'@%odd_lane ' * guarded}add.u32 {target}, {source}, 3;", [target], compute)

    def note(self):
        source = self.register()
        text = f"@%odd_lane st.global.b32 [%mine+{4 * REGISTERS}], {source};"
        return Statement(
            text, lambda warp: np.copyto(warp.noted, warp.registers[source], where=LANE % 2 == 1)
        )

    def simple(self):
        kinds = [self.load, self.load_word, self.overwrite, self.copy, self.add, self.note]
        return self.rng.choices(kinds, [6, 2, 2, 2, 1, 1])[0]()

    def branch(self, depth):
        label, body = self.label(), self.block(depth + 1)
        text = f"@%odd_warp {body.text}" if "\n" not in body.text and body.text.startswith("mma") else None
        text = text or f"@!%odd_warp bra {label};\n{body.text}\n{label}:"
        return Statement(text, lambda warp: warp.number % 2 and body.run(warp))

    def loop(self, depth):
        """Two rounds in one warp and three in the other, with the test at the bottom, or higher up."""
        label, counter = self.label(), f"%i{depth}"
        before, after = self.block(depth + 1), self.block(depth + 1)
        if self.rng.random() < 0.7:
            after = sequence([])
        test = f"sub.s32 {counter}, {counter}, 1; setp.gt.s32 %p, {counter}, 0;"
        end = (
            f"@!%p bra {label}_end;\n{after.text}\nbra {label};\n{label}_end:"
            if after.text
            else f"@%p bra {label};"
        )
        # Lanes may come to the loop along two edges.
        way_in = f"@%odd_lane bra {label}; mov.u32 %spare, 0;" if self.rng.random() < 0.3 else ""

        def run(warp):
            for round in range(2 + warp.number):
                sequence([after, before] if round else [before]).run(warp)

        return Statement(
            f"add.u32 {counter}, %warp, 2; {way_in}\n{label}:\n{before.text}\n{test}\n{end}", run
        )

    def block(self, depth):
        kinds = [self.products, self.simple, lambda: self.loop(depth), lambda: self.branch(depth)]
        weights = [[2, 2, 4, 1], [6, 3, 1, 1], [6, 3, 0, 0]][depth]
        return sequence([kind() for kind in self.rng.choices(kinds, weights, k=self.rng.randint(1, 4))])


def program(seed):
    """A kernel, the words that its threads start from, and those that they must end with."""
    generator = Generator(seed)
    body = sequence([generator.block(0), generator.loop(0)])
    per_thread = REGISTERS + 1
    data = np.random.default_rng(seed).integers(0, 2**32, (WARPS, 32, per_thread), np.uint32)
    expected = data.copy()
    names = [f"%r{i}" for i in range(REGISTERS)]
    for number, words in enumerate(expected):
        registers = dict(zip(names, words.T.copy(), strict=False))
        warp = Warp(number, registers, words.T[: ROWS // 8].flatten(), words[:, REGISTERS])
        body.run(warp)
        words[:, :REGISTERS] = np.stack([warp.registers[name] for name in names], axis=1)
    text = f"""
        .reg .b32 %r<{REGISTERS}>, %i<3>, %warp, %lane, %base, %row, %later, %word, %spare;
        .reg .b64 %mine; .reg .pred %p, %odd_warp, %odd_lane;
        shr.u32 %warp, %t, 5; and.b32 %lane, %t, 31; setp.ne.u32 %odd_warp, %warp, 0;
        and.b32 %spare, %t, 1; setp.ne.u32 %odd_lane, %spare, 0;
        mov.u32 %base, tile; mad.lo.u32 %base, %warp, {16 * ROWS}, %base; mad.lo.u32 %word, %lane, 4, %base;
        mul.lo.u32 %spare, %lane, 7; and.b32 %spare, %spare, 31; mad.lo.u32 %row, %spare, 16, %base;
        add.u32 %later, %row, 128; mad.wide.u32 %mine, %t, {4 * per_thread}, %data;
        {" ".join(f"ld.global.b32 {name}, [%mine+{4 * i}];" for i, name in enumerate(names))}
        {" ".join(f"st.shared.b32 [%word+{128 * i}], %r{i};" for i in range(ROWS // 8))}
        bar.warp.sync -1;
{body.text}
        {" ".join(f"st.global.b32 [%mine+{4 * i}], {name};" for i, name in enumerate(names))}"""
    shared = f".shared .align 16 .b8 tile[{16 * ROWS * WARPS}];"
    return reference.kernel(["data"], text, shared), data, expected
