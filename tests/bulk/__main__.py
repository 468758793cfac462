"""Records the programs on an NVIDIA GPU with sm_90: python -m tests.bulk"""

import numpy as np

import ptxlate
from tests.bulk.programs import PROGRAMS, RECORDED

with ptxlate.open_device("cuda") as device:
    np.savez_compressed(RECORDED, **{name: run(device) for name, run in PROGRAMS.items()})
