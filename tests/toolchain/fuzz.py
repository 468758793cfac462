"""Mutation fuzzers for the three readers of untrusted input. Only PtxlateError may come out.

    python -m tests.toolchain.fuzz {containers,hsaco,ptx} [--seconds 600] [--seed 1]

An input that raises anything else, or takes too long, is saved in the current folder.
"""

import argparse
import os
import random
import re
import resource
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path

from ptxlate import PtxlateError
from ptxlate.codeobject.reader import read_code_object
from ptxlate.compiler import open_program
from ptxlate.interface import Options
from ptxlate.targets import TARGETS
from tests.conformance import suite
from tests.toolchain import samples
from tests.toolchain.samples import LZ4, MACHINE_CODE, ZSTD, entry, fatbin, kernel, module

MEMORY_CAP = 2 << 30
CPU_SECONDS_FOR_ONE = 10

_EDGES = (
    0,
    1,
    2,
    7,
    8,
    63,
    64,
    255,
    256,
    4096,
    2**15,
    2**16 - 1,
    2**27,
    2**31 - 1,
    2**31,
    2**32 - 1,
    2**63,
    2**64 - 1,
)
_TOKEN = re.compile(rb"\.?[\w$%]+|\s+|.", re.DOTALL)
_ODD_TOKENS = (
    *b'{ } ( ) [ ] ; , : @ ! - + * / % ~ ? << >> | < > = _ "'.split(),
    *b"/* */ // \0 \xff 0x 0f 0d 1.5 1e999 08 -1 0".split(),
    *b"2000000000 18446744073709551616 0f7FC00000 %r<2000000000> [4000000000] [] WARP_SZ generic(".split(),
    *(b"9" * 5000, b"(" * 3000, b"{" * 3000, b"-" * 3000, b"1+" * 3000, b"a" * 5000, b"[2]" * 40),
)


def mutate_bytes(random, data, _):
    data = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 3, 8))):
        at = random.randrange(len(data) or 1)
        size = random.choice((1, 2, 4, 8))
        action = random.random()
        if action < 0.5:
            at -= at % size
            near = int.from_bytes(data[at : at + size], "little") + random.randint(-9, 9)
            value = random.choice((near, random.choice(_EDGES), random.randrange(len(data) + 1)))
            data[at : at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
        elif action < 0.85:
            data[at : at + 1] = random.randbytes(1)
        elif action < 0.95:
            start = random.randrange(len(data) or 1)
            data[at : at + random.choice((0, 8 * size, 8 * size))] = data[start : start + 8 * size]
        else:
            del data[at : random.choice((at + size, None))]
    return bytes(data)


def mutate_tokens(random, data, seeds):
    tokens = _TOKEN.findall(data)
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        at = random.choice([index for index, token in enumerate(tokens) if not token.isspace()] or [0])
        donor = tokens if random.random() < 0.5 else _TOKEN.findall(random.choice(seeds))
        alike = [token for token in donor if token[:1] == b"".join(tokens[at : at + 1])[:1]] or [b""]
        start = random.randrange(len(donor) or 1)
        changes = (
            (1, [random.choice(alike)]),
            (1, [random.choice(alike)]),
            (0, [random.choice(alike)]),
            (1, donor[start : start + 1]),
            (0, donor[start : start + random.randrange(40)]),
            (random.randrange(2), [random.choice(_ODD_TOKENS)]),
            (random.choice((1, 1, 2, 3, 20)), []),
        )
        removed, inserted = random.choice(changes)
        tokens[at : at + removed] = inserted
    return b"".join(tokens)


def container_seeds():
    text = module(".global .u32 x = 3;", kernel("k"))
    mixed = fatbin(entry(text, LZ4, sm=70), entry("code", kind=MACHINE_CODE), entry(text, ZSTD, sm=90))
    linked = samples.library(text, text, section="__nv_relfatbin", compression=LZ4)
    real = [path.read_bytes() for path in sorted(samples.DATA.glob("*.fatbin"))]
    return [
        *real,
        mixed,
        linked,
        samples.library(text),
        samples.archive(b"index", linked, samples.library(text)),
    ]


def ptx_seeds():
    """The short conformance cases, with fewer of the many that hold a single instruction."""
    cases = [case for case in suite.load() if isinstance(case.source, str) and len(case.source) < 8000]
    kept = (c for number, c in enumerate(cases) if c.folder.parent.name != "instructions" or number % 4 == 0)
    return [case.source.encode() for case in kept]


def read_container(data):
    program = open_program(data)
    for name in program.kernel_names:
        program.unit(name)


def load_code_object(data):
    from ptxlate.emulator.machine import Machine

    image = Machine(TARGETS["gfx1100"]).load(data)
    for name in read_code_object(data).kernels:
        with suppress(PtxlateError):
            image.kernel(name)


def translate_ptx(data):
    # Not through `check_kernel`, which would turn a fault of ours into a message.
    from ptxlate.pipeline import read_variable, translate

    program = open_program(data)
    options = Options(TARGETS[("gfx1100", "gfx942", "gfx1201")[len(data) % 3]])
    for name in program.kernel_names[:3]:
        translate(program.unit(name), options)
    for symbol in program.variable_symbols():
        read_variable(program.variable_unit(symbol))


FUZZERS = {
    "containers": (container_seeds, mutate_bytes, read_container),
    "hsaco": (lambda: [samples.code_object()], mutate_bytes, load_code_object),
    "ptx": (ptx_seeds, mutate_tokens, translate_ptx),
}


def mutants(name, seed):
    make_seeds, mutate, _ = FUZZERS[name]
    seeds, generator = make_seeds(), random.Random(seed)
    while True:
        yield mutate(generator, generator.choice(seeds), seeds)


def verdict(name, data):
    try:
        FUZZERS[name][2](data)
    except PtxlateError as error:
        assert str(error)
        return "refused"
    return "accepted"


def _time_out(*_):
    raise TimeoutError(f"one input took over {CPU_SECONDS_FOR_ONE} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fuzzer", choices=FUZZERS)
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ |= {"PTXLATE_CACHE_SIZE": "0", "OPENBLAS_NUM_THREADS": "1"}
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGVTALRM, _time_out)
    verdicts, faults = Counter(), Counter()
    for number, data in zip(count(), mutants(options.fuzzer, options.seed)):
        if time.process_time() > options.seconds:
            break
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_FOR_ONE)
        try:
            verdicts[verdict(options.fuzzer, data)] += 1
        except KeyboardInterrupt:
            break
        except Exception as error:
            frame = [f for f in traceback.extract_tb(error.__traceback__) if "ptxlate" in f.filename][-1:]
            place = (type(error).__name__, *(f"{f.filename}:{f.lineno}" for f in frame))
            faults[place] += 1
            if faults[place] == 1:
                saved = Path(f"fuzz-{options.fuzzer}-{options.seed}-{number}.bin")
                saved.write_bytes(data)
                print(saved, *place, str(error)[:200], flush=True)
    print(f"{options.fuzzer}: {dict(verdicts)}, {faults.total()} faults, {time.process_time():.0f} s of CPU")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
