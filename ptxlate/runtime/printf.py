"""Formats one record of device output as C's `printf` would.

A record is the format string with each argument set in straight after the character that asks for
it: four or eight bytes, or a string with its NUL. `ptx/builtins.ptx` reads the format in the same way.
"""

from __future__ import annotations

import io
import math
import re
import struct
from collections.abc import Iterator

RECORD_HEADER = struct.Struct("<II")  # its size, this header included, and its kind

_LONG = "lLjzt"
_FLOATS = "aAeEfFgG"
_SPECIFICATION = re.compile(
    r"%([-+ #0]*)(-?\d{0,6})(?:\.(-?\d{0,6}))?(hh|h|ll|[lLjzt]|)([diouxXcspaAeEfFgG])"
)
_INTEGER_BITS = {"hh": 8, "h": 16, "": 32}


def format_record(record: bytes) -> str:
    return printed_bytes(record).decode(errors="replace")


def printed_bytes(record: bytes) -> bytes:
    stream = io.BytesIO(record)
    text = bytearray()
    while (byte := stream.read(1)) not in (b"", b"\0"):
        text += _conversion(stream).encode("latin-1") if byte == b"%" else byte
    return bytes(text)


def _conversion(stream: io.BytesIO) -> str:
    """The text for what follows a `%`."""
    specification = "%"
    while True:
        letter = stream.read(1).decode("latin-1")
        if letter in ("", "\0"):
            stream.seek(0, io.SEEK_END)
            return specification
        if letter == "%":
            return "%"
        specification += (
            str(int.from_bytes(stream.read(4), "little", signed=True)) if letter == "*" else letter
        )
        if letter >= "@" and letter not in _LONG + "h":
            break
    if letter == "s":
        argument = b"".join(iter(lambda: stream.read(1).strip(b"\0"), b""))
    else:
        wide = letter in _FLOATS + "pn" or any(modifier in specification for modifier in _LONG)
        argument = stream.read(8 if wide else 4)
    match = _SPECIFICATION.fullmatch(specification)
    return _formatted(match, argument) if match else specification


def _formatted(match: re.Match[str], argument: bytes) -> str:
    flags, width_text, precision_text, length, letter = match.groups()
    width = int(width_text.rstrip("-") or 0)
    flags += "-" if width < 0 else ""
    precision = None if precision_text is None or "-" in precision_text else int(precision_text or 0)
    number = int.from_bytes(argument, "little")
    zeros = "0" in flags
    if letter in _FLOATS:
        (value,) = struct.unpack("<d", argument.ljust(8, b"\0"))
        prefix, digits = _float(value, flags, precision, letter)
        zeros &= math.isfinite(value)
    elif letter in "csp":
        text = argument.decode("latin-1")
        pointer = hex(number) if number else "(nil)"
        prefix, digits, zeros = "", {"c": text[:1], "s": text[:precision], "p": pointer}[letter], False
    else:
        prefix, digits = _integer(number, _INTEGER_BITS.get(length, 64), flags, precision, letter)
        zeros &= precision is None
    if "-" in flags:
        return (prefix + digits).ljust(abs(width))
    return prefix + digits.rjust(width - len(prefix), "0") if zeros else (prefix + digits).rjust(width)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _integer(number: int, bits: int, flags: str, precision: int | None, letter: str) -> tuple[str, str]:
    number &= (1 << bits) - 1
    prefix = ""
    if letter in "di":
        negative = number >> (bits - 1) == 1
        prefix, number = _sign(negative, flags), (1 << bits) - number if negative else number
    digits = format(number, letter if letter in "oxX" else "d") if number or precision != 0 else ""
    digits = digits.zfill(precision or 0)
    if "#" in flags and letter in "xX" and number:
        prefix = "0" + letter
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        digits = "0" + digits
    return prefix, digits


def _float(value: float, flags: str, precision: int | None, letter: str) -> tuple[str, str]:
    sign = _sign(math.copysign(1, value) < 0, flags)
    if letter in "aA" and math.isfinite(value):
        prefix, digits = sign + "0x", _hexadecimal(abs(value), precision, "#" in flags)
    else:
        style = "f" if letter in "aA" else letter
        alternate = "#" if "#" in flags else ""
        prefix, digits = (
            sign,
            format(abs(value), f"{alternate}.{6 if precision is None else precision}{style}"),
        )
    return (prefix.upper(), digits.upper()) if letter.isupper() else (prefix, digits)


def _hexadecimal(value: float, precision: int | None, keep_point: bool) -> str:
    mantissa, exponent = value.hex().removeprefix("0x").split("p")
    whole, fraction = mantissa.split(".")
    if precision is None:
        fraction = fraction.rstrip("0")
    elif precision < len(fraction):
        rounded = format(round(float.fromhex(mantissa) * 16**precision), "x").zfill(precision + 1)
        whole, fraction = rounded[0], rounded[1:]
    fraction = fraction.ljust(precision or 0, "0")
    return f"{whole}{'.' if fraction or keep_point else ''}{fraction}p{exponent}"


def split_records(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The kind and the body of each record."""
    at = 0
    while at + RECORD_HEADER.size <= len(data):
        size, kind = RECORD_HEADER.unpack_from(data, at)
        if size < RECORD_HEADER.size:
            return
        yield kind, data[at + RECORD_HEADER.size : at + size]
        at += size
