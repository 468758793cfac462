"""Masked attention in FP8, whose `mma` instructions become MFMA on gfx942's matrix cores.

The values use the whole range of PTX's e4m3, up to 448, although gfx942's own FP8 ends at 240.
"""

import numpy as np
from common import HERE, check, run

HEADS, QUERIES, KEYS, DIM = 2, 48, 96, 64
KEYS_AT_A_TIME, BOOST = 32, 448  # as in the kernel
CODES = np.arange(127)  # of e4m3's numbers from 0 to 448
E4M3 = np.where(CODES < 8, CODES, 8 + CODES % 8) * np.exp2(np.maximum(CODES // 8, 1) - 10.0)


def to_e4m3(values):
    """The nearest e4m3 numbers: their bytes, and their values."""
    codes = np.searchsorted((E4M3[1:] + E4M3[:-1]) / 2, np.abs(values))
    return (codes + 128 * np.signbit(values)).astype(np.uint8), np.copysign(E4M3[codes], values)


def attention(q, k, v, mask, scale):
    """Weights are rounded as in the kernel: to e4m3, relative to the largest score seen so far."""
    scores = np.where(mask, q @ k.mT * scale, -np.inf)
    batches = scores.reshape(HEADS, QUERIES, -1, KEYS_AT_A_TIME).max(axis=-1, initial=-1e30)
    so_far = np.maximum.accumulate(batches, axis=-1).repeat(KEYS_AT_A_TIME, axis=-1)
    weights, fade = BOOST * np.exp(scores - so_far), np.exp(so_far - so_far[..., -1:])
    return (to_e4m3(weights)[1] * fade) @ v / (weights * fade).sum(axis=-1, keepdims=True)


def main(device):
    random = np.random.default_rng(0)
    q_bytes, q = to_e4m3(random.normal(0, 1, (HEADS, QUERIES, DIM)))
    k_bytes, k = to_e4m3(random.normal(0, 1, (HEADS, KEYS, DIM)))
    v_bytes, v = to_e4m3(random.normal(0, 200, (HEADS, KEYS, DIM)))
    behind = np.arange(QUERIES)[:, None] + KEYS - QUERIES - np.arange(KEYS)
    mask = (behind >= 0) & (behind < 40)  # causal, with a sliding window
    scale = DIM**-0.5

    kernel = device.load(HERE / "fp8_attention.ptx")["attention"]
    inputs = [device.to_device(array) for array in (q_bytes, k_bytes, v_bytes.mT, mask)]
    out = device.empty((HEADS, QUERIES, DIM), np.float32)
    kernel.launch((QUERIES // 16, HEADS), 32, *inputs, out, QUERIES, KEYS, scale)

    check(f"FP8 attention, {QUERIES} x {KEYS}", out.to_numpy(), attention(q, k, v, mask, scale), 5e-3)


if __name__ == "__main__":
    run(main, __doc__, emulator="emu:gfx942")
