"""The table of functions in `functions/`, from which the libraries' stubs, the trace and the docs are made.

A row gives one or more names, their parameters, marks, and the C expression that does the work:

    cudaEventQuery cuEventQuery(event event) [context] = event_query(event)

- A name's prefix says which library has it. `{S,D}` in a name stands for each of the choices.
- `@12` or `@13` after a name keeps it to that release of the runtime. For the driver, `@12030` is
  the first version for which `cuGetProcAddress` gives this form.
- A parameter is a kind from `generate.KINDS` and a name. A name alone is a pointer.
- A call needs a current context that has not failed, unless its marks say otherwise: `free` needs
  nothing, `init` a started library, and with `owner` the driver also does without a current context.
  A capture may forbid an `unsafe` call. `raw:KIND` returns that kind in place of a status, unchecked.
- The expression may use `work`, a `Work` to fill in; `DEFAULT`, the default stream; and `DRIVER`,
  which is true in the driver API. `a ?: b` does b unless a fails.
- A function that uses a stream also gets its form for per-thread default streams.
- Names without parameters or an expression are functions that we lack. `+` after one says that it
  has a per-thread form.

`## ` starts a subject and `# ` a comment. An indented line continues the row above it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

_FOLDER = Path(__file__).with_name("functions")
_ROW = re.compile(r"([^(]+)(?:\((.*?)\) *(?:\[(.*?)\])? *(?:= *(.+))?)?")
_CHOICES = re.compile(r"\{(.*?)\}")
_PREFIXES = {"hip": "hip", "cublasLt": "cublasLt", "cublas": "cublas", "cuda": "cudart", "cu": "cuda"}


class Library(NamedTuple):
    api: str
    release: int  # of CUDA; the driver serves all

    @property
    def soname(self) -> str:
        return f"lib{self.api}.so.{self.release}"


LIBRARIES = {
    library.soname: library
    for library in (
        Library("cuda", 1),
        *(Library(api, release) for api in ("cudart", "cublas", "cublasLt") for release in (12, 13)),
    )
}


class Parameter(NamedTuple):
    kind: str
    name: str


@dataclass(frozen=True)
class Function:
    name: str
    version: int  # the number after `@`, or zero
    subject: str
    parameters: tuple[Parameter, ...]
    marks: tuple[str, ...]
    expression: str  # empty if we lack the function
    has_streams: bool

    @property
    def api(self) -> str:
        return next(api for prefix, api in _PREFIXES.items() if self.name.lstrip("_").startswith(prefix))

    @property
    def hipblas_name(self) -> str | None:
        """The function of hipBLAS that does this one's work, if one does it alone."""
        target, _, change = self.expression.partition(":")
        old, _, new = change.partition("=")
        return "hip" + self.name[2:].removesuffix("_v2").replace(old, new) if target == "hipblas" else None

    def is_in(self, library: Library) -> bool:
        return self.api == library.api and (self.api == "cuda" or self.version in (0, library.release))

    @property
    def forms(self) -> dict[str, str]:
        """Each exported name, by the suffix that makes it: for per-thread streams, or for 64-bit sizes."""
        suffixes = [""]
        if self.api in ("cudart", "cuda") and self.has_streams:
            waits = re.search("Mem(cpy|set)", self.name) and "Async" not in self.name
            suffixes.append("_ptds" if waits else "_ptsz")
        if self.api == "cublas" and (
            any(p.kind == "count" for p in self.parameters) or (self.has_streams and not self.expression)
        ):
            suffixes.append("_64")
        return {suffix: self.name + suffix for suffix in suffixes}


@cache
def functions() -> tuple[Function, ...]:
    return tuple(function for path in sorted(_FOLDER.glob("*.txt")) for function in _read(path))


@cache
def exports(soname: str) -> dict[str, bool]:
    """The functions of one of `LIBRARIES`, and whether each works or only says that it is not supported."""
    ours = (function for function in functions() if function.is_in(LIBRARIES[soname]))
    return {name: bool(function.expression) for function in ours for name in function.forms.values()}


def support(soname: str, function: str) -> Literal["served", "lacking"] | None:
    """None if we have no such library, or it does not export the function."""
    works = exports(soname).get(function) if soname in LIBRARIES else None
    return None if works is None else "served" if works else "lacking"


def _read(path: Path) -> Iterator[Function]:
    subject = ""
    for line in re.sub(r"\n +", " ", path.read_text()).splitlines():
        if line.startswith("## "):
            subject = line[3:]
        elif row := line and not line.startswith("#") and _ROW.fullmatch(line):
            names, listed, marks, expression = row.groups("")
            words = (("pointer", *one.split())[-2:] for one in listed.split(",") if one.strip())
            parameters = tuple(Parameter(*pair) for pair in words)
            streams = "DEFAULT" in expression or any(p.kind == "stream" for p in parameters)
            for word in (one for pattern in names.split() for one in _expanded(pattern)):
                name, _, version = word.rstrip("+").partition("@")
                yield Function(
                    name,
                    int(version or 0),
                    subject,
                    parameters,
                    tuple(marks.split()),
                    expression,
                    streams or word.endswith("+"),
                )


def _expanded(pattern: str) -> list[str]:
    if not (choices := _CHOICES.search(pattern)):
        return [pattern]
    before, after = pattern[: choices.start()], pattern[choices.end() :]
    return [name for choice in choices[1].split(",") for name in _expanded(before + choice + after)]
