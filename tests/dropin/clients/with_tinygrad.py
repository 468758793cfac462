"""tinygrad's CUDA back end, writing PTX, beside its CPU's: a training step, attention and a graph."""

import os

os.environ["DEV"] = "CUDA:PTX"

import numpy as np
from tinygrad import Tensor, TinyJit, dtypes


def results(device):
    random = np.random.RandomState(1)

    def tensor(*shape):
        return Tensor(random.standard_normal(shape).astype(np.float32), device=device).realize()

    images, filters, weights = tensor(2, 2, 6, 6), tensor(4, 2, 3, 3), tensor(16, 3)
    loss = (images.conv2d(filters).relu().max_pool2d().flatten(1) @ weights).log_softmax().mean()
    yield "gradient", loss.gradient(filters)[0].numpy()
    yield "attention", tensor(1, 2, 8, 16).scaled_dot_product_attention(*tensor(2, 1, 2, 8, 16)).numpy()
    a, b = (tensor(32, 32).round().half().realize() for _ in range(2))
    yield "tensor cores", a.matmul(b, dtype=dtypes.float).numpy()
    step = TinyJit(lambda x: ((x * x).sum().realize().sqrt() + x).realize())
    for turn in range(4):
        yield f"replay {turn}", step(tensor(40)).numpy()


for (name, got), (_, expected) in zip(results("CUDA"), results("CPU"), strict=True):
    np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5, err_msg=name)
print("the same")
