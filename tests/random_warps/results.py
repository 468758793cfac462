"""Running random warp programs, and the digests of what NVIDIA's GPU gave for them.

A recorded line has the seed, and the digests of the program and of its results without NVIDIA's optimiser.
Where the optimiser changes the results, a fourth word has those. NVIDIA's compiler has faults at both levels,
so either may then be the right one.
"""

import hashlib
from pathlib import Path

import numpy as np

import ptxlate
from tests.random_warps.generator import generate
from tests.random_warps.steps import RESULT_WORDS

RECORDED = Path(__file__).with_name("recorded.txt")


def digest(data):
    return hashlib.sha256(data).hexdigest()[:10]


def outcome(device, seed, ahead_of_time=False):
    """A line with the seed, and the digests of its program and of the program's results."""
    program = generate(seed)
    source = ptxlate.compile(program.source, device.properties.arch) if ahead_of_time else program.source
    results = device.to_device(np.zeros(RESULT_WORDS, np.uint32))
    device.load(source)["test"].launch((1, 1, 1), program.block, results)
    return f"{seed} {digest(program.source.encode())} {digest(results.to_numpy().tobytes())}"


def problem(device_name, line):
    """How a device differs from a recorded line, or an empty string. Odd seeds do not know their launch."""
    seed = int(line.split()[0])
    try:
        with ptxlate.open_device(device_name) as device:
            got = outcome(device, seed, ahead_of_time=seed % 2)
    except ptxlate.PtxlateError as error:
        return str(error)
    (_, program, result), (_, recorded, *nvidia) = got.split(), line.split()
    if program != recorded:
        return "the generator has changed: record again on an NVIDIA GPU"
    return "" if result in nvidia else "the results differ"
