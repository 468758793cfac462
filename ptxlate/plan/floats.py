"""The floating-point mode, of which PTX gives each instruction its own and AMD keeps one in a register.

A kernel runs rounding to nearest, unless all that rounds in it has one other direction, and flushes f32
subnormals if its instructions ask for that. Additions and multiplications that need another mode switch
to it and back. All other instructions round by code, and flush by code where the mode does not.
"""

from __future__ import annotations

import enum
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from ptxlate.ir.kernel import Kernel
from ptxlate.isa.forms import Form, Trait
from ptxlate.isa.types import BF16, TYPES

DIRECTED = ("rz", "rm", "rp")
ROUNDING_CODES = {"rn": 0, "rp": 1, "rm": 2, "rz": 3}
_F32_RANGE = ("f32", "f32x2", *BF16)


class Mode(NamedTuple):
    rounding: int  # the register's field, in which f32 has the low half
    flush: bool  # of f32


class Subnormals(enum.Enum):
    """What an instruction needs of the mode for f32 subnormals."""

    EITHER = enum.auto()
    FLUSHED = enum.auto()
    KEPT = enum.auto()
    KEPT_BY_KERNEL = enum.auto()  # it cannot switch the mode for itself


@dataclass(frozen=True)
class FloatPlan:
    default: Mode
    modes: Mapping[Form, Mode | None]  # that an instruction switches to, if it does
    may_switch: bool
    converts_bf16: bool  # the hardware rounds f32 to bf16 as PTX does

    @property
    def flushes(self) -> bool:
        return self.default.flush


def _conversion_sees_subnormals(form: Form) -> bool:
    target, source = form.words["dtype"], form.words["type"]
    if source == "f64":
        return target in _F32_RANGE
    rounding = form.words.get("rnd", "rn")
    outward = rounding in ("rmi", "rpi") or (rounding in ("rm", "rp") and target == "f16")
    return source in _F32_RANGE and (outward or target == "f64" or ("sat" in form.words and target == "f32"))


@cache
def subnormals(form: Form) -> Subnormals:
    words = form.words
    type = words.get("type")
    if "ftz" in words and (type in _F32_RANGE or words.get("dtype") == "f32"):
        return Subnormals.FLUSHED
    if form.has(Trait.CONVERTS):
        sees = _conversion_sees_subnormals(form)
    elif form.has(Trait.ATOMIC):  # on global memory, f32 atomics flush; a tensor's type may be any
        sees = type in (None, *BF16) or (type == "f32" and form.space != "global")
    elif type in _F32_RANGE and form.has(Trait.MODAL):
        return Subnormals.KEPT
    else:
        sees = type in _F32_RANGE and not form.has(Trait.MODELESS)
    return Subnormals.KEPT_BY_KERNEL if sees else Subnormals.EITHER


def has_floats(form: Form) -> bool:
    return any(TYPES[word].kind in ("float", "format") for word in form.words.values() if word in TYPES)


def plan_floats(kernel: Kernel) -> FloatPlan:
    needs = Counter[Subnormals]()
    for form, uses in kernel.uses.items():
        needs[subnormals(form)] += len(uses)
    flushes = needs[Subnormals.FLUSHED] > needs[Subnormals.KEPT] and not needs[Subnormals.KEPT_BY_KERNEL]
    default = Mode(0, flushes)
    modes = {form: _mode_of(form, default) for form in kernel.uses}
    # Spread threads find their place by division.
    if kernel.layout.name != "spread" and (only := _only_mode(modes, flushes)):
        default, modes = only, {form: mode and only for form, mode in modes.items()}
    may_switch = any(modes.values()) or kernel.has(Trait.SWITCHES_MODE)
    return FloatPlan(default, modes, may_switch, "bf16_convert" in kernel.target.features and not flushes)


def _mode_of(form: Form, default: Mode) -> Mode | None:
    if not form.has(Trait.MODAL):
        return None
    rounding = form.words.get("rnd", "rn")
    if form.words.get("type", form.words.get("atype")) == "f64":
        return Mode(ROUNDING_CODES[rounding] << 2, default.flush) if rounding in DIRECTED else None
    mode = Mode(ROUNDING_CODES[rounding], "ftz" in form.words)
    return mode if form.words.get("type") in _F32_RANGE and mode != default else None


def _only_mode(modes: Mapping[Form, Mode | None], flushes: bool) -> Mode | None:
    """The directed mode that serves the whole kernel, if there is one."""
    rounding = [f for f in modes if f.has(Trait.USES_FLOATS) or (has_floats(f) and not f.has(Trait.EXACT))]
    for form in rounding:
        mode = modes[form]
        if not mode or mode.flush != flushes or form.words.get("type") not in ("f32", "f32x2", "f64"):
            return None
    directions = {form.words.get("rnd") for form in rounding}
    return Mode(ROUNDING_CODES[directions.pop() or "rn"] * 0b0101, flushes) if len(directions) == 1 else None
