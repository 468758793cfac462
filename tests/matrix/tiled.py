"""Random kernels in the style of real ones: tiles of products, with loads before and arithmetic after them.

Each is a list of integer instructions, which `Machine` runs in NumPy one at a time, as the PTX manual has
them. Now and then an instruction departs from the pattern of its neighbours.
"""

import itertools
import math
import random

import numpy as np

from tests.matrix import reference
from tests.matrix.reference import GROUP, THREAD, braces

TILE_BYTES = 8192  # that all threads only read; each has 256 more of its own
INPUTS = 16  # words for each thread
OPERATIONS = {
    "add.u32": np.add,
    "sub.u32": np.subtract,
    "mul.lo.u32": np.multiply,
    "and.b32": np.bitwise_and,
    "or.b32": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
    "max.u32": np.maximum,
    "shl.b32": np.left_shift,
    "shr.u32": np.right_shift,
    "rem.u32": np.remainder,
    "setp.lt.u32": np.less,
    "mov.b32": lambda x: x,
    "cvt.u16.u32": lambda x: x & 0xFFFF,
    "cvt.u32.u16": lambda x: x,
    "selp.b32": lambda x, y, p: np.where(p, x, y),
    "prmt.b32": lambda x, y, s: sum(
        ((y if s[0] >> 4 * i & 4 else x) >> 8 * (s[0] >> 4 * i & 3) & 0xFF) << 8 * i for i in range(4)
    ),
}


