"""Locks, queues and trees from nvcc, in which lanes of one warp wait for each other."""

from functools import cache
from pathlib import Path
from subprocess import check_output

import numpy as np
import pytest

import ptxlate
from tests.lower.kernels import GPUS

T = np.arange(64)


def sums(chosen):
    return np.bincount(T % 3, T * chosen, 64)


def subtree(node):
    return 1 + subtree(2 * node + 1) + subtree(2 * node + 2) if node < 64 else 0


LOCKS = ["lock_paced_by_the_clock", "lock_by_counting", "queue_lock", "two_locks_in_order", "semaphore"]
EXPECTED = dict.fromkeys([*LOCKS, "lock_for_each_label"], sums(True)) | {
    "ring_of_four_slots": sums(T % 2 == 0),
    "tree_from_the_leaves": np.array([subtree(node) for node in T]),
    "tree_built_under_locks": T + 1,
    "halves_of_a_warp_at_an_mbarrier": (T ^ 16) + T // 16 % 2,
    "wait_and_notify": 8 - T % 8,
    "lock_between_shuffles": 2 * (496 + 1024 * (T // 32)) + 32 + sums(T % 4 < 2)[T % 3],
}


@cache
def built(flag):
    source = Path(__file__).with_name("waits.cu")
    return check_output(["nvcc", "-ptx", "-arch=compute_80", "-w", flag, source, "-o", "-"], text=True)


@pytest.mark.tools
@pytest.mark.parametrize("flag", ["-O3", "-G"])
@pytest.mark.parametrize("kernel", EXPECTED)
def test_every_lane_gets_its_turn(kernel, flag):
    for arch in GPUS[:: 2 if flag == "-O3" else 3]:
        with ptxlate.open_device(f"emu:{arch}") as device:
            out, work = device.zeros(64, np.int32), device.zeros(512, np.int32)
            device.load(built(flag))[kernel].launch(1, 64, out, work)
            assert out.to_numpy().tolist() == EXPECTED[kernel].tolist()
