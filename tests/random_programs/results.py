"""Running random programs, and comparing what they give with a recording."""

import hashlib

import numpy as np

import ptxlate
from tests.random_programs.generator import FRACTION_BITS, THREADS, WIDTHS


def key(seed, program):
    """A recording holds for one text and input alone, so a change to the generator must show."""
    return f"{seed}-{hashlib.sha256(program.source.encode() + program.inputs.tobytes()).hexdigest()[:8]}"


def _with_one_nan(row, pool):
    name = pool.removesuffix("x2")
    if name not in FRACTION_BITS:
        return row
    width = WIDTHS[name]
    parts = row.view(f"u{width // 8}")
    nan = (1 << width - 1) - 1
    infinity = nan >> FRACTION_BITS[name] << FRACTION_BITS[name]
    return np.where(parts & nan > infinity, nan, parts).view(np.uint64)


def run(device, program):
    """A row for each observed value, and a column for each thread. All NaNs of a type are made equal."""
    results = device.to_device(np.zeros((len(program.observed), THREADS), np.uint64))
    kernel = device.load(program.source)["test"]
    kernel.launch((1, 1, 1), (THREADS, 1, 1), device.to_device(program.inputs), results)
    rows = zip(results.to_numpy(), program.observed, strict=True)
    return np.array([_with_one_nan(row, pool) for row, (pool, _) in rows])


def difference(device, program, expected):
    """What first differs from `expected`, or an empty string."""
    try:
        got = run(device, program)
    except ptxlate.PtxlateError as error:
        return str(error)
    wrong = np.argwhere(got != expected)
    if not len(wrong):
        return ""
    row, thread = wrong[0]
    values = f"{got[row, thread]:#x}, expected {expected[row, thread]:#x}"
    return f"result {row} of thread {thread} is {values}: {program.observed[row][1]}"
