"""Builds CUDA or HIP source for an AMD GPU with clang, as a port to HIP would."""

from __future__ import annotations

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.native.scratch import remembered

_HEADER = Path(__file__).with_name("cuda_on_amd.h")
_FLAGS = "-x hip --offload-device-only --no-gpu-bundle-output -nogpuinc -O3 -std=c++17 -w"
_STOOD_IN = ("cstdint", "cuda_fp16.h", "cuComplex.h")  # the header has what the sources use of these


def build(source: str, arch: str, device_libs: Path | None = None) -> bytes:
    """A code object. `device_libs` holds ROCm's ocml.bc, which only `powf`, `sinf` and their kin need."""
    libraries = f"--rocm-device-lib-path={device_libs}" if device_libs else "-nogpulib"
    command = ["clang-22", *_FLAGS.split(), libraries, f"--offload-arch={arch}"]
    text = _HEADER.read_text() + '#line 1 "source"\n' + source

    def run() -> bytes:
        with TemporaryDirectory() as folder:
            for name in _STOOD_IN:
                Path(folder, name).touch()
            Path(folder, "source.hip").write_text(text)
            subprocess.run([*command, "-I.", "source.hip", "-o", "out"], cwd=folder, check=True)
            return Path(folder, "out").read_bytes()

    return remembered((command, text), run)
