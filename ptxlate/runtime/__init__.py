"""Runs kernels: one `Device` interface over HIP, the emulator and CUDA.

`compile` imports this package to learn which GPU is installed, so nothing heavy is imported here.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ptxlate.errors import PtxlateError
from ptxlate.targets import DEFAULT_ARCH, find_target

if TYPE_CHECKING:
    from ptxlate.runtime.device import Device
    from ptxlate.runtime.drivers.base import Driver


def installed_arch() -> str | None:
    """The architecture of the first AMD GPU as HIP names it, or None without one."""
    from ptxlate.runtime.drivers.hip_library import Hip

    try:
        return str(Hip(0).properties().gcnArchName)
    except PtxlateError:
        return None


def open_device(name: str | None = None) -> Device:
    """Open `hip`, `hip:INDEX`, `emu`, `emu:ARCH`, `cuda` or `cuda:INDEX`.

    The default is the first AMD GPU, and the emulator where there is none. `:strict` or `:strict=SEED`
    after the emulator's name makes it as unkind as hardware may be.
    """
    from ptxlate.runtime.device import Device

    if name is None:
        name = "hip" if installed_arch() else "emu"
    return Device(_open_driver(name))


def _open_emulator(details: str) -> Driver:
    from ptxlate.emulator.machine import Machine, read_seed
    from ptxlate.runtime.drivers.emulated import EmulatedDriver
    from ptxlate.runtime.drivers.emulated_strict import StrictDriver

    arch, strict, setting = details.partition(":strict")
    seed = read_seed(setting.removeprefix("=") if setting else "0", f"'emu{details}'") if strict else None
    machine = Machine(find_target(arch[1:] if arch else DEFAULT_ARCH), seed)
    return EmulatedDriver(machine) if machine.seed is None else StrictDriver(machine)


def _open_driver(name: str) -> Driver:
    kind, colon, detail = str(name).partition(":")
    if kind == "emu":
        return _open_emulator(colon + detail)
    index = detail if colon else "0"
    numbered = index.isascii() and index.isdigit() and len(index) < 10
    if kind == "hip" and numbered:
        from ptxlate.runtime.drivers.hip import HipDriver

        return HipDriver(int(index))
    if kind == "cuda" and numbered:
        from ptxlate.runtime.drivers.cuda import CudaDriver

        return CudaDriver(int(index))
    raise PtxlateError(f"unknown device {name!r}; expected hip, hip:INDEX, emu, emu:ARCH, cuda or cuda:INDEX")
