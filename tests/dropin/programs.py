"""Builds the CUDA programs in `programs/`, and records what they print on an NVIDIA GPU:

python -m tests.dropin.programs [NAME...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from ptxlate.dropin import build

FOLDER = Path(__file__).with_name("programs")
NAMES = sorted(path.stem for path in FOLDER.glob("*.cu"))
_WHEELS = [Path(entry, "nvidia/cu13") for entry in sys.path if Path(entry, "nvidia/cu13/include").exists()]


def nvcc(source, output, *flags):
    """Links against our libraries, whose names are NVIDIA's. A first line `// flags: ...` adds to the flags."""
    first = Path(source).read_text().partition("\n")[0]
    listed = first.split()[2:] if first.startswith("// flags:") else []
    program = next((wheel / "bin/nvcc" for wheel in _WHEELS if (wheel / "bin/nvcc").exists()), "nvcc")
    paths = [f"-Xcompiler=-idirafter,{wheel}/include" for wheel in _WHEELS]  # cuBLAS's headers come apart
    paths += [f"-L{build.libraries()}", *(f"-L{wheel}/lib" for wheel in _WHEELS)]
    arch = [] if any(flag.startswith("-arch") for flag in (*listed, *flags)) else ["-arch=compute_80"]
    command = [program, *arch, *paths, source, *listed, *flags, "-o", output]
    subprocess.run(command, check=True)
    return Path(output)


def build_program(name, folder, *flags):
    return nvcc(FOLDER / f"{name}.cu", folder / name, "-cudart=none", "-l:libcudart.so.13", *flags)


def recording(name):
    return (FOLDER / f"{name}.out").read_text()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or NAMES:
            (FOLDER / f"{name}.out").write_bytes(subprocess.check_output(build_program(name, Path(scratch))))
