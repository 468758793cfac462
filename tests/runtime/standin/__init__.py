"""Stand-ins for ROCm's HIP runtime and hipBLAS, which do their work on the emulator."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


def build(folder, *flags):
    """Build both libraries in `folder`, and return the environment in which hip-python finds them."""
    libraries = folder / "lib"
    libraries.mkdir()
    compiler = ["gcc", "-shared", "-fPIC", "-Wno-int-conversion", *flags]
    subprocess.run([*compiler, HERE / "amdhip64.c", "-o", libraries / "libamdhip64.so"], check=True)
    hipblas = [HERE / "hipblas.c", libraries / "libamdhip64.so", "-o", libraries / "libhipblas.so"]
    subprocess.run([*compiler, *hipblas], check=True)
    return os.environ | {
        "ROCM_PATH": str(folder),
        "PYTHONPATH": os.pathsep.join([str(ROOT), *filter(None, sys.path)]),
        "STANDIN_START": "import tests.runtime.standin.server",
        "STANDIN_LIBPYTHON": os.path.join(*map(sysconfig.get_config_var, ("LIBDIR", "INSTSONAME"))),
    }
