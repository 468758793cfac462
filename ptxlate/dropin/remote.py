"""Serves calls from a program's C library: the other end of c/remote/remote.c."""

from __future__ import annotations

import os
import resource
import signal
import socket
import struct
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

_LIFELINE = 3  # the socket that this process starts with
_REQUEST = struct.Struct("<64sQ31q")  # the function's name, a count, and so many words
_REPLY = struct.Struct("<qQ")  # the status, and the size of what follows
_PAGE = 4096
_UNKNOWN_ERROR = 999

# It gets the function's name, the words, and any file that came with them.
Answer = Callable[[str, list[int], list[int]], bytes | None]


class Refusal(Exception):
    """Ends a call with a status in CUDA's numbers, and perhaps a message."""

    def __init__(self, status: int, message: str = "") -> None:
        super().__init__(status, message)
        self.status = status
        self.message = message


class ProgramMemory:
    """The program's own memory, through its /proc/self/mem."""

    def __init__(self, file: int) -> None:
        self._file = file

    def read(self, address: int, size: int) -> bytes:
        data = bytearray(size)
        self.read_into(address, memoryview(data))
        return bytes(data)

    def read_into(self, address: int, buffer: memoryview) -> None:
        self._transfer(os.preadv, address, buffer)

    def write(self, address: int, data: bytes | memoryview) -> None:
        self._transfer(os.pwritev, address, memoryview(data))

    def _transfer(self, move: Callable[..., int], address: int, buffer: memoryview) -> None:
        while len(buffer):
            try:
                moved = move(self._file, [buffer], address)
            except (OSError, OverflowError):
                moved = 0
            if not moved:
                raise Refusal(1, f"the program has no memory at {address:#x}")
            address, buffer = address + moved, buffer[moved:]

    def unpack(self, layout: str, address: int) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self.read(address, struct.calcsize("<" + layout)))

    def pack(self, layout: str, address: int, *values: object) -> None:
        self.write(address, struct.pack("<" + layout, *values))

    def string(self, address: int) -> bytes:
        pages = [self.read(address, _PAGE - address % _PAGE)]
        while b"\0" not in pages[-1]:
            address += len(pages[-1])
            pages.append(self.read(address, _PAGE))
        return b"".join(pages).partition(b"\0")[0]

    def text(self, address: int) -> str:
        return self.string(address).decode(errors="replace")


def serve(start: Callable[[ProgramMemory], Answer]) -> NoReturn:
    """Answers calls, each line in a thread of its own, until the program has gone."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for name in os.listdir("/proc/self/fd"):  # the program's pipes must close when it closes them
        if int(name) > _LIFELINE:
            with suppress(OSError):
                os.close(int(name))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the program ignores it, so do we, and lose our workers
    try:
        lifeline = socket.socket(fileno=_LIFELINE)
        lifeline.set_inheritable(False)
        answer = start(ProgramMemory(socket.recv_fds(lifeline, 1, 1)[1][0]))
        while files := socket.recv_fds(lifeline, 1, 1)[1]:
            line = socket.socket(fileno=files[0])
            line.set_inheritable(False)
            threading.Thread(target=_serve_line, args=(line, answer), daemon=True).start()
    except ConnectionError:  # the program went before we were ready
        pass
    except Exception:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os.killpg(0, signal.SIGKILL)  # this process has a session to itself, with its workers
    raise AssertionError


def _serve_line(line: socket.socket, answer: Answer) -> None:
    with line, suppress(ConnectionError, struct.error):
        while True:
            request, files, _, _ = socket.recv_fds(line, _REQUEST.size, 1)
            name, count, *words = _REQUEST.unpack(request)
            try:
                status, data = 0, answer(name.rstrip(b"\0").decode(), words[:count], files) or b""
            except Refusal as refusal:
                status, data = refusal.status, refusal.message.encode(errors="replace")
            except Exception:
                traceback.print_exc()
                status, data = _UNKNOWN_ERROR, b""
            for file in files:
                os.close(file)
            line.sendall(_REPLY.pack(status, len(data)) + data)
