"""Builds the CUDA programs in `programs/`, and records what they print on an NVIDIA GPU:

python -m tests.dropin.programs [NAME...]

It needs nvcc 13, and cuBLAS's headers in the toolkit or in CPATH.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from ptxlate.dropin import build

FOLDER = Path(__file__).with_name("programs")
NAMES = sorted(path.stem for path in FOLDER.glob("*.cu"))


def nvcc(source, output, *flags):
    """Links against our libraries, whose names are NVIDIA's. A first line `// flags: ...` adds flags."""
    first = Path(source).read_text().partition("\n")[0]
    flags = [*(first.split()[2:] if first.startswith("// flags:") else []), *flags]
    arch = [] if any(str(flag).startswith("-arch") for flag in flags) else ["-arch=compute_80"]
    subprocess.run(["nvcc", *arch, f"-L{build.libraries()}", source, *flags, "-o", output], check=True)
    return Path(output)


def build_program(name, folder):
    return nvcc(FOLDER / f"{name}.cu", folder / name, "-cudart=none", "-l:libcudart.so.13")


def recording(name):
    return (FOLDER / f"{name}.out").read_text()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or NAMES:
            (FOLDER / f"{name}.out").write_bytes(subprocess.check_output(build_program(name, Path(scratch))))
