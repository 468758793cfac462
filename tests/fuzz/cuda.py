"""CUDA C++ with structs, switches, loops and calls, built by nvcc at -O3 and -G. The oracle is g++."""

import ctypes
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from random import Random

import numpy as np

from ptxlate.compiler.nvcc import _find_nvcc
from tests.fuzz import values
from tests.fuzz.batch import Batch, Build

BATCH = 10
_THREADS = 64
_NARROW = ("signed char", "unsigned char", "short", "unsigned short", "int")
_PRELUDE = """\
typedef unsigned U; typedef unsigned long long L;
#ifdef __CUDACC__
#define DEVICE static __device__
#define APART __noinline__
#define KERNEL(name) extern "C" __global__ void name(const U* in, L* out) {
#define THREAD threadIdx.x
#else
#define DEVICE static
#define APART
#define KERNEL(name) extern "C" void name(const U* in, L* out, U THREAD) {
#endif
struct Inner { unsigned char byte; short half; U word; };
struct Record { Inner inner; L wide; float real; U low : 5; int high : 11; U list[4]; };
DEVICE U whole(float x) { return x > -2e9f && x < 2e9f ? (U)(int)x : 7u; }
DEVICE U least(U x, U y) { return x < y ? x : y; }
DEVICE U most(int x, int y) { return x > y ? x : y; }
DEVICE L digest(const Record& r) {
  L h = r.wide * 31 + r.inner.byte + ((L)r.inner.half << 8) + r.inner.word * 77ull + whole(r.real * 16);
  return h * 31 + r.low + (U)r.high * 32u + r.list[0] + r.list[1] * 3u + r.list[2] * 5u + r.list[3] * 7u;
}
"""
_WORDS = ("a", "b", "c", "u", "r.inner.word", "r.list[1]", "p->inner.word")
_PLACES = (*_WORDS[:3] * 3, "r.inner.byte", "r.inner.half", "r.low", "r.high", "r.wide", "p->inner.word")


@dataclass(frozen=True)
class Code:
    """Text with a hole `@` for each part."""

    kind: str  # "statement", "U", "L" or "float"; of anything else, only the parts shrink
    text: str
    parts: tuple = ()

    def __str__(self):
        pieces = self.text.split("@")
        return "".join(f"{piece}{part}" for piece, part in zip(pieces, (*self.parts, ""), strict=True))


_SIMPLEST = {"statement": "", "U": "a", "L": "r.wide", "float": "r.real"}
# A letter after `@` gives the kind of the part. No form has undefined behaviour.
_FORMS = {
    "U": [
        *(f"(@U {operator} @U)" for operator in "++--**&|^"),
        *(f"(U)({type})@U" for type in _NARROW[:4]),
        *(f"(U)(({type})@U >> {count})" for type in _NARROW for count in (3, 8)),
        *("(@U << (@U & 31))", "(@U >> (@U & 31))", "(@U >> 8 & 255)", "(@U >> 16)", "(@U << 24)", "~@U"),
        *("(@U / (@U | 1))", "(@U % (@U >> 20 | 1))", "(U)((int)@U / (int)(@U >> 9 | 1))", "(@U % 7)"),
        *("least(@U, @U)", "most(@U, @U)", "(@U < @U ? @U : @U)", "(U)((int)@U < (int)@U)", "(U)(@U && @U)"),
        *("(U)@L", "(U)(@L >> 32)", "(U)(@L < @L)", "whole(@F)", "(U)(@F < @F)", "r.list[@U & 3]"),
        *("in[@U & 63]", "(U)r.high", "(U)r.inner.half", "(U)r.inner.byte"),
    ],
    "L": [
        "(L)@U",
        "(L)(int)@U",
        "(@L + @L)",
        "(@L * @U)",
        "(@L ^ @L)",
        "(@L << (@U & 63))",
        "(@L % (@U | 1))",
    ],
    "float": [
        "(float)(short)@U",
        "(float)@U",
        "(@F + @F)",
        "(@F - @F)",
        "(@F * 0.375f)",
        "(@F / (1 + (@U & 7)))",
    ],
}
_KINDS = {"U": "U", "L": "L", "F": "float"}


