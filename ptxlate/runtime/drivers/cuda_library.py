"""Checked calls into NVIDIA's driver through cuda-bindings."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ptxlate.errors import PtxlateError


class Cuda:
    """The driver's functions, bound to the primary context of one GPU, which PyTorch and CuPy use too."""

    def __init__(self, index: int) -> None:
        try:
            from cuda.bindings import driver
        except ImportError:
            raise PtxlateError("the cuda device needs cuda-bindings: install ptxlate[cuda]") from None
        self.api: Any = driver
        self.index = index
        try:
            self._checked(driver.cuInit, 0)
        except PtxlateError as error:
            raise PtxlateError(f"no NVIDIA GPU with a working driver was found ({error})") from None
        (count,) = self._checked(driver.cuDeviceGetCount)
        if index >= count:
            raise PtxlateError(f"there is no device cuda:{index}; CUDA finds {count}, numbered from 0")
        (self.device,) = self._checked(driver.cuDeviceGet, index)
        # Never released: pinned arrays live in it, and may outlast their device.
        (self._context,) = self._checked(driver.cuDevicePrimaryCtxRetain, self.device)

    @contextmanager
    def current(self) -> Iterator[None]:
        self._checked(self.api.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self.api.cuCtxPopCurrent()

    def call(self, function: Any, *arguments: object, tolerate: int = 0) -> list[Any]:
        """The results of `function`. The status `tolerate` is no error, and comes back as the only result."""
        with self.current():
            return self._checked(function, *arguments, tolerate=tolerate)

    def attribute(self, name: str) -> int:
        attribute = getattr(self.api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self._checked(self.api.cuDeviceGetAttribute, attribute, self.device)[0])

    def _checked(self, function: Any, *arguments: object, tolerate: int = 0) -> list[Any]:
        try:
            status, *results = function(*arguments)
        except RuntimeError as error:  # a library or a symbol is missing
            reason = str(error).strip().partition("\n")[0]
            raise PtxlateError(f"cuda:{self.index}: {function.__name__} failed: {reason}") from None
        if not status:
            return list(results)
        if status == tolerate:
            return [status]
        raise PtxlateError(f"cuda:{self.index}: {function.__name__} failed with {status.name}")
