"""The host's half of device printf, against the C library's."""

import ctypes
import itertools
import math
import struct

import pytest

from ptxlate.runtime.printf import format_record

FLAGS = ["", "-", "+", " ", "#", "0", "+0", "-#"]
SIZES = ["", "9", ".0", ".3", "14.5", "."]
FLOATS = [0.0, -0.0, 1.5, -0.1, 123456789.0, 1e-7, 1.999999, 5e-324, math.inf, -math.inf, math.nan]
CONVERSIONS = [
    *(
        (letter, ctypes.c_int, [0, 7, -42, 2**31 - 1])
        for letter in ("d", "i", "u", "o", "x", "X", "hd", "hhu")
    ),
    *((letter, ctypes.c_longlong, [0, -1, 2**40]) for letter in ("ld", "llu", "llx", "zu")),
    *((letter, ctypes.c_double, FLOATS) for letter in ("f", "F", "e", "E", "g", "G", "a", "A", "lf")),
]


def c_printf(specification, value):
    text = ctypes.create_string_buffer(200)
    ctypes.CDLL(None).snprintf(text, ctypes.c_size_t(len(text)), specification, value)
    return text.value.decode()


@pytest.mark.parametrize(("letter", "kind", "values"), CONVERSIONS, ids=[row[0] for row in CONVERSIONS])
def test_numbers(letter, kind, values):
    for flags, size, value in itertools.product(FLAGS, SIZES, values):
        specification = f"%{flags}{size}{letter}".encode()
        expected = c_printf(specification, kind(value))
        assert format_record(specification + bytes(kind(value)) + b"\0") == expected, specification


@pytest.mark.parametrize(
    ("record", "text"),
    [
        (b"[%5sab\0][%-4.1sab\0]\0padding", "[   ab][a   ]"),
        (b"%3cA\0\0\0 %%d\0", "  A %d"),
        (b"%p" + struct.pack("<Q", 0xABC) + b" %p" + bytes(8), "0xabc (nil)"),
        (b"%*" + struct.pack("<i", -4) + b"d" + struct.pack("<i", 1) + b"|", "1   |"),
        (b"%.*" + struct.pack("<i", -1) + b"f" + struct.pack("<d", 0.5), "0.500000"),
        (b"%y1234 and %5\0more", "%y and %5"),
        (b"%999999999d1234", "%999999999d"),
        (b"\xff\0", "\N{REPLACEMENT CHARACTER}"),
    ],
)
def test_strings_and_oddities(record, text):
    assert format_record(record) == text
