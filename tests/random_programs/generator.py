"""A seed to a random PTX program and its inputs."""

import random
import re
from dataclasses import dataclass

import numpy as np

from tests.random_programs.forms import CARRY_STARTS, CARRY_STEPS, FAMILIES, LONG

THREADS = 32
INSTRUCTIONS = 50
_ROW_BYTES = 8 * THREADS  # inputs and results are tables with a 64-bit cell for each thread
_INPUTS_EACH = 4
_REGISTERS_EACH = 3

# Registers are kept apart by what they hold, so that no NaN's payload can reach an integer.
WIDTHS = {
    "b16": 16,
    "b32": 32,
    "b64": 64,
    "f16": 16,
    "bf16": 16,
    "f16x2": 32,
    "bf16x2": 32,
    "f32": 32,
    "f64": 64,
}
FRACTION_BITS = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}
_POOLS = (*WIDTHS, "pred")
_OPERAND = re.compile(r"#(\d+)|(?<![.\w])(pred|b?f\d+(?:x2)?|[bus]\d+)(&\d+|[/!=~])?")


def _pool_of(type):
    return type if type in _POOLS else f"b{max(16, int(type[1:]))}"


def _edge_integer(rng, width):
    near = rng.choice([0, 0, 1 << rng.randrange(width), 1 << width - 1, rng.choice([8, 16, 24, 32, 64, 256])])
    return (rng.choice([1, 1, -1]) * near + rng.choice([0, 0, 1, -1])) % (1 << width)


def _edge_float(rng, name, flushing):
    width, fraction = WIDTHS[name], FRACTION_BITS[name]
    top = (1 << width - 1 - fraction) - 1
    bias = top >> 1
    near_one = bias + rng.randint(-4, 4)
    integer_limit = bias + rng.choice([7, 8, 15, 16, fraction, 31, 32, 63, 64])
    narrower_limit = bias + rng.choice([-149, -127, -126, -25, -24, -15, -14, -9, -6, 127, 128])
    exponents = [
        0,
        0,
        1,
        bias,
        bias,
        bias - 1,
        near_one,
        near_one,
        integer_limit,
        narrower_limit,
        top - 1,
        top,
    ]
    exponent = min(max(rng.choice(exponents), 0), top)
    bits = rng.choice(
        [0, 0, 0, 1, -1, rng.getrandbits(fraction), rng.getrandbits(12) << rng.randrange(fraction)]
    )
    # PTX leaves open whether .ftz flushes an f32 that rounds up to the least normal, so keep away from it.
    if flushing and width >= 32 and (bits == -1 or (bits == 0 and exponent == 1)):
        bits ^= 8
    return rng.getrandbits(1) << width - 1 | exponent << fraction | bits % (1 << fraction)


def _value(rng, pool, style):
    """The bits of a value for a register of `pool`, most often one at an edge."""
    if pool.endswith("x2"):
        return _value(rng, pool[:-2], style) << 16 | _value(rng, pool[:-2], style)
    if rng.random() < 0.2:
        return rng.getrandbits(WIDTHS[pool])
    return _edge_float(rng, pool, style.ftz) if pool in FRACTION_BITS else _edge_integer(rng, WIDTHS[pool])


@dataclass(frozen=True)
class Program:
    source: str
    inputs: np.ndarray
    observed: list[tuple[str, str]]  # for each row of results: its pool, and the instruction that made it


class _Style:
    """What makes one program unlike the next."""

    def __init__(self, rng, isolated):
        self.isolated = isolated
        families = rng.sample(sorted(FAMILIES), rng.randint(2, 4)) + ["float"] * rng.randint(0, 2)
        self.families = [*families, *families, "move", "compare"]
        self.constants = rng.choice([0.1, 0.3, 0.5, 0.8])
        self.ftz = rng.choice([0, 0, 0.3, 0.9, 1, 1])
        self.roundings = rng.choice([["rn"], ["rn"] * 9 + ["rm", "rz"], ["rn", "rz", "rm", "rp"], ["rm"]])
        self.unrounded = rng.choice([("add", "sub"), ("mul",)])  # never both, which could fuse
        self.carries = 0.15 if "integer" in families else 0


