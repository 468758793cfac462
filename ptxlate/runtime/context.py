"""What the objects of one open device share: its driver, what it has to release, and its output."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ptxlate.errors import PtxlateError
from ptxlate.runtime.drivers.base import DEFAULT_STREAM, Driver
from ptxlate.runtime.output import Output


class Context:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.output = Output(driver)
        self.closed = False
        self._failed = False
        self._releases: dict[object, Callable[[], object]] = {}

    def own(self, holder: object, release: Callable[..., object], *arguments: object) -> Callable[[], object]:
        """Call `release` once: when `holder` is collected, the device closes or the result is called."""
        key = object()
        self._releases[key] = once = on_collection(holder, _forget, self._releases, key, release, *arguments)
        return once

    def require_open(self) -> None:
        if self.closed:
            raise PtxlateError(f"the device {self.driver.name} is closed")

    def require_own(self, owner: Context, what: str) -> None:
        if owner is not self:
            raise PtxlateError(
                f"the {what} belongs to another device: it came from a different "
                f"open_device({owner.driver.name!r})"
            )

    def wait(self, block: Callable[[], None]) -> None:
        """Wait by calling `block`, then print what kernels have printed."""
        self.require_open()
        try:
            block()
            self.output.flush()
        except PtxlateError as error:
            raise self.explain(error) from None

    def wait_for_stream(self, stream: int = DEFAULT_STREAM) -> None:
        self.wait(partial(self.driver.synchronize_stream, stream))

    def explain(self, failure: PtxlateError) -> PtxlateError:
        """The error to raise for a kernel's failure: with the assertions that failed, if any did."""
        self._failed = True
        assertions = self.output.salvage()
        return PtxlateError(f"{assertions}{failure}") if assertions else failure

    def close(self) -> None:
        if self.closed:
            return
        failed_before = self._failed  # a GPU keeps repeating a failure that the caller has already had
        try:
            self.wait(self.driver.synchronize)
        except PtxlateError:
            if not failed_before:
                raise
        finally:
            self.closed = True
            for release in reversed(self._releases.copy().values()):
                release()
            self.output.close()


def on_collection(holder: object, release: Callable[..., None], *arguments: object) -> Callable[[], object]:
    """Call `release` once, when `holder` is collected or the result is called."""
    finalizer = weakref.finalize(holder, _quietly, release, *arguments)
    finalizer.atexit = False  # the vendor's runtime may be gone by then, and the system frees all
    return finalizer


def _quietly(release: Callable[..., None], *arguments: object) -> None:
    """After a kernel's failure a GPU refuses every call; the next wait reports that."""
    with suppress(PtxlateError):
        release(*arguments)


def _forget(
    releases: dict[object, Any], key: object, release: Callable[..., None], *arguments: object
) -> None:
    del releases[key]
    release(*arguments)
