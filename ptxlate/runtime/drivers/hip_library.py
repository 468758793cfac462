"""Checked calls into the HIP runtime through hip-python, and why there is no GPU when there is none."""

from __future__ import annotations

import ctypes
import os
from typing import Any

from ptxlate.errors import PtxlateError

VISIBILITY_VARIABLES = ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
_WAY_OUT = "`ptxlate doctor` says more, and the device `emu` needs no GPU"
_INSTALL = "install ROCm 6 or later, and set ROCM_PATH if it is not in its usual folder"


class Unavailable(PtxlateError):
    """A part of ROCm, or a GPU for it, is missing."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}; {self.fix}. {_WAY_OUT}"


def library_path(name: str) -> str:
    """Where hip-python finds ROCm's library `name`, once that is known to load."""
    try:
        from rocm.bindings.util.paths import get_library_path
    except ImportError:
        raise Unavailable("hip-python is not installed", "install it, on x86-64 Linux") from None
    path = os.fsdecode(get_library_path(name))
    try:
        ctypes.CDLL(path)  # much quicker to fail than the import of the bindings
    except OSError as error:
        if os.path.isabs(path):  # the file is there, and what it needs is missing or too old
            fix = f"put {os.path.dirname(path)} on LD_LIBRARY_PATH"
            raise Unavailable(f"ROCm's lib{name} does not load ({error})", fix) from None
        raise Unavailable(f"ROCm's lib{name} was not found", _INSTALL) from None
    return path


def _why_no_gpu() -> str:
    hiding = [name for name in VISIBILITY_VARIABLES if name in os.environ]
    return f"check {' and '.join(hiding) or 'the driver, and the permissions of /dev/kfd'}"


class Hip:
    """HIP's functions, bound to one GPU."""

    def __init__(self, index: int) -> None:
        library_path("amdhip64")
        from rocm.bindings import hip

        self.api: Any = hip
        self.index = index
        status, count = self.api.hipGetDeviceCount()
        if status or not count:
            raise Unavailable(f"HIP finds no AMD GPU ({status.name})", _why_no_gpu())
        if index >= count:
            raise PtxlateError(f"there is no device hip:{index}; HIP finds {count}, numbered from 0")
        self.count: int = count

    def properties(self) -> Any:
        return self.call(self.api.hipGetDeviceProperties, self.index)[0]

    def call(self, function: Any, *arguments: object, tolerate: int = 0) -> list[Any]:
        """The results of `function`, run with this GPU as the thread's current one.

        The thread's own choice is put back afterwards, since PyTorch and CuPy rely on it.
        The status `tolerate` is no error, and comes back as the only result.
        """
        try:
            status, current = self.api.hipGetDevice()
            if status:
                raise self._failure(self.api.hipGetDevice, status)
            if current != self.index:
                self._select(self.index)
            try:
                status, *results = function(*arguments)
            finally:
                if current != self.index:
                    self._select(current)
        except (RuntimeError, ValueError) as error:  # a library, symbol or status that the bindings lack
            raise PtxlateError(f"hip:{self.index}: {function.__name__} failed: {error}") from None
        if not status:
            return list(results)
        if status == tolerate:
            return [status]
        raise self._failure(function, status)

    def _select(self, index: int) -> None:
        (status,) = self.api.hipSetDevice(index)
        if status:
            raise self._failure(self.api.hipSetDevice, status)

    def _failure(self, function: Any, status: Any) -> PtxlateError:
        self.api.hipGetLastError()  # or the next library to ask would take the error for its own
        return PtxlateError(f"hip:{self.index}: {function.__name__} failed with {status.name}")
