"""Runs a case on a device, and compares its translation with the golden one."""

from __future__ import annotations

import difflib
import os
from pathlib import Path
from typing import TYPE_CHECKING

import ptxlate
from ptxlate.cases.case import Case, label, write_file
from ptxlate.cases.compare import differences
from ptxlate.compiler.files import mapped
from ptxlate.errors import PtxlateError, SourceError

if TYPE_CHECKING:
    from ptxlate.runtime.device import Device

GOLDEN_ARCH = "gfx1100"
_GOLDEN_FOLDER = "expected_ll"
_DIFF_LINES = 60


def check_results(case: Case, device: Device) -> list[str]:
    """Lines that say how the case fails on `device`; none if it passes."""
    try:
        results, _ = case.launch.run(device, case.launch.find_kernel(device.load(case.ptx)))
    except PtxlateError as error:
        # The quoted source line is left out, lest a comment on it satisfy the case.
        said = error.summary if isinstance(error, SourceError) else str(error)
        if case.error and case.error in said:
            return []
        wanted = [f"expected an error with {case.error!r}, but got:"] if case.error else []
        return wanted + str(error).splitlines()
    if case.error:
        return [f"expected an error with {case.error!r}, but the kernel ran"]
    problems = []
    for key, buffer in case.launch.buffers().items():
        if buffer.expected is not None:
            lines = differences(buffer.element, results[key], buffer.expected, buffer.tolerance)
            problems += [f"{label(key)}: {lines[0]}", *lines[1:]] if lines else []
    return problems


def golden_path(case: Case) -> Path:
    """For `tests/ptx/NAME.toml`, `tests/expected_ll/NAME.ll`."""
    return case.path.resolve().parent.parent / _GOLDEN_FOLDER / f"{case.path.stem}.ll"


def has_golden(case: Case) -> bool:
    """Goldens are kept only where their folder exists, and only for what translates."""
    return case.error is None and os.path.isdir(golden_path(case).parent)


def check_golden(case: Case) -> list[str]:
    """The diff from the golden IR to today's; no lines if they are the same."""
    path = golden_path(case)
    if not os.path.isfile(path):
        return [f"{path} is missing; `ptxlate test --update` writes it"]
    with mapped(path) as data:
        golden = data[:].decode(errors="replace")
    today = _translation(case)
    diff = list(
        difflib.unified_diff(golden.splitlines(), today.splitlines(), str(path), "today", lineterm="")
    )
    if len(diff) > _DIFF_LINES:
        diff[_DIFF_LINES:] = [f"... and {len(diff) - _DIFF_LINES} more lines"]
    return [*diff, "if the change is meant, `ptxlate test --update` rewrites the golden"] if diff else []


def update_golden(case: Case) -> None:
    if case.error is None:
        write_file(golden_path(case), _translation(case).encode())


def _translation(case: Case) -> str:
    kernels = None if case.launch.kernel is None else [case.launch.kernel]
    return ptxlate.compile(case.ptx, arch=GOLDEN_ARCH, kernels=kernels).ir
