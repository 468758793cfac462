"""Builds the libraries. A wheel holds them ready-made; a checkout builds them again after a change.

python -m ptxlate.dropin.build FOLDER [COMPILER ARGUMENTS...]
"""

from __future__ import annotations

import fcntl
import platform
import sys
import zlib
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from ptxlate.errors import PtxlateError

PACKAGE = Path(__file__).parent
BUILT = PACKAGE / "lib"
CORE, LOADER, EMULATED_HIP = "libptxlate.so", "libptxlate_loader.so", "libptxlate_emulated.so"
GLIBC = (2, 28)

_CORE_FOLDERS = ("core", "memory", "streams", "kernels", "graphs", "blas")
_FLAGS = "-std=gnu2x -D_GNU_SOURCE -fPIC -fvisibility=hidden -Wall -Wextra -Werror -shared"
# Threads and exit handlers of ours outlive any dlclose.
_LINKING = "-Wl,-z,nodelete -Wl,-z,now -Wl,-rpath,$ORIGIN"


def is_supported() -> bool:
    return sys.platform == "linux" and platform.machine() == "x86_64"


def default_compiler() -> list[str]:
    """Zig's, which pip installs, and which can build for older systems than this one."""
    import shutil

    if find_spec("ziglang"):
        system = "x86_64-linux-gnu.{}.{}".format(*GLIBC)
        return [sys.executable, "-m", "ziglang", "cc", "-O2", "-s", "-target", system]
    if shutil.which("cc"):
        return ["cc", "-O2"]
    raise PtxlateError("the drop-in libraries need building, and there is no C compiler: pip install ziglang")


def build(folder: Path, compiler: Sequence[str] = ()) -> None:
    import shutil  # `exec` starts sooner without these
    import subprocess
    import tempfile

    from ptxlate.dropin.generate import SOURCES, generated_files
    from ptxlate.dropin.table import LIBRARIES

    def sources(*folders: str) -> list[Path]:
        return [path for name in folders for path in sorted((SOURCES / name).glob("*.c"))]

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        work = Path(scratch)

        def link(soname: str, *inputs: object) -> None:
            command = [
                *(compiler or default_compiler()),
                *_FLAGS.split(),
                *_LINKING.split(),
                "-I.",
                f"-I{SOURCES}",
            ]
            command += [f"-Wl,-soname,{soname}", "-o", soname, *map(str, inputs)]
            result = subprocess.run(command, cwd=work, capture_output=True, text=True, check=False)
            if result.returncode:
                raise PtxlateError(f"cannot build {soname}:\n{result.stderr}")

        for name, text in generated_files(sources(*_CORE_FOLDERS)).items():
            (work / name).write_text(text)
        link(CORE, *sources(*_CORE_FOLDERS, "remote"), "stubs.c", "-ldl", "-lpthread")
        link(EMULATED_HIP, *sources("emulated", "remote"), "forwarders.c", "-lpthread")
        # The dynamic loader runs this one before a sanitizer could start.
        link(LOADER, *sources("loader"), "-ldl", "-fno-sanitize=all")
        for soname, library in LIBRARIES.items():
            versions = [] if library.api == "cuda" else [f"-Wl,--version-script={soname}.map"]
            link(soname, f"{soname}.s", *versions, "-Wno-unused-command-line-argument", "-L.", "-lptxlate")
        shutil.copy(work / "libcuda.so.1", work / "libcuda.so")  # for programs that search folders themselves
        for name in (*LIBRARIES, "libcuda.so", EMULATED_HIP, LOADER, CORE):
            (work / name).replace(folder / name)


def libraries() -> Path:
    """The folder of the built libraries."""
    if not is_supported():
        raise PtxlateError("exec needs Linux on x86-64")
    if (PACKAGE.parents[1] / "hatch_build.py").exists():
        BUILT.mkdir(exist_ok=True)
        with (BUILT / "sources").open("a+") as stamp:
            fcntl.flock(stamp, fcntl.LOCK_EX)
            if (BUILT / "sources").read_text() != (digest := _digest()):
                stamp.truncate(0)
                build(BUILT)
                stamp.write(digest)
    return BUILT


def _digest() -> str:
    inputs = ("c/*/*", "functions/*", "errors.txt", "table.py", "generate.py", "build.py")
    paths = sorted(path for pattern in inputs for path in PACKAGE.glob(pattern))
    return str(zlib.crc32(b"".join(path.read_bytes() for path in paths)))


if __name__ == "__main__":
    build(Path(sys.argv[1]), sys.argv[2:])
