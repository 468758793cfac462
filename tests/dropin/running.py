"""Runs programs under `ptxlate exec`."""

import subprocess
import sys
from pathlib import Path

from ptxlate.dropin import build
from ptxlate.dropin.environment import environment

ROOT = Path(__file__).parents[2]
EXEC = [sys.executable, "-m", "ptxlate", "exec"]
_SANITIZER_LIBRARIES = {"address": "libasan.so", "thread": "libtsan.so"}


def run(*command, status=0, env=None, **options):
    done = subprocess.run(
        command, env=env, cwd=ROOT, capture_output=True, errors="replace", timeout=600, **options
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def under_exec(*command, device="emu", flags=(), **options):
    return run(*EXEC, "--device", device, *flags, "--", *command, **options)


class Sanitized:
    """The libraries, built with one of gcc's sanitizers. A report makes the program's status 66."""

    def __init__(self, sanitizer, folder):
        self._folder = folder
        self._runtime = run("gcc", f"-print-file-name={_SANITIZER_LIBRARIES[sanitizer]}").stdout.strip()
        build.build(folder, ["gcc", "-g", "-O0", f"-fsanitize={sanitizer}"])

    def run(self, *command, device="emu"):
        base = {
            "LD_PRELOAD": self._runtime,
            "ASAN_OPTIONS": "detect_leaks=0:exitcode=66",  # the programs do not free their own memory
            "GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=1048576",  # ThreadSanitizer's own is large
        }
        settings = (
            f"{name}={value}" for name, value in environment(base, device, libraries=self._folder).items()
        )
        return run("setarch", "-R", "env", *settings, *command)  # it also needs addresses that are not random
