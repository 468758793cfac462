"""Record the cases on an NVIDIA GPU: python -m tests.textures"""

from functools import cache
from pathlib import Path

import numpy as np

import ptxlate
from tests.textures.cases import CASES

with ptxlate.open_device("cuda") as device:
    load = cache(device.load)
    results = [case.run(device, load(case.source)["k"]) for case in CASES]
    np.savez_compressed(
        Path(__file__).with_name("recorded.npz"),
        device=device.properties.name,
        digests=[case.digest for case in CASES],
        ends=np.cumsum([len(result) for result in results]),
        results=np.concatenate(results),
    )
