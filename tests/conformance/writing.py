"""Writing a group of cases, for `python -m tests.conformance --record` to add their results."""

import json

import numpy as np

from ptxlate.cases.elements import find_element

_INTEGERS = ("s8", "u8", "s4", "u4", "b1", "s32")


def small_numbers(random, element, words):
    """Words of factors or addends whose products and sums are exact in every type."""
    if element in _INTEGERS:
        return random.integers(0, 1 << 32, words, np.uint32)
    bits = find_element("f32" if element == "tf32" else element).encode(range(-3, 4))
    numbers = random.choice(bits, 4 * words).view(np.uint32)[:words]
    if element == "tf32":  # with noise in the bits that it drops
        numbers |= random.integers(0, 1 << 13, words, np.uint32)
    return numbers


def write_group(folder, cases, inputs):
    (folder / "cases.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    np.savez_compressed(folder / "inputs.npz", **inputs)


def registers(name, count):
    return "{" + ", ".join(f"%{name}{n}" for n in range(count)) + "}"


def each_register(instruction, name, count):
    """`instruction` has a place for the register and one for its byte offset."""
    return "\n".join(instruction.format(register=f"%{name}{n}", offset=4 * n) for n in range(count))


def sparse_metadata(random, element, words, ordered=True):
    """Which two of each four, or one of each two, a sparse matrix keeps."""
    pairs = [first | second << 2 for first in range(4) for second in range(4) if first != second]
    nibbles = [4, 14] if element == "tf32" else [n for n in pairs if n & 3 < n >> 2 or not ordered]
    return (random.choice(nibbles, (words, 8)) << np.arange(0, 32, 4)).sum(axis=1).astype(np.uint32)
