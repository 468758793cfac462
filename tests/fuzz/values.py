"""Constants and inputs, rich in the values at which folds go wrong."""

import numpy as np

from tests.fuzz.operations import DTYPES, FLOATS, WIDTHS, register_type

_REALS = (0.0, 0.0, 0.0, 1.0, 1.0, 0.5, 2.0, 4.0, 3.5, 255.0, 1 / 3, 65504.0, 2.0**-14, 2.0**-24, 2.0**24)
_REALS += (2.0**31, 2.0**32, 2.0**63, 2.0**-126, 2.0**-149, 2.0**-1074, 3e38, np.inf, np.nan)


def bits(random, operand):
    """The bits of an interesting value for an operand."""
    type = register_type(operand)
    width, kind = WIDTHS[type], random.random()
    if operand == "pred":
        return random.getrandbits(1)
    if operand == "count":
        return random.choice(
            (8, 8, 16, 24, 32, 40, 48, 1, 15, 31, random.randrange(70), random.randrange(16))
        )
    if operand == "selector":
        return random.getrandbits(16) & random.choice((0x7777, 0x7777, 0xFFFF))
    if type in FLOATS and kind < 0.85:
        real = random.choice(_REALS) if kind < 0.6 else random.uniform(0, 2 ** random.randrange(12))
        with np.errstate(over="ignore"):
            return int(np.array(random.choice((real, -real)), DTYPES[type]).view(f"u{width // 8}"))
    if kind < 0.25:
        value = int.from_bytes(random.choices((0, 0, 0, 255, 255, 0x80, 0x7F, 1), k=8))
    elif kind < 0.55:
        value = (1 << random.choice((8, 16, 23, 24, 31, random.randrange(width)))) - random.randrange(2)
        value *= random.choice((1, 1, -1))
    elif kind < 0.7:
        value = random.randrange(-3, 20)
    else:
        value = random.getrandbits(width)
    return value % (1 << width)


def from_bits(type, numbers):
    return np.asarray(numbers, "u8").astype(f"u{WIDTHS[type] // 8}").view(DTYPES[type])


def to_bits(values):
    return values.view(f"u{values.itemsize}").astype("u8")


def move(type, register, number):
    """The PTX that gives a register a constant."""
    if type == "pred":
        return f"setp.ne.u32 {register}, {number}, 0;"
    return f"mov.b{WIDTHS[type]} {register}, {number:#x};"
