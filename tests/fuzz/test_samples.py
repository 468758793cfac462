"""A seeded sample of each fuzzer, and that each finds and shrinks a fault which is there."""

import pytest

from tests.fuzz import batch, chains, cuda, flows
from tests.lower.kernels import GPUS


def sample(fuzzer, batches, *marks):
    starts = range(0, batches * fuzzer.BATCH, fuzzer.BATCH)
    return [pytest.param(fuzzer, first, marks=marks if first or fuzzer is cuda else ()) for first in starts]


SAMPLES = [
    *sample(chains, 6, pytest.mark.slow),
    *sample(flows, 16, pytest.mark.slow),
    *sample(cuda, 1, pytest.mark.tools),
]


@pytest.mark.parametrize(("fuzzer", "first"), SAMPLES, ids=lambda x: getattr(x, "__name__", x))
def test_a_batch(fuzzer, first):
    assert list(batch.failures(fuzzer, range(first, first + fuzzer.BATCH), GPUS, shrinks=False)) == []


@pytest.mark.slow
def test_a_failing_graph_is_found_and_shrunk(monkeypatch):
    monkeypatch.setenv("PTXLATE_DEBUG", "skip=else-hoisting")
    (report,) = batch.failures(flows, range(555, 556), ["gfx1100"])
    assert report.startswith("FAILED seed 555 on gfx1100")
    assert len(report) < len(flows.show(flows.generate(555)))


@pytest.mark.parametrize(("fuzzer", "mark"), [(chains, "mul"), (cuda, "switch")])
def test_shrinking_keeps_what_matters_and_little_else(fuzzer, mark, monkeypatch):
    def problems(_, samples, arch):
        return {number: "wrong" for number, one in enumerate(samples) if mark in fuzzer.show(one)}

    monkeypatch.setattr(batch, "problems", problems)
    found = [one for one in map(fuzzer.generate, range(12)) if mark in fuzzer.show(one)]
    large = max(found, key=lambda one: len(fuzzer.show(one)))
    small = fuzzer.show(batch.shrink(fuzzer, large, "wrong", "gfx1100")[0])
    assert small.count(mark) == 1 and len(small) < len(fuzzer.show(large)) / 2
