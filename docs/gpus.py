"""Writes the first table of gpus.md from the targets and their matrix cores: python docs/gpus.py"""

import re
from pathlib import Path

from ptxlate.plan.matrix_cores import METHODS
from ptxlate.targets import TARGETS, Target

PAGE = Path(__file__).with_suffix(".md")
_COLUMNS = {
    "f16": ("f16", "f16", False),
    "f16 sums": ("f16", "f16", True),
    "bf16": ("bf16", "bf16", False),
    "s8, u8": ("s8", "s8", False),
    "e4m3": ("e4m3", "e4m3", False),
    "e5m2": ("e5m2", "e5m2", False),
    "tf32": ("tf32", "tf32", False),
    "f64": ("f64", "f64", False),
}
_FULLY_RUN = {"RDNA2": "gfx1030", "RDNA3": "gfx1100", "RDNA4": "gfx1201", "CDNA3": "gfx942"}
_PARTLY_RUN = ("gfx1151", "gfx90a", "gfx950")


def _checked(target: Target) -> str:
    if target.name in _FULLY_RUN.values():
        return "all cases"
    if target.name in _PARTLY_RUN:
        return "matrix cases"
    return f"as {_FULLY_RUN[target.family]}"


def _cell(target: Target, key: tuple[str, str, bool]) -> str:
    method = METHODS[target.family].get(key)
    if method is None:
        return "no"
    if (key[2] and "float" in method.sums) or method.operand == "float":
        return "as f32"
    return {"widen": "as f16", "fnuz": "as FNUZ"}.get(method.recoding, "yes")


def table() -> str:
    head = ["GPU", "Family", "Products", "Lanes", "Shared memory", "Emulated", *_COLUMNS]
    rows = [head, ["---"] * len(head)]
    for target in TARGETS.values():
        facts = target.name, target.family, target.products, str(target.wave_size)
        cells = [_cell(target, key) for key in _COLUMNS.values()]
        rows.append([*facts, f"{target.shared_bytes // 1024} KiB", _checked(target), *cells])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page() -> str:
    return re.sub(r"^\| GPU \|.*\n(\|.*\n)*", table(), PAGE.read_text(), count=1, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(page())