class _Function:
    def __init__(self, rng, style, functions):
        self.rng, self.style, self.functions = rng, style, functions
        self.lines = []
        self.temporaries = {16: 0, 32: 0, 64: 0}
        self.labels = 0

    def emit(self, text):
        self.lines.append(f"    {text};")

    def label(self):
        self.labels += 1
        return f"L{self.labels}"

    def register(self, pool):
        return f"%{pool}_{self.rng.randrange(_REGISTERS_EACH)}"

    def temporary(self, width):
        self.temporaries[width] += 1
        return f"%t{width}_{self.temporaries[width] - 1}"

    def declarations(self):
        lines = [f".reg .b{width} %{pool}_<{_REGISTERS_EACH}>" for pool, width in WIDTHS.items()]
        lines += [f".reg .b{width} %t{width}_<{count + 1}>" for width, count in self.temporaries.items()]
        return [f"    {line};" for line in (*lines, f".reg .pred %pred_<{_REGISTERS_EACH}>, %test")]

    def observe(self, register, text):
        """Called after each instruction."""

    def hide(self, operand, width):
        """In an isolated program, a copy of which a compiler knows nothing."""
        if not self.style.isolated:
            return operand
        copy = self.temporary(width)
        self.emit(f"ld.volatile.global.b{width} {copy}, [zero]")
        self.emit(f"xor.b{width} {copy}, {copy}, {operand}")
        return copy

    def literal(self, bits, width):
        return self.hide(f"{bits:#x}", width)

    def set_constant(self, register, pool):
        bits, width = _value(self.rng, pool, self.style), WIDTHS[pool]
        self.emit(f"mov.b{width} {register}, {self.literal(bits, width)}")
        return register

    def refresh(self, register, pool):
        self.set_constant(register, pool)

    def set_all(self):
        for pool in WIDTHS:
            for index in range(_REGISTERS_EACH):
                self.refresh(f"%{pool}_{index}", pool)
        for index in range(_REGISTERS_EACH):
            self.emit(f"setp.lt.s32 %pred_{index}, %b32_{index}, {self.rng.choice([0, 2, 300])}")

    def constant(self, type, mark):
        pool, rng = _pool_of(type), self.rng
        width, bits = WIDTHS[pool], _value(rng, pool, self.style)
        if mark == "/":
            return self.literal(bits if bits not in (0, (1 << width) - 1) else 7, width)
        if mark.startswith("&"):
            return self.literal(bits & int(mark[1:]), width)
        if mark == "=" or "f16" in pool or rng.random() < 0.2:
            return self.set_constant(self.temporary(width), pool)
        if pool in FRACTION_BITS:
            return self.hide(f"0{'f' if width == 32 else 'd'}{bits:0{width // 4}X}", width)
        return self.literal(bits, width)

    def source(self, type, mark):
        pool = _pool_of(type)
        if pool == "pred":
            return self.rng.choice(["", "!"] if mark else [""]) + self.register(pool)
        if mark != "!" and self.rng.random() < self.style.constants:
            return self.constant(type, mark)
        width = WIDTHS[pool]
        register = self.hide(self.register(pool), width)
        if mark in ("", "="):
            return register
        safe = self.temporary(width)
        if mark == "!":
            self.emit(f"setp.nan.{pool} %test, {register}, {register}")
            self.emit(f"selp.b{width} {safe}, {(1 << width - 1) - 1:#x}, {register}, %test")
        elif mark == "/":
            self.emit(f"or.b{width} {safe}, {register}, 1")
            self.emit(f"and.b{width} {safe}, {safe}, -3")
        else:
            self.emit(f"and.b{width} {safe}, {register}, {mark[1:]}")
        return safe

    def fill(self, form, *type_lists):
        rng, style = self.rng, self.style
        form = re.sub(r"\((.*?)\)", lambda choices: rng.choice(choices[1].split("|")), form)
        form = form.replace("RND", "." + rng.choice(style.roundings))
        form = form.replace("FTZ", ".ftz" if rng.random() < style.ftz else "")
        for letter, types in zip("TU", type_lists, strict=False):
            form = re.sub(rf"\b{letter}\b", rng.choice(types.split() or [""]), form)
        if form.startswith(tuple(f"{keyword}.rn" for keyword in style.unrounded)) and rng.random() < 0.5:
            form = form.replace(".rn", "")
        return form

    def instruction(self, form, *type_lists, may_guard=True):
        opcode, operands = self.fill(form, *type_lists).split(" ", 1)
        targets = []

        def choose(match):
            if match[1]:
                return str(self.rng.randint(0, int(match[1])))
            if targets:
                return self.source(match[2], match[3] or "")
            targets.append(self.register(_pool_of(match[2])))
            return targets[0]

        text = f"{opcode} {_OPERAND.sub(choose, operands)}"
        # NVIDIA's GPUs run some forms of set and testp although the guard is false.
        if may_guard and not opcode.startswith(("set.", "testp")) and self.rng.random() < 0.15:
            text = f"@{self.source('pred', '~')} {text}"
        self.emit(text)
        self.observe(targets[0], text)

    def any_instruction(self):
        self.instruction(*self.rng.choice(FAMILIES[self.rng.choice(self.style.families)]))

    def carry_chain(self):
        type = self.rng.choice(LONG.split())
        self.instruction(self.rng.choice(CARRY_STARTS), type, may_guard=False)
        for _ in range(self.rng.randint(1, 3)):
            self.instruction(self.rng.choice(CARRY_STEPS), type)

    def branch(self, budget):
        otherwise, after = self.label(), self.label()
        self.emit(f"@{self.source('pred', '~')} bra {otherwise}")
        self.block(self.rng.randint(1, budget))
        self.emit(f"bra {after}")
        self.lines.append(f"{otherwise}:")
        self.block(self.rng.randint(0, budget // 2))
        self.lines.append(f"{after}:")

    def loop(self, budget):
        head, after, left = self.label(), self.label(), self.temporary(32)
        self.emit(f"mov.b32 {left}, {self.source('u32', '&3')}")
        self.lines.append(f"{head}:")
        self.block(budget // 2)
        if self.rng.random() < 0.3:
            self.emit(f"@{self.source('pred', '~')} bra {after}")
        self.block(budget - budget // 2)
        self.emit(f"sub.s32 {left}, {left}, 1")
        self.emit(f"setp.ge.s32 %test, {left}, 0")
        self.emit(f"@%test bra {head}")
        self.lines.append(f"{after}:")

    def call(self):
        name, pools = self.rng.choice(self.functions)
        arguments = ", ".join(self.source(pool, "=") for pool in pools)
        result = self.register(pools[0])
        guard = self.rng.choice(["", "", f"@{self.source('pred', '~')} "])
        self.emit(f"{guard}call ({result}), {name}, ({arguments})")
        self.observe(result, f"call {name}")

    def block(self, budget):
        while budget > 0:
            roll, spent = self.rng.random(), 1
            if roll < 0.08 and budget > 3:
                spent = self.rng.randint(3, min(budget, 10))
                (self.branch if roll < 0.05 else self.loop)(spent - 1)
            elif roll < 0.11 and self.functions:
                self.call()
            elif roll < 0.25:
                pool = self.rng.choice(["f32", "b32", *WIDTHS])
                self.refresh(self.register(pool), pool)
            elif self.rng.random() < self.style.carries:
                self.carry_chain()
            else:
                self.any_instruction()
            budget -= spent


class _DeviceFunction(_Function):
    def text(self, name, pools):
        self.set_all()
        for index, pool in enumerate(pools):
            self.emit(f"mov.b{WIDTHS[pool]} %{pool}_{index}, %in{index}")
        self.block(8)
        self.emit(f"mov.b{WIDTHS[pools[0]]} %out, {self.register(pools[0])}")
        formals = ", ".join(f".reg .b{WIDTHS[pool]} %in{index}" for index, pool in enumerate(pools))
        head = f".func (.reg .b{WIDTHS[pools[0]]} %out) {name}({formals})"
        return "\n".join([head, "{", *self.declarations(), *self.lines, "    ret;", "}"])


class _Kernel(_Function):
    def __init__(self, rng, style, functions, trace):
        super().__init__(rng, style, functions)
        self.trace = trace
        self.observed = []

    def refresh(self, register, pool):
        if self.rng.random() < self.style.constants / 2:
            self.set_constant(register, pool)
        else:
            row = list(WIDTHS).index(pool) * _INPUTS_EACH + self.rng.randrange(_INPUTS_EACH)
            self.emit(f"ld.global.b{WIDTHS[pool]} {register}, [%inputs+{row * _ROW_BYTES}]")

    def store(self, register, text):
        pool = register[1:].partition("_")[0]
        if pool == "pred":
            self.emit(f"selp.b32 %truth, 1, 0, {register}")
            register, pool = "%truth", "b32"
        self.emit(f"st.global.b{WIDTHS[pool]} [%results+{len(self.observed) * _ROW_BYTES}], {register}")
        self.observed.append((pool, text))

    def observe(self, register, text):
        # A value that is stored has one more use, which keeps compilers from merging it into the next.
        if self.rng.random() < 0.5 or self.trace:
            self.store(register, text)

    def text(self):
        self.emit("mov.u32 %truth, %tid.x")
        for table in ("inputs", "results"):
            self.emit(f"ld.param.u64 %{table}, [{table}]")
            self.emit(f"cvta.to.global.u64 %{table}, %{table}")
            self.emit(f"mad.wide.u32 %{table}, %truth, 8, %{table}")
        self.set_all()
        self.block(INSTRUCTIONS)
        for pool in _POOLS:
            for index in range(_REGISTERS_EACH):
                self.store(f"%{pool}_{index}", f"%{pool}_{index} at the end")
        head = [".visible .entry test(.param .u64 inputs, .param .u64 results)", "{"]
        head += ["    .reg .b64 %inputs, %results;", "    .reg .b32 %truth;"]
        return "\n".join([*head, *self.declarations(), *self.lines, "    ret;", "}"])


def generate(seed, trace=False, isolated=False):
    """The same program stores every result with `trace`, and hides every operand's origin if `isolated`."""
    rng = random.Random(seed)
    style = _Style(rng, isolated)
    parts, functions = [".version 8.1\n.target sm_90\n.address_size 64"], []
    parts += [".visible .global .b64 zero;"] if isolated else []
    for index in range(rng.choice([0, 0, 1, 2])):
        name, pools = (
            f"function{index}",
            rng.choices(["f32", "f32", "b32", "b32", "b64", "f64", "f16x2"], k=3),
        )
        parts.append(_DeviceFunction(rng, style, list(functions)).text(name, pools))
        functions.append((name, pools))
    kernel = _Kernel(rng, style, functions, trace)
    parts.append(kernel.text())
    inputs = [
        [_value(rng, pool, style) for _ in range(THREADS)] for pool in WIDTHS for _ in range(_INPUTS_EACH)
    ]
    return Program("\n\n".join(parts) + "\n", np.array(inputs, np.uint64), kernel.observed)