class _Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        self.functions = 0  # that the code being written may call

    def fill(self, kind, form, depth, in_loop=False):
        first, *pieces = form.split("@")
        makers = {"S": lambda: self.statements(depth, in_loop), "B": lambda: self.statements(depth, True)}
        makers |= {"C": self.condition}
        parts = [makers[x[0]]() if x[0] in makers else self.expression(_KINDS[x[0]], depth) for x in pieces]
        return Code(kind, "@".join([first, *(piece[1:] for piece in pieces)]), tuple(parts))

    def expression(self, kind, depth):
        random = self.random
        if depth > 0 and random.random() < 0.75:
            return self.fill(kind, random.choice(_FORMS[kind]), depth - 1)
        if kind != "U":
            return Code(kind, _SIMPLEST[kind])
        return Code(
            kind, f"{values.bits(random, 'b32')}u" if random.random() < 0.2 else random.choice(_WORDS)
        )

    def condition(self):
        forms = ("u & 2", "u & 16", "@U & 4", "@U & 1", "@U < @U", "(@U & 8) && (@U & 2)", "(@U & 3) == 1")
        return self.fill("condition", self.random.choice(forms), 1)

    def statements(self, depth, in_loop, most=2):
        count = self.random.randint(1, most)
        return Code("statement", "@" * count, tuple(self.statement(depth, in_loop) for _ in range(count)))

    def statement(self, depth, in_loop):
        random = self.random
        kind, place = random.random(), random.choice(_PLACES)
        if depth > 0 and kind < 0.5:
            cases = "".join(
                f"case {n}: @S{'break;' * (random.random() < 0.7)}\n" for n in random.sample(range(8), 3)
            )
            forms = [
                "if (@C) {\n@S}\n",
                "if (@C) {\n@S} else {\n@S}\n",
                f"for (U i{depth} = @U & 3; i{depth}; --i{depth}) {{\nb += i{depth};\n@B}}\n",
                f"{{ U i{depth} = 3; do {{\n@B}} while (--i{depth} && (@C)); }}\n",
                f"switch (@U & 7) {{\n{cases}default: @S;\n}}\n",
            ]
            return self.fill("statement", random.choice(forms), depth - 1, in_loop)
        forms = [f"{place} = @U;\n", f"{place} ^= @U;\n", "a += @U;\n", "c = c * 33 + @U;\n"] * 2
        forms += [
            "r.wide += @L;\n",
            "r.real = @F;\n",
            "r.list[@U & 3] = @U;\n",
            "if (@C) p->inner = r.inner;\n",
        ]
        forms += ["if (@C) break;\n", "if (@C) continue;\n"] * in_loop + ["if (@C) goto end;\n"]
        if self.functions:
            forms += [
                f"r = f{random.randrange(self.functions)}(r, {to}, @U, @U, u, in);\n" for to in ("p", "&r")
            ]
        return self.fill("statement", random.choice(forms), 2)

    def program(self):
        parts = []
        for number in range(self.random.randint(1, 3)):
            self.functions = number
            text = (
                f"DEVICE {self.random.choice(('', 'APART'))} Record f{number}"
                "(Record r, Record* p, U a, U b, U u, const U* in) {\n"
                "U c = a ^ b;\n@end: r.list[2] += a + 3 * b + 5 * c; return r;\n}\n"
            )
            parts.append(Code("function", text, (self.statements(2, False, 3),)))
        return Code("program", "@" * len(parts), tuple(parts))


def generate(seed):
    return _Generator(seed).program()


def smaller(code):
    for place, part in enumerate(code.parts):
        others = [inner for inner in part.parts if inner.kind == part.kind]
        if part.kind in _SIMPLEST and (part.parts or part.kind == "statement") and part.text:
            others.insert(0, Code(part.kind, _SIMPLEST[part.kind]))
        for other in (*filter(_stands_alone, others), *smaller(part)):
            yield replace(code, parts=(*code.parts[:place], other, *code.parts[place + 1 :]))


def _stands_alone(code):
    return not any(word in str(code) for word in (") break;", ") continue;"))


def show(program):
    return str(program)


def source(programs):
    parts = [_PRELUDE]
    for number, program in enumerate(programs):
        parts.append(f"""namespace n{number} {{
{program}}}
KERNEL(k{number})
U t = THREAD, x = in[t], y = in[t + 64];
Record r = {{{{(unsigned char)y, (short)x, x ^ y}}, (L)x << 32 | y, (float)(short)y,
  x & 31, -3, {{x, y, t, 1}}}};
Record other = r;
r = n{number}::f{len(program.parts) - 1}(r, &other, x, y, in[128], in);
out[{number * _THREADS} + t] = digest(r) * 3 + digest(other);
}}""")
    return "\n".join(parts)


@cache
def _inputs():
    random = Random(0)
    return np.array([values.bits(random, "b32") for _ in range(3 * _THREADS)], "u4")


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def prepare(programs):
    inputs, expected = _inputs(), np.zeros((len(programs), _THREADS), "u8")
    launches = {f"k{number}": (1, _THREADS) for number in range(len(programs))}
    with tempfile.TemporaryDirectory() as folder:
        file, library = Path(folder, "k.cu"), Path(folder, "k.so")
        file.write_text(source(programs))
        _run("g++", "-xc++", "-std=c++17", "-w", "-ffp-contract=off", "-shared", "-fPIC", file, "-o", library)
        host = ctypes.CDLL(library)
        nvcc = (
            _find_nvcc(file),
            "-ptx",
            "-arch=compute_80",
            "-std=c++17",
            "-w",
            "-fmad=false",
            file,
            "-o",
            "/dev/stdout",
        )
        builds = [Build(level, _run(*nvcc, level), launches) for level in ("-O3", "-G")]
    for kernel in launches:
        for thread in range(_THREADS):
            host[kernel](inputs.ctypes, expected.ctypes, thread)
    return Batch(builds, inputs, expected)
