"""Taichi's CUDA back end beside its CPU's: a stencil with a reduction, and a histogram."""

import os

os.environ |= {"ENABLE_TAICHI_HEADER_PRINT": "0", "TI_SKIP_VERSION_CHECK": "ON"}

import numpy as np
import taichi as ti


def results(arch):
    ti.init(
        arch=arch, enable_fallback=False, offline_cache=False, device_memory_GB=0.0625, log_level=ti.ERROR
    )
    heat, counts = ti.field(ti.f32, (2, 16, 16)), ti.field(ti.i32, 8)
    heat.from_numpy(np.random.RandomState(1).uniform(0, 1, heat.shape).astype(np.float32))

    @ti.kernel
    def diffuse(old: int) -> ti.f32:
        total = 0.0
        for i, j in ti.ndrange((1, 15), (1, 15)):
            mean = (heat[old, i - 1, j] + heat[old, i + 1, j] + heat[old, i, j - 1] + heat[old, i, j + 1]) / 4
            heat[1 - old, i, j] = mean
            counts[int(mean * 8)] += 1
            total += ti.sin(mean)
        return total

    return [diffuse(turn % 2) for turn in range(2)], heat.to_numpy(), counts.to_numpy()


for got, expected in zip(results(ti.cuda), results(ti.cpu), strict=True):
    np.testing.assert_allclose(got, expected, rtol=1e-4)
print("the same")
