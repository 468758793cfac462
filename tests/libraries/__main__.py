"""Kernels from CUB, cooperative groups and CUDA's maths library, as conformance cases.

\b
On a machine with nvcc and an NVIDIA GPU:  python -m tests.libraries FOLDER
Then anywhere:                             python -m tests.conformance FOLDER

The PTX holds NVIDIA's library code, so it is not kept in the project.
"""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np

import ptxlate
from tests.conformance import suite

BUILDS = {"O3": ["-O3"], "G": ["-G"], "fast": ["-O3", "--use_fast_math", "-lineinfo"]}
# The library builds on rcp, ex2, lg2 and rsqrt in their .approx forms, which differ by GPU in the last bits.
TOLERANCES = {"f32": {"ulp": 4}, "f64": {"ulp": 2}}


def _inputs():
    rng = np.random.default_rng(1)
    edges = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        np.inf,
        -np.inf,
        np.nan,
        0.5,
        2.0,
        3.0,
        1e-40,
        1e30,
        88.5,
        -103.0,
        1e6,
        -7.0,
    ]
    spread = rng.choice([-1, 1], 80) * 10 ** rng.uniform(-12, 12, 80)
    reals = np.concatenate([edges, rng.uniform(-1, 1, 80), rng.uniform(-30, 30, 80), spread])
    return {"u32": rng.integers(0, 1 << 32, 1024, np.uint32), "f32": reals.astype(np.float32), "f64": reals}


def _spec(ptx, kernel, inputs):
    kind = {"float": "f32", "double": "f64"}.get(kernel.partition("_")[0], "u32")
    return {
        "name": f"{ptx.stem}_{kernel}",
        "ptx": ptx.name,
        "kernel": kernel,
        "grid": [2, 1, 1],
        "block": [128, 1, 1],
        "args": [{"array": kind}, {"output": inputs[kind].nbytes}],
        "checks": [{"arg": 1, "as": kind, **TOLERANCES.get(kind, {})}],
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def main(folder):
    def build(source, name):
        ptx = folder / f"{source.stem}_{name}.ptx"
        subprocess.run(["nvcc", "-ptx", "-arch=compute_80", *BUILDS[name], source, "-o", ptx], check=True)
        return ptx

    folder.mkdir(parents=True, exist_ok=True)
    sources = sorted(Path(__file__).parent.glob("*.cu"))
    # Fast maths promises no accuracy that another GPU could be held to.
    wanted = [
        (source, name) for source in sources for name in BUILDS if (source.stem, name) != ("maths", "fast")
    ]
    with ThreadPoolExecutor() as pool:
        modules = list(pool.map(build, *zip(*wanted, strict=True)))
    inputs = _inputs()
    np.savez(folder / "inputs.npz", **inputs)
    kernels = [(ptx, name) for ptx in modules for name in re.findall(r"\.entry ([a-z]\w+)", ptx.read_text())]
    specs = [_spec(ptx, name, inputs) for ptx, name in kernels]
    (folder / "cases.jsonl").write_text("".join(json.dumps(spec) + "\n" for spec in specs))
    with ptxlate.open_device("cuda") as device:
        loaded = {ptx: device.load(ptx) for ptx in modules}
        results = {
            f"{case.spec['name']}#1": case.launch(device, loaded[case.source][case.spec["kernel"]])[0][1]
            for case in suite.load(folder=folder)
        }
    np.savez(folder / "expected.npz", **results)


if __name__ == "__main__":
    main()
