"""Writes instructions.md from the compiler's rules: python docs/instructions.py"""

import re
from pathlib import Path

from ptxlate.isa.forms import REFUSALS, RULES, Rule
from ptxlate.lower import rules, special

PAGE = Path(__file__).with_suffix(".md")
_INTRODUCTION = """\
# Supported instructions

Generated from the compiler's rules by `python docs/instructions.py`. `{{.x}}` is optional, and `.(x y)` is
one of the words. Modifiers may come in any order. A rule may still refuse a combination that PTX does not
have. All {count} keywords below work on every GPU; [differences.md](differences.md) says where a result may
differ from NVIDIA's.
"""


def _syntax(rule: Rule) -> str:
    text = rule.keyword
    for slot in rule.slots:
        words = slot.words[0] if len(slot.words) == 1 else f"({' '.join(slot.words)})"
        text += f"{{.{words}}}" if slot.optional else f".{words}"
    return text


def _grouped(causes: dict[str, str]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for name, cause in causes.items():
        groups.setdefault(cause, []).append(f"`{name}`")
    shown = {
        cause: names if len(names) < 8 else [names[0], "...", names[-1]] for cause, names in groups.items()
    }
    return [f"| {', '.join(names)} | {cause} |" for cause, names in shown.items()]


def page() -> str:
    lines = [_INTRODUCTION.format(count=len(RULES))]
    for chapter in rules.CHAPTERS:
        own = [
            rule for group in RULES.values() for rule in group if rule.lower.__module__ == chapter.__name__
        ]
        if own:
            title = re.split(r"[.:]\s", f"{chapter.__doc__} ")[0]
            lines += [f"## {title}", "", "```", *sorted({_syntax(rule) for rule in own}), "```", ""]
    registers = ", ".join(f"`{name}`" for name in sorted([*special.VECTORS, *special.SCALARS]))
    lines += ["## Special registers", "", registers, ""]
    lines += ["## Refused", "", "Only the kernel that has one fails; the module's others still compile.", ""]
    lines += ["| What | Why |", "|---|---|", *_grouped(REFUSALS), *_grouped(special.REFUSED)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
