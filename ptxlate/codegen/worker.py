"""Calls functions in a reusable child process, whose death is an error message.

The child is a fresh interpreter, not one from `multiprocessing`, which would run the user's script
again, refuses daemon processes as parents, and is unsafe beside threads or a GPU runtime.
"""

from __future__ import annotations

import atexit
import os
import pickle
import re
import signal
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from threading import Thread
from typing import Any

from ptxlate import debug
from ptxlate.errors import PtxlateError

# Replies share a pipe with whatever LLVM prints, so that neither can fill up unread.
_REPLY = b"\0ptxlate reply\n"
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[2:];"
    "from ptxlate.codegen.worker import serve; serve(int(sys.argv[1]))"
)
# LLVM's own way to name the kernel, without which equal causes read the same.
_FUNCTION = re.compile(r"<unknown>:0:0: (in function \S+ .*?\): )?")
_RETIREMENT_BYTES = 700 << 20  # a child that has grown past this is replaced
_KEPT_IDLE = 2
_LINES_SHOWN = 6
_WATCH_SECONDS = 0.2

# By parent process, since after a fork the children are still the first parent's.
_idle: defaultdict[int, deque[Worker]] = defaultdict(deque)


class Worker:
    """For one thread at a time, except that any may `stop` it."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._switches: tuple[str, ...] = ()  # LLVM takes its options once, as the child starts
        self.stopped = False

    def start(self) -> subprocess.Popen[bytes]:
        """Have the child load LLVM while the caller does something else."""
        if self._child is None or self._child.poll() is not None or self._switches != debug.switches():
            self.close()
            self._switches = debug.switches()
            path = [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]
            command = [sys.executable, "-P", "-c", _START, str(os.getpid()), *path]
            try:
                self._child = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
                )
            except (OSError, TypeError) as error:
                raise PtxlateError(f"cannot start a process for LLVM: {error}") from None
        if self.stopped:
            self._child.kill()
        return self._child

    def call(self, function: str, *arguments: object) -> Any:
        """Call `function`, given as "package.module:name"."""
        request = pickle.dumps((function, arguments))
        try:
            result, error, spent = _exchange(self.start(), request)
        except BaseException:  # after Ctrl-C too, a late reply would answer the wrong call
            self.close()
            raise
        if spent:
            self.close()
        if error:
            raise error
        return result

    def stop(self) -> None:
        """Fail the call in progress, and any later one."""
        self.stopped = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with suppress(OSError), child:
                child.kill()


@contextmanager
def borrow_worker() -> Iterator[Worker]:
    idle = _idle[os.getpid()]
    try:
        worker = idle.pop()
    except IndexError:
        worker = Worker()
    try:
        yield worker
    finally:
        if len(idle) < _KEPT_IDLE and not worker.stopped:
            idle.append(worker)
        else:
            worker.close()


@atexit.register
def close_idle_workers() -> None:
    for worker in _idle.pop(os.getpid(), ()):
        worker.close()


def _exchange(child: subprocess.Popen[bytes], request: bytes) -> tuple[Any, Exception | None, bool]:
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError):
        child.stdin.write(request)
        child.stdin.flush()
    printed: list[str] = []
    for line in child.stdout:
        if line.endswith(_REPLY):
            with suppress(EOFError, pickle.UnpicklingError):
                reply: tuple[Any, Exception | None, bool] = pickle.load(child.stdout)
                return reply
        elif line.strip():
            printed.append(_FUNCTION.sub("", line.decode(errors="replace").strip())[:300])
    raise PtxlateError(_obituary(child.wait(), printed))


def _obituary(status: int, printed: list[str]) -> str:
    if status == -9:
        ending = "was killed, perhaps for want of memory"
    else:
        ending = f"ended ({signal.strsignal(-status) if status < 0 else f'status {status}'})"
    first = next((index for index, line in enumerate(printed) if "error" in line.lower()), 0)
    return "\n".join([f"the LLVM process {ending}", *printed[first : first + _LINES_SHOWN]])


def serve(parent: int) -> None:
    """The child's whole life."""
    Thread(target=_end_with, args=(parent,), daemon=True).start()
    import_module("ptxlate.codegen.llvm")
    requests, replies = sys.stdin.buffer, open(1, "wb", closefd=False)  # noqa: SIM115
    with suppress(EOFError, BrokenPipeError):
        while True:
            reply = _answer(*pickle.load(requests))
            replies.write(_REPLY + pickle.dumps((*reply, peak_memory() > _RETIREMENT_BYTES)))
            replies.flush()
    os._exit(0)


def _end_with(parent: int) -> None:
    """A parent that is killed stops nobody, and LLVM may be minutes from its next reply.

    Linux's parent-death signal will not do: it comes when the thread that started us ends.
    """
    while os.getppid() == parent:
        time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _answer(function: str, arguments: tuple[object, ...]) -> tuple[Any, Exception | None]:
    module, _, name = function.partition(":")
    try:
        return getattr(import_module(module), name)(*arguments), None
    except PtxlateError as error:
        return None, error
    except Exception as error:
        return None, internal_error(error)


def internal_error(error: Exception) -> PtxlateError:
    """A fault of ptxlate's own as a message, so that it costs one kernel and not a whole library."""
    from traceback import extract_tb

    if isinstance(error, MemoryError):
        return PtxlateError("out of memory")
    frame = extract_tb(error.__traceback__)[-1]
    place = f"{os.path.basename(frame.filename)}:{frame.lineno}"
    return PtxlateError(f"internal error in ptxlate at {place}: {type(error).__name__}: {error}")


def peak_memory() -> int:
    """The most bytes that this process has held, or zero where the system does not say."""
    with suppress(OSError), open("/proc/self/status") as status:
        return next((int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM:")), 0)
    return 0
