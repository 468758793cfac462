"""The conformance workloads `quant` and `linalg`, beside clang's build of their sources."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks.native import clang
from benchmarks.native.measure import Job, Launch
from tests.conformance import suite

_NUMPY_TYPES = {"f": "float", "u": "uint"}
# Each statement of inline PTX, by a constant in it, as a port would write it.
_PORTED = {
    "0xba98": "negative = signs_of_bytes(bits << (7 - i));",
    "0xfedc": "signs = signs_of_bytes(y);",
    "0xa280": "widened = even_bytes_widened(x);",
    "0x64006400": "r = word & mask | 0x64006400;",
}


def _ported(source: Path) -> str:
    def port(statement: re.Match[str]) -> str:
        return next(text for constant, text in _PORTED.items() if constant in statement[0])

    return re.sub(r"asm\(.*\);", port, source.read_text())


def _label(kernel: str) -> str:
    return re.sub(r"_Z7mat_vecI\d(\w+?)Ev.*", r"mat_vec<\1>", kernel)


def jobs(arch: str, device_libs: Path | None) -> Iterator[Job]:
    for case in suite.load("^(quant|linalg)/", suite.CASES / "workloads"):
        spec = case.spec
        launch = Launch(tuple(spec["grid"]), tuple(spec["block"]), spec.get("shared", 0))
        yield Job(
            label=_label(spec["kernel"]),
            source=case.source,
            kernel=spec["kernel"],
            native=clang.build(_ported(case.source.with_suffix(".cu")), arch, device_libs),
            launch=launch,
            native_launch=launch,
            arguments=case.arguments(),
            outputs={
                check["arg"]: _NUMPY_TYPES[check["as"][0]] + check["as"][1:] for check in spec["checks"]
            },
            check=case.mismatches,
        )
