"""Runs a program on AMD's real HIP and ROCr, over a mock of the kernel driver whose GPUs are the emulator.

The mock is a preloaded library, and lives in the program's own process. ROCM_PATH must name ROCm 6.3.
"""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.mock_driver import topology

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
NAME = "Mock GPU"
COMPILER = ("gcc", "-O1", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror")


class MockDriver:
    def __init__(self, folder, *blas_flags):
        """Builds the library in `folder`, and a stand-in for hipBLAS, whose real kernels are too large."""
        self.folder, self.rocm = Path(folder), Path(os.environ["ROCM_PATH"])
        self.library = self.folder / "libmock_driver.so"
        (self.folder / "drm").symlink_to(self.rocm / "include/libdrm")  # where the kernel's header looks
        headers = (
            "-isystem",
            self.folder,
            "-idirafter",
            self.rocm / "include",
            "-idirafter",
            self.folder / "drm",
        )
        sources = [HERE / f"{name}.c" for name in ("files", "memory", "events", "queues")]
        subprocess.run([*COMPILER, *headers, *sources, "-o", self.library], check=True)
        libraries = self.folder / "lib"
        libraries.mkdir()
        (libraries / "libamdhip64.so").symlink_to(self.rocm / "lib/libamdhip64.so")
        blas = "-Wno-int-conversion", *blas_flags, HERE / "hipblas.c", "-o", libraries / "libhipblas.so"
        subprocess.run([*COMPILER, *blas], check=True)

    def environment(self, *arches):
        """The variables with which a program finds these GPUs."""
        folder = self.folder / "-".join(arches)
        topology.write(folder, arches)
        path = [str(ROOT), *filter(None, sys.path)]
        return os.environ | {
            "LD_PRELOAD": str(self.library),
            "ROCM_PATH": str(self.folder),
            # Without ROCm's, NumPy loads a libstdc++ that is too old for HIP.
            "LD_LIBRARY_PATH": f"{self.folder}/lib:{self.rocm}/lib",
            "HSA_DISABLE_IMAGE": "1",  # ptxlate uses no image hardware, and the mock describes none
            "MOCK_GPUS": " ".join(arches),
            "MOCK_TOPOLOGY": str(folder),
            "MOCK_LIBPYTHON": os.path.join(*map(sysconfig.get_config_var, ("LIBDIR", "INSTSONAME"))),
            "MOCK_START": f"import sys; sys.path += {path!r}; import tests.mock_driver.hipblas",
        }
