"""python -m tests.conformance.record FOLDER...: run new cases on an NVIDIA GPU, and keep their results."""

from pathlib import Path

import click
import numpy as np

import ptxlate
from tests.conformance import suite


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(groups):
    with ptxlate.open_device("cuda") as device:
        for group in groups:
            path = group / "expected.npz"
            expected = dict(np.load(path)) if path.exists() else {}
            for case in suite.load(folder=group):
                buffers, _ = case.launch(device, device.load(case.source)[case.spec["kernel"]])
                for argument, data in buffers.items():
                    expected.setdefault(case.key(argument), data)  # a result is never replaced
            np.savez_compressed(path, **expected)


if __name__ == "__main__":
    main()