class Machine:
    """All the threads of a block in lockstep. Those that are not `active` change nothing."""

    def __init__(self, threads, tile):
        self.values, self.active = {}, np.ones(threads, bool)
        self.shared = np.append(tile.view(np.uint8), np.zeros(256 * threads, np.uint8))

    def read(self, operand):
        return (
            self.values[operand]
            if isinstance(operand, str)
            else np.full(len(self.active), operand, np.uint32)
        )

    def write(self, names, values):
        for name, value in list(zip(names, values, strict=True)):
            self.values[name] = np.where(self.active, value, self.values.get(name, 0)).astype(np.uint32)

    def bytes_at(self, base, offset, size):
        return (self.read(base) + offset)[:, None] + np.arange(size)

    def load(self, names, base, offset, size):
        data = self.shared[self.bytes_at(base, offset, size * len(names))]
        self.write(names, data.view(f"u{size}").T)

    def store(self, names, base, offset, size):
        data = np.stack([self.read(name) for name in names], axis=1).astype(f"u{size}").view(np.uint8)
        self.shared[self.bytes_at(base, offset, size * len(names))[self.active]] = data[self.active]

    def load_rows(self, names, base, offset, transposed):
        rows = self.shared[self.bytes_at(base, offset, 16)].view(np.uint16).reshape(-1, 4, 8, 8)
        blocks = (rows.swapaxes(2, 3) if transposed else rows).copy().view(np.uint32)
        self.write(names, [blocks[:, n, GROUP, THREAD].ravel() for n in range(len(names))])

    def shuffle(self, name, source, mask):
        self.write([name], [self.read(source)[np.arange(len(self.active)) ^ mask]])

    def multiply(self, d, a, b, c):
        def matrices(names, lines):
            words = np.stack([self.read(name) for name in names], axis=1).view(np.int8)
            values = np.zeros((len(words) // 32, lines, 32), np.int64)
            values[:, *reference.factor_places(lines, 32, 1)] = words.reshape(len(values), 32, -1)
            return values

        added = (matrices(a, 16) @ matrices(b, 8).swapaxes(1, 2))[:, *reference.sum_places(16)]
        self.write(
            d, [self.read(s) + x.astype(np.uint32) for s, x in zip(c, added.reshape(-1, 4).T, strict=True)]
        )


class Generator:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.block = rng.choice([(64, 1), (32, 2), (128, 1), (32, 4), (16, 4), (96, 1)])
        self.down, self.across = rng.choice([(1, 1), (1, 2), (1, 3), (1, 4), (2, 2), (2, 4), (2, 4), (2, 8)])
        self.disorder = rng.choice([0, 0, 0.02, 0.1])
        self.lines, self.steps, self.count = [], [], itertools.count()
        self.inputs = [f"%in{i}" for i in range(INPUTS)]
        self.counters = []

    def emit(self, text, step):
        self.lines.append(text)
        self.steps.append(step)

    def new(self, kind="r"):
        return f"%{kind}{next(self.count)}"

    def odd(self):
        return self.rng.random() < self.disorder

    def op(self, opcode, *sources, to=None):
        to = to or self.new("p" if "setp" in opcode else "h" if opcode == "cvt.u16.u32" else "r")
        text = f"{opcode} {to}, {', '.join(map(str, sources))};"
        self.emit(text, lambda m: m.write([to], [OPERATIONS[opcode](*map(m.read, sources))]))
        return to

    def field(self, source, start, length, scale=1):
        part = self.op("and.b32", self.op("shr.u32", source, start), (1 << length) - 1)
        return self.op("mul.lo.u32", part, scale)

    def address(self, own):
        """`own`, which is below 2,560, and up to 2,048 more that differ by warp, by round or by thread."""
        rng, total = self.rng, self.op("add.u32", own, "%tile")
        for source, start in rng.sample([("%t", 5), *((c, 0) for c in self.counters), ("%n", 0)], 2):
            total = (
                self.op("add.u32", total, self.field(source, start, 1, 512)) if rng.random() < 0.6 else total
            )
        if rng.random() < 0.15:
            total = self.op("add.u32", total, self.field(rng.choice(self.inputs), 3, 3, 16))
        return total

    def rows(self):
        match self.rng.randrange(3):
            case 0:
                own = self.op("add.u32", self.field("%t", 0, 4, 80), self.field("%t", 4, 1, 16))
            case 1:
                own = self.op("xor.b32", self.field("%t", 0, 4, 128), self.field("%t", 1, 3, 16))
                own = self.op("xor.b32", own, self.field("%t", 4, 1, 16))
            case _:
                own = self.op("shl.b32", self.op("rem.u32", self.op("mul.lo.u32", "%t", 7), 61), 4)
        return self.address(own)

    def load(self, base, offset, count=1, size=4):
        names = [self.new() for _ in range(count)]
        text = f"ld.shared{f'.v{count}' * (count > 1)}.u{8 * size} {braces(names)}, [{base}+{offset}];"
        self.emit(text, lambda m: m.load(names, base, offset, size))
        return names

    def load_rows(self, base, offset, count, transposed):
        names = [self.new() for _ in range(count)]
        opcode = f"ldmatrix.sync.aligned.m8n8.x{count}{'.trans' * transposed}.shared.b16"
        self.emit(
            f"{opcode} {braces(names)}, [{base}+{offset}];",
            lambda m: m.load_rows(names, base, offset, transposed),
        )
        return names

    def joined(self, low, high):
        word = self.new()
        self.emit(
            f"mov.b32 {word}, {{{low}, {high}}};",
            lambda m: m.write([word], [m.read(low) | m.read(high) << 16]),
        )
        return word

    def words(self, count, sums):
        """The registers of some factors."""
        rng = self.rng
        match rng.choice(["rows", "rows", "transposed", "transposed", "words", "bytes", "inputs", "sums"]):
            case "rows" | "transposed" as kind:
                base, step = self.rows(), rng.choice([2, 4, 4]) if count % 4 == 0 else 2
                loads = (
                    self.load_rows(base, 32 * i, step, (kind != "rows") ^ self.odd())
                    for i in range(0, count, step)
                )
                found = [name for names in loads for name in names]
            case "words":
                step = rng.choice([1, 1, 2])
                base = self.address(
                    self.op("add.u32", self.field("%t", 2, 3, 144), self.field("%t", 0, 2, 4 * step))
                )
                found = [name for i in range(0, count, step) for name in self.load(base, 16 * i, step)]
            case "bytes":
                base = self.address(self.op("add.u32", self.field("%t", 2, 3), self.field("%t", 0, 2, 256)))
                found = [self.gathered(base, 8 * (i // 2) + 1024 * (i % 2)) for i in range(count)]
            case "inputs":
                found = self.inputs[:count]
            case _:
                found = [
                    self.op("xor.b32", sums[2 * i % len(sums)], sums[(2 * i + 1) % len(sums)])
                    for i in range(count)
                ]
        if rng.random() < 0.25:
            found = [self.op("and.b32", word, 0x0F0F0F0F if self.odd() else 0x7F7F7F7F) for word in found]
        return [rng.choice(found) if self.odd() else word for word in found]

    def gathered(self, base, offset):
        a, b, c, d = (self.load(base, offset + 64 * i, size=1)[0] for i in range(4))
        return self.op(
            "prmt.b32", self.op("prmt.b32", a, b, 0x3340), self.op("prmt.b32", c, d, 0x3340), 0x5410
        )

    def products(self, sums, a, b):
        """In place, or from zero and then scaled."""
        rng, apart = self.rng, self.rng.random() < 0.3
        targets = [self.new() for _ in sums] if apart else sums
        tiles = list(itertools.product(range(self.down), range(self.across)))
        for i, j in tiles if rng.random() < 0.6 else sorted(tiles, key=lambda tile: tile[::-1]):
            d = targets[4 * (i * self.across + j) :][:4]
            operands = d, a[4 * i :][:4], b[2 * j :][:2], [0] * 4 if apart else d
            text = ", ".join(braces(map(str, operand)) for operand in operands)
            self.emit(
                f"mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {text};",
                lambda m, o=operands: m.multiply(*o),
            )
        if apart:
            self.elementwise(targets)
            for total, target in zip(sums, targets, strict=True):
                self.op("add.u32", total, target, to=total)

    def others(self, sums):
        """An operand for each sum."""
        rng, indices = self.rng, range(len(sums))
        match rng.randrange(6):
            case 0:  # by row
                values = self.load(self.address(self.field("%t", 2, 3, 16)), 0, 4)
                return [values[i // 2 % 2 + 2 * (i // (4 * self.across))] for i in indices]
            case 1:  # by column
                base, size = self.address(self.field("%t", 0, 2, 8)), rng.choice([1, 2, 4])
                values = [
                    self.load(base, 4 * (i % 2) + 32 * (i // 2), size=size)[0] for i in range(2 * self.across)
                ]
                return [values[i % 2 + 2 * (i // 4 % self.across)] for i in indices]
            case 2:
                return [self.op("add.u32", self.field("%t", 2, 5), 8 * (i // 2 % 2)) for i in indices]
            case 3:
                return [self.inputs[i // 2 % 2] for i in indices]
            case 4:
                values = [self.reduced(sums[row::4] + sums[row + 1 :: 4]) for row in (0, 2)]
                return [values[i // 2 % 2] for i in indices]
        return [rng.choice(["%n", 5, *self.counters])] * len(sums)

    def reduced(self, values):
        total = values[0]
        for value in values[1:]:
            total = self.op("max.u32", total, value)
        for mask in (2, 1, *[self.rng.choice([3, 4, 21])] * self.odd()):
            other = self.new()
            text = f"shfl.sync.bfly.b32 {other}, {total}, {mask}, 31, -1;"
            self.emit(text, lambda m, given=(other, total, mask): m.shuffle(*given))
            total = self.op("add.u32", total, other)
        return total

    def elementwise(self, sums):
        rng, kinds = self.rng, ["add.u32", "sub.u32", "xor.b32", "mul.lo.u32", "choice", "half"]
        usual = rng.choice(kinds)
        for total, other in zip(sums, self.others(sums), strict=True):
            other = rng.choice(sums) if self.odd() else other
            match rng.choice(kinds) if self.odd() else usual:
                case "choice":
                    is_less = self.op("setp.lt.u32", self.op("and.b32", total, 63), other)
                    self.op("selp.b32", total, self.op("add.u32", total, 1), is_less, to=total)
                case "half":
                    self.op("add.u32", self.op("cvt.u32.u16", self.op("cvt.u16.u32", total)), other, to=total)
                case "mul.lo.u32":
                    self.op("mul.lo.u32", total, self.op("or.b32", other, 1), to=total)
                case opcode:
                    self.op(opcode, total, other, to=total)

    def through_memory(self, sums):
        """Each thread stores its sums and loads others of them, with no barrier."""
        rng, count, size = self.rng, self.rng.choice([1, 2, 4]), self.rng.choice([2, 4])
        for i in range(0, len(sums), count):
            names, offset = sums[i : i + count], 0 if self.odd() else size * i
            text = f"st.shared{f'.v{count}' * (count > 1)}.u{8 * size} [%own+{offset}], {braces(names)};"
            self.emit(text, lambda m, given=(names, "%own", offset, size): m.store(*given))
        turn = rng.choice([0, 1, 4])
        for i, total in enumerate(sums):
            self.op(
                "add.u32", total, self.load("%own", size * ((i + turn) % len(sums)), size=size)[0], to=total
            )

    def nested(self, body):
        """The steps of `body`, which are left to the caller to run."""
        outer, self.steps = self.steps, []
        body()
        inner, self.steps = self.steps, outer
        return lambda machine: [step(machine) for step in inner]

    def guarded(self, condition, body):
        label = f"L{next(self.count)}"
        self.lines.append(f"@!{condition} bra {label};")
        inner = self.nested(body)

        def run(machine):
            before = machine.active
            machine.active = before & (machine.read(condition) != 0)
            inner(machine)
            machine.active = before

        self.emit(f"{label}:", run)

    def loop(self, sums):
        """Two rounds, each of which gets B ready for the next, in halves as Triton has it."""
        label, counter = f"L{next(self.count)}", self.op("mov.b32", 0)
        halves = [(self.new("h"), self.new("h")) for _ in range(2 * self.across)]

        def prepare():
            for (low, high), word in zip(halves, self.words(len(halves), sums), strict=True):
                self.emit(
                    f"mov.b32 {{{low}, {high}}}, {word};",
                    lambda m, pair=(low, high), word=word: m.write(
                        pair, [m.read(word) & 0xFFFF, m.read(word) >> 16]
                    ),
                )

        def body():
            self.products(sums, self.words(4 * self.down, sums), [self.joined(*pair) for pair in halves])
            self.statements(sums)
            prepare()
            self.op("add.u32", counter, 1, to=counter)

        prepare()
        self.lines.append(f"{label}:")
        self.counters.append(counter)
        inner, again = self.nested(body), self.new("p")
        self.counters.pop()
        self.emit(
            f"setp.lt.u32 {again}, {counter}, %n; @{again} bra {label};", lambda m: (inner(m), inner(m))
        )

    def statements(self, sums):
        rng = self.rng
        for kind in rng.choices(
            range(6), [4, 3, 1, 0.5, 0.7, 0.4 * (len(self.counters) < 2)], k=rng.randint(0, 3)
        ):
            match kind:
                case 0:
                    self.elementwise(sums)
                case 1:
                    self.step(sums)
                case 2:
                    self.through_memory(sums)
                case 3:
                    some_lanes = self.op("setp.lt.u32", self.field("%t", 0, 3), 5)
                    self.guarded(
                        some_lanes, lambda: [self.op("mul.lo.u32", total, 3, to=total) for total in sums]
                    )
                case 4:
                    some_warps = self.op("setp.lt.u32", self.field("%t", rng.choice([5, 6]), 1), 1)
                    self.guarded(some_warps, lambda: self.step(sums))
                case 5:
                    self.loop(sums)

    def step(self, sums):
        self.products(sums, self.words(4 * self.down, sums), self.words(2 * self.across, sums))


def program(seed):
    """A kernel, its block, its tile, the words that its threads start from, and those that they end with."""
    generator, numbers = Generator(seed), np.random.default_rng(seed)
    threads, count = math.prod(generator.block), 4 * generator.down * generator.across
    sums = [generator.op("mov.b32", generator.inputs[i % INPUTS] if seed % 3 else 0) for i in range(count)]
    generator.loop(sums)
    generator.statements(sums)
    tile = numbers.integers(0, 2**32, TILE_BYTES // 4, np.uint32)
    data = numbers.integers(0, 2**32, (threads, INPUTS + count), np.uint32)
    machine, thread = Machine(threads, tile), np.arange(threads)
    machine.write(["%t", "%n", "%tile", "%own"], [thread, 2, 0, TILE_BYTES + 256 * thread])
    machine.write(generator.inputs, data.T[:INPUTS])
    for step in generator.steps:
        step(machine)
    expected = np.column_stack([data[:, :INPUTS], *map(machine.read, sums)])
    names = next(generator.count)
    text = f"""
        .reg .b32 %r<{names}>, %in<{INPUTS}>, %n, %tile, %own, %x, %y; .reg .b16 %h<{names}>;
        .reg .pred %p<{names}>, %more; .reg .b64 %from;
        mov.u32 %x, %ntid.x; mov.u32 %y, %tid.y; mad.lo.u32 %t, %y, %x, %t; mov.u32 %tile, memory;
        mov.u32 %n, %nctaid.x; add.u32 %n, %n, 1; mad.lo.u32 %own, %t, 256, %tile;
        add.u32 %own, %own, {TILE_BYTES};
        {" ".join(f"st.shared.v4.b32 [%own+{16 * i}], {{0, 0, 0, 0}};" for i in range(16))}
        shl.b32 %x, %t, 2;
        fill: cvt.u64.u32 %from, %x; add.u64 %from, %from, %source; ld.global.b32 %in0, [%from];
        add.u32 %y, %x, %tile; st.shared.b32 [%y], %in0;
        add.u32 %x, %x, {4 * threads}; setp.lt.u32 %more, %x, {TILE_BYTES}; @%more bra fill;
        mad.wide.u32 %data, %t, {data[0].nbytes}, %data;
        {" ".join(f"ld.global.b32 %in{i}, [%data+{4 * i}];" for i in range(INPUTS))}
        bar.sync 0;
        {chr(10).join(generator.lines)}
        {" ".join(f"st.global.b32 [%data+{4 * (INPUTS + i)}], {name};" for i, name in enumerate(sums))}"""
    shared = f".shared .align 16 .b8 memory[{len(machine.shared)}];"
    return reference.kernel(["source", "data"], text, shared), generator.block, tile, data, expected
