"""hipBLAS's interface: handles, and a call's arguments. A call waits for its stream, and then runs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ptxlate.dropin import table
from ptxlate.dropin.emulated.hip import Hip
from ptxlate.dropin.emulated.operands import LETTERS, TYPES, Operands, require
from ptxlate.dropin.emulated.routines import ROUTINES
from ptxlate.dropin.remote import Refusal

_EXECUTION_FAILED, _INVALID_ENUM = 5, 10
_CONSTANTS: dict[str, dict[int, Any]] = {
    "op": {111: "N", 112: "T", 113: "C"},
    "fill": {121: "U", 122: "L"},
    "diag": {131: "N", 132: "U"},
    "side": {141: "L", 142: "R"},
    "compute": {0: np.dtype("f2"), 2: np.dtype("f4"), 7: np.dtype("f8"), 9: np.dtype("i4")},
}
_NAME = re.compile(
    r"hipblas(?:I|[SD](?=[cz](?:asum|nrm2)))?"  # an index, or a complex vector's real measure
    r"(?:(?!\w+Ex)(?P<letter>[HSDCZsdcz])(?:[sd](?=scal|rot))?)?"
    r"(?P<routine>\w+?)(?P<strided>Strided)?(?P<batched>Batched)?(?:Ex)?(?P<wide>_64)?"
)


@dataclass
class _Handle:
    stream: int = 0
    on_device: bool = False


@cache
def _parameters() -> dict[str, tuple[table.Parameter, ...]]:
    return {f.hipblas_name: f.parameters[1:] for f in table.functions() if f.hipblas_name}


class Hipblas:
    def __init__(self, hip: Hip) -> None:
        self._hip = hip

    def call(self, name: str, words: list[int]) -> None:
        if name == "hipblasCreate":
            self._hip.new(words[0], _Handle())
        elif name == "hipblasDestroy":
            del self._hip.objects[words[0]]
        elif name == "hipblasSetStream":
            self._hip.objects[words[0]].stream = words[1]
        elif name == "hipblasSetPointerMode":
            self._hip.objects[words[0]].on_device = bool(words[1])
        else:
            self._run(name, self._hip.objects[words[0]], words[1:])

    def _run(self, name: str, handle: _Handle, words: list[int]) -> None:
        parts, parameters = _NAME.fullmatch(name), _parameters()[name.removesuffix("_64")]
        assert parts
        values = {one.name: _value(one.kind, word) for one, word in zip(parameters, words, strict=True)}
        values["index_type"] = np.dtype("i8" if parts["wide"] else "i4")
        dtype = LETTERS[(parts["letter"] or "S").upper()]
        operands = Operands(self._hip.space, parts["routine"].lower(), dtype, values, handle.on_device)
        operands.real_scalars = {one.name for one in parameters if one.kind == "real"}
        operands.tables = bool(parts["batched"] and not parts["strided"])
        try:
            self._hip.queue(handle.stream).wait()
        except Refusal:
            raise Refusal(_EXECUTION_FAILED) from None
        require(values.get("batch", 1) >= 0)
        with np.errstate(all="ignore"):  # infinities and NaNs are results like any other
            for member in range(values.get("batch", 1)):
                operands.member = member
                ROUTINES[operands.routine](operands)


def _value(kind: str, word: int) -> Any:
    if kind not in _CONSTANTS:
        return TYPES.get(word) if kind == "type" else word
    require(word in _CONSTANTS[kind], _INVALID_ENUM)
    return _CONSTANTS[kind][word]
