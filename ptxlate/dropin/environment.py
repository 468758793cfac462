"""The environment in which a program gets our libraries, and a device behind them."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from ptxlate.dropin import CAPABILITY, build
from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.hip_library import Unavailable, library_path
from ptxlate.targets import DEFAULT_ARCH, find_target

# Under LD_AUDIT, the dynamic loader has only a small reserve for the libraries' thread-local data.
# Each thread's stack pays for a larger one.
_TUNABLE = "glibc.rtld.optional_static_tls=32768"


def why_no_gpu() -> str | None:
    """None if HIP finds one."""
    try:
        hip = ctypes.CDLL(library_path("amdhip64"))
    except Unavailable as error:
        return error.problem
    count = ctypes.c_int()
    return None if hip.hipGetDeviceCount(ctypes.byref(count)) == 0 and count.value else "HIP finds no AMD GPU"


def environment(
    base: Mapping[str, str],
    device: str,
    *,
    trace: bool = False,
    capability: int = CAPABILITY,
    libraries: Path | None = None,
) -> dict[str, str]:
    folder = libraries or build.libraries()
    if any(character in str(folder) for character in ":;"):
        raise PtxlateError(f"the dynamic loader cannot take a path with a colon or a semicolon: {folder}")
    result = dict(base) | _device_settings(device, folder) | ({"PTXLATE_TRACE": "1"} if trace else {})
    result |= {
        "PTXLATE_CAPABILITY": str(capability),
        "PTXLATE_PYTHON": sys.executable,
        "PTXLATE_PYTHON_PATH": ":".join(os.path.abspath(path) for path in sys.path),
    }
    for name, first in (
        ("LD_AUDIT", folder / build.LOADER),
        ("LD_LIBRARY_PATH", folder),
        ("GLIBC_TUNABLES", _TUNABLE),
    ):
        others = [one for one in base.get(name, "").split(":") if one and not one.endswith(build.LOADER)]
        result[name] = ":".join(dict.fromkeys([str(first), *others]))
    return result


def _device_settings(device: str, folder: Path) -> dict[str, str]:
    kind, colon, detail = device.partition(":")
    if kind == "emu":
        return _emulator_settings(detail if colon else DEFAULT_ARCH, str(folder / build.EMULATED_HIP))
    if kind != "hip" or (colon and not (detail.isascii() and detail.isdigit())):
        raise PtxlateError(f"unknown device {device!r}; expected hip, hip:INDEX, emu or emu:ARCH")
    hip = library_path("amdhip64")
    from rocm.bindings.util.paths import get_library_path  # hipBLAS is large, and loaded only if it is used

    settings = {"PTXLATE_HIP": hip, "PTXLATE_HIPBLAS": os.fsdecode(get_library_path("hipblas"))}
    return settings | ({"HIP_VISIBLE_DEVICES": detail} if colon else {})


def _emulator_settings(details: str, library: str) -> dict[str, str]:
    arch, strict, seed = details.partition(":strict")
    settings = {
        "PTXLATE_EMULATED_ARCH": find_target(arch).name,
        "PTXLATE_HIP": library,
        "PTXLATE_HIPBLAS": library,
    }
    if strict:
        from ptxlate.emulator.machine import STRICT_VARIABLE, read_seed

        settings[STRICT_VARIABLE] = str(read_seed(seed.removeprefix("=") or "0", f"'emu:{details}'"))
    return settings
