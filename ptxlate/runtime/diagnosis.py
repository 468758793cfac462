"""What stands between this machine and a kernel on an AMD GPU, and how to remove it."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from ptxlate import __version__
from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.hip_library import VISIBILITY_VARIABLES, Hip, Unavailable, library_path
from ptxlate.targets import find_target

_VARIABLES = ("ROCM_PATH", "ROCM_HOME", "HSA_OVERRIDE_GFX_VERSION", *VISIBILITY_VARIABLES)
_AMD_VENDOR = "0x1002"
_GPU_CLASSES = ("0x03", "0x12")  # PCI's display controllers and processing accelerators


class Finding(NamedTuple):
    subject: str
    found: str
    fix: str = ""


def diagnose(root: Path = Path("/")) -> Iterator[Finding]:
    """`root` is where /dev and /sys are looked for."""
    packages = ", ".join(f"{name} {_version(name)}" for name in ("llvmlite", "numpy", "hip-python"))
    yield Finding("ptxlate", f"{__version__}; {packages}")
    yield Finding("system", f"Python {platform.python_version()}, {platform.platform()}")
    settings = [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ]
    yield Finding("environment", " ".join(settings) or "no ROCm settings")
    yield _hardware(root)
    yield from _permissions(root)
    yield from _rocm()


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(not installed)"


def _hardware(root: Path) -> Finding:
    found = []
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        with suppress(OSError):
            vendor, kind, model = (
                (device / name).read_text().strip() for name in ("vendor", "class", "device")
            )
            if vendor == _AMD_VENDOR and kind.startswith(_GPU_CLASSES):
                found.append(f"AMD GPU {model} at {device.name}")
    return Finding("PCI bus", ", ".join(found) or "no AMD GPU")


def _permissions(root: Path) -> Iterator[Finding]:
    kfd = root / "dev/kfd"
    if not kfd.exists():
        if (root / "dev/dxg").exists():
            yield Finding("driver", "/dev/dxg: GPUs are reached through WSL")
        else:
            fix = "load the amdgpu kernel driver; give a container `--device /dev/kfd --device /dev/dri`"
            yield Finding("driver", "there is no /dev/kfd", fix)
        return
    nodes = sorted(root.glob("dev/dri/renderD*"))
    if not nodes:
        yield Finding("driver", "there is no /dev/dri/renderD*", "give a container `--device /dev/dri`")
    for node in (kfd, *nodes):
        name = f"/{node.relative_to(root)}"
        if os.access(node, os.R_OK | os.W_OK):
            yield Finding("permissions", f"{name} can be read and written")
        else:
            fix = f"run `sudo usermod -aG {_group(node)} $USER`, and log in again"
            yield Finding("permissions", f"{name} is closed to this user", fix)


def _group(node: Path) -> str:
    try:
        group = node.group()
    except (KeyError, OSError):
        return "render"
    return "render" if group == "root" else group


def _rocm() -> Iterator[Finding]:
    try:
        yield Finding("HIP runtime", library_path("amdhip64"))
    except Unavailable as error:
        yield Finding("HIP runtime", error.problem, error.fix)
        return
    try:
        yield from _gpus()
    except Unavailable as error:
        yield Finding("GPU", error.problem, error.fix)
    try:
        yield Finding("hipBLAS", library_path("hipblas"))
    except Unavailable:
        yield Finding(
            "hipBLAS", "not found, or does not load", "install ROCm's hipblas, if you use `device.blas`"
        )


def _gpus() -> Iterator[Finding]:
    first = Hip(0)
    (version,) = first.call(first.api.hipRuntimeGetVersion)
    yield Finding("HIP version", f"{version // 10_000_000}.{version // 100_000 % 100}.{version % 100_000}")
    for index in range(first.count):
        gpu = Hip(index).properties()
        found = f"{gpu.name}, {gpu.gcnArchName}, {gpu.totalGlobalMem >> 20} MiB"
        try:
            yield Finding(f"hip:{index}", f"{found}, {find_target(gpu.gcnArchName).family}")
        except PtxlateError as error:
            fix = f"{error}; HSA_OVERRIDE_GFX_VERSION can present a GPU as another of its family"
            yield Finding(f"hip:{index}", found, fix)
