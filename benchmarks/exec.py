"""What `ptxlate exec` adds to a launch, and to the start of llama.cpp, over a HIP that does nothing.

    python -m benchmarks.exec [LLAMA_DIR MODEL.gguf]

It needs nvcc and gcc.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ptxlate.dropin import build, table

SOURCES = Path(__file__).with_name("null_libraries")
EXEC = [sys.executable, "-m", "ptxlate", "exec", "--device", "hip", "--"]
FIRST_LAUNCH = 42  # the status with which the null libraries end a program there
STARTS = 9


def null_library(path, source, names, *flags):
    """Each function that `source` does not define returns success."""
    others = "".join(f"__attribute__((weak)) int {name}(void) {{ return 0; }}\n" for name in names)
    path.parent.mkdir(exist_ok=True)
    command = ["gcc", "-O2", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", *flags, SOURCES / source]
    subprocess.run([*command, "-xc", "-", "-o", path], input=others, text=True, check=True)


def over_null_hip(folder, *flags):
    names = [function.name for function in table.functions() if function.api == "hip"]
    null_library(folder / "lib/libamdhip64.so", "hip.c", names, *flags)
    return os.environ | {"ROCM_PATH": str(folder), "LD_LIBRARY_PATH": str(folder / "lib")}


def launches(folder):
    environment = over_null_hip(folder)
    libraries = f"-L{build.libraries()}", "-l:libcudart.so.13", "-lcuda", f"-L{folder}/lib", "-lamdhip64"
    command = ["nvcc", "-O2", "-arch=compute_80", "-cudart=none", SOURCES / "launches.cu", *libraries]
    subprocess.run([*command, "-o", folder / "launches"], check=True)
    subprocess.run([*EXEC, folder / "launches"], env=environment, check=True)


def seconds_to_launch(command, environment):
    start = time.monotonic()
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != FIRST_LAUNCH:
        sys.exit(f"{command[0]} launched nothing:\n{done.stderr.decode(errors='replace')}")
    return time.monotonic() - start


def start_of_llama(folder, llama, model):
    command = [f"{llama}/bin/llama-completion", "-m", model, "-p", "hello", "-ngl", "999", "-c", "256"]
    command += ["-t", "1", "-fit", "off", "-no-cnv"]
    for soname in table.LIBRARIES:
        (versions := folder / "versions").write_text(f"{soname} {{ global: *; }};")
        null_library(
            folder / "cuda" / soname, "cuda.c", table.exports(soname), f"-Wl,--version-script={versions}"
        )
    bare = os.environ | {"LD_LIBRARY_PATH": str(folder / "cuda")}
    ours = over_null_hip(folder, "-DEND_AT_LAUNCH")
    pairs = [
        (seconds_to_launch(command, bare), seconds_to_launch([*EXEC, *command], ours)) for _ in range(STARTS)
    ]
    idle, warm = map(min, zip(*pairs, strict=True))
    print(f"llama.cpp's first launch, on libraries that do nothing: {idle:.2f} s")
    print(f"under exec, with a warm cache:                          {warm:.2f} s, {warm - idle:.2f} s more")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        launches(Path(scratch))
        if sys.argv[1:]:
            start_of_llama(Path(scratch), *sys.argv[1:])
