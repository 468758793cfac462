"""Writes functions.md from the table of `ptxlate exec`: python docs/functions.py"""

import re
import textwrap
from itertools import groupby
from pathlib import Path

from ptxlate.dropin import table

PAGE = Path(__file__).with_suffix(".md")
_INTRODUCTION = """\
# Functions under `ptxlate exec`

Generated from `ptxlate/dropin/functions` by `python docs/functions.py`. A name stands for its `_v2`,
per-thread and `_64` forms too. Those under "Lacking" return "not supported", as do the driver's forms with
32-bit pointers and the routines of the legacy `cublas.h`. [exec.md](exec.md#limits) lists refused arguments.
"""


def _plain(function: table.Function) -> str:
    return re.sub(r"_v\d$", "", function.name)


def page() -> str:
    cuda = [function for function in table.functions() if function.api != "hip"]
    served = {_plain(function) for function in cuda if function.expression}
    lines = [_INTRODUCTION]
    for subject, group in groupby(cuda, lambda function: function.subject):
        names = sorted({_plain(one) for one in group if one.expression or _plain(one) not in served})
        lines += [f"## {subject}", "", "```", *textwrap.wrap(" ".join(names), 110), "```", ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
