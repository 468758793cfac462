"""The CPU time that ptxlate's own Python takes for one launch on HIP.

The launch goes through the real bindings into a library whose functions return at once. The cost of
the bindings' own call, measured in the same way, is taken off. It needs gcc.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import ptxlate

PTX = Path(__file__).parents[1] / "examples" / "q4_0_matvec.ptx"
LAUNCHES, ROUNDS = 5_000, 9
SUCCEED = ("ModuleLaunchKernel", "DeviceSynchronize", "Free", "ModuleUnload")
GIVE_A_HANDLE = ("Malloc", "ModuleLoadData", "ModuleGetFunction")
IDLE_HIP = "\n".join(
    [
        "#include <string.h>",
        "int hipGetDeviceCount(int* count) { *count = 1; return 0; }",
        "int hipGetDevice(int* index) { *index = 0; return 0; }",
        'int hipGetDevicePropertiesR0600(char* all) { strcpy(all + 1160, "gfx1100"); return 0; }',
        *(f"int hip{name}() {{ return 0; }}" for name in SUCCEED),
        *(f"int hip{name}(long* handle) {{ *handle = 4096; return 0; }}" for name in GIVE_A_HANDLE),
    ]
)


def microseconds(action):
    """For one call, in the quickest round."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(LAUNCHES):
            action()
        rounds.append(time.process_time() - start)
    return min(rounds) / LAUNCHES * 1e6


def measure():
    from rocm.bindings import hip

    with ptxlate.open_device("hip") as device:
        kernel = device.load(PTX)["q4_0_matvec"]
        weights, x, y = (device.empty(64, np.float32) for _ in range(3))
        whole = microseconds(lambda: kernel.launch((128, 1, 1), (32, 4, 1), weights, x, y, 512, 1024))
    bindings = microseconds(lambda: hip.hipModuleLaunchKernel(4096, 128, 1, 1, 32, 4, 1, 0, 0, None, 4096))
    print(f"a launch with three buffers and two integers: {whole:.1f} µs")
    print(f"hip-python's hipModuleLaunchKernel alone:     {bindings:.1f} µs")
    print(f"ptxlate's share:                              {whole - bindings:.1f} µs")


def main():
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "lib", "libamdhip64.so")
        library.parent.mkdir()
        compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", library]
        subprocess.run(compiler, input=IDLE_HIP, text=True, check=True)
        os.environ["ROCM_PATH"] = folder
        measure()


if __name__ == "__main__":
    main()
